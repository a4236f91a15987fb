# --lang: every language, for real.
# shellcheck disable=SC2016 # the dollar signs are the snippets' own

load helpers

# Runs the code with "21" on its input and one argument; it must print "42 word" and leave no file.
doubles() {
    local before
    before=$(find . | sort)
    sbx --timeout 5m --lang "$1" --code "$2" word <<<21
    expect '.success and .stdout == "42 word\n" and .stage == "run"'
    [ "$(find . | sort)" = "$before" ]
}

compile_error() {
    sbx --timeout 5m --lang "$1" --code "$2"
    expect '.status == "exited" and .exit_code != 0 and .stage == "compile" and .stderr != ""'
}

@test "python imports from the workdir, and keeps the policy's PYTHONPATH" {
    echo 'TWO = 2' >helper.py
    doubles python 'import helper, sys; print(helper.TWO * int(input()), sys.argv[1])'
    mkdir lib && echo 'print("found")' >lib/other.py
    sbx --env PYTHONPATH=lib --lang py --code 'import helper, other'
    expect '.stdout == "found\n"'
}

@test "the shells, ruby and perl load from the workdir" {
    echo 'two=2' >helper.sh
    echo 'TWO = 2' >helper.rb
    echo 'sub two { 2 } 1;' >helper.pm
    doubles bash 'source helper.sh; read -r n; [[ $n ]] && echo $((two * n)) "$1"'
    doubles sh '. ./helper.sh; read -r n; echo $((two * n)) "$1"'
    doubles ruby 'require "helper"; puts "#{TWO * STDIN.gets.to_i} #{ARGV[0]}"'
    doubles perl 'use helper; print two() * <STDIN>, " $ARGV[0]\n"'
}

@test "node loads files and packages from the workdir, in both module systems" {
    mkdir -p node_modules/one
    echo 'module.exports = 1' | tee helper.js >node_modules/one/index.js
    doubles node 'const two = require("./helper") + require("one");
        if (require.main === module)
            console.log(two * require("fs").readFileSync(0, "utf8"), process.argv[2])'
    doubles JavaScript 'import a from "./helper.js"; import fs from "fs";
        const b = (await import("one")).default;
        console.log((a + b) * fs.readFileSync(0, "utf8"), process.argv[2])'
    sbx --lang js --code 'let = ('
    expect '.exit_code == 1 and (.stderr | contains("SyntaxError"))'
}

@test "c and c++ include from the workdir" {
    echo '#define TWO 2' >helper.h
    doubles c '#include "helper.h"
        #include <math.h>
        #include <stdio.h>
        int main(int c, char **v) { double n; scanf("%lf", &n); printf("%g %s\n", TWO * cbrt(n * n * n), v[1]); }'
    doubles c++ '#include "helper.h"
        #include <iostream>
        int main(int, char **v) { int n; std::cin >> n; std::cout << TWO * n << " " << v[1] << "\n"; }'
}

@test "rust" {
    rustc=$(PATH=$CALLER_PATH command -v rustc) && [ -x "$rustc" ] || skip "this user has no rustc"
    PATH=$(dirname "$rustc"):$PATH
    [[ $rustc != */.cargo/bin/* ]] || export RUSTUP_HOME=${rustc%/.cargo/*}/.rustup
    doubles rust 'fn main() { let mut s = String::new(); std::io::stdin().read_line(&mut s).unwrap();
        println!("{} {}", 2 * s.trim().parse::<i32>().unwrap(), std::env::args().nth(1).unwrap()) }'
    compile_error rs 'fn main() { nothing }'
}

@test "go imports the workdir's module" {
    mkdir helper
    printf 'module example.org/m\ngo 1.18\n' >go.mod
    printf 'package helper\nconst Two = 2\n' >helper/helper.go
    doubles go 'package main; import ("fmt"; "os"; "example.org/m/helper")
        func main() { var n int; fmt.Scan(&n); fmt.Println(helper.Two * n, os.Args[1]) }'
}

@test "java takes any package and class name" {
    mkdir lib
    echo 'package lib; public class Helper { public static int two = 2; }' >lib/Helper.java
    doubles java 'package my.app; // public class Comment {
        class First { String brace = "{ class Quoted"; }
        public final class Solution { public static void main(String[] words) {
            int n = new java.util.Scanner(System.in).nextInt();
            System.out.println(lib.Helper.two * n + " " + words[0]); } }'
    compile_error java 'class Main { nothing }'
}

@test "a compile error is told apart from a failure at run time" {
    compile_error c 'int main(void) { return nothing; }'
    sbx --lang c --code 'int main(void) { return 1; }'
    expect '.exit_code == 1 and .stage == "run"'
    sbx --lang c --code 'int main(void) { __builtin_abort(); }'
    expect '.signal == "SIGABRT" and .stage == "run"'
}

@test "the code can come from a file or from standard input, and be large" {
    echo cat >code.sh
    sbx --lang sh --code-file code.sh <<<data
    expect '.stdout == "data\n"'
    { seq -f '# %g' 100000 && echo 'cat; echo end'; } >code.sh
    sbx --lang sh <code.sh
    expect '.stdout == "end\n"'
}

@test "a timeout keeps what python has printed" {
    times_out '.stdout == "so far\n"' --lang python --code 'import time; print("so far"); time.sleep(60)'
}

@test "snippets run under the strict preset and the landlock backend" {
    sbx --preset strict --timeout 5m --lang c --code 'int main(void) { return 7; }'
    expect '.exit_code == 7'
    sbx --backend landlock --lang c --code 'int main(void) { return 7; }'
    expect '.exit_code == 7'
}

@test "missing code and an unknown language are refused" {
    sbx --lang pyhton --code 1
    expect '.status == "invalid_policy" and (.error | contains("did you mean python?"))'
    sbx --lang cobol --code 1
    expect '.error | contains("choose from python, bash")'
    sbx --lang sh </dev/null
    expect '.error | contains("no code")'
    sbx --lang sh --code-file absent
    expect '.error | contains("cannot read absent")'
    sbx --lang sh --code-file /dev/zero
    expect '.error | contains("limit of 16M")'
}

@test "a policy adds and replaces languages, and --check lists those that run" {
    echo '{"languages": {
        "shout": {"aliases": ["loud"], "file": "text", "env": ["END=!"],
                  "compile": ["sh", "-c", "tr a-z A-Z <{dir}/text >{dir}/out"],
                  "run": ["sh", "-c", "cat {dir}/out; echo $END"]},
        "ruby": {"file": "main.rb", "run": ["no-such-ruby"]}}}' >policy.json
    sbx --policy policy.json --lang loud --code hello
    expect '.stdout == "HELLO!\n"'
    sbx --policy policy.json --lang rb --code 1
    expect '.status == "not_found" and (.error | startswith("ruby is not installed"))'
    sbx --policy <(sed s/'"ruby"'/'"Ruby"'/ policy.json) --lang rb --code 1
    expect '.status == "not_found"'
    sbx --policy policy.json --check
    expect '.supported_languages | index("shout") and index("python") and (index("ruby") | not)'
}
