#!/usr/bin/env bats
# --grant and --revoke of paths.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load guards

teardown() {
    "$SBXRUN" --stop box >/dev/null || true
    stop_background
    [[ -z ${IN_TMP:-} ]] || rm -rf "$IN_TMP"
}

start() {
    need_namespaces
    "$SBXRUN" --start box --idle-timeout 120 "$@" >/dev/null
}

refused() {
    sbx "${@:2}"
    expect --arg text "$1" '.exit_code == 125 and (.error | contains($text))'
}

# bats test_tags=vm
@test "a running command can read a path once it is granted, and none can once it is revoked" {
    start --audit-log "$SCRATCH/audit"
    background "$SBXRUN" --in box --timeout 150 sh -c 'touch waits; until cat "$0" 2>/dev/null; do sleep .05; done; echo x >"$0"' "$DECOY" >result
    eventually test -e waits
    sbx --grant box --ro "$OUTSIDE"
    expect --arg path "$OUTSIDE" '.rules.ro == [$path]'
    collect result
    expect '.stdout == "decoy-text\n" and (.stderr | contains("Read-only"))'
    sbx --revoke box --ro "$OUTSIDE"
    expect '.rules == {}'
    sbx --in box ls "$OUTSIDE"
    expect '.stderr | contains("No such file")'
    jq -se --arg path "$OUTSIDE" 'map(select(.ro == [$path]) | .event) == ["grant", "revoke"]' "$SCRATCH/audit"
}

@test "a later command can write to a granted directory or file, as the caller" {
    start
    mkdir "$HOME/data"
    sbx --grant box --rw "$HOME/data" --rw "$DECOY" --allow-host example.test
    expect '(.rules.rw | length) == 2 and .rules.allow_host == ["example.test"]'
    sbx --in box sh -ec 'echo new >~/data/new; echo more >>"$0"' "$DECOY"
    expect .success
    [[ -O $HOME/data/new && $(<"$DECOY") == $'decoy-text\nmore' ]]
    sbx --revoke box --rw "$DECOY"
    sbx --grant box --ro "$DECOY"
    sbx --in box sh -c 'cat "$0"; echo again >>"$0"' "$DECOY"
    expect '(.success | not) and .stdout == "decoy-text\nmore\n"'
}

@test "a path that is in use stays, and says so" {
    start
    sbx --grant box --ro "$OUTSIDE"
    background "$SBXRUN" --in box --chdir "$OUTSIDE" sh -c 'touch "$0/inside"; sleep 20' "$WORK" >/dev/null
    eventually test -e inside
    refused 'end the commands that use it' --revoke box --ro "$OUTSIDE"
    sbx --list
    expect '.[0].rules.ro | length == 1'
    refused 'only a path that --grant has added' --revoke box --rw "$WORK"
}

@test "a path that would need hiding or protecting is refused" {
    mkdir -p "$HOME/.ssh" "$OUTSIDE/private/keys" sub
    git init -q "$OUTSIDE/checkout"
    ln -s "$HOME/.ssh" planted
    start --hide "$OUTSIDE/private/keys" --hide "$OUTSIDE/checkout/later"
    refused overlaps --grant box --ro "$HOME"
    refused "overlaps $OUTSIDE/private/keys" --grant box --ro "$OUTSIDE/private"
    refused overlaps --grant box --ro "$OUTSIDE/private/keys"
    refused "overlaps $OUTSIDE/checkout/later" --grant box --ro "$OUTSIDE/checkout"
    git init -q "$OUTSIDE/other"
    refused "overlaps $OUTSIDE/other/.git" --grant box --rw "$OUTSIDE/other"
    refused "overlaps $WORK" --grant box --ro sub
    refused 'name it directly' --grant box --ro planted
    refused 'only a file or a directory' --grant box --rw /dev/null
    sbx --grant box --ro "$OUTSIDE/other"
    expect '.rules.ro | length == 1'
}

@test "a symlink where the mount point would be leads nowhere" {
    IN_TMP=$(mktemp -d /tmp/granted.XXXXXX)
    start
    sbx --in box ln -s "$WORK" "$IN_TMP"
    refused 'cannot mount it' --grant box --ro "$IN_TMP"
}

@test "a host's socket in a granted directory stays closed" {
    IN_TMP=$(mktemp -d /tmp/granted.XXXXXX)
    for abi in 4 99; do
        SBXRUN_LANDLOCK_ABI=$abi start
        serve unix "$IN_TMP/socket$abi"
        sbx --grant box --ro "$IN_TMP"
        sbx --in box sh -c 'test -S "$0" && ./probe send connect unix "$0"' "$IN_TMP/socket$abi"
        expect '.stdout | contains("denied")'
        "$SBXRUN" --stop box
        ./probe send connect unix "$IN_TMP/socket$abi"
    done
}

@test "the landlock backend says that it cannot" {
    need_landlock
    "$SBXRUN" --start box --backend landlock --idle-timeout 120
    refused 'the landlock backend cannot change' --grant box --ro "$OUTSIDE"
}
