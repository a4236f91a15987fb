# For tests of credentials, HTTP rules and grants: fixtures/api.py, in the small internet.
# shellcheck shell=bash disable=SC2034,SC2154

load "$REPO/tests/internet"

API=https://allowed.test:8443
DECOY=ghp_Decoy0Decoy1Decoy2Decoy3Decoy4Decoy5

# certify NAME ISSUER EXTENSION [OPTION...] writes NAME.pem, with its chain and its key.
certify() {
    echo "$3" >extension
    openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj "/CN=$1" \
        -keyout "$1.key" -out request
    local issuer=(-cert "$2.crt")
    [[ $1 != "$2" ]] || issuer=(-selfsign)
    openssl ca -batch -notext -config ca.cnf -in request -extfile extension -days 2 -out "$1.crt" \
        -keyfile "$2.key" "${issuer[@]}" "${@:4}"
    cat "$1.crt" "$2.crt" "$1.key" >"$1.pem"
}

make_certificates() (
    cd "$INTERNET" || exit
    local names=subjectAltName=DNS:allowed.test,DNS:other.test,DNS:localhost,IP:127.0.0.1
    printf '%s\n' '[ca]' default_ca=own '[own]' database=index new_certs_dir=. rand_serial=yes \
        default_md=sha256 policy=names '[names]' commonName=supplied >ca.cnf
    : >index
    certify root root basicConstraints=critical,CA:TRUE
    certify middle root basicConstraints=critical,CA:TRUE
    certify good middle "$names"
    certify expired middle "$names" -startdate 20200101000000Z -enddate 20200102000000Z
    certify misnamed middle subjectAltName=DNS:other.test
    certify unknown unknown "$names"
)

enter_internet() {
    local user=(--user --preserve-credentials)
    ((EUID)) || user=()
    exec nsenter --target "$INTERNET_PID" --net --mount "${user[@]}" "$@"
}

start_api() {
    start_internet
    [[ -n ${INTERNET_PID:-} ]] || return 0
    make_certificates 2>/dev/null
    enter_internet env -i PATH=/usr/local/bin:/usr/bin:/bin TOKEN="$DECOY" \
        python3 "$REPO/tests/fixtures/api.py" "$INTERNET" 3>&- 4>&- &
    export API_PID=$!
    eventually test -e "$INTERNET/api-ready"
}

stop_api() {
    [[ -z ${API_PID:-} ]] || kill "$API_PID"
    stop_internet
}

# The caller has the token, and trusts the API's root but no other private one.
join_api() {
    join_internet
    local name
    for name in $(compgen -e | grep -iE '_CA_|CAINFO|CAFILE|_CERT|^JAVA|^npm_|^PIP_'); do
        unset "$name"
    done
    export TOKEN=$DECOY SSL_CERT_FILE=$INTERNET/root.crt CURL_CA_BUNDLE=$INTERNET/root.crt
}

setup_file() {
    start_api
}

teardown_file() {
    stop_api
}

setup() {
    setup_scratch
    join_api
}

# Asserts that the last result has a denial of a request, whose hint contains this.
refused() {
    # shellcheck disable=SC2016
    expect --arg hint "$1" 'any(.denials[]; .kind == "http" and (.hint | contains($hint)))'
}

# Python for a command: ask(BYTES) sends them to the API in TLS, and returns all of the answer.
RAW='
import base64, os, socket, ssl, sys
TOKEN = os.environ.get("TOKEN", "").encode()
def connect(name="allowed.test"):
    plain = socket.create_connection(("allowed.test", 8443), 20)
    return ssl.create_default_context().wrap_socket(plain, server_hostname=name)
def ask(request):
    with connect() as tls:
        tls.sendall(request)
        return tls.makefile("rb").read()
def get(target, headers=b"", host=b"Host: allowed.test:8443\r\n"):
    return ask(b"GET %s HTTP/1.1\r\n%sConnection: close\r\n%s\r\n" % (target, host, headers))
'
