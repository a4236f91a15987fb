#!/usr/bin/env bats
# A person at a terminal: keys, job control, and what sbxrun says to them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154
# bats file_tags=once

load helpers
load terminal

lines_with() {
    terminal capture-pane -pJ | grep -cE -- "$1"
}

@test "Ctrl-C stops the calling script, with any kind of output" {
    open_terminal
    choose_nap
    echo "{\"command\": [\"sleep\", \"$NAP\"]}" >requests
    for arguments in "-s sleep $NAP" "sleep $NAP" "-t sleep $NAP" '--batch requests'; do
        enter "bash -c 'sbxrun $arguments; touch went-on'"
        eventually napping
        press C-c
        ended_with 130
        [[ ! -e went-on ]]
    done
}

@test "a SIGINT from a program, or from the command to itself, gives 130 and stops no script" {
    open_terminal
    choose_nap
    enter "bash -c 'sbxrun -s sleep $NAP; echo first-\$?; sbxrun -tc \"kill -INT 0\"; echo second-\$?'"
    eventually napping
    kill -INT "$(pgrep -P "$(pgrep -P "$(terminal display -p '#{pane_pid}')")")"
    shows first-130
    shows second-130
}

@test "Ctrl-C leaves a script's background run alone" {
    open_terminal
    echo 'sbxrun -sc "touch ready; until [ -e go ]; do sleep .05; done; touch finished" & wait' >script
    enter 'bash script'
    eventually test -e ready
    press C-c
    eventually at_prompt 'host>'
    touch go
    eventually test -e finished
}

@test "a line that the command does not read is left for the shell" {
    open_terminal
    for backend in $(backends); do
        enter "sbxrun --backend $backend -sc 'read a; echo got-\$a; until [ -e $backend ]; do sleep .05; done'"
        enter "$backend"
        enter "echo ahead-$backend-\$?"
        shows "got-$backend"
        touch "$backend"
        shows "ahead-$backend-0"
    done
}

@test "typed lines reach a command however it waits for them" {
    open_terminal
    cat >waits.py <<'END'
import os, selectors, threading
def read(): print("got", os.read(0, 99).decode().strip(), flush=True)
for kind in selectors.SelectSelector, selectors.PollSelector, selectors.EpollSelector:
    selector = kind()
    selector.register(0, selectors.EVENT_READ)
    selector.select()
    read()
threading.Thread(target=read).start()
END
    enter 'sbxrun -s python3 waits.py'
    for word in select poll epoll thread; do
        enter "$word"
        shows "got $word"
    done
    ended_with 0
    enter "sbxrun -s node -e 'process.stdin.on(\"data\", d => console.log(\"got \" + d))'"
    enter node
    shows 'got node'
    press C-d
    ended_with 0
}

@test "a command in the background waits for its input until fg" {
    open_terminal
    enter "sbxrun -s --quiet -c 'echo ready-\$?; read a; echo got-\$a' &"
    shows ready-0
    enter 'sleep 0.3'
    enter 'echo shell-$?'
    shows shell-0
    enter fg
    enter line
    shows got-line
    ended_with 0
}

@test "a program that needs a terminal gets one line that names --tty" {
    open_terminal
    for arguments in bash '-s bash'; do
        enter "sbxrun $arguments"
        shows 'note: the command is waiting'
        press C-d
        eventually at_prompt 'host>'
        (($(lines_with 'note: .*--tty') == 1))
        ended_with 0
    done
    for arguments in 'vim x' '-s vim x' '-sc "read a </dev/tty; sleep 60"' \
        '-s python3 -c "import getpass; getpass.getpass()"' '-sc "printf Password:; read -s a"'; do
        enter "sbxrun $arguments"
        shows 'note: .*--tty'
        press C-c
        eventually at_prompt 'host>'
        enter 'stty $(cat ../modes); clear'
        eventually refute on_screen note:
    done
}

