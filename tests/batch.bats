# --batch: many requests, each in a fresh sandbox.
# shellcheck disable=SC2016 # the dollar signs are for jq and the sandbox's shell

load helpers

# request ID SCRIPT [MORE-KEYS]
request() {
    jq -nc --argjson id "$1" --arg script "$2" --argjson more "${3:-{\}}" \
        '{$id, command: ["sh", "-c", $script]} + $more'
}

wait_for_file='until [ -e go ]; do sleep 0.05; done'

has_lines() {
    [ "$(wc -l <"$2")" -eq "$1" ]
}

@test "commands and snippets each get a result, with their id exactly as written" {
    cat >requests <<'END'
{"id": 12345678901234567890, "command": ["cat"], "stdin": "a\u0000b"}
{"id": "two", "lang": "python", "code": "import sys; print(input(), sys.argv[1])", "stdin": "x", "args": ["y"]}

{"command": ["sh", "-c", "cat; exit 3"]}
END
    sbx --batch - --keep-order <requests
    [[ $status == 0 && $output == '{"id":12345678901234567890,'* ]]
    expect -s 'map([.line, .stdout, .exit_code]) == [[1, "a\u0000b", 0], [2, "x y\n", 0], [4, "", 3]]'
    expect -s '.[1].id == "two" and .[2].id == null'
}

@test "each request has a fresh sandbox" {
    for id in 1 2 3; do request "$id" 'ls /tmp/mark; touch /tmp/mark'; done >requests
    sbx --batch requests --jobs 1
    expect -s 'length == 3 and all(.success and .stdout == "")'
}

@test "results come as they finish, or with --keep-order as they were asked" {
    { request 1 "$wait_for_file" && request 2 true && request 3 'touch go'; } >requests
    sbx --batch requests --jobs 2
    expect -s '.[0].id == 2 and all(.success)'
    rm go
    sbx --batch requests --jobs 2 --keep-order
    expect -s 'map(.id) == [1, 2, 3] and all(.success)'
}

@test "no more than --jobs run at once" {
    for id in {1..8}; do request "$id" 'echo 1 >>log; sleep 0.05; echo -1 >>log'; done >requests
    sbx --batch requests --jobs 3
    jq -se 'length == 16 and ([foreach .[] as $step (0; . + $step)] | max <= 3)' log
}

@test "a result comes before the input ends" {
    mkfifo requests
    background "$SBXRUN" --batch requests >results
    {
        request 1 true
        eventually has_lines 1 results
        request 2 true
    } >requests
    collect results
    has_lines 2 results
}

@test "a bad line gets its own error, and the rest go on" {
    {
        printf '\357\273\277{"id": 1, "command": ["true"]}\r\n'
        printf '%s\n' '{"id": 2,}' '[3]' '{"id": 4, "comand": ["true"]}' '{"id": 5, "command": "ls -l"}' \
            '{"id": 6, "lang": "cobol", "code": ""}' '{"id": 7, "command": ["no-such-program"]}'
        head -c 40000000 /dev/zero | tr '\0' x
        printf '\n{"id": 9, "command": ["true"]}'
    } >requests
    sbx --batch requests --keep-order
    expect -s 'map(.line) == [range(1; 10)] and map(select(.success).id) == [1, 9]'
    expect -s '.[1].error == "line 2, column 9: a trailing comma (remove it)"'
    expect -s '.[3] | .id == 4 and (.error | contains("did you mean \"command\"?"))'
    expect -s '.[6].status == "not_found" and (.[7].error | contains("limit of 32M"))'
}

@test "indented JSON is refused with the way to convert it" {
    request 1 true | jq -s . >requests
    sbx --batch requests --keep-order
    expect -s 'all(.status == "invalid_policy") and (.[0].error | contains("one line (convert"))'
}

@test "a request can narrow the policy, and never widen it" {
    mkdir sub
    echo decoy >"$OUTSIDE/file"
    ln -s "$OUTSIDE" link
    {
        request 1 'sleep 30' '{"timeout": 0.2}'
        request 2 'touch file' '{"preset": "strict"}'
        request 3 'echo $A; basename "$PWD"' '{"env": ["A=b"], "workdir": "sub"}'
        request 4 true '{"timeout": 31}'
        request 5 'cat link/file' '{"ro": ["link"]}'
        request 6 'cat ../outside/file' "{\"env\": [\"PATH=$OUTSIDE:/usr/bin\"]}"
        request 7 'echo "[$A]"'
    } >requests
    sbx --batch requests --keep-order
    expect -s '.[0].timed_out and .[1].exit_code == 1 and .[2].stdout == "b\nsub\n"'
    expect -s '.[3:6] | all(.status == "invalid_policy" and (.error | contains("widen")))'
    expect -s '.[6].stdout == "[]\n"'
}

@test "with --dry-run each request has its own copy of the workdir" {
    for id in 1 2 3; do request "$id" 'ls mark; touch mark'; done >requests
    sbx --batch requests --dry-run
    expect -s 'length == 3 and all(.stdout == "" and [.changes[].path] == ["mark"])'
    [ ! -e mark ]
}

