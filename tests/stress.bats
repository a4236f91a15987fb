#!/usr/bin/env bats
# The short forms of tests/faults and tests/soak. `make faults` and `make soak` run them in full.
# They look for what any run of this user has left, so no other test may be killing one meanwhile.
# bats file_tags=alone

load helpers

setup() {
    setup_scratch
    export SBXRUN
    mapfile -t BACKENDS < <(backends | sed 's/^/--backend=/')
}

@test "a system call of set-up that fails never weakens the sandbox" {
    [[ $(uname -m) == x86_64 ]] || skip "faults can be injected only on x86-64"
    "$REPO/tests/faults" "${BACKENDS[@]}" --policy default --every 29
}

@test "mixed runs at once, some of them killed, give right results and leave nothing" {
    "$REPO/tests/soak" "${BACKENDS[@]}" --runs 400 --jobs 16
}
