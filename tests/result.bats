#!/usr/bin/env bats
# The result is complete, and true.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

complete() {
    ((${#lines[@]} == 1))
    expect --argjson status "$status" '.version == 1 and .exit_code == $status and
        ["denials", "duration_ms", "enforced", "error", "exit_code", "output", "signal", "status",
         "stderr", "stdout", "success", "timed_out", "usage", "version", "warnings"] - keys == [] and
        ["encoding", "lossy", "stderr_bytes", "stdout_bytes", "truncated"] - (.output | keys) == [] and
        ["cpu_ms", "peak_memory_bytes"] - (.usage | keys) == [] and
        ["backend", "layers", "limits"] - (.enforced | keys) == [] and
        .success == (.status == "exited" and .exit_code == 0) and
        .timed_out == (.status == "timeout") and
        if .status == "exited" then .error == null else .error | test("^[^\n]+$") end'
}

# outcome STATUS EXIT_CODE ARGUMENT...
outcome() {
    confined "${@:3}"
    complete
    expect --arg status "$1" --argjson code "$2" '.status == $status and .exit_code == $code'
}

# bats test_tags=vm
@test "each way of ending has its own outcome, and every key" {
    touch plain
    for BACKEND in $(backends) none; do
        outcome exited 0 true
        outcome exited 137 sh -c 'exit 137'
        outcome exited 125 sh -c 'exit 125'
        outcome exited 127 sh -c no-such-command
        outcome signaled 137 sh -c 'kill -KILL $$'
        expect '.signal == "SIGKILL"'
        outcome not_found 127 no-such-command
        outcome not_executable 126 ./plain
        outcome invalid_policy 125 --timeout soon true
        outcome timeout 124 --timeout 100ms sleep 60
    done
}

@test "a signal is given by name" {
    for signal in SEGV TERM ABRT PIPE; do
        sbx sh -c "kill -$signal \$\$"
        expect --arg name "SIG$signal" '.status == "signaled" and .signal == $name'
        ((status == 128 + $(kill -l "$signal")))
    done
    [[ -z $(ls -A) ]]
}

@test "a command that cannot start is explained" {
    printf '#!/no/such/interpreter\n' >script
    chmod +x script
    sbx ./script
    expect '(.exit_code | IN(126, 127)) and (.error | contains("interpreter"))'
    sbx "$WORK"
    expect '.status == "not_executable"'
    sbx ''
    expect '.status == "not_found"'
    sbx $'new\nline\xff'
    complete
}

@test "a program that exists but is not granted gets the flag that grants it" {
    cp /usr/bin/true "$OUTSIDE/program"
    for BACKEND in $(backends); do
        confined "$OUTSIDE/program"
        expect '(.exit_code | IN(126, 127)) and (.error | contains("--ro"))'
    done
}

@test "no command at all is an error, with a result" {
    sbx --timeout 5
    complete
    expect '.status == "invalid_policy"'
}

@test "the exit code is the command's, not that of a child that ends later or sooner" {
    for BACKEND in $(backends); do
        outcome exited 5 sh -c '(sleep .5; exit 0) & exit 5'
        outcome exited 5 sh -c '(sh -c "exit 9" &); sleep .2; exit 5'
    done
}

@test "the streams are kept apart and counted" {
    sbx sh -c 'echo out; printf error >&2'
    expect '.stdout == "out\n" and .stderr == "error" and (.output | .stdout_bytes == 4 and
        .stderr_bytes == 5 and .encoding == "utf-8" and (.truncated or .lossy | not))'
    [[ -z $stderr ]]
}

@test "past the limit, the head and the tail are kept and the count is true" {
    sbx sh -c 'echo FIRST; yes | head -c 5000000; echo ERROR'
    expect '.success and .output.truncated and .output.stdout_bytes == 5000012 and (.stdout |
        startswith("FIRST\n") and endswith("ERROR\n") and length > 1000000 and length < 1049000)'
}

@test "output of exactly the limit is whole, and one byte more is cut" {
    sbx --max-output 1000 sh -c 'yes | head -c 1000'
    expect '(.output.truncated | not) and (.stdout | length) == 1000'
    sbx --max-output 1000 sh -c 'yes | head -c 1001 >&2'
    expect '.output.truncated and .output.stderr_bytes == 1001'
}

@test "--max-output none keeps everything, and 0 only counts" {
    sbx --max-output none sh -c 'yes 123456789 | head -c 3000000'
    expect '(.stdout | length) == 3000000'
    sbx --max-output 0 echo text
    expect '.success and .output.stdout_bytes == 5 and (.stdout | contains("text") | not)'
}

@test "no cut splits a character" {
    for size in {100..107}; do
        sbx --max-output "$size" sh -c 'yes "€😀é" | head -5000'
        expect '.output.truncated and (.output.lossy | not) and (.stdout | contains("\ufffd") | not)'
    done
}

@test "invalid UTF-8 is replaced and flagged, and NUL survives" {
    sbx printf '\377\000\033\342\202\254'
    expect '(.stdout | explode) == [65533, 0, 27, 8364] and .output.lossy and .output.stdout_bytes == 6'
    sbx printf 'cut short \342\202'
    expect '.output.lossy and (.stdout | startswith("cut short \ufffd"))'
}

@test "random bytes give valid JSON, with every valid character kept" {
    python3 -c 'import random; open("bytes", "wb").write(random.Random(1).randbytes(200000))'
    "$SBXRUN" cat bytes | python3 -c '
import json, re, sys
result = json.loads(sys.stdin.buffer.read().decode("utf-8"))
wanted = open("bytes", "rb").read().decode("utf-8", "replace")
assert re.split("\ufffd+", result["stdout"]) == re.split("\ufffd+", wanted)'
}

@test "the duration covers the command" {
    sbx sleep 0.3
    expect '.duration_ms >= 300'
}

@test "usage shows a grandchild's memory and CPU time" {
    use_fixture consume
    for BACKEND in $(backends); do
        confined sh -c 'sh -c "./consume heap:300 cpu:1000; true"; true'
        expect '.success and (.usage | .cpu_ms >= 950 and .cpu_ms < 10000 and
            .peak_memory_bytes >= 280 * 1048576 and .peak_memory_bytes < 400 * 1048576)'
    done
}

