#!/usr/bin/env bats
# --cache, and the caches of the dev preset: what a command sees, and what it cannot reach.
# shellcheck disable=SC2016,SC2034

load helpers
load caches

# bats test_tags=vm
@test "the host's cache is read, writes last between runs, and the host's files never change" {
    mkdir -p "$OUTSIDE/a b,c:d/dir"
    cache=$OUTSIDE/'a b,c:d'
    for name in edited removed dir/file; do echo host >"$cache/$name"; done
    before=$(snapshot "$OUTSIDE")
    sbx --cache "$cache" sh -ec 'cd "$0"; echo more >>edited; rm removed; echo new >new
        chmod 0 dir/file; perl -e "rename q(dir), q(moved) or die"' "$cache"
    expect '.success and .warnings == []'
    for _ in 1 2; do
        sbx --cache "$cache" sh -ec 'cd "$0"; echo * moved/*; cat edited new; touch new' "$cache"
        printed $'edited moved new moved/file\nhost\nmore\nnew'
    done
    [ "$(snapshot "$OUTSIDE")" = "$before" ]
}

# bats test_tags=vm
@test "dev keeps the tools' caches, present or absent, and shows nothing beside them" {
    mkdir -p ~/.cargo/registry ~/.m2/repository ~/.gradle/caches
    for file in .cargo/credentials.toml .m2/settings.xml .gradle/gradle.properties notes; do
        echo decoy >~/$file
    done
    places='.cache/tool .cargo/registry .cargo/git go/pkg .npm/_cacache .m2/repository
        .gradle/caches .local/share/pnpm/store .yarn/berry'
    before=$(snapshot ~/.cache ~/.cargo ~/.m2 ~/.gradle)
    dev --env "places=$places" 'cd; for place in $places; do echo x >$place/new; done'
    expect '.success and .warnings == []'
    dev --env "places=$places" 'cd; for place in $places; do test -s $place/new; done
        test ! -e .ccache; cat .cache/tool/old; ! grep -rs decoy .'
    printed host
    [ "$(snapshot ~/.cache ~/.cargo ~/.m2 ~/.gradle)" = "$before" ]
    [ ! -e ~/go ]
    sbx sh -c 'ls -A ~/.cache/tool'
    expect '.stdout == ""'
}

@test "dev shows only the known parts of ~/.cache, and keeps what is written to the rest" {
    mkdir -p ~/.cache/{unknown/part,node/corepack,pip,huggingface}
    echo decoy | tee ~/.cache/{.token,unknown/token,node/token} >~/.cache/huggingface/other
    echo host | tee ~/.cache/{pip,node/corepack}/old >~/.cache/unknown/part/old
    before=$(snapshot ~/.cache)
    dev 'cd ~/.cache; echo $(ls -A . node); mkdir unknown; echo own | tee .token >unknown/new'
    printed '.: huggingface node pip tool node: corepack'
    dev 'cd ~/.cache; cat .token unknown/* pip/old node/corepack/old; ! grep -rs decoy .'
    printed $'own\nown\nhost\nhost'
    for flag in --cache --ro; do
        dev $flag ~/.cache/unknown/part 'cd ~/.cache; cat unknown/part/old; ! grep -rs decoy .'
        printed host
    done
    dev --ro ~/.cache/node/token --hide ~/.cache/unknown/token 'cd ~/.cache; grep -rs decoy . || true'
    printed ./node/token:decoy
    dev --ro ~ '! grep -rs decoy ~/.cache'
    printed ''
    dev --cache ~/.cache 'cat ~/.cache/unknown/token'
    printed decoy
    [ "$(snapshot ~/.cache)" = "$before" ]
    mv ~/.cache "$OUTSIDE/moved"
    XDG_CACHE_HOME=$OUTSIDE/moved dev 'cd $XDG_CACHE_HOME; cat pip/old; ! grep -rs decoy .'
    printed host
}

