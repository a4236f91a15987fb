#!/usr/bin/env bats
# The output modes.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

@test "--format text shows the output and how it ended" {
    sbx --format text sh -c 'echo to-stdout; echo to-stderr >&2; exit 3'
    ((status == 3))
    [[ $output == *to-stdout* && $output == *to-stderr* && $output == *3* && $output != '{'* ]]
    sbx --format text no-such-command
    [[ $status == 127 && $output == *no-such-command* ]]
}

@test "--format text is safe on a terminal" {
    sbx --format text printf 'a\033]0;title\007\302\233b\r'
    [[ $output == *title* && $output != *[$'\033\007\r']* && $output != *$'\xc2\x9b'* ]]
}

@test "--stream passes both streams untouched, and the exit status" {
    head -c 3000000 /dev/urandom >bytes
    "$SBXRUN" --stream sh -c 'cat bytes; cat bytes >&2; exit 3' >"$SCRATCH/out" 2>"$SCRATCH/err" ||
        ((status = $?))
    ((status == 3))
    cmp bytes "$SCRATCH/out"
    cmp bytes "$SCRATCH/err"
}

@test "--stream tells of its own failures on stderr" {
    run -127 --separate-stderr "$SBXRUN" --stream no-such-command
    [[ -z $output && $stderr == *no-such-command* ]]
    sbx --stream --timeout 100ms sleep 60
    [[ $status == 124 && -z $output && $stderr == *--timeout* ]]
}

@test "--stream holds a conversation" {
    coproc "$SBXRUN" --stream sh -c 'while read -r word; do echo "got $word"; done' 3>&-
    for word in one two; do
        echo "$word" >&"${COPROC[1]}"
        read -r -t 20 answer <&"${COPROC[0]}"
        [[ $answer == "got $word" ]]
    done
}

@test "--stream ends the command with SIGPIPE when the reader goes" {
    "$SBXRUN" --stream --result "$SCRATCH/result" yes | head -1
    output=$(<"$SCRATCH/result")
    expect '.signal == "SIGPIPE"'
}

@test "--stream loses nothing to a slow reader" {
    [[ $("$SBXRUN" --stream head -c 5000000 /dev/zero | { sleep 0.5 && wc -c; }) == 5000000 ]]
}

@test "--events gives start, the output and then the result" {
    sbx --events sh -c 'echo out; echo err >&2; exit 3'
    ((status == 3))
    expect -s '.[0].event == "start" and (.[-1] | .event == "result" and .exit_code == 3) and
        ([.[] | select(.event == "stdout").data] | add) == "out\n" and
        ([.[] | select(.event == "stderr").data] | add) == "err\n"'
}

@test "--events are live" {
    background "$SBXRUN" --events sh -c 'echo early; until [ -e go ]; do sleep .05; done' \
        >"$SCRATCH/events"
    eventually grep -q early "$SCRATCH/events"
    touch go
    collect "$SCRATCH/events"
    expect -s '.[-1].success'
}

@test "--events never split a character" {
    sbx --events sh -c 'printf "\342"; sleep .1; printf "\202"; sleep .1; printf "\254"'
    expect -s '[.[] | select(.event == "stdout").data] | add == "€"'
}

@test "--events report denials, and failures as a result" {
    use_fixture probe
    sbx --events ./probe reach keyctl
    expect -s 'any(.event == "denial" and .kind == "syscall" and .what == "keyctl")'
    sbx --events --no-such-flag true
    expect -s '.[-1] | .event == "result" and .status == "invalid_policy"'
}

@test "--result and --result-fd deliver the result in every mode" {
    for mode in --format=json --format=text --stream --events --tty; do
        sbx "$mode" --result "$SCRATCH/file" --result-fd 7 sh -c 'echo text; exit 3' 7>"$SCRATCH/fd"
        cmp "$SCRATCH/file" "$SCRATCH/fd"
        output=$(<"$SCRATCH/file")
        expect '.exit_code == 3 and .output.stdout_bytes >= 5'
    done
}

@test "--result gets sbxrun's own failures too" {
    sbx --timeout soon --result "$SCRATCH/file" true
    output=$(<"$SCRATCH/file")
    expect '.status == "invalid_policy"'
}

@test "a result that could not be delivered is refused before anything runs" {
    sbx --result "$OUTSIDE/missing/file" touch ran
    expect '.exit_code == 125 and (.error | contains("missing/file"))'
    sbx --result-fd 77 touch ran
    expect '.exit_code == 125 and (.error | contains("77"))'
    [[ ! -e ran ]]
}

@test "a full stdout is a failure, not a silent success" {
    run -125 sh -c '"$0" true >/dev/full' "$SBXRUN"
}

@test "closed standard descriptors do no harm" {
    "$SBXRUN" --result "$SCRATCH/file" sh -c 'cat; echo text' <&- >&- 2>&- || true
    output=$(<"$SCRATCH/file")
    printed text
}

