#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031

load helpers
load api

teardown() {
    "$SBXRUN" --stop box >/dev/null || true
    stop_background
}

start() {
    "$SBXRUN" --stop box >/dev/null || true
    sbx --start box --backend "${BACKEND:-auto}" "$@"
    expect '.state == "running"'
}

change() {
    sbx "$1" box "${@:2}"
    expect '.state'
}

# Starts a command that holds a connection open, and writes the file `closed` once it has ended.
hold() {
    rm -f held closed
    sbx --in box --detach python3 -c "
import socket
s = socket.create_connection(('$1', 7000))
open('held', 'wb', 0).write(s.recv(6))
try: s.recv(1)
finally: open('closed', 'w')"
    eventually test -s held
}

# Starts a command that follows the API's events, and writes the file `closed` once they have ended.
follow_events() {
    rm -f events closed
    sbx --in box --detach sh -c 'curl -sN -H "Authorization: Bearer $TOKEN" "$0" >events; touch closed' \
        "$API$1/events"
    eventually test -s events
}

grants_and_revokes_a_host() {
    start
    sbx --in box sh -c 'echo kept >"${TMPDIR:-/tmp}/state"; curl -s dns.test'
    denied dns.test '--allow-host dns.test'
    change --grant --allow-host dns.test --allow-host allowed.test:80 --allow-host 192.0.2.20
    expect '.rules == {allow_host: ["dns.test", "allowed.test:80", "192.0.2.20"]}'
    sbx --in box sh -c 'cat "${TMPDIR:-/tmp}/state"; curl -sS dns.test
        curl -sS --noproxy "*" dns.test allowed.test 192.0.2.20'
    printed "kept$(printf '\nhello from 192.0.2.%s' 10 10 10 20)"
    hold dns.test
    change --revoke --allow-host allowed.test --allow-host 192.0.2.20
    [[ ! -e closed ]]
    change --revoke --allow-host DNS.test
    expect '.rules == {}'
    eventually test -e closed
    : >"$INTERNET/log"
    sbx --in box sh -c 'curl -sf dns.test || curl -sf --noproxy "*" 192.0.2.20'
    expect '.success == false and (.denials | length) == 2'
    refute logged connection
}

@test "a host is granted and revoked while the sandbox keeps its state, and its connections close" {
    each_backend grants_and_revokes_a_host
}

@test "a command that is already running gains the host" {
    start
    sbx --in box --detach sh -c 'until curl -sf dns.test; do touch tried; sleep 0.1; done'
    id=$(field .id)
    eventually test -e tried
    change --grant --allow-host dns.test
    sbx --in box --attach "$id"
    printed 'hello from 192.0.2.10'
}

@test "a new --deny-host closes connections by name and by address, even in a paused sandbox" {
    start --allow-host '*.test'
    for rule in dns.test 192.0.2.10; do
        hold dns.test
        change --pause
        change --grant --deny-host "$rule"
        change --resume
        eventually test -e closed
        change --revoke --deny-host "$rule"
    done
}

grants_and_revokes_ports() {
    start
    sbx --in box --detach python3 -m http.server 8000 --bind 127.0.0.1
    change --grant --host-port 7000 --publish 9000:8000
    hold 127.0.0.1
    eventually "${ONLINE[@]}" curl -sf -o /dev/null 127.0.0.1:9000
    change --revoke --host-port 7000 --publish 9000:8000
    eventually test -e closed
    run -7 "${ONLINE[@]}" curl -s 127.0.0.1:9000
    sbx --in box curl -s 127.0.0.1:7000
    denied 127.0.0.1:7000 '--host-port 7000'
    change --grant --publish 9000:8000
    "${ONLINE[@]}" curl -sf -o /dev/null 127.0.0.1:9000
}

@test "ports are granted and revoked in both directions" {
    each_backend grants_and_revokes_ports
}

grants_and_revokes_a_credential() {
    TOKEN='' start --allow-host allowed.test
    change --grant --credential TOKEN@allowed.test
    sbx --in box sh -c 'echo "$TOKEN" >placeholder; curl -sS -u "me:$TOKEN" "$0/private"' "$API"
    printed welcome
    [[ $(<placeholder) == ghp_sbxrun* ]]
    follow_events /private
    change --revoke --credential TOKEN@allowed.test
    eventually test -e closed
    # The server remembers the value, and still must not be able to hand it over.
    sbx --in box sh -c 'printenv TOKEN; curl -sS -u "me:$(cat placeholder)" "$0/private" "$0/echo"' "$API"
    expect --arg decoy "$DECOY" '.stdout | startswith("who?") and (contains($decoy) | not)'
}

@test "a credential is granted from the granter's environment, and revoked" {
    each_backend grants_and_revokes_a_credential
}

@test "granting a credential again replaces its value" {
    TOKEN=ghp_Stale0Stale1Stale2Stale3Stale4Stale5 start --credential TOKEN@allowed.test \
        --allow-host allowed.test
    change --grant --credential TOKEN@allowed.test
    sbx --in box sh -c 'curl -sS -u "me:$TOKEN" "$0/private"' "$API"
    printed welcome
}

