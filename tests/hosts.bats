#!/usr/bin/env bats
# Docker, WSL and the other hosts of fixtures/host.c: sbxrun does the most that is safe there, and
# says what it cannot do.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154
# bats file_tags=once

load guards

setup_file() {
    export SBXRUN_LANDLOCK_ABI=6
}

# Prints one host's column of the manual's table, as JSON.
documented_features() {
    awk -F ' *[|] *' -v host="\`$1\`" '$2 == "Feature" { for (i = 3; i < NF; i++) if ($i == host) column = i }
        column && $column ~ /^(yes|no)$/ { split($2, name, "`"); printf "{\"%s\": %s}\n", name[2], $column == "yes" ? "true" : "false" }' \
        "$REPO/docs/hosts.md" | jq -sc add
}

@test "--check finds on each host the features that the manual lists, and a fix for the others" {
    need_namespaces
    need_landlock
    mkdir bin
    cp /bin/sh /bin/true bin
    use_fixture host
    for host in $(./host --list); do
        echo "host: $host"
        imitate "$host"
        sbx --check --env "PATH=$WORK/bin"
        expect --argjson listed "$(documented_features "$host")" '.healthy and
            (.features | del(.landlock, .cgroup, .seccomp) | map_values(.available)) == $listed and
            all(.features[]; .available or .fix)'
    done
}

@test "on WSL, TCP works, the host's sockets stay shut, and the result names the cause" {
    need_namespaces
    imitate wsl
    serve tcp 0
    sbx --net host ./probe send connect tcp "$PORT"
    expect '.success and any(.warnings[]; contains("networkingMode=nat") and contains("Unix sockets"))'
    eventually grep -q arrived "$LOG"
    sbx --host-port "$PORT" true
    expect '.status == "invalid_policy" and (.error | contains("holds the seccomp listener"))'
    serve unix "$WORK/socket"
    ABIS='' never_arrives -- ./probe send connect unix "$WORK/socket"
}

@test "with neither a listener nor namespaces, files can be made, changed and committed" {
    need_landlock
    imitate wsl-docker
    for abi in 2 6; do
        SBXRUN_LANDLOCK_ABI=$abi sbx sh -ec 'cd "$TMPDIR"; git init -q; touch -d 2001-02-03 a; chmod +x a
            git add a; git -c user.name=A -c user.email=a@example.org commit -qm a; sleep 99 & kill $!; git ls-tree HEAD'
        expect '.success and (.stdout | startswith("100755"))'
    done
    serve tcp 0
    sbx --net host ./probe send connect tcp "$PORT"
    eventually grep -q arrived "$LOG"
    sbx --allow-host example.test true
    expect '.error | contains("--allow-host cannot work, because WSL")'
    guard_decoy -- chmod 600 "$DECOY"
}

@test "a call that a tracing keeper would have to wait for fails, and has no effect later" {
    need_landlock
    imitate wsl-docker
    echo text >leased
    sbx python3 -c 'import fcntl, os, signal, time
signal.signal(signal.SIGIO, signal.SIG_IGN)
holder = os.open("leased", os.O_RDONLY)
fcntl.fcntl(holder, fcntl.F_SETLEASE, fcntl.F_RDLCK)
try: os.truncate("leased", 0)
except BlockingIOError: print("refused")
os.close(holder)
time.sleep(0.2)'
    printed refused
    [[ -s leased ]]
}

@test "where memory cannot be read, what fails is named" {
    need_namespaces
    need_landlock
    imitate yama2
    touch file
    sbx chmod +x file
    expect '(.success | not) and any(.warnings[]; contains("memory") and contains("chmod"))'
    imitate yama3
    sbx python3 -c 'import os, socket; os.chmod("file", 0o700)
server = socket.create_server(("127.0.0.1", 0)); socket.create_connection(server.getsockname())'
    expect '.success and any(.warnings[]; contains("memory"))'
}

@test "a process that asks not to be dumpable can still connect and change modes" {
    touch file
    works "" python3 -c 'import ctypes, os, socket; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); os.chmod("file", 0o700)
server = socket.create_server(("127.0.0.1", 0)); socket.create_connection(server.getsockname())'
}

@test "with no network namespaces, sbxrun falls back and names the limit" {
    need_landlock
    imitate no-netns
    sbx true
    expect '.success and .enforced.backend == "landlock" and any(.warnings[]; contains("max_net_namespaces"))'
    sbx --net host true
    expect '.enforced.backend == "namespaces"'
    sbx --check --env PATH=/nowhere
    expect '.features.user_namespaces.fix | contains("max_net_namespaces") and (contains("Docker") | not)'
}

@test "on gVisor without namespaces, nothing runs" {
    use_fixture host
    run ./host gvisor ./host docker "$SBXRUN" touch ran
    expect '.status == "setup_failed" and (.error | contains("cannot make namespaces") and contains("needs Landlock"))'
    [[ ! -e ran ]]
}
