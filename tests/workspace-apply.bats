#!/usr/bin/env bats
# --apply: what it brings in, what it refuses and what it holds back.
# shellcheck disable=SC2016,SC2030,SC2031,SC2153,SC2154

load helpers
load workspace

conflicts() {
    local before
    before=$(snapshot)
    sbx --apply "$LAYER"
    [[ $status == 1 && $(snapshot) == "$before" ]]
    expect '.status == "conflict" and .applied == [] and all(.conflicts[]; .conflict)'
    listed conflicts "$@"
}

@test "applied changes leave the layer, so later edits show through" {
    mkdir dir
    echo old | tee file dir/old touched >/dev/null
    cow 'echo new >file; rm -r dir; mkdir dir; touch dir/new touched'
    applies
    listed applied "added dir/new" "deleted dir/old" "modified file"
    [[ -z $(ls -A "$LAYER/upper") ]]
    applies
    listed applied
    echo mine | tee file dir/new >/dev/null
    cow 'cat file dir/new; echo more >>file'
    printed $'mine\nmine'
    applies
    [[ $(<file) == $'mine\nmore' ]]
}

@test "named paths are applied with the directories they need, and the rest later" {
    mkdir gone
    touch gone/{a,b}
    cow 'mkdir -p x/y; touch x/y/a x/b xy; rm -r gone'
    for wrong in typo ../outside ''; do
        sbx --apply "$LAYER" xy "$wrong"
        expect '.status == "failed" and .applied == []'
    done
    applies ./x/y/a "$WORK/gone/a"
    listed applied "deleted gone/a" "added x" "added x/y" "added x/y/a"
    applies ./x/y/a "$WORK/gone/a"
    applies
    listed applied "deleted gone" "deleted gone/b" "added x/b" "added xy"
}

@test "every kind of conflict is listed, and nothing is changed" {
    mkdir dir
    echo old | tee both edited-deleted deleted-edited disguised clean >/dev/null
    cow 'echo layer | tee both deleted-edited disguised clean new; rm -r edited-deleted dir'
    echo mine | tee both edited-deleted new dir/late >/dev/null
    rm deleted-edited
    touch -r disguised "$OUTSIDE/time"
    echo OLD >disguised
    touch -r "$OUTSIDE/time" disguised
    cow true
    conflicts "modified both" "added deleted-edited" "deleted dir/late" "modified disguised" \
        "deleted edited-deleted" "modified new"
    applies clean
    applies --apply-force
    [[ $(cat both new deleted-edited) == $'layer\nlayer\nlayer' && ! -e dir ]]
}

@test "an edit made while the command runs conflicts, even if sbxrun is then killed" {
    echo old | tee file other >/dev/null
    choose_nap
    background "$SBXRUN" --cow "$LAYER" sh -c "echo layer | tee file other; sleep $NAP"
    eventually napping
    sleep 0.02 # file times come from a coarse clock
    echo mine >file
    kill -KILL "$PID"
    eventually cow true
    conflicts "modified file"
}

@test "a directory moved in while the command runs is not lost" {
    mkdir gone swapped "$OUTSIDE"/{mine,other}
    echo old >swapped/file
    echo mine | tee "$OUTSIDE"/{mine,other}/file >/dev/null
    choose_nap
    background "$SBXRUN" --cow "$LAYER" sh -c "rm -r gone; echo layer >swapped/file; sleep $NAP"
    eventually napping
    sleep 0.02 # file times come from a coarse clock
    mv "$OUTSIDE/mine" gone
    mv swapped "$OUTSIDE"
    mv "$OUTSIDE/other" swapped
    kill "$PID"
    eventually cow true
    conflicts "deleted gone/mine" "deleted gone/mine/file" "modified swapped/file"
}

@test "what only one side really changed is no conflict" {
    mkdir dir
    echo old | tee touched-there touched-here agreed dir/a >/dev/null
    cow 'touch touched-there; echo new | tee touched-here agreed dir/b'
    echo mine | tee touched-there dir/a dir/c >/dev/null
    echo new >agreed
    cp touched-here copy && mv copy touched-here
    chmod 700 dir
    applies
    listed applied "added dir/b" "modified touched-here"
    [[ $(<touched-there) == mine && $(stat -c %a dir) == 700 ]]
}

