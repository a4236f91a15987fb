# Shared by the tests of the copy-on-write workdir.
# shellcheck shell=bash disable=SC2034,SC2154

setup() {
    setup_scratch
    need_namespaces
    grep -qw overlay /proc/filesystems || modinfo overlay &>/dev/null ||
        skip "this kernel has no overlayfs"
    LAYER=$SCRATCH/layer
    export GIT_AUTHOR_NAME=t GIT_AUTHOR_EMAIL=t@example.org
    export GIT_COMMITTER_NAME=t GIT_COMMITTER_EMAIL=t@example.org
}

teardown() {
    stop_background
    chmod -R u+rwX "$SCRATCH" 2>/dev/null || true
}

# Runs a script with its changes going to $LAYER: cow [OPTION...] SCRIPT
cow() {
    sbx --cow "$LAYER" "${@:1:$#-1}" sh -ec "${*: -1}"
    expect .success
}

# Asserts what a list in the last result holds: listed changes "added a" "deleted b"
listed() {
    # shellcheck disable=SC2016
    expect --arg key "$1" '[.[$key][] | "\(.change) \(.path)"] == $ARGS.positional' --args "${@:2}"
}

applies() {
    sbx --apply "$LAYER" "$@"
    expect '.success and .status == "applied"'
}

# Prints the names, types, modes and contents in a directory.
snapshot() {
    (cd "${1:-.}" && find . -printf '%p %y %m %l\n' -type f -exec cksum {} + | LC_ALL=C sort)
}

make_checkout() {
    mkdir src
    echo one >README
    echo two >src/main.c
    git init -q
    git add -A
    git commit -qm first
}
