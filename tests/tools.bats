# --call: a policy's JSON tools.
# shellcheck disable=SC2016 # the dollar signs are for the tools

load helpers

# call SCRIPT [POLICY [OPTION...]]: calls a tool that runs the script, under its own policy.
call() {
    jq -n --arg script "$1" --argjson policy "${2:-{\}}" \
        '{tools: [{name: "tool", command: ["sh", "-c", $script], $policy}]}' >manifest.json
    sbx --policy manifest.json "${@:3}" --call tool
}

expect_text() {
    expect --arg text "$1" '.value.content == [{type: "text", $text}]'
}

@test "numbers and strings survive exactly, both ways" {
    local arguments='{"big":12345678901234567890123,"fine":1.10,"s":"a\u0000 $(touch x) é\ud83d\ude00"}'
    call cat <<<"$arguments"
    [[ $output == *"\"value\":$arguments"* ]]
    [ ! -e x ]
}

@test "JSON on many lines still gives a result on one" {
    call 'printf "[\n 1,\n \"a b\"\n]\n"' </dev/null
    [ "${#lines[@]}" -eq 1 ]
    expect '.value == [1, "a b"]'
}

@test "output that is not JSON is wrapped, and cannot forge the result" {
    call 'printf "1,\"success\":false"' </dev/null
    expect '.success and (.value | has("isError") | not)'
    expect_text '1,"success":false'
    call true </dev/null
    expect_text ''
}

@test "a failure gives the stderr, or the reason" {
    call 'echo {}; echo broken >&2; exit 3' </dev/null
    [ "$status" -eq 3 ]
    expect .value.isError
    expect_text $'broken\n'
    call 'exit 3' </dev/null
    expect_text 'exited with code 3'
    call 'sleep 30' '{"timeout": 0.2}' </dev/null
    expect '.timed_out and .value.isError and (.value.content[0].text | contains("timed out"))'
}

@test "no arguments are {}, and wrong ones run nothing" {
    call cat </dev/null
    expect '.value == {}'
    for wrong in '[1]' '{"a": 1,}' '{"a": 1, "a": 2}'; do
        call 'touch ran' <<<"$wrong"
        expect '.status == "invalid_policy" and .value.isError and (.error | contains("arguments"))'
    done
    call 'touch ran' </dev/zero
    expect '.error | contains("limit of 16M")'
    [ ! -e ran ]
}

@test "arguments that do not fit the schema run nothing" {
    jq -n '{tools: [{name: "tool", command: ["touch", "ran"], input_schema: {type: "object",
        required: ["n"], properties: {n: {type: "integer", maximum: 9}}}}]}' >manifest.json
    while IFS='|' read -r arguments cause; do
        sbx --policy manifest.json --call tool <<<"$arguments"
        expect --arg cause "$cause" '.status == "invalid_policy" and .value.isError and
            .error == "the arguments of tool: " + $cause'
    done <<'CASES'
{}|the argument "n" is missing
{"n": null}|n: expected an integer
{"n": 10}|n: expected at most 9
CASES
    [ ! -e ran ]
    sbx --policy manifest.json --call tool <<<'{"n": 9}'
    [ -e ran ]
}

@test "a tool's policy narrows the manifest's" {
    export TOKEN=decoy-token
    local script='echo ${#TOKEN}; touch file; cat ../outside/file'
    echo shared >"$OUTSIDE/file"
    call "$script" '{"secret": [], "ro": ["."]}' --secret TOKEN --ro "$OUTSIDE" </dev/null
    expect '.stdout == "0\n"'
    [ ! -e file ]
    call "$script" '{}' --secret TOKEN --ro "$OUTSIDE" </dev/null
    expect '.stdout == "11\nshared\n"'
    [ -e file ]
}

@test "a tool's policy cannot widen the manifest's" {
    call 'touch ../outside/file' '{"rw": ["../outside"]}' </dev/null
    expect '.status == "invalid_policy" and (.error | contains("the policy of tool: rw:"))'
    [ ! -e "$OUTSIDE/file" ]
}

@test "a secret is masked in the value" {
    TOKEN=decoy-token call 'echo "{\"token\": \"$TOKEN\"}"' '{}' --secret TOKEN </dev/null
    expect '.value | has("token")'
    [[ $output != *decoy-token* ]]
}

@test "manifests add up, and a later tool replaces one of its name" {
    echo '{"tools": [{"name": "a", "command": ["echo", "1"]}, {"name": "b", "command": ["false"]}]}' >first
    echo '{"tools": [{"name": "b", "command": ["echo", "2"]}]}' >second
    sbx --policy first --policy second --call a </dev/null
    expect '.value == 1'
    sbx --policy first --policy second --call b </dev/null
    expect '.value == 2'
}

@test "a mistake in a manifest or a tool's name is named" {
    mistake() {
        echo "{\"tools\": [$1]}" >manifest.json
        sbx --policy manifest.json --call serach </dev/null
        expect --arg text "$2" '.status == "invalid_policy" and (.error | contains($text))'
    }
    mistake '{"name": "search", "command": ["true"]}' 'did you mean search?'
    mistake '' 'the policy has no "tools"'
    mistake '{"name": "a"}' 'tools: a: the key "command" is missing'
    mistake '{"name": "a", "command": "ls -l"}' '["sh", "-c", "LINE"]'
    mistake '{"name": "a b", "command": ["true"]}' 'letters, digits'
    mistake '{"name": "a", "inputSchema": {}}' 'did you mean "input_schema"?'
    mistake '{"name": "a", "policy": {"memroy": 1}}' 'did you mean "memory"?'
    mistake '{"name": "a", "command": ["x"]}, {"name": "a", "command": ["y"]}' 'two are named "a"'
}