@test "--merge-stderr keeps the order" {
    sbx --merge-stderr sh -c 'for n in $(seq 1 2 200); do echo $n; echo $((n + 1)) >&2; done'
    printed "$(seq 200)"
    expect '.stderr == ""'
}

@test "--base64 gives the exact bytes, in the result and in events" {
    head -c 100000 /dev/urandom >bytes
    sbx --base64 cat bytes
    expect '.output.encoding == "base64" and (.output.lossy | not)'
    field .stdout | base64 -d | cmp - bytes
    sbx --base64 --events cat bytes
    field 'select(.event == "stdout").data' | base64 -d | cmp - bytes
}

@test "a stalled reader does not delay the timeout" {
    for mode in --stream --events; do
        mkfifo "$SCRATCH/pipe$mode"
        exec 7<>"$SCRATCH/pipe$mode"
        background "$SBXRUN" "$mode" --timeout 1 --result "../result$mode" yes >"$SCRATCH/pipe$mode" 7>&-
        eventually test -e "../result$mode"
        jq -e .timed_out "../result$mode"
        exec 7>&-
    done
}

@test "a stalled reader does not make sbxrun grow" {
    mkfifo "$SCRATCH/pipe"
    exec 7<>"$SCRATCH/pipe"
    for mode in --stream --events; do
        background "$SBXRUN" "$mode" head -c 500000000 /dev/zero >"$SCRATCH/pipe" 7>&-
        sleep 1
        (($(awk '/VmHWM/ { print $2 }' "/proc/$PID/status") < 32768))
    done
}

@test "input arrives once when the command makes its pipe larger before reading" {
    sbx python3 -c 'import fcntl, sys, time
time.sleep(0.2)
fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 17)
time.sleep(0.2)
print(sys.stdin.read(), end="")' < <(echo once)
    printed once
}

@test "a command cannot rewind the caller's input past where it began" {
    need_namespaces
    printf 'one\ntwo\n' >../lines
    {
        read -r _
        sbx sh -c 'printf abcd >/dev/stdin'
        [[ $(cat) == two ]]
    } <../lines
}

@test "a signal ends the wait for a reader that has stalled" {
    mkfifo "$SCRATCH/pipe"
    exec 7<>"$SCRATCH/pipe"
    background "$SBXRUN" --result ../result head -c 1M /dev/zero >"$SCRATCH/pipe" 7>&-
    eventually test -e ../result
    kill -TERM "$PID"
    collect ../result
    ((status == 143))

    background "$SBXRUN" --stream --result ../result sh -c 'echo a; touch started; sleep 60' \
        >"$SCRATCH/pipe" 7>&-
    eventually test -e started
    kill -TERM "$PID"
    collect ../result
    ((status == 143))
    expect '.status == "cancelled"'
}

@test "the result file too says when output could not be passed on" {
    status=0
    "$SBXRUN" --stream --result ../result echo lost >/dev/full || status=$?
    output=$(<../result)
    ((status == 125))
    expect '.exit_code == 125 and (.error | contains("No space left"))'
}

@test "a secret is masked in the reason for a refusal too" {
    TOKEN=decoy-value sbx --secret TOKEN --ro /no/decoy-value true
    expect '.status == "invalid_policy" and (.error | contains("/no/[secret]"))'
}

@test "a secret is masked in a complaint about a flag, even cut short or escaped" {
    echo '{"secret": ["TOKEN"]}' >policy.json
    for TOKEN in decoy "$(printf 'decoy%.0s' {1..30})" $'de\ncoy'; do
        export TOKEN
        sbx --timeout "$TOKEN" --secret TOKEN true
        expect '.error | startswith("--timeout: \"[secret]\" is not a time")'
        sbx --lang "$TOKEN" --code 1 --secret TOKEN
        expect '.error | startswith("unknown language \"[secret]\"")'
        sbx --net "$TOKEN" --policy policy.json true
        expect '.error | contains("\"[secret]\"")'
    done
}

@test "--result also gets the answer of a mode that runs no command" {
    sbx --list --result ../result
    [[ $output == '[]' && $(<../result) == '[]' ]]
    sbx --check --allow-exec true --format text --result ../result
    jq -e 'has("healthy")' ../result
}

@test "a terminal that cannot be reopened, and is not read, does not delay the timeout" {
    python3 -c '
import os, subprocess, sys, time, tty
master, slave = os.openpty()
tty.setraw(slave)
run = subprocess.Popen(sys.argv[1:], stdout=master)
while not os.path.exists("../result") and run.poll() is None:
    time.sleep(0.05)
run.kill()' "$SBXRUN" --stream --timeout 1 --result ../result yes
    jq -e .timed_out ../result
}