@test "HTTP rules end the tunnels and the requests that they no longer allow" {
    start --allow-host allowed.test
    follow_events
    change --grant --allow-http 'GET allowed.test/events' --allow-http 'GET allowed.test/a'
    eventually test -e closed
    follow_events
    change --revoke --allow-http 'GET allowed.test/events'
    eventually test -e closed
    sbx --in box curl -sS "$API/a" "$API/events"
    expect '.stdout | startswith("welcome\nsbxrun: GET")'
    refused "--allow-http 'GET allowed.test:8443/events'"
    sbx --revoke box --allow-http 'GET allowed.test/a'
    expect '.error | contains("would get any request")'
    change --revoke --allow-host allowed.test
    expect '.rules == {}'
}

@test "a change that would not do what it says is refused, and changes nothing" {
    COPY=$DECOY start --allow-host '*.test' --allow-host allowed.test --env COPY
    while IFS='|' read -r words text; do
        read -ra words <<<"$words"
        sbx "${words[0]}" box "${words[@]:1}" </dev/null
        expect --arg text "$text" '.exit_code == 125 and (.error | contains($text))'
    done <<'END'
--revoke --allow-host allowed.test|would stay allowed by the rule for *.test
--revoke --allow-host example.org|has no --allow-host example.org
--grant|no rule to change
--grant --allow-host example.org --hide /usr|--hide cannot be changed
--grant --net host|--net cannot be changed
--grant --allow-host example.org --publish 80|cannot listen
--grant --credential UNSET@allowed.test|export it
--grant --credential TOKEN@allowed.test|in the variable COPY
END
    sbx --list
    expect '.[0].rules == {allow_host: ["*.test", "allowed.test"]}'
    start --net host
    sbx --grant box --deny-host allowed.test
    expect '.error | contains("--net host")'
}

@test "a port is not granted on a host where it would not work" {
    imitate wsl
    start
    sbx --grant box --host-port 7000
    expect '.error | contains("does not work on this host")'
}

cannot_grant_itself() {
    cp "$SBXRUN" sbxrun
    start --rw "$XDG_RUNTIME_DIR" --env XDG_RUNTIME_DIR
    sbx --in box ./sbxrun --grant box --allow-host dns.test
    expect '.exit_code == 125'
    sbx --list
    expect '.[0].rules == {}'
}

@test "a command cannot grant itself anything" {
    each_backend cannot_grant_itself
}

@test "each change is in the audit log, without the value, and a grant that cannot be logged fails" {
    start --audit-log "$OUTSIDE/log"
    change --grant --allow-host allowed.test --credential TOKEN@allowed.test
    change --revoke --allow-host allowed.test
    sbx --grant box --publish 80
    output=$(<"$OUTSIDE/log")
    expect -s '.[1:] | map(del(.time, .sandbox)) == [
        {event: "grant", allow_host: ["allowed.test"], credential: ["TOKEN@allowed.test"]},
        {event: "revoke", allow_host: ["allowed.test"]},
        {event: "grant", publish: ["80"]}, {event: "grant_failed", publish: ["80"]}]'
    sbx --list
    prlimit --pid "$(field '.[0].pid')" --fsize=100000
    truncate -s 100000 "$OUTSIDE/log"
    sbx --grant box --allow-host dns.test
    expect '.error | contains("audit log")'
    sbx --revoke box --credential TOKEN@allowed.test
    expect '.error | contains("revoked all the same")'
    sbx --list
    expect '.[0].rules == {}'
}

@test "a tool in a fresh sandbox of its own is ended by a revocation, and gets no revoked value" {
    choose_nap
    jq -n --arg nap "$NAP" '{tools: [{name: "wait", command: ["sleep", $nap]},
        {name: "show", command: ["sh", "-c", "echo $TOKEN$COPY"]}] | map(.policy.pids = 99)}' \
        >"$OUTSIDE/tools.json"
    COPY=$DECOY start --policy "$OUTSIDE/tools.json" --inherit-env --allow-host allowed.test \
        --credential TOKEN@allowed.test
    background "${ONLINE[@]}" "$SBXRUN" --in box --call wait </dev/null >result
    eventually napping
    change --revoke --credential TOKEN@allowed.test
    collect result
    expect '.status == "cancelled" and (.error | contains("rules have changed"))'
    sbx --in box --call show </dev/null
    expect '.stdout == "\n"'
}

@test "the Python package grants and revokes, and a server that has joined follows" {
    TOKEN='' start
    "${ONLINE[@]}" PYTHONPATH="$REPO/python" SBXRUN_BINARY="$SBXRUN" python3 -B - "$API" <<'END'
import sbxrun, sys
with sbxrun.Sandbox(sandbox="box") as box:
    fetch = f'curl -sf -u "me:$TOKEN" {sys.argv[1]}/private'
    assert not box.run(fetch).success
    rules = {"allow_http": ["GET allowed.test/*"], "credential": ["TOKEN@allowed.test"]}
    assert sbxrun.grant("box", **rules) == rules
    assert box.run(fetch).stdout == "welcome\n"
    assert sbxrun.revoke("box", **rules) == {}
    assert box.run(fetch).denials[0].hint == "--allow-host allowed.test"
try:
    sbxrun.revoke("box", host_port=[80])
    sys.exit("no error")
except sbxrun.SbxrunError as error:
    assert "has no --host-port 80" in str(error)
END
}
