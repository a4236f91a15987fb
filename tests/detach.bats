#!/usr/bin/env bats
# Detached commands in a named sandbox: --detach, --list, --attach and --cancel.
# shellcheck disable=SC2016,SC2154
# bats file_tags=once

load helpers
load terminal

setup() {
    setup_scratch
    sbx --start box --audit-log "$SCRATCH/audit"
    expect '.state == "running"'
    DAEMON=$(field .pid)
}

teardown() {
    [[ ! -S $SCRATCH/tmux ]] || { terminal capture-pane -p && terminal kill-server; }
    stop_background
    "$SBXRUN" --stop box >/dev/null || true
}

restart() {
    sbx --stop box
    sbx --start box "$@"
    expect '.state == "running"'
    DAEMON=$(field .pid)
}

# Sets $ID.
detach() {
    sbx --in box --detach "$@"
    ((status == 0)) || expect false
    ID=$(field .id)
}

listed() {
    [ "$("$SBXRUN" --in box --list | jq "$1")" = true ]
}

ended() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

holder() {
    pgrep -f -- "--detach sleep $NAP"
}

UNTIL_GO='until test -e go; do sleep 0.02; done'

@test "a detached command outlives its caller, and attaching gives the result of a plain run" {
    local line="echo out; echo err >&2; $UNTIL_GO; unshare -U true 2>/dev/null; exit 3"
    detach sh -c "$line"
    expect '.status == "running" and .exit_code == null and .tty == false and .agent == null'
    listed '[.[] | [.id, .status]] == [[1, "running"]]'
    background "$SBXRUN" --in box --attach "$ID" >"$SCRATCH/followed"
    eventually grep -q '"attach"' "$SCRATCH/audit"
    touch go
    collect "$SCRATCH/followed"
    [ "$status" = 3 ]
    expect '.stdout == "out\n" and .stderr == "err\n" and (.denials | length) == 1'
    local followed=$output
    sbx --in box --attach "$ID"
    [ "$status" = 3 ]
    [ "$output" = "$followed" ]
    sbx --in box sh -c "$line"
    expect --argjson other "$followed" '[., $other | del(.duration_ms, .usage)] | .[0] == .[1]'
    sbx --in box --list --format text
    [[ ${lines[1]} =~ ^\ +1\ +exited\ +3\ .*\ sh\ -c ]]
}

@test "--stream and --events replay what was kept, and then follow" {
    TOKEN=decoy-token restart --secret TOKEN
    detach sh -c "echo early \$TOKEN; unshare -U true 2>/dev/null; $UNTIL_GO; echo late >&2"
    background "$SBXRUN" --in box --attach "$ID" --stream >"$SCRATCH/out" 2>"$SCRATCH/err"
    eventually grep -qxF 'early [secret]' "$SCRATCH/out"
    touch go
    wait "$PID"
    grep -qx late "$SCRATCH/err"
    sbx --in box --attach "$ID" --events
    expect -s '[.[].event] | .[0] == "start" and .[-1] == "result" and index("denial")'
    expect -s '[.[].data | strings] | add == "early [secret]\nlate\n"'
}

@test "a follower gets every byte, and a latecomer gets the end and the size of the gap" {
    head -c 6M /dev/urandom >data
    detach sh -c "head -c 1 /dev/zero; $UNTIL_GO; cat data"
    background "$SBXRUN" --in box --attach "$ID" --stream >"$SCRATCH/all"
    eventually test -s "$SCRATCH/all"
    touch go
    wait "$PID"
    tail -c +2 "$SCRATCH/all" | cmp - data
    "$SBXRUN" --in box --attach "$ID" --stream >"$SCRATCH/out" 2>"$SCRATCH/err"
    local size
    size=$(stat -c %s "$SCRATCH/out")
    ((size > 1000000 && size <= 1310720))
    tail -c "$size" data | cmp - "$SCRATCH/out"
    grep -q "$((6 * 1024 * 1024 + 1 - size)) bytes of output are no longer kept" "$SCRATCH/err"
    "$SBXRUN" --in box --attach "$ID" --events | sed -n 2p | jq -e '.event == "omitted"'
}

@test "a stopped follower does not hold the command up, and still gets the result" {
    detach sh -c "echo ready; $UNTIL_GO; seq 1000000; exit 4"
    background "$SBXRUN" --in box --attach "$ID" --stream >"$SCRATCH/out" 2>"$SCRATCH/err"
    eventually grep -q ready "$SCRATCH/out"
    kill -STOP "$PID"
    touch go
    eventually listed '.[0].exit_code == 4'
    kill -CONT "$PID"
    collect /dev/null
    [ "$status" = 4 ]
    [ "$(tail -1 "$SCRATCH/out")" = 1000000 ]
    grep -q 'no longer kept' "$SCRATCH/err"
}

