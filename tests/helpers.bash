# Loaded by every test file. Each test gets a scratch home, a project to work in and a directory
# that no policy grants. tests/run runs the files as the caller and, for root, as an ordinary user.
# shellcheck shell=bash disable=SC2034,SC2154

bats_require_minimum_version 1.5.0

REPO=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
SBXRUN=${SBXRUN:-$REPO/sbxrun}

setup_scratch() {
    SCRATCH=$(realpath "$BATS_TEST_TMPDIR")
    OUTSIDE=$SCRATCH/outside
    WORK=$SCRATCH/work
    export HOME=$SCRATCH/home XDG_RUNTIME_DIR=$SCRATCH/run
    export PATH=/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin
    mkdir -m 755 "$HOME" "$OUTSIDE" "$WORK"
    mkdir -m 700 "$XDG_RUNTIME_DIR"
    cd "$WORK" || return
}

setup() {
    setup_scratch
}

# Runs sbxrun, and leaves its exit status in $status and its result in $output.
sbx() {
    run --separate-stderr "$SBXRUN" "$@"
}

# Prints a part of the last result: field .stdout
field() {
    jq -j "$1" <<<"$output"
}

# Asserts a jq condition on the last result: expect '.status == "timeout"'
expect() {
    jq -e "$@" <<<"$output" >/dev/null || {
        printf 'expected: %s\nresult: %.4000s\nstderr: %s\n' "$*" "$output" "${stderr:-}" >&2
        return 1
    }
}

# Retries a command for up to 20 seconds.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-20}))
    until "$@"; do
        ((SECONDS < deadline)) || {
            echo "never became true: $*" >&2
            return 1
        }
        sleep 0.05
    done
}
