# --import-srt: the policy must hold a command to what the settings allow, or say where it does not.
# shellcheck disable=SC2016,SC2154 # the dollar signs are for jq and the sandbox's shell; bats sets $stderr

load helpers

# Leaves the policy in $POLICY and $output, and the notes in $stderr.
import() {
    POLICY=$OUTSIDE/policy.json
    echo "$1" >"$OUTSIDE/srt.json"
    sbx --import-srt "$OUTSIDE/srt.json"
    echo "$output" >"$POLICY"
}

@test "the imported policy reads, writes and withholds what the settings say" {
    need_namespaces
    mkdir -p "$HOME/private" config deep/er
    echo decoy | tee "$HOME/private/key" deep/er/id.pem key1 "$HOME/token" >config/prod.json
    echo public >"$HOME/notes"
    import '{"network": {"allowedDomains": [], "deniedDomains": []},
        "filesystem": {"denyRead": ["~/private", "**.pem", "key[0-9]"], "allowWrite": [".", "missing/"],
                       "denyWrite": [".env", "config/**", "~/private/key"]},
        "credentials": {"files": [{"path": "~/token", "mode": "deny"}], "envVars": [{"name": "TOKEN", "mode": "mask"}]}}'
    [[ $status == 0 && $stderr == *'"TOKEN" is withheld'* ]]
    TOKEN=decoy sbx --policy "$POLICY" sh -c 'cat ~/notes ~/private/key ~/token deep/er/id.pem key1; printenv TOKEN
        touch new; for f in .env .mcp.json config/prod.json ~/notes; do echo x >"$f"; done'
    expect '.stdout == "public\n"'
    [[ -e new && ! -e .env && ! -e .mcp.json && $(cat config/prod.json "$HOME/notes") == $'decoy\npublic' ]]
}

@test "the workdir is writable only if the settings say so, and denyWrite beats a deeper grant" {
    mkdir -p src locked/inner
    import '{"filesystem": {"allowWrite": ["src", "locked/inner", "*.log"], "denyWrite": ["locked"]}}'
    [[ $stderr == *'"locked/inner": denyWrite covers it'* && $stderr == *'"*.log"'* ]]
    need_namespaces
    sbx --policy "$POLICY" touch top src/new locked/inner/new
    [[ ! -e top && -e src/new && ! -e locked/inner/new ]]
}

@test "a grant does not open what srt always protects" {
    import '{"filesystem": {"allowWrite": [".", ".git/hooks", "sub/.git/config", ".vscode/a", ".git", ".idea2"]},
        "filesystem.allowWrite": ["/"]}'
    expect '.rw_try == [".", ".git", ".idea2"]'
    [[ $stderr == *'".git/hooks": srt protects it'* ]]
}

@test "a path that may be neither read nor written cannot be created either" {
    need_namespaces
    mkdir keys
    echo decoy | tee keys/a >present
    import '{"filesystem": {"allowWrite": ["."], "denyRead": ["missing", "present", "keys"],
        "denyWrite": ["missing", "present", "keys/a"]}}'
    sbx --policy "$POLICY" sh -c 'cat present keys/a; touch missing control'
    expect '.stdout == "" and all(.warnings[]; test("two rules") | not)'
    [[ ! -e missing && -e control ]]
}

@test "hosts carry over, and a denial of everything covers private addresses" {
    import '{"network": {"allowedDomains": ["*.example.org", "10.0.0.1:22", "not a host"],
        "deniedDomains": ["*:22"], "deniedResolvedAddresses": ["fc00::/7"]}}'
    expect '.allow_host == ["*.example.org", "10.0.0.1:22"]'
    expect '.deny_host == ["*:22", "0.0.0.0/0:22", "[::/0]:22", "fc00::/7"]'
    [[ $stderr == *'left out: network.allowedDomains: "not a host"'* ]]
    "$SBXRUN" --policy "$POLICY" --print-policy
}

@test "each key that is not carried over is named, and whether that widens the policy" {
    import '{"network": {"httpProxyPort": 8080, "allowAllUnixSockets": true, "future\u001b": false},
        "filesystem": {"denyRead": ["/"]}, "enableWeakerNestedSandbox": true, "ignoreViolations": {"*": []}}'
    expect '.preset == "basic"'
    for note in 'wider: network.httpProxyPort' 'left out: network.allowAllUnixSockets' \
        'wider, perhaps: network.future\x1b' 'wider: filesystem.denyRead: "/"' \
        'left out: enableWeakerNestedSandbox' 'left out: ignoreViolations'; do
        [[ $stderr == *"sbxrun: $note"* ]]
    done
}

@test "a restriction that cannot be read refuses the import" {
    for settings in '{"filesystem": {"denyRead": "~/.ssh"}}' '{"filesystem": {"denyWrite": ["~root/x"]}}' \
        '{"filesystem": {"denyRead": ["${HOME}/x"]}}' '{"network": {"deniedDomains": ["a b"]}}' \
        '{"network": true}' '{"sandbox": {}}' '[]' '{'; do
        import "$settings"
        expect '.status == "invalid_policy" and .exit_code == 125'
        [[ $stderr == 'sbxrun: --import-srt '* ]]
    done
}
