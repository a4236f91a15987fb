"""Finds the sbxrun program, turns keyword options into its arguments, and starts and ends it."""

from __future__ import annotations

import asyncio
import contextlib
import fcntl
import json
import os
import re
import shutil
import subprocess
from typing import (IO, Any, AsyncIterator, Iterable, Iterator, Mapping, Optional, Sequence,
                    Union)

from ._result import Json, SbxrunError

StrPath = Union[str, "os.PathLike[str]"]
Command = Union[str, Sequence[Union[StrPath, bytes]]]
Option = Union[None, bool, float, StrPath, Iterable[Any], Mapping[str, Any]]
Input = Optional[Union[str, bytes]]

# The options that are not keys of the policy.
FLAGS = {name: "--" + name.replace("_", "-") for name in (
    "agent", "audit_log", "base64", "chdir", "learn", "merge_stderr", "tty", "tty_size")}
FLAGS["sandbox"] = "--in"
# sbxrun gives a command far less than this between SIGTERM and SIGKILL.
SECONDS_TO_END = 10
# Where sbxrun places a mistake in the keyword options, which tells their writer nothing.
MEMORY_FILE_PLACE = re.compile(r"^/dev/fd/\d+: line 1, column \d+: ")
# The kernel's numbers. Pythons that were built for an old glibc, such as conda's, lack the names.
MFD_CLOEXEC, MFD_ALLOW_SEALING = 1, 2
F_ADD_SEALS, F_SEAL_SHRINK, F_SEAL_GROW, F_SEAL_WRITE = 1033, 2, 4, 8


def binary_path() -> str:
    """The program in use: $SBXRUN_BINARY, else the package's own, else the one on PATH."""
    own = os.path.join(os.path.dirname(__file__), "bin", "sbxrun")
    path = os.environ.get("SBXRUN_BINARY") or (own if os.path.exists(own) else None)
    found = shutil.which(path or "sbxrun")
    if not found:
        raise SbxrunError(f"found no program {path or 'sbxrun'} to run (install the package from "
                          "a wheel, or set SBXRUN_BINARY)")
    return os.path.abspath(found)


def memfd_create(name: str, flags: int) -> int:
    if hasattr(os, "memfd_create"):
        return os.memfd_create(name, flags)
    import ctypes
    descriptor: int = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), flags)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def command_words(command: Command) -> list[str]:
    """A string is a line for the shell. In a list, no shell is involved."""
    if isinstance(command, str):
        return ["/bin/sh", "-c", command]
    return [os.fsdecode(word) for word in command]


def to_json(value: Any) -> bytes:
    def plain(other: Any) -> Any:
        if isinstance(other, (os.PathLike, bytes)):
            return os.fsdecode(other)
        if isinstance(other, Iterable):
            return dict(other) if isinstance(other, Mapping) else list(other)
        raise TypeError(f"a {type(other).__name__} cannot be given to sbxrun")

    return json.dumps(value, default=plain, allow_nan=False).encode()


def policy_members(options: Mapping[str, Any]) -> Json:
    members = {key: value for key, value in options.items() if value is not None}
    if isinstance(members.get("env"), Mapping):
        members["env"] = [name if value is None else f"{name}={value}"
                          for name, value in members["env"].items()]
    return members


class Launch(contextlib.ExitStack):
    """One start of sbxrun.

    The policy, code and input travel in memory files. So they have no length limit, do not show
    in ps, and need no writer running beside the reader.
    """

    def __init__(self, cwd: StrPath | None = None) -> None:
        super().__init__()
        self.words = [binary_path()]
        self.stdin: int = subprocess.DEVNULL
        self.own_session = False
        self._cwd = cwd
        self._environment: dict[str, str] | None = None
        self._passed: list[int] = []
        self._complaints = -1

    def add_options(self, options: Mapping[str, Option]) -> None:
        members = policy_members(options)
        for name in FLAGS.keys() & members.keys():
            value = members.pop(name)
            if value is not False:
                self.words += [FLAGS[name]] if value is True else [FLAGS[name], os.fspath(value)]
        if added := members.pop("caller_env", None):
            self._environment = {**os.environ, **added}
        policies = members.pop("policy", [])
        if isinstance(policies, (str, os.PathLike, Mapping)):
            policies = [policies]
        for policy in [*policies, members] if members else policies:
            if isinstance(policy, Mapping):
                self.add_file("--policy", to_json(policy_members(policy)))
            else:
                self.words += ["--policy", os.fspath(policy)]

    def add_file(self, flag: str, content: str | bytes) -> None:
        self._passed.append(self._sealed_file(content))
        self.words += [flag, f"/dev/fd/{self._passed[-1]}"]

    def set_input(self, content: Input) -> None:
        if content is not None:
            self.stdin = self._sealed_file(content)

    @contextlib.contextmanager
    def process(self) -> Iterator[subprocess.Popen[bytes]]:
        """However the block is left, the sandbox has ended by then."""
        with self._explaining_failure():
            process = subprocess.Popen(self.words, **self._spawn_arguments())
        try:
            yield process
        finally:
            try:
                process.terminate()
                stream(process.stdout).close()
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(SECONDS_TO_END)
            finally:
                process.kill()
                process.wait()

    @contextlib.asynccontextmanager
    async def process_async(self) -> AsyncIterator[asyncio.subprocess.Process]:
        """The same, cancellation included."""
        with self._explaining_failure():
            process = await asyncio.create_subprocess_exec(*self.words, **self._spawn_arguments())
        try:
            yield process
        finally:
            try:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        process.terminate()
                with contextlib.suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(process.communicate(), SECONDS_TO_END)
            finally:
                if process.returncode is None:
                    with contextlib.suppress(ProcessLookupError):
                        process.kill()

    def answer(self, output: bytes, status: int | None) -> Json:
        try:
            members: Json = json.loads(output)
        except ValueError:
            raise self.no_answer(status) from None
        if members.get("error"):
            members["error"] = MEMORY_FILE_PLACE.sub("", members["error"])
        return members

    def no_answer(self, status: int | None) -> SbxrunError:
        said = os.pread(self._complaints, 4096, 0).decode(errors="replace").strip()
        ending = f"signal {-status}" if status and status < 0 else f"status {status}"
        said = MEMORY_FILE_PLACE.sub("", said.removeprefix("sbxrun: "))
        return SbxrunError(said or f"sbxrun ended with {ending} before it had answered")

    def _memory_file(self) -> int:
        first = memfd_create("sbxrun", MFD_CLOEXEC | MFD_ALLOW_SEALING)
        try:
            # Where the caller has closed a standard stream, its number must not be taken.
            descriptor = fcntl.fcntl(first, fcntl.F_DUPFD_CLOEXEC, 3)
        finally:
            os.close(first)
        self.callback(os.close, descriptor)
        return descriptor

    def _sealed_file(self, content: str | bytes) -> int:
        descriptor = self._memory_file()
        with open(descriptor, "wb", closefd=False) as file:
            file.write(content.encode(errors="surrogateescape") if isinstance(content, str)
                       else content)
            file.seek(0)
        fcntl.fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE)
        return descriptor

    def _spawn_arguments(self) -> dict[str, Any]:
        self._complaints = self._memory_file()
        return {"stdin": self.stdin, "stdout": subprocess.PIPE, "stderr": self._complaints,
                "cwd": self._cwd, "env": self._environment, "pass_fds": self._passed,
                "start_new_session": self.own_session}

    @contextlib.contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SbxrunError(f"cannot start sbxrun: {error}") from error


def stream(pipe: IO[bytes] | None) -> IO[bytes]:
    assert pipe is not None
    return pipe
