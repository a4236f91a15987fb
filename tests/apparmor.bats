# The AppArmor profile in debian/apparmor/. Loading one changes the whole host, so these tests need
# the VM's `apparmor` guest, which has loaded it.
# bats file_tags=vm

load helpers

setup() {
    setup_scratch
    [[ ${SBXRUN_TEST_VM:-} == apparmor ]] || skip "this kernel has not loaded sbxrun's AppArmor profile"
}

# Runs a command as any user's runs on Ubuntu: see tests/vm/ubuntu.profile.
# The first program to be executed gets that profile whatever its own is, hence the env.
restricted() {
    sh -c 'echo "exec restricted" >/proc/self/attr/apparmor/exec && exec env "$@"' - "$@"
}

sbx() {
    run --separate-stderr restricted "$SBXRUN" "$@"
}

@test "the installed program gets namespaces, and a copy elsewhere falls back" {
    sbx cat /proc/self/attr/apparmor/current
    expect '.enforced.backend == "namespaces" and .stdout == "sbxrun//&sbxrun-command (enforce)\n"'
    SBXRUN=$REPO/sbxrun sbx true
    expect '.success and .enforced.backend == "landlock"'
}

@test "the command cannot make a user namespace, even under --backend none" {
    local way
    unshare -Ur true
    refute restricted unshare -Ur true
    restricted exempt-unshare -Ur true
    for way in 'unshare -Ur id' 'exempt-unshare -Ur id' \
        'sbxrun --stream --backend none unshare -Ur id' \
        'echo "exec exempt" >/proc/self/attr/apparmor/exec; exec unshare -Ur id'; do
        sbx --backend none sh -c "$way"
        expect '.exit_code == 1 and (.stderr | contains("unshare failed: Permission denied"))'
    done
}

@test "--cap-add gives no capability that opens more of the kernel" {
    local probe=(--cap-add net_admin ip link set lo mtu 1500)
    sbx "${probe[@]}"
    expect '.success == false and (.stderr | contains("not permitted"))'
    "$REPO/sbxrun" "${probe[@]}"
}

@test "the proxy, which is executed afresh, works under the profile" {
    sbx --allow-host allowed.test curl -sS http://refused.test
    expect '.stdout + .stderr | contains("refused.test")'
    expect '.denials[0].what == "refused.test:80"'
}
