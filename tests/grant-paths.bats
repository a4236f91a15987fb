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

@test "renaming the directories above a mount does not bring a socket within reach" {
    IN_TMP=$(mktemp -d /tmp/granted.XXXXXX)
    mkdir -p "$IN_TMP"/{a/ro,b/rw,c/named}
    serve unix "$IN_TMP/b/rw/socket"
    serve unix "$IN_TMP/c/named/socket"
    sleep 0.05
    SBXRUN_LANDLOCK_ABI=4 start --ro "$IN_TMP/a/ro" --rw "$IN_TMP/b/rw" --rw "$IN_TMP/c/named/socket"
    serve unix "$IN_TMP/a/ro/socket"
    sbx --in box --env "T=$IN_TMP" sh -ec './probe send connect unix $T/c/named/socket; mv $T/b $T/old-b
        mkdir -p $T/b/rw; mv $T/a $T/b/rw/a; test -S $T/b/rw/a/ro/socket
        ./probe send connect unix $T/b/rw/a/ro/socket || :'
    expect '.success and (.stdout | split("denied") | length == 2)'
    "$SBXRUN" --stop box
    mv "$IN_TMP/b/rw" "$IN_TMP/b/named"
    SBXRUN_LANDLOCK_ABI=4 start --rw "$IN_TMP/b/named" --rw "$IN_TMP/c/named/socket"
    sbx --in box --env "T=$IN_TMP" sh -ec 'mv $T/c $T/old-c; mv $T/b $T/c; ./probe send connect unix $T/c/named/socket'
    expect '.stdout | contains("denied")'
    ./probe send connect unix "$IN_TMP/b/named/socket"
}

@test "a revocation removes the mount that was granted, wherever a command has moved it" {
    IN_TMP=$(mktemp -d /tmp/granted.XXXXXX)
    mkdir -p "$IN_TMP"/{a,b}/data
    touch "$IN_TMP/b/data/kept"
    start
    sbx --grant box --rw "$IN_TMP/a/data" --ro "$IN_TMP/b/data"
    sbx --in box --env "T=$IN_TMP" sh -ec 'mv $T/a $T/moved; mv $T/b $T/a'
    expect .success
    sbx --revoke box --rw "$IN_TMP/a/data"
    expect '.rules | keys == ["ro"]'
    sbx --in box --env "T=$IN_TMP" sh -c 'ls $T/a/data; echo >$T/moved/data/new'
    expect '.stdout == "kept\n"'
    [ ! -e "$IN_TMP/a/data/new" ]
    refused 'moved another mount there' --grant box --rw "$IN_TMP/a/data"
}

@test "a path that is in use does not keep the rest from being revoked" {
    mkdir "$HOME/data"
    start
    sbx --grant box --ro "$OUTSIDE" --rw "$HOME/data" --allow-host example.test
    background "$SBXRUN" --in box --chdir "$OUTSIDE" sh -c 'touch "$0/inside"; sleep 20' "$WORK" >/dev/null
    eventually test -e inside
    refused 'end the commands that use it' --revoke box --ro "$OUTSIDE" --rw "$HOME/data" --allow-host example.test
    sbx --list
    expect '.[0].rules | keys == ["ro"]'
}

@test "a revocation leaves the sandbox's own file, and a replaced file is not granted in silence" {
    IN_TMP=$(mktemp -d /tmp/granted.XXXXXX)
    echo host | tee "$IN_TMP/note" >"$IN_TMP/next"
    start
    sbx --in box sh -ec 'mkdir "$0"; echo own >"$0/note"' "$IN_TMP"
    "$SBXRUN" --grant box --ro "$IN_TMP/note"
    "$SBXRUN" --grant box --ro "$IN_TMP/note"
    mv "$IN_TMP/next" "$IN_TMP/note"
    refused 'revoke it first' --grant box --ro "$IN_TMP/note"
    "$SBXRUN" --revoke box --ro "$IN_TMP/note"
    sbx --in box cat "$IN_TMP/note"
    printed own
}

@test "a path is refused if a search has not reached it, or --start would warn of it" {
    mkdir -p "$OUTSIDE/backup/home/someone/.ssh"
    git init -q "$OUTSIDE/checkout"
    start --workdir .
    refused 'is not protected' --grant box --rw "$OUTSIDE/checkout/.git/hooks"
    refused 'give it to --start' --grant box --ro "$OUTSIDE/backup"
    sbx --in box sh -ec 'mkdir home; cd home; seq 1100 | xargs mkdir'
    refused 'give it to --start' --grant box --ro "$OUTSIDE/backup"
}

@test "the landlock backend says that it cannot" {
    need_landlock
    "$SBXRUN" --start box --backend landlock --idle-timeout 120
    refused 'the landlock backend cannot change' --grant box --ro "$OUTSIDE"
}
