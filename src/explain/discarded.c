/* These places start out with only what the plan puts there, so anything else is the command's.
 * The search enters only the directories that the plan or the table of ordinary files names, and
 * reports any other directory as a whole. A command therefore cannot make it go deep. */
#include "explain/discarded.h"

#include "explain/discarded_warning.h"
#include "explain/ordinary_files.h"
#include "plan/known_tools.h"
#include "util/io.h"
#include "util/loop.h"
#include "util/memory.h"
#include "util/path.h"
#include "util/units.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#define MAX_ENTRIES 4096
#define MAX_TIME_MS 1000
#define MAX_WARNINGS 8
#define MAX_REMEMBERED 8192

struct search {
    const struct plan *plan;
    bool is_live, is_cut_short;
    struct strlist *warnings;
    size_t entries, warning_count;
    uint64_t deadline_ms;
    struct strlist caches; /* of the known tools; filled in when first needed */

    enum private_place place;
    const char *top; /* of the place, as the plan names it */
};

/* A hash table of the paths that have been reported, which a live sandbox's keepers share. */
static _Atomic uint32_t *reported;

/* The tmpfs behind every private directory of a sandbox with mounts, as it was at the start. */
static struct {
    int fd;
    fsfilcnt_t free_inodes;
} staging = {.fd = -1};

void discarded_prepare(int staging_fd, bool is_live)
{
    struct statfs status;
    if (staging_fd >= 0 && fstatfs(staging_fd, &status) == 0 && status.f_files) {
        staging.fd = staging_fd;
        staging.free_inodes = status.f_ffree;
    }
    if (!is_live)
        return;
    void *table = mmap(NULL, MAX_REMEMBERED * sizeof *reported, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    reported = table == MAP_FAILED ? NULL : table; /* without it, a warning is only repeated */
}

static bool is_first_report(const char *path)
{
    uint32_t hash = 2166136261U; /* FNV-1a */
    for (; *path; path++)
        hash = (hash ^ (unsigned char)*path) * 16777619U;
    hash = hash ?: 1;
    for (uint32_t i = 0; reported && i < MAX_REMEMBERED; i++) {
        uint32_t seen = 0;
        if (atomic_compare_exchange_strong(&reported[(hash + i) % MAX_REMEMBERED], &seen, hash))
            return true;
        if (seen == hash)
            return false;
    }
    return !reported;
}

/* The plan's entry at `path` if there is one, or else any entry beneath it, or NULL. */
static const struct mount *entry_within(const struct plan *plan, const char *path)
{
    for (size_t i = 0; i < plan->mount_count; i++) /* sorted, so an entry at `path` comes first */
        if (path_is_within(plan->mounts[i].dest, path) &&
            (plan_has_namespaces(plan) || plan->mounts[i].kind != MOUNT_HIDE))
            return &plan->mounts[i];
    return NULL;
}

/* The access time is left for git_notes.c. */
static bool is_as_supplied(const struct mount *mount, int directory, const char *name)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_CLOSE int file = open_no_symlinks(directory, name, O_RDONLY | O_NONBLOCK | O_NOATIME, 0);
    return file >= 0 && read_all(file, strlen(mount->source) + 1, &text) == 0 &&
           strcmp(buffer_string(&text), mount->source) == 0;
}

/* Spares most runs the search: no file was made, and those that sbxrun supplied are unchanged. */
static bool is_untouched(const struct plan *plan)
{
    struct statfs status;
    if (staging.fd < 0 || fstatfs(staging.fd, &status) < 0 || status.f_ffree != staging.free_inodes)
        return false;
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind == MOUNT_TEXT && plan->host.home &&
            path_is_within(mount->dest, plan->host.home) &&
            !is_as_supplied(mount, AT_FDCWD, mount->dest))
            return false;
    }
    return true;
}

/* mkstemp() and mkdtemp() leave no rights to others, which tells their files from the rest unless
 * the umask does the same. */
static bool is_made_as_temporary(int directory, const char *name)
{
    struct stat status;
    mode_t mask = umask(0);
    umask(mask);
    return (mask & 044) != 044 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           !(status.st_mode & 077);
}

static bool is_ordinary(const struct search *search, int directory, const struct dirent *entry,
                        const char *relative)
{
    if (entry->d_type == DT_SOCK || entry->d_type == DT_FIFO || is_ordinary_anywhere(entry->d_name))
        return true;
    if (search->place == PLACE_TEMP && !strchr(relative, '/'))
        return is_ordinary_in_temp(relative) || is_made_as_temporary(directory, relative);
    return search->place == PLACE_HOME && is_ordinary_in_home(relative);
}

/* Returns the cache of a known tool that is at `path` or else beneath it, or NULL. */
static const char *cache_within(struct search *search, const char *path)
{
    if (!search->caches.count) {
        known_tools_locate(&search->plan->host, TOOL_COLUMN(caches), &search->caches);
        strlist_sort(&search->caches);
    }
    STRLIST_EACH (cache, &search->caches)
        if (path_is_within(cache, path))
            return cache;
    return NULL;
}

static bool leads_to_mirror(const struct plan *plan, const char *path, bool directly)
{
    for (size_t i = 0; i < plan->caches.mirror_count; i++) {
        const char *link = plan->caches.mirrors[i].link;
        if (link && path_is_within(link, path) && (!directly || strcmp(link, path) == 0))
            return true;
    }
    return false;
}

