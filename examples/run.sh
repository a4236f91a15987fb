#!/bin/sh
# Runs a command in the sandbox and acts on the result:  examples/run.sh make test
# It needs sbxrun and jq on PATH.
set -u

result=$(sbxrun --timeout "${TIMEOUT:-60}" --memory 1G -- "$@")
code=$?

field() {
    printf '%s' "$result" | jq -j "$1"
}

field .stdout
field .stderr >&2
field '.denials[] | "blocked: \(.what) (\(.hint))\n"' >&2
case $(field .status) in
exited) field '"exit code \(.exit_code) after \(.duration_ms) ms\n"' >&2 ;;
*) field '"\(.status): \(.error)\n"' >&2 ;;
esac
exit "$code"
