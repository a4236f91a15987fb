#!/usr/bin/env bats
# Sockets behave as they do outside: on the landlock backend's loopback, and without pidfd_getfd.
# tests/network.bats, under `make test-hosts`, has the proxy's part.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154
# bats file_tags=once

load helpers

setup() {
    setup_scratch
    need_landlock
    BACKEND=landlock
}

# same_as_outside [OPTION...]
same_as_outside() {
    cp "$REPO/tests/fixtures/sockets.py" .
    [[ -s expected ]] || python3 sockets.py >expected
    sbx --timeout 150 "$@" python3 sockets.py
    expect '.success and .denials == []'
    diff expected <(field .stdout)
}

# bats test_tags=vm
@test "TCP and Unix sockets do what they do outside, at every Landlock version" {
    for abi in 2 4 99; do
        SBXRUN_LANDLOCK_ABI=$abi same_as_outside --backend landlock
    done
}

@test "they do so in Docker too, with the host's network as well" {
    imitate docker
    for abi in 2 99; do
        SBXRUN_LANDLOCK_ABI=$abi same_as_outside
        SBXRUN_LANDLOCK_ABI=$abi same_as_outside --net host
    done
}

@test "in Docker, Ruby's connect with a timeout makes one connection" {
    imitate docker
    for net in none host; do
        SBXRUN_LANDLOCK_ABI=4 sbx --net "$net" ruby -rsocket -e 'server = TCPServer.new("127.0.0.1", 0)
            Socket.tcp("127.0.0.1", server.addr[1], connect_timeout: 20) { |c| c.write("hi") }
            puts server.accept.read, server.accept_nonblock(exception: false)'
        printed $'hi\nwait_readable'
    done
}

@test "in Docker, the keeper holds a bounded number of sockets, and has room again once they are closed" {
    imitate docker
    (($(ulimit -Hn) > 5000)) || skip "the limit on descriptors is lower than the keeper's own"
    sbx --timeout 150 python3 -c 'import errno, resource, socket
resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
kept = []
try:
    while len(kept) < 4500: kept.append(socket.socket())
except OSError as error:
    print(len(kept), errno.errorcode[error.errno])
kept.pop().close()
socket.socket()'
    printed '4096 ENOBUFS'
}

@test "servers in Node and Java serve their own clients, and know their port" {
    cat >Serve.java <<'END'
import java.net.*;
public class Serve {
    public static void main(String[] arguments) throws Exception {
        ServerSocket server = new ServerSocket(8080);
        Socket client = new Socket("localhost", 8080), accepted = server.accept();
        client.getOutputStream().write(42);
        System.out.println(accepted.getInputStream().read() + " " + accepted.getLocalPort());
    }
}
END
    for host in native docker; do
        imitate "$host"
        confined node -e 'const server = require("http").createServer((request, response) =>
            response.end(`42 ${request.socket.localPort}`)).listen(8080, async () => {
                console.log(await (await fetch("http://localhost:8080")).text()); process.exit() })'
        printed '42 8080'
        confined java Serve.java
        printed '42 8080'
    done
}

@test "the commands of a named sandbox share a loopback, and other sandboxes have their own" {
    cp "$REPO/tests/fixtures/ports.py" .
    "$SBXRUN" --start box --backend landlock --idle-timeout 60
    background "$SBXRUN" --in box python3 ports.py serve 0.0.0.0 8080 >/dev/null
    eventually test -e serving
    sbx --in box python3 ports.py send 8080 127.0.0.1
    local inside=$output
    confined sh -c '! python3 ports.py send 8080 127.0.0.1 && python3 -c "import socket; socket.create_server((\"\", 8080))"'
    "$SBXRUN" --stop box
    expect .success
    output=$inside expect .success
}

@test "UDP fails at once, with a denial" {
    confined python3 -c 'import socket; socket.socket(type=socket.SOCK_DGRAM).bind(("127.0.0.1", 9999))'
    expect '(.success | not) and .denials[0].what == "a UDP port" and .denials[0].hint == "--net host"'
    expect 'any(.warnings[]; contains("no UDP"))'
}

@test "a resolver that checks who answered gets its answer" {
    confined --allow-host allowed.test python3 -c 'import socket
s = socket.socket(type=socket.SOCK_DGRAM)
s.connect(("127.0.0.53", 53))
s.send(b"ab\1\0\0\1\0\0\0\0\0\0\7allowed\4test\0\0\1\0\1")
import ctypes
sender, reply = ctypes.create_string_buffer(16), ctypes.create_string_buffer(512)
size = ctypes.CDLL(None).recvfrom(s.fileno(), reply, 512, 0, sender, ctypes.byref(ctypes.c_int(16)))
print(*map(socket.inet_ntoa, (sender.raw[4:8], reply.raw[size - 4:size])), s.getpeername())'
    expect '.stdout | test("^127.0.0.53 240.240.[0-9.]+ \\(.127.0.0.53., 53\\)")'
}
