# The build with Debian 13's compilers and libraries, from the packages that tools/setup would install
# there. Warnings are errors. `make test-debian13` runs this file.

load ../helpers

setup_file() {
    export BUILDS=build/portability
    export ROOT=$REPO/$BUILDS/debian13
    # shellcheck disable=SC2046
    "$REPO/tools/debian-root" trixie "$ROOT" bash clang coreutils dash grep mawk sed \
        $(sed 's/[#|].*//' "$REPO/tools/packages-build.txt")
    # The packages' own scripts would make these.
    ln -sf mawk "$ROOT/usr/bin/awk"
    ln -sf gcc "$ROOT/usr/bin/cc"
}

# build NAME ARGUMENT...: what it makes also runs outside that root, with the root's libraries.
build() {
    local libraries=$ROOT/usr/lib/x86_64-linux-gnu
    bwrap --dev-bind / / --ro-bind "$ROOT/usr" /usr make -s -j"$(nproc)" -C "$REPO" \
        BUILD="$BUILDS/$1" BINARY="$BUILDS/$1/sbxrun" "${@:2}" \
        LDFLAGS="-Wl,--dynamic-linker=$libraries/ld-linux-x86-64.so.2,--disable-new-dtags,-rpath,$libraries"
    SBXRUN=$REPO/$BUILDS/$1/sbxrun
}

@test "gcc builds it with llhttp, which passes the tests of the proxy" {
    build gcc CC=gcc all "$BUILDS/gcc/tests/unit/network_test"
    "$REPO/tools/dlopen-sonames" "$SBXRUN" | grep '^libllhttp\.'
    "$REPO/$BUILDS/gcc/tests/unit/network_test"
    env -i PATH="$PATH" SBXRUN="$SBXRUN" "$REPO/tests/run" --as caller --tags '!once' network
}

# Unlike gcc's, clang's warnings do not depend on optimization.
@test "clang builds it" {
    build clang CC=clang CFLAGS=-O0 HARDENING=-fPIE
    works hello echo hello
}
