#!/usr/bin/env bats
# Distributions whose files lie elsewhere than Debian's, on the roots of tests/fixtures/layout.
# shellcheck disable=SC2016,SC2034,SC2153,SC2154
# bats file_tags=once

load helpers

setup() {
    setup_scratch
    need_namespaces
    export SBXRUN
}

# on LAYOUT COMMAND...
on() {
    run --separate-stderr "$REPO/tests/fixtures/layout" "$1" "$OUTSIDE" "${@:2}"
}

# Asserts that a shell line prints a text, outside and under each backend and each of $PRESETS.
#     prints LAYOUT TEXT LINE [OPTION...]
prints() {
    local preset
    on "$1" sh -ec "$3"
    [[ $status == 0 && $output == "$2" ]]
    for BACKEND in $(backends); do
        for preset in ${PRESETS:-basic dev minimal strict}; do
            echo "backend $BACKEND, preset $preset"
            on "$1" /sbxrun --backend "$BACKEND" --preset "$preset" "${@:4}" sh -ec "$3"
            printed "$2"
        done
    done
}

@test "openSUSE: the certificates in /var/lib can be read" {
    prints opensuse $'certificate\ncertificate\ncertificate' \
        'cat /etc/ssl/ca-bundle.pem /etc/ssl/certs/*.pem /usr/java/cacerts'
}

@test "Silverblue: the programs in /usr/local and /opt run" {
    prints silverblue $'local-tool ran\nvendor-tool ran' 'local-tool; /opt/vendor/bin/vendor-tool'
}

@test "Silverblue: the home and the project are found by both their paths" {
    PRESETS='basic dev' prints silverblue $'Dev\nmade\nmade' '
        git config --file /home/dev/.gitconfig user.name
        echo made >/home/dev/app/file; cat file /var/home/dev/app/file'
}

@test "Silverblue: /usr/local, /opt and /home are read-only or private, as elsewhere" {
    for BACKEND in $(backends); do
        on silverblue /sbxrun --backend "$BACKEND" sh -c '! touch /usr/local/bin/new && ! touch /opt/new'
        expect .success
        for place in /usr/local/bin /opt /home /home/dev /mnt; do
            on silverblue env -C "$place" /sbxrun --backend "$BACKEND" true
            expect '.success and any(.warnings[]; test("is not shared"))'
        done
    done
}

@test "NixOS: the system's programs and certificates are found, also with no PATH of the caller's" {
    prints nixos certificate '/run/current-system/sw/bin/true; cat /etc/ssl/certs/ca-bundle.crt'
}

@test "NixOS: the programs of the user's profile run" {
    PRESETS='basic dev' prints nixos $'own-tool ran\nown-tool ran' 'own-tool; ~/.nix-profile/bin/own-tool'
}

@test "Arch: links within /usr and /etc, and the resolver in /run, are followed" {
    prints arch $'certificate\nnameserver 127.0.0.53' \
        '/sbin/true; /usr/sbin/true; cat /etc/ssl/cert.pem /etc/resolv.conf' --net host
}

@test "on every layout the rest of /var and /run, and the home, stay closed" {
    local read='cat /var/lib/service/secret /run/secrets/token /home/dev/.ssh/key | grep -c decoy'
    for layout in opensuse silverblue nixos arch; do
        on "$layout" sh -c "$read"
        [[ $output == 3 ]]
        for BACKEND in $(backends); do
            on "$layout" /sbxrun --backend "$BACKEND" --unset-env LD_PRELOAD sh -c "$read"
            expect '.stdout == "0\n"'
        done
    done
}

@test "a system link to a home or to all of /var shows nothing" {
    for BACKEND in $(backends); do
        for target in /var /home/dev; do
            on arch sh -c 'ln -s "$1" /usr/local; exec /sbxrun --backend "$2" --unset-env LD_PRELOAD \
                cat /usr/local/lib/service/secret /usr/local/.ssh/key' sh "$target" "$BACKEND"
            expect '.exit_code == 1 and .stdout == ""'
        done
    done
}
