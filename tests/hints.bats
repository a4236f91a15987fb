#!/usr/bin/env bats
# One hint for what mattered, and none for the rest. Whatever runs outside has no network.
# shellcheck disable=SC2016,SC2034,SC2317

load helpers
load hints

setup() {
    setup_scratch
    unset "${!XDG_CACHE@}" "${!XDG_STATE@}" "${!XDG_CONFIG@}" "${!GO@}" "${!CARGO@}" \
        "${!npm_config@}" "${!NPM_CONFIG@}"
}

teardown() {
    chmod -R u+rwX "$SCRATCH"
}

outside() {
    unshare --map-current-user --net env -i HOME="$HOME" PATH="$PATH" LANG=C sh -ec "$1"
}

# Asserts that the dev preset is the one hint, with and without --explain.
needs_dev() {
    BACKEND=namespaces
    mended --timeout 2m "$@"
    [[ $HINT == "--preset dev" ]]
    mended --timeout 2m --explain "$@"
    [[ $HINT == "--preset dev" ]]
}

# bats test_tags=once
@test "go build, with its modules on the host" {
    need_namespaces
    proxy=$OUTSIDE/example.test/lib/@v
    mkdir -p "$proxy"
    echo 'module example.test/lib' >"$proxy/v1.0.0.mod"
    echo '{"Version": "v1.0.0"}' >"$proxy/v1.0.0.info"
    python3 -c 'import sys, zipfile
with zipfile.ZipFile(sys.argv[1], "w") as z: z.writestr("example.test/lib@v1.0.0/lib.go", "package lib")' "$proxy/v1.0.0.zip"
    printf 'module app\ngo 1.18\nrequire example.test/lib v1.0.0\n' >go.mod
    echo 'package app; import _ "example.test/lib"' >app.go
    outside "GOPROXY=file://$OUTSIDE GOSUMDB=off go build -mod=mod -modcacherw"
    needs_dev go build
    if have_landlock; then
        BACKEND=landlock mended go build
        [[ $HINT == "--preset dev" ]]
    fi
    echo 'package app; mistake' >app.go
    sbx go vet ./app.go
    expect '.success == false and .denials == []'
}

# bats test_tags=once
@test "npm ci --offline, with its packages on the host" {
    need_namespaces
    mkdir "$OUTSIDE/package"
    echo '{"name": "lib", "version": "1.0.0"}' >"$OUTSIDE/package/package.json"
    tar -C "$OUTSIDE" -czf "$OUTSIDE/lib.tgz" package
    echo '{"dependencies": {"lib": "1.0.0"}}' >package.json
    jq -n --arg sum "sha512-$(openssl dgst -sha512 -binary "$OUTSIDE/lib.tgz" | base64 -w0)" '
        {lockfileVersion: 3, packages: {"": {dependencies: {lib: "1.0.0"}}, "node_modules/lib":
        {version: "1.0.0", resolved: "https://registry.test/lib.tgz", integrity: $sum}}}' >package-lock.json
    sbx npm ci --offline --no-audit
    expect '.success == false and .denials == []'
    outside "npm cache add --offline $OUTSIDE/lib.tgz"
    needs_dev npm ci --offline --no-audit
}

# bats test_tags=once
@test "cargo build --offline, with a git dependency on the host" {
    need_namespaces
    outside "cd $OUTSIDE; cargo init -q --lib --name dep; git add .
        git -c user.name=Test -c user.email=test@example.test commit -qm dep"
    outside "cargo init -q --lib --vcs none --name app
        echo 'dep = {git = \"file://$OUTSIDE\"}' >>Cargo.toml; cargo fetch"
    needs_dev cargo build --offline
}

# bats test_tags=once
@test "mvn -o, with a parent project on the host" {
    need_namespaces
    id='<groupId>test.example</groupId><artifactId>parent</artifactId><version>1</version>'
    model='<modelVersion>4.0.0</modelVersion><packaging>pom</packaging>'
    mkdir -p ~/.m2/repository/test/example/parent/1
    echo "<project>$model$id</project>" >~/.m2/repository/test/example/parent/1/parent-1.pom
    echo "<project>$model<parent>$id</parent><artifactId>app</artifactId></project>" >pom.xml
    BACKEND=namespaces mended --timeout 2m --env MAVEN_OPTS="-Duser.home=$HOME" mvn -o -q validate
    [[ $HINT == "--preset dev" ]]
}

