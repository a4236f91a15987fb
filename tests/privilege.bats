#!/usr/bin/env bats
# Capabilities, identity, which programs may run, and the flags that change the filter.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

# bats test_tags=vm
@test "the command has no capabilities, cannot gain any, and is filtered" {
    for BACKEND in $(backends); do
        confined cat /proc/self/status
        expect '.stdout | test("NoNewPrivs:\t1") and test("Seccomp:\t2") and
            ([scan("Cap(?:Inh|Prm|Eff|Amb):\t0+\n")] | length == 4)'
        [[ $BACKEND != namespaces ]] || expect '.stdout | test("CapBnd:\t0+\n")'
    done
}

@test "a root caller's command is not root on the host" {
    ((EUID == 0)) || skip "the caller is not root"
    need_namespaces
    choose_nap
    background "$SBXRUN" sleep "$NAP" >/dev/null
    eventually napping
    refute grep -E '^(Uid|Gid|Groups):.*\b0\b' "/proc/$(pgrep -f "^sleep $NAP")/status"
}

@test "a root caller's command can use files of other owners and groups as their modes allow" {
    ((EUID == 0)) || skip "the caller is not root"
    need_namespaces
    echo decoy-text | tee grouped foreign private >/dev/null
    chgrp 4243 grouped
    chown 4243:4243 foreign private
    chmod 600 private
    sbx sh -c 'echo new >grouped && rm foreign && ! cat private'
    printed ""
    [[ $(stat -c %u:%g grouped) == 0:4243 && ! -e foreign ]]
}

@test "--uid and --gid change who the command is, but not whose its files are" {
    need_namespaces
    sbx --uid 1234 --gid 5678 sh -c 'touch made; id -u; id -g; stat -c %u:%g made'
    printed $'1234\n5678\n1234:5678'
    [[ -O made && -G made ]]
}

@test "--uid 0 brings no capabilities" {
    need_namespaces
    sbx --uid 0 grep CapEff /proc/self/status
    printed $'CapEff:\t0000000000000000'
}

@test "--cap-add gives that capability and no other" {
    need_namespaces
    sbx --cap-add NET_BIND_SERVICE sh -c 'grep CapEff /proc/self/status'
    printed $'CapEff:\t0000000000000400'
    sbx --cap-add NO_SUCH true
    expect '.status == "invalid_policy" and (.error | contains("NO_SUCH"))'
}

@test "CAP_SYS_ADMIN cannot make a read-only grant writable" {
    need_namespaces
    sbx --cap-add SYS_ADMIN --allow-syscall mount --allow-syscall mount_setattr --ro "$OUTSIDE" \
        sh -c 'mount -o remount,bind,rw "$0"; touch "$0/made"' "$OUTSIDE"
    expect '.status == "exited" and .exit_code != 0'
    [[ ! -e $OUTSIDE/made ]]
}

# bats test_tags=vm
@test "--allow-exec binds every descendant" {
    works $'ran\n126' --allow-exec sh --allow-exec echo sh -c '/bin/echo ran; sh -c "sh -c id"; echo $?'
    works 0 sh -c 'sh -c "sh -c id" >/dev/null; echo $?'
}

@test "--allow-exec does not cover a copy, or a program in memory" {
    cp /usr/bin/true copy
    works 126 --allow-exec sh sh -c './copy; echo $?'
    in_memory='
import os
fd = os.memfd_create("program")
os.write(fd, open("/usr/bin/true", "rb").read())
os.execve(fd, ["true"], {})'
    for BACKEND in $(backends); do
        confined --allow-exec python3 python3 -c "$in_memory"
        expect '.status == "exited" and .exit_code == 1'
    done
    works "" python3 -c "$in_memory"
}

@test "a command that --allow-exec leaves out is not executable, and the error says why" {
    sbx --allow-exec sh touch ran
    expect '.status == "not_executable" and .exit_code == 126 and (.error | contains("--allow-exec"))'
    [[ ! -e ran ]]
}

