#!/usr/bin/env bats
# Caches under the landlock backend, which keeps a mirror of each. The parity suite has real tools.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154

load helpers
load caches

setup() {
    setup_scratch
    need_landlock
    unset "${!XDG_CACHE@}" "${!XDG_STATE@}" "${!XDG_DATA@}" "${!GO@}" "${!CARGO@}" "${!CCACHE@}" \
        "${!npm_config@}" "${!NPM_CONFIG@}" "${!PIP_@}" "${!UV_@}" "${!GRADLE@}"
    mkdir -p ~/.cache/pip/a .git
    touch requirements.txt
    echo host >~/.cache/pip/a/small
    head -c 100K /dev/zero >~/.cache/pip/a/large
}

# The library is left out, so that only Landlock and the links are at work.
mirrored() {
    dev --backend landlock --unset-env LD_PRELOAD --env "REAL=$HOME" "$@"
}

@test "the host's content shows, writes last for the project, and the host's cache never changes" {
    before=$(snapshot ~/.cache)
    mirrored 'cd ~/.cache/pip/a; echo own >>small; echo new >new; chmod 600 new; wc -c <large
        echo other >~/.cache/other'
    printed 102400
    expect 'all(.warnings[]; test("cache") | not)'
    mirrored 'cd ~/.cache/pip/a; cat small new ~/.cache/other
        for attack in "echo >>large" "chmod 777 large" "touch -c large" "truncate -s 0 large" \
            "ln -L large hard" "echo >$REAL/.cache/pip/a/small" "touch $REAL/.cache/pip/planted"; do
            if sh -c "$attack"; then echo "$attack"; fi; done; rm large'
    printed $'host\nown\nnew\nother'
    [ "$(snapshot ~/.cache)" = "$before" ]
    mkdir -p "$OUTSIDE/.git"
    touch "$OUTSIDE/setup.py"
    cd "$OUTSIDE"
    mirrored 'ls ~/.cache ~/.cache/pip/a | xargs; cat ~/.cache/pip/a/small; ! ls $REAL/.local/state/sbxrun/caches/*/mirrors'
    expect '.success and (.stdout | test("^[^ ]*: pip [^ ]*: large small\nhost\n$"))'
}

@test "what the host adds, replaces or removes reaches the next run" {
    mirrored true
    mkdir ~/.cache/pip/b
    echo added >~/.cache/pip/b/file
    sed -i s/host/replaced/ ~/.cache/pip/a/small
    touch -d '+1 minute' ~/.cache/pip/a/small
    rm ~/.cache/pip/a/large
    mirrored 'cd ~/.cache/pip; cat b/file a/small; echo own >a/large; cat a/large'
    printed $'added\nreplaced\nown'
}

@test "a cache is filled only for a project that uses its tool" {
    rm requirements.txt
    mirrored 'ls ~/.cache/pip'
    printed ''
    mkdir backend
    touch backend/pyproject.toml
    mirrored 'ls ~/.cache/pip'
    printed a
}

@test "tokens in ~/.cache, in a named cache and in a cache's settings are not copied or shown" {
    mkdir -p ~/.cache/{unknown,huggingface/hub} ~/.cargo/registry ~/.ccache
    touch Makefile
    echo decoy-text | tee ~/.cache/{unknown,huggingface}/token >~/.cargo/credentials.toml
    echo 'remote_storage = http://me:decoy-text@cache.test' >~/.ccache/ccache.conf
    mirrored --cache ~/.cargo '! grep -Rs decoy-text ~/ $REAL/.cache/*/token $REAL/.cargo/* $REAL/.ccache/*'
    printed ''
    refute grep -R decoy-text ~/.local/state
}

@test "a symlink that a command leaves in its mirror leads no copy to the host" {
    mkdir "$OUTSIDE/decoy" "$WORK/.git/hooks"
    for place in pip/a pip; do
        for target in "$OUTSIDE/decoy" "$WORK/.git/hooks"; do
            mirrored "rm -r ~/.cache/$place; ln -s $target ~/.cache/$place"
            expect .success
            touch ~/.cache/pip/{,a/}"new-$RANDOM"
            mirrored 'echo ran'
            printed ran
            [ -z "$(ls -A "$target")" ]
        done
    done
}

