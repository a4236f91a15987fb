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
}

# Prints the blocks of a Markdown file that are fenced as this language.
blocks() {
    awk -v open="\`\`\`$1" '/^```/ { inside = $0 == open; next } inside' "$2"
}

@test "the README's examples run, and the last prints the result shown" {
    run --separate-stderr bash -eo pipefail -c "$(blocks sh "$REPO/README.md")" </dev/null
    [ "$status" = 0 ]
    [ "$(cat built)" = built ]
    [[ $output == *'Ran 1 test'*'deleted'*'"42\n"'*'exit status 124' ]]
    local steady='del(.duration_ms, .usage)'
    diff <(blocks json "$REPO/README.md" | jq -S "$steady") <(jq -S "$steady" <<<"${lines[-2]}")
}

@test "the examples in sbxrun(1) run" {
    local script
    script=$(sed -n '/^\.Sh EXAMPLES/,/^\.Sh SEE/p' "$REPO/man/sbxrun.1" |
        awk '/^\.Ed/ { inside = 0 } inside; /^\.Bd/ { inside = 1 }')
    run --separate-stderr bash -eo pipefail -c "$script" </dev/null
    [ "$status" = 0 ]
    [[ $output == true*'"stdout":"a\n"'*kept*+done* ]]
    jq -e .success ../run.json
    [ "$(cat notes.txt)" = 'done' ]
    [ ! -e ../layer ]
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
    page=$(mandoc -Tascii -Owidth=200 "$REPO/man/sbxrun.1" | sed 's/.\x08//g')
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

@test "the examples for snippets, tools and batches run" {
    for page in snippets tools batches; do
        bash -eo pipefail -c "$(blocks sh "$REPO/docs/$page.md")" </dev/null >"$page.out"
    done
    jq -se 'map(.stdout) == ["42\n", "", "42\n", "42\n"]' snippets.out
    jq -se 'length == 2 and all(.success)' results.jsonl
}
