# Presets of one's own: how they are found, and that no command can change them.
# shellcheck disable=SC2016,SC2317

load helpers

setup() {
    setup_scratch
    PRESETS=$HOME/.config/sbxrun/presets
}

preset() {
    mkdir -p "$PRESETS"
    echo "$2" >"$PRESETS/$1.json"
}

refused() {
    sbx "${@:2}" touch ran
    expect --arg text "$1" '.status == "invalid_policy" and (.error | contains($text))'
    [ ! -e ran ]
}

@test "a preset is found by name, lies under files and flags, and is named in the result" {
    preset work '{"preset": "strict", "timeout": "7s", "memory": "1G", "env": ["A=1"]}'
    echo '{"memory": "2G"}' >p.json
    sbx --policy p.json -p work --env B=2 --print-policy
    expect '[.preset, .timeout, .memory, .pids, .env] == ["strict", "7s", "2G", 64, ["A=1", "B=2"]]'
    sbx -p work printenv A
    expect '.stdout == "1\n" and .enforced.preset == "work"'
    sbx true
    expect '.enforced.preset == "basic"'
}

@test "SBXRUN_PRESET is the default, and a file or a flag wins over it" {
    preset work '{"env": ["A=1"]}'
    preset other '{"env": ["A=2"]}'
    echo '{"preset": "other"}' >p.json
    export SBXRUN_PRESET=work
    sbx --print-policy
    expect '.preset == "basic" and .env == ["A=1"]'
    sbx --policy p.json --print-policy
    expect '.env == ["A=2"]'
    sbx --policy p.json -p strict --print-policy
    expect '.preset == "strict" and .env == []'
    SBXRUN_PRESET='' sbx --print-policy
    expect '.env == []'
    SBXRUN_PRESET=wrok refused 'SBXRUN_PRESET: unknown value "wrok"'
    expect '.error | contains("did you mean work?")'
    SBXRUN_PRESET=gone "$SBXRUN" --version
}

@test "a named sandbox keeps its preset, whatever SBXRUN_PRESET says later" {
    preset work '{"env": ["A=1"], "hide": ["x"]}'
    "$SBXRUN" --start box -p work --idle-timeout 60
    SBXRUN_PRESET=work sbx --in box printenv A
    "$SBXRUN" --stop box
    expect '.stdout == "1\n" and .enforced.preset == "work"'
}

@test "XDG_CONFIG_HOME moves the presets, unless it is relative" {
    mkdir -p "$OUTSIDE/sbxrun/presets" sbxrun/presets
    echo '{"env": ["A=1"]}' | tee "$OUTSIDE/sbxrun/presets/work.json" >sbxrun/presets/work.json
    XDG_CONFIG_HOME=$OUTSIDE sbx -p work printenv A
    printed 1
    XDG_CONFIG_HOME=. refused "there is no $PRESETS/work.json" -p work
    refused 'give a file with --policy' -p sbxrun/presets/work.json
    refused 'unknown value' -p ../../../../outside/sbxrun/presets/work
}

@test "--list-presets shows each with its description, or with what is wrong" {
    preset work '{"description": "for \u001b[1mwork"}'
    preset broken '{"timeot": 1}'
    preset dev '{"net": "host"}'
    touch "$PRESETS/notes.txt"
    SBXRUN_PRESET=work sbx --list-presets
    expect '[.[] | select(.path) | .name] == ["broken", "dev", "work"] and .[0].name == "minimal"'
    expect '[.[] | select(.default) | .name] == ["work"]'
    expect '[.[] | select(.error) | .error] | (.[0] | test("line 1, column 2")) and (.[1] | test("built-in"))'
    sbx --list-presets --format text
    [[ $output == *'work         for \x1b[1mwork'* && $output == *'basic '*'(the default)'* ]]
    sbx -p dev --print-policy
    expect '.net == "none"'
    sbx -p dev true
    expect 'any(.warnings[]; test("dev.json is ignored"))'
}

@test "presets build on each other, but on no file that a command could change" {
    preset base '{"preset": "strict", "env": ["A=1"]}'
    preset middle '{"extends": "base.json", "env": ["B=2"]}'
    preset top '{"preset": "middle", "env": ["C=3"]}'
    sbx -p top --print-policy
    expect '.preset == "strict" and .env == ["A=1", "B=2", "C=3"]'
    echo '{}' >team.json
    preset loose "{\"extends\": \"$WORK/team.json\"}"
    refused "a command could change $WORK/team.json" -p loose
    preset base '{"extends": ["top"]}'
    refused 'a cycle: top.json -> middle.json -> base.json -> top.json' -p top
}

