#!/usr/bin/env bats
# The examples in the README and the man page run as they are written, and the manual is complete.

load helpers

setup() {
    setup_scratch
    mkdir "$SCRATCH/bin"
    ln -s "$SBXRUN" "$SCRATCH/bin/sbxrun"
    export PATH=$SCRATCH/bin:$PATH
    printf 'all:\n\techo built >built\nclean:\n\trm -f built\n' >Makefile
    printf 'import unittest\nclass T(unittest.TestCase):\n    def test(self): assert 6 * 7 == 42\n' \
        >test_sample.py
}

teardown() {
    "$SBXRUN" --stop scratch >/dev/null 2>&1 || true
    # overlayfs leaves a directory of mode 0 in a cache store, which bats could not remove.
    "$SBXRUN" --clear-cache all >/dev/null
}

# Prints the blocks of a Markdown file that are fenced as this language.
blocks() {
    awk -v open="\`\`\`$1" '/^```/ { inside = $0 == open; next } inside' "$2"
}

# Prints a man page as its reader sees it, but with no line wrapped.
rendered() {
    mandoc -Tascii -Owidth=1000 "$REPO/man/$1" | sed 's/.\x08//g'
}

# Prints the literal displays in one section of a man page's source.
displays() {
    awk -v heading=".Sh $1" '/^\.Sh/ { wanted = $0 == heading } /^\.Ed/ { inside = 0 }
        wanted && inside; /^\.Bd/ { inside = 1 }' "$REPO/man/$2"
}

# Prints the JSON in a rendered man page, with a NUL after each example: the displays in braces,
# and the quoted phrases that start like JSON and hold a string. A lone member gets its braces.
json_examples() {
    rendered "$1" | perl -0777 -ne '
        print "$1\0" while /^ +(\{\n.*?)\n\n/gms;
        print /^"/ ? "{$_}\0" : "$_\0" for grep { /"/ } /[`\x27]([[{"].*?)\x27/g'
}

@test "the README's examples run, and the last prints the result shown" {
    run --separate-stderr bash -eo pipefail -c "$(blocks sh "$REPO/README.md")" </dev/null
    [ "$status" = 0 ]
    [ "$(cat built)" = built ]
    [[ $output == *'Ran 1 test'*'deleted'*'"42\n"'*'exit status 124' ]]
    local steady='del(.duration_ms, .usage)'
    diff <(blocks json "$REPO/README.md" | jq -S "$steady") <(jq -S "$steady" <<<"${lines[-2]}")
}

@test "the README's program runs" {
    blocks python "$REPO/README.md" >program.py
    grep -q assert program.py
    python3 program.py
}

@test "the examples in sbxrun(1) run" {
    run --separate-stderr bash -eo pipefail -c "$(displays EXAMPLES sbxrun.1)" </dev/null
    [ "$status" = 0 ]
    [[ $output == true*'"stdout":"a\n"'*kept*+done* ]]
    jq -e .success ../run.json
    [ "$(cat notes.txt)" = 'done' ]
    [ ! -e ../layer ]
}

@test "the opening examples in sbxrun(1) run" {
    run --separate-stderr bash -eo pipefail -c "$(displays DESCRIPTION sbxrun.1)" </dev/null
    [ "$status" = 0 ]
    [[ $output == *'Ran 1 test'*'echo built'*'deleted'* ]]
    [ "$(cat built)" = built ]
}

@test "sbxrun(1) shows the result that a run prints" {
    local steady='del(.duration_ms, .usage, .enforced[])'
    sbx echo hello
    diff <(json_examples sbxrun.1 | head -zn 1 | tr -d '\0' | jq -S "$steady") \
        <(jq -S "$steady" <<<"$output")
}

@test "every JSON example in the rendered man pages parses" {
    local examples
    for page in sbxrun.1 sbxrun-policy.5; do
        mapfile -d '' examples < <(json_examples "$page")
        [ "${#examples[@]}" -gt 0 ]
        for example in "${examples[@]}"; do
            jq -e . <<<"$example" >/dev/null || {
                echo "$page: $example"
                return 1
            }
        done
    done
}

@test "the opening example in sbxrun-policy(5) builds, and hides .env" {
    displays DESCRIPTION sbxrun-policy.5 >build.json
    echo TOKEN=decoy >.env
    sbx --policy build.json sh -c 'cat .env; make -s'
    expect '.success and .stdout == ""'
    [ "$(cat built)" = built ]
}

@test "the example in SECURITY.md lists the build's changes, and makes none" {
    run --separate-stderr bash -eo pipefail -c "$(blocks sh "$REPO/SECURITY.md")" </dev/null
    [ "$status" = 0 ]
    [[ $output == *added*built* ]]
    [ ! -e built ]
}

@test "the example in sbxrun-policy(5) works" {
    sed -n '/^\.Sh EXAMPLES/,/^\.Ed/p' "$REPO/man/sbxrun-policy.5" | sed -n '/^{/,/^}/p' >policy.json
    sbx --policy policy.json --call count <<<'{"a": 1, "b": 2}'
    expect '.value == 2'
    sbx --policy policy.json --lang awk --code 'BEGIN { print 6 * 7 }'
    expect '.stdout == "42\n"'
}

@test "sbxrun(1) names every option of --help" {
    local page
    page=$(rendered sbxrun.1)
    for option in $(sbxrun --help | grep -oE '^  --[a-z0-9-]+'); do
        grep -qE -- "$option([^a-z-]|$)" <<<"$page" || {
            echo "missing: $option"
            return 1
        }
    done
}

@test "links between the documents lead somewhere" {
    for page in "$REPO"/*.md "$REPO"/docs/*.md; do
        while read -r target; do
            [ -e "$(dirname "$page")/$target" ] || {
                echo "$page: $target"
                return 1
            }
        done < <(grep -oP '\]\(\K[^):#]+(?=[)#])' "$page")
    done
}

@test "the examples for snippets, tools, batches and policies run" {
    for page in snippets tools batches policies; do
        bash -eo pipefail -c "$(blocks sh "$REPO/docs/$page.md")" </dev/null >"$page.out"
    done
    jq -se 'map(.stdout) == ["42\n", "", "42\n", "42\n"]' snippets.out
    jq -se 'length == 2 and all(.success)' results.jsonl
    head -n 1 policies.out | jq -e '.enforced.preset == "work"'
}

@test "the examples for running a command, scripts, limits, denials and undoing changes run" {
    need_namespaces
    for page in usage shell limits denials workspace; do
        bash -eo pipefail -c "$(blocks sh "$REPO/docs/$page.md")" </dev/null >"$page.out"
    done
    [ "$(head -n 1 usage.out | jq .success)" = true ]
    jq -e .success limits.out
    grep -qx note notes.log
    grep -qxF "$(blocks text "$REPO/docs/denials.md" | grep '^denied: ')" denials.out
    [ "$(cat notes.txt)" = $'one\ntwo' ]
}
