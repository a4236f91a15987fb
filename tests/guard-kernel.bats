#!/usr/bin/env bats
# The parts of the kernel that the system call filter blocks, under every preset.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load guards

# Which preset blocks what does not depend on the kernel, and the VM is slow.
[[ -z ${SBXRUN_TEST_VM:-} ]] || PRESETS=basic

# The probe's arguments are invalid, so any answer but a refusal comes from behind the filter. Some
# calls look at capabilities first, which a user namespace supplies for the run outside.
shut() {
    local call preset privileged=()
    if have_namespaces; then privileged=(unshare --user --map-root-user --mount); fi
    for call; do
        for preset in ${PRESETS:-minimal basic strict}; do
            held --preset "$preset" -- ./probe reach "$call"
        done
        ./probe reach "$call" || "${privileged[@]}" ./probe reach "$call" || absent+=" $call"
    done
    [[ -z ${absent:-} ]] || skip "shut inside, but this kernel refuses them anyway:$absent"
}

@test "io_uring" {
    shut io_uring_setup io_uring_enter
}

@test "bpf" {
    shut bpf
}

@test "keyrings" {
    shut keyctl add_key request_key
}

@test "perf events" {
    shut perf_event_open
}

@test "userfaultfd" {
    shut userfaultfd
}

@test "both mount APIs" {
    shut mount umount2 open_tree fsopen fsconfig move_mount mount_setattr
}

# bats test_tags=vm
@test "new namespaces" {
    shut unshare clone clone3 setns
}

@test "terminal injection, also with high bits in the request" {
    shut TIOCSTI TIOCSTI-high TIOCLINUX TIOCLINUX-high
}

@test "terminal injection stays shut when ioctl is allowed by name" {
    guard --allow-syscall ioctl -- ./probe reach TIOCSTI
}

foreign_table() {
    [[ $(uname -m) == x86_64 ]] || skip "this processor has no $1 call table"
    for BACKEND in $(backends); do
        for preset in minimal basic strict; do
            confined --preset "$preset" ./probe reach "$1"
            expect '.exit_code == 1 or .signal == "SIGSYS" or .signal == "SIGSEGV"'
        done
    done
    ./probe reach "$1" || skip "shut inside, but this kernel has no $1 call table anyway"
}

@test "the 32-bit call table" {
    foreign_table i386
}

@test "the x32 call table" {
    foreign_table x32
}

@test "a refused call is in the denials once, with its count and the way to allow it" {
    [[ ! ${TEST_HOST:-} =~ docker|wsl|gvisor ]] || skip "this host has no seccomp listener, or refuses keyctl itself"
    for BACKEND in $(backends); do
        confined --preset strict sh -c 'sync -f .; sync -f .; ./probe reach keyctl'
        expect 'any(.denials[]; .what == "keyctl" and (.hint | contains("--allow") | not))'
        expect '[.denials[] | select(.what == "syncfs")] | length == 1 and (.[0] |
            .kind == "syscall" and .count == 2 and (.hint | contains("--allow-syscall syncfs")))'
    done
}

@test "a command that outlasts its keeper cannot answer its own system calls" {
    need_namespaces
    "$SBXRUN" --backend namespaces --start box >/dev/null
    for _ in {1..30}; do
        sbx --in box sh -c 'for i in 1 2 3; do setsid ./probe overrule & done
            sleep .01; kill -KILL $PPID; wait'
    done
    "$SBXRUN" --stop box >/dev/null
    [[ ! -e overruled ]]
    ./probe overrule
    [[ -e overruled ]]
}
