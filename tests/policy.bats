# Flags and policy files: what they mean, and what a mistake in them gives.
# shellcheck disable=SC2016 # the dollar signs are for jq and the sandbox's shell

load helpers

# Asserts that the options are refused with TEXT in the error, and that nothing ran.
refused() {
    local text=$1
    shift
    sbx "$@" touch ran
    [ "$status" -eq 125 ]
    expect --arg text "$text" '.status == "invalid_policy" and (.error | contains($text))'
    [ ! -e ran ]
}

refused_file() {
    printf '%b' "$2" >policy.json
    refused "$1" --policy policy.json
}

@test "the presets have their limits" {
    sbx --print-policy
    expect '.preset == "basic" and .timeout == "30s" and .pids == 4096 and .max_output == "1M"'
    sbx --preset minimal --print-policy
    expect '.timeout == "30s" and .pids == "none" and .inherit_env'
    sbx --preset strict --print-policy
    expect '[.timeout, .memory, .cpus, .pids] == ["10s", "512M", 1, 64]'
}

@test "preset, then files, then flags: single values win and lists add up" {
    echo '{"timeout": 1, "memory": "1G", "ro": ["a"], "env": {"A": "1"}}' >one.json
    echo '{"memory": 268435456, "ro": "~/b", "timeout": null, "cpus": "0.5"}' >two.json
    sbx --cpus=2 --ro /c --policy one.json --policy two.json --preset strict --print-policy
    expect '[.timeout, .memory, .cpus, .pids, .env] == ["1s", "256M", 2, 64, ["A=1"]]'
    expect '.ro == [env.PWD + "/a", env.HOME + "/b", "/c"]'
}

@test "the printed policy reads back the same, and runs" {
    "$SBXRUN" --policy "$REPO/examples/policies/plugin.json" --env 'A=" \ é' --print-policy >a.json
    "$SBXRUN" --policy a.json --print-policy | cmp - a.json
    sbx --policy a.json printenv A
    expect '.stdout == "\" \\ é\n"'
}

@test "no policy is picked up from the working directory" {
    echo '{"net": "host"}' | tee sbxrun.json .sbxrun.json >policy.json
    sbx --print-policy
    expect '.net == "none"'
}

@test "a byte order mark, CRLF and UTF-16 read as a clean file does" {
    printf '{\n"env": ["A=é😀"]\n}\n' >clean.json
    "$SBXRUN" --policy clean.json --print-policy >expected
    for encoding in UTF-8 UTF-16LE UTF-16BE UTF-32LE; do
        for mark in '' '\357\273\277'; do
            { printf '%b' "$mark" && sed 's/$/\r/' clean.json; } | iconv -f UTF-8 -t "$encoding" >saved
            "$SBXRUN" --policy saved --print-policy | cmp - expected
        done
    done
}

@test "a wrong flag or value names the place, the cause and the fix" {
    refused 'unknown option --tiemout (did you mean --timeout?)' --tiemout 5
    refused '--timeout: "soon" is not a time (write 30, 1.5s' --timeout soon
    refused '--memory: "1,5G" is not a size' --memory 1,5G
    refused '--net: unknown value "all" (write none or host)' --net all
    refused "$WORK/absent" --ro absent
    sbx --tiemout 5 --format text --result result.txt true
    [[ $output == *'did you mean'* && $output != '{'* ]]
    grep -q 'did you mean' result.txt
}

@test "a wrong policy file names the file, the line and the likely key" {
    refused 'absent.json: cannot read the policy file' --policy absent.json
    refused 'Is a directory' --policy .
    refused_file 'policy.json: line 1: the policy file is empty' ''
    refused_file 'policy.json: line 2, column 1: unknown key "tiemout" (did you mean "timeout"?)' '{\n"tiemout": 1}'
    refused_file 'lower case, with underscores: did you mean "allow_host"?' '{"Allow-Host": []}'
    refused_file 'line 2, column 1: duplicate key "ro"' '{"ro": [],\n"ro": []}'
    refused_file 'line 3, column 1: ro: expected a string, found 7' '{"ro": [\n"a",\n7]}'
    refused_file 'ro: a string holds \u0000' '{"ro": ["/etc\\u0000/x"]}'
    refused_file 'dry_run: expected true or false' '{"dry_run": "no"}'
    refused_file '--stream is a flag' '{"stream": true}'
    refused_file 'a policy is a JSON object' '[]'
    refused_file 'nothing more after the value' '{} {"net": "host"}'
}

