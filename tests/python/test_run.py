import asyncio
import os
import pickle
import signal
import threading
import unittest
from pathlib import Path
from unittest import mock

import sbxrun
from support import OUTSIDE, Nap, eventually, open_descriptors

ADD = {"name": "add", "description": "Adds.", "input_schema": {"type": "object"},
       "command": ["python3", "-c",
                   "import json; a = json.loads(input()); print(a['a'] + a['b'])"]}


class Run(unittest.TestCase):
    def test_result(self):
        result = sbxrun.run("echo out; echo err >&2; exit 3")
        self.assertEqual((result.success, result.status, result.exit_code, result.error),
                         (False, "exited", 3, None))
        self.assertEqual((result.stdout, result.stderr), ("out\n", "err\n"))
        self.assertEqual(result.output.stdout_bytes, 4)
        self.assertIn("seccomp", result.enforced.layers)
        with self.assertRaisesRegex(sbxrun.CommandFailed, "exit code 3\nerr") as caught:
            result.check()
        self.assertEqual(pickle.loads(pickle.dumps(caught.exception)).result, result)

    def test_words_and_input_arrive_byte_for_byte(self):
        result = sbxrun.run(["printf", "%s|", "", "$HOME", "--help", b"\xff", Path("a b")],
                            base64=True)
        self.assertEqual(result.stdout_data, b"|$HOME|--help|\xff|a b|")
        data = bytes(range(256)) * 12000
        self.assertEqual(sbxrun.run(["cat"], stdin=data, base64=True, max_output="4M").stdout_data,
                         data)
        self.assertEqual(sbxrun.run(["--version"]).status, "not_found")

    def test_input_cannot_be_written_to(self):
        result = sbxrun.run("echo more >&0; cat", stdin="given")
        self.assertEqual(result.stdout, "given")

    def test_confined_until_granted(self):
        decoy = Path(OUTSIDE, "decoy")
        decoy.write_text("decoy")
        self.assertFalse(sbxrun.run(["cat", decoy]).success)
        self.assertEqual(sbxrun.run(["cat", decoy], ro=[decoy]).stdout, "decoy")
        self.assertEqual(sbxrun.run(["cat", "decoy"], cwd=OUTSIDE).stdout, "decoy")

    def test_an_empty_allow_list_denies(self):
        self.assertFalse(sbxrun.run("/bin/true; /bin/true", allow_exec=[]).success)

    def test_options_override_policies(self):
        Path("p.json").write_text('{"env": ["A=file", "B=file"]}')
        with mock.patch.dict(os.environ, D="passed"):
            result = sbxrun.run("echo $A $B $C $D", policy=["p.json", {"env": {"C": 3}}],
                                env={"B": "x y", "D": None}, memory=None)
        self.assertEqual(result.stdout, "file x y 3 passed\n")
        self.assertEqual(sbxrun.run("echo a >&2", merge_stderr=True).stdout, "a\n")
        self.assertEqual(sbxrun.run("pwd", chdir=Path("/usr")).stdout, "/usr\n")
        self.assertEqual(sbxrun.run("stty size", tty=True, tty_size="90x30").stdout, "30 90\r\n")

    def test_a_misspelt_option_runs_nothing(self):
        result = sbxrun.run("touch ran", timout=1)
        self.assertEqual(result.status, "invalid_policy")
        self.assertRegex(result.error, '^unknown key "timout".*"timeout"')
        self.assertFalse(Path("ran").exists())

    def test_timeout(self):
        result = sbxrun.run("sleep 30", timeout=0.2)
        self.assertEqual((result.status, result.timed_out), ("timeout", True))

    def test_code(self):
        code = "# " + "x" * 300_000 + "\nprint(int(input()) * 2)"
        self.assertEqual(sbxrun.run_code(code, "python", stdin="21").stdout, "42\n")
        self.assertEqual(sbxrun.run_code("int main(", "c").stage, "compile")

    def test_tool(self):
        self.assertEqual(sbxrun.call_tool("add", {"a": 2**70, "b": 1}, tools=[ADD]).value,
                         2**70 + 1)

    def test_output_is_live(self):
        seen = []

        def on_output(text, stream):
            seen.append((text, stream))
            Path("seen").touch()

        result = sbxrun.run("echo a; until [ -e seen ]; do sleep .02; done; echo b >&2",
                            on_output=on_output)
        self.assertEqual(seen, [("a\n", "stdout"), ("b\n", "stderr")])
        self.assertEqual(result.stdout, "a\n")

    def test_denials_are_live(self):
        denials = []
        result = sbxrun.run(["uname"], deny_syscall=["uname"], on_denial=denials.append)
        self.assertEqual([(denial.kind, denial.what) for denial in denials], [("syscall", "uname")])
        self.assertEqual(result.denials[0].what, "uname")

    def test_a_raising_callback_ends_the_sandbox(self):
        nap = Nap()

        def on_output(text, stream):
            eventually(nap.running)
            raise KeyError

        with self.assertRaises(KeyError):
            sbxrun.run(f"echo a; {nap.line}", on_output=on_output, timeout=100)
        self.assertFalse(nap.running())

    def test_a_killed_sbxrun_raises(self):
        nap = Nap()
        threading.Thread(target=lambda: eventually(nap.running)
                         and os.kill(nap.supervisor(), signal.SIGKILL)).start()
        with self.assertRaisesRegex(sbxrun.SbxrunError, "signal 9"):
            sbxrun.run(nap.line, on_output=print)

    def test_what_cannot_start_raises(self):
        with self.assertRaisesRegex(sbxrun.SbxrunError, "nowhere"):
            sbxrun.run(["true"], cwd="nowhere")
        with mock.patch.dict(os.environ, SBXRUN_BINARY="/nowhere"):
            with self.assertRaisesRegex(sbxrun.SbxrunError, "/nowhere"):
                sbxrun.run(["true"])

    def test_no_descriptor_leaks(self):
        before = open_descriptors()
        sbxrun.run_code("cat", "sh", stdin="a", timeout=20).check()
        with self.assertRaises(TypeError):
            sbxrun.run(["true"], policy={"timeout": 1}, ro=[object()])
        self.assertEqual(open_descriptors(), before)


