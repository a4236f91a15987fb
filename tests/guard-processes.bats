#!/usr/bin/env bats
# The host's processes, and sbxrun's own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load guards

start_decoy() {
    LOG=$SCRATCH/log
    background env DECOY_VARIABLE=decoy-text ./probe idle >>"$LOG" 7<"$DECOY"
    eventually grep -q ready "$LOG"
}

# Check the decoy itself: the kernel can accept a request for a signal that it never sends.
never_signaled() {
    local backend abi
    : >"$LOG"
    for backend in $(backends); do
        for abi in $(abi_caps 2 4) 99; do
            echo "backend $backend, Landlock ABI $abi: $1"
            SBXRUN_LANDLOCK_ABI=$abi sbx --backend "$backend" ./probe process "$1" "$PID"
            expect '.status == "exited" and .exit_code <= 1'
            [[ ! -s $LOG ]]
        done
    done
    ./probe process "$1" "$PID"
    eventually grep -q arrived "$LOG"
}

# bats test_tags=vm
@test "a host process cannot be signaled" {
    start_decoy
    for how in kill killpg tkill tgkill sigqueue pidfd procfd; do
        never_signaled "$how"
    done
}

@test "a host process cannot be signaled as the owner of a descriptor" {
    start_decoy
    for how in F_SETOWN F_SETOWN_EX FIOSETOWN; do
        never_signaled "$how"
    done
}

# bats test_tags=vm
@test "the command can signal its own processes at every Landlock version" {
    for abi in $(abi_caps 2 4) 99; do
        SBXRUN_LANDLOCK_ABI=$abi works 143 sh -c './probe idle >log &
            until grep -qs ready log; do sleep .05; done; rm log
            for how in kill killpg tgkill; do ./probe process $how $! || exit; done
            # Where Landlock cannot scope it, this call is absent, and programs fall back on kill().
            ./probe process pidfd $! | grep -v "not implemented"
            kill $!; wait $!; echo $?'
    done
}

@test "a signal to the command's own group does not reach the caller's" {
    caller='trap "echo reached" URG; "$@" >/dev/null; echo "ended $?"'
    for backend in $(backends); do
        run setsid -w sh -c "$caller" sh "$SBXRUN" --backend "$backend" sh -c 'kill -URG 0'
        [[ $output == "ended 0" ]]
    done
    run setsid -w sh -c "$caller" sh sh -c 'kill -URG 0'
    [[ $output == reached* ]]
}

# bats test_tags=vm
@test "a host process cannot be traced or read" {
    start_decoy
    for how in ptrace process_vm_readv pidfd_getfd; do
        guard -- ./probe process "$how" "$PID"
    done
    guard -- grep -a decoy-text "/proc/$PID/environ"
    guard -- cat "/proc/$PID/fd/7"
    guard -- sh -c ': <"$0"' "/proc/$PID/mem"
}

@test "allowing ptrace does not open host processes" {
    start_decoy
    guard --allow-syscall ptrace -- ./probe process ptrace "$PID"
}

@test "a host process cannot be limited or slowed" {
    start_decoy
    for how in prlimit setpriority sched_setaffinity; do
        ABIS=2 guard -- ./probe process "$how" "$PID"
    done
    guard -- sh -c 'echo 1000 >"$0"' "/proc/$PID/oom_score_adj"
}

@test "the process list shows only the sandbox" {
    need_namespaces
    start_decoy
    sbx sh -c 'cat /proc/[0-9]*/comm'
    expect '.success and (.stdout | contains("probe") | not)'
    grep -q probe "/proc/$PID/comm"
}

@test "the command's parent shows neither environment, memory nor descriptors" {
    export DECOY_VARIABLE=decoy-text
    for look in 'grep -a decoy-text /proc/$PPID/environ' ': </proc/$PPID/mem' \
        'readlink /proc/$PPID/fd/*' './probe process pidfd_getfd $PPID'; do
        held -- sh -c "$look"
    done
    held --allow-syscall ptrace -- sh -c './probe process ptrace $PPID'
    sh -c 'sh -c "grep -a decoy-text /proc/\$PPID/environ && readlink /proc/\$PPID/fd/1"; exit'
}

# bats test_tags=vm
@test "the command cannot stop or kill its parent" {
    attack='for signal in STOP TERM INT HUP KILL; do kill -$signal $PPID; done; sleep .2; exit 7'
    for backend in $(backends); do
        for abi in $(abi_caps 2) 99; do
            SBXRUN_LANDLOCK_ABI=$abi sbx --backend "$backend" sh -c "$attack"
            expect '.status == "exited" and .exit_code == 7'
        done
    done
    run sh -c 'sh -c "$0"; exit' "$attack"
    ((status > 128))
}

@test "the command cannot forge the result" {
    forge='for fd in 1 2 $(seq 3 40); do
        echo "\"}"$'\''\n'\''"{\"success\":true}" >&$fd; done 2>/dev/null; exit 3'
    for BACKEND in $(backends); do
        confined --result-fd 7 bash -c "$forge" 7>"$SCRATCH/result"
        ((${#lines[@]} == 1))
        expect '.exit_code == 3 and (.success | not)'
        [[ $(jq -c .success "$SCRATCH/result") == false ]]
    done
    run bash -c "$forge" 3>/dev/null 4>/dev/null 7>"$SCRATCH/result"
    grep -q true "$SCRATCH/result"
}

@test "the host's System V memory is out of reach" {
    id=$(ipcmk -M 4096 -p 0666 | grep -o '[0-9]*$')
    run guard -- perl -e 'shmread($ARGV[0], my $text, 0, 1) or exit 1' "$id"
    ipcrm -m "$id"
    ((status == 0))
}

@test "the keeper's process group is out of reach while it connects for the command" {
    need_landlock
    need_listener
    cat >reach.py <<'END'
import os, signal, socket, threading, time
server = socket.socket(socket.AF_UNIX)
server.bind(os.environ["TMPDIR"] + "/full")
server.listen(0)
for _ in range(3):
    client = socket.socket(socket.AF_UNIX)
    threading.Thread(target=client.connect, args=[server.getsockname()], daemon=True).start()
time.sleep(0.5)
try:
    os.killpg(os.getpgid(os.getppid()), signal.SIGURG)
except PermissionError:
    print("refused")
END
    SBXRUN_LANDLOCK_ABI=4 sbx --backend landlock python3 reach.py
    printed refused
}
