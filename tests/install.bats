# Every way to install sbxrun gives a program that works away from the checkout.
# bats file_tags=once

load helpers
load internet

# A repository of the checkout's files as they are now, committed or not.
setup_file() {
    export ORIGIN=$BATS_FILE_TMPDIR/origin
    export BATS_TEST_TIMEOUT=$((${BATS_TEST_TIMEOUT:-180} * 3))
    # These tests are about where files go, so the builds may as well be quick.
    export CFLAGS=-O0 CPPFLAGS=-w DEB_BUILD_OPTIONS=noopt
    git init -q "$ORIGIN"
    tar -C "$REPO" -c --exclude={.git,build,node_modules} . | tar -C "$ORIGIN" -x --no-same-owner
    git -C "$ORIGIN" add --all
    git -C "$ORIGIN" -c user.name=test -c user.email=test@example.org commit -qm test
}

teardown() {
    stop_internet
    stop_background
}

clone() {
    git clone -q "file://$ORIGIN" "$OUTSIDE/clone"
}

make_in_clone() {
    make -s -j"$(nproc)" -C "$OUTSIDE/clone" "$@"
}

# A policy file needs one of the libraries that are loaded on demand, and --deny-syscall another.
runs_a_sandbox() {
    echo '{"env": ["A=installed"], "deny_syscall": ["uname"]}' >policy.json
    SBXRUN=$1 sbx --policy policy.json printenv A
    printed installed
}