@test "no symlink is followed out of the workdir" {
    mkdir dir swapped
    echo keep | tee "$OUTSIDE/file" dir/file swapped/file >/dev/null
    ln -s "$OUTSIDE" link
    ln -s "$OUTSIDE/file" file-link
    outside=$(snapshot "$OUTSIDE")
    cow "rm -r link file-link dir; mkdir link; echo new | tee link/file file-link swapped/file
        ln -s $OUTSIDE dir"
    rm -r swapped
    ln -s "$OUTSIDE" swapped
    conflicts "modified swapped" "added swapped/file"
    applies --apply-force
    [[ -L dir && ! -L link && ! -L swapped && $(snapshot "$OUTSIDE") == "$outside" ]]

    cow 'touch file'
    mv "$WORK" "$WORK.moved"
    ln -s "$OUTSIDE" "$WORK"
    sbx --apply "$LAYER" --apply-force
    expect '.status == "failed"'
    [[ $(snapshot "$OUTSIDE") == "$outside" ]]
}

@test "setuid bits are dropped, and sockets left out" {
    cow 'echo x >program; python3 -c "import socket; socket.socket(socket.AF_UNIX).bind(\"socket\")"'
    chmod 6755 "$LAYER/upper/program"
    applies
    expect '.warnings[0] | contains("setuid")'
    listed held_back "added socket"
    [[ $(stat -c %a program) == 755 && ! -e socket ]]
}

@test "a commit is applied, but hooks and config only when asked for" {
    make_checkout
    cow --env GIT_AUTHOR_NAME --env GIT_AUTHOR_EMAIL --env GIT_COMMITTER_NAME \
        --env GIT_COMMITTER_EMAIL 'git commit -qm second --allow-empty; git branch config
        git config core.pager decoy; echo decoy >.git/hooks/pre-commit'
    "$SBXRUN" --diff "$LAYER" | grep -x '#   +decoy'
    applies
    listed held_back "modified .git/config" "added .git/hooks/pre-commit"
    [[ $(git log -1 --format=%s config) == second ]]
    refute grep -r decoy .git
    applies --apply-hooks
    listed applied "modified .git/config" "added .git/hooks/pre-commit"
}

@test "new, nested, bare and redirected repositories are held back too" {
    mkdir primed
    echo decoy >primed/config
    git init -q moved
    cow 'git init -q a/new; git init -q --bare bare; touch a/new/.git/hooks/x bare/hooks/x
        mkdir -p link/.git primed/objects primed/refs plain/hooks; ln -s ../x link/.git/hooks
        touch primed/HEAD plain/config plain/hooks/x; rm -r moved/.git; echo "gitdir: x" >moved/.git'
    applies
    expect '[.held_back[].path | select(startswith("moved/.git/") | not)] == [
        "a/new/.git/config", "a/new/.git/hooks/x", "bare/config", "bare/hooks/x", "link/.git/hooks",
        "moved/.git", "primed/HEAD", "primed/objects", "primed/refs"]'
    git -C a/new status
    [[ -f moved/.git/HEAD && -f plain/config && -f plain/hooks/x ]]
}

@test "hooks and config that a checkout keeps among its files are held back" {
    make_checkout
    mkdir -p .husky/_ scripts
    git config core.hooksPath .husky/_
    git config include.path '../common #config'
    printf '[core] hookspath = later/hooks ; not there yet\n[include]\npath = common #config\n' \
        >'common #config'
    ln -s ../../scripts/check .git/hooks/pre-push
    git init -q nested
    rm -r nested/.git/hooks
    ln -s ../hooks nested/.git/hooks
    cow 'mkdir nested/hooks; ln -s src later; echo decoy | tee .husky/_/h .husky/pre-commit \
        "common #config" scripts/check scripts/other nested/hooks/pre-commit nested/file'
    applies
    listed applied "added nested/file" "added scripts/other"
    applies --apply-hooks
    [[ -L later && $(cat .husky/pre-commit scripts/check) == $'decoy\ndecoy' ]]
}

@test "hooks are held back when the workdir is a part of the checkout" {
    git init -q "$SCRATCH"
    git config core.hooksPath "${WORK#"$SCRATCH"/}/hooks"
    cow 'mkdir hooks; touch hooks/pre-commit file'
    applies
    listed held_back "added hooks" "added hooks/pre-commit"
    git config core.hooksPath "$WORK"
    cow 'touch post-merge'
    applies
    listed held_back "added post-merge"
}

@test "deleting a whole repository is not held back" {
    make_checkout
    cow 'rm -rf .git'
    applies
    [[ ! -e .git ]]
}

