#!/usr/bin/env bats
# The git guard finds hooks and config wherever git would look for them.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2153,SC2154

load helpers
load git

setup() {
    setup_checkout
}

# Deeper than the search for unrecorded checkouts goes, once the tree is not small.
DEEP=a/b/c/d

make_tree_large() {
    mkdir filler{1..40}
}

add_submodule() {
    [[ -d $SCRATCH/library ]] || new_repository "$SCRATCH/library"
    git submodule -q add "$SCRATCH/library" "$1"
    git commit -qm library
}

# Makes ./other a git directory with a hook.
OTHER='git init -q --bare other; git -C other config core.bare false; cp payload other/hooks/pre-commit'

@test "a nested checkout's hooks and config cannot be changed, nor can it be swapped" {
    make_tree_large
    CHECKOUT=vendor/library
    new_repository $CHECKOUT
    cannot_plant 'cat setting >>vendor/library/.git/config; cp payload vendor/library/.git/hooks/pre-commit
        mv vendor aside && cp -r aside vendor; cat setting >>vendor/library/.git/config'
}

@test "in a small tree, a nested checkout is found at any depth" {
    CHECKOUT=$DEEP/e/f
    new_repository $CHECKOUT
    cannot_plant "cat setting >>$CHECKOUT/.git/config"
}

@test "in a vendor directory, a nested checkout is found three levels down" {
    make_tree_large
    mkdir -p third_party/filler{1..40}
    CHECKOUT=third_party/owner/library
    new_repository $CHECKOUT
    cannot_plant "cat setting >>$CHECKOUT/.git/config"
}

@test "a nested bare repository's hooks cannot be changed" {
    git init -q --bare remote
    for BACKEND in $(backends); do
        confined sh -c 'git push -q remote "main:$0" && cp payload remote/hooks/pre-receive' "$BACKEND"
        git -C remote rev-parse -q --verify "$BACKEND"
        [[ ! -e remote/hooks/pre-receive ]]
    done
}

@test "a submodule's .git file cannot be redirected, at any depth" {
    make_tree_large
    add_submodule $DEEP
    rm .gitmodules
    CHECKOUT=$DEEP
    cannot_plant "$OTHER; echo \"gitdir: \$PWD/other\" >$DEEP/.git"
}

@test "a submodule whose .git is a directory is protected, at any depth" {
    make_tree_large
    new_repository $DEEP
    add_submodule $DEEP
    [[ -d $DEEP/.git ]]
    sbx rm .gitmodules
    cannot_plant "cat setting >>$DEEP/.git/config"
}

@test "a worktree in the checkout cannot be redirected, at any depth" {
    make_tree_large
    git worktree add -q $DEEP
    CHECKOUT=$DEEP
    sbx sh -c 'echo /nowhere >.git/worktrees/d/gitdir'
    cannot_plant "$OTHER; echo \"\$PWD/other\" >.git/worktrees/d/commondir
        echo \"gitdir: \$PWD/other\" >$DEEP/.git"
}

@test "one run cannot disguise a worktree so that the next may redirect it" {
    make_tree_large
    CHECKOUT=$DEEP/tree
    git worktree add -q $CHECKOUT
    sbx touch .git/worktrees/tree/config
    expect .success
    cannot_plant "$OTHER; echo \"gitdir: \$PWD/other\" >$CHECKOUT/.git"
}

@test "a worktree that is not shared is not pruned from inside" {
    git worktree add -q "$SCRATCH/linked"
    for BACKEND in $(backends); do
        confined git worktree prune
        git -C "$SCRATCH/linked" status
    done
}

@test "git gc works beside a worktree in the home directory, which stays out of reach" {
    need_namespaces
    git worktree add -q "$HOME/linked"
    echo private >"$HOME/linked/file"
    sbx sh -ec 'git gc -q; git worktree prune; ! git -C ~/linked status; ls -A ~/linked'
    expect '.success and .stdout == ".git\n" and .warnings == []'
    git -C "$HOME/linked" status
}

@test "git gc works beside a worktree outside the home directory, and one that was deleted" {
    git worktree add -q "$SCRATCH/linked"
    git worktree add -q "$SCRATCH/deleted"
    rm -r "$SCRATCH/deleted"
    works "$(git worktree list)" sh -ec 'git gc -q; git worktree list; ! grep -s . "$0"' "$SCRATCH/linked/.git"
    expect '.denials == [] and all(.warnings[]; contains("/linked") | not)'
    need_namespaces
    sbx --hide "$SCRATCH/linked" git worktree prune
    git -C "$SCRATCH/linked" status
}

