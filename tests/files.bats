#!/usr/bin/env bats
# The workdir and the flags that grant, hide and move files.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

# bats test_tags=vm
@test "the workdir is the caller's directory, and what is made there is the caller's" {
    works "$WORK" sh -c 'mkdir -p made && echo text >made/file && pwd -P'
    [[ $(stat -c %u:%g made made/file | sort -u) == "$(id -u):$(id -g)" ]]
}

@test "the caller's private files in the workdir can be used" {
    chmod 700 .
    (umask 077 && echo text >private)
    works text sh -c 'touch private && cat private'
}

@test "the umask is the caller's" {
    umask 027
    works 0027 sh -c umask
}

@test "a workdir with an awkward name works" {
    mkdir $'a b,c:d\\e"\n\xff'
    cd $'a b,c:d\\e"\n\xff'
    works "" touch made
    [[ -e made ]]
}

@test "--workdir chooses another, and the caller's is then closed" {
    echo text >here
    works "$OUTSIDE" --workdir ../outside sh -c '! cat "$0" && touch made && pwd' "$WORK/here"
    [[ -e $OUTSIDE/made ]]
}

@test "the home directory, those above it, /tmp and system directories need an explicit --workdir" {
    echo text >"$HOME/notes"
    for BACKEND in $(backends); do
        for directory in "$HOME" "$SCRATCH" / /tmp /usr /etc; do
            cd "$directory"
            confined sh -c 'ls -A; ! cat "$0"' "$HOME/notes"
            printed ""
            expect 'any(.warnings[]; contains("--workdir"))'
        done
    done
    cd "$HOME"
    works text --workdir . cat notes
}

@test "a caller's directory that has been removed gives a result" {
    rmdir "$WORK"
    sbx true
    expect '.success or (.exit_code == 125 and (.error | contains("directory")))'
}

@test "--ro and --rw grant a directory or a single file" {
    echo text | tee "$OUTSIDE/"{one,other} >/dev/null
    works text --ro ../outside/one sh -c 'cat ../outside/one; ! cat ../outside/other'
    works "" --rw ../outside/one sh -c 'echo new >../outside/one && ! cat ../outside/other'
    works "" --rw "$OUTSIDE" touch "$OUTSIDE/made"
    [[ $(<"$OUTSIDE/one") == new && -O $OUTSIDE/made ]]
}

@test "~ is the caller's home" {
    echo text >"$HOME/notes"
    # shellcheck disable=SC2088
    works text --ro '~/notes' cat "$HOME/notes"
}

@test "a grant through the caller's own symlink works by both names" {
    echo text >"$OUTSIDE/file"
    ln -s outside "$SCRATCH/link"
    works $'text\ntext' --ro "$SCRATCH/link" cat "$SCRATCH/link/file" "$OUTSIDE/file"
}

@test "a grant of a missing path is refused, and nothing runs" {
    for flag in --ro --rw --workdir --rootfs --device; do
        sbx "$flag" "$OUTSIDE/missing" touch "$WORK/ran"
        expect '.status == "invalid_policy" and (.error | contains("outside/missing"))'
    done
    [[ ! -e ran ]]
}

@test "the most specific rule wins, in any order" {
    need_namespaces
    mkdir -p t/w/p
    echo text | tee t/secret t/w/readable >/dev/null
    rules=("--hide t" "--ro t/w" "--rw t/w/p")
    for order in 012 021 102 120 201 210; do
        read -ra flags <<<"${rules[${order:0:1}]} ${rules[${order:1:1}]} ${rules[${order:2:1}]}"
        sbx "${flags[@]}" sh -c '! cat t/secret && ! touch t/w/no && cat t/w/readable &&
            touch "t/w/p/$0"' "$order"
        printed text
        [[ -e t/w/p/$order ]]
    done
}

