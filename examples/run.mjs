#!/usr/bin/env node
// Runs code in the sandbox from Node, with live output. It needs sbxrun on PATH.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

// Resolves to the result, whether or not the code succeeded. Aborting `signal` ends the sandbox.
function runCode(code, language, { timeout = 30, onOutput, signal } = {}) {
  return new Promise((resolve, reject) => {
    const child = spawn("sbxrun", ["--events", "--lang", language, "--timeout", `${timeout}`], {
      stdio: ["pipe", "pipe", "inherit"],
      signal,
    });
    child.on("error", reject);
    child.on("close", () => reject(new Error("sbxrun ended without a result")));
    // sbxrun reads no code when it refuses the run, and the result then says why.
    child.stdin.on("error", () => {}).end(code);
    createInterface({ input: child.stdout }).on("line", (line) => {
      const { event, ...fields } = JSON.parse(line);
      if (event === "stdout" || event === "stderr") onOutput?.(fields.data, event);
      if (event === "result") resolve(fields);
    });
  });
}

const answer = await runCode("print(6 * 7)", "python", {
  onOutput: (text) => process.stdout.write(text),
});
console.log(`${answer.status} with code ${answer.exit_code}`);

const stuck = await runCode("sleep 60", "sh", { timeout: 0.5 });
console.log(`${stuck.status} with code ${stuck.exit_code}`);
