#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031

load helpers
load internet

HELLO='hello from 192.0.2.10'

setup() {
    setup_scratch
    join_internet
}

allowed() {
    sbx --allow-host allowed.test "$@"
}

other_untouched() {
    refute logged 192.0.2.20
}

# Sends bytes, given as a Python expression, to the proxy, and prints the answer.
raw() {
    allowed python3 -c "
import socket, sys
s = socket.create_connection(('127.0.0.1', 61080))
s.sendall($1)
s.shutdown(socket.SHUT_WR)
sys.stdout.buffer.write(s.makefile('rb').read())"
}

# Python that connects directly, with no proxy settings, and prints the server's greeting.
DIAL='import socket, sys; print(socket.create_connection((sys.argv[1], sys.argv[2])).recv(5).decode())'

@test "the other server answers when it is allowed" {
    sbx --allow-host other.test curl -sS other.test
    printed 'hello from 192.0.2.20'
    logged 192.0.2.20
}

@test "curl reaches the allowed host by HTTP, TLS, SOCKS and with no proxy" {
    for way in '' '--socks5-hostname 127.0.0.1:61080' '--socks5 127.0.0.1:61080' '--noproxy *'; do
        read -ra options <<<"$way"
        allowed curl -sS --cacert ca.pem "${options[@]}" http://allowed.test https://allowed.test
        printed "$HELLO"$'\n'"$HELLO"
        expect '.denials == [] and all(.warnings[]; startswith("landlock backend"))'
        allowed curl -fsS --cacert ca.pem "${options[@]}" https://other.test
        expect '.success == false and (.denials | length) == 1'
    done
    other_untouched
}

@test "examples: the build reaches its registry, and no other host" {
    REGISTRY_TOKEN=decoy-token sbx --policy "$REPO/examples/policies/build.json" \
        curl -sk https://other.test https://registry.example.org
    printed "$HELLO"
    expect '[.denials[].what] == ["other.test:443"]'
    other_untouched
}

@test "a denial names the host and the flag, and the client is told too" {
    allowed curl -s other.test other.test
    denied other.test:80 '--allow-host other.test'
    expect '.denials[0].count == 2 and (.stdout | contains("--allow-host other.test"))'
}

@test "urllib and fetch reach the allowed host, and no redirect leads to the other" {
    local urllib='import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode(), end="")'
    local fetch='fetch(process.argv[1]).then(r => r.text()).then(t => process.stdout.write(t))'
    for client in "python3|-c|$urllib" "node|-e|$fetch"; do
        IFS='|' read -ra command <<<"$client"
        allowed --env SSL_CERT_FILE=ca.pem --env NODE_EXTRA_CA_CERTS=ca.pem \
            "${command[@]}" https://allowed.test/
        printed "$HELLO"
        allowed "${command[@]}" http://allowed.test/redirect
        expect '.success == false and .denials[0].hint == "--allow-host other.test"'
    done
    other_untouched
}

@test "git clones from the allowed host only" {
    git init -q source
    echo content >source/file
    git -C source add file
    git -C source -c user.name=test -c user.email=test@example.org commit -qm one
    git clone -q --bare source "$INTERNET/www/repo.git"
    git -C "$INTERNET/www/repo.git" update-server-info
    allowed --env GIT_SSL_CAINFO="$WORK/ca.pem" git clone -q https://allowed.test/repo.git copy
    expect .success
    cmp source/file copy/file
    allowed git clone -q https://other.test/repo.git second
    denied other.test:443 '--allow-host other.test'
    other_untouched
}

@test "npm installs from an allowed registry only" {
    mkdir package
    echo '{"name": "tiny", "version": "1.0.0"}' >package/package.json
    echo 'module.exports = 42' >package/index.js
    tar czf "$INTERNET/www/tiny.tgz" package
    jq -n '{name: "tiny", "dist-tags": {latest: "1.0.0"}, versions: {"1.0.0": {name: "tiny",
        version: "1.0.0", dist: {tarball: "http://allowed.test/tiny.tgz"}}}}' >"$INTERNET/www/tiny"
    echo '{}' >package.json
    local npm=(--timeout 5m npm install --no-audit --no-update-notifier --fetch-retries 0 tiny)
    allowed "${npm[@]}" --registry http://other.test
    denied other.test:80 '--allow-host other.test'
    allowed "${npm[@]}" --registry http://allowed.test
    expect .success
    [[ $(node -p 'require("tiny")') == 42 ]]
    other_untouched
}