@test "times, holes, hard links and attributes survive" {
    echo old >old
    cow 'ln old twin; echo x >a; ln a b; truncate -s 100G sparse; touch -d @1000000 a
        python3 -c "import os; os.setxattr(\"a\", \"user.note\", b\"x\")"; chmod 750 .'
    applies
    [[ old -ef twin && a -ef b && $(stat -c %Y a) == 1000000 && $(stat -c %a .) == 750 ]]
    [[ $(stat -c '%s %b' sparse) == "$((100 << 30)) 0" && -O a ]]
    [[ $(python3 -c 'import os; print(os.listxattr("a"), os.listxattr("twin"))') != *overlay* ]]
    [[ $(python3 -c 'import os; print(os.getxattr("a", "user.note"))') == "b'x'" ]]
}

# bats test_tags=vm
@test "files belong to the project's owner, even when root applies them" {
    echo old >file
    ((EUID != 0)) || chown -R 4243:4244 .
    cow 'echo new >file; mkdir dir; touch dir/new'
    applies
    [[ $(stat -c %u:%g file dir dir/new | sort -u) == "$(stat -c %u:%g .)" ]]
}

nest() {
    echo "python3 -c \"import os
for _ in range($1): os.mkdir('$2'); os.chdir('$2')
open('file', 'w').write('bottom')\""
}

@test "a tree deeper than PATH_MAX and the limit on descriptors is applied and deleted" {
    cow "$(nest 850 deep)"
    ulimit -n 100
    "$SBXRUN" --diff "$LAYER" | grep -x +bottom
    applies
    [[ $(find . -name file -execdir cat {} +) == bottom ]]
    cow --timeout none 'rm -r deep'
    applies
    [[ -z $(ls -A) ]]
}

@test "a tree past the stated limits is refused, and can be removed" {
    cow "touch a; $(nest 130 "$(printf %0255d 0)")"
    expect '.changes_truncated and any(.warnings[]; contains("32768 bytes"))'
    sbx --apply "$LAYER"
    expect '.status == "failed" and (.error | contains("32768 bytes"))'
    [[ -z $(ls -A) ]]
    cow 'rm -r 0*'
    applies
    listed applied "added a"
}

@test "a full disk changes nothing, and the rerun finishes" {
    cat >"$OUTSIDE/script" <<'EOF'
mount -t tmpfs -o size=1m none "$PWD" && cd "$PWD"
echo old | tee a gone z >/dev/null
"$1" --cow "$2" sh -c 'echo new | tee a z; rm gone; head -c 600k /dev/urandom >big' >/dev/null
head -c 600k /dev/zero >filler
"$1" --apply "$2" || true
echo "\"$(ls -A | xargs) $(cat a z | xargs)\""
rm filler
"$1" --apply "$2"
echo "\"$(ls -A | xargs) $(cat a z | xargs) $(wc -c <big)\""
EOF
    run unshare -Urm sh -e "$OUTSIDE/script" "$SBXRUN" "$LAYER"
    expect -s '.[0].status == "failed" and (.[0].error | contains("No space left"))
        and .[1] == "a filler gone z old old" and .[2].success and .[3] == "a big z new new 614400"'
}

@test "whatever else would make git run something is held back" {
    make_checkout
    mkdir scripts .git/rebase-merge
    ln -s scripts middle
    git config include.path ../middle/settings
    cow 'touch .git/rebase-merge/git-rebase-todo .git/harmless; rm middle
        ln -s ../src .git/modules; git init -q other; touch other/.git/commondir other/.git/config.worktree'
    applies
    listed held_back "deleted middle" "added other/.git/commondir" "added other/.git/config" \
        "added other/.git/config.worktree" "added .git/modules" \
        "added .git/rebase-merge/git-rebase-todo"
}

@test "overlayfs's own marks are neither taken from the command nor applied" {
    mkdir dir
    touch dir/kept
    cow 'mkdir made; touch made/empty; python3 -c "
import contextlib, os
for path, name in (\"dir\", \"opaque\"), (\"made\", \"opaque\"), (\"made/empty\", \"whiteout\"):
    with contextlib.suppress(OSError):
        os.setxattr(path, \"user.overlay.\" + name, b\"y\")"'
    listed changes "added made" "added made/empty"
    applies
    [[ -e dir/kept && $(python3 -c 'import os; print(os.listxattr("made"))') != *overlay* ]]
}