@test "--hide hides a file, which cannot be uncovered or replaced" {
    need_namespaces
    mkdir config
    echo decoy-text >config/.env
    sbx --hide config/.env sh -c 'cat config/.env; ln config/.env link; mv config/.env moved
        rm -f config/.env; echo new >config/.env; cat link moved; mv config renamed; cat renamed/.env'
    expect '.status == "exited" and (.stdout | contains("decoy-text") | not)'
    [[ $(<config/.env) == decoy-text ]]
}

@test "--hide of a missing path leaves no placeholder" {
    need_namespaces
    sbx --hide .env --hide deep/er/secret true
    expect .success
    [[ -z $(ls -A) ]]
}

@test "--hide works beneath a read-only grant" {
    mkdir "$OUTSIDE/secret"
    echo text | tee "$OUTSIDE/"{open,secret/file} >/dev/null
    works text --ro "$OUTSIDE" --hide "$OUTSIDE/secret" sh -c 'cat "$0/open"; ! cat "$0/secret/file"' \
        "$OUTSIDE"
}

@test "--ro on the workdir makes it read-only, as the strict preset does" {
    echo text >file
    works text --ro . sh -c '! touch made && cat file'
    works text --preset strict sh -c '! touch made && cat file'
    mkdir out
    works "" --preset strict --rw out touch out/made
}

@test "--bind, --ro-bind and --workdir-at put things elsewhere" {
    need_namespaces
    echo text >"$OUTSIDE/file"
    sbx --workdir-at /project --bind "$OUTSIDE" /data/rw --ro-bind "$OUTSIDE/file" /etc/hosts sh -c \
        'pwd; cat /etc/hosts; ! touch /etc/hosts && touch /data/rw/made here && ! test -e "$0"' "$WORK"
    printed $'/project\ntext'
    [[ -e $OUTSIDE/made && -e here ]]
}

@test "--tmpfs gives an empty directory that is thrown away" {
    need_namespaces
    mkdir build
    touch build/old
    sbx --tmpfs "$WORK/build" --tmpfs /scratch sh -c 'touch build/new /scratch/new && ls build'
    printed new
    [[ $(ls build) == old ]]
}

@test "a mount at a new place in the workdir leaves no placeholder" {
    need_namespaces
    sbx --tmpfs "$WORK/new/place" touch new/place/file
    expect '.success or (.exit_code == 125 and (.error | contains("new")))'
    [[ -z $(ls -A) ]]
}

@test "/tmp and /dev/shm are private to each run" {
    need_namespaces
    name=sbxrun-test-$$-$RANDOM
    for _ in 1 2; do
        sbx mkdir "/tmp/$name" "/dev/shm/$name"
        expect .success
    done
    [[ ! -e /tmp/$name && ! -e /dev/shm/$name ]]
}

@test "the root, the system directories and /dev are read-only" {
    works "" sh -c 'for directory in / /usr /etc /dev; do ! mktemp -u -p $directory | xargs mkdir || exit; done'
}

@test "/dev is minimal, and --device adds to it" {
    need_namespaces
    sbx find /dev/ -type b -o -type c
    expect '.stdout | split("\n") - ["", "/dev/null", "/dev/zero", "/dev/full", "/dev/random",
        "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/pts/ptmx"] == []'
    for device in /dev/fuse /dev/net/tun /dev/kmsg; do
        [[ -c $device ]] || continue
        sbx --device "$device" test -c "$device"
        expect .success
    done
}

@test "--rootfs runs in another tree, and leaves it unchanged" {
    need_namespaces
    root=$SCRATCH/root
    mkdir -p "$root/etc"
    echo other >"$root/etc/marker"
    # shellcheck disable=SC2046
    cp --parents -L /usr/bin/cat $(ldd /usr/bin/cat | grep -o '/[^ ]*') "$root"
    before=$(find "$root" | sort)
    echo mine >file
    sbx --rootfs "$root" /usr/bin/cat /etc/marker file
    printed $'other\nmine'
    sbx --rootfs "$root" /usr/bin/ls
    expect '.status == "not_found"'
    [[ $(find "$root" | sort) == "$before" ]]
}

