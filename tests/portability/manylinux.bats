# The build against glibc 2.28, and its wheel on a host that has that glibc, Python 3.9, a static
# BusyBox and nothing else. `make test-manylinux` runs this file.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034

load ../helpers
load ../api

setup_file() {
    export ROOT=$BATS_FILE_TMPDIR/root WHEELS=$BATS_FILE_TMPDIR/wheels
    local python=$REPO/build/manylinux/python
    make -s -C "$REPO" wheel-manylinux WHEEL_DIRECTORY="$WHEELS"
    [[ -x $python/bin/pip ]] || micromamba create --quiet --yes --prefix "$python" \
        --relocate-prefix /opt/python --channel conda-forge python=3.9 pip

    mkdir -p "$ROOT"/{usr/bin,opt,etc}
    cp -a "$REPO/build/manylinux/sysroot/lib64/" "$ROOT/usr/lib64"
    cp -a "$python" "$ROOT/opt/python"
    ln -s usr/{bin,lib64} "$ROOT"
    cp /bin/busybox "$ROOT/usr/bin"
    /bin/busybox --list | grep -vx busybox | xargs -I{} ln -s busybox "$ROOT/usr/bin/{}"
    start_api
    cp "$INTERNET"/{hosts,resolv.conf,nsswitch.conf} "$ROOT/etc"
    # As on Red Hat's systems, whose settings have options that other builds of OpenSSL reject.
    install -D "$INTERNET/root.crt" "$ROOT/etc/pki/tls/certs/ca-bundle.crt"
    printf '%s\n' openssl_conf=init config_diagnostics=1 '[init]' alg_section=evp '[evp]' \
        rh-allow-sha1-signatures=yes | install -D /dev/stdin "$ROOT/etc/ssl/openssl.cnf"
    chmod -R a+rX "$ROOT"
    chmod a+x "$BATS_RUN_TMPDIR"
    (cd "$BATS_FILE_TMPDIR" && WORK=$PWD && join_internet && old_host pip install --no-index \
        --disable-pip-version-check --find-links /wheels sbxrun)
}

teardown_file() {
    stop_api
}

setup() {
    setup_scratch
    join_internet
}

# Runs a command there, as an ordinary user, with the small internet as its only network.
old_host() {
    local as=()
    if ((EUID == 0)); then
        chown -R 4242:4242 "$ROOT" "$WORK"
        as=(setpriv --reuid=4242 --regid=4242 --clear-groups)
    fi
    "${ONLINE[@]}" "${as[@]}" bwrap --bind "$ROOT" / --dev /dev --bind /proc /proc --tmpfs /tmp \
        --ro-bind "$WHEELS" /wheels --bind "$WORK" /work --chdir /work --clearenv \
        --setenv PATH /opt/python/bin:/usr/bin --setenv HOME /tmp "$@"
}

sbx() {
    run --separate-stderr old_host sbxrun "$@"
}

@test "the host has glibc 2.28, and the wheel has every library in the table, with its licence" {
    local package=$ROOT/opt/python/lib/python3.9/site-packages/sbxrun soname
    [[ $(old_host python -c 'import os; print(os.confstr("CS_GNU_LIBC_VERSION"))') == 'glibc 2.28' ]]
    [[ $(ls "$WHEELS") == sbxrun-*-py3-none-manylinux_2_28_$(uname -m).whl ]]
    for soname in libcap-ng.so.0 $("$REPO/tools/dlopen-sonames" "$package/bin/sbxrun"); do
        [[ -s $package/lib/$soname.copyright && ! -e $ROOT/lib64/$soname ]]
        run -0 old_host /lib64/ld-2.28.so --library-path "${package#"$ROOT"}/lib" --list \
            "${package#"$ROOT"}/lib/$soname"
        [[ $output != *'not found'* ]]
    done
}

@test "both backends confine a command, with a policy file and a filter of its own" {
    echo '{"env": ["A=set"], "deny_syscall": ["uname"]}' >policy.json
    echo decoy-text >"$ROOT/decoy"
    for BACKEND in $(backends); do
        confined --policy policy.json sh -c 'echo $A $(uname) $(cat /decoy); kill -SEGV $$'
        expect '.stdout == "set\n" and .signal == "SIGSEGV"'
    done
}

# Before 2.34, glibc loads its name services as libraries, inside the confined look-up helper.
@test "--allow-host reaches names from the hosts file and from DNS, and no others" {
    sbx --allow-host allowed.test --allow-host dns.test sh -c \
        'for host in allowed dns other; do wget -qO- http://$host.test/; done'
    expect '[.stdout | scan("hello from")] | length == 2'
    denied other.test:80 '--allow-host other.test'
}

@test "--credential opens TLS with the wheel's OpenSSL, and trusts the host's roots" {
    run --separate-stderr old_host env TOKEN="$DECOY" sbxrun --allow-host allowed.test \
        --credential TOKEN@allowed.test --ro /opt/python /opt/python/bin/python -c '
import os, sys, urllib.request as web
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
print(web.urlopen(web.Request(sys.argv[1], headers=headers)).read().decode().strip())' "$API/private"
    printed welcome
}

@test "the Python package scripts a shell, and keeps changes in a layer" {
    run -0 old_host python -c '
import sbxrun
with sbxrun.Sandbox() as box:
    box.shell(["echo", "hello"]).expect("hel+o")
print(sbxrun.run("echo a >new", dry_run=True).check().raw["changes"])'
    [[ $output == *new* && ! -e new ]]
}