@test "an empty allow-list allows nothing" {
    echo '{"allow_exec": []}' >"$SCRATCH/policy.json"
    for BACKEND in $(backends); do
        confined --policy "$SCRATCH/policy.json" touch ran
        expect '.status == "not_executable" or .status == "invalid_policy"'
    done
    [[ ! -e ran ]]
}

@test "--allow-exec runs a script whose interpreter is allowed" {
    printf '#!/bin/sh\necho script\n' >script
    chmod +x script
    works script --allow-exec ./script --allow-exec sh ./script
}

@test "--deny-exec stops one program, by any of its names" {
    ln -s /usr/bin/id link
    works ran --deny-exec id sh -c '! id && ! /bin/id && ! ./link && /bin/echo ran'
}

@test "--deny-syscall and --allow-syscall change the filter, and denying wins" {
    use_fixture probe
    works "" ./probe reach uname
    works "" --allow-syscall keyctl ./probe reach keyctl
    for BACKEND in $(backends); do
        confined --deny-syscall uname --allow-syscall uname ./probe reach uname
        expect '.exit_code == 1 and any(.denials[]; .kind == "syscall" and .what == "uname")'
    done
}

@test "an unknown system call is refused by name" {
    sbx --deny-syscall no_such_call true
    expect '.status == "invalid_policy" and (.error | contains("no_such_call"))'
}

@test "denying a call that starting needs still gives a result" {
    for call in execve write sendmsg exit_group; do
        sbx --timeout 10 --deny-syscall "$call" true
        expect '.status != "timeout"'
    done
}

profile() {
    echo "$1" >"$SCRATCH/profile.json"
    PROFILE=(--seccomp "$SCRATCH/profile.json")
}

@test "--seccomp reads a Docker profile: actions, error numbers and arguments" {
    profile '{"defaultAction": "SCMP_ACT_ALLOW", "architectures": ["SCMP_ARCH_X86_64"], "syscalls": [
        {"names": ["mkdir", "mkdirat", "not_on_this_machine"], "action": "SCMP_ACT_ERRNO", "errnoRet": 28},
        {"names": ["dup2", "dup3"], "action": "SCMP_ACT_ERRNO",
         "args": [{"index": 1, "value": 8, "op": "SCMP_CMP_EQ"}]},
        {"names": ["sync"], "action": "SCMP_ACT_KILL_PROCESS"}]}'
    for BACKEND in $(backends); do
        confined "${PROFILE[@]}" mkdir made
        expect '.stderr | contains("No space left")'
        confined "${PROFILE[@]}" bash -c 'true 7>&1 && ! true 8>&1'
        expect .success
        confined "${PROFILE[@]}" sync
        expect '.signal == "SIGSYS"'
    done
}

@test "a profile that allows everything does not switch off the guards" {
    use_fixture probe
    profile '{"defaultAction": "SCMP_ACT_ALLOW"}'
    background ./probe listen unix "$OUTSIDE/socket" >"$SCRATCH/log"
    eventually grep -q ready "$SCRATCH/log"
    works "" "${PROFILE[@]}" --ro "$OUTSIDE" sh -c 'exec >&2; ! ./probe reach TIOCSTI &&
        ! ./probe send connect unix "$0" && ! ./probe setuid chmod file' "$OUTSIDE/socket"
}

@test "a profile that allows nothing runs nothing" {
    profile '{"defaultAction": "SCMP_ACT_ERRNO", "syscalls": []}'
    sbx "${PROFILE[@]}" touch ran
    expect '(.success | not) and .status != "timeout"'
    [[ ! -e ran ]]
}

@test "a broken profile is refused" {
    for text in '' '[]' '{}' '{"defaultAction": "SCMP_ACT_MAYBE"}' \
        '{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["read"]}]}'; do
        profile "$text"
        sbx "${PROFILE[@]}" touch ran
        expect '.status == "invalid_policy" and (.error | contains("profile.json"))'
    done
    [[ ! -e ran ]]
}