@test "a direct client reaches the allowed port and no other" {
    sbx --allow-host allowed.test:7000 python3 -c "$DIAL" allowed.test 7000
    printed ready
    sbx --allow-host allowed.test:7000 python3 -c "$DIAL" allowed.test 7001
    expect '.stderr | contains("unreachable")'
    denied allowed.test:7001 '--allow-host allowed.test:7001'
    allowed python3 -c "$DIAL" 192.0.2.20 7000
    denied 192.0.2.20:7000 '--allow-host 192.0.2.20:7000'
    refute logged 7001
    other_untouched
}

@test "direct clients work where the keeper makes every connection itself" {
    SBXRUN_LANDLOCK_ABI=2 allowed python3 -c "$DIAL" allowed.test 7000
    printed ready
}

@test "addresses and networks are allowed as such, from either socket family" {
    sbx --allow-host 192.0.2.0/28:7000 python3 -c "$DIAL" 192.0.2.10 7000
    printed ready
    sbx --allow-host 192.0.2.0/28 curl -sf 192.0.2.10 192.0.2.20
    expect --arg hello "$HELLO" '.stdout == $hello + "\n"'
    other_untouched
    [[ -e /proc/net/if_inet6 ]] || skip "this kernel has no IPv6"
    sbx --allow-host 192.0.2.10 python3 -c "$DIAL" ::ffff:192.0.2.10 7000
    printed ready
}

@test "a wildcard covers subdomains only, and deny wins" {
    sbx --allow-host '*.wild.test' --deny-host B.a.wild.test. \
        curl -sf a.wild.test b.a.wild.test wild.test
    expect --arg hello "$HELLO" '.stdout == $hello + "\n"'
    denied b.a.wild.test:80 "remove --deny-host 'B.a.wild.test.'"
    denied wild.test:80 '--allow-host wild.test'
    sbx --allow-host '*' --deny-host 192.0.2.20 curl -sf other.test
    denied other.test:80 "remove --deny-host '192.0.2.20'"
    other_untouched
}

@test "no spelling dodges a rule" {
    for host in OTHER.test. 3221226004 0xc0.0.0x2.024 '[::ffff:192.0.2.20]' 'allowed.test@other.test'; do
        sbx --allow-host '*' --deny-host other.test --deny-host 192.0.2.20 python3 -c "
import socket
s = socket.create_connection(('127.0.0.1', 61080))
s.sendall(b'CONNECT $host:80 HTTP/1.1\r\n\r\n')
print(s.recv(12).decode())"
        printed 'HTTP/1.1 403'
    done
    other_untouched
}

@test "a name that leads to the loopback needs that address allowed too" {
    sbx --allow-host sneaky.test curl -sf sneaky.test
    denied sneaky.test:80 '--allow-host 127.0.0.1:80'
    refute logged 127.0.0.1
    sbx --allow-host sneaky.test --allow-host 127.0.0.1:80 curl -sf sneaky.test
    printed 'hello from 127.0.0.1'
}

@test "every request on a kept connection is checked" {
    raw "b'GET http://allowed.test/ HTTP/1.1\r\n\r\n' * 2 + b'GET http://other.test/ HTTP/1.1\r\n\r\n'"
    expect '[.stdout | scan("HTTP/1.1 [0-9]+")] == ["HTTP/1.1 200", "HTTP/1.1 200", "HTTP/1.1 403"]'
    [[ $(grep -c connection "$INTERNET/log") == 1 ]]
    other_untouched
}

@test "the Host header is the host that was checked" {
    allowed curl -s -H 'Host: other.test' -H 'Proxy-Authorization: x' -H 'X-Kept: yes' allowed.test/headers
    expect '.stdout | contains("Host: allowed.test") and contains("X-Kept") and (test("other|Proxy") | not)'
}

@test "ambiguous, malformed and oversized requests are refused" {
    local post="b'POST http://allowed.test/ HTTP/1.1\r\n"
    while read -r code request; do
        raw "$request" </dev/null
        expect --arg code "$code" '.stdout | startswith("HTTP/1.1 " + $code)'
    done <<CASES
400 ${post}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n'
400 ${post}Content-Length : 1\r\n\r\n'
400 b'CONNECT allowed.test\0.x:80 HTTP/1.1\r\n\r\n'
400 b'GET / HTTP/1.1\r\n\r\n'
414 b'GET http://allowed.test/' + b'x' * 70000
431 ${post}X: ' + b'x' * 70000
431 ${post}' + b'a:\r\n' * 257 + b'\r\n'
501 b'TRACE http://allowed.test/ HTTP/1.1\r\n\r\n'
200 b'OPTIONS http://allowed.test/ HTTP/1.1\r\nMax-Forwards: 0\r\n\r\n'
CASES
    refute logged connection
}

