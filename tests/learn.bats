#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2034

load helpers
load internet

setup() {
    setup_scratch
    ONLINE=()
    POLICY=$SCRATCH/learnt.json
    mkdir -p "$OUTSIDE"/{in,out,unused}
    echo data | tee "$OUTSIDE"/{in,unused}/file >/dev/null
}

# Asserts a jq condition on the learnt policy, with $o for $OUTSIDE and $w for $WORK.
learnt() {
    output=$(<"$POLICY") expect --arg o "$OUTSIDE" --arg w "$WORK" "$1"
}

@test "the policy covers what was used, and no more" {
    for BACKEND in $(backends); do
        rm -f "$OUTSIDE/out/file"
        confined --learn "$POLICY" --rw "$OUTSIDE" --timeout 1m cp "$OUTSIDE/in/file" "$OUTSIDE/out/"
        expect .success
        learnt '.ro == [$o + "/in", $w] and .rw == [$o + "/out"] and has("timeout") and (has("pids") | not)'
        sbx --policy "$POLICY" cp "$OUTSIDE/in/file" "$OUTSIDE/out/"
        expect .success
        sbx --policy "$POLICY" sh -c 'cat "$0/unused/file" || touch "$0/in/x" || touch x' "$OUTSIDE"
        expect '.success == false'
    done
}

@test "thousands of files become a directory" {
    mkdir -p "$OUTSIDE"/in/{1..40}/deep
    touch "$OUTSIDE"/in/{1..40}/deep/{1..50}
    sbx --learn "$POLICY" --ro "$OUTSIDE" --timeout 5m sh -c 'cat "$@" >result' sh "$OUTSIDE"/in/*/deep/*
    learnt '.ro == [$o + "/in"] and (has("rw") | not)'
}

@test "what was denied is not granted, and restrictions stay" {
    need_namespaces
    mkdir kept private
    sbx --learn "$POLICY" --ro kept --hide private sh -c 'touch made kept/x; cat "$0/in/file"' "$OUTSIDE"
    expect '(.denials | length) == 2 and any(.warnings[]; startswith("--learn"))'
    learnt '.ro == [$w + "/kept"] and .hide == [$w + "/private"] and (has("rw") | not)'
}

@test "a run under the minimal preset gives a basic policy, with links and programs followed" {
    need_namespaces
    mkdir -p "$HOME"/{tools,data,other}
    echo data | tee "$HOME"/{data,other}/file >/dev/null
    ln -s ../data/file "$HOME/tools/link"
    printf '#!/bin/sh\ncat ~/tools/link\n' >"$HOME/tools/run"
    chmod +x "$HOME/tools/run"
    sbx --learn "$POLICY" --preset minimal "$HOME/tools/run"
    learnt '.preset == "basic"'
    sbx --policy "$POLICY" "$HOME/tools/run"
    printed data
    sbx --policy "$POLICY" cat "$HOME/other/file"
    expect '.success == false'
}

@test "a rename between directories still works" {
    local there_and_back='import os, sys; os.chdir(sys.argv[1]); os.rename("in/file", "out/f"); os.rename("out/f", "in/file")'
    need_namespaces
    sbx --learn "$POLICY" --rw "$OUTSIDE" python3 -c "$there_and_back" "$OUTSIDE"
    sbx --policy "$POLICY" python3 -c "$there_and_back" "$OUTSIDE"
    expect .success
}

@test "only the hosts and ports that were reached are kept" {
    join_internet
    sbx --learn "$POLICY" --allow-host '*' --host-port 80 --host-port 7000 curl -sf allowed.test 127.0.0.1
    learnt '.allow_host == ["allowed.test:80"] and (.host_port | map(tostring)) == ["80"]'
    sbx --policy "$POLICY" curl -sf allowed.test 127.0.0.1
    expect '.success and .denials == []'
    sbx --learn "$POLICY" --net host true
    learnt 'has("net") | not'
    sbx --learn "$POLICY" --net host curl -sf allowed.test
    learnt '.net == "host"'
}

@test "the file is not written through a planted link, nor for a run that never started" {
    sbx --learn learnt.json ln -s "$OUTSIDE/in/file" learnt.json
    [[ ! -L learnt.json && $(<"$OUTSIDE/in/file") == data ]]
    run -127 "$SBXRUN" --learn "$POLICY" no-such-program
    [[ ! -e $POLICY ]]
    sbx --learn missing/learnt.json touch ran
    expect '.status == "invalid_policy"'
    [[ ! -e ran ]]
}

@test "a symlink that led nowhere in the run brings no grant" {
    ln -s "$OUTSIDE/unused" "$HOME/link"
    sbx --ro "$HOME" --learn "$POLICY" cat "$HOME/link/file"
    expect '.success | not'
    sbx --policy "$POLICY" cat "$HOME/link/file"
    expect '.status == "exited" and .stdout == ""'
}
