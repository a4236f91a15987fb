"""The client's side of `sbxrun --mcp`. Any number of threads may have a call waiting."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import subprocess
import threading
from concurrent.futures import Future
from typing import Any, Mapping

from ._launch import SECONDS_TO_END, Launch, Option, StrPath, stream, to_json
from ._result import CommandFailed, Json, Result, SbxrunError

PROTOCOL = "2025-11-25"
MAX_PARAMS_BYTES = (16 << 20) - 256
MAX_PARAMS_DEPTH = 63
MAX_PARAMS_VALUES = 500_000 - 8
SURROGATE = re.compile("[\ud800-\udfff]")


class Connection:
    def __init__(self, cwd: StrPath | None, options: Mapping[str, Option]) -> None:
        self._ids = itertools.count(1)
        self._waiting: dict[int, Future[Json]] = {}
        self._ended: str | None = None
        self._state_lock, self._write_lock = threading.Lock(), threading.Lock()
        with contextlib.ExitStack() as resources:
            self._launch = resources.enter_context(Launch(cwd))
            self._launch.words.append("--mcp")
            self._launch.add_options(options)
            self._launch.stdin = subprocess.PIPE
            # A terminal sends Ctrl-C to the whole group, which would end the sandbox with the call.
            self._launch.own_session = True
            self._process = resources.enter_context(self._launch.process())
            self._reader = threading.Thread(target=self._read, name="sbxrun sandbox", daemon=True)
            self._reader.start()
            resources.callback(self._hang_up)
            self._request("initialize", {"protocolVersion": PROTOCOL, "capabilities": {},
                                         "clientInfo": {"name": "sbxrun-python", "version": "1"}})
            self._send({"method": "notifications/initialized"})
            self._resources = resources.pop_all()

    def close(self) -> None:
        with self._state_lock:
            self._ended = "the sandbox is closed"
        self._resources.close()

    def call(self, tool: str, **arguments: Any) -> Json:
        """Calls a tool that gives no result of a run, or only when its command cannot start."""
        members, failed = self._call(tool, _given(arguments))
        if failed:
            raise CommandFailed(Result.from_json(members))
        return members

    def run(self, tool: str, **arguments: Any) -> Result:
        return self.run_exactly(tool, _given(arguments))

    def run_exactly(self, tool: str, arguments: Mapping[str, Any]) -> Result:
        return Result.from_json(self._call(tool, arguments)[0])

    def _call(self, tool: str, arguments: Mapping[str, Any]) -> tuple[Json, bool]:
        reply = self._request("tools/call", {"name": tool, "arguments": arguments})
        members, failed = reply["structuredContent"], reply.get("isError", False)
        if failed and "status" not in members:
            raise SbxrunError(members["error"])
        return members, failed

    def _request(self, method: str, params: Json) -> Json:
        _require_readable(params)
        answer: Future[Json] = Future()
        with self._state_lock:
            if self._ended:
                raise SbxrunError(self._ended)
            number = next(self._ids)
            self._waiting[number] = answer
        try:
            self._send({"id": number, "method": method, "params": params})
            reply = answer.result()
        except BaseException:
            # Ctrl-C, most likely: the command must not run on unseen.
            self._send({"method": "notifications/cancelled", "params": {"requestId": number}})
            raise
        finally:
            with self._state_lock:
                self._waiting.pop(number, None)
        if "error" in reply:
            raise SbxrunError(reply["error"]["message"])
        members: Json = reply["result"]
        return members

    def _send(self, message: Json) -> None:
        line = to_json({"jsonrpc": "2.0", **message}) + b"\n"
        pipe = stream(self._process.stdin)
        # If the server has gone, the reader tells whoever waits.
        with self._write_lock, contextlib.suppress(BrokenPipeError):
            if not pipe.closed:
                pipe.write(line)
                pipe.flush()

    def _read(self) -> None:
        try:
            for line in stream(self._process.stdout):
                reply = json.loads(line) if line.endswith(b"\n") else {}
                with self._state_lock:
                    answer = self._waiting.pop(reply.get("id"), None)
                if answer:
                    answer.set_result(reply)
        finally:
            cause = str(self._launch.no_answer(self._process.wait()))
            with self._state_lock:
                self._ended = self._ended or cause
                while self._waiting:
                    self._waiting.popitem()[1].set_exception(SbxrunError(self._ended))

    def _hang_up(self) -> None:
        with self._write_lock, contextlib.suppress(BrokenPipeError):
            stream(self._process.stdin).close()
        try:
            self._reader.join(SECONDS_TO_END)
        finally:
            self._process.kill()
            self._reader.join()


def _given(arguments: Mapping[str, Any]) -> Json:
    return {name: value for name, value in arguments.items() if value is not None}


def _require_readable_keys(pairs: list[tuple[str, Any]]) -> Json:
    members = dict(pairs)
    if len(members) < len(pairs) or any("\0" in key for key in members):
        raise SbxrunError("a key has a NUL in it, or is the same as another once it is text")
    return members


def _require_readable(params: Json) -> None:
    """The server refuses a request that it cannot read without naming it: nobody would be woken."""
    text = to_json(params)
    if len(text) > MAX_PARAMS_BYTES:
        raise SbxrunError("a request may be 16 MiB at most (put large input in a file)")
    level, values = [json.loads(text, object_pairs_hook=_require_readable_keys)], 0
    for _ in range(MAX_PARAMS_DEPTH):
        values += sum(map(len, level))
        if values > MAX_PARAMS_VALUES:
            raise SbxrunError("a request may have 500,000 values at most (put them in a file)")
        inner = [item for outer in level
                 for item in ([*outer, *outer.values()] if isinstance(outer, dict) else outer)]
        if any(isinstance(item, str) and SURROGATE.search(item) for item in inner):
            raise SbxrunError("text sent to a live sandbox must be valid Unicode")
        level = [item for item in inner if isinstance(item, (dict, list))]
    if level:
        raise SbxrunError("a request may be nested 64 deep at most")
