import asyncio
import os
import socket
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

from sbxrun import SbxrunBackend
from support import Nap, can_remap, eventually

CONFIG = SimpleNamespace(cpu_limit="0.5", memory_limit="256m", allow_network=False, max_timeout=60)


class Backend(unittest.IsolatedAsyncioTestCase):
    async def test_execute(self):
        seen = []

        async def on_output(text, stream):
            seen.append((stream, text))

        backend = SbxrunBackend(CONFIG)
        result = await backend.execute("echo a; echo b >&2; exit 2", "bash", on_output=on_output,
                                       agent_id=7, net="host")
        self.assertEqual(backend.name, "sbxrun")
        self.assertEqual((result.success, result.stdout, result.stderr, result.exit_code),
                         (False, "a\n", "b\n", 2))
        self.assertEqual(sorted(seen), [("stderr", "b\n"), ("stdout", "a\n")])
        self.assertLessEqual({"memory", "cpus"}, result.details.enforced.limits.keys())
        self.assertEqual(backend._format_result(result), "Output:\na\n\nStderr:\nb\n\nExit code: 2")

    async def test_work_dir(self):
        for backend, remaps in (("auto", can_remap()), ("landlock", False)):
            directory = Path("new", backend)
            result = await SbxrunBackend(backend=backend).execute("pwd; echo a >f", "sh",
                                                                  work_dir=str(directory))
            place = "/workspace" if remaps else directory.resolve()
            self.assertEqual(result.stdout, f"{place}\n", result)
            self.assertEqual((directory / "f").read_text(), "a\n")

    async def test_without_a_work_dir_the_callers_stays_hidden(self):
        Path("decoy").write_text("decoy")
        result = await SbxrunBackend().execute(
            f"cat decoy {os.getcwd()}/decoy; echo a >made && cat made", "sh")
        self.assertEqual(result.stdout, "a\n")
        self.assertFalse(Path("made").exists())

    async def test_network_only_when_allowed(self):
        with socket.create_server(("127.0.0.1", 0)) as server:
            code = f"import socket; socket.create_connection({server.getsockname()})"
            for setting, reaches in ((False, False), ("false", False), (True, True)):
                result = await SbxrunBackend({"allow_network": setting}).execute(code, "python")
                self.assertEqual(result.success, reaches, result)

    async def test_proxy_settings_reach_only_code_that_has_the_network(self):
        async def seen(config, **options):
            result = await SbxrunBackend(config, **options).execute("env", "sh")
            self.assertEqual((result.success, result.details.warnings),
                             (True, (await SbxrunBackend().execute("", "sh")).details.warnings))
            return {line for line in result.stdout.split() if "_proxy=" in line.lower()}

        environment = {"PATH": os.environ["PATH"], "SBXRUN_BINARY": os.environ["SBXRUN_BINARY"],
                       "HTTP_PROXY": "http://a.test", "no_proxy": "b.test"}
        config = {"allow_network": True, "http_proxy": "http://me:pw@c.test", "no_proxy": ""}
        with mock.patch.dict(os.environ, environment, clear=True):
            self.assertEqual(await seen({"allow_network": True}),
                             {"HTTP_PROXY=http://a.test", "no_proxy=b.test"})
            self.assertEqual(await seen(SimpleNamespace(**config), env={"HTTP_PROXY": "mine"}),
                             {"http_proxy=http://me:pw@c.test", "HTTP_PROXY=mine",
                              "no_proxy=b.test"})
            self.assertEqual(await seen({**config, "allow_network": False}), set())
            self.assertEqual(await seen(config, net="none"), set())

    async def test_with_allow_host_sbxrun_takes_the_configured_proxy(self):
        backend = SbxrunBackend({"https_proxy": "gopher://a.test"}, allow_host=["b.test"])
        self.assertIn("https_proxy", (await backend.execute("", "sh")).error)

    async def test_max_timeout_caps(self):
        result = await SbxrunBackend({"max_timeout": 0.2}).execute("sleep 20", "sh", timeout=100)
        self.assertEqual(result.exit_code, 124)
        self.assertIn("timed out", SbxrunBackend()._format_result(result))

    async def test_a_share_of_a_cpu_holds_with_or_without_a_cgroup(self):
        result = await SbxrunBackend({"cpu_limit": "0.1"}).execute("while :; do :; done", "sh", 2)
        self.assertEqual(result.details.status, "timeout")
        self.assertLess(result.details.usage.cpu_ms, 1000)

    async def test_failures_are_returned(self):
        Path("file").touch()
        backend = SbxrunBackend()
        self.assertIn("cobol", (await backend.execute("", "cobol")).error)
        self.assertIn("file", (await backend.execute("", "sh", work_dir="file/x")).error)
        with mock.patch.dict(os.environ, SBXRUN_BINARY="/nowhere"):
            self.assertEqual((await backend.execute("", "sh")).exit_code, 125)
            self.assertFalse(await backend.health_check())
            self.assertEqual(backend.get_capabilities().supported_languages, [])

    async def test_cancelling_is_not_swallowed(self):
        nap = Nap()
        task = asyncio.create_task(SbxrunBackend().execute(nap.line, "sh"))
        await asyncio.to_thread(eventually, nap.running)
        task.cancel()
        with self.assertRaises(asyncio.CancelledError):
            await task
        self.assertFalse(nap.running())

    async def test_health_and_capabilities(self):
        backend = SbxrunBackend(CONFIG)
        self.assertTrue(await backend.health_check())
        capabilities = await asyncio.to_thread(backend.get_capabilities)
        self.assertIn("python", capabilities.supported_languages)
        self.assertEqual((capabilities.max_timeout, capabilities.max_memory_mb,
                          capabilities.network_available, capabilities.filesystem_available),
                         (60, 256, False, True))