@test "the minimal preset reads the host's files, but not its credential stores" {
    mkdir -p ~/.ssh ~/.aws ~/.config/gh
    echo decoy-text | tee ~/.ssh/id_ed25519 ~/.aws/credentials ~/.config/gh/hosts.yml ~/.netrc >/dev/null
    echo text >~/notes
    works text --preset minimal sh -c 'cd "$0" && cat notes .ssh/* .aws/* .config/gh/* .netrc
        echo changed >notes; true' "$HOME"
    [[ $(<~/notes) == text ]]
}

@test "--net host sees a resolv.conf that links into /run, and nothing else there" {
    need_namespaces
    # A private copy of the host's layout, as systemd-resolved makes it.
    mkdir "$SCRATCH/etc"
    cp /etc/{passwd,group,hosts,ld.so.cache} "$SCRATCH/etc"
    ln -s ../run/resolve/stub.conf "$SCRATCH/etc/resolv.conf"
    private=(unshare --mount)
    ((EUID == 0)) || private+=(--map-current-user --keep-caps)
    run --separate-stderr "${private[@]}" sh -ec 'mount -n -t tmpfs none /run; mount -n --bind "$0" /etc
        mkdir /run/resolve; echo "nameserver 192.0.2.1" >/run/resolve/stub.conf
        echo decoy-text | tee /run/other /run/resolve/other >/dev/null
        exec setpriv --inh-caps -all --ambient-caps -all "$@"' "$SCRATCH/etc" \
        "$SBXRUN" --net host cat /etc/resolv.conf /run/other /run/resolve/other
    expect '.stdout == "nameserver 192.0.2.1\n"'
}

@test "a new place can be made in a system directory, or in a --rootfs that lacks the workdir" {
    need_namespaces
    echo mine >file
    sbx --ro-bind file /usr/local/sbxrun-test/file sh -c 'cat /usr/local/sbxrun-test/file
        ls -d /usr/local/bin; ! touch /usr/local/new'
    printed $'mine\n/usr/local/bin'
    root=$SCRATCH/root
    mkdir -p "$root/home/other"
    echo theirs >"$root/home/other/file"
    # shellcheck disable=SC2046
    cp --parents -L /usr/bin/cat $(ldd /usr/bin/cat | grep -o '/[^ ]*') "$root"
    sbx --rootfs "$root" --workdir-at /home/me/project /usr/bin/cat file /home/other/file
    printed $'mine\ntheirs'
    [[ ! -e $root/home/me && ! -e /usr/local/sbxrun-test ]]
}

@test "making a new place uncovers nothing around it" {
    need_namespaces
    mkdir -p ~/.ssh ~/.config/gh
    echo decoy-text | tee ~/.ssh/key ~/.config/gh/hosts.yml >/dev/null
    echo text >~/.config/plain
    sbx --preset minimal --tmpfs ~/.ssh/new --tmpfs ~/.config/new \
        sh -c 'cat ~/.ssh/key ~/.config/gh/hosts.yml ~/.config/plain'
    expect '.stdout == "text\n"'
}

@test "--rw / opens what the minimal preset only shows, unless --ro / is there too" {
    need_namespaces
    [[ $OUTSIDE != /tmp/* ]] || skip "the scratch space is in /tmp, which stays private"
    mkdir "$HOME/.ssh"
    echo decoy-text >"$HOME/.ssh/key"
    sbx --preset minimal --rw / --ro / touch "$OUTSIDE/new"
    expect '.exit_code == 1'
    sbx --preset minimal --rw / sh -c 'touch "$0" && ! cat ~/.ssh/key' "$OUTSIDE/new"
    printed ""
    [[ -O $OUTSIDE/new ]]
}
