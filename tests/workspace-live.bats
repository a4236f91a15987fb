#!/usr/bin/env bats
# Layers under a named sandbox, an MCP server and a person's terminal.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load workspace

@test "a named sandbox continues a layer, and holds it until it stops" {
    echo old | tee file removed >/dev/null
    cow 'echo one >>file'
    "$SBXRUN" --start box --idle-timeout 60 --cow "$LAYER" 3>&- 4>&-
    sbx --in box sh -c 'echo two | tee -a file removed'
    listed changes "modified file" "modified removed"
    "$SBXRUN" --diff "$LAYER" | grep -x +two
    sbx --apply "$LAYER"
    expect '.error | contains("in use")'
    rm removed
    "$SBXRUN" --stop box
    sbx --apply "$LAYER"
    listed conflicts "added removed"
    applies file
    [[ $(<file) == $'old\none\ntwo' ]]
}

@test "an MCP server shows the changes and the diff, with secrets masked" {
    export TOKEN=hunter2hunter2
    "$SBXRUN" --start box --idle-timeout 60 --dry-run --secret TOKEN 3>&- 4>&-
    "$SBXRUN" --in box sh -c 'echo "key $TOKEN" >new; chmod 0 new'
    run "$SBXRUN" --mcp --in box <<'EOF'
{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"list_changes","arguments":{}}}
{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{"name":"show_diff","arguments":{}}}
EOF
    "$SBXRUN" --stop box
    expect -s 'map(.result.structuredContent) | .[1].changes[0].path == "new"
        and (.[2].diff | contains("+key [secret]\n"))'
    [[ ! -e new ]]
}

# script(1) plays the terminal: keys go in through a pipe, and the screen into a file.
start_review() {
    mkfifo "$SCRATCH/keys"
    exec {KEYS}<>"$SCRATCH/keys"
    echo "$1" >"$SCRATCH/command"
    background sh -c 'exec script -qefc "$1" /dev/null <"$2/keys" >"$2/screen"' sh \
        "exec '$SBXRUN' --tty --dry-run --ro '$SCRATCH/command' sh '$SCRATCH/command'" "$SCRATCH"
}

asked() {
    (($(grep -c 'Apply the changes' "$SCRATCH/screen") == $1))
}

# Types a line once the question has been put for the Nth time.
answer() {
    eventually asked "$1"
    echo "$2" >&"$KEYS"
}

@test "after an interactive dry run the diff can be shown and the changes applied" {
    start_review 'echo hello >new; exit 3'
    answer 1 what
    answer 2 d
    eventually asked 3
    [[ ! -e new ]]
    answer 3 a
    collect "$SCRATCH/screen"
    [[ $status == 3 && $output == *'added    new'*+hello*'applied: 1'* && $(<new) == hello ]]
}

@test "the question takes the answers that people type" {
    for word in y ' Yes ' apply; do
        start_review 'touch new'
        answer 1 "$word"
        collect "$SCRATCH/screen"
        rm new "$SCRATCH"/{keys,screen}
    done
}

@test "Ctrl-C or Enter at the question asks again, and k, Ctrl-D or a signal keeps the changes" {
    for ending in k eof TERM; do
        start_review 'touch new'
        eventually asked 1
        printf '\003' >&"$KEYS"
        answer 2 ''
        eventually asked 3
        case $ending in
        k) echo k >&"$KEYS" ;;
        eof) printf '\004' >&"$KEYS" ;;
        TERM) kill "$(pgrep -P "$PID")" ;;
        esac
        collect "$SCRATCH/screen"
        [[ $status == 0 && ! -e new && $output =~ kept\ in\ ([^,]*), ]]
        LAYER=${BASH_REMATCH[1]}
        applies
        "$SBXRUN" --discard "$LAYER"
        rm new "$SCRATCH"/{keys,screen}
    done
}

@test "--stream ends with a summary of a layer's changes" {
    touch old
    sbx -s --dry-run rm old
    [[ -e old && $output == '' && $stderr == *'changes: 1'*'deleted  old'*'dry run'* ]]
    sbx -s --cow "$LAYER" touch new
    [[ $stderr == *'added    new'*"--apply or --discard, in $LAYER" ]]
    sbx -s --quiet --dry-run rm old
    [[ $stderr == '' ]]
}

@test "the changes can be dropped, and with none there is no question" {
    for key in q n; do
        start_review 'touch new'
        answer 1 "$key"
        collect "$SCRATCH/screen"
        [[ $status == 0 && $output == *dropped* && ! -e new ]]
        rm "$SCRATCH"/{keys,screen}
    done
    start_review true
    collect "$SCRATCH/screen"
    [[ $output == *'changes: 0'* && $output != *Apply* ]]
}

@test "a conflict at the question loses nothing" {
    start_review 'echo layer >new'
    eventually asked 1
    echo mine >new
    answer 1 a
    collect "$SCRATCH/screen"
    [[ $status == 125 && $(<new) == mine && $output =~ kept\ in\ ([^,]*), ]]
    LAYER=${BASH_REMATCH[1]}
    applies --apply-force
    "$SBXRUN" --discard "$LAYER"
    [[ $(<new) == layer ]]
}
