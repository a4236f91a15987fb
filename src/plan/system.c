/* The system directories, /dev, /proc and /tmp, which every sandbox gets.
 *
 * Tests: tests/system.bats, tests/guard-depth.bats */
#include "plan/plan_private.h"

#include "util/io.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

static const char system_names[] = "usr etc opt bin sbin lib lib32 lib64 libx32 nix gnu";

static bool first_component_is_among(const char *path, const char *names)
{
    AUTO_FREE char *first = copy_bytes(path + 1, strcspn(path + 1, "/"));
    return is_among(first, names);
}

bool is_system_path(const char *path)
{
    return first_component_is_among(path, system_names) ||
           first_component_is_among(path, "proc sys boot") || is_among(path, "/var /var/lib /run");
}

/* Fedora Silverblue keeps these in /var, and they count as what they are elsewhere. */
static char *usual_name(const char *path)
{
    static const char *const moved[][2] = {{"/var/usrlocal", "/usr/local"},
                                           {"/var/opt", "/opt"},
                                           {"/var/roothome", "/root"},
                                           {"/var/srv", "/srv"},
                                           {"/var/mnt", "/mnt"}};
    for (size_t i = 0; i < COUNT_OF(moved); i++)
        if (path_is_within(path, moved[i][0]))
            return format_string("%s%s", moved[i][1], path + strlen(moved[i][0]));
    return NULL;
}

bool is_too_broad(const struct plan *plan, const char *directory)
{
    AUTO_FREE char *usual = usual_name(directory);
    if (usual && is_too_broad(plan, usual))
        return true;
    if (plan->host.home && path_is_within(plan->host.home, directory))
        return true;
    if (plan->host.home && path_is_within(directory, plan->host.home) &&
        is_among(directory + strlen(plan->host.home) + 1, PRIVATE_PARTS_OF_HOME))
        return true;
    if (is_home_by_place(directory))
        return true;
    if (is_among(directory, "/ /tmp /var /var/tmp /var/lib /var/log /var/cache /var/spool /home "
                            "/root /opt /srv /mnt /media /run /dev /dev/shm /usr/src"))
        return true;
    if (starts_with(directory, "/dev/") && !starts_with(directory, "/dev/shm/"))
        return true;
    /* Container images keep their projects in /usr/src/app. */
    if (starts_with(directory, "/usr/src/") || starts_with(directory, "/usr/local/src/"))
        return false;
    return is_system_path(directory) && !starts_with(directory, "/opt/");
}

static void grant_entry(struct plan *plan, const char *source, const char *dest, bool writable)
{
    struct resolved entry = {.path = (char *)source};
    if (lstat(source, &entry.status) < 0) {
        plan_defer_error(plan, source);
        return;
    }
    AUTO_FREE char *target = S_ISLNK(entry.status.st_mode) ? read_link(AT_FDCWD, source) : NULL;
    if (target)
        mounts_add(plan, MOUNT_LINK, ORIGIN_SYSTEM, target, dest);
    else if (S_ISDIR(entry.status.st_mode) || S_ISREG(entry.status.st_mode) ||
             S_ISCHR(entry.status.st_mode))
        mounts_bind(plan, ORIGIN_SYSTEM, &entry, dest, writable);
}

int grant_entries(struct plan *plan, const char *source, const char *dest, bool writable,
                  const char *except)
{
    AUTO_CLOSEDIR DIR *directory = open_directory(AT_FDCWD, source);
    if (!directory)
        return -1;
    for (struct dirent *entry; (entry = next_entry(directory));) {
        AUTO_FREE char *from = path_join(source, entry->d_name);
        AUTO_FREE char *to = path_join(dest, entry->d_name);
        if (!is_among(entry->d_name, except))
            grant_entry(plan, from, to, writable);
    }
    return 0;
}

int plan_top_level(struct plan *plan, const char *directory, bool writable, struct error *error)
{
    if (grant_entries(plan, directory, "/", writable, "proc sys dev run tmp") < 0)
        return fail_errno(error, "%s", directory);
    return 0;
}

