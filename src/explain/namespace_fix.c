/* Works out why a host refused namespaces, from the step that failed, its error and the settings
 * that can cause it. */
#include "explain/namespace_fix.h"

#include "util/io.h"
#include "util/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define DOCKER_OPTIONS                                                                             \
    "in Docker, run with --security-opt seccomp=unconfined --security-opt apparmor=unconfined "    \
    "--security-opt systempaths=unconfined"

static bool setting_is(const char *path, char value)
{
    AUTO_BUFFER struct buffer text = {0};
    return read_file(AT_FDCWD, path, 64, &text) == 0 && text.length == 2 && text.data[0] == value;
}

static void explain_limit(struct error *error)
{
    static const char *const kinds[] = {"user", "mnt", "pid", "ipc", "uts", "cgroup", "net"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        AUTO_FREE char *path = format_string("/proc/sys/user/max_%s_namespaces", kinds[i]);
        if (setting_is(path, '0')) {
            fail_hint(error, "the host allows none: sysctl user.max_%s_namespaces=15000", kinds[i]);
            return;
        }
    }
    fail_hint(error, "a limit on namespaces is used up: raise it in /proc/sys/user, here or in an "
                     "outer user namespace");
}

static const char *cause_of_denial(const struct host *host, const struct error *error)
{
    /* AppArmor lets the namespaces be made, and refuses the steps after that. */
    bool were_made = !strstr(error->text, "cannot make namespaces");
    if (!were_made && setting_is("/proc/sys/kernel/unprivileged_userns_clone", '0'))
        return "the host allows them only to root: sysctl kernel.unprivileged_userns_clone=1";
    if (!were_made)
        return host->restrictions.has_outer_filter
                   ? "an outer seccomp filter forbids them: " DOCKER_OPTIONS
                   : "a security module or a chroot forbids them";
    if (strstr(error->text, "fresh /proc"))
        return "parts of the host's /proc are covered: " DOCKER_OPTIONS;
    if (strstr(error->text, "network namespace") && host->restrictions.has_outer_filter)
        return "an outer seccomp filter forbids it, such as that of systemd's RestrictNamespaces=";
    if (setting_is("/proc/sys/kernel/apparmor_restrict_unprivileged_userns", '1'))
        return "AppArmor restricts user namespaces: load sbxrun's profile, as HOSTS in sbxrun(1) "
               "describes";
    return "a security module or an outer filter forbids their use: with AppArmor, see HOSTS in "
           "sbxrun(1); " DOCKER_OPTIONS;
}

static bool is_gvisor(const struct host *host)
{
    return host->restrictions.listener_error == EINVAL;
}

void explain_missing_call(const struct host *host, struct error *error)
{
    if (is_gvisor(host) && (error->code == ENOSYS || error->code == EINVAL))
        fail_hint(error, "this kernel, like gVisor, lacks a call that sbxrun needs: run on Linux "
                         "itself, as with runc or in a virtual machine");
}

void explain_namespace_refusal(const struct host *host, struct error *error)
{
    if (host->restrictions.is_in_sbxrun)
        fail_hint(error, "run this outside the outer sandbox");
    else if (error->code == ENOSPC)
        explain_limit(error);
    else if (error->code == EPERM || error->code == EACCES)
        fail_hint(error, "%s", cause_of_denial(host, error));
    else if (is_gvisor(host))
        explain_missing_call(host, error);
    else if (error->code == ENOSYS || error->code == EINVAL)
        fail_hint(error,
                  "this kernel lacks a kind of namespace or the newer mount calls: use Linux "
                  "5.13 or later, built with every CONFIG_*_NS");
}
