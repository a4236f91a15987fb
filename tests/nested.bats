#!/usr/bin/env bats
# sbxrun inside sbxrun.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154,SC2317

load guards

# Leaves the inner result in $output, and the outer one in $OUTER: nested OUTER-OPTION... -- ARGUMENT...
nested() {
    local outer=()
    while [[ $1 != -- ]]; do outer+=("$1") && shift; done
    need_landlock
    confined --timeout 150 --ro "$SBXRUN" "${outer[@]}" "$SBXRUN" "${@:2}"
    OUTER=$output
    output=$(field .stdout)
}

# bats test_tags=vm
@test "it runs, and the outer result has no denial" {
    check() {
        nested -- sh -ec 'touch made; chmod +x made; sleep 99 & kill $!; echo ok'
        expect '.success and .stdout == "ok\n" and any(.warnings[]; contains("an outer sbxrun"))'
        output=$OUTER expect '.success and .denials == []'
    }
    each_backend check
}

@test "it compiles and commits in a checkout, whose hooks stay protected" {
    git init -q
    echo 'int main(void) { return 0; }' >main.c
    check() {
        nested -- sh -ec 'cc main.c && ./a.out; git add main.c
            git -c user.name=A -c user.email=a@example.org commit -qm a --allow-empty; ! touch .git/hooks/pre-commit'
        expect .success
        [[ ! -e .git/hooks/pre-commit ]]
    }
    each_backend check
}

@test "the inner policy adds nothing to the outer one" {
    serve tcp 0
    check() {
        nested -- --preset minimal --net host sh -c 'cat "$1"; chmod 600 "$1"; ./probe send connect tcp "$2"' sh "$DECOY" "$PORT"
        expect '.status == "exited" and .exit_code == 1 and (.stdout | contains("decoy-text") | not)'
        [[ $(stat -c %a "$DECOY") == 666 ]]
    }
    each_backend check
    refute grep -q arrived "$LOG"
}

@test "the inner policy takes away what the outer one gives" {
    check() {
        nested --rw "$OUTSIDE" -- sh -c 'cat "$1"; chmod 600 "$1"' sh "$DECOY"
        expect '.status == "exited" and .exit_code == 1 and .stdout == ""'
        [[ $(stat -c %a "$DECOY") == 666 ]]
        nested --rw "$OUTSIDE" -- --ro "$OUTSIDE" cat "$DECOY"
        printed decoy-text
    }
    each_backend check
}

@test "the limits of both hold" {
    check() {
        choose_nap
        nested -- --timeout 200ms sleep "$NAP"
        expect '.status == "timeout"'
        nested --timeout 1 -- --timeout none sleep "$NAP"
        output=$OUTER expect '.status == "timeout"'
        refute napping
        nested --memory 64M -- --memory 1G python3 -c 'import time; kept = b"x" * (200 << 20); time.sleep(20)'
        output=$OUTER expect '.status == "memory_limit"'
    }
    each_backend check
}

@test "batches and named sandboxes work inside" {
    need_landlock
    echo '{"command": ["echo", "batch"]}' >requests
    unset XDG_RUNTIME_DIR # as in a container, where the outer sbxrun has this directory
    (umask 077 && mkdir -p "/tmp/sbxrun-$UID")
    works $'batch\nnamed' --ro "$SBXRUN" sh -ec '"$0" --batch requests | grep -o "batch\b" | head -n 1
        "$0" --start inner >/dev/null; "$0" --in inner -s echo named; "$0" --stop inner >/dev/null' "$SBXRUN"
}