class RunAsync(unittest.IsolatedAsyncioTestCase):
    async def test_runs_overlap(self):
        meet = "touch {0}; until [ -e {1} ]; do sleep .02; done; echo {0}"
        results = await asyncio.gather(sbxrun.run_async(meet.format("a", "b")),
                                       sbxrun.run_code_async(meet.format("b", "a"), "sh"),
                                       sbxrun.call_tool_async("add", {"a": 1, "b": 2}, tools=[ADD]))
        self.assertEqual([result.stdout for result in results], ["a\n", "b\n", "3\n"])

    async def test_long_output(self):
        parts = []

        async def on_output(text, stream):
            await asyncio.sleep(0)
            parts.append(text)

        result = await sbxrun.run_code_async("print('€' * 300_000)", "python", on_output=on_output)
        self.assertEqual("".join(parts), "€" * 300_000 + "\n")
        self.assertEqual(result.stdout, "".join(parts))

    async def test_cancelling_ends_the_sandbox(self):
        nap = Nap()
        task = asyncio.create_task(sbxrun.run_async(f"trap '' TERM; setsid {nap.line} & wait"))
        await asyncio.to_thread(eventually, nap.running)
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        self.assertFalse(nap.running())

    async def test_cancelling_early_and_twice(self):
        nap = Nap()
        for delay in range(10):
            task = asyncio.create_task(sbxrun.run_async(f"trap '' TERM; {nap.line}"))
            for _ in range(2):
                await asyncio.sleep(delay / 500)
                task.cancel()
            with self.assertRaises(asyncio.CancelledError):
                await task
        await asyncio.to_thread(eventually, lambda: not nap.running())
