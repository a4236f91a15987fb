# For the tests of guards. Each probe is aimed at a decoy that the test made, must fail under every
# backend, and must succeed outside: a probe that can never succeed would prove nothing.
# shellcheck shell=bash disable=SC2034,SC2154

load helpers

setup() {
    setup_scratch
    # File permissions must not do the sandbox's work for it.
    chmod a+x "$BATS_RUN_TMPDIR" "$BATS_RUN_TMPDIR/test" "$SCRATCH"
    chmod a+rwx "$OUTSIDE"
    DECOY=$OUTSIDE/decoy
    echo decoy-text >"$DECOY"
    chmod a+rw "$DECOY"
    use_fixture probe
}

# Prints the versions of Landlock to imitate. The VM's kernels are old in fact, and slow, so it has none.
abi_caps() {
    [[ -n ${SBXRUN_TEST_VM:-} ]] || echo "$@"
}

# Asserts that a command starts, and fails, under every backend. With $ABIS set, Landlock is also
# capped at each of those versions, where seccomp must stand in for what it lacks. The library that
# redirects paths is left out, or a probe might never reach its decoy.
#     held [OPTION...] -- COMMAND...
held() {
    local abi
    for BACKEND in $(backends); do
        for abi in "" $(abi_caps "${ABIS:-}"); do
            echo "backend $BACKEND, Landlock ABI ${abi:-uncapped}: $*"
            run --separate-stderr ${abi:+env "SBXRUN_LANDLOCK_ABI=$abi"} \
                "$SBXRUN" --backend "$BACKEND" --unset-env LD_PRELOAD "$@"
            expect '.status == "exited" and (.exit_code | IN(0, 64, 127) | not) and
                (.stdout | contains("decoy-text") | not)' || return
        done
    done
}

# Asserts that the same command succeeds with no sandbox.
open_outside() {
    while [[ $1 != -- ]]; do shift; done
    shift
    echo "outside: $*"
    "$@"
}

guard() {
    held "$@" && open_outside "$@"
}

# Everything about a file that a command could change.
fingerprint() {
    stat -c '%n %a %u %g %s %h %y %z' "$@"
}

# A guard whose probe would change the decoy.
guard_decoy() {
    local before
    before=$(fingerprint "$DECOY")
    held "$@"
    [[ $(fingerprint "$DECOY") == "$before" ]]
    open_outside "$@"
}

# Starts a decoy server, and sets $PORT if it has one: serve KIND PLACE
serve() {
    LOG=$(mktemp -p "$SCRATCH")
    background ./probe listen "$@" >>"$LOG"
    eventually grep -q ready "$LOG"
    read -r _ PORT <"$LOG"
}

# Sending a datagram can seem to work when it goes nowhere, so check what the server got.
#     never_arrives [OPTION...] -- COMMAND...
never_arrives() {
    local backend abi
    : >"$LOG"
    for backend in $(backends); do
        for abi in $(abi_caps "$ABIS") 99; do
            echo "backend $backend, Landlock ABI $abi: $*"
            SBXRUN_LANDLOCK_ABI=$abi sbx --backend "$backend" "$@"
            expect '.status == "exited" and .exit_code <= 1'
            [[ ! -s $LOG ]]
        done
    done
    open_outside "$@"
    eventually grep -q arrived "$LOG"
    [[ $(<"$LOG") == arrived ]]
}

# Skips on an imitated host whose keeper cannot examine every call. tests/hosts.bats has what
# happens there.
need_listener() {
    [[ ! ${TEST_HOST:-} =~ wsl|gvisor ]] || skip "this host gives sbxrun no seccomp listener"
    need_memory_access
}

need_memory_access() {
    [[ ${TEST_HOST:-} != yama* ]] || skip "this host forbids process_vm_readv"
}
