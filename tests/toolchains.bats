#!/usr/bin/env bats
# Toolchains on PATH under the home directory run, and the rest of home stays hidden.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers

setup() {
    setup_scratch
    mkdir "$HOME/.ssh"
    echo decoy-text | tee "$HOME/.ssh/id_ed25519" "$HOME/notes" >/dev/null
}

# Writes a shell script: program PATH BODY
program() {
    mkdir -p "$(dirname "$1")"
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# Writes a file: data PATH TEXT
data() {
    mkdir -p "$(dirname "$1")"
    echo "$2" >"$1"
}

same_as_outside() {
    local outside
    outside=$("$@")
    [[ $outside ]]
    works "$outside" "$@"
}

hidden() {
    for BACKEND in $(backends); do
        confined cat "$HOME/.ssh/id_ed25519" "$HOME/notes" "$@"
        expect '.status == "exited" and .stdout == ""'
    done
}

@test "pyenv: the shim finds the selected version" {
    program ~/.pyenv/shims/python3 "export PYENV_ROOT='$HOME/.pyenv'
        exec \"\$PYENV_ROOT/libexec/pyenv\" python3"
    program ~/.pyenv/libexec/pyenv \
        'exec "$PYENV_ROOT/versions/${PYENV_VERSION:-$(cat "$PYENV_ROOT/version")}/bin/$1"'
    program ~/.pyenv/versions/3.98/bin/python3 'echo 3.98'
    program ~/.pyenv/versions/3.99/bin/python3 'echo 3.99'
    data ~/.pyenv/version 3.99
    PATH=~/.pyenv/shims:$PATH
    same_as_outside python3
    PYENV_VERSION=3.98 same_as_outside python3
    hidden
}

@test "nvm: node finds its libraries, and the npm token stays hidden" {
    root=~/.nvm/versions/node/v99.0.0
    program "$root/bin/node" 'cat "$(dirname "$0")/../lib/version"'
    program "$root/lib/node_modules/npm/cli" 'exec node'
    ln -s ../lib/node_modules/npm/cli "$root/bin/npm"
    data "$root/lib/version" v99.0.0
    data ~/.npmrc decoy-text
    PATH=$root/bin:$PATH
    same_as_outside npm
    hidden ~/.npmrc
}

@test "rustup: cargo finds its toolchain, and the registry token stays hidden" {
    program ~/.cargo/bin/rustup 'root=${RUSTUP_HOME:-$HOME/.rustup}
        exec "$root/toolchains/$(cat "$root/settings.toml")/bin/$(basename "$0")"'
    ln -s rustup ~/.cargo/bin/cargo
    program ~/.rustup/toolchains/stable/bin/cargo 'echo cargo 1.999'
    data ~/.rustup/settings.toml stable
    data ~/.cargo/credentials.toml decoy-text
    data ~/.cargo/credentials decoy-text
    PATH=~/.cargo/bin:$PATH
    same_as_outside cargo
    hidden ~/.cargo/credentials.toml ~/.cargo/credentials
}

@test "cargo builds offline" {
    cargo=$(PATH=$CALLER_PATH command -v cargo) || skip "cargo is not installed"
    [[ -x $cargo ]] || skip "this user cannot run $cargo"
    PATH=$(dirname "$cargo"):$PATH
    [[ $cargo != */.cargo/bin/* ]] || export RUSTUP_HOME=${cargo%/.cargo/*}/.rustup
    data Cargo.toml $'[package]\nname = "x"\nversion = "1.0.0"'
    data src/main.rs 'fn main() { println!("built"); }'
    works built --timeout 5m sh -c 'rm -rf target; cargo build --offline && target/debug/x'
    [[ ! -e ~/.cargo ]]
}

@test "conda: the active environment runs, and its token stays hidden" {
    root=~/miniconda3/envs/project
    program "$root/bin/python3" 'cat "$CONDA_PREFIX/lib/version"'
    data "$root/lib/version" 3.97
    data "$root/conda-meta/history" ""
    data ~/.condarc decoy-text
    export CONDA_PREFIX=$root PATH=$root/bin:$PATH
    same_as_outside python3
    hidden ~/.condarc
}

@test "uv: a link in ~/.local/bin finds its target, and the rest of ~/.local stays hidden" {
    root=~/.local/share/uv/python/cpython-3.96
    program "$root/bin/python3" 'cat "$(dirname "$(readlink -f "$0")")/../lib/version"'
    data "$root/lib/version" 3.96
    data ~/.local/share/keyrings/login.keyring decoy-text
    data ~/.local/share/uv/credentials/credentials.toml decoy-text
    mkdir ~/.local/bin
    ln -s "$root/bin/python3" ~/.local/bin/python3
    PATH=~/.local/bin:$PATH
    same_as_outside python3
    same_as_outside sh -c python3
    hidden ~/.local/share/keyrings/login.keyring ~/.local/share/uv/credentials/credentials.toml
}

@test "a venv in the project finds the interpreter that it was made from" {
    root=~/.local/share/uv/python/cpython-3.95
    program "$root/bin/python3" 'cat "$(dirname "$(readlink -f "$0")")/../lib/version"'
    data "$root/lib/version" 3.95
    data .venv/pyvenv.cfg "home = $root/bin"
    mkdir .venv/bin
    ln -s "$root/bin/python3" .venv/bin/python
    ln -s python .venv/bin/python3
    export VIRTUAL_ENV=$WORK/.venv PATH=$WORK/.venv/bin:$PATH
    same_as_outside python3
    hidden
}

@test "an active venv outside the project has its packages" {
    python3 -m venv --without-pip ~/envs/project
    data "$(echo ~/envs/project/lib/python3*/site-packages)/only_here.py" 'print("imported")'
    data ~/envs/notes decoy-text
    export VIRTUAL_ENV=~/envs/project PATH=~/envs/project/bin:$PATH
    same_as_outside python3 -B -c 'import only_here, sys; print(sys.prefix)'
    hidden ~/envs/notes
}

@test "~/bin on PATH, or the home directory itself, does not open the home directory" {
    program ~/bin/tool 'echo tool'
    PATH=~/bin:$HOME:$PATH
    same_as_outside tool
    hidden
}

@test "the bin directory of another project does not open that project" {
    program ~/project/bin/tool 'echo tool'
    data ~/project/.env decoy-text
    PATH=~/project/bin:$PATH
    same_as_outside tool
    hidden ~/project/.env
}

@test "links planted on PATH in the workdir do not open the home directory" {
    mkdir -p .venv/bin node_modules
    ln -s ~/.ssh/id_ed25519 .venv/bin/python3
    ln -s ~/notes .venv/bin/python
    ln -s ~/.ssh node_modules/.bin
    data .venv/pyvenv.cfg "home = $HOME/.ssh"
    export VIRTUAL_ENV=$WORK/.venv PATH=$PATH:$WORK/.venv/bin:$WORK/node_modules/.bin
    hidden
}

@test "a toolchain is read-only" {
    program ~/.cargo/bin/cargo 'echo original'
    PATH=~/.cargo/bin:$PATH
    for BACKEND in $(backends); do
        confined sh -c 'echo "echo changed" >>"$0"' ~/.cargo/bin/cargo
        expect '.status == "exited" and .exit_code != 0'
    done
    [[ $(cargo) == original ]]
}

@test "the strict preset has no toolchains" {
    program ~/.cargo/bin/only-here true
    PATH=~/.cargo/bin:$PATH
    sbx --preset strict only-here
    expect '.status == "not_found"'
}

@test "Homebrew: a link in bin finds its package" {
    program ~/.linuxbrew/Cellar/tool/1/bin/tool 'echo brewed'
    mkdir ~/.linuxbrew/bin
    ln -s ../Cellar/tool/1/bin/tool ~/.linuxbrew/bin
    PATH=~/.linuxbrew/bin:$PATH
    same_as_outside tool
    hidden
}

@test "links planted on PATH do not steer a run from another directory" {
    data ~/papers/private decoy-text
    mkdir -p one two/bin sub
    ln -s ~/papers one/bin
    ln -s ~/papers two/lib
    PATH=$WORK/one/bin:$WORK/two/bin:$PATH
    cd sub
    hidden ~/papers/private
}
