/* What sbxrun and its preloaded library agree on. See docs/landlock.md. */
#pragma once

/* The library has room for a table, which starts as this text. sbxrun overwrites it in each copy.
 */
#define REDIRECT_TABLE_MARK "sbxrun's table of redirected paths"
#define REDIRECT_TABLE_SIZE 8192

/* An entry is one of these characters, a path, a NUL, another path and a NUL. An empty entry ends
 * the table. The entry with the longest first path decides, and of two the earlier. */
enum redirect_kind {
    REDIRECT_NOT = '=',       /* the path stays as it is, and the second is empty */
    REDIRECT_TO = '>',        /* the second path takes the place of the first */
    REDIRECT_AND_MAKE = '+',  /* likewise, and that directory is made at its first use */
    REDIRECT_BOTH_WAYS = '*', /* like REDIRECT_TO, and getcwd() gives the first path */
};

/* A function of the library's that turns it off in the calling process. */
#define REDIRECT_STOP "sbxrun_stop_redirecting"
