/* What Linux 6.1's headers and glibc 2.36 have, for systems back to Linux 4.18's and glibc 2.28.
 * The Makefile puts it before every source file. The numbers are the kernel's ABI, so a program
 * built on an old system uses all that a newer kernel offers. `make test-manylinux` checks it. */
#pragma once

#include <features.h>
#include <linux/types.h>
#include <linux/version.h>

#if __has_include(<linux/openat2.h>)
#include <linux/openat2.h>
#else
struct open_how {
    __u64 flags, mode, resolve;
};
#define RESOLVE_NO_XDEV 0x01
#define RESOLVE_NO_MAGICLINKS 0x02
#define RESOLVE_NO_SYMLINKS 0x04
#define RESOLVE_BENEATH 0x08
#define RESOLVE_IN_ROOT 0x10
#endif

#if __has_include(<linux/landlock.h>)
#include <linux/landlock.h>
#else
#define LANDLOCK_CREATE_RULESET_VERSION (1U << 0)
#endif

#if !__GLIBC_PREREQ(2, 36) || LINUX_VERSION_CODE < KERNEL_VERSION(6, 1, 0)
/* First, since old versions of it fail after the kernel's own definitions of MS_*. */
#include <sys/mount.h>

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From 424 on, a call has the same number on every architecture. Distributions backport single
 * calls, so each is tested for. */
#ifndef SYS_pidfd_send_signal
#define SYS_pidfd_send_signal 424
#endif
#ifndef SYS_open_tree
#define SYS_open_tree 428
#endif
#ifndef SYS_move_mount
#define SYS_move_mount 429
#endif
#ifndef SYS_fsopen
#define SYS_fsopen 430
#endif
#ifndef SYS_fsconfig
#define SYS_fsconfig 431
#endif
#ifndef SYS_fsmount
#define SYS_fsmount 432
#endif
#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_faccessat2
#define SYS_faccessat2 439
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_mount_setattr
#define SYS_mount_setattr 442
#endif
#ifndef SYS_landlock_create_ruleset
#define SYS_landlock_create_ruleset 444
#endif
#ifndef SYS_landlock_add_rule
#define SYS_landlock_add_rule 445
#endif
#ifndef SYS_landlock_restrict_self
#define SYS_landlock_restrict_self 446
#endif

#ifndef CLONE_INTO_CGROUP /* Linux 5.7 */
#define CLONE_INTO_CGROUP 0x200000000ULL
#define clone_args clone_args_with_cgroup
struct clone_args {
    __u64 flags, pidfd, child_tid, parent_tid, exit_signal, stack, stack_size, tls;
    __u64 set_tid, set_tid_size, cgroup;
};
#endif
#ifndef CLONE_PIDFD
#define CLONE_PIDFD 0x1000
#endif

#ifndef SECCOMP_RET_USER_NOTIF /* Linux 5.0 */
#define SECCOMP_RET_USER_NOTIF 0x7fc00000U
#define SECCOMP_FILTER_FLAG_NEW_LISTENER (1UL << 3)
struct seccomp_notif {
    __u64 id;
    __u32 pid, flags;
    struct seccomp_data data;
};
struct seccomp_notif_resp {
    __u64 id;
    __s64 val;
    __s32 error;
    __u32 flags;
};
#define SECCOMP_IOW(number, type) _IOW('!', number, type)
#define SECCOMP_IOCTL_NOTIF_RECV _IOWR('!', 0, struct seccomp_notif)
#define SECCOMP_IOCTL_NOTIF_SEND _IOWR('!', 1, struct seccomp_notif_resp)
#define SECCOMP_IOCTL_NOTIF_ID_VALID SECCOMP_IOW(2, __u64)
#endif
#ifndef SECCOMP_USER_NOTIF_FLAG_CONTINUE
#define SECCOMP_USER_NOTIF_FLAG_CONTINUE (1UL << 0)
#endif
#ifndef SECCOMP_IOCTL_NOTIF_ADDFD /* Linux 5.9 */
struct seccomp_notif_addfd {
    __u64 id;
    __u32 flags, srcfd, newfd, newfd_flags;
};
#define SECCOMP_IOCTL_NOTIF_ADDFD SECCOMP_IOW(3, struct seccomp_notif_addfd)
#define SECCOMP_ADDFD_FLAG_SETFD (1UL << 0)
#endif

