"""Changing what a named sandbox may reach while it runs."""

from __future__ import annotations

from typing import Mapping

from ._launch import Launch, Option, stream
from ._result import SbxrunError

Rules = dict[str, list[str]]


def grant(sandbox: str, **rules: Option) -> Rules:
    """Adds rules, such as allow_host=["example.org"], and returns all that the sandbox now has.

    A credential's value comes from this process's environment.
    """
    return _change("--grant", sandbox, rules)


def revoke(sandbox: str, **rules: Option) -> Rules:
    """Removes rules, closes the connections that needed them, and returns those that are left."""
    return _change("--revoke", sandbox, rules)


def _change(mode: str, sandbox: str, rules: Mapping[str, Option]) -> Rules:
    with Launch() as launch:
        launch.words += [mode, sandbox]
        launch.add_options(rules)
        with launch.process() as process:
            members = launch.answer(stream(process.stdout).read(), process.wait())
    if members.get("error"):
        raise SbxrunError(members["error"])
    return dict(members["rules"])
