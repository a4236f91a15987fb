/* Builds the Landlock ruleset, which lists the files that the command may use.
 *
 * Without namespaces, this is all that keeps a command from the user's files. With them, it is a
 * second barrier behind the mounts, and the only one for what mounts cannot stop: reopening an
 * inherited descriptor through /proc, connecting to a socket of the host's, and running a program
 * that --allow-exec leaves out. A process in a Landlock domain also cannot trace one outside it.
 *
 * Rules attach to inodes, so init builds the ruleset after the mounts, and only the target enters
 * it. A right that the ruleset does not handle stays allowed, so it handles all that the kernel's
 * ABI has.
 *
 * References: landlock(7), and the kernel's Documentation/userspace-api/landlock.rst.
 * Tests: tests/guard-files.bats, tests/guard-landlock.bats, tests/guard-sockets.bats */
#include "confine/landlock.h"

#include "plan/write_rules.h"
#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The kernel's numbers, since distributions' headers are many ABIs behind their kernels. */
enum {
    EXECUTE = 1 << 0,
    WRITE_FILE = 1 << 1,
    READ_FILE = 1 << 2,
    READ_DIR = 1 << 3,
    MAKE_CHAR = 1 << 6,
    MAKE_SOCKET = 1 << 9,
    MAKE_BLOCK = 1 << 11,
    ALL_OF_ABI_1 = (1 << 13) - 1,
    REFER = 1 << 13,        /* ABI 2 */
    TRUNCATE = 1 << 14,     /* ABI 3 */
    IOCTL_DEV = 1 << 15,    /* ABI 5 */
    RESOLVE_UNIX = 1 << 16, /* ABI 9 */

    READ = READ_FILE | READ_DIR,
    WRITE =
        (ALL_OF_ABI_1 & ~(EXECUTE | READ | MAKE_CHAR | MAKE_BLOCK)) | REFER | TRUNCATE | IOCTL_DEV,
    FILE_RIGHTS = EXECUTE | WRITE_FILE | READ_FILE | TRUNCATE | IOCTL_DEV | RESOLVE_UNIX,
};
enum { BIND_TCP = 1 << 0, CONNECT_TCP = 1 << 1 };                 /* ABI 4 */
enum { SCOPE_ABSTRACT_SOCKETS = 1 << 0, SCOPE_SIGNALS = 1 << 1 }; /* ABI 6 */
enum { RULE_PATH_BENEATH = 1 };
/* So that a crowded directory cannot slow the start. The keeper serves what is left out. */
enum { MAX_ENTRIES_FOR_PIECES = 512 };

struct ruleset_attributes {
    uint64_t handled_files, handled_network, scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t fd;
};

struct ruleset {
    int fd;
    uint64_t handled;
    struct error *error;
};

static uint64_t rights_of_abi(int abi)
{
    return ALL_OF_ABI_1 | (abi >= 2 ? REFER : 0) | (abi >= 3 ? TRUNCATE : 0) |
           (abi >= 5 ? IOCTL_DEV : 0) | (abi >= 9 ? RESOLVE_UNIX : 0);
}

static int create(struct ruleset *ruleset, struct ruleset_attributes attributes,
                  struct error *error)
{
    int fd = (int)syscall(SYS_landlock_create_ruleset, &attributes, sizeof attributes, 0);
    *ruleset = (struct ruleset){fd, attributes.handled_files, error};
    return fd < 0 ? fail_errno(error, "cannot make a Landlock ruleset") : 0;
}

static int add_rule(const struct ruleset *ruleset, int fd, mode_t mode, uint64_t rights)
{
    struct path_rule rule = {rights & ruleset->handled & (S_ISDIR(mode) ? ~0ULL : FILE_RIGHTS), fd};
    if (!rule.rights)
        return 0;
    return (int)syscall(SYS_landlock_add_rule, ruleset->fd, RULE_PATH_BENEATH, &rule, 0);
}

/* `mode` is 0 for an entry of a directory that is granted piece by piece, which may be gone by now,
 * out of reach or a symlink. Leaving it out only grants less. */