@test "an ordinary prompt, and a command that reads nothing, get no hint" {
    open_terminal
    enter "sbxrun -sc 'printf Name:; read -t 0.8 a; echo; sleep 0.8; echo done-\$?'"
    shows done-0
    refute on_screen note:
}

@test "a mistake gets one line, no arguments get the usage, and --format json gets JSON" {
    open_terminal
    for arguments in '--timeot 3 true' '--ro /missing true' no-such-program; do
        enter "sbxrun $arguments; echo status-\$?"
        shows 'status-12[57]'
        (($(lines_with '^sbxrun: ') == 1))
        refute on_screen '"status"'
        enter clear
        eventually refute on_screen status-
    done
    enter sbxrun
    shows 'Usage: sbxrun'
    ended_with 125
    enter 'sbxrun --format json --timeot 3 true'
    shows '"status": "invalid_policy"'
    enter 'sbxrun --timeot 3 true | jq -r .status'
    shows '^invalid_policy'
}

@test "a warning comes before the work, once, and the shell shows that it is confined" {
    open_terminal
    enter 'cd; sbxrun -t bash; echo left-$?'
    eventually at_prompt '^\(sbxrun\) .*[$#]'
    on_screen 'warning: .* is not shared'
    enter 'echo confined-$SBXRUN_CONFINED; sh'
    shows confined-1
    enter exit
    enter exit
    shows left-0
    (($(lines_with 'is not shared') == 1))
    refute on_screen '\(sbxrun\) \(sbxrun\)'
    for shell in sh 'zsh -f'; do
        enter "clear; sbxrun -t $shell"
        eventually at_prompt '^\(sbxrun\) .*[$#%]'
        press C-d
        eventually at_prompt 'host>'
    done
}

@test "--tty takes data from a pipe and keys from the keyboard" {
    open_terminal
    for backend in $(backends); do
        enter "seq 200 | sbxrun --backend $backend -t less"
        shows '^59$'
        press G
        shows '^200$'
        press q
        ended_with 0
        enter "echo 'printf Sure?; read a </dev/tty; echo answer-\$a' | sbxrun --backend $backend -t sh"
        shows '^Sure\?'
        enter yes
        shows answer-yes
        ended_with 0
    done
}

@test "--tty hides a password, and leaves a redirected standard error apart" {
    open_terminal
    enter "sbxrun -t python3 -c 'import getpass, sys; print(len(getpass.getpass()), file=sys.stderr)' 2>../errors"
    shows '^Password:'
    enter hunter2
    eventually at_prompt 'host>'
    refute on_screen hunter2
    grep -x 7 ../errors
}

@test "Ctrl-Z suspends vim, also from a script, and fg resumes it" {
    open_terminal
    for backend in $(backends); do
        enter "bash -c 'sbxrun --backend $backend -t vim -u NONE -n $backend.txt; exit \$?'"
        shows '^~'
        press C-z
        shows Stopped
        refute on_screen '^~'
        enter 'stty -g | cmp - ../modes && echo cooked-$?'
        shows cooked-0
        enter fg
        shows '^~'
        press i t e x t Escape
        enter :wq
        ended_with 0
        [[ $(<"$backend.txt") == text ]]
    done
}

@test "Ctrl-Z stops a plain command with its sandbox, and its end is still reported truly" {
    open_terminal
    choose_nap
    enter "sbxrun -t --result ../result sleep $NAP"
    eventually napping
    press C-z
    shows Stopped
    eventually pgrep -r T -f "^sleep $NAP"
    enter fg
    eventually pgrep -r S -f "^sleep $NAP"
    kill -USR1 "$(pgrep -P "$(terminal display -p '#{pane_pid}')")"
    ended_with $((128 + $(kill -l USR1)))
    jq -e '.status == "signaled" and .signal == "SIGUSR1"' ../result
}

@test "--tty --cow ends with a summary" {
    need_namespaces
    open_terminal
    enter 'sbxrun -t --cow ../layer touch new'
    shows 'added +new'
    ended_with 0
}