@test "a certificate and an ignore list in the unknown part of ~/.cache are passed on" {
    mkdir ~/.cache/other
    echo decoy >~/.cache/other/token
    printf -- '-----%s-----\n' 'BEGIN CERTIFICATE' 'END CERTIFICATE' 'BEGIN decoy' >~/.cache/other/ca.pem
    echo '*.local' >~/.cache/other/ignore
    git init -q .
    git config --global core.excludesFile ~/.cache/other/ignore
    SSL_CERT_FILE=~/.cache/other/ca.pem dev --allow-host example.test \
        'grep -c CERTIFICATE $SSL_CERT_FILE; git check-ignore a.local; ! grep -r decoy ~/.cache'
    printed $'2\na.local'
    dev 'test ! -e ~/.cache/other/ca.pem'
    expect .success
}

@test "a toolchain in ~/.cache still runs under dev" {
    mkdir -p ~/.cache/unknown/bin
    printf '#!/bin/sh\necho ran\n' >~/.cache/unknown/bin/program
    chmod +x ~/.cache/unknown/bin/program
    echo decoy >~/.cache/unknown/token
    PATH=~/.cache/unknown/bin:$PATH dev 'program; ! grep -rs decoy ~/.cache'
    printed ran
}

@test "a store is the whole checkout's, and no other project's" {
    mkdir -p deep/er nested/.git "$OUTSIDE/other"
    cd deep/er
    dev 'echo first >~/.cache/mark'
    cd "$WORK"
    dev 'cat ~/.cache/mark'
    printed first
    for other in nested "$OUTSIDE/other"; do
        dev --workdir "$other" 'ls ~/.cache'
        printed tool
    done
    cd "$SCRATCH"
    mv work gone
    mkdir work
    dev --workdir work 'ls ~/.cache'
    printed tool
}

@test "variables move the caches, and are passed on" {
    mkdir -p "$OUTSIDE"/{xdg/huggingface,cargo/registry}
    echo host >"$OUTSIDE/cargo/registry/old"
    echo decoy | tee "$OUTSIDE/xdg/huggingface/token" >"$OUTSIDE/cargo/credentials.toml"
    export XDG_CACHE_HOME=$OUTSIDE/xdg CARGO_HOME=$OUTSIDE/cargo GOCACHE=$OUTSIDE/absent/go
    export GOPATH=$OUTSIDE/one:$OUTSIDE/two CCACHE_DIR=$WORK/ccache
    before=$(snapshot "$OUTSIDE")
    dev 'mkdir $CCACHE_DIR; touch $CARGO_HOME/.lock
        touch $XDG_CACHE_HOME/a $CARGO_HOME/registry/a $GOCACHE/a ${GOPATH%:*}/pkg/a'
    expect '.success and .warnings == []'
    dev 'cat $XDG_CACHE_HOME/a $CARGO_HOME/registry/* $GOCACHE/a ${GOPATH%:*}/pkg/a
        ! grep -rs decoy $XDG_CACHE_HOME $CARGO_HOME'
    printed host
    [ "$(snapshot "$OUTSIDE")" = "$before" ]
    [ -d ccache ]
}

@test "npm's logs stay hidden when a variable names its cache, as under npm run" {
    for npm_config_cache in ~/.npm "$OUTSIDE/npm"; do
        export npm_config_cache
        mkdir -p "$npm_config_cache"/{_cacache,_logs}
        echo host >"$npm_config_cache/_cacache/old"
        echo decoy >"$npm_config_cache/_logs/debug.log"
        dev 'cd $npm_config_cache; mkdir -p _logs; grep -rh . .'
        printed host
    done
}

@test "the Maven that mvnw has fetched on the host is there" {
    mkdir -p ~/.m2/wrapper/dists
    echo host >~/.m2/wrapper/dists/maven
    dev 'cat ~/.m2/wrapper/dists/maven'
    printed host
}

