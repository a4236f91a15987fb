#!/usr/bin/env bats
# Whatever a command does, and wherever --apply is killed, the outcome is that of a direct run.
# shellcheck disable=SC2016,SC2154

load helpers
load workspace

trees() {
    python3 "$REPO/tests/fixtures/trees.py" "$@"
}

# Each seed makes a tree three times over, then changes one directly, one through two runs in a
# layer, and one by the layer's diff. WORKSPACE_SEEDS asks for more of them.
# bats test_tags=vm
@test "random operations under --cow and --apply give the same tree as a direct run" {
    cp "$REPO/tests/fixtures/trees.py" "$OUTSIDE"
    for seed in $(seq "${WORKSPACE_SEEDS:-5}"); do
        echo "seed $seed"
        mkdir "$WORK/$seed" "$WORK/$seed"/{direct,layered,patched}
        LAYER=$SCRATCH/layer-$seed
        for copy in direct patched layered; do
            cd "$WORK/$seed/$copy"
            trees mutate "$seed" 60 >/dev/null
        done
        for round in 1 2; do
            cow --timeout none --ro "$OUTSIDE" "python3 $OUTSIDE/trees.py mutate $round$seed 30"
            printed "$(cd ../direct && trees mutate "$round$seed" 30)"
        done
        "$SBXRUN" --diff "$LAYER" >../patch
        applies
        diff <(trees describe ../direct) <(trees describe .)
        sbx --changes "$LAYER"
        listed changes
        cd ../patched
        chmod -R u+rwX .
        find . -type p -delete
        find . -mindepth 1 -type d -empty -delete
        git apply --whitespace=nowarn ../patch
        diff <(trees tracked ../direct) <(trees tracked .)
    done
}

make_old_tree() {
    mkdir -p to-file/sub gone closed
    echo old | tee edited to-dir to-file/sub/a gone/a closed/a >/dev/null
    ln gone/a gone/b
    chmod 555 closed
}

CHANGE='echo new >edited; rm -r to-dir to-file gone; mkdir to-dir made; ln -s edited link
    chmod 755 closed; echo new | tee to-file to-dir/a made/a closed/a; chmod 500 closed made'

# strace kills --apply as it enters its Nth call of one kind, for every call that changes a file.
@test "killed at any point, --apply leaves whole files, and a rerun finishes" {
    make_old_tree
    old=$(snapshot)
    cow "$CHANGE"
    applies
    new=$(snapshot)
    kills=0
    for call in mkdirat copy_file_range renameat2 renameat unlinkat chmod fchmodat; do
        for ((n = 1; ; n += ${WORKSPACE_KILL_STEP:-1})); do
            echo "killed at $call $n"
            mkdir "$SCRATCH/$call$n" && cd "$SCRATCH/$call$n"
            LAYER=$PWD.layer
            make_old_tree
            "$SBXRUN" --cow "$LAYER" sh -ec "$CHANGE" >/dev/null
            run strace -o /dev/null -e "inject=?$call:signal=KILL:when=$n" "$SBXRUN" --apply "$LAYER"
            ((status != 0)) || break
            ((status == 137 && ++kills))
            [[ -e edited && -e to-dir && -e to-file && -e closed/a ]]
            refute grep -vxFf <(echo "$old"$'\n'"$new") <(snapshot)
            "$SBXRUN" --apply "$LAYER"
            [[ $(snapshot) == "$new" ]]
        done
    done
    ((kills > 10))
}