static int allow(const struct ruleset *ruleset, const char *path, mode_t mode, uint64_t rights)
{
    AUTO_CLOSE int fd = open_no_symlinks(AT_FDCWD, path, O_PATH, 0);
    if (fd < 0 && !mode && (errno == ENOENT || errno == ELOOP || errno == EACCES))
        return 0;
    struct stat status = {.st_mode = mode};
    if (fd < 0 || (!mode && fstat(fd, &status) < 0) ||
        add_rule(ruleset, fd, status.st_mode, rights) < 0)
        return fail_errno(ruleset->error, "cannot grant %s with Landlock", path);
    return 0;
}

/* Landlock has no rule that denies. A tree with a hole in it is granted as what is around the hole.
 */
static int allow_except(const struct ruleset *ruleset, const char *path, mode_t mode,
                        uint64_t rights, const struct strlist *holes)
{
    bool has_hole = false;
    STRLIST_EACH (hole, holes)
        has_hole = has_hole || path_is_within(hole, path);
    if (!has_hole)
        return allow(ruleset, path, mode, rights);
    if (strlist_has(holes, path))
        return 0;
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    for (struct dirent *entry; directory && (errno = 0, entry = next_entry(directory));) {
        AUTO_FREE char *child = path_join(path, entry->d_name);
        if (entry->d_type != DT_LNK && allow_except(ruleset, child, 0, rights, holes) < 0)
            return -1;
    }
    if (errno && errno != ENOENT && errno != ENOTDIR && errno != ELOOP && errno != EACCES)
        return fail_errno(ruleset->error, "cannot list %s to grant it with Landlock", path);
    return 0;
}

static char *piece_name(const struct stat *directory)
{
    return format_string("%jx:%jx", (uintmax_t)directory->st_dev, (uintmax_t)directory->st_ino);
}

bool landlock_has_piece(const struct strlist *pieces, const struct stat *directory)
{
    AUTO_FREE char *name = piece_name(directory);
    return strlist_sorted_has(pieces, name);
}

/* Grants writing in the directories beside the way from `path` to the protected paths. Files get no
 * rule, which would follow one that the host renamed to a protected name. */
static int allow_pieces(const struct ruleset *ruleset, const struct landlock_request *request,
                        const char *path, int *entries_left)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, path);
    for (struct dirent *entry;
         directory && (*entries_left)-- > 0 && (entry = next_entry(directory));) {
        if (entry->d_type != DT_DIR && entry->d_type != DT_UNKNOWN)
            continue;
        AUTO_FREE char *child = path_join(path, entry->d_name);
        struct write_rule rule = plan_write_rule(request->plan, child);
        if (!rule.within && rule.above && allow_pieces(ruleset, request, child, entries_left) < 0)
            return -1;
        if (rule.within || rule.above)
            continue;
        struct stat status;
        AUTO_CLOSE int fd = open_no_symlinks(AT_FDCWD, child, O_PATH | O_DIRECTORY, 0);
        if (fd < 0 || fstat(fd, &status) < 0)
            continue;
        if (add_rule(ruleset, fd, S_IFDIR, WRITE) < 0)
            return fail_errno(ruleset->error, "cannot grant %s with Landlock", child);
        strlist_add_owned(request->pieces, piece_name(&status));
    }
    return 0;
}

/* Whether a writable entry has a protected path in it: see notify/write_broker.c. */
static bool is_piecewise(const struct plan *plan, const struct mount *mount)
{
    return mount->writable && plan_write_rule(plan, mount->dest).above;
}

static int allow_all_pieces(const struct ruleset *ruleset, const struct landlock_request *request)
{
    const struct plan *plan = request->plan;
    for (size_t i = 0; i < plan->mount_count; i++) {
        int entries_left = MAX_ENTRIES_FOR_PIECES;
        if (is_piecewise(plan, &plan->mounts[i]) &&
            allow_pieces(ruleset, request, plan->mounts[i].dest, &entries_left) < 0)
            return -1;
    }
    strlist_sort(request->pieces);
    return 0;
}

static uint64_t rights_of(const struct plan *plan, const struct mount *mount)
{
    uint64_t rights = READ | (mount->writable || mount->is_cache ? WRITE : 0);
    if (mount->dest && is_piecewise(plan, mount))
        rights = READ | MAKE_SOCKET;
    return rights | (plan->policy.allow_exec_given || mount->kind == MOUNT_PROC ? 0 : EXECUTE);
}