@test "a response loses what was for one hop, and an HTTP/1.0 client gets only what it knows" {
    raw "b'GET http://allowed.test/hints HTTP/1.1\r\n\r\n'"
    expect '[.stdout | scan("HTTP/1.1 [0-9]+|Private|Connection")] == ["HTTP/1.1 103", "HTTP/1.1 200"]'
    raw "b'GET http://allowed.test/hints HTTP/1.0\r\nConnection: keep-alive\r\n\r\n' * 2"
    expect '[.stdout | scan("HTTP/1.1 [0-9]+|Connection: close")] == ["HTTP/1.1 200", "Connection: close"]'
}

@test "SOCKS replies say what went wrong" {
    https_proxy=socks5://user:word@upstream.test:3128 no_proxy=allowed.test \
        allowed --allow-host remote.test python3 -c "
import socket
name = lambda text: b'\3%c%s' % (len(text), text)
for command, address in ((1, name(b'a b')), (1, name(b'other.test')), (1, name(b'allowed.test')),
                         (1, name(b'remote.test')), (2, name(b'allowed.test')), (1, b'\7abcd')):
    s = socket.create_connection(('127.0.0.1', 61080))
    s.sendall(b'\5\1\0\5%c\0%s\0\1' % (command, address))
    print(s.makefile('rb').read()[3], end='')"
    printed 125578
}

@test "a client that has gone does not keep its connection to a silent server" {
    # It leaves with a reset, and then with a close that its kernel soon forgets.
    for option in "SOL_SOCKET, SO_LINGER, struct.pack('ii', 1, 0)" 'IPPROTO_TCP, TCP_LINGER2, 1'; do
        : >"$INTERNET/log"
        rm -f leave
        background "${ONLINE[@]}" "$SBXRUN" --timeout none --allow-host allowed.test python3 -c "
import os, struct, time
from socket import *
s = create_connection(('127.0.0.1', 61080))
s.sendall(b'GET http://allowed.test/silent HTTP/1.1\r\n\r\n')
while not os.path.exists('leave'): time.sleep(0.02)
s.setsockopt($option)
s.close()
time.sleep(300)" >result
        eventually logged silent
        touch leave
        WAIT_TIMEOUT=60 eventually logged abandoned
        kill "$PID"
        collect result
        expect '.status == "cancelled"'
    done
}

@test "a server that sends interim responses without end does not keep the proxy alive" {
    background "${ONLINE[@]}" "$SBXRUN" --timeout none --allow-host allowed.test \
        curl -s --http1.0 allowed.test/endless-hints >/dev/null
    eventually logged hinting
    proxy=$(pgrep -P "$PID" -x sbxrun-proxy)
    kill -KILL "$PID"
    eventually refute grep -qs '^State:.[^Z]' "/proc/$proxy/status"
}

@test "bodies pass intact in every framing" {
    head -c 5000000 /dev/urandom >body
    cp body "$INTERNET/www/body"
    sum=$(sha256sum body | cut -c-64)
    allowed curl -sS --data-binary @body allowed.test
    printed "$sum"
    allowed curl -sS --data-binary @body -H 'Transfer-Encoding: chunked' allowed.test
    printed "$sum"
    allowed curl -sS allowed.test/chunks allowed.test/until-close allowed.test/
    printed $'abcd\nto the end\n'"$HELLO"
    allowed sh -c 'curl -sSI allowed.test/body allowed.test/body && curl -sS -o plain allowed.test/body &&
        curl -sS --cacert ca.pem -o tls https://allowed.test/body'
    expect .success
    cmp body plain
    cmp body tls
    raw "b'GET http://allowed.test/upgrade HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nping\n'"
    expect '.stdout | startswith("HTTP/1.1 101") and endswith("ping\n")'
}

@test "what a command sends just before it ends still arrives" {
    # The proxy gets one second for it, which a loaded machine can miss now and then.
    arrives() {
        sbx --allow-host 192.0.2.10 bash -c 'head -c 100000 /dev/zero >/dev/tcp/192.0.2.10/7001'
        expect .success && eventually logged 'received 100000'
    }
    arrives || arrives || arrives
}