#ifndef FSOPEN_CLOEXEC /* Linux 5.2 */
#define FSOPEN_CLOEXEC 1
#define FSMOUNT_CLOEXEC 1
#define FSCONFIG_SET_FLAG 0
#define FSCONFIG_SET_STRING 1
#define FSCONFIG_CMD_CREATE 6
#define MOUNT_ATTR_RDONLY 0x1
#define MOUNT_ATTR_NOSUID 0x2
#define MOUNT_ATTR_NODEV 0x4
#define MOUNT_ATTR_NOEXEC 0x8
#endif
#ifndef OPEN_TREE_CLONE
#define OPEN_TREE_CLONE 1
#define OPEN_TREE_CLOEXEC O_CLOEXEC
#endif
#ifndef MOVE_MOUNT_F_EMPTY_PATH
#define MOVE_MOUNT_F_EMPTY_PATH 0x04
#define MOVE_MOUNT_T_EMPTY_PATH 0x40
#endif
#ifndef AT_RECURSIVE
#define AT_RECURSIVE 0x8000
#endif
#ifndef MOUNT_ATTR_IDMAP /* Linux 5.12 */
#define MOUNT_ATTR_IDMAP 0x100000
struct mount_attr {
    __u64 attr_set, attr_clr, propagation, userns_fd;
};
#endif

#ifndef STATX_ATTR_MOUNT_ROOT /* Linux 5.8 */
#define STATX_ATTR_MOUNT_ROOT 0x2000
#endif
#ifndef STATX_MNT_ID
#define STATX_MNT_ID 0x1000U
#ifdef _LINUX_STAT_H
#define stx_mnt_id __spare2[0]
#else
#define stx_mnt_id __statx_pad2[0]
#endif
#endif

#ifndef FS_CASEFOLD_FL
#define FS_CASEFOLD_FL 0x40000000
#endif
#ifndef FUSE_SUPER_MAGIC /* Linux 5.17 */
#define FUSE_SUPER_MAGIC 0x65735546
#endif
#ifndef CEPH_SUPER_MAGIC
#define CEPH_SUPER_MAGIC 0x00c36400
#endif
#ifndef CIFS_SUPER_MAGIC
#define CIFS_SUPER_MAGIC 0xFF534D42
#define SMB2_SUPER_MAGIC 0xFE534D42
#endif
#endif

/* The functions are in compat.c. */
#if !__GLIBC_PREREQ(2, 30)
#define entry hsearch_entry /* files that did not ask for this header have a `struct entry` too */
#include <search.h>
#undef entry
pid_t gettid(void);
void twalk_r(const void *root, void (*action)(const void *, VISIT, void *), void *closure);
#endif
#if !__GLIBC_PREREQ(2, 32)
const char *sigabbrev_np(int number);
const char *strerrorname_np(int code);
#endif
#if !__GLIBC_PREREQ(2, 34)
#define _Fork fork /* the same in a process with no threads, only slower */
#endif
#if !__GLIBC_PREREQ(2, 36)
int fsopen(const char *type, unsigned flags);
int fsconfig(int fd, unsigned command, const char *key, const void *value, int number);
int fsmount(int fd, unsigned flags, unsigned attributes);
int open_tree(int directory, const char *path, unsigned flags);
int move_mount(int from, const char *from_path, int to, const char *to_path, unsigned flags);
int mount_setattr(int directory, const char *path, unsigned flags, struct mount_attr *attributes,
                  size_t size);
#endif