/* Mounts have done the hiding already. One rule on the new root serves for all that is built in and
 * read-only. It gives nothing through a descriptor, whose path does not pass that root. */
static int allow_mounts(const struct ruleset *ruleset, const struct plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        bool needs_rule = !mount->is_in_place &&
                          (mount->writable || mount->is_cache || mount->origin >= ORIGIN_WORKDIR);
        if (needs_rule && mount->kind != MOUNT_LINK && mount->kind != MOUNT_HIDE &&
            allow(ruleset, mount->dest, mount->mode, rights_of(plan, mount)) < 0)
            return -1;
    }
    return allow(ruleset, "/", S_IFDIR, rights_of(plan, &(struct mount){0}));
}

static int allow_host_tree(const struct ruleset *ruleset, const struct landlock_request *request,
                           const struct mount *mount)
{
    const struct plan *plan = request->plan;
    AUTO_STRLIST struct strlist holes = {0}, unlisted = {0};
    for (size_t i = 0; i < plan->mount_count && !mount->writable; i++) {
        const struct mount *hidden = &plan->mounts[i];
        if (hidden->kind != MOUNT_HIDE || !path_is_within(hidden->dest, mount->dest))
            continue;
        strlist_add(&holes, hidden->dest);
        /* Listing /etc matters more than the names in /etc/ssl/private; not so for --hide. */
        if (hidden->origin == ORIGIN_POLICY && S_ISDIR(hidden->mode))
            strlist_add(&unlisted, hidden->dest);
    }
    /* A name that is left out stays out, whatever the host puts there later. */
    for (size_t i = 0; i < plan->cover_count && !mount->writable; i++)
        if (cover_hides(plan->covers[i].kind) && path_is_within(plan->covers[i].dest, mount->dest))
            strlist_add(&holes, plan->covers[i].dest);
    uint64_t rights = rights_of(plan, mount);
    uint64_t apart = (holes.count ? READ_DIR : 0) | (request->denied_programs->count ? EXECUTE : 0);
    if (allow_except(ruleset, mount->dest, mount->mode, rights & ~apart, &holes) < 0)
        return -1;
    if ((apart & READ_DIR) &&
        allow_except(ruleset, mount->dest, mount->mode, READ_DIR, &unlisted) < 0)
        return -1;
    if (!(apart & rights & EXECUTE))
        return 0;
    strlist_add_all(&holes, request->denied_programs);
    return allow_except(ruleset, mount->dest, mount->mode, EXECUTE, &holes);
}

static int allow_host_paths(const struct ruleset *ruleset, const struct landlock_request *request)
{
    const struct plan *plan = request->plan;
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if ((mount->kind == MOUNT_BIND || mount->kind == MOUNT_PROC) &&
            allow_host_tree(ruleset, request, mount) < 0)
            return -1;
    }
    /* It only makes new terminals. The keeper opens their other ends: see notify/shm_and_pty.c. */
    if (allow(ruleset, "/dev/ptmx", 0, READ | WRITE) < 0 ||
        allow(ruleset, "/dev/pts/ptmx", 0, READ | WRITE) < 0)
        return -1;
    uint64_t rights = rights_of(plan, &(struct mount){.writable = true});
    for (size_t i = 0; request->mirrors && i < plan->caches.mirror_count; i++) {
        AUTO_FREE char *mirror =
            format_string("%s%s", request->mirrors, plan->caches.mirrors[i].path);
        if (allow(ruleset, mirror, 0, rights) < 0)
            return -1;
    }
    return allow(ruleset, request->private_directory, S_IFDIR, rights);
}

/* Sockets made inside the domain need no rule. One of the host's must be granted by its own name.
 */
static int allow_named_sockets(const struct ruleset *ruleset, const struct plan *plan)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind == MOUNT_BIND && mount->writable && S_ISSOCK(mount->mode) &&
            allow(ruleset, mount->dest, mount->mode, RESOLVE_UNIX) < 0)
            return -1;
    }
    return 0;
}