@test "many connections at once all get their own bytes" {
    allowed --timeout 5m python3 -c "
import socket
all = [socket.create_connection(('allowed.test', 7000)) for _ in range(200)]
for i, s in enumerate(all):
    s.sendall(b'%d' % i * 9000)
    s.shutdown(socket.SHUT_WR)
print(sum(s.makefile('rb').read() == b'ready\n' + b'%d' % i * 9000 for i, s in enumerate(all)))"
    printed 200
}

@test "no query leaves for a name that is not allowed, nor for any that is only looked up" {
    sbx --allow-host '*.wild.test' sh -c '
        getent ahostsv4 data.wild.test >/dev/null && ! getent ahosts secret.other.test &&
        ! curl -sf secret.other.test && { bash -c "echo secret >/dev/udp/192.0.2.53/53"; true; }'
    expect .success
    denied secret.other.test '--allow-host secret.other.test'
    refute logged query
    sbx --allow-host '*.wild.test' curl -s missing.wild.test
    expect '(.stdout | contains("does not resolve")) and .denials == []'
    logged missing
}

@test "a name is looked up in the host's DNS" {
    sbx --allow-host dns.test curl -sS dns.test
    printed "$HELLO"
}

@test "a default run reports names and addresses, and reaches neither" {
    sbx curl -s missing.test 192.0.2.20
    denied missing.test '--allow-host missing.test'
    denied 192.0.2.20:80 '--allow-host 192.0.2.20:80'
    [[ ! -s $INTERNET/log ]]
}

@test "--host-port brings in that port and no other" {
    sbx --host-port 7000 python3 -c "$DIAL" localhost 7000
    printed ready
    sbx --host-port 7000 curl -s localhost:80 localhost:81
    expect '[.denials[] | .hint] | unique == ["--host-port 80"]'
    refute logged '127.0.0.1 80'
}

@test "a host port whose addresses are denied is reported as denied" {
    sbx --host-port 80 --deny-host 127.0.0.1 --deny-host ::1 \
        curl -s --noproxy '' -x 127.0.0.1:61080 localhost
    denied localhost:80 "remove --deny-host '::1'"
    refute logged connection
}

@test "a server inside is reached on the loopback, beside the proxy" {
    echo inside >page
    allowed sh -c 'python3 -m http.server 7000 >/dev/null 2>&1 &
        until curl -sf localhost:7000/page; do sleep 0.05; done; curl -s allowed.test'
    printed $'inside\n'"$HELLO"
}

@test "--publish shows an inside port on the host's loopback while the run lasts" {
    echo inside >page
    background "${ONLINE[@]}" "$SBXRUN" --publish 8080:8000 python3 -m http.server 8000 >result
    eventually "${ONLINE[@]}" curl -sf -o fetched 127.0.0.1:8080/page
    cmp page fetched
    refute "${ONLINE[@]}" curl -sf 192.0.2.10:8080/page
    sbx --publish 8080:1 true
    expect '.status == "setup_failed" and (.error | contains("choose another host port"))'
    kill "$PID"
    collect result
    refute "${ONLINE[@]}" curl -sf 127.0.0.1:8080/page
}

@test "the caller's own proxy is used, after the same checks" {
    export http_proxy=http://user:p%40ss@upstream.test:3128 https_proxy=http://user:p%40ss@upstream.test:3128
    sbx --allow-host remote.test curl -sf --cacert ca.pem http://remote.test/x https://remote.test http://other.test
    expect --arg hello "$HELLO" '.stdout == "forwarded" + $hello + "\n"'
    logged "upstream GET http://remote.test/x Basic $(printf user:p@ss | base64)"
    logged 'upstream CONNECT remote.test:443 Basic'
    refute logged other.test
    allowed --inherit-env env
    expect '.stdout | contains("p%40ss") | not'
    https_proxy=socks5://user:word@upstream.test:3128 sbx --allow-host remote.test \
        python3 -c "$DIAL" remote.test 7000
    printed ready
    logged 'upstream SOCKS remote.test 7000 user:word'
    no_proxy=.test allowed curl -s allowed.test
    printed "$HELLO"
    https_proxy=ftp://upstream.test allowed true
    expect '.error | contains("https_proxy")'
}

