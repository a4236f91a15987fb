#include "serve/gatekeeper.h"

#include "base/io.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_STATUS_BYTES (1U << 20)
#define MAX_GENERATIONS 4096

struct standing {
    int depth;
    pid_t parent;
};

/* From the status file, which a process cannot close to others as it can its namespace links. */
static struct standing standing_of(pid_t pid)
{
    struct standing standing = {0};
    AUTO_BUFFER struct buffer status = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/status", pid);
    if (read_file(AT_FDCWD, path, MAX_STATUS_BYTES, &status) < 0)
        return standing;
    const char *parent = strstr(status.data, "\nPPid:"), *ids = strstr(status.data, "\nNSpid:");
    if (parent)
        standing.parent = (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10);
    while (ids && *++ids && *ids != '\n')
        standing.depth += *ids == '\t';
    return standing;
}

struct gatekeeper gatekeeper_create(bool checks_lineage)
{
    return (struct gatekeeper){standing_of(getpid()).depth, checks_lineage};
}

static bool leads_here(pid_t ancestor)
{
    pid_t self = getpid();
    for (int i = 0; i < MAX_GENERATIONS && ancestor > 1 && ancestor != self; i++)
        ancestor = standing_of(ancestor).parent;
    return ancestor == self;
}

int gatekeeper_check(const struct gatekeeper *gatekeeper, int socket, struct error *error)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return fail_errno(error, "cannot tell who is calling");
    if (peer.uid != geteuid())
        return fail(error, "the sandbox belongs to user %u (call it as that user)", geteuid());
    struct standing standing = standing_of(peer.pid);
    if ((gatekeeper->depth && standing.depth > gatekeeper->depth) ||
        (gatekeeper->checks_lineage && leads_here(standing.parent)))
        return fail(error, "a named sandbox cannot be used from inside a sandbox (call it from "
                           "where it was started)");
    return 0;
}
