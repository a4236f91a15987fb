# Policy files as people keep them: comments, variables, `extends` and paths that may be missing.
# shellcheck disable=SC2016,SC2317

load helpers

refused() {
    printf '%b' "$2" >p.json
    sbx --policy p.json touch ran
    expect --arg text "$1" '.status == "invalid_policy" and (.error | contains($text))'
    [ ! -e ran ]
}

@test "comments and trailing commas change nothing, however the file is saved" {
    echo '{"env": ["A=//b/*c*/,]"], "tools": [{"name": "t", "command": ["true"]}]}' >clean.json
    "$SBXRUN" --policy clean.json --print-policy >expected
    cat >noted.json <<'END'
// é: "quoted
{"env": ["A=//b/*c*/,]", /* one
    more */ ], // the end
 "tools": [{"name": "t", /* inside */ "command": ["true",],},],
} // no newline follows
END
    for encoding in UTF-8 UTF-16LE; do
        { printf '\357\273\277' && sed 's/$/\r/' noted.json | head -c -2; } | iconv -f UTF-8 -t "$encoding" >saved
        "$SBXRUN" --policy saved --print-policy | cmp - expected
    done
}

@test "an error gives its line and column" {
    refused 'p.json: line 3, column 3: unknown key "timeot"' '// a\n{\n  "timeot": 1}'
    refused 'p.json: line 2, column 22: ro: ' '{\r\n /* é */ "ro": ["a", 1]}'
    refused 'p.json: line 1, column 12: preset: unknown value "devv"' '{"preset": "devv"}'
    refused 'p.json: line 2, column 1: ' '{\n/* never closed'
    refused 'p.json: line 1, column 9: ' '{"ro": [,]}'
}

@test "paths have three variables, and the workdir is the last one given" {
    mkdir -p conf sub
    echo '{"ro": ["${HOME}/a", "${POLICY_DIR}/b"], "hide": "${WORKDIR}/*.pem", "env": {"A": "${HOME}"},
        "bind": [["${WORKDIR}", "${HOME}/c"]], "deny_exec": ["${HOME}/d"], "workdir": "${WORKDIR}/conf",
        "tools": [{"name": "t", "command": ["${HOME}"], "policy": {"hide": "${POLICY_DIR}/e"}}]}' >conf/p.json
    sbx --policy conf/p.json --workdir sub --print-policy
    expect '.ro == [env.HOME + "/a", env.PWD + "/conf/b"] and .hide == [env.PWD + "/sub/*.pem"]'
    expect '.bind == [[env.PWD + "/sub", env.HOME + "/c"]] and .deny_exec == [env.HOME + "/d"]'
    expect '.env == ["A=${HOME}"] and .tools[0].command == ["${HOME}"]'
    expect '.tools[0].policy.hide == env.PWD + "/conf/e"'
    sbx --policy conf/p.json --print-policy
    expect '.workdir == env.PWD + "/conf" and .hide == [.workdir + "/*.pem"]'
}

@test "a variable that is unknown, unfinished or has no value is an error" {
    refused 'line 1, column 11: hide: unknown variable ${USER}' '{"hide": ["/home/${USER}"]}'
    refused 'lacks its closing brace' '{"rw": "${HOME/x"}'
    refused 'write ${HOME}' '{"rw": "$HOME/x"}'
    refused 'unknown variable ${X}' '{"tools": [{"name": "t", "command": ["true"], "policy": {"ro": "${X}"}}]}'
    sbx --policy <(echo '{"ro": "${POLICY_DIR}"}') true
    expect '.error | contains("${POLICY_DIR} has no value here")'
}

@test "a path that exists is that path, and planting one uncovers nothing" {
    mkdir '${ODD}' '${HOME}' '${WORKDIR}'
    echo '{"ro": ["${ODD}", "${HOME}"]}' >p.json
    sbx --policy p.json --print-policy
    expect '.ro == [env.PWD + "/${ODD}", env.PWD + "/${HOME}"]'
    echo decoy | tee secret >config
    touch '${WORKDIR}/config'
    echo '{"hide": "${WORKDIR}/secret", "ro": "${WORKDIR}/config"}' >p.json
    sbx --policy p.json sh -c 'cat secret; echo changed >config'
    expect '.status == "exited" and .stdout == ""'
    grep -qx decoy config
    echo '{"ro": "${WORKDIR}/con*", "ro_try": "${WORKDIR}/missing"}' >p.json
    sbx --policy p.json sh -c 'echo changed >config; touch missing control'
    [[ $(<config) == decoy && ! -e missing && -e control ]]
    refused "both a file's name and a variable" '{"seccomp": "${WORKDIR}/config"}'
}