@test "the caller's proxy can be at an https:// URL, and has to prove its name" {
    export http_proxy=https://user:word@upstream.test https_proxy=https://user:word@upstream.test
    sbx --allow-host remote.test curl -s http://remote.test/x
    expect '.stdout | contains("TLS with the upstream proxy failed: self-signed certificate")'
    export SSL_CERT_FILE=ca.pem
    http_proxy=https://192.0.2.30 sbx --allow-host remote.test curl -s http://remote.test/x
    expect '.stdout | contains("IP address mismatch")'
    refute logged Basic
    head -c 3000000 /dev/urandom >"$INTERNET/www/large"
    sbx --allow-host remote.test curl -sf --cacert ca.pem http://remote.test/x https://remote.test \
        https://remote.test/large -o forwarded -o greeting -o large
    [[ $(<forwarded) == forwarded && $(<greeting) == "$HELLO" ]]
    cmp large "$INTERNET/www/large"
    logged "upstream CONNECT remote.test:443 Basic $(printf user:word | base64)"
    sbx --allow-host remote.test python3 -c "$DIAL" remote.test 7000
    printed ready
    # TLS within TLS, where the proxy is the client of both.
    sbx --allow-http 'GET remote.test/large' curl -sf https://remote.test/large -o again
    cmp again large
}

@test "the caller's proxy is not left to choose an address, nor handed a raw stream" {
    export http_proxy=http://upstream.test:3128
    sbx --allow-host both.test --deny-host 192.0.2.20 curl -sf both.test
    denied both.test:80 "remove --deny-host '192.0.2.20'"
    refute logged upstream
    raw "b'GET http://allowed.test/ HTTP/1.1\r\nConnection: Upgrade, close\r\nUpgrade: x\r\n\r\n'"
    logged 'upstream CONNECT allowed.test:80'
    unset http_proxy
    sbx --allow-host both.test --deny-host 192.0.2.20 curl -sf both.test
    printed "$HELLO"
    other_untouched
}

@test "a server cannot turn a plain request into a raw stream unasked" {
    raw "b'GET http://allowed.test/upgrade HTTP/1.1\r\n\r\nping\n'"
    expect '.stdout | startswith("HTTP/1.1 502") and contains("unasked")'
}

@test "the proxy starts on first use, is confined, and ends with a killed sbxrun" {
    mkfifo go
    DECOY=decoy background "${ONLINE[@]}" "$SBXRUN" --allow-host allowed.test \
        sh -c 'touch idle; cat go; curl -so used allowed.test; sleep 100' >/dev/null
    eventually test -e idle
    refute pgrep -P "$PID" -x sbxrun-proxy
    : >go
    eventually test -s used
    proxy=$(pgrep -P "$PID" -x sbxrun-proxy)
    helper=$(pgrep -P "$proxy")
    filters() { awk '/^Seccomp_filters/ {print $2}' "/proc/$1/status"; }
    (($(filters "$proxy") > $(filters "$PID") && $(filters "$helper") > $(filters "$PID")))
    for line in 'Seccomp:.2' 'NoNewPrivs:.1' 'CapPrm:.0*$'; do
        grep -q "^$line" "/proc/$proxy/status"
    done
    if have_namespaces; then grep -q '^NSpid:.*[^0-9]1$' "/proc/$proxy/status"; fi
    refute grep -qs DECOY "/proc/$proxy/environ"
    if ((EUID == 0)) && setpriv --reuid=65534 true; then
        grep -q '^Uid:.65534' "/proc/$proxy/status"
    fi
    kill -KILL "$PID"
    eventually refute grep -qs '^State:.[^Z]' "/proc/$proxy/status" "/proc/$helper/status"
}

@test "a named sandbox has the same network" {
    sbx --start online --allow-host allowed.test --idle-timeout 1m
    sbx --in online curl -sf allowed.test other.test
    local result=$output
    sbx --stop online
    output=$result
    expect --arg hello "$HELLO" '.stdout == $hello + "\n"'
    denied other.test:80 '--allow-host other.test'
}

@test "what cannot be enforced, or is no rule, is refused" {
    for flags in '--backend none --allow-host a.test' '--net host --deny-host a.test' \
        '--allow-host https://a.test/' '--allow-host a.test:0' '--host-port x' '--publish 1:2:3'; do
        read -ra options <<<"$flags"
        sbx "${options[@]}" touch ran
        expect '.status == "invalid_policy"'
    done
    [[ ! -e ran ]]
}
