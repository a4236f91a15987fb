/* Where the control sockets of named sandboxes are, and how a name is claimed.
 *
 * Whoever connects to a control socket can run commands in that sandbox and read its secrets.
 * Whoever puts a socket of their own at the name receives the caller's commands. So the sockets are
 * in a directory that belongs to the user and is closed to everyone else, which is checked on the
 * open descriptor, and each socket has mode 0600. Sandboxes cannot reach that directory.
 * peer_auth.c checks each connection as well.
 *
 * The order matters when a name is claimed. A socket that is bound but not yet listening refuses
 * connections just as a dead daemon's does, so removing a stale socket, bind() and listen() all
 * happen under one flock() on the directory. The mode is set before listen().
 *
 * References: unix(7), flock(2).
 * Tests: tests/named.bats */
#include "session/control_socket.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/runtime_dir.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

int control_check_name(const char *name, struct error *error)
{
    size_t length = 0;
    while (isalnum((unsigned char)name[length]) || name[length] == '_' ||
           (length && (name[length] == '-' || name[length] == '.')))
        length++;
    if (length && length <= SANDBOX_NAME_MAX_LENGTH && name[length] == '\0')
        return 0;
    return fail(error,
                "not a sandbox's name (use up to %d letters, digits and _, with - and . after the "
                "first)",
                SANDBOX_NAME_MAX_LENGTH);
}

static int open_named(struct error *error)
{
    AUTO_FREE char *runtime = runtime_directory();
    AUTO_CLOSE int parent = open_private_directory(runtime, error);
    if (parent < 0)
        return -1;
    const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    int named = openat(parent, "named", flags);
    if (named < 0 && errno == ENOENT && (mkdirat(parent, "named", 0700) == 0 || errno == EEXIST))
        named = openat(parent, "named", flags);
    return named < 0 ? fail_errno(error, "cannot open %s/named", runtime) : named;
}

/* MCP clients start their servers without XDG_RUNTIME_DIR, and so do cron and sudo. Those must
 * still find what was started from a login. Returns -1 where there is no such second place. */
static int open_named_of_login(void)
{
    struct stat status;
    AUTO_FREE char *path = format_string("/run/user/%u/sbxrun", (unsigned)geteuid());
    AUTO_CLOSE int parent =
        getenv("XDG_RUNTIME_DIR") ? -1 : open(path, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (parent < 0 || fstat(parent, &status) < 0 || status.st_uid != geteuid() ||
        (status.st_mode & 077))
        return -1;
    return openat(parent, "named", O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* The address goes through the directory's descriptor, because its path may be too long for one. */
static struct sockaddr_un address_of(int directory, const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/%.*s", fd_link(directory).path,
             SANDBOX_NAME_MAX_LENGTH, name);
    return address;
}

static int connect_at(int directory, const char *name, int flags)
{
    struct sockaddr_un address = address_of(directory, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        return -1;
    return take_fd(&fd);
}

/* Takes the lock under which names are claimed, so a session daemon between bind() and listen() is
 * never mistaken for a dead one. Closing or unlocking the directory releases it. */
static int lock_and_remove_stale(int directory, const char *name)
{
    if (TEMP_FAILURE_RETRY(flock(directory, LOCK_EX)) < 0)
        return -1;
    AUTO_CLOSE int probe = connect_at(directory, name, SOCK_NONBLOCK);
    return probe < 0 && errno == ECONNREFUSED ? unlinkat(directory, name, 0) : 0;
}

int control_listen(struct name_claim *claim, const char *name, struct error *error)
{
    *claim = (struct name_claim){open_named(error), -1, name, 0};
    if (claim->directory < 0)
        return -1;
    struct sockaddr_un address = address_of(claim->directory, name);
    struct stat status;
    claim->socket = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (claim->socket < 0 || lock_and_remove_stale(claim->directory, name) < 0 ||
        bind(claim->socket, (struct sockaddr *)&address, sizeof address) < 0 ||
        fchmodat(claim->directory, name, 0600, 0) < 0 || listen(claim->socket, SOMAXCONN) < 0 ||
        fstatat(claim->directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        flock(claim->directory, LOCK_UN) < 0) {
        if (errno == EADDRINUSE)
            return fail(error, "sandbox %s has been started already (use --in %s, or --stop %s)",
                        name, name, name);
        return fail_errno(error, "cannot make the control socket of sandbox %s", name);
    }
    claim->inode = status.st_ino;
    return 0;
}

bool control_is_bound(const struct name_claim *claim)
{
    struct stat status;
    return claim->inode &&
           fstatat(claim->directory, claim->name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_ino == claim->inode;
}

void control_close(struct name_claim *claim)
{
    /* If this fails, the next client clears the name. */
    if (control_is_bound(claim))
        unlinkat(claim->directory, claim->name, 0);
    close_fd(&claim->socket);
    close_fd(&claim->directory);
}

static int connect_or_clear(int directory, const char *name)
{
    int fd = connect_at(directory, name, 0);
    if (fd < 0 && errno == ECONNREFUSED && lock_and_remove_stale(directory, name) == 0)
        fd = connect_at(directory, name, 0);
    return fd;
}

int control_connect(const char *name, struct error *error)
{
    AUTO_CLOSE int directory = open_named(error), of_login = open_named_of_login();
    if (directory < 0)
        return -1;
    int fd = connect_or_clear(directory, name);
    if (fd < 0 && errno == ENOENT && of_login >= 0)
        fd = connect_or_clear(of_login, name);
    if (fd >= 0)
        return fd;
    if (errno != ENOENT)
        return fail_errno(error, "cannot reach sandbox %s", name);
    fail(error, "no sandbox named %s is running (see --list, or start it with --start %s)", name,
         name);
    error->code = ENOENT;
    return -1;
}

int control_await(int socket, struct message *message, uint32_t type, struct error *error)
{
    for (;;) {
        int got = message_receive(socket, message, 0);
        if (got < 0)
            return fail_errno(error, "no answer from the sandbox");
        if (got == 0) {
            fail(error, "the sandbox has stopped");
            error->code = ENOENT;
            return -1;
        }
        if (message->type == type)
            return 0;
        message_close_fds(message);
        if (message->type == CONTROL_FAILED || message->type == CONTROL_INVALID)
            return fail(error, "%s", message->body);
    }
}

static int add_names(struct strlist *names, int named, struct error *error)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(named, ".");
    if (!directory)
        return fail_errno(error, "cannot list the sandboxes");
    for (struct dirent *entry; (entry = next_entry(directory));)
        if (control_check_name(entry->d_name, error) == 0)
            strlist_add_once(names, entry->d_name);
    return 0;
}

int control_names(struct strlist *names, struct error *error)
{
    AUTO_CLOSE int named = open_named(error), of_login = open_named_of_login();
    if (named < 0 || add_names(names, named, error) < 0 ||
        (of_login >= 0 && add_names(names, of_login, error) < 0))
        return -1;
    strlist_sort(names);
    return 0;
}
