#!/usr/bin/env bats
# What the command's environment holds, and how secrets are masked.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

@test "the default passes PATH, the locale, TERM and TZ, and nothing else of the caller's" {
    export LANG=C.UTF-8 LC_TIME=C TERM=vt100 TZ=UTC0
    export API_TOKEN=decoy-text SSH_AUTH_SOCK=decoy-text LD_LIBRARY_PATH=decoy-text
    works "$PATH C.UTF-8 C vt100 UTC0" sh -c 'echo "$PATH $LANG $LC_TIME $TERM $TZ"; ! env | grep decoy'
}

@test "the strict preset's environment is fixed" {
    TZ=decoy LANG=decoy PATH=/decoy:$PATH works "" --preset strict sh -c '! env | grep decoy'
}

@test "the minimal preset and --inherit-env pass everything, less --unset-env" {
    export ONE=1 TWO=2
    works "1 2" --preset minimal sh -c 'echo $ONE $TWO'
    works 1 --inherit-env --unset-env TWO sh -c 'echo $ONE $TWO'
}

@test "--env passes a variable or sets one, and the last wins" {
    PASSED=yes works 'yes|a=b c||2|unset' --env PASSED --env 'SET=a=b c' --env EMPTY= --env N=1 --env N=2 \
        --env ABSENT sh -c 'echo "$PASSED|$SET|${EMPTY-unset}|$N|${ABSENT-unset}"'
}

@test "--env PATH decides where the command is found" {
    mkdir tools
    printf '#!/bin/sh\necho found\n' >tools/only-here
    chmod +x tools/only-here
    works found --env "PATH=$WORK/tools" only-here
}

@test "a caller with no environment at all is served" {
    run --separate-stderr env -i "$SBXRUN" sh -c 'touch "$HOME/file" && echo ok'
    printed ok
}

@test "PWD names the directory that the command starts in" {
    works "$WORK" printenv PWD
}

@test "a secret reaches the command, and is masked on both streams" {
    export TOKEN=s3cr3t-value
    sbx --secret TOKEN sh -c 'echo "$TOKEN" >seen; echo "a $TOKEN b"; echo "$TOKEN$TOKEN" >&2'
    expect '.success and (.stdout | test("^a .+ b\n$"))'
    [[ $output != *s3cr3t* && $(<seen) == "$TOKEN" ]]
}

@test "a secret is masked when it is written in pieces, in every form of report" {
    export TOKEN=s3cr3t-value
    for mode in --events --format=text --tty --merge-stderr; do
        sbx "$mode" --secret TOKEN --result "$SCRATCH/result" sh -c \
            'printf "%.6s" "$TOKEN"; sleep .2; echo "${TOKEN#??????} end"'
        [[ $output == *end* && $output != *s3cr3t* ]]
        refute grep s3cr3t "$SCRATCH/result"
    done
}

@test "a secret is masked under --base64, and where the output is cut" {
    export TOKEN=s3cr3t-value
    sbx --secret TOKEN --base64 printenv TOKEN
    [[ $(field .stdout | base64 -d) != *s3cr3t* ]]
    for size in 100 101 103 107; do
        sbx --secret TOKEN --max-output "$size" sh -c 'yes "$TOKEN" | head -1000'
        expect '.output.truncated and (.stdout | test("s3c|lue") | not)'
    done
}

@test "a secret is masked in errors, and absent from the printed policy" {
    export TOKEN=s3cr3t-value
    sbx --secret TOKEN "./$TOKEN"
    expect '.status == "not_found"'
    [[ $output != *s3cr3t* ]]
    sbx --secret TOKEN --print-policy
    [[ $output == *TOKEN* && $output != *s3cr3t* ]]
}

@test "output that only begins like a secret is kept" {
    TOKEN=s3cr3t-value works s3cr3t --secret TOKEN printf s3cr3t
}

@test "a secret that is not set is refused" {
    sbx --secret NOT_SET touch ran
    expect '.status == "invalid_policy" and (.error | contains("NOT_SET"))'
    [[ ! -e ran ]]
}
