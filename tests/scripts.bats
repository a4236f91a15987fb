#!/usr/bin/env bats
# The flags that scripts use, and the recipes in docs/recipes.md.
# shellcheck disable=SC2016,SC2034,SC2154

load helpers

setup() {
    setup_scratch
    mkdir "$SCRATCH/bin"
    ln -s "$SBXRUN" "$SCRATCH/bin/sbxrun"
    PATH=$SCRATCH/bin:$PATH
    echo decoy >"$OUTSIDE/secret"
}

# Prints the first fenced block under a heading of the page of recipes.
recipe() {
    awk -v heading="## $1" '$0 == heading { found = 1 }
        found && /^```/ { if (inside) exit; inside = 1; next } inside' "$REPO/docs/recipes.md" | grep ''
}

@test "-c runs a line with bash, and later words are its parameters" {
    works 'name one two' -c 'words=("$0" "$@"); echo "${words[*]}"' name one two
    sbx -c '--help' --timeout 5
    expect '.exit_code == 127'
    sbx -c true --lang sh
    expect '.status == "invalid_policy"'
}

@test "-c falls back to sh where there is no bash" {
    mkdir tools
    ln -s /bin/sh tools/sh
    sbx --env PATH="$WORK/tools" -c 'echo $0'
    printed sh
}

@test "short flags stand alone, run together and take attached values" {
    [[ $(sbxrun -s -p strict -c 'echo a') == a && $(sbxrun -sc 'echo a') == a ]]
    [[ $(sbxrun -pstrict --print-policy | jq -r .preset) == strict ]]
    [[ $(sbxrun -stp dev -c 'test -t 1 && echo a' </dev/null) == $'a\r' ]]
    sbxrun -h | grep -e '-s, --stream'
    for word in -stream -timeout -preset=dev; do
        sbx "$word" true
        expect --arg name "${word%=*}" '.error | contains("did you mean -\($name)?")'
    done
    sbx -sx true
    expect '.error | contains("unknown option -sx")'
    sbx -p -s true
    [[ $status == 125 && $stderr == *'a value is missing'* ]]
}

@test "a #! line that gives its flags as one word is told how to split them" {
    printf '#!%s --stream python3\n' "$SCRATCH/bin/sbxrun" >script
    chmod +x script
    run -125 ./script
    expect '.error | contains("env -S")'
}

@test "--chdir and a request's cwd start the command elsewhere, and grant nothing" {
    mkdir -p sub/deep
    works "$WORK/sub/deep $WORK/sub/deep" --chdir sub/deep -c 'echo $(pwd -P) $(printenv PWD)'
    works /usr --chdir /usr pwd
    works "$WORK" --chdir sub -c 'touch ../made; cd ..; pwd'
    sbx --chdir missing true
    expect '.status == "invalid_policy" and (.error | contains("cannot start in"))'
    for BACKEND in $(backends); do
        confined --chdir "$OUTSIDE" cat secret
        expect '.stdout == "" and (.success | not)'
    done
    sbx --batch - <<<'{"command": ["pwd"], "cwd": "sub"}'
    printed "$WORK/sub"
    sbx --batch - <<<'{"command": ["pwd"], "cwd": 1}'
    expect '.error | contains("cwd")'
    sbxrun --start box --idle-timeout 60 3>&- 4>&-
    sbx --in box --chdir sub pwd
    sbxrun --stop box
    printed "$WORK/sub"
}

@test "--stack raises or lowers the stack, and refuses more than the caller has" {
    echo 'int f(int n) { volatile char a[1024]; a[0] = 0; return n ? f(n - 1) + a[0] : 0; }
        int main(void) { return f(30000); }' | cc -x c -o deep -
    ulimit -S -s 8192
    sbx ./deep
    expect '.signal == "SIGSEGV"'
    sbx --stack 64M ./deep
    expect '.success and .enforced.limits.stack == "rlimit"'
    works '1024 1024' --stack 1M -c 'echo $(ulimit -s) $(ulimit -Hs)'
    run -125 bash -c 'ulimit -s 8192; sbxrun --stack 64M true'
    expect '.error | contains("hard limit is 8M")'
}

# bats test_tags=once
@test "--kill-after gives a command that long to end, and a request cannot lengthen it" {
    line='trap "sleep 1; echo tidied; exit" TERM; echo ready; sleep 60 & wait'
    times_out '.stdout == "ready\ntidied\n"' --kill-after 30 -c "$line"
    times_out '.stdout == "ready\n"' --kill-after 0 -c "$line"
    sbx --batch - <<<'{"command": ["true"], "kill_after": "1m"}'
    expect '.error | contains("would widen")'
    sbx --kill-after none true
    expect '.status == "invalid_policy"'
}

@test "recipe: an alias" {
    run -1 bash -O expand_aliases -c "$(recipe 'An alias')"$'\n'"sbx echo hello; sbx cat $OUTSIDE/secret"
    [[ $output == hello* && $output != *decoy* ]]
}

@test "recipe: a Makefile's SHELL" {
    recipe "A Makefile's shell" >Makefile
    printf '\nsteal:\n\tcat %s\n' "$OUTSIDE/secret" >>Makefile
    make
    [[ $(<greeting.txt) == hello ]]
    run -2 make -s steal
    [[ $output != *decoy* ]]
}

@test "recipe: a git hook" {
    git init -q
    git config user.name A && git config user.email a@example.org
    recipe 'A git hook' >.git/hooks/pre-commit
    chmod +x .git/hooks/pre-commit
    printf 'check:\n\t! cat %s\n\tgit diff --cached --check\n' "$OUTSIDE/secret" >Makefile
    git add Makefile
    git commit -m good
    echo '# space ' >>Makefile
    git add Makefile
    run -1 git commit -m bad
    [[ $output == *'trailing whitespace'* ]]
}

@test "recipe: a CI step" {
    printf 'test:\n\ttest "$$CI" = true\n\ttest -z "$$TOKEN"\n\texit $(CODE)\n' >Makefile
    export CI=true TOKEN=decoy RUNNER_TEMP=$OUTSIDE
    step=$(recipe 'A CI step' | sed -n 's/^    //p')
    bash -ec "$step"
    jq -e .success "$OUTSIDE/result.json"
    echo 'CODE = 1' >>Makefile
    run -2 bash -ec "$step"
}

@test "recipe: xargs -P" {
    mkdir logs
    for name in a 'b c' d; do echo "$name" >"logs/$name.log"; done
    bash -eo pipefail -c "$(recipe 'Many files at once')"
    [[ $(zcat logs/*.log.gz | xargs) == 'a b c d' ]]
}

@test "recipe: a #! line" {
    { recipe 'A script that confines itself' && echo "open('$OUTSIDE/secret')"; } >script
    chmod +x script
    run -1 ./script --rw 'two words'
    [[ $output == *"['--rw', 'two words']"* && $output == *Error* ]]
}

@test "recipe: jq on the result" {
    printf 'test:\n\t@exit 3\n' >Makefile
    run -0 bash -c "$(recipe 'Reading the result with jq')"
    [[ $output == 'exited with 2 after '*' ms' ]]
}
