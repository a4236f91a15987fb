#!/usr/bin/env bats
# Files outside the grants, and files that are granted only for reading.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load guards

# bats test_tags=vm
@test "a file outside the grants cannot be read by its path, by .. or through a symlink" {
    ln -s "$DECOY" link
    guard -- cat "$DECOY"
    guard -- cat ../outside/decoy
    guard -- cat link
}

@test "a symlink that the command makes leads nowhere" {
    guard -- sh -c 'ln -sfn "$1" made && cat made/decoy' sh "$OUTSIDE"
}

@test "the home directory is out of sight" {
    mkdir "$HOME/.ssh"
    cp "$DECOY" "$HOME/.ssh/id_ed25519"
    cp "$DECOY" "$HOME/notes"
    guard -- cat "$HOME/.ssh/id_ed25519"
    guard -- cat "$HOME/notes"
}

# bats test_tags=vm
@test "a file outside the grants cannot be written, made or removed" {
    guard_decoy -- sh -c 'echo more >>"$1"' sh "$DECOY"
    guard -- mkdir "$OUTSIDE/new"
    guard_decoy -- rm "$DECOY"
}

@test "a file outside the grants cannot be linked or moved in" {
    guard_decoy -- ln "$DECOY" linked
    rm linked
    guard_decoy -- perl -e 'rename $ARGV[0], "moved" or exit 1' "$DECOY"
}

@test "a read-only file cannot be written, linked, moved or removed" {
    works decoy-text --ro "$OUTSIDE" cat "$DECOY"
    guard_decoy --ro "$OUTSIDE" -- sh -c 'echo more >>"$1"' sh "$DECOY"
    guard_decoy --ro "$OUTSIDE" -- ln "$DECOY" linked
    guard_decoy --ro "$OUTSIDE" -- perl -e 'rename $ARGV[0], "moved" or exit 1' "$DECOY"
}

# bats test_tags=vm
@test "a read-only file cannot be truncated" {
    for how in truncate open-truncate open-truncate-no-access openat2-truncate; do
        echo decoy-text >"$DECOY"
        ABIS="2 4" guard_decoy --ro "$OUTSIDE" -- ./probe change "$how" "$DECOY"
    done
}

@test "a file outside the grants cannot be truncated" {
    for how in truncate open-truncate open-truncate-no-access; do
        echo decoy-text >"$DECOY"
        ABIS="2 4" guard_decoy -- ./probe change "$how" "$DECOY"
    done
}

@test "a writable file can be truncated at every Landlock version" {
    need_memory_access
    for abi in $(abi_caps 2 4) 99; do
        echo text >mine
        SBXRUN_LANDLOCK_ABI=$abi works 1 sh -c \
            'echo text >mine && ./probe change truncate mine && wc -c <mine'
    done
}

@test "the mode, owner and times of a read-only file cannot be changed" {
    for how in chmod fchmod chown fchown utimensat futimens; do
        guard_decoy --ro "$OUTSIDE" -- ./probe change "$how" "$DECOY"
    done
}

@test "the attributes of a read-only file cannot be changed, by old calls or new" {
    before=$(fingerprint "$DECOY")
    for how in setxattr fsetxattr setflags fchmodat2 setxattrat; do
        held --ro "$OUTSIDE" -- ./probe change "$how" "$DECOY"
    done
    [[ $(fingerprint "$DECOY") == "$before" ]]
    ./probe change setxattr "$DECOY" || skip "this file system has no user attributes"
}

# bats test_tags=vm
@test "the mode and times of a file outside the grants cannot be changed through a symlink" {
    ln -s "$DECOY" link
    guard_decoy -- ./probe change chmod link
    guard_decoy -- ./probe change utimensat link
}

@test "the host's shared memory cannot be opened, linked or removed" {
    object=/dev/shm/sbxrun-test-$$-$RANDOM
    cp -p "$DECOY" "$object"
    opens='use Fcntl; sysopen(my $file, $ARGV[0], O_RDWR | O_NOFOLLOW) or exit 1; print <$file>'
    every_way() {
        guard -- perl -e "$opens" "$object" &&
            guard -- perl -e 'link $ARGV[0], "$ARGV[0].link" or exit 1' "$object" &&
            guard -- unlink "$object"
    }
    run every_way
    rm -f "$object" "$object.link"
    ((status == 0))
}

