/* Turns a job's spec into the message that starts it. */
#pragma once

#include "job/job.h"

/* The job's ends of the command's standard streams, non-blocking; -1 for those it does not have. */
struct streams {
    int input, output[2];
};

int start_message_send(int keeper, const struct sandbox_info *info, const struct job_spec *spec,
                       struct streams *streams, struct error *error);
/* A pipe for the command to read or to write. Our end is non-blocking. Returns -1 with errno. */
int stream_pipe_open(int *ours, int *theirs, bool is_input);
