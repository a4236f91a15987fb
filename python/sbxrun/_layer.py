"""Looking into, applying and discarding the layer that cow=DIR keeps."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from ._launch import Launch, StrPath, stream
from ._result import Change, Changes, Json, SbxrunError, from_members


@dataclass(frozen=True)
class Applied:
    """`status` is "applied", or "conflict" and then nothing was changed."""

    success: bool
    status: str
    error: str | None
    applied: list[Change]
    conflicts: list[Change]
    held_back: list[Change]
    truncated: bool
    warnings: list[str]
    raw: Json = field(repr=False)


class Layer:
    """The directory of a copy-on-write layer. It serves as a path: run(..., cow=layer).

    Each of `paths` is relative to the workdir and stands for everything beneath it. What cannot be
    done raises SbxrunError.
    """

    def __init__(self, directory: StrPath) -> None:
        self.directory = os.path.abspath(os.path.expanduser(directory))

    def __fspath__(self) -> str:
        return self.directory

    def __repr__(self) -> str:
        return f"Layer({self.directory!r})"

    def changes(self, *paths: StrPath) -> Changes:
        return Changes.from_json(self._ask("--changes", paths))

    def diff(self, *paths: StrPath) -> str:
        """A patch for `git apply`. Encode it with errors="surrogateescape" for its exact bytes."""
        with Launch() as launch:
            patch, status = self._run(launch, "--diff", paths)
            if status != 0:
                raise launch.no_answer(status)
        return patch.decode(errors="surrogateescape")

    def apply(self, *paths: StrPath, hooks: bool = False, force: bool = False) -> Applied:
        """Changes the real workdir: with `hooks` git's too, and with `force` despite conflicts."""
        flags = ["--apply-hooks"] * hooks + ["--apply-force"] * force
        members = self._ask("--apply", paths, *flags)
        lists = {name: [Change.from_json(change) for change in members[name]]
                 for name in ("applied", "conflicts", "held_back")}
        return from_members(Applied, members, raw=members, **lists)

    def discard(self) -> None:
        self._ask("--discard", ())

    def _ask(self, mode: str, paths: tuple[StrPath, ...], *flags: str) -> Json:
        with Launch() as launch:
            launch.words += flags
            members = launch.answer(*self._run(launch, mode, paths))
        if not members["success"] and members["status"] != "conflict":
            raise SbxrunError(members["error"])
        return members

    def _run(self, launch: Launch, mode: str, paths: tuple[StrPath, ...]) -> tuple[bytes, int]:
        launch.words += [mode, self.directory, "--", *(os.fspath(path) for path in paths)]
        with launch.process() as process:
            return stream(process.stdout).read(), process.wait()
