#include "snippet/languages.h"

#define COMMAND(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Node finds modules beside the file that asks for them, and the snippet's file is not in the
 * workdir. This loads it as if it were, as CommonJS or, failing that, as an ES module. */
static const char node_loader[] =
    "(() => {\n"
    "  const Module = require('module'), fs = require('fs'), url = require('url');\n"
    "  let file = process.argv[1], isModule = false;\n"
    "  const code = fs.readFileSync(file, 'utf8'), place = process.cwd() + '/snippet.js';\n"
    "  process.execArgv = [];\n"
    "  delete globalThis.module;\n"
    "  try { require('vm').compileFunction(code, ['require', 'module', 'exports']); }\n"
    "  catch { isModule = /\\b(import|export|await)\\b/.test(code); }\n"
    "  if (isModule) fs.renameSync(file, process.argv[1] = file = file.replace(/js$/, 'mjs'));\n"
    "  const [own, posed] = [fs.realpathSync(file), place].map(p => url.pathToFileURL(p).href);\n"
    "  if (/\\bimport\\b/.test(code) && Module.register)\n"
    "    Module.register('data:text/javascript,' + encodeURIComponent(\n"
    "      `export const resolve = (name, context, next) => next(name,\n"
    "         context.parentURL === \"${own}\" ? {...context, parentURL: \"${posed}\"} : "
    "context)`));\n"
    "  if (isModule) return void import(own);\n"
    "  const main = process.mainModule = new Module('.');\n"
    "  main.filename = place;\n"
    "  main.paths = Module._nodeModulePaths(process.cwd());\n"
    "  main._compile(code, file);\n"
    "})()";

const struct language builtin_languages[] = {
    /* Unbuffered, so that a timeout keeps what was printed; and no __pycache__ in the workdir. */
    {"python", "py python3", "main.py", .run = COMMAND("python3", "-uB", "{dir}/main.py"),
     .import_path = "PYTHONPATH"},
    {"bash", "shell", "main.sh", .run = COMMAND("bash", "{dir}/main.sh")},
    {"sh", "dash posix", "main.sh", .run = COMMAND("sh", "{dir}/main.sh")},
    {"node", "js javascript nodejs", "main.js",
     .run = COMMAND("node", "-e", node_loader, "{dir}/main.js")},
    {"ruby", "rb", "main.rb", .run = COMMAND("ruby", "-I.", "{dir}/main.rb")},
    {"perl", "pl", "main.pl", .run = COMMAND("perl", "-I.", "{dir}/main.pl")},
    {"c", "", "main.c",
     COMMAND("cc", "-O2", "-pthread", "-I.", "-o", "{dir}/main", "{dir}/main.c", "-lm"),
     COMMAND("{dir}/main"), .probe = "int main(void) { return 0; }\n"},
    {"cpp", "c++ cxx cc", "main.cpp",
     COMMAND("c++", "-std=gnu++20", "-O2", "-pthread", "-I.", "-o", "{dir}/main", "{dir}/main.cpp"),
     COMMAND("{dir}/main"), .probe = "int main() {}\n"},
    {"rust", "rs", "main.rs",
     COMMAND("rustc", "--edition=2021", "-O", "-L.", "-o", "{dir}/main", "{dir}/main.rs"),
     COMMAND("{dir}/main"), .probe = "fn main() {}\n"},
    {"go", "golang", "main.go", COMMAND("go", "build", "-o", "{dir}/main", "{dir}/main.go"),
     COMMAND("{dir}/main"), .probe = "package main\nfunc main() {}\n"},
    /* The serial collector needs no threads, which count against --pids. */
    {"java", "", NULL,
     COMMAND("javac", "-J-XX:+UseSerialGC", "-J-XX:TieredStopAtLevel=1", "-encoding", "UTF-8",
             "-cp", ".", "-d", "{dir}"),
     COMMAND("java", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-cp", "{dir}:."),
     .probe = "class Main { public static void main(String[] arguments) {} }\n",
     .find_names = java_find_names},
    {0},
};