static void plan_devices(struct plan *plan)
{
    static const char *const nodes[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                        "/dev/random", "/dev/urandom", "/dev/tty"};
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"/proc/self/fd/0", "/dev/stdin"},
                                           {"/proc/self/fd/1", "/dev/stdout"},
                                           {"/proc/self/fd/2", "/dev/stderr"},
                                           {"pts/ptmx", "/dev/ptmx"}};
    for (size_t i = 0; i < COUNT_OF(nodes); i++)
        grant_entry(plan, nodes[i], nodes[i], true);
    for (size_t i = 0; i < COUNT_OF(links); i++)
        mounts_add(plan, MOUNT_LINK, ORIGIN_SYSTEM, links[i][0], links[i][1]);
    mounts_add(plan, MOUNT_DEVPTS, ORIGIN_SYSTEM, NULL, "/dev/pts");
    mounts_add(plan, MOUNT_SCRATCH, ORIGIN_SYSTEM, NULL, "/dev/shm")->is_temporary = true;
}

/* /etc/resolv.conf is often a symlink into /run. Its target is shown, and the rest of /run is not.
 */
static void plan_resolver(struct plan *plan)
{
    AUTO_RESOLVED struct resolved file = {0};
    if (resolve_any_path("/etc/resolv.conf", &file) < 0)
        return;
    if (plan->policy.rootfs && plan_has_namespaces(plan)) {
        AUTO_FREE char *own = path_join(plan->policy.rootfs, "etc/resolv.conf");
        struct stat status;
        if (lstat(own, &status) == 0 && S_ISREG(status.st_mode))
            mounts_bind(plan, ORIGIN_SYSTEM, &file, "/etc/resolv.conf", false);
    } else if (file.links.count) {
        mounts_bind(plan, ORIGIN_SYSTEM, &file, file.path, false);
        mounts_add_links(plan, ORIGIN_SYSTEM, &file);
    }
}

/* Debuggers write to /proc/PID/mem, and threads are named through /proc/PID/task. That is safe in
 * a /proc that has only the sandbox's processes, for a user who owns none of the kernel's files.
 * Under a memory limit, oom_score_adj and clear_refs would let the command sway the verdict.
 * In an outer user namespace the machine's root can go by any ID, so the owner of /proc decides. */
static bool may_write_proc(const struct plan *plan)
{
    struct stat proc;
    if (!plan_has_namespaces(plan) || !plan->policy.toolchains || plan->policy.memory != UNLIMITED)
        return false;
    return plan->choice.maps_root ||
           (plan->host.uid != 0 && stat("/proc", &proc) == 0 && proc.st_uid != plan->host.uid);
}

static bool can_list_root(struct plan *plan)
{
    AUTO_CLOSEDIR DIR *root = open_directory(AT_FDCWD, "/");
    if (root || errno != EACCES)
        return true;
    strlist_add(&plan->warnings, "an outer sandbox does not let / be listed, so only the system's "
                                 "directories and the granted paths can be read");
    return false;
}

int plan_system(struct plan *plan, struct error *error)
{
    if (plan->policy.rootfs) {
        AUTO_RESOLVED struct resolved root = {0};
        if (resolve_path(plan, plan->policy.rootfs, &root, error) < 0 ||
            plan_top_level(plan, root.path, false, error) < 0)
            return fail_context(error, "--rootfs");
        for (size_t i = 0; i < plan->mount_count; i++)
            plan->mounts[i].as_caller = strcmp(root.path, "/") != 0;
    } else if (plan->policy.show_all_files && can_list_root(plan)) {
        /* / is read-only unless the caller has given --rw /. */
        if (plan_top_level(plan, "/", strlist_has(&plan->policy.rw, "/"), error) < 0)
            return -1;
        grant_entry(plan, "/sys", "/sys", false);
    } else {
        AUTO_STRLIST struct strlist names = {0};
        strlist_split(&names, system_names, " ");
        STRLIST_EACH (name, &names) {
            AUTO_FREE char *path = path_join("/", name);
            grant_entry(plan, path, path, false);
        }
    }
    if (!plan->policy.rootfs)
        plan_system_links(plan);
    mounts_add(plan, MOUNT_PROC, ORIGIN_SYSTEM, NULL, "/proc")->writable = may_write_proc(plan);
    mounts_add(plan, MOUNT_SCRATCH, ORIGIN_SYSTEM, NULL, "/tmp")->is_temporary = true;
    plan_devices(plan);
    if (plan->policy.net == NET_HOST)
        plan_resolver(plan);
    return 0;
}
