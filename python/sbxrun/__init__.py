"""Run untrusted commands and code in a Linux sandbox.

    >>> sbxrun.run_code("print(6 * 7)", "python", memory="256M").stdout
    '42\\n'

Keyword options are the keys of sbxrun's policy: see sbxrun-policy(5).
"""

from ._backend import Capabilities, ExecutionResult, SbxrunBackend
from ._batch import batch
from ._grants import grant, revoke
from ._launch import binary_path
from ._layer import Applied, Layer
from ._result import (Change, Changes, CommandFailed, Denial, Enforced, Output, Result,
                      SbxrunError, Usage)
from ._run import (call_tool, call_tool_async, check, check_async, run, run_async, run_code,
                   run_code_async)
from ._sandbox import Sandbox
from ._session import Case, Chunk, ExpectFailed, Match, Process, ProcessInfo, Shell

__all__ = [
    "Applied", "Capabilities", "Case", "Change", "Changes", "Chunk", "CommandFailed", "Denial",
    "Enforced", "ExecutionResult", "ExpectFailed", "Layer", "Match", "Output", "Process",
    "ProcessInfo", "Result", "Sandbox", "SbxrunBackend", "SbxrunError", "Shell", "Usage", "batch",
    "binary_path", "call_tool", "call_tool_async", "check", "check_async", "grant", "revoke",
    "run", "run_async", "run_code", "run_code_async",
]
