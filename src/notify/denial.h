/* What a keeper tells its job about the calls that it has seen. */
#pragma once

#define GIT_EDIT_ADVICE "; to allow harmless keys, such as remotes and upstreams: --preset dev"

enum denial_kind { DENIAL_SYSCALL, DENIAL_NETWORK, DENIAL_FILE, DENIAL_EXEC, DENIAL_HTTP };

/* These are not yet known to be denials, since a keeper does not see the host. The job decides,
 * with explain/confirm.h. */
enum {
    SUSPECTED_PORT = DENIAL_HTTP + 1,
    SUSPECTED_READ,
    SUSPECTED_RUN,
    SUSPECTED_WRITE,   /* to a file, which may be new */
    SUSPECTED_ENTRY,   /* to the directory that it is in */
    OBSERVED_USE,      /* `what` is a policy key, and `hint` its value */
    SUSPECTED_SOCKET,  /* `hint` is the variable that has to be passed on too, or "" */
    SUSPECTED_CHANGE,  /* to a file that has to exist */
    SUSPECTED_REMOVAL, /* of an entry that has to exist */
    SUSPECTED_SAVE,    /* a step in saving a granted file; `hint` is the directory that it needs */
};