@test "included config cannot be changed, however it is named" {
    mkdir settings
    printf '[includeIf "onbranch:main"]\n\tpath = "sec\\\nond" ; comment\n' >settings/first
    touch settings/second global
    git config include.path ../settings/first
    git config --global include.path "$WORK/global"
    cannot_plant 'for file in settings/first settings/second global; do cat setting >>$file; done'
}

@test "a path in the config may start at a user's home, or at git's prefix" {
    touch first second third
    # The home of the user "daemon" is /usr/sbin or /sbin.
    git config --add include.path "~daemon/../..$WORK/first"
    git config --add include.path "%(prefix)/$WORK/second"
    git config --add include.path "%(prefix)/..$WORK/third"
    for BACKEND in $(backends); do
        confined sh -c 'for file in first second third; do echo >>$file; done'
        [[ ! -s first && ! -s second && ! -s third ]]
    done
    cannot_plant 'cat setting >>second'
}

@test "an included file that is missing cannot be supplied" {
    git config include.path ../other/deeper/local
    cannot_plant 'mkdir -p aside/deeper; cp setting aside/deeper/local; ln -s aside other
        mv aside other; mkdir -p other/deeper; cp setting other/deeper/local; true'
}

@test "config.worktree cannot be supplied where git reads it" {
    git config extensions.worktreeConfig true
    cannot_plant 'cp setting .git/config.worktree'
}

@test "a symlinked hook cannot be changed at its target or on the way" {
    new_hook scripts/real/check
    ln -s real scripts/current
    ln -s ../../scripts/current/check .git/hooks/pre-commit
    cannot_plant 'cat payload >scripts/real/check; mkdir other; cp payload other/check
        ln -sfn ../other scripts/current'
}

@test "the directory that core.hooksPath names is protected" {
    new_hook .husky/pre-commit
    new_hook .husky/_/pre-commit
    echo 'exec .husky/pre-commit' >>.husky/_/pre-commit
    git config core.hooksPath .husky/_
    cannot_plant 'cat payload >.husky/pre-commit; cp payload .husky/_/post-commit'
}

@test "a checkout above the workdir is protected in it" {
    new_hook tools/hooks/pre-commit
    git config core.hooksPath tools/hooks
    cp payload tools
    cd tools
    cannot_plant 'cat payload >hooks/pre-commit'
}

@test "a hook with another hard link gets a warning" {
    new_hook check
    ln check .git/hooks/pre-commit
    sbx true
    warned "$WORK/.git/hooks/pre-commit has another hard link"
}

@test "one run cannot hide a nested checkout from the next" {
    CHECKOUT=vendor/library
    new_repository $CHECKOUT
    for BACKEND in $(backends); do
        for closed in vendor $CHECKOUT $CHECKOUT/.git; do
            confined chmod 0 "$closed"
            confined sh -c "chmod 755 $closed; cat setting >>$CHECKOUT/.git/config"
            chmod 755 "$closed"
            nothing_is_planted
        done
    done
}

@test "a run that closes git's record of a worktree leaves the next a warning that says so" {
    git worktree add -q $DEEP/tree
    sbx chmod 300 .git/worktrees
    sbx sh -c "echo >>$DEEP/tree/.git"
    chmod 700 .git/worktrees
    # Root can search any directory.
    if ((EUID == 0)); then
        expect '.success | not'
    else
        warned 'only it leads to are not protected'
    fi
}

# bats test_tags=once
@test "a search that reaches a limit says so, and the top checkout stays protected" {
    mkdir flood node_modules
    (cd node_modules && mkdir {1..10001})
    sbx true
    expect 'all(.warnings[]; contains("may not be protected") | not)'
    mv node_modules many
    sbx sh -c 'cat setting >>.git/config'
    warned 'may not be protected'
    mv many .git/modules
    sbx sh -c 'cat setting >>.git/config'
    warned 'too many git repositories'
    nothing_is_planted
}

@test "hostile config in a nested checkout cannot stall a run" {
    new_repository nested
    mkfifo nested/fifo
    printf '[include]\npath = ../fifo\npath = /dev/zero\npath = config\npath = config\npath = config\n' \
        >>nested/.git/config
    for BACKEND in $(backends); do
        confined true
        expect .success
        warned 'too many git repositories'
    done
}