@test "a variable that names the home directory does not share it" {
    echo decoy >~/notes
    XDG_CACHE_HOME=$HOME dev 'cat ~/notes'
    expect '.stdout == "" and (.warnings | any(test("holds more than a cache")))'
}

@test "a cache behind a symlink is kept, and its secrets stay hidden" {
    mv ~/.cache "$OUTSIDE/real"
    ln -s "$OUTSIDE/real" ~/.cache
    mkdir ~/.cache/huggingface
    echo decoy >~/.cache/huggingface/token
    dev 'echo new >~/.cache/new'
    dev 'cat ~/.cache/new ~/.cache/tool/old; ! grep -rs decoy ~/.cache/'
    printed $'new\nhost'
    [ ! -e ~/.cache/new ]
}

@test "a tool's cache that is a symlink out of ~/.cache is kept" {
    echo host >"$OUTSIDE/old"
    ln -s "$OUTSIDE" ~/.cache/go-build
    dev 'echo new >~/.cache/go-build/new'
    dev 'cat ~/.cache/go-build/*'
    printed $'new\nhost'
    [ "$(ls "$OUTSIDE")" = old ]
}

@test "a symlink that a command planted does not become a cache" {
    echo decoy >"$OUTSIDE/secret"
    ln -s "$OUTSIDE" build
    sbx --cache build cat build/secret
    expect '.status == "invalid_policy" and (.error | test("could have planted"))'
    GOCACHE=$WORK/build dev 'cat build/secret'
    expect '.stdout == "" and (.warnings | any(test("could have planted")))'
}

@test "secrets in a cache stay hidden, whatever an earlier run did, and when they come later" {
    mkdir -p ~/.cache/{huggingface,mozilla}
    echo decoy | tee ~/.cache/huggingface/token ~/.cache/mozilla/page >~/.cache/tool/private
    for attack in 'mv huggingface moved' 'rm -rf huggingface; ln -s moved huggingface' \
        'rm huggingface; mkdir -p huggingface mozilla'; do
        dev --hide ~/.cache/tool/private "cd ~/.cache; $attack; ! grep -rs decoy ."
        printed ''
    done
    hold late true '! grep -rs decoy ~/.cache/chromium'
    mkdir ~/.cache/chromium
    echo decoy >~/.cache/chromium/page
    release late
    printed ''
    dev --ro ~/.cache/huggingface/token 'cat ~/.cache/huggingface/token'
    printed decoy
}

@test "no sandbox reaches a store" {
    dev 'echo decoy >~/.cache/mark'
    grep -rq decoy "$STORES"
    cd "$OUTSIDE"
    for BACKEND in $(backends); do
        confined --ro ~ grep -rs decoy "$STORES"
        expect '.stdout == "" and .status == "exited"'
        confined --preset minimal grep -rs decoy "$STORES"
        expect '.stdout == "" and .status == "exited"'
    done
    for grant in --rw --cache; do
        sbx $grant ~ sh -c 'grep -rs decoy "$0"; mkdir -p "$0/planted"; mv ~/.local ~/aside' "$STORES"
        expect '.stdout == "" and .status == "exited"'
        [ -d "$STORES" ] && [ ! -e "$STORES/planted" ]
    done
    sbx --rw "$STORES" true
    expect '.error | test("must not reach the cache stores")'
}

@test "a command cannot plant a store before there is one" {
    sbx --rw ~ mkdir -p "$STORES/planted"
    expect '.status == "exited"'
    [ ! -e "$STORES/planted" ]
}

@test "the caller's own rules outrank the preset's caches" {
    dev --rw ~/.cache/tool 'echo through >~/.cache/tool/new'
    [ "$(<~/.cache/tool/new)" = through ]
    dev --ro ~/.cache '! touch ~/.cache/other'
    expect .success
    for flag in --hide --tmpfs; do
        dev $flag ~/.cache 'test ! -e ~/.cache/tool'
        printed ''
    done
}

