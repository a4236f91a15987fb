#!/usr/bin/env bats
# --explain. Denied hosts are in network.bats.
# shellcheck disable=SC2016,SC2034

load helpers

setup() {
    setup_scratch
    echo decoy >"$OUTSIDE/file"
}

# Asserts that the last result has this denial: denied KIND WHAT HINT
denied() {
    expect --arg kind "$1" --arg what "$2" --arg hint "$3" \
        'any(.denials[]; .kind == $kind and .what == $what and .hint == $hint)'
}

# Runs a command that must fail, and again with the flags that its denials suggest.
hints_help() {
    local hints flags
    confined --explain "$@"
    expect '.success == false and (.denials | length) > 0'
    hints=$(field '[.denials[].hint] | join(" ")')
    eval "flags=($hints)"
    confined --explain "${flags[@]}" "$@"
    expect '.success and .denials == []'
}

@test "a path that is missing only because it is not granted is reported, with --explain alone" {
    for BACKEND in $(backends); do
        confined --explain cat "$OUTSIDE/file" "$OUTSIDE/file" "$OUTSIDE/nowhere" nowhere
        denied file "$OUTSIDE/file" "--ro $OUTSIDE/file"
        expect '(.denials | length) == 1 and .denials[0].count == 2'
        confined cat "$OUTSIDE/file"
        expect '.denials == []'
    done
}

@test "following the hints makes reads, writes and programs work" {
    ln -s "$OUTSIDE/file" link
    cp /bin/sh "$OUTSIDE/shell"
    printf '#!%s\ntrue\n' "$OUTSIDE/shell" >script
    chmod +x script
    each_backend hints_help cat link
    each_backend hints_help cat ../outside/file
    each_backend hints_help ls "$OUTSIDE"
    each_backend hints_help sh -c 'echo x >>"$0/file"' "$OUTSIDE"
    each_backend hints_help sh -c 'echo x >"$0/new" && rm "$0/new"' "$OUTSIDE"
    each_backend hints_help "$OUTSIDE/shell" -c true
    each_backend hints_help ./script
    each_backend hints_help --allow-exec sh sh -c /usr/bin/id
}

@test "a write to what is read-only names the grant" {
    for BACKEND in $(backends); do
        confined --explain --ro "$OUTSIDE" sh -c 'cd "$0"; echo >file; mkdir new; mkdir -p "$0"' "$OUTSIDE"
        denied file "$OUTSIDE/file" "--rw $OUTSIDE/file"
        denied file "$OUTSIDE/new" "--rw $OUTSIDE"
        expect '(.denials | length) == 2'
    done
}

@test "hidden paths, denied programs and git's hooks say what holds them back" {
    need_namespaces
    git init -q .
    mkdir private
    touch private/there
    sbx --explain --hide private --deny-exec id sh -c 'cat private/there private/not; id; echo >.git/hooks/x'
    denied file "$WORK/private/there" "remove --hide $WORK/private"
    denied exec /usr/bin/id 'remove it from --deny-exec'
    denied file "$WORK/.git/hooks/x" 'stays read-only: the host would run what is written here'
    expect '(.denials | length) == 3'
}

@test "hints quote paths so that a shell reads them back" {
    local name=$OUTSIDE/$'it\'s $(touch pwned) \e[2J\n.'
    echo decoy >"$name"
    each_backend hints_help cat "$name"
    sbx --explain cat "$name"
    expect '.denials[0].hint | test("[[:cntrl:]]") | not'
    [[ ! -e pwned ]]
}

@test "the command sees the same with and without it" {
    local probe='cat "$0/file" "$0/nowhere" 2>&1; echo x >own; chmod u+s own 2>&1; cat own; unshare -U true 2>&1'
    for BACKEND in $(backends); do
        confined sh -c "$probe" "$OUTSIDE"
        plain=$(field .stdout)
        confined --explain sh -c "$probe" "$OUTSIDE"
        [[ $(field .stdout) == "$plain" && $plain != *decoy* ]]
    done
}

@test "ordinary programs cause no denials" {
    sbx --explain sh -ec 'ls -l / >/dev/null; mkdir -p ~/.cache/x; mktemp; echo >/dev/stdout
        python3 -c "import json, socket; socket.getfqdn()"; node -e 1; git init -q .; git status -s'
    expect '.success and .denials == []'
}

@test "denials come as events, and the list is bounded" {
    (cd "$OUTSIDE" && touch {1..100})
    run "$SBXRUN" --events --explain cat "$OUTSIDE"/{1..100}
    expect -s '(map(select(.event == "denial")) | length) == 64 and (last.denials | length) == 64'
}

@test "--explain recommends no flag that hands over a key" {
    mkdir "$HOME/.ssh"
    echo decoy >"$HOME/.ssh/key"
    sbx --explain cat "$HOME/.ssh/key" "$HOME/.ssh/absent"
    expect '.denials | length == 1 and (.[0].hint | startswith("not shared, and may hold secrets"))'
}

@test "a hint to write where the host takes programs or settings from says what that undoes" {
    local warning='the host runs or obeys what is here, so writing to it would undo the sandbox'
    # Nothing is written, even if the file should open.
    local open='true 2>/dev/null >>"$0"'
    mkdir "$HOME/notes"
    touch "$HOME/.profile" "$HOME/notes/today"
    for BACKEND in $(backends); do
        confined --explain sh -c "$open" /etc/shells
        denied file /etc/shells "$warning; to allow it anyway: --rw /etc/shells"
        confined --explain --ro "$HOME/.profile" sh -c "$open" "$HOME/.profile"
        denied file "$HOME/.profile" "$warning; to allow it anyway: --rw $HOME/.profile"
        confined --explain sh -c "$open" "$HOME/notes/today"
        denied file "$HOME/notes/today" "--rw $HOME/notes/today"
    done
    need_landlock
    sbx --backend landlock --unset-env LD_PRELOAD --explain sh -c "$open" "$HOME/.bashrc"
    denied file "$HOME/.bashrc" "$warning; to allow it anyway: --rw $HOME"
}