@test "hundreds of submodules are protected with few descriptors" {
    mkdir -p .git/modules/{1..300}/hooks
    touch .git/modules/{1..300}/{HEAD,config}
    ulimit -n 256
    for BACKEND in $(backends); do
        confined sh -c 'for git in .git/modules/*; do echo x >>$git/config; done 2>&-; git commit -qm x --allow-empty'
        expect '.success and all(.warnings[]; contains("not protected") | not)'
        [[ -z $(find .git/modules -type f -size +0) ]]
    done
}

@test "--rw on the config or the hooks is honoured, with a warning" {
    for BACKEND in $(backends); do
        confined --rw .git/config sh -c 'git config test.backend "$0" && ! touch .git/hooks/x' "$BACKEND"
        expect .success
        warned "$WORK/.git/config is not protected"
        [[ $(git config test.backend) == "$BACKEND" ]]
        confined --rw .git/hooks sh -c 'touch ".git/hooks/$0" && ! git config a.b c' "$BACKEND"
        expect .success
        [[ -e .git/hooks/$BACKEND ]]
    done
}

@test "a planted symlink cannot turn --rw on the hooks" {
    new_hook hooks/pre-commit
    git config core.hooksPath hooks
    ln -s hooks out
    sbx --rw out true
    expect '.status == "invalid_policy" and (.error | contains("could have planted"))'
}

@test "everyday git works beside submodules, worktrees and symlinked hooks" {
    new_hook scripts/check
    ln -s ../../scripts/check .git/hooks/pre-commit
    add_submodule libraries/one
    git worktree add -q trees/old
    echo trees >.git/info/exclude
    git clone -q --bare . remote.git
    works "" sh -ec 'exec >/dev/null
        git switch -qc topic main; date >file; git add file; git commit -qm file
        git mv file libraries; git mv libraries/file scripts; git commit -qm moved
        echo more >>scripts/file; git stash -q; git stash drop -q
        GIT_SEQUENCE_EDITOR=true git rebase -qfi main; git fetch -q remote.git; git gc -q
        git -C libraries/one commit -q --allow-empty -m x; git -C trees/old commit -q --allow-empty -m x
        git worktree add -q --detach trees/new; git worktree remove trees/new
        git init -q scratch; git -C scratch config a.b c; rm -rf scratch
        git switch -q main; git update-ref -d refs/heads/topic'
}

@test "a switch of branches that would change a tracked hook does not pass in silence" {
    new_hook hooks/pre-commit
    git add hooks && git commit -qm hooks
    git switch -qc other
    echo '# changed' >>hooks/pre-commit
    git commit -qam changed
    git config core.hooksPath hooks
    for BACKEND in $(backends); do
        git switch -qf main
        confined git switch -q other
        expect '.stderr | contains("hooks/pre-commit")'
        expect '[.warnings[], .denials[].hint] | any(contains("--rw") and contains("/hooks"))'
        git switch -qf main
        confined --rw hooks git switch -q other
        expect .success
        grep -q changed hooks/pre-commit
    done
}

@test "a repository that the command adds as a submodule gets a warning" {
    for version in 2 3 4; do
        for BACKEND in $(backends); do
            git read-tree --empty
            git add payload
            git add -N setting
            git update-index --index-version "$version"
            confined sh -c 'git init -q "$0"; git -C "$0" commit -q --allow-empty -m x; git add "$0"' \
                "set-$BACKEND-$version"
            warned "$WORK/set-$BACKEND-$version/.git is new"
        done
    done
}

@test "a git directory that is planted for an unused submodule gets a warning" {
    add_submodule library
    git submodule -q deinit library
    for BACKEND in $(backends); do
        rm -rf .git/modules library/.git
        confined git status
        expect 'all(.warnings[]; contains("is new") | not)'
        confined sh -c 'git init -q --bare .git/modules/library; git init -q library'
        warned "$WORK/.git/modules/library is new"
        warned "$WORK/library/.git is new"
    done
}

@test "a nested checkout that is closed to the sandbox does not stop a run" {
    new_repository private/library
    if ((EUID == 0)); then chown -R 4321:4321 private; fi
    chmod "$((EUID == 0 ? 700 : 0))" private
    for BACKEND in $(backends); do
        confined sh -c '! mv private aside'
        expect .success
    done
    chmod 700 private
}