# bats test_tags=vm
@test "usage shows an orphan that was killed at the end" {
    use_fixture consume
    for BACKEND in $(backends); do
        confined --timeout 5m sh -c '(setsid ./consume heap:60 cpu:300 files:1 sleep:60000 &) | head -1'
        expect '.success and .usage.cpu_ms >= 280 and .usage.peak_memory_bytes >= 50 * 1048576'
    done
}

@test "usage is true for a run that is cancelled" {
    use_fixture consume
    background "$SBXRUN" sh -c './consume heap:60 cpu:300 files:1 sleep:60000 >ready; true' \
        >"$SCRATCH/result"
    eventually test -s ready
    kill -TERM "$PID"
    collect "$SCRATCH/result"
    expect '.usage.cpu_ms >= 280 and .usage.peak_memory_bytes >= 50 * 1048576'
}

@test "the list of denials is bounded" {
    need_namespaces
    # Every path is a decoy of this test's, in a directory that is granted only for reading.
    python3 -c '
import os, socket, sys
for n in range(200):
    socket.socket(socket.AF_UNIX).bind(f"{sys.argv[1]}/{n}")
    os.chmod(f"{sys.argv[1]}/{n}", 0o777)' "$OUTSIDE"
    sbx --ro "$OUTSIDE" python3 -c '
import socket, sys
for n in range(200):
    socket.socket(socket.AF_UNIX).connect_ex(f"{sys.argv[1]}/{n}")' "$OUTSIDE"
    expect '.success and (.denials | length <= 64)'
}