# bats test_tags=once
@test "pre-commit, with its hook on the host" {
    need_namespaces
    git init -q . && git init -q "$OUTSIDE/hooks"
    echo '[{id: greet, name: greet, entry: echo, language: system}]' >"$OUTSIDE/hooks/.pre-commit-hooks.yaml"
    outside "cd $OUTSIDE/hooks; git add .
        git -c user.name=Test -c user.email=test@example.test commit -qm hooks; git tag v1"
    echo "repos: [{repo: '$OUTSIDE/hooks', rev: v1, hooks: [{id: greet}]}]" >.pre-commit-config.yaml
    git add .
    outside 'pre-commit install-hooks'
    rm -rf "$OUTSIDE/hooks"
    needs_dev pre-commit run --all-files
}

@test "Yarn's message for a missing package is not taken for Maven's" {
    need_namespaces
    mkdir -p ~/.m2/repository/a ~/.cache/yarn/v6
    sbx sh -c 'echo "error Can'"'"'t make a request in offline mode (url)" >&2; false'
    expect '[.denials[].what] == [env.HOME + "/.cache/yarn"]'
}

# bats test_tags=once
@test "a passing npm run is refused nothing" {
    echo '{"scripts": {"check": "true"}}' >package.json
    mkdir -p ~/.npm/_logs
    touch ~/.npm/_update-notifier-last-checked
    for BACKEND in $(backends); do
        confined --explain npm run check
        expect '.success and .denials == []'
    done
}

@test "a cache is one hint, which is left out if the command did without" {
    mkdir -p ~/.m2/repository/{a,b}
    touch ~/.m2/repository/{a,b}/jar pom.xml
    each_backend mended --explain sh -c 'cd; ls .m2 && cat .m2/repository/a/jar || cat .m2/repository/b/jar'
    for BACKEND in $(backends); do
        confined --explain sh -c 'test -e ~/.m2; test -e ~/.m2/repository/a/jar; true'
        expect '.success and .denials == []'
        confined --explain sh -c 'test -e ~/.m2; true'
        expect '.success and .denials == []'
    done
    need_namespaces
    sbx --explain sh -c 'cat ~/.m2/repository/a/jar; true'
    expect '.success and [.denials[].hint] == ["--preset dev"]'
    BACKEND=namespaces mended --preset strict --explain cat ~/.m2/repository/{a,b}/jar
    [[ $HINT == "--cache $HOME/.m2/repository" ]]
}

@test "a file in the home directory is found through HOME" {
    echo decoy >~/notes
    each_backend mended --explain sh -c 'cat ~/notes'
    [[ $HINT == "--ro $HOME/notes" ]]
}

@test "changing or removing a file that the host lacks too is no denial" {
    check() {
        confined --explain "$@" perl -e 'for (@ARGV) { open F, "+<", $_; unlink; chmod 0600, $_; rmdir }' \
            "/tmp/missing-$$.lock" "$OUTSIDE/missing.lock"
        expect '.success and .denials == []'
    }
    each_backend check
    each_backend check --ro "$OUTSIDE"
}

@test "a 32-bit program is named as such, also behind a shell" {
    [[ $(uname -m) == x86_64 ]] || skip "this processor has no i386 call table"
    echo '.globl _start; _start: mov $1, %eax; xor %ebx, %ebx; int $0x80' | as --32 -o old.o
    ld -m elf_i386 -o old old.o
    ./old || skip "this kernel has no i386 call table"
    for BACKEND in $(backends); do
        confined ./old
        expect '.signal == "SIGSYS" and (.error | contains("32-bit programs do not run"))'
        for line in './old; exit $?' './old; true'; do
            confined sh -c "$line"
            expect 'any(.warnings[]; contains("32-bit programs do not run"))'
        done
    done
}
