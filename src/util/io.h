/* Descriptors and whole files. Functions return -1 and set errno. */
#pragma once

#include "util/buffer.h"

#include <dirent.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/stat.h>

#define AUTO_CLOSE __attribute__((cleanup(close_fd)))
#define AUTO_CLOSEDIR __attribute__((cleanup(close_directory)))

/* Closes *fd if it is open and sets it to -1. Keeps errno. */
void close_fd(int *fd);
void close_directory(DIR **directory);
/* Moves a descriptor out of an AUTO_CLOSE variable. */
int take_fd(int *fd);
/* Closes every descriptor from 3 up that is not in `keep`. Negative entries are ignored. */
int close_other_fds(const int *keep, size_t count);
/* Points descriptors 0, 1 and 2 at /dev/null. */
int detach_stdio(void);
int set_nonblocking(int fd);
/* As far as the hard limit allows, for a process that runs many jobs at once. */
void raise_descriptor_limit(void);
/* For a child that is to become a command, which gets the caller's own limit. */
int restore_descriptor_limit(void);

/* Waits for room even if someone has made `fd` non-blocking. */
int write_all(int fd, const void *bytes, size_t length);
/* Text of any length is sent as the descriptor of a memfd. */
int memfd_text_create(const struct buffer *text);
int memfd_text_read(int memfd, struct buffer *text);
bool same_file(const struct stat *one, const struct stat *other);
/* Reads to the end, and fails with EFBIG past `limit` bytes. */
int read_all(int fd, size_t limit, struct buffer *out);
int read_file(int directory, const char *path, size_t limit, struct buffer *out);
/* Writes to a file that exists, in one call, as /proc and cgroup files need. */
int write_file(int directory, const char *path, const char *text);

DIR *open_directory(int parent, const char *path);
/* The next entry other than "." and "..", or NULL. */
struct dirent *next_entry(DIR *directory);

/* "/proc/self/fd/N", for calls that take no O_PATH descriptor: fd_link(fd).path */
struct fd_link {
    char path[32];
};
struct fd_link fd_link(int fd);
