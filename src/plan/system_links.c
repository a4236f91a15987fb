/* Parts of the system that lie outside its usual directories on some distributions, with a symlink
 * in the usual place. Only root can change those links, so they are followed without a check.
 *
 * References: file-hierarchy(7); "Adapting existing mainstream distributions" in OSTree's manual.
 * Tests: tests/layouts.bats */
#include "plan/plan_private.h"

#include "util/memory.h"
#include "util/path.h"
#include "util/text.h"

#include <string.h>
#include <unistd.h>

static const char *const possible_links[] = {
    "/usr/local", /* Fedora Silverblue and CoreOS keep it in /var, like /opt */
    "/etc/ssl/certs",      "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", /* openSUSE */
    "/run/current-system", "/run/opengl-driver",                          /* NixOS and Guix */
};

/* openSUSE's, into which each installation of Java has a link of its own. */
static const char certificate_store[] = "/var/lib/ca-certificates";
static const char nixos_programs[] = "/run/current-system/sw/bin";

static bool holds_more_than_system(const struct plan *plan, const char *path)
{
    return (plan->host.home && path_is_within(plan->host.home, path)) || is_home_by_place(path) ||
           is_among(path, "/ /var /var/lib /var/tmp /tmp /run /mnt /media /srv /root /dev");
}

static void grant_target(struct plan *plan, const char *path)
{
    AUTO_RESOLVED struct resolved target = {0};
    if (resolve_any_path(path, &target) < 0 || !(target.status.st_mode & S_IROTH) ||
        !(S_ISDIR(target.status.st_mode) || S_ISREG(target.status.st_mode)) ||
        holds_more_than_system(plan, target.path))
        return;
    mounts_add_links(plan, ORIGIN_SYSTEM, &target);
    if (!is_granted(plan, target.path))
        mounts_bind(plan, ORIGIN_SYSTEM, &target, target.path, false);
}

static bool is_link(const char *path)
{
    char byte;
    return readlink(path, &byte, 1) > 0;
}

void plan_system_links(struct plan *plan)
{
    for (size_t i = 0, count = plan->mount_count; i < count; i++) {
        const struct mount *top = &plan->mounts[i];
        /* Most lead into /usr. */
        if (top->kind == MOUNT_LINK && is_system_path(top->dest) &&
            !starts_with(top->source, "usr/"))
            grant_target(plan, top->dest);
    }
    grant_target(plan, certificate_store);
    for (size_t i = 0; i < COUNT_OF(possible_links); i++)
        if (is_link(possible_links[i]))
            grant_target(plan, possible_links[i]);
}

void plan_home_links(struct plan *plan)
{
    const char *home = plan->host.home, *given = strlist_get(&plan->host.environment, "HOME");
    AUTO_FREE char *usual =
        starts_with(home, "/var/home/") ? copy_string(home + strlen("/var")) : NULL;
    const char *const names[] = {given, usual};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_RESOLVED struct resolved found = {0};
        if (!names[i] || names[i][0] != '/' || strcmp(names[i], home) == 0 ||
            resolve_any_path(names[i], &found) < 0 || strcmp(found.path, home) != 0)
            continue;
        mounts_add_links(plan, ORIGIN_SYSTEM, &found);
        if (found.links.count)
            strlist_add_owned(&plan->home_aliases, path_normalize(names[i]));
    }
}

const char *plan_default_path(const struct plan *plan)
{
    bool is_nixos = !plan->policy.rootfs && access(nixos_programs, F_OK) == 0;
    return is_nixos ? "PATH=/run/current-system/sw/bin:/usr/local/bin:/usr/bin:/bin"
                    : "PATH=/usr/local/bin:/usr/bin:/bin";
}