# Prints the one file that a pattern matched.
only() {
    (($# == 1)) && [[ -e $1 ]] && echo "$1"
}

# Prints the sonames in the table of src/util/library.h, as the compiler expands them.
table_sonames() {
    cc -D_GNU_SOURCE -I "$REPO/src" -I "$REPO/build" -o "$SCRATCH/table" -x c - \
        "$REPO/src/util/error.c" <<'END'
#include "util/library.c"
#include <stdio.h>
#define PRINT(id, soname, ...) puts(soname);
int main(void) { LIBRARIES(PRINT) }
END
    "$SCRATCH/table" | sort
}

# Prints the path of the file that this machine has for a soname.
system_library() {
    realpath -e "$(cc -print-file-name="$1")"
}

# Builds a wheel by way of the source distribution, once for this file, and installs it in a venv.
install_wheel() {
    local dist=$BATS_FILE_TMPDIR/dist
    if [[ ! -d $dist ]]; then
        clone
        (cd "$OUTSIDE/clone/python" && python3 -m build --no-isolation --outdir "$dist" >&2)
        rm -rf "$OUTSIDE/clone"
    fi
    python3 -m venv --without-pip "$OUTSIDE/venv"
    python3 -m pip --python "$OUTSIDE/venv/bin/python" install --no-index \
        "$(only "$dist"/sbxrun-*-py3-none-linux_*.whl)"
}

# Follows the README's first block in the clone, with one quick test standing for all of them.
# Nothing is fetched, and sudo gives no rights.
follow_the_readme() {
    local fake_bin=$SCRATCH/bin script
    script=$(sed -n 's/^\$ //p' "$REPO/README.md")
    mkdir -p "$fake_bin" "$OUTSIDE/clone/tests/mcp/node_modules"
    touch "$OUTSIDE/clone/tests/mcp/node_modules/.package-lock.json"
    ln -s /usr/bin/env "$fake_bin/sudo"
    ln -s /usr/bin/false "$fake_bin/apt-get"
    run -0 env -i -C "$OUTSIDE/clone" HOME="$HOME" PATH="$fake_bin:$PATH" CFLAGS="$CFLAGS" \
        CPPFLAGS="$CPPFLAGS" TESTS='--as caller --filter version policy' PREFIX="$1" bash -ec "$script"
    [[ $output == *'"stdout":"hello\n"'*'1 passed, 0 failed'* && -x $1/bin/sbxrun ]]
}

@test "make install from a clone puts everything under PREFIX, and uninstall takes only that" {
    local prefix="$OUTSIDE/a prefix" file
    clone
    follow_the_readme "$prefix"
    [[ -z $(git -C "$OUTSIDE/clone" status --porcelain) ]]

    make_in_clone install PREFIX=/opt/x DESTDIR="$OUTSIDE/stage"
    [[ $(ls "$OUTSIDE/stage") == opt && -x $OUTSIDE/stage/opt/x/bin/sbxrun ]]
    make_in_clone uninstall PREFIX=/opt/x DESTDIR="$OUTSIDE/stage"
    [[ -z $(find "$OUTSIDE/stage" ! -type d) ]]

    mv "$OUTSIDE/clone" "$OUTSIDE/moved"
    runs_a_sandbox "$prefix/bin/sbxrun"
    for file in man/man1/sbxrun.1 man/man5/sbxrun-policy.5 sbxrun/apparmor/sbxrun \
        doc/sbxrun/docs/install.md doc/sbxrun/examples/policies/grading.json; do
        [[ -s $prefix/share/$file ]]
    done
    [[ -x $prefix/share/doc/sbxrun/examples/run.sh ]]
    diff <("$prefix/bin/sbxrun" --print-schema) "$prefix/share/sbxrun/policy.schema.json"
    bash -n "$prefix/share/bash-completion/completions/sbxrun"
    zsh -n "$prefix/share/zsh/site-functions/_sbxrun"
    fish -n "$prefix/share/fish/vendor_completions.d/sbxrun.fish"

    touch "$prefix/share/doc/sbxrun/mine"
    make -s -C "$OUTSIDE/moved" uninstall PREFIX="$prefix"
    [[ $(find "$prefix" ! -type d) == "$prefix/share/doc/sbxrun/mine" ]]
}

@test "the program's ELF notes follow the dlopen metadata specification, and list the table" {
    objcopy -O binary --only-section=.note.dlopen "$SBXRUN" notes
    python3 - >notes.json <<'END'
import struct
notes = open("notes", "rb").read()
while notes:
    owner_size, size, kind, owner = struct.unpack_from("=III4s", notes)
    assert (owner_size, kind, owner) == (4, 0x407C0C0A, b"FDO\0")
    end = 16 + (size + 3) // 4 * 4
    assert len(notes) >= end and set(notes[16 + size - 1:end]) == {0}
    print(notes[16:16 + size - 1].decode())
    notes = notes[end:]
END
    output=$(jq -s add notes.json)
    expect 'length > 0 and all(.feature and .description and .priority == "recommended")'
    diff <(table_sonames) <(jq -r '.[].soname[]' <<<"$output" | sort)
    diff <(table_sonames) <("$REPO/tools/dlopen-sonames" "$SBXRUN")
    readelf --wide --sections "$SBXRUN" | grep -E '\.note\.dlopen +NOTE .* A +0 +0 +4$'
    refute "$REPO/tools/dlopen-sonames" /usr/bin/true

    # No library can be loaded without a row in the table. src/preload/library runs in the command.
    [[ $(cd "$REPO" && grep -rlE --exclude-dir=library '\bdlm?open\(' -- *.c src) == src/util/library.c ]]
}

@test "the tarball builds a Debian package that passes lintian and runs" {
    local deb version soname
    version=$("$SBXRUN" --version | grep -o '[0-9][0-9.]*' | head -n 1)
    clone
    make_in_clone deb
    deb=$(only "$OUTSIDE/clone/dist/sbxrun_${version}_"*.deb)
    [[ -s $OUTSIDE/clone/dist/sbxrun-$version.tar.gz ]]
    lintian --fail-on error,warning "$deb"

    # It depends on the packages of the linked libraries and of the table's, and on no other.
    for soname in libc.so.6 libcap-ng.so.0 $(table_sonames); do
        dpkg-query -S "*/$soname" | grep -F "/$(cc -dumpmachine)/" | cut -d : -f 1
    done | sort -u >expected
    dpkg-deb -f "$deb" Depends | tr , '\n' | awk '{print $1}' | sort | diff expected -

    dpkg-deb -x "$deb" "$OUTSIDE/root"
    rm -rf "$OUTSIDE/clone"
    runs_a_sandbox "$OUTSIDE/root/usr/bin/sbxrun"
    [[ -z $(find "$OUTSIDE/root" -perm /6000) ]]
}

@test "a wheel, built from the source distribution, brings the program and its libraries" {
    local loaded soname
    install_wheel
    runs_a_sandbox "$OUTSIDE/venv/bin/sbxrun"
    only "$OUTSIDE"/venv/lib/*/site-packages/sbxrun/py.typed
    for soname in libcap-ng.so.0 $(table_sonames); do
        only "$OUTSIDE"/venv/lib/*/site-packages/sbxrun/lib/"$soname"
    done

    LD_DEBUG=libs LD_DEBUG_OUTPUT=$OUTSIDE/loader "$OUTSIDE/venv/bin/python" -c '
import sbxrun
with sbxrun.Sandbox(deny_syscall=["uname"]) as box:
    box.shell(["echo", "hello"]).expect("hel+o")'
    loaded=$(grep -hE 'calling init: .*lib(cjson|seccomp|pcre2|cap-ng)' "$OUTSIDE"/loader.*)
    echo "$loaded"
    [[ $loaded == *libcjson* && $loaded == *libseccomp* && $loaded == *libpcre2* ]]
    refute grep -v "$OUTSIDE/venv" <<<"$loaded"
}

# The proxy is executed afresh, without the caller's environment, and has to find the library too.
@test "a wheel runs --allow-host on a machine without the HTTP parser" {
    local parser
    parser=$(table_sonames | grep http)
    need_namespaces
    install_wheel
    start_internet
    join_internet
    ONLINE+=(unshare --mount)
    ((EUID == 0)) || ONLINE+=(--user --map-current-user --keep-caps)
    # shellcheck disable=SC2016
    ONLINE+=(sh -c 'mount --no-mtab --bind /dev/null "$0" && exec "$@"'
        "$(system_library "$parser")" setpriv --inh-caps=-all --ambient-caps=-all
        env -i PATH="$PATH" HOME="$HOME")

    sbx --allow-host allowed.test curl -sS allowed.test
    # shellcheck disable=SC2016
    expect --arg parser "$parser" '.success == false and (.error | contains($parser))'
    SBXRUN=$OUTSIDE/venv/bin/sbxrun sbx --allow-host allowed.test curl -sSi allowed.test
    expect '.success and (.stdout | contains("Via: 1.") and contains("hello from 192.0.2.10"))'
}

@test "pip installs the package from a git URL" {
    python3 -m pip install --no-build-isolation --no-index --target "$OUTSIDE/site" \
        "git+file://$ORIGIN#subdirectory=python"
    run -0 env PYTHONPATH="$OUTSIDE/site" python3 -c '
import sbxrun
print(sbxrun.binary_path(), sbxrun.run_code("print(6 * 7)", "python").stdout)'
    [[ $output == "$OUTSIDE/site/sbxrun/bin/sbxrun 42" ]]
}