static void note(struct discarded *found, const char *path)
{
    if (is_first_report(path) && found->count++ < DISCARDED_MAX_NAMES)
        strlist_add(&found->paths, path);
}

static void search_directory(struct search *search, int parent, const char *name, const char *path);

static void examine(struct search *search, int directory, const struct dirent *entry,
                    struct discarded *found)
{
    const struct plan *plan = search->plan;
    AUTO_FREE char *path = path_join(found->directory, entry->d_name);
    const char *relative = path + strlen(search->top) + 1;
    const struct mount *mount = entry_within(plan, path);
    bool is_directory = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
    const char *cache = mount || search->place != PLACE_HOME ? NULL : cache_within(search, path);
    if (mount && strcmp(mount->dest, path) == 0) {
        /* Without mounts, a grant in the home directory is a symlink, which can be replaced. */
        bool is_intact = mount->kind == MOUNT_TEXT
                             ? is_as_supplied(mount, directory, entry->d_name)
                             : plan_has_namespaces(plan) || entry->d_type == DT_LNK ||
                                   entry->d_type == DT_UNKNOWN;
        found->has_replaced_file |= !is_intact;
        if (!is_intact)
            note(found, path);
    } else if ((cache && strcmp(cache, path) == 0) || leads_to_mirror(plan, path, true) ||
               is_ordinary(search, directory, entry, relative)) {
        return;
    } else if (is_directory &&
               (mount || cache || leads_to_mirror(plan, path, false) ||
                (search->place == PLACE_HOME && holds_ordinary_in_home(relative)))) {
        search_directory(search, directory, entry->d_name, path);
    } else {
        note(found, search->place == PLACE_EMPTY_WORKDIR ? relative : path);
    }
}

static bool may_go_on(struct search *search)
{
    search->is_cut_short |= ++search->entries > MAX_ENTRIES || now_ms() > search->deadline_ms ||
                            search->warning_count >= MAX_WARNINGS;
    return !search->is_cut_short;
}

/* `name` says where the directory really is, and `path` is what the plan calls it. */
static void search_directory(struct search *search, int parent, const char *name, const char *path)
{
    AUTO_CLOSE int fd = open_no_symlinks(parent, name, O_RDONLY | O_DIRECTORY, 0);
    AUTO_CLOSEDIR DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        search->is_cut_short |= errno != ENOENT && errno != ENOTDIR && errno != ELOOP;
        return;
    }
    take_fd(&fd);
    struct discarded found = {.place = search->place, .directory = path};
    for (struct dirent *entry; (entry = next_entry(directory)) && may_go_on(search);)
        examine(search, dirfd(directory), entry, &found);
    if (found.count) {
        strlist_sort(&found.paths);
        strlist_add_owned(search->warnings,
                          discarded_warning(search->plan, &found, search->is_live));
        search->warning_count++;
    }
    strlist_free(&found.paths);
}

static void search_place(struct search *search, enum private_place place, const char *real,
                         const char *top)
{
    search->place = place;
    search->top = top;
    search_directory(search, AT_FDCWD, real, top);
}

/* In /tmp, only what lies beside the workdir, or beside a directory above it, counts. */
static void search_temp(struct search *search, const struct mount *temp)
{
    const struct plan *plan = search->plan;
    if (!plan->workdir || !path_is_within(plan->directory, temp->dest) ||
        strcmp(plan->directory, temp->dest) == 0)
        return;
    const char *end = strchr(plan->directory + strlen(temp->dest) + 1, '/');
    AUTO_FREE char *start = end ? copy_bytes(plan->directory, (size_t)(end - plan->directory))
                                : copy_string(temp->dest);
    search->place = PLACE_TEMP;
    search->top = temp->dest;
    if (plan_mount_at(plan, start) == temp)
        search_directory(search, AT_FDCWD, start, start);
}

static void search_mounts(struct search *search)
{
    const struct plan *plan = search->plan;
    for (size_t i = 0; i < plan->mount_count; i++) {
        const struct mount *mount = &plan->mounts[i];
        if (mount->kind != MOUNT_SCRATCH || mount->origin > ORIGIN_WORKDIR)
            continue;
        if (mount->origin == ORIGIN_WORKDIR)
            search_place(search, PLACE_EMPTY_WORKDIR, mount->dest, mount->dest);
        else if (mount->is_temporary)
            search_temp(search, mount);
        else if (!plan->host.home || plan->policy.rootfs ||
                 strcmp(mount->dest, plan->host.home) == 0)
            search_place(search, PLACE_HOME, mount->dest, mount->dest);
    }
}

void discarded_find(const struct plan *plan, const char *private_directory, bool is_live,
                    struct strlist *warnings)
{
    struct search search = {.plan = plan,
                            .is_live = is_live,
                            .warnings = warnings,
                            .deadline_ms = now_ms() + MAX_TIME_MS};
    if (private_directory) {
        AUTO_FREE char *home = path_join(private_directory, "home");
        AUTO_FREE char *work = path_join(private_directory, "work");
        if (!plan->directory)
            search_place(&search, PLACE_EMPTY_WORKDIR, work, work);
        search_place(&search, PLACE_HOME, home, plan->host.home ?: home);
    } else if (!is_untouched(plan)) {
        search_mounts(&search);
    }
    strlist_free(&search.caches);
    if (search.is_cut_short && is_first_report(""))
        strlist_add(warnings, "the sandbox's private directories were not searched to the end, so "
                              "more may be discarded than is named (keep a directory with --rw, or "
                              "mark it as temporary with --tmpfs)");
}
