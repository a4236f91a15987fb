# The programs in examples/.

load helpers
load python

setup() {
    setup_scratch
    ln -s "$SBXRUN" "$OUTSIDE/sbxrun"
    PATH=$OUTSIDE:$PATH
}

@test "the shell script passes on output and status, and explains a failure" {
    run -3 --separate-stderr "$REPO/examples/run.sh" sh -c 'echo a; exit 3'
    [[ $output == a && ${stderr:?} == 'exit code 3 after '* ]]
    run -124 env TIMEOUT=0.1 "$REPO/examples/run.sh" sleep 20
    [[ $output == 'timeout: timed out'* ]]
}

@test "the Python grader gives each submission its verdict" {
    use_python_package
    run -0 "$REPO/examples/grade.py"
    [[ $output == $'right: pass\nwrong: fail\ncrashes: error\ncheats: error\nloops: cpu_limit' ]]
    [[ ! -e grades.txt ]]
}

@test "the Node program streams output and reads results" {
    run -0 "$REPO/examples/run.mjs"
    [[ $output == $'42\nexited with code 0\ntimeout with code 124' ]]
}
