# The completions, in the real shells.
# shellcheck disable=SC2016 # the dollar signs are for those shells

load helpers

setup() {
    setup_scratch
    touch some-file
}

in_bash() {
    run bash -c 'source <("$SBXRUN" --completions bash)
        COMP_WORDS=(sbxrun "$@") COMP_CWORD=$#
        _sbxrun; echo "${COMPREPLY[*]}"' bash "$@"
}

in_fish() {
    run fish --no-config -c '$SBXRUN --completions fish | source
        complete -C "sbxrun $argv" | cut -f1 | string join " "' -- "$1"
}

# Types the line and a tab into an interactive zsh, and prints what the line has become.
in_zsh() {
    "$SBXRUN" --completions zsh >"$HOME/_sbxrun"
    cat >"$HOME/.zshrc" <<'END'
fpath=(~ $fpath)
autoload compinit && compinit -u
report() { zle complete-word; print -r -- $BUFFER >~/line; exit }
zle -N report && bindkey '^I' report
PS1='ready>'
END
    run timeout 120 zsh -fc 'zmodload zsh/zpty; zpty shell zsh -di
        zpty -r shell seen "*ready>*"; zpty -wn shell "sbxrun $1"$'\''\t'\''
        zpty -r shell >/dev/null; cat ~/line' zsh "$1"
}

export SBXRUN

@test "bash completes flags, choices, files and the command" {
    in_bash --allow-ho
    [ "$output" = --allow-host ]
    in_bash --stream --preset s
    [ "$output" = strict ]
    in_bash -sp st
    [ "$output" = strict ]
    in_bash --preset = m
    [ "$output" = minimal ]
    in_bash --bind a some
    [ "$output" = some-file ]
    in_bash --env A = b --timeout 5 printen
    [[ $output == printenv* ]]
    in_bash ls --allow-ho
    [ -z "$output" ]
}

@test "fish completes flags, choices, files and the command" {
    in_fish '--allow-ho'
    [[ $output == --allow-host* ]]
    in_fish '--stream --preset s'
    [ "$output" = strict ]
    in_fish '-s -p st'
    [ "$output" = strict ]
    in_fish '--ro some'
    [ "$output" = some-file ]
    in_fish '--timeout 5 printen'
    [[ $output == printenv* ]]
    in_fish 'cat --allow-ho'
    [ -z "$output" ]
}

@test "zsh completes flags, choices, files and the command" {
    in_zsh '--allow-ho'
    [[ $output == 'sbxrun --allow-host'* ]]
    in_zsh '--stream --preset s'
    [[ $output == *'--preset strict'* ]]
    in_zsh '-s -p st'
    [[ $output == *'-p strict'* ]]
    in_zsh '--bind a some'
    [[ $output == *'a some-file'* ]]
    in_zsh '--timeout 5 printen'
    [[ $output == *'5 printenv'* ]]
}

@test "each shell completes the names of one's own presets" {
    mkdir -p "$HOME/.config/sbxrun/presets" "$HOME/bin"
    echo '{}' >"$HOME/.config/sbxrun/presets/work.json"
    ln -s "$SBXRUN" "$HOME/bin/sbxrun"
    PATH=$HOME/bin:$PATH
    in_bash -p ''
    [[ $output == 'minimal '*' work' ]]
    in_fish '--preset w'
    [ "$output" = work ]
    in_zsh '--preset w'
    [[ $output == *'--preset work'* ]]
}
