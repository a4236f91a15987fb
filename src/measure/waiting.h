/* Whether a command wants input, which no event of the kernel's tells the writer of a pipe. */
#pragma once

#include <sys/types.h>

enum waiting { NOT_WAITING, MAY_BE_WAITING, WAITING };

/* Whether a descendant of `root` is asleep until it can read from the pipe that `fd` is an end of.
 * MAY_BE_WAITING means that the host does not let a sleeping process be examined. */
enum waiting tree_waits_for_pipe(pid_t root, int fd);