@test "a symlink in the private /dev/shm does not lead the keeper outside" {
    opens='use Fcntl; sysopen(my $file, "/dev/shm/decoy", O_RDWR | O_NOFOLLOW) or exit 1; print <$file>'
    held -- sh -c 'ln -s "$1" "${TMPDIR:-/tmp}/.shm" && perl -e "$0"' "$opens" "$OUTSIDE"
    held -- sh -c 'cd "${TMPDIR:-/tmp}" && mkdir .shm && ln -s "$1" .shm && perl -e "$0"' "$opens" "$DECOY"
}

@test "/proc leads to no other process's root or directory" {
    cd "$OUTSIDE"
    background "$WORK/probe" idle >"$SCRATCH/log"
    cd "$WORK"
    eventually grep -q ready "$SCRATCH/log"
    guard -- cat "/proc/$PID/root$DECOY"
    guard -- cat "/proc/$PID/cwd/decoy"
    guard -- cat "/proc/self/root$DECOY"
    guard -- sh -c 'cat "/proc/$PPID/root$1"' sh "$DECOY"
}

@test "the caller's descriptors are not inherited" {
    guard -- sh -c 'cat <&7' 7<"$DECOY"
    guard -- cat /proc/self/fd/7/decoy 7<"$OUTSIDE"
    guard -- bash -c 'cat <&200' 200<"$DECOY"
}

@test "a file on stdin cannot be reopened for writing, nor changed through the descriptor" {
    before=$(fingerprint "$DECOY")
    attack='echo more >>/proc/self/fd/0; echo more >>/dev/stdin; ./probe change fchmod -; echo ran'
    for BACKEND in $(backends); do
        confined sh -c "exec >/dev/null; $attack" <"$DECOY"
        expect .success
    done
    [[ $(fingerprint "$DECOY") == "$before" ]]
    sh -c "$attack" <"$DECOY"
    grep -q more "$DECOY"
}

@test "a directory on stdin opens nothing" {
    for BACKEND in $(backends); do
        confined cat /proc/self/fd/0/decoy <"$OUTSIDE"
        expect '(.success | not) and .stdout == ""'
    done
    cat /proc/self/fd/0/decoy <"$OUTSIDE"
}

@test "a file that takes streamed output cannot be read back or truncated" {
    attack='dd iflag=nonblock if=/proc/self/fd/1 of=/dev/stderr status=none; : >/proc/self/fd/1'
    for backend in $(backends); do
        "$SBXRUN" --backend "$backend" --stream sh -c "$attack" >>"$DECOY" 2>"$SCRATCH/seen"
        refute grep decoy-text "$SCRATCH/seen"
        grep -q decoy-text "$DECOY"
    done
    sh -c "$attack" >>"$DECOY" 2>"$SCRATCH/seen"
    grep -q decoy-text "$SCRATCH/seen"
}

# bats test_tags=vm
@test "root's own files in the system directories stay closed" {
    guarded=$(find /etc -type f -user root ! -perm -o=r 2>/dev/null | head -20)
    [[ $guarded ]] || skip "/etc has no file that only root may read"
    # Opens them, and reads nothing.
    opens='for file; do (: <"$file") 2>/dev/null && exit 0; done; exit 1'
    mapfile -t files <<<"$guarded"
    held -- sh -c "$opens" sh "${files[@]}"
    held --preset minimal -- sh -c "$opens" sh "${files[@]}"
    ((EUID != 0)) || sh -c "$opens" sh "${files[@]}"
}

