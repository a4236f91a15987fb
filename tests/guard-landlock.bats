#!/usr/bin/env bats
# Checks by Landlock and the keeper that a mount or the filter would usually pre-empt.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load guards

need_abi() {
    need_landlock
    (($(python3 -c 'import ctypes; print(ctypes.CDLL(None).syscall(444, 0, 0, 1))') >= $1)) ||
        skip "this kernel lacks Landlock ABI $1"
}

# Asserts that a line of Python fails in this way: refused ERRNO CODE [OPTION...]
refused() {
    sbx --backend landlock "${@:3}" python3 -c "import errno, fcntl, os, termios
try: $2
except OSError as error: print(errno.errorcode[error.errno])"
    printed "$1"
}

serve() {
    local log
    log=$(mktemp -p "$SCRATCH")
    background ./probe listen unix "$1" >"$log"
    eventually grep -q ready "$log"
}

# Sets $TERMINAL to a device of the test's own.
make_terminal() {
    background python3 -uc 'import os, time
print(os.ttyname(os.openpty()[1]))
time.sleep(600)' >"$SCRATCH/terminal"
    eventually grep -q '[0-9]$' "$SCRATCH/terminal"
    TERMINAL=$(<"$SCRATCH/terminal")
}

teardown() {
    stop_background
    [[ -z ${BOX:-} ]] || "$SBXRUN" --stop "$BOX" >/dev/null || true
    [[ -z ${SHARED_DECOY:-} ]] || rm -f "$SHARED_DECOY"
}

@test "Landlock itself stops truncation, where the filter cannot see the flags" {
    need_abi 3
    guard_decoy --ro "$OUTSIDE" --allow-syscall openat2 -- ./probe change openat2-truncate "$DECOY"
}

@test "a device in a read-only directory takes no ioctl" {
    need_abi 5
    make_terminal
    ask="fcntl.ioctl(os.open('$TERMINAL', os.O_NOCTTY), termios.TIOCGWINSZ, bytes(8))"
    refused EACCES "$ask" --ro /dev/pts
    refused "" "$ask" --device "$TERMINAL"
}

@test "the mode of a writable device cannot be changed" {
    need_landlock
    make_terminal
    refused EPERM "os.chmod('$TERMINAL', 0o600)" --device "$TERMINAL"
}

@test "a live sandbox cannot reach the host's sockets" {
    BOX=box
    for place in "$OUTSIDE/socket" "@$SCRATCH"; do
        serve "$place"
        for BACKEND in $(backends); do
            "$SBXRUN" --start box --backend "$BACKEND" --idle-timeout 60 --net host \
                --ro "$OUTSIDE" 3>&- 4>&-
            sbx --in box ./probe send connect unix "$place"
            expect '.exit_code == 1'
            "$SBXRUN" --stop box
        done
        ./probe send connect unix "$place"
    done
}

@test "a socket that is granted by name can be reached only with --rw" {
    serve "$OUTSIDE/socket"
    ABIS=4 guard --ro "$OUTSIDE/socket" -- ./probe send connect unix "$OUTSIDE/socket"
    need_listener
    works "" --rw "$OUTSIDE/socket" ./probe send connect unix "$OUTSIDE/socket"
}

@test "a hidden directory cannot be listed" {
    need_landlock
    mkdir "$OUTSIDE/private"
    refused EACCES "os.listdir('$OUTSIDE/private')" --ro "$OUTSIDE" --hide "$OUTSIDE/private"
}

@test "--deny-exec of a directory wins over --allow-exec of a program in it" {
    need_landlock
    cp /bin/true "$OUTSIDE"
    flags=(--ro "$OUTSIDE" --allow-exec sh --allow-exec "$OUTSIDE/true")
    works "" "${flags[@]}" sh -c "$OUTSIDE/true"
    held "${flags[@]}" --deny-exec "$OUTSIDE" -- sh -c "$OUTSIDE/true"
}

@test "the keeper does not grow a file past --file-size" {
    need_landlock
    need_memory_access
    touch file
    refused EFBIG "os.truncate('file', 2 << 20)" --file-size 1M
    [[ ! -s file ]]
}

@test "the keeper does not take the host's shared places for the sandbox's private ones" {
    SHARED_DECOY=$(mktemp -p /dev/shm)
    echo decoy-text >"$HOME/decoy"
    for DECOY in "$SHARED_DECOY" "$HOME/decoy"; do
        guard_decoy -- ./probe change chmod "$DECOY"
    done
}

@test "a name in /dev/shm does not lead the keeper out by .." {
    guard_decoy -- unlink "/dev/shm$(printf '/..%.0s' {1..12})$DECOY"
}

@test "the keeper sets the priority of one process only" {
    need_landlock
    refused EPERM "os.setpriority(os.PRIO_PGRP, 0, 19)"
    refused "" "os.setpriority(os.PRIO_PROCESS, 0, 19)"
}

@test "CPUs that --cpus took away cannot be taken back" {
    need_landlock
    sbx --backend landlock --cpus 1 true
    [[ $(field .enforced.limits.cpus) == affinity ]] || skip "this caller has a cgroup for --cpus"
    refused EPERM "os.sched_setaffinity(0, range(os.cpu_count()))" --cpus 1
}