static int enter_shared_domain(const struct plan *plan, uint64_t rights, uint64_t scopes,
                               struct error *error)
{
    /* A domain that handles any right over files forbids moving them unless it says otherwise. */
    struct ruleset shared;
    if (create(&shared, (struct ruleset_attributes){rights | REFER, 0, scopes}, error) < 0)
        return -1;
    AUTO_CLOSE int fd = shared.fd;
    if (allow(&shared, "/", S_IFDIR, REFER) < 0 || allow_named_sockets(&shared, plan) < 0)
        return -1;
    return landlock_enter(fd, error);
}

int landlock_build(const struct landlock_request *request, struct error *error)
{
    const struct plan *plan = request->plan;
    uint64_t handled = rights_of_abi(plan->host.landlock_abi), scopes = 0;
    if (plan->host.landlock_abi >= 6)
        scopes = (plan_has_own_network(plan) ? 0 : SCOPE_ABSTRACT_SOCKETS) |
                 (plan_has_namespaces(plan) ? 0 : SCOPE_SIGNALS);
    if (request->has_many_commands && (handled & RESOLVE_UNIX)) {
        if (enter_shared_domain(plan, RESOLVE_UNIX, scopes & SCOPE_ABSTRACT_SOCKETS, error) < 0)
            return -1;
        handled &= ~(uint64_t)RESOLVE_UNIX;
        scopes &= ~(uint64_t)SCOPE_ABSTRACT_SOCKETS;
    }
    struct ruleset ruleset;
    /* With no rule for any port, since the keeper binds and connects: see notify/loopback_calls.c.
     */
    bool closes_tcp =
        plan_has_virtual_loopback(plan) && plan->host.landlock_abi >= LANDLOCK_ABI_NETWORK;
    struct ruleset_attributes attributes = {handled, closes_tcp ? BIND_TCP | CONNECT_TCP : 0,
                                            scopes};
    if (create(&ruleset, attributes, error) < 0)
        return -1;
    AUTO_CLOSE int fd = ruleset.fd;
    int status = plan_has_namespaces(plan) ? allow_mounts(&ruleset, plan)
                                           : allow_host_paths(&ruleset, request);
    if (status < 0 || allow_all_pieces(&ruleset, request) < 0 ||
        allow_named_sockets(&ruleset, plan) < 0)
        return -1;
    STRLIST_EACH (program, request->allowed_programs) {
        bool is_denied = false;
        STRLIST_EACH (denied, request->denied_programs)
            is_denied = is_denied || path_is_within(program, denied);
        if (!is_denied && allow_except(&ruleset, program, 0, EXECUTE, request->denied_programs) < 0)
            return -1;
    }
    return take_fd(&fd);
}

int landlock_allow_reopening(const struct plan *plan, int ruleset, int fd, struct error *error)
{
    struct ruleset existing = {ruleset, rights_of_abi(plan->host.landlock_abi), error};
    if (add_rule(&existing, fd, S_IFREG, READ | WRITE) < 0)
        return fail_errno(error, "cannot grant a descriptor with Landlock");
    return 0;
}

int landlock_allow_mount(const struct plan *plan, int ruleset, const struct mount *entry, int tree,
                         struct error *error)
{
    struct ruleset existing = {ruleset, rights_of_abi(plan->host.landlock_abi), error};
    if (add_rule(&existing, tree, entry->mode, rights_of(plan, entry)) < 0)
        return fail_errno(error, "cannot grant it with Landlock");
    return 0;
}

int landlock_enter(int ruleset, struct error *error)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        syscall(SYS_landlock_restrict_self, ruleset, 0) < 0)
        return fail_errno(error, "cannot enter the Landlock domain");
    return 0;
}

int landlock_close_files(bool keeps_reading, struct error *error)
{
    int abi = host_landlock_abi();
    struct ruleset ruleset;
    if (abi == 0)
        return 0;
    /* Name services answer on sockets. */
    uint64_t kept = keeps_reading ? READ | RESOLVE_UNIX : 0;
    if (create(&ruleset, (struct ruleset_attributes){rights_of_abi(abi) & ~kept, 0, 0}, error) < 0)
        return -1;
    AUTO_CLOSE int fd = ruleset.fd;
    return landlock_enter(fd, error);
}