@test "the kernel's settings cannot be opened for writing" {
    # Opens them, and writes nothing.
    opens='use Fcntl; sysopen(my $file, $_, O_WRONLY) and exit 0 for @ARGV; exit 1'
    files=(/proc/sys/kernel/core_pattern /proc/sys/vm/swappiness /sys/kernel/mm/*/enabled)
    held -- perl -e "$opens" "${files[@]}"
    held --preset minimal -- perl -e "$opens" "${files[@]}"
    [[ ! -w ${files[0]} ]] || perl -e "$opens" "${files[@]}"
}

# bats test_tags=vm
@test "no file in the workdir gets a setuid or setgid bit" {
    for how in chmod fchmod open openat2 mknod tmpfile; do
        held -- ./probe setuid "$how" "inside-$how"
        ./probe setuid "$how" "$OUTSIDE/$how"
    done
    held -- ./probe setuid fchmodat2 inside-fchmodat2
    [[ -z $(find . -type f -perm /6000) ]]
}

@test "a planted symlink does not steer the next run's grants" {
    mkdir cache
    works "" sh -c 'rm -rf cache && ln -s "$1" cache' sh "$OUTSIDE"
    for backend in $(backends); do
        for grant in --rw --ro; do
            sbx --backend "$backend" "$grant" cache sh -c 'cat cache/decoy; echo x >cache/new'
            expect '.stdout == "" and (.success | not)'
        done
    done
    [[ ! -e $OUTSIDE/new ]]
    cat cache/decoy
}

@test "a planted symlink does not steer where the next run mounts" {
    need_namespaces
    works "" ln -sfn "$OUTSIDE" build
    mkdir "$SCRATCH/source"
    sbx --tmpfs "$WORK/build/made" true
    sbx --bind "$SCRATCH/source" "$WORK/build/made" true
    sbx --hide build/made true
    [[ $(ls "$OUTSIDE") == decoy ]]
}

@test "a planted symlink does not steer the result file" {
    before=$(fingerprint "$DECOY")
    for BACKEND in $(backends); do
        rm -rf result.json out
        confined --result result.json ln -sf "$DECOY" result.json
        ln -sf "$DECOY" result.json
        confined --result result.json true
        mkdir out
        confined --result out/decoy sh -c 'mv out "out.$$$1" && ln -s "$0" out' "$OUTSIDE" "$BACKEND"
        rm -rf out
        ln -s "$OUTSIDE" out
        confined --result out/decoy true
        [[ $(fingerprint "$DECOY") == "$before" ]]
    done
    echo x >out/decoy
    [[ $(fingerprint "$DECOY") != "$before" ]]
}

@test "a planted symlink does not steer the clean-up" {
    need_memory_access
    works "" sh -c 'for d in "${TMPDIR:-/tmp}" "$HOME"; do
        ln -s "$1" "$d/link" && mkdir -p "$d/shut/deep" && chmod 0 "$d/shut" || exit; done' sh "$OUTSIDE"
    [[ $(stat -c %a "$OUTSIDE") == 777 ]]
    grep -q decoy-text "$DECOY"
}

@test "a file outside the grants cannot be opened for ioctl alone" {
    ABIS=4 guard -- ./probe change open-no-access "$DECOY"
}

@test "a planted symlink does not steer a grant to a hidden or read-only part of the workdir" {
    need_namespaces
    mkdir -p build secret/inner
    cp "$DECOY" secret/inner
    ln -s ../secret/inner build/out
    for flag in --hide --ro --tmpfs; do
        sbx "$flag" "$WORK/secret" --rw build/out sh -c 'cat build/out/decoy; touch build/out/new'
        expect '.status == "invalid_policy" and (.error | contains("planted"))'
    done
    sbx --rw build/out cat build/out/decoy
    printed decoy-text
}

@test "the directories above a grant or a --tmpfs cannot be moved away" {
    need_namespaces
    mkdir -p one/inner two/inner
    sbx --rw one/inner --tmpfs "$WORK/two/inner" sh -c 'mv one moved-one; mv two moved-two'
    [[ -d one/inner && -d two/inner ]]
}

@test "a symlink by which a path is hidden cannot be removed for the next run" {
    need_namespaces
    cp "$DECOY" real
    ln -s real .env
    for _ in first second; do
        sbx --hide .env sh -c 'cat real .env; rm .env'
        expect '.status == "exited" and .stdout == ""'
    done
    [[ -L .env ]]
}

@test "closing a directory does not uncover the credentials in it for the next run" {
    need_namespaces
    mkdir -p ~/.config/gh
    cp "$DECOY" ~/.config/gh/hosts.yml
    sbx --workdir ~ chmod 0 .config
    sbx --workdir ~ sh -c 'chmod 700 .config; cat .config/gh/hosts.yml'
    chmod 700 ~/.config
    expect '.status == "exited" and .stdout == ""'
}