@test "a preset's seccomp profile must be protected too, and a hard link is warned of" {
    echo '{"defaultAction": "SCMP_ACT_ALLOW"}' >profile
    preset work '{"seccomp": "profile"}'
    refused "line 1, column 13: seccomp: a command could change $WORK/profile" -p work
    preset work '{"seccomp": "${POLICY_DIR}/profile"}'
    ln -s "$WORK/profile" "$PRESETS"
    sbx -p work sh -c '! echo >>profile'
    expect '.success and all(.warnings[]; test("hard link") | not)'
    ln "$PRESETS/work.json" other-name
    sbx -p work true
    expect 'any(.warnings[]; test("work.json has a hard link"))'
}

@test "a directory with a variable's name does not change what a preset means" {
    preset work '{"ro": "${HOME}/a", "allow_exec": "${HOME}/b", "workdir": "${WORKDIR}"}'
    sbx -p work --print-policy
    local before=$output
    mkdir '${HOME}' '${WORKDIR}'
    sbx -p work --print-policy
    expect --argjson before "$before" '. == $before and .ro == [env.HOME + "/a"]'
}

@test "a closed directory on the way to the presets is warned of" {
    preset work '{}'
    chmod 0 "$HOME/.config/sbxrun"
    sbx true
    chmod 700 "$HOME/.config/sbxrun"
    expect --argjson uid "$UID" 'any(.warnings[]; test("presets link to")) == ($uid != 0)'
}

@test "a request can name only a built-in preset" {
    preset work '{"preset": "strict"}'
    sbx -p work --batch - <<<'{"command": ["true"]}'
    expect '.enforced.preset == "work"'
    sbx --batch - <<<'{"preset": "work", "command": ["true"]}'
    expect '.status == "invalid_policy" and (.error | contains("write minimal"))'
}

# Tries each way of changing what `-p work` or `-p new` would mean. The control is that one works.
attack() {
    confined "$@" sh -c 'cd "$1/.config" && {
        echo {} >sbxrun/presets/work.json; echo {} >sbxrun/presets/new.json
        ln sbxrun/presets/work.json link && echo {} >link
        rm -f sbxrun/presets/work.json; mv sbxrun/presets sbxrun/old; mv sbxrun old; rm sbxrun
        mkdir -p sbxrun/presets && echo {} >sbxrun/presets/new.json
        mv "$1/.config" "$1/old"; }
        echo ok >"$2/control"' sh "$HOME" "$WORK"
    rm control
    [ ! -e "$PRESETS/new.json" ]
}

@test "a command that may write to the config directory cannot change or plant a preset" {
    check() {
        rm -rf "$HOME/.config" && mkdir "$HOME/.config"
        attack --rw "$HOME"
        preset work '{"timeout": 5}'
        attack --rw "$HOME/.config"
        XDG_CONFIG_HOME=$OUTSIDE attack --rw "$HOME"
        grep -q timeout "$PRESETS/work.json"
    }
    each_backend check
    sbx --backend none sh -c 'echo {} >"$1/new.json"' sh "$PRESETS"
    [ -e "$PRESETS/new.json" ]
}

@test "presets that are symlinks into the workdir are protected there" {
    mkdir -p dots/sbxrun/presets "$HOME/.config"
    ln -s "$WORK/dots/sbxrun" "$HOME/.config/sbxrun"
    echo '{"timeout": 5}' >dots/real.json
    ln -s real.json dots/hop.json
    ln -s "$WORK/dots/hop.json" "$PRESETS/work.json"
    check() {
        attack --rw "$HOME/.config"
        confined sh -c 'cd dots; echo {} >real.json; ln -sf other hop.json; rm real.json
            mv ../dots ../moved; echo {} >sbxrun/presets/new.json; echo kept >other'
        rm dots/other
        [ ! -e "$PRESETS/new.json" ]
        grep -q timeout "$PRESETS/work.json"
    }
    each_backend check
}

@test "starting among the presets does not open them, but naming them in --rw does" {
    preset work '{}'
    cd "$PRESETS"
    check() {
        confined touch new.json
        expect '(.success | not) and any(.warnings[]; test("read-only unless you name it"))'
        confined --rw "$PRESETS" touch new.json
        rm new.json
    }
    each_backend check
}

@test "--apply holds back a change to a preset" {
    need_namespaces
    preset work '{"timeout": 5}'
    sbx --workdir "$HOME/.config" --cow "$OUTSIDE/layer" sh -c 'echo {} >sbxrun/presets/work.json; touch other'
    expect .success
    sbx --apply "$OUTSIDE/layer"
    [[ -e $HOME/.config/other && $output == *'take their presets from here'* ]]
    grep -q timeout "$PRESETS/work.json"
}