@test "leaving lets the command go on, and --cancel ends it" {
    choose_nap
    detach sh -c "echo ready; exec sleep $NAP"
    local signal
    for signal in INT KILL; do
        background "$SBXRUN" --in box --attach "$ID" --stream >"$SCRATCH/$signal"
        eventually grep -q ready "$SCRATCH/$signal"
        kill -"$signal" "$PID"
        collect /dev/null
        [ "$status" = $((128 + $(kill -l "$signal"))) ]
    done
    eventually napping
    sbx --in box --cancel "$ID"
    [ "$status" = 0 ]
    expect '.status == "cancelled" and .exit_code == 143'
    refute napping
    sbx --in box --attach "$ID"
    [ "$status" = 143 ]
    expect '.status == "cancelled" and .stdout == "ready\n"'
    output=$(<"$SCRATCH/audit")
    expect -s '[.[].event] == ["start", "call", "attach", "attach", "cancel", "result", "attach"]'
    expect -s '.[1].detached and all(.[1:][]; .call == 1)'
}

@test "it takes input from a file or a pipe, writes --result, and keeps no other descriptor" {
    printf 'one\ntwo\n' >input
    { read -r && detach --result "$SCRATCH/result" cat && cat >"$SCRATCH/rest"; } <input
    sbx --in box --attach "$ID"
    printed two
    [ "$(<"$SCRATCH/result")" = "$output" ]
    [ "$(<"$SCRATCH/rest")" = two ]
    detach cat < <(echo piped)
    sbx --in box --attach "$ID"
    printed piped
    detach --fd 7 sh -c 'cat "$0" >&7' <(echo relayed) 7>"$SCRATCH/seven"
    sbx --in box --attach "$ID"
    [ "$(<"$SCRATCH/seven")" = relayed ]
    detach --lang sh --code 'echo snippet'
    sbx --in box --attach "$ID"
    expect '.stdout == "snippet\n" and .stage == "run"'
    "$SBXRUN" --in box --detach sleep 100 2>&1 7>&1 | timeout 20 cat
}

@test "a descriptor that cannot be read does not become readable as its input" {
    echo decoy >"$OUTSIDE/file"
    for flags in os.O_RDONLY os.O_PATH 3; do
        id=$(python3 -c "import os, sys; os.dup2(os.open(sys.argv[1], $flags), 0); os.execv(sys.argv[2], sys.argv[2:])" \
            "$OUTSIDE/file" "$SBXRUN" --in box --detach cat | jq .id)
        sbx --in box --attach "$id"
        expect --arg flags "$flags" '.status == "exited" and (.stdout == "decoy\n") == ($flags == "os.O_RDONLY")'
    done
}

@test "output to a descriptor obeys --file-size, and a stalled reader does not hold --cancel up" {
    restart --file-size 1M
    detach --fd 7 -c 'head -c 2M /dev/zero >&7' 7>"$OUTSIDE/file"
    sbx --in box --attach "$ID"
    expect '.exit_code == 153 and (.error | contains("--file-size"))'
    listed '.[0] | .status == "signaled" and .exit_code == 153'
    mkfifo "$OUTSIDE/pipe"
    exec 8<>"$OUTSIDE/pipe"
    detach --fd 7 -c 'head -c 100000 /dev/zero >&7' 7>"$OUTSIDE/pipe"
    eventually listed '.[1].status == "exited"'
    timeout 20 "$SBXRUN" --in box --cancel "$ID"
    sbx --in box --attach "$ID"
    expect 'any(.warnings[]; contains("nothing was reading it"))'
}

@test "mistakes are named, and a command that cannot start gives its result at once" {
    sbx --in box --detach no-such-program
    [ "$status" = 127 ]
    expect '.status == "not_found"'
    sbx --detach true
    expect '.status == "invalid_policy" and (.error | contains("--in"))'
    sbx --attach 1
    expect '.status == "invalid_policy" and (.error | contains("--in"))'
    sbx --in box --detach --events true
    expect '.status == "invalid_policy"'
    sbx --in box --attach one
    expect '.status == "invalid_policy" and (.error | contains("ID"))'
    sbx --in box --cancel 99
    expect '.exit_code == 125 and (.error | contains("--list"))'
    detach true
    sbx --in box --attach "$ID" --tty
    expect '.error | contains("without --tty")'
}