@test "a cache in the workdir keeps its writes out of it" {
    mkdir target
    sbx --cache target sh -c 'echo built >target/out'
    sbx --cache target --workdir-at /project cat /project/target/out
    printed built
    [ ! -e target/out ]
}

@test "--dry-run and --cow read the store, and add nothing to it" {
    dev 'echo kept >~/.cache/mark'
    for flag in --dry-run "--cow=$OUTSIDE/layer"; do
        dev "$flag" 'cat ~/.cache/mark; echo dropped >~/.cache/mark; touch file'
        printed kept
        expect '[.changes[].path] == ["file"]'
    done
    dev 'cat ~/.cache/mark'
    printed kept
}

@test "a named sandbox and a batch use the store, and a request cannot add a cache" {
    sbx --preset dev --start box
    sbx --in box sh -c 'echo live >~/.cache/live'
    sbx --clear-cache
    expect '.error | test("a sandbox is using the store")'
    sbx --stop box
    mkdir -p nested/.git
    jq -nc --arg outside "$OUTSIDE" '
        {command: ["sh", "-c", "cat ~/.cache/live; echo batch >~/.cache/batch"]},
        {command: ["sh", "-c", "cat ~/.cache/batch"], workdir: "nested"},
        {command: ["sh", "-c", "cat ~/.cache/batch"], preset: "basic"},
        {command: ["true"], cache: [$outside]}' >requests
    sbx --preset dev --batch requests --jobs 1
    expect -s 'map(.stdout) == ["live\n", "batch\n", "", ""] and (.[3].error | test("widen"))'
}

@test "a request cannot uncover what a cache leaves out" {
    mkdir -p ~/.cache/{other,huggingface}
    echo decoy | tee ~/.cache/other/token >~/.cache/huggingface/token
    jq -nc --arg cache ~/.cache '{ro: [$cache + "/tool"]}, {ro: [$cache + "/*/token"]},
        {ro: [$cache + "/huggingface"]},
        {ro: [$cache + "/other"]}, {ro: [$cache]}, {ro: [$cache + "/huggingface/token"]},
        {ro: [$cache + "/other"], preset: "basic"}, {env: ["PATH=/bin:" + $cache + "/other"]}
        | .command = ["/bin/grep", "-rhs", ".", $cache]' >requests
    sbx --preset dev --batch requests --jobs 1
    expect -s '.[0].stdout == "host\n" and (.[1:] | length == 7 and all(.error | test("widen|matches nothing")))'
    rm -r ~/.cache/other
    sbx --cache ~/.cache --batch requests --jobs 1
    expect -s '.[0].stdout == "host\n" and all(.stdout | contains("decoy") | not)'
}

@test "--explain and --learn take a cache for what it is" {
    sbx --cache ~/.cache/tool --explain --learn "$OUTSIDE/policy.json" sh -c 'cd ~/.cache/tool; cp old new'
    expect '.success and .denials == []'
    sbx --policy "$OUTSIDE/policy.json" sh -c 'cd ~/.cache/tool; cp new newer'
    expect .success
    [ "$(ls ~/.cache/tool)" = old ]
}

@test "where no store can be made --cache is refused, and dev warns once" {
    touch "$OUTSIDE/file"
    export XDG_STATE_HOME=$OUTSIDE/file
    sbx --cache ~/.cache true
    expect '.status == "setup_failed" and (.error | test("--cache: .*set XDG_STATE_HOME"))'
    dev 'mkdir -p ~/.cache; touch ~/.cache/new'
    expect '.success and (.warnings | length == 1 and (.[0] | test("set XDG_STATE_HOME")))'
}

@test "mistakes name their cause" {
    sbx --cache ~/.cache/tool/old true
    expect '.error | test("is not a directory")'
    sbx --cache / true
    expect '.error | test("because of the mount at")'
    sbx --cache . true
    expect '.error | test("is the workdir")'
    sbx --cache absent true
    expect '.error | test("create it first")'
    sbx --clear-cache absent
    expect '.error | test("is no project")'
}
