/* Typed messages, with descriptors, over a SOCK_SEQPACKET socket. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define MESSAGE_MAX_BODY 8192
#define MESSAGE_MAX_FDS 32

struct message {
    uint32_t type;
    size_t length;
    _Alignas(8) char body[MESSAGE_MAX_BODY + 1]; /* a NUL follows `length` bytes */
    int fds[MESSAGE_MAX_FDS];                    /* close-on-exec; -1 past the last */
    pid_t sender; /* in the receiver's PID namespace; 0 unless the socket has SO_PASSCRED */
};

#define AUTO_MESSAGE __attribute__((cleanup(message_close_fds)))

int message_pair(int ends[2]);
int message_send(int socket, uint32_t type, const void *body, size_t length, const int *fds,
                 size_t fd_count);
/* Returns 1, 0 when the other end is gone, or -1. `flags` may be MSG_DONTWAIT. Whatever it returns,
 * the message is fit for message_close_fds(). */
int message_receive(int socket, struct message *message, int flags);
/* Copies the body out if it has exactly this size. */
bool message_body(const struct message *message, void *body, size_t size);
void message_close_fds(struct message *message);

/* From now on, sends carry the token that seccomp/load.c explains. */
void message_use_token(uint64_t token);
