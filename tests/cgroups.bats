#!/usr/bin/env bats
# A sandbox's cgroup beneath one that has limits of its own, as in a container or a service.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

setup() {
    setup_scratch
    use_fixture consume
}

teardown() {
    stop_background
    [[ ! -d ${OUTER:-} ]] || eventually find "$OUTER" -depth -type d -delete
}

# Makes $OUTER beneath the caller's own cgroup, and sets $VERSION: make_outer CONTROLLER
make_outer() {
    local own
    own=$(sed -En "s/^[0-9]+:(([^:]*,)?$1(,[^:]*)?):/\1/p" /proc/self/cgroup)
    VERSION=1
    if [[ -z $own ]]; then
        own=$(sed -n 's/^0:://p' /proc/self/cgroup) VERSION=2
        grep -qsw "$1" "/sys/fs/cgroup/$own/cgroup.subtree_control" ||
            skip "this caller's cgroup does not hand $1 down"
    fi
    [[ -w /sys/fs/cgroup/$own ]] || skip "this caller has no writable cgroup"
    OUTER=$(mktemp -d "/sys/fs/cgroup/$own/outer-XXXXXX")
}

limit_outer_memory() {
    make_outer memory
    if ((VERSION == 1)); then
        echo 96M >"$OUTER/memory.limit_in_bytes"
        echo 0 >"$OUTER/memory.swappiness"
    else
        echo 96M >"$OUTER/memory.max"
        [[ ! -e $OUTER/memory.swap.max ]] || echo 0 >"$OUTER/memory.swap.max"
    fi
}

# bats test_tags=vm
@test "a neighbour that runs out of memory does not end the sandbox" {
    limit_outer_memory
    background "$SBXRUN" --cgroup "$OUTER" --memory 64M --timeout 300 \
        sh -c 'touch started; until [ -e go ]; do sleep 0.05; done' >"$SCRATCH/result"
    eventually test -e started
    mkdir "$OUTER/neighbour"
    run sh -c 'echo $$ >"$0/cgroup.procs" && exec ./consume heap:150' "$OUTER/neighbour"
    ((status == 137))
    touch go
    collect "$SCRATCH/result"
    expect '.success and all(.warnings[]; contains("--memory") | not)'
}

# bats test_tags=vm
@test "a command killed at an outer limit is not said to have reached --memory" {
    limit_outer_memory
    sbx --cgroup "$OUTER" --memory 1G --timeout 300 ./consume heap:150
    expect '.signal == "SIGKILL" and .status != "memory_limit"'
}

# bats test_tags=vm
@test "--cpus may be more than an outer cgroup allows" {
    make_outer cpu
    if ((VERSION == 1)); then file=cpu.cfs_quota_us; else file=cpu.max; fi
    echo 100000 >"$OUTER/$file"
    sbx --cgroup "$OUTER" --cpus 2 true
    expect '.success and (.enforced.limits.cpus | startswith("cgroup"))'
}

# bats test_tags=vm
@test "a command does not inherit an exemption from being killed for memory" {
    make_outer memory
    choom -n -1000 true || skip "this caller lacks CAP_SYS_RESOURCE"
    for BACKEND in $(backends); do
        run --separate-stderr choom -n -1000 -- "$SBXRUN" --backend "$BACKEND" --cgroup "$OUTER" \
            --memory 64M cat /proc/self/oom_score_adj
        printed 0
    done
}
