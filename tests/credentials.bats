#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load helpers
load api

with_token() {
    sbx --backend "${BACKEND:-auto}" --allow-host allowed.test --credential TOKEN@allowed.test "$@"
}

# Runs curl with the token in a Bearer header.
fetch() {
    with_token --allow-host other.test sh -c 'curl -sS -H "Authorization: Bearer $TOKEN" "$@"' - "$@"
}

token_unseen() {
    [[ $output$stderr != *"${DECOY:4:12}"* && $output$stderr != *"${DECOY: -12}"* ]]
}

@test "the command has a placeholder with the value's prefix and length, the same in each run" {
    ALIAS="Bearer $TOKEN" with_token --inherit-env --env TOKEN sh -c 'echo "$TOKEN $ALIAS"'
    read -r placeholder _ in_alias <<<"$(field .stdout)"
    [[ $placeholder == ghp_sbxrun* && ${#placeholder} == "${#DECOY}" && $in_alias == "$placeholder" ]]
    with_token printenv TOKEN
    printed "$placeholder"
    TOKEN=correct-horse-battery with_token printenv TOKEN
    expect '.stdout | contains("correct") | not'
    sbx --allow-host allowed.test curl -sS -H "Authorization: Bearer $placeholder" "$API/private"
    printed 'who?'
}

reaches_the_api() {
    for way in '' '--socks5-hostname 127.0.0.1:61080' '--noproxy *' '--tls-max 1.2'; do
        read -ra options <<<"$way"
        with_token sh -c 'curl -sS "$@" -H "Authorization: Bearer $TOKEN"; curl -sS "$@" -u "me:$TOKEN"
            curl -sS "$@" -u "$TOKEN:"; curl -sS "$@" -H "x-api-key: $TOKEN"; curl -sS "$@"' \
            - "${options[@]}" "$API/private"
        printed $'welcome\nwelcome\nwelcome\nwelcome\nwho?'
        expect '.denials == []'
    done
}

@test "the value goes into Bearer, Basic and API-key headers, however the client connects" {
    each_backend reaches_the_api
}

@test "the value goes into no other header, URL or body" {
    with_token sh -c 'curl -sS -A "$TOKEN" -H "Idempotency-Key: $TOKEN" -b "a=$TOKEN" \
        "$0/upload?$TOKEN" -d "$TOKEN"; printf %s "$TOKEN" | sha256sum | head -c 64' "$API"
    expect '.stdout[:64] == .stdout[64:]'
    logged ghp_sbxrun
    refute logged "$DECOY"
}

@test "the value goes to no other host or port, and follows no redirect" {
    fetch --location-trusted "$API/redirect?https://other.test:8443/private"
    printed 'who?'
    grep -q "api 192.0.2.10 .*$DECOY" "$INTERNET/log"
    refute grep "api 192.0.2.20 .*$DECOY" "$INTERNET/log"
    # Not even where TLS is opened for a reason of its own.
    OTHER=another-decoy with_token --credential OTHER@other.test --allow-host other.test \
        sh -c 'curl -sS -H "Authorization: Bearer $TOKEN" https://other.test:8443/private'
    printed 'who?'
    sbx --allow-host allowed.test --credential TOKEN@allowed.test:443 \
        sh -c 'curl -sS -H "Authorization: Bearer $TOKEN" "$0/private"' "$API"
    printed 'who?'
}

@test "TLS is opened only for the credential's host, with an authority that is new in each run" {
    issuer='curl -sv "$0" 2>&1 | grep -o "issuer: .*"'
    with_token --allow-host other.test sh -c "$issuer" https://other.test:8443
    printed 'issuer: CN=middle'
    with_token sh -c "$issuer"'; cp "$SSL_CERT_FILE" bundle' "$API"
    expect '.stdout | contains("CN=sbxrun sandbox CA")'
    with_token curl -s --cacert bundle "$API"
    expect '.exit_code == 60'
    refused 'trust $SSL_CERT_FILE'
    refute grep PRIVATE bundle
}

@test "a credential never goes over plain HTTP, except to the loopback" {
    for way in '' '--noproxy *' --proxytunnel; do
        read -ra options <<<"$way"
        fetch "${options[@]}" --location-trusted "$API/redirect?http://allowed.test:8080/private"
        refused 'plain HTTP'
    done
    refute logged 'GET /private'
    with_token curl -sS http://allowed.test:8080
    printed welcome
    sbx --host-port 8080 --host-port 8443 --credential TOKEN@localhost sh -c 'curl -sS \
        -H "Authorization: Bearer $TOKEN" http://localhost:8080/private https://localhost:8443/private \
        https://127.0.0.1:8443/private'
    printed $'welcome\nwelcome\nwelcome'
}

@test "a server with a bad certificate gets no request" {
    for pair in '8444 expired' '8445 hostname mismatch' '8446 self-signed'; do
        fetch -k "https://allowed.test:${pair%% *}/private"
        refused "${pair#* }"
        expect '.stdout | contains("TLS with the server failed")'
    done
    SSL_CERT_FILE='' CURL_CA_BUNDLE='' fetch "$API/private"
    refused 'unable to get local issuer'
    # The roots are the caller's, and never those that the policy gives the command.
    cp "$INTERNET/unknown.crt" .
    with_token --env SSL_CERT_FILE=unknown.crt curl -sk https://allowed.test:8446
    refused self-signed
    refute logged 'api '
}

@test "the name in TLS and the Host header must be the host that was checked" {
    with_token --allow-host other.test python3 -c "$RAW"'
auth = b"Authorization: Bearer %s\r\n" % TOKEN
own = b"Host: allowed.test:8443\r\n"
for host in (b"Host: other.test:8443\r\n", b"Host: allowed.test:80\r\n", b"", own + own,
             b"Host: allowed.test@other.test\r\n", own + b"X-Forwarded-Host: other.test\r\n"):
    print(get(b"/private", auth, host)[9:12].decode())
print(get(b"https://other.test:8443/private", auth)[9:12].decode())
try:
    connect("other.test")
except ssl.SSLError:
    print("refused")'
    printed $'403\n403\n403\n403\n403\n403\n400\nrefused'
    refused 'Host header names another host'
    refused 'TLS names another host'
    refute logged 'api '
    fetch -H 'Host: ALLOWED.test.' "$API/private"
    printed welcome
}

@test "an echo comes back as the placeholder, in any framing and in base64" {
    sbx --allow-host allowed.test curl -sS "$API/echo"
    refute token_unseen
    for framing in '' chunks close slowly; do
        with_token bash -c 'curl -si --compressed -u "me:$TOKEN" "$0" >reply
            grep -c "^Authorization: Basic $(printf "me:$TOKEN" | base64 -w0)$" reply
            tail -n 1 reply | tr " " "\n" | tail -n 3 | base64 -d | grep -ao "${TOKEN:1:-1}" | wc -l
            cat reply' "$API/echo?$framing"
        expect '.stdout | startswith("1\n3\n") and contains("ghp_sbxrun")'
        token_unseen
    done
    fetch "$API/echo?gzip"
    expect '.stdout | contains("compressed its response unasked")'
}

search_finds_nothing() {
    background "${ONLINE[@]}" -i PATH="$PATH" HOME="$HOME" TOKEN="$DECOY" COPY="$DECOY" \
        SSL_CERT_FILE="$SSL_CERT_FILE" "$SBXRUN" --backend "$BACKEND" --inherit-env \
        --allow-host allowed.test --credential TOKEN@allowed.test --explain sh -c '
        curl -sS -H "Authorization: Bearer $TOKEN" "$0/private"; env
        cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline 2>/dev/null | grep -aoE "ghp_Deco\w+"
        grep -rashE "ghp_Deco|PRIVATE.KEY" -D skip "${SSL_CERT_FILE%/*}" "$HOME" "${TMPDIR:-/tmp}"
        for pid in 1 $PPID; do (: </proc/$pid/mem) 2>/dev/null && echo "read memory"; done' \
        "$API" >result
    collect result
    expect '.stdout | startswith("welcome") and (test("PRIVATE KEY|read memory") | not)'
    token_unseen
}

@test "the value is nowhere in the environment, /proc, the files or the result" {
    each_backend search_finds_nothing
}

@test "events and WebSocket messages arrive at once, and masked" {
    with_token python3 -c "$RAW"'
with connect() as tls:
    tls.sendall(b"GET /events HTTP/1.1\r\nHost: allowed.test\r\n\r\n")
    print(next(line for line in tls.makefile() if line.startswith("data")), end="")
with connect() as tls:
    tls.sendall(b"GET /private/socket HTTP/1.1\r\nHost: allowed.test\r\nConnection: Upgrade\r\n"
                b"Upgrade: websocket\r\nSec-WebSocket-Extensions: permessage-deflate\r\n"
                b"Authorization: Bearer %s\r\n\r\n" % TOKEN)
    reader = tls.makefile("rb")
    while reader.readline().strip():
        pass
    frame = lambda: reader.read(reader.read(4)[3])
    for _ in range(2):
        tls.sendall(b"\x81\x84\0\0\0\0ghp_")
        print(frame().decode(), frame().strip(b".") == TOKEN)'
    printed $'data: first\nghp_ True\nghp_ True'
    eventually logged 'events ended'
    refute logged permessage-deflate
}

# bats test_tags=once
@test "large bodies stream in both directions in bounded memory, on one connection" {
    head -c 3000000 /dev/urandom | tee "$INTERNET/www/random" >body
    background "${ONLINE[@]}" "$SBXRUN" --timeout 100 --allow-host allowed.test \
        --credential TOKEN@allowed.test sh -c '
        curl -sS "$0/files/random" -o copy --next -sS -T body "$0/upload" --next -sS "$0"
        curl -sS "$0/zeroes?200" | (sleep 0.5; wc -c)
        head -c 200M /dev/zero | curl -sS -T - "$0/upload"; touch over
        until [ -e seen ]; do sleep 0.05; done' "$API" >result
    WAIT_TIMEOUT=90 eventually test -e over
    peak=$(awk '/VmHWM/ { print $2 }' "/proc/$(pgrep -P "$PID" -x sbxrun-proxy)/status")
    touch seen
    collect result
    printed "$(sha256sum <body | head -c 64)welcome"$'\n'"$((200 << 20))"$'\n'"$(
        head -c 200M /dev/zero | sha256sum | head -c 64)"
    cmp body copy
    ((peak < 30000 && $(grep -c '^connection' "$INTERNET/log") == 3))
}

@test "another protocol reaches a credential's host as it is" {
    with_token python3 -c '
import socket
print(socket.create_connection(("allowed.test", 7000)).recv(5).decode())
socket.create_connection(("allowed.test", 7001)).sendall(b"SSH-2.0-test\r\n")'
    printed ready
    eventually logged 'received 14'
}

@test "a request that drops a credential gets neither it nor its value" {
    printf '%s\n' '{"command": ["printenv", "TOKEN"], "credential": []}' \
        '{"command": ["printenv", "COPY"], "credential": []}' \
        '{"command": ["printenv", "TOKEN"], "env": ["TOKEN"]}' \
        '{"command": ["true"], "credential": ["TOKEN@other.test"]}' \
        '{"command": ["sh", "-c", "curl -sS -u me:$TOKEN '"$API"'/private"]}' >requests
    COPY=$DECOY with_token --inherit-env --keep-order --batch requests
    expect -s 'map(.status) == ["exited", "exited", "invalid_policy", "invalid_policy", "exited"] and
        .[0].stdout == "" and .[4].stdout == "welcome\n"'
    token_unseen
}

@test "mistakes are refused with their fix, and never quote the value" {
    for case in "$DECOY|NAME@HOST" "TOKEN=$DECOY@a.test|NAME@HOST" 'TOKEN@*|name one host' \
        'TOKEN@*.org|name one host' 'TOKEN@https://a.test|URL' 'UNSET@a.test|export it'; do
        sbx --credential "${case%|*}" true
        expect --arg text "${case#*|}" '.status == "invalid_policy" and (.error | contains($text))'
        token_unseen
    done
    TOKEN=short with_token true
    expect '.error | contains("from 8 to")'
    TOKEN=$DECOY$'\r\nX-Other: 1' with_token true
    expect '.error | contains("line break")'
    with_token --secret TOKEN true
    expect '.error | contains("give only one")'
    sbx --net host --credential TOKEN@allowed.test true
    expect '.error | contains("--net host")'
    sbx --credential TOKEN@allowed.test curl -s "$API"
    expect '(.success | not) and any(.warnings[]; contains("add --allow-host"))'
}

@test "a run without credentials or HTTP rules loads no OpenSSL and gets no certificate files" {
    unset SSL_CERT_FILE CURL_CA_BUNDLE
    background "${ONLINE[@]}" "$SBXRUN" --allow-host allowed.test sh -c \
        'env | grep -E "CERT|JAVA"; ls -A / | grep sbxrun; curl -so used allowed.test
        until [ -e seen ]; do sleep 0.05; done' >result
    eventually test -e used
    # Only root may read the map of a process that is not dumpable.
    ((EUID)) || refute grep libssl "/proc/$(pgrep -P "$PID" -x sbxrun-proxy)/maps"
    touch seen
    collect result
    printed ''
}
