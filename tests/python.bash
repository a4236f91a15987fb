# Makes the checkout's Python package importable, with the program under test.
# shellcheck shell=bash disable=SC2154

use_python_package() {
    export PYTHONPATH=$REPO/python:$REPO/tests/python PYTHONDONTWRITEBYTECODE=1
    export SBXRUN_BINARY=$SBXRUN
}

# Runs every Python block of a Markdown page, each as a program in a directory of its own.
run_python_blocks() {
    local block
    awk -v to="$OUTSIDE" '/^```/ { file = /python$/ ? to "/block" NR ".py" : ""; next }
        file { print >file }' "$1"
    for block in "$OUTSIDE"/block*.py; do
        echo "$1: $block"
        (cd "$(mktemp -d -p "$WORK")" && python3 "$block")
        rm "$block"
    done
}
