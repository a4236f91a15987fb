/* Terminals: the one that a command gets, and the caller's own. Functions return -1 with errno. */
#pragma once

#include <stdbool.h>
#include <termios.h>

struct pty {
    int master, slave;
};

/* From /dev/ptmx as the calling process sees it, which in a sandbox is the sandbox's own. */
int pty_open(struct pty *pty, unsigned short columns, unsigned short rows);
int pty_resize(int master, unsigned short columns, unsigned short rows);
/* Makes it the controlling terminal of the calling session leader. */
int pty_adopt(int slave);
/* The character that ends input, and whether the terminal is reading whole lines. */
int pty_end_of_input(int master, char *character, bool *is_canonical);

/* The character that has a meaning such as VINTR on this terminal, or -1. */
int pty_key(int master, int meaning);

/* Where the person's keys come from: standard input, or else the controlling terminal if this
 * process is in its foreground. -1 if there is neither. */
int terminal_keyboard(void);
/* The size of the first standard stream that is a terminal. Leaves the numbers alone if none is. */
void terminal_size(unsigned short *columns, unsigned short *rows);
/* Hands every key to the reader, Ctrl-C and Ctrl-Z too. The terminal is restored
 * if the process crashes. */
int terminal_make_raw(void);
/* Does nothing unless the terminal is raw. */
void terminal_restore(void);