@test "an agent reads its descendants' commands, and controls only its own" {
    detach --agent lead/tester sleep 100
    sbx --in box --agent lead --list
    expect '[.[].agent] == ["lead/tester"]'
    sbx --in box --agent lead/other --list
    expect '. == []'
    sbx --in box --agent lead/other --attach "$ID"
    expect '.error | contains("no detached command")'
    sbx --in box --agent lead --cancel "$ID"
    expect '.error | contains("only read")'
    listed '.[0].status == "running"'
    sbx --in box --agent lead/tester --cancel "$ID"
    sbx --in box --agent lead --attach "$ID"
    expect '.status == "cancelled"'
}

@test "a pause holds it, and a stop ends it and tells its followers" {
    choose_nap
    detach sleep "$NAP"
    local holder
    holder=$(holder)
    background "$SBXRUN" --in box --attach "$ID" >"$SCRATCH/followed"
    eventually grep -q '"attach"' "$SCRATCH/audit"
    sbx --pause box
    listed '.[0].status == "paused"'
    sbx --in box --detach true
    expect '.error | contains("paused")'
    sbx --stop box
    refute napping
    ended "$holder"
    collect "$SCRATCH/followed"
    expect '.status == "cancelled" and (.error | contains("sandbox has stopped"))'
}

@test "killing the holder or the daemon ends the command" {
    choose_nap
    detach sleep "$NAP"
    kill -KILL "$(holder)"
    eventually refute napping
    sbx --in box --attach "$ID"
    expect '.status == "cancelled" and .exit_code == 137 and (.error | contains("lost"))'
    detach sleep "$NAP"
    kill -KILL "$DAEMON"
    eventually refute napping
    eventually refute holder
}

@test "it has only the timeout that was asked for, and keeps the sandbox from being idle" {
    detach --timeout 200ms sleep 100
    sbx --in box --attach "$ID"
    [ "$status" = 124 ]
    restart --idle-timeout 1
    detach sh -c 'sleep 1.5; touch finished'
    eventually ended "$DAEMON"
    test -e finished
}

@test "64 commands can run, and the last 64 to end are kept" {
    local n
    mkfifo gate
    for n in {1..64}; do "$SBXRUN" --in box --detach cat gate >/dev/null; done
    sbx --in box --detach true
    expect '.error | contains("64 detached commands")'
    sbx --in box --cancel 7
    detach true
    eventually listed 'length == 64 + 1 and .[-1].status == "exited"'
    release() { : 5<>gate && listed 'length == 64 and all(.status == "exited")'; }
    eventually release
    listed "all(.id != 7) and any(.id == $n)"
}

@test "a terminal can be attached, left and attached again" {
    detach --tty env PS1='inside> ' sh -i
    SHELL=/bin/sh terminal new-session -d -x 91 -y 40 env PS1='host> ' S="$SBXRUN" sh -i 3>&- 4>&-
    terminal send-keys 'stty -g >modes; $S --in box --attach 1 --tty; echo left-$?' Enter
    eventually on_screen 'inside>'
    terminal send-keys 'kept=yes; stty size' Enter
    eventually on_screen '^40 91'
    terminal send-keys "C-\\"
    eventually on_screen left-0
    terminal send-keys 'clear; stty -g | cmp - modes && $S --in box --attach 1 --tty; echo over-$?' Enter
    eventually refute on_screen left-0
    eventually on_screen '^40 91'
    terminal send-keys 'echo kept-$kept; exit 5' Enter
    eventually on_screen over-5
    on_screen kept-yes
}

@test "an attached terminal is left tidy, and Ctrl-C stops the calling script" {
    open_terminal
    detach --tty sh
    enter "sbxrun --in box --attach $ID --tty"
    shows '^\(sbxrun\) '
    enter 'printf "\033[?1049h\033[Hfull-$?"; read a'
    shows ^full-0
    press "C-\\"
    shows 'goes on \(end'
    on_screen '^opened-0$'
    ended_with 0
    detach --tty printf '\033[6n'
    sbx --in box --attach "$ID"
    enter "sbxrun --in box --attach $ID --tty"
    shows 'leaves, and'
    ended_with 0
    detach --tty sh -c 'echo ready; exec sleep 60'
    enter "bash -c 'sbxrun --in box --attach $ID --tty; touch next'"
    shows ^ready
    press C-c
    eventually at_prompt 'host>'
    [ ! -e next ]
}

@test "each command can have its own --cpu-time, up to the sandbox's" {
    each() {
        restart --backend "$BACKEND"
        sbx --in box --cpu-time 100ms sh -c 'while :; do :; done & wait'
        expect '.status == "cpu_limit" and .enforced.limits.cpu_time == "keeper"'
        expect '.error | contains("100ms")'
    }
    each_backend each
    restart --cpu-time 60
    sbx --in box --cpu-time 100ms sleep 0.2
    expect .success
    sbx --in box --cpu-time 61 true
    expect '.status == "invalid_policy"'
}
