"""A code-execution backend for agent frameworks."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Mapping

from ._launch import Option, StrPath, policy_members
from ._result import Result, SbxrunError
from ._run import check, run_async, run_code_async

WORKSPACE = "/workspace"
DEFAULT_TIMEOUT = 30
DEFAULT_MAX_TIMEOUT = 3600
OWN_FAILURE = 125
PROXY_SETTINGS = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")


@dataclass
class ExecutionResult:
    """`details` is sbxrun's whole result, where it gave one."""

    success: bool
    stdout: str
    stderr: str
    exit_code: int
    duration_ms: int
    error: str | None = None
    details: Result | None = field(default=None, repr=False)


@dataclass
class Capabilities:
    supported_languages: list[str]
    max_timeout: float
    max_memory_mb: int
    network_available: bool
    filesystem_available: bool


class SbxrunBackend:
    """Runs each piece of code in a fresh sandbox.

    `config` is an object or a mapping with any of `cpu_limit` ("0.5"), `memory_limit` ("256m"),
    `allow_network`, `max_timeout` (seconds), `http_proxy`, `https_proxy`, `all_proxy` and
    `no_proxy`. Further options are those of run(), but for `timeout`; give their paths in full.
    """

    def __init__(self, config: Any = None, **options: Option) -> None:
        def setting(name: str) -> Any:
            return config.get(name) if isinstance(config, Mapping) else getattr(config, name, None)

        self.config = config
        self._options: dict[str, Any] = {
            "cpus": setting("cpu_limit") or None,
            "memory": setting("memory_limit") or None,
            "net": "host" if _is_true(setting("allow_network")) else None,
            # sbxrun does not share "/" unasked, so the framework's own directory stays hidden.
            "cwd": "/",
            **options,
        }
        self._use_proxies({name: setting(name) for name in PROXY_SETTINGS})
        self._max_timeout = setting("max_timeout") or DEFAULT_MAX_TIMEOUT
        self._backend: str | None = None
        self._capabilities: Capabilities | None = None

    @property
    def name(self) -> str:
        return "sbxrun"

    async def execute(self, code: str, language: str, timeout: float | None = DEFAULT_TIMEOUT,
                      work_dir: StrPath | None = None, **kwargs: Any) -> ExecutionResult:
        """Runs the code in `work_dir`, or in an empty directory. Failures are returned.

        `on_output(text, "stdout" | "stderr")` is awaited for live output. Other keywords are
        ignored.
        """
        try:
            if self._backend is None:
                await self._learn_host()
            seconds = self._capped(timeout)
            options: dict[str, Any] = {**self._options, **self._place(work_dir), "timeout": seconds}
            result = await run_code_async(code, language, on_output=kwargs.get("on_output"),
                                          **options)
        except Exception as failure:
            return ExecutionResult(False, "", "", OWN_FAILURE, 0,
                                   f"{type(failure).__name__}: {failure}")
        return ExecutionResult(result.success, result.stdout, result.stderr, result.exit_code,
                               result.duration_ms, result.error, result)

    async def health_check(self) -> bool:
        try:
            return (await self._learn_host()).success
        except SbxrunError:
            return False

    def get_capabilities(self) -> Capabilities:
        """What this host and configuration offer. Only the first call has to find out."""
        if self._capabilities:
            return self._capabilities
        try:
            options: dict[str, Any] = {**self._options, "cpus": None, "timeout": self._max_timeout}
            report = check(**options)
        except SbxrunError:
            report = {}
        if not report.get("healthy"):
            return Capabilities([], self._max_timeout, 0, False, False)
        self._capabilities = Capabilities(
            report["supported_languages"], report["max_timeout"], report["max_memory_mb"],
            report["network_available"], report["filesystem_available"])
        return self._capabilities

    def _format_result(self, result: ExecutionResult) -> str:
        """The result as a model should read it."""
        parts = [f"{title}:\n{text.rstrip()}" for title, text in
                 (("Output", result.stdout), ("Stderr", result.stderr)) if text.strip()]
        details = getattr(result, "details", None)
        parts += [f"Blocked: {denial.what} ({denial.hint or denial.kind})"
                  for denial in (details.denials if details else ())]
        if result.error:
            parts.append(f"Error: {result.error}")
        if result.exit_code != 0:
            parts.append(f"Exit code: {result.exit_code}")
        return "\n\n".join(parts) or "The code ran successfully, with no output."

    def _use_proxies(self, settings: Mapping[str, Any]) -> None:
        """The settings override the environment's. With `allow_host`, sbxrun follows them itself.
        Only code on the host's network needs to see them, and any login that they hold."""
        variables = [variable for name in settings for variable in (name, name.upper())]
        configured = {name: str(value) for name in variables if (value := settings[name.lower()])}
        self._options["caller_env"] = {**configured, **(self._options.get("caller_env") or {})}
        if self._options["net"] == "host":
            chosen = policy_members(self._options).get("env", [])
            self._options["env"] = [*variables, *([chosen] if isinstance(chosen, str) else chosen)]

    def _capped(self, timeout: float | None) -> float:
        seconds = float(DEFAULT_TIMEOUT if timeout is None else timeout)
        return min(seconds, float(self._max_timeout))

    async def _learn_host(self) -> Result:
        """Finds out which backend runs here."""
        trial = await run_async(["true"], **self._options)
        self._backend = trial.enforced.backend if trial.success else None
        return trial

    def _place(self, work_dir: StrPath | None) -> dict[str, Any]:
        if not work_dir:
            return {}
        directory = os.path.abspath(work_dir)
        os.makedirs(directory, exist_ok=True)
        if self._backend == "namespaces":
            return {"workdir": directory, "workdir_at": WORKSPACE}
        return {"workdir": directory}


def _is_true(setting: Any) -> bool:
    """Settings often come from the environment, and "false" must not open the network."""
    return str(setting).lower() in ("true", "1", "yes", "on")
