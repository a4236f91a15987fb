# tmux plays a person's terminal.
# shellcheck shell=bash disable=SC2016,SC2154

teardown() {
    [[ ! -S $SCRATCH/tmux ]] || { terminal capture-pane -p && terminal kill-server; }
    stop_background
}

terminal() {
    tmux -S "$SCRATCH/tmux" -f /dev/null "$@"
}

# Opens a terminal with a shell that leaves the terminal's modes alone, and notes those modes.
open_terminal() {
    mkdir -p "$SCRATCH/bin"
    ln -sf "$SBXRUN" "$SCRATCH/bin/sbxrun"
    SHELL=/bin/sh terminal new-session -d -x 100 -y 60 \
        env PATH="$SCRATCH/bin:$PATH" PS1='host> ' TERM=xterm sh -i 3>&- 4>&-
    enter 'stty -g >../modes; echo opened-$?'
    shows opened-0
}

enter() {
    terminal send-keys -l -- "$1"
    terminal send-keys Enter
}

press() {
    terminal send-keys "$@"
}

on_screen() {
    terminal capture-pane -p | grep -qE -- "$1"
}

shows() {
    eventually on_screen "$1"
}

at_prompt() {
    terminal capture-pane -p | grep . | tail -1 | grep -qE -- "$1 ?\$"
}

# Asserts that sbxrun has ended with this status, and has put the terminal back as it was.
ended_with() {
    eventually at_prompt 'host>'
    enter 'echo status-$?; stty -g | cmp - ../modes && echo restored-$?'
    shows "status-$1\$"
    shows restored-0
    enter clear
    eventually refute on_screen restored-0
}

# tmux passes a new size on when it sees fit, so this has the shell at the prompt wait for it.
resize() {
    terminal resize-window -x "$1" -y "$2"
    enter "until stty size | grep -q '$2 $1'; do sleep .1; done; echo resized-$1-\$?"
    shows "resized-$1-0"
}

start_bash() {
    enter "sbxrun --tty $* --env 'PS1=inside> ' bash --norc -i"
    eventually at_prompt 'inside>'
}
