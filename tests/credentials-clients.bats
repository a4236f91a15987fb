#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2030,SC2031
# bats file_tags=once

load helpers
load api

# Asserts that a shell line, whose $0 is the API's private part, prints this under each backend.
client_prints() {
    for BACKEND in $(backends); do
        sbx --backend "$BACKEND" --timeout 100 --allow-host allowed.test \
            --credential TOKEN@allowed.test sh -ec "$2" "$API/private"
        printed "$1"
        expect 'all(.denials[]; .kind != "http")'
    done
}

@test "git clones and pushes" {
    git init -q --bare -b main "$INTERNET/www/project"
    client_prints pushed 'cd "$(mktemp -d)"
        git clone -q "https://me:$TOKEN@${0#https://}/git/project" . 2>/dev/null
        head -c 3000000 /dev/urandom >file; git add file
        git -c user.name=a -c user.email=a@example.org commit -qm large
        git push -q origin HEAD:main; echo pushed'
    [[ $(git -C "$INTERNET/www/project" rev-list --count main) == "$(backends | wc -l)" ]]
}

@test "rules let git fetch one repository, but neither push nor fetch another" {
    git init -q -b main "$INTERNET/www/one"
    git -C "$INTERNET/www/one" -c user.name=a -c user.email=a@example.org commit -qm a --allow-empty
    sbx --credential TOKEN@allowed.test \
        --allow-http 'GET allowed.test/private/git/one/info/refs?service=git-upload-pack' \
        --allow-http 'POST allowed.test/private/git/one/git-upload-pack' sh -c '
        url=https://me:$TOKEN@allowed.test:8443/private/git
        git clone -q $url/one && echo cloned; git clone -q $url/two; git -C one push origin HEAD:new'
    expect '.stdout == "cloned\n" and (.stderr | contains("blocked by the sandbox")) and
        (.denials | map(select(.kind == "http")) | length) == 2'
    refute logged receive-pack
}

@test "pip installs" {
    mkdir -p "$INTERNET/www/simple/tiny" tiny-1.dist-info
    echo 'print("installed")' >tiny.py
    printf 'Metadata-Version: 2.1\nName: tiny\nVersion: 1\n' >tiny-1.dist-info/METADATA
    printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >tiny-1.dist-info/WHEEL
    : >tiny-1.dist-info/RECORD
    python3 -m zipfile -c "$INTERNET/www/simple/tiny/tiny-1-py3-none-any.whl" tiny.py tiny-1.dist-info
    echo '<!DOCTYPE html><a href="tiny-1-py3-none-any.whl">' >"$INTERNET/www/simple/tiny/index.html"
    client_prints installed 'cd "$(mktemp -d)"
        /usr/bin/python3 -m pip install -q --isolated --disable-pip-version-check --target . \
            --index-url "https://me:$TOKEN@${0#https://}/files/simple" tiny; python3 tiny.py'
}

@test "npm installs a scoped package" {
    mkdir package
    echo '{"name": "@own/tiny", "version": "1.0.0"}' >package/package.json
    echo 'console.log("installed")' >package/index.js
    tar czf "$INTERNET/www/tiny.tgz" package
    jq --arg url "$API/private/files/tiny.tgz" '{name, "dist-tags": {latest: .version},
        versions: {(.version): (. + {dist: {tarball: $url}})}}' package/package.json \
        >"$INTERNET/www/@own%2ftiny"
    client_prints installed 'cd "$(mktemp -d)"; echo "${0#https:}/files/:_authToken=$TOKEN" >.npmrc
        echo {} >package.json
        npm install --silent --no-audit --no-update-notifier --registry "$0/files/" @own/tiny
        node node_modules/@own/tiny'
}

@test "Python's requests and urllib call the API, also with strict verification" {
    cat >client.py <<'END'
import os, requests, ssl, sys, urllib.request
headers = {"Authorization": "Bearer " + os.environ["TOKEN"]}
strict = ssl.create_default_context()
strict.verify_flags |= ssl.VERIFY_X509_STRICT
request = urllib.request.Request(sys.argv[1], headers=headers)
print(requests.get(sys.argv[1], headers=headers).text.strip(),
      urllib.request.urlopen(request, context=strict).read().decode().strip())
END
    client_prints 'welcome welcome' '/usr/bin/python3 client.py "$0"'
}

@test "Node's fetch calls the API" {
    cat >client.mjs <<'END'
const headers = { Authorization: `Bearer ${process.env.TOKEN}` };
process.stdout.write(await (await fetch(process.argv[2], { headers })).text());
END
    client_prints welcome 'node client.mjs "$0"'
}

@test "Go calls the API" {
    cat >client.go <<'END'
package main

import ("io"; "net/http"; "os")

func main() {
	request, _ := http.NewRequest("GET", os.Args[1], nil)
	request.SetBasicAuth("me", os.Getenv("TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		panic(err)
	}
	io.Copy(os.Stdout, response.Body)
}
END
    "${ONLINE[@]}" -i PATH="$PATH" HOME="$HOME" CGO_ENABLED=0 go build client.go
    client_prints welcome './client "$0"'
}

@test "Java calls the API, and can read its trust store with the customary password" {
    cat >Client.java <<'END'
import java.net.http.*;

class Client {
    public static void main(String[] arguments) throws Exception {
        var store = new java.io.File(System.getProperty("javax.net.ssl.trustStore"));
        java.security.KeyStore.getInstance(store, "changeit".toCharArray());
        var request = HttpRequest.newBuilder(java.net.URI.create(arguments[0]))
            .header("Authorization", "Bearer " + System.getenv("TOKEN")).build();
        System.out.print(
            HttpClient.newHttpClient().send(request, HttpResponse.BodyHandlers.ofString()).body());
    }
}
END
    javac Client.java
    client_prints welcome 'java Client "$0"'
}

@test "a client that reads no variable finds the authority in the system's bundle" {
    sbx --allow-http 'GET allowed.test/*' env -i curl -sS "$API"
    printed welcome
}