@test "size, nesting and list length have limits" {
    refused 'larger than the limit of 1M' --policy /dev/zero
    refused_file 'limit of 64 levels' "{\"description\": $(printf '[%.0s' {1..100})"
    refused_file 'limit of 4096' "$(jq -n '{hide: [range(4097) | tostring]}')"
}

@test "a run with flags alone does not load cJSON" {
    LD_DEBUG=files "$SBXRUN" --timeout 20 --ro /usr true 2>flags.log >/dev/null
    LD_DEBUG=files "$SBXRUN" --policy <(echo '{}') true 2>file.log >/dev/null
    grep -q libcjson file.log
    run ! grep -q libcjson flags.log
}

@test "the help starts with examples, and the version is one line" {
    sbx --help
    [[ $status == 0 && ${lines[2]} == Examples: ]]
    sbx --version
    [[ $output =~ ^sbxrun\ [0-9]+\.[0-9]+\.[0-9]+$ ]]
}

@test "the published schema is the one that sbxrun prints" {
    "$SBXRUN" --print-schema | diff - "$REPO/docs/policy.schema.json"
}

@test "the schema takes what sbxrun takes, and refuses mistakes" {
    validate() { /usr/bin/python3 -m jsonschema -i "$1" "$REPO/docs/policy.schema.json"; }
    "$SBXRUN" --preset strict --bind a b --host-port 80 --uid 0 --print-policy >printed.json
    jq -s add printed.json "$REPO"/examples/policies/*.json >all.json
    validate printed.json
    validate all.json
    for wrong in '{"tiemout": 1}' '{"timeout": "soon"}' '{"tools": [{"name": "a"}]}'; do
        echo "$wrong" >wrong.json
        run ! validate wrong.json
    done
}

@test "the manual describes every key" {
    local page=$REPO/man/sbxrun-policy.5
    for key in $("$SBXRUN" --print-schema | jq -r '.properties | (., .tools.items.properties,
        .languages.additionalProperties.properties) | keys[]'); do
        grep '^\.It Cm ' "$page" | grep -qwF "$key" || {
            echo "missing: $key"
            false
        }
    done
}

@test "examples: the coding agent builds, and cannot read .env" {
    echo TOKEN=decoy >.env
    echo 'int main(void) { return 0; }' >main.c
    sbx --policy "$REPO/examples/policies/coding-agent.json" sh -c 'cat .env; cc main.c && ./a.out'
    expect '.success and .stdout == ""'
}

@test "examples: the build gets a proxy, and its token masked" {
    REGISTRY_TOKEN=decoy-token sbx --policy "$REPO/examples/policies/build.json" \
        sh -c 'echo "${#REGISTRY_TOKEN} $REGISTRY_TOKEN"; [ "$https_proxy" ]'
    expect '.success and (.stdout | startswith("11 ") and (contains("decoy") | not))'
}

@test "examples: a submission can import from the workdir, but not write there" {
    echo 'ANSWER = 42' >given.py
    sbx --policy "$REPO/examples/policies/grading.json" --lang python \
        --code 'import given; print(given.ANSWER); open("given.py", "w")'
    expect '.stdout == "42\n" and .exit_code == 1'
    [ -s given.py ]
}

@test "examples: the plugin keeps notes" {
    sbx --policy "$REPO/examples/policies/plugin.json" --call add_note <<<'{"text": "$(milk)"}'
    expect .success
    sbx --policy "$REPO/examples/policies/plugin.json" --call list_notes </dev/null
    expect '.value == {notes: ["$(milk)"]}'
}
