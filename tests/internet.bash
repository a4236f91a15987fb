# For tests of the network: a small internet that lasts for one file. See fixtures/internet.
# shellcheck shell=bash disable=SC2034,SC2154

start_internet() {
    export INTERNET=$BATS_FILE_TMPDIR/internet
    TEST_HOST='' have_namespaces || return 0
    mkdir -p "$INTERNET/www"
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=test \
        -addext 'subjectAltName=DNS:allowed.test,DNS:other.test,DNS:remote.test,DNS:upstream.test' \
        -keyout "$INTERNET/key.pem" -out "$INTERNET/certificate.pem" 2>/dev/null
    "$REPO/tests/fixtures/internet" "$INTERNET" \
        python3 "$REPO/tests/fixtures/servers.py" "$INTERNET" 3>&- 4>&- &
    export INTERNET_PID=$!
    eventually test -e "$INTERNET/ready"
}

stop_internet() {
    [[ -z ${INTERNET_PID:-} ]] || kill "$INTERNET_PID"
}

setup_file() {
    start_internet
}

teardown_file() {
    stop_internet
}

# From here on, sbx and "${ONLINE[@]}" COMMAND run in it.
join_internet() {
    TEST_HOST='' need_namespaces
    unset {http,https,all,no}_proxy {HTTP,HTTPS,ALL,NO}_PROXY
    ONLINE=(nsenter --target "$INTERNET_PID" --net --mount)
    ((EUID == 0)) || ONLINE+=(--user --preserve-credentials)
    ONLINE+=(env --chdir "$WORK")
    cp "$INTERNET/certificate.pem" ca.pem
    : >"$INTERNET/log"
}

sbx() {
    run --separate-stderr "${ONLINE[@]}" "$SBXRUN" "$@"
}

logged() {
    grep -qF -- "$1" "$INTERNET/log"
}

# Asserts that the last result has this denial: denied WHAT HINT
denied() {
    # shellcheck disable=SC2016
    expect --arg what "$1" --arg hint "$2" \
        'any(.denials[]; .kind == "network" and .what == $what and .hint == $hint)'
}