@test "after an interruption, a rerun gives each id exactly one result" {
    {
        request 1 'echo 1 >>log' && request 2 "touch started; $wait_for_file"
        echo '{"command": ["sh", "-c", "echo 3 >>log"]}' && request '"1"' true
    } >requests
    # shellcheck disable=SC2094 # it is made for this
    background "$SBXRUN" --batch requests --jobs 1 --skip-done results >>results
    eventually test -e started
    kill -TERM "$PID"
    collect results
    [ "$status" -eq 143 ]
    has_lines 1 results
    printf '{"id":2,"line":2,"succ' >>results
    touch go
    for _ in 1 2; do
        # shellcheck disable=SC2094
        "$SBXRUN" --batch requests --jobs 1 --skip-done results >>results
    done
    jq -se 'map(.id) == [1, 2, null, "1"] and all(.success)' results
    has_lines 2 log
}

@test "what is wrong with the batch as a whole stops it before anything runs" {
    whole() {
        sbx "${@:2}"
        [[ $status == 125 && ! -e ran ]]
        expect --arg text "$1" '.status == "invalid_policy" and (.error | contains($text))'
    }
    request 1 'touch ran' >requests
    iconv -t UTF-16 requests >wide
    whole 'cannot read absent' --batch absent
    whole 'Is a directory' --batch .
    whole UTF-16 --batch wide
    whole absent --batch requests --ro absent
    whole 'line 1: not a result' --batch requests --skip-done requests
    whole 'use --jobs 1' --batch requests --cow layer --jobs 2
}

@test "it stops when its reader goes away, or the disk is full" {
    request 1 'echo >>log' >one
    yes "$(<one)" | head -n 5000 >requests
    "$SBXRUN" --batch requests | head -n 1
    [ "$(wc -l <log)" -lt 5000 ]
    run bash -c '"$0" --batch requests >/dev/full' "$SBXRUN"
    [[ $status == 125 && $output == *'No space left'* ]]
}

@test "--max-rate spaces the starts" {
    for id in 1 2 3 4; do request "$id" true; done >requests
    local start=${EPOCHREALTIME/[.,]/}
    sbx --batch requests --max-rate 5
    ((${EPOCHREALTIME/[.,]/} - start >= 600000))
    expect -s 'length == 4 and all(.success)'
}

@test "a terminal shows the progress, and nothing else does" {
    { request 1 false && request 2 "$wait_for_file"; } >requests
    background script -qec "'$SBXRUN' --batch requests --jobs 1 >results" /dev/null >../screen
    eventually grep -q '1 done, 1 failed, .*/s, .* left' ../screen
    touch go
    collect ../screen
    [[ $status == 0 && $output == *' left'*'2 done, 1 failed'* ]]
    has_lines 2 results
    sbx --batch requests --format text
    # shellcheck disable=SC2154 # bats sets it
    [[ -z $stderr && $output == *'== line 2, id 2'* ]]
}

is_stopped() {
    [[ $(ps -o stat= -p "$1") == T* ]]
}

@test "a second signal loses no result that was waiting for its turn" {
    { request 1 'trap "touch told" TERM; touch ready; while :; do sleep 0.05; done' &&
        request 2 true && request 3 'touch third; sleep 60'; } >requests
    background "$SBXRUN" --batch requests --jobs 2 --keep-order >../results
    eventually test -e ready -a -e third
    kill -TERM "$PID"
    kill -QUIT "$PID"
    collect ../results
    ((status > 128))
    expect -s 'map(.id) == [2]'
}

@test "SIGTSTP stops the requests along with the batch" {
    choose_nap
    request 1 "sleep $NAP & $wait_for_file" >requests
    background "$SBXRUN" --batch requests >../results
    eventually napping
    kill -TSTP "$PID"
    eventually is_stopped "$PID"
    eventually is_stopped "$(pgrep -f "^sleep $NAP")"
    touch go
    kill -CONT "$PID"
    collect ../results
    expect .success
}

@test "a request cannot raise tmp_size past its default" {
    { request 1 true '{"tmp_size": "1G"}' && request 2 true '{"tmp_size": "1M"}'; } >requests
    sbx --batch requests --keep-order --memory 256M
    expect -s '(.[0].error | contains("would widen")) and .[1].success'
    request 1 true '{"tmp_size": "1000T"}' >requests
    sbx --batch requests
    expect '.error | contains("would widen")'
}

@test "a stricter preset does not free a program that was denied by name" {
    need_namespaces
    mkdir bin
    cp /usr/bin/true bin/decoy
    echo '{"command": ["bin/decoy"], "preset": "strict"}' >requests
    PATH=$PWD/bin:$PATH sbx --batch requests
    expect .success
    PATH=$PWD/bin:$PATH sbx --batch requests --deny-exec decoy
    expect '.status == "not_executable"'
}