@test "--cache works for any directory, and only in the runs that name it" {
    echo host >"$OUTSIDE/file"
    sbx --backend landlock --cache "$OUTSIDE" sh -ec 'echo own >>"$0/file"' "$OUTSIDE"
    sbx --backend landlock --cache "$OUTSIDE" cat "$OUTSIDE/file"
    printed $'host\nown'
    [[ $(<"$OUTSIDE/file") == host ]]
    copy=$(echo ~/.local/state/sbxrun/caches/*/mirrors"$OUTSIDE/file")
    [ -f "$copy" ]
    mirrored "! cat $copy && ! chmod 777 $copy"
    printed ''
    sbx --backend landlock --cache "$WORK/cache" true
    expect '.error | test("cannot protect .* in a writable grant")'
}

@test "variables that move a cache lead to its mirror" {
    mkdir -p "$OUTSIDE"/{pip,npm/_cacache}
    touch package.json
    echo moved | tee "$OUTSIDE/pip/file" >"$OUTSIDE/npm/_cacache/file"
    PIP_CACHE_DIR=$OUTSIDE/pip npm_config_cache=$OUTSIDE/npm mirrored \
        'cat $PIP_CACHE_DIR/file ${npm_config_cache:-~/.npm}/_cacache/file; touch $PIP_CACHE_DIR/new'
    printed $'moved\nmoved'
    [ ! -e "$OUTSIDE/pip/new" ]
}

@test "a grant in a cache outranks the mirror" {
    mkdir ~/.cache/browsers
    echo granted >~/.cache/browsers/file
    mirrored --ro ~/.cache/browsers 'cat ~/.cache/browsers/file ~/.cache/pip/a/small; touch ~/.cache/uv/kept'
    printed $'granted\nhost'
    mirrored --rw ~/.cache/pip 'touch ~/.cache/pip/new; ls ~/.cache/uv'
    printed kept
    [ -e ~/.cache/pip/new ]
    mirrored --rw ~/.cache/pip/a 'touch ~/.cache/pip/a/new'
    expect '.success and any(.warnings[]; test("cache of pip is not kept"))'
    [ -e ~/.cache/pip/a/new ]
}

@test "a run that hides a part of a cache gets no earlier copy of it" {
    mirrored true
    mirrored --hide ~/.cache/pip/a/small '! cat ~/.cache/pip/a/small $REAL/.cache/pip/a/small'
    printed ''
    expect 'any(.warnings[]; test("nothing cached is kept.*--hide"))'
    sbx --backend landlock --cache ~/.cache/pip --hide ~/.cache/pip/a true
    expect '.error | test("--cache.*cannot apply --hide")'
}

@test "nor a copy that --cache left in ~/.cache, or whose original is gone" {
    mkdir ~/.cache/tool
    echo decoy-text | tee ~/.cache/tool/token >~/.cache/pip/a/key.pem
    mirrored --hide ~/.cache/tool 'cat ~/.cache/pip/a/small'
    printed host
    mirrored --cache ~/.cache/tool true
    mirrored --hide ~/.cache/tool '! cat ~/.cache/tool/token'
    printed ''
    rm ~/.cache/pip/a/key.pem
    for rule in key.pem '*.pem'; do
        mirrored --hide ~/.cache/pip/a/"$rule" '! cat ~/.cache/pip/a/key.pem'
        printed ''
    done
}

@test "a program that resolves links by itself reaches a large file, and can still replace it" {
    dev --backend landlock --timeout 60 'large=~/.cache/pip/a/large
        wc -c <"$(realpath $large)"; real=$(node -p "fs.realpathSync(\"$large\")"); wc -c <"$real"
        cp -a "$(dirname "$real")" copied; cmp copied/large $large; rm -f "$real"; echo own >"$real"; cat $large'
    printed $'102400\n102400\nown'
    [[ $(wc -c <~/.cache/pip/a/large) == 102400 ]]
}

@test "an index is copied, unless it is very large" {
    truncate -s 1M ~/.cache/pip/a/index.db
    truncate -s 257M ~/.cache/pip/a/model.bin
    mirrored 'cd ~/.cache/pip/a; stat -c %F index.db model.bin'
    printed $'regular file\nsymbolic link'
}

@test "first runs at the same time all get their caches" {
    for _ in 1 2 3 4 5; do
        "$SBXRUN" --clear-cache >/dev/null
        seq 6 | xargs -P6 -I{} "$SBXRUN" --backend landlock --preset dev true >>results
    done
    jq -se 'length == 30 and all(.success and all(.warnings[]; test("cache") | not))' results
}

@test "a store with mirrors is listed and cleared" {
    mirrored 'echo own >~/.cache/new'
    sbx --list-caches
    expect --arg project "$WORK" '.[0].project == $project and .[0].size_bytes > 0'
    sbx --clear-cache
    mirrored '[ ! -e ~/.cache/new ]'
    expect .success
    [ -s ~/.cache/pip/a/large ]
}