@test "extends lays a file over its bases, each of which counts once" {
    mkdir -p conf/more
    echo '{"extends": "strict", "memory": "1G", "env": ["A=1"], "ro": "${POLICY_DIR}"}' >conf/more/base.json
    echo '{"extends": "more/base.json", "memory": "2G"}' >conf/left.json
    echo '{"extends": ["${POLICY_DIR}/more/base.json"], "env": ["B=2"]}' >conf/right.json
    echo '{"extends": ["left.json", "./right.json"], "pids": 9}' >conf/top.json
    sbx --policy conf/top.json --print-policy
    expect '[.preset, .memory, .pids, .env, .ro] == ["strict", "2G", 9, ["A=1", "B=2"], [env.PWD + "/conf/more"]]'
}

@test "a cycle, a missing base and too many bases are named" {
    echo '{"extends": "p.json"}' >q.json
    refused 'q.json: line 1, column 13: extends: a cycle: p.json -> q.json -> p.json' '{"extends": "q.json"}'
    refused 'p.json: line 1, column 14: extends: ' '{"extends": ["gone.json"]}'
    refused 'expected the name of a preset or a file' '{"extends": [1]}'
    echo '{"ro": 1}' >q.json
    refused 'q.json: line 1, column 8: ro: ' '{"extends": "q.json"}'
    for i in {1..70}; do
        echo "{\"extends\": \"$((i + 1)).json\"}" >"$i.json"
        echo '{}' >"flat$i.json"
    done
    refused 'deeper than the limit of 16' '{"extends": "1.json"}'
    refused 'more files than the limit of 64' "$(jq -n '{extends: [range(1; 71) | "flat\(.).json"]}')"
}

@test "--ro-try and --rw-try grant what is there, and say nothing of the rest" {
    mkdir "$OUTSIDE/ro" "$OUTSIDE/rw"
    echo hi >"$OUTSIDE/ro/f"
    ln -s nowhere "$OUTSIDE/dangling"
    local flags=(--ro-try "$OUTSIDE/ro" --ro-try "$OUTSIDE/gone" --ro-try '*.none'
        --rw-try "$OUTSIDE/rw" --rw-try "$OUTSIDE/dangling" --rw-try "$OUTSIDE/ro/f/g")
    check() {
        confined "${flags[@]}" sh -c 'cat "$1/ro/f"; touch "$1/rw/new" && ! touch "$1/ro/new"' sh "$OUTSIDE"
        expect '.success and .stdout == "hi\n" and all(.warnings[]; test("try|none|gone") | not)'
        rm "$OUTSIDE/rw/new"
    }
    each_backend check
    "$SBXRUN" "${flags[@]}" --print-policy >p.json
    "$SBXRUN" --policy p.json --print-policy | cmp - p.json
    jq -e '.ro == [] and (.ro_try | length) == 3' p.json
}

@test "a command cannot create what --ro-try would have made read-only" {
    check() {
        confined --ro-try .envrc --ro-try a/b sh -c 'touch other && echo x >.envrc; mkdir -p a/b'
        rm other
        [[ ! -e .envrc && ! -e a/b ]]
        expect 'any(.denials[]; .what | contains(".envrc"))'
    }
    each_backend check
}

@test "a request's ro_try and rw_try never widen the policy" {
    mkdir "$OUTSIDE/shared"
    echo decoy >"$OUTSIDE/secret"
    request() {
        sbx --ro "$OUTSIDE/shared" --batch - < <(jq -nc --arg o "$OUTSIDE" "$1")
    }
    request '{ro_try: [$o + "/secret", $o + "/shared"], command: ["sh", "-c", "ls \($o)/shared && ! cat \($o)/secret"]}'
    expect '.success and .stdout == ""'
    request '{rw_try: [$o + "/shared"], command: ["true"]}'
    expect '.status == "invalid_policy" and (.error | contains("grants only reading"))'
}

@test "mistakes whose errors would point elsewhere name their cause" {
    sbx --env 'PATH=/opt/bin:$PATH' ls
    expect '.status == "not_found" and (.error | contains("does not expand $PATH"))'
    sbx --env 'LIBS=a:${LIBS}' --env 'PS1=$PS1x' /bin/true
    expect '[.warnings[] | select(contains("does not expand"))] | length == 1'
    for requests in '[{"command": ["true"]}]' $'[{"command": ["true"]},\n{"command": ["true"]}]'; do
        "$SBXRUN" --keep-order --batch - <<<"$requests" | head -1 | jq -e '.error | contains("not a JSON array")'
    done
    need_namespaces
    mkdir "$HOME/fake" "$HOME/project"
    sbx --workdir "$HOME/project" --bind "$HOME/fake" "$HOME" true
    expect '.error | contains("create \(env.HOME)/fake/project first")'
    mkdir "$HOME/fake/project"
    sbx --workdir "$HOME/project" --bind "$HOME/fake" "$HOME" true
    expect .success
}
