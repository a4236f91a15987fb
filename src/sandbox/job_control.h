/* Lets Ctrl-Z stop a command that runs at a person's terminal. */
#pragma once

/* For the leader of a session whose controlling terminal is `terminal`. It returns in a child,
 * which is in the foreground and goes on to become the command. The caller stays behind, writes a
 * byte to `stop_pipe` whenever the command is suspended, and ends as the command does. Returns -1
 * with errno, in either process. */
int job_control_start(int terminal, int stop_pipe);
