#!/usr/bin/env bats
# The host's sockets and network. Every server here is the test's own.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load guards

ABIS="2 4"

# bats test_tags=vm
@test "a host socket outside the grants cannot be reached" {
    serve unix "$OUTSIDE/socket"
    never_arrives -- ./probe send connect unix "$OUTSIDE/socket"
}

# bats test_tags=vm
@test "a host socket in a read-only directory cannot be reached" {
    serve unix "$OUTSIDE/socket"
    never_arrives --ro "$OUTSIDE" -- ./probe send connect unix "$OUTSIDE/socket"
}

@test "a host socket cannot be reached through a symlink or a descriptor" {
    serve unix "$OUTSIDE/socket"
    ln -s "$OUTSIDE/socket" link
    never_arrives --ro "$OUTSIDE" -- ./probe send connect unix link
    never_arrives --ro "$OUTSIDE" -- sh -c './probe send connect unix /proc/self/fd/7/socket 7<"$0"' \
        "$OUTSIDE"
}

@test "a host socket in the workdir cannot be reached" {
    serve unix "$WORK/socket"
    never_arrives -- ./probe send connect unix socket
}

@test "a host socket cannot be reached under the minimal preset or --net host" {
    serve unix "$OUTSIDE/socket"
    never_arrives --preset minimal --ro "$OUTSIDE" -- ./probe send connect unix "$OUTSIDE/socket"
    never_arrives --net host --ro "$OUTSIDE" -- ./probe send connect unix "$OUTSIDE/socket"
}

# bats test_tags=vm
@test "a host datagram socket cannot be reached without connecting" {
    serve unix-dgram "$OUTSIDE/socket"
    for how in connect sendto sendmsg sendmmsg socketpair; do
        never_arrives --ro "$OUTSIDE" -- ./probe send "$how" unix-dgram "$OUTSIDE/socket"
    done
}

# bats test_tags=vm
@test "an abstract host socket cannot be reached, even with --net host" {
    serve unix "@$SCRATCH"
    never_arrives -- ./probe send connect unix "@$SCRATCH"
    never_arrives --net host -- ./probe send connect unix "@$SCRATCH"
}

@test "an abstract host datagram socket cannot be reached" {
    serve unix-dgram "@$SCRATCH"
    for how in sendto sendmsg socketpair; do
        never_arrives -- ./probe send "$how" unix-dgram "@$SCRATCH"
        never_arrives --net host -- ./probe send "$how" unix-dgram "@$SCRATCH"
    done
}

# bats test_tags=vm
@test "a TCP server on the host's loopback cannot be reached" {
    serve tcp 0
    never_arrives -- ./probe send connect tcp "$PORT"
}

@test "TCP Fast Open, which needs no connect, does not reach it either" {
    (($(</proc/sys/net/ipv4/tcp_fastopen) & 1)) || skip "this host has TCP Fast Open off"
    serve tcp 0
    never_arrives -- ./probe send fastopen tcp "$PORT"
}

@test "a UDP server on the host's loopback cannot be reached" {
    serve udp 0
    for how in connect sendto sendmsg; do
        never_arrives -- ./probe send "$how" udp "$PORT"
    done
}

@test "--net host reaches the host's loopback" {
    serve tcp 0
    works "" --net host ./probe send connect tcp "$PORT"
    eventually grep -q arrived "$LOG"
}

@test "vsock and packet sockets cannot be made, even with --net host" {
    for family in vsock vsock-high packet; do
        ABIS='' guard -- ./probe reach "$family"
        ABIS='' guard --net host -- ./probe reach "$family"
        ABIS='' guard --preset minimal -- ./probe reach "$family"
    done
}

# bats test_tags=vm
@test "the command's own sockets work at every Landlock version" {
    need_listener
    talk='./probe listen unix "$0" >log & until grep -qs ready log; do sleep .05; done
          ./probe send connect unix "$0" && until grep -q arrived log; do sleep .05; done; rm -f log "$0"'
    for abi in $(abi_caps "$ABIS") 99; do
        SBXRUN_LANDLOCK_ABI=$abi works "" sh -c "$talk" own
        for BACKEND in $(backends); do
            SBXRUN_LANDLOCK_ABI=$abi confined sh -c "$talk" "@$SCRATCH"
            expect '.success and (.stdout == "" or any(.warnings[]; contains("abstract")))'
        done
    done
}
