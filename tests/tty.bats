#!/usr/bin/env bats
# --tty, captured and interactive. tmux plays the person's terminal.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers
load terminal

# bats test_tags=vm
@test "the command has a controlling terminal on all three streams" {
    works $'ok\r' --tty sh -c 'test -t 0 && test -t 1 && test -t 2 && echo ok >/dev/tty'
}

@test "the terminal comes from the sandbox's own devpts" {
    need_namespaces
    sbx --tty sh -c 'tty; ls -1 /dev/pts'
    printed $'/dev/pts/0\r\n0\r\nptmx\r'
}

@test "the size is 80 by 24, or what --tty-size says" {
    works $'24 80\r' --tty stty size
    works $'50 132\r' --tty --tty-size 132x50 stty size
}

@test "output is captured to the last byte" {
    for _ in 1 2 3; do
        works "$(seq 20000 | sed 's/$/\r/')" --tty seq 20000
    done
}

@test "piped input arrives and ends, with or without a last newline" {
    for BACKEND in $(backends); do
        confined --tty sh -c 'cat >got' < <(printf 'one\ntwo')
        expect .success
        [[ $(<got) == $'one\ntwo' ]]
        confined --tty sh -c 'wc -l >got' < <(seq 20000)
        [[ $(<got) == 20000 ]]
    done
}

@test "the end of piped input ends a REPL" {
    sbx --tty python3 -q < <(echo 'print(6 * 7)')
    expect '.success and (.stdout | contains("42"))'
    sbx --tty bash --norc < <(echo 'echo $((6 * 7))')
    expect '.success and (.stdout | contains("42"))'
}

@test "programs inside can open terminals of their own" {
    need_namespaces # the landlock backend has only the host's terminals, and keeps them closed
    sbx python3 -c 'import os; assert os.isatty(os.openpty()[1])'
    expect .success
}

@test "the caller's terminal is never handed in" {
    open_terminal
    cat >look <<'SH'
for fd in 0 1 2; do test -t $fd && exit 1; done
(: >/dev/tty) 2>/dev/null && exit 2
(: >"$1") 2>/dev/null && exit 3
exit 0
SH
    for backend in $(backends); do
        enter "sbxrun --backend $backend --stream sh look \$(tty); echo $backend-\$?"
        shows "$backend-0"
    done
    enter 'sh look $(tty); echo outside-$?'
    shows outside-1
}

@test "without --tty, typed lines reach the command and the result is indented" {
    open_terminal
    enter 'sbxrun sh -c "touch ready; head -1"'
    eventually test -e ready
    enter typed
    shows '^ +"stdout": "typed\\n",'
    ended_with 0
}

@test "without --tty, Ctrl-C cancels the run" {
    open_terminal
    enter 'sbxrun sh -c "touch ready; sleep 60"'
    eventually test -e ready
    press C-c
    shows '"status": "cancelled"'
    ended_with 130
}

@test "a run in the background of a shell is not stopped for reading the terminal" {
    open_terminal
    enter 'sbxrun --result ../result sh -c "touch ready; until [ -e go ]; do sleep .05; done" >/dev/null &'
    eventually test -e ready
    # While the shell sleeps, the typed line is there for sbxrun to try.
    enter 'sleep 1'
    enter 'touch go'
    eventually test -s ../result
}

@test "Ctrl-C interrupts Python, and the REPL lives" {
    open_terminal
    for backend in $(backends); do
        enter "sbxrun --backend $backend --tty python3 -q"
        eventually at_prompt '>>>'
        # Python notices a signal that comes just before a sleep only when the sleep is over.
        enter 'import time; print("asleep", 1); [time.sleep(.1) for _ in range(999)]'
        shows 'asleep 1'
        press C-c
        shows KeyboardInterrupt
        enter 'print("alive", 6 * 7)'
        shows 'alive 42'
        eventually at_prompt '>>>'
        press C-d
        ended_with 0
    done
}

@test "bash: the first size, a resize, Ctrl-Z, fg and exit" {
    open_terminal
    choose_nap
    for backend in $(backends); do
        resize 100 30
        start_bash --backend "$backend"
        enter 'stty size'
        shows '^30 100'
        resize 90 40
        enter "sleep $NAP"
        eventually napping
        press C-z
        shows Stopped
        enter fg
        eventually pgrep -r S -f "^sleep $NAP"
        press C-c
        eventually refute napping
        eventually at_prompt 'inside>'
        enter 'exit 7'
        ended_with 7
    done
}

@test "the terminal is restored after a timeout" {
    open_terminal
    enter 'sbxrun --tty --timeout 2 bash --norc -i'
    shows 'timed out'
    ended_with 124
}

@test "the terminal is restored when sbxrun is told to end" {
    open_terminal
    for signal in TERM HUP QUIT ALRM; do
        start_bash
        kill "-$signal" "$(pgrep -P "$(terminal display -p '#{pane_pid}')")"
        ended_with $((128 + $(kill -l "$signal")))
    done
}

@test "the terminal is restored when the command cannot start" {
    open_terminal
    enter 'sbxrun --tty no-such-command'
    shows 'sbxrun:.*no-such-command'
    ended_with 127
}

@test "closing the terminal ends the run" {
    open_terminal
    choose_nap
    start_bash
    enter "trap '' HUP; sleep $NAP"
    eventually napping
    terminal kill-server
    rm -f "$SCRATCH/tmux"
    eventually refute napping
}

@test "nano edits and saves a file" {
    open_terminal
    for backend in $(backends); do
        enter "sbxrun --backend $backend --tty nano $backend.txt"
        shows 'GNU nano'
        enter 'written inside'
        press C-o
        shows 'File Name to Write|Write to File'
        press Enter
        shows 'Wrote'
        press C-x
        ended_with 0
        [[ $(<"$backend.txt") == 'written inside' ]]
    done
}

@test "a command that closes its streams can still open its terminal later" {
    need_namespaces
    sbx --tty sh -c 'exec </dev/null >/dev/null 2>&1; sleep 0.2; seq 30000 >/dev/tty' </dev/null
    expect '.success and (.stdout | endswith("30000\r\n"))'
}
