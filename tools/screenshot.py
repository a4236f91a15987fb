#!/usr/bin/python3
"""Types a few commands into a real terminal, and draws what it showed as docs/screenshot.svg.

Run it after `make`. It needs python3-rich, curl, jq and a host that allows user namespaces.
"""

import io
import os
import pty
import re
import select
import sys
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

REPO = Path(__file__).resolve().parent.parent
LINES = [
    "sbxrun --format text curl -s https://example.org",
    "sbxrun --timeout 1 sleep 60 | jq -c '{status, error}'",
    "sbxrun --tty --dry-run --env PS1='sandbox$ ' sh",
    "rm notes.txt",
    "exit",
    "n",
    "ls",
]
PROMPT = re.compile(rb"(\n|^)(sandbox)?\$ \Z|\[d\]iff: \Z")
TIMEOUT_SECONDS = 20
# The shell has no network, so curl reaches nothing even if the sandbox is broken.
SHELL = ["unshare", "--map-user=1000", "--map-group=1000", "--net", "sh", "-i"]


def read_until_prompt(terminal: int) -> bytes:
    output = b""
    while not PROMPT.search(output):
        if not select.select([terminal], [], [], TIMEOUT_SECONDS)[0]:
            sys.exit(f"no prompt came after {output!r}")
        output += os.read(terminal, 4096)
    return output


def record(home: Path) -> str:
    project = home / "project"
    project.mkdir()
    (project / "notes.txt").write_text("Keep this.\n")
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(project)
        os.execvpe(SHELL[0], SHELL, {"PATH": f"{REPO}:/usr/bin:/bin", "HOME": str(home),
                                     "XDG_RUNTIME_DIR": str(home), "PS1": "$ "})
    output = read_until_prompt(terminal)
    for line in LINES:
        os.write(terminal, f"{line}\n".encode())
        output += read_until_prompt(terminal)
    os.close(terminal)
    os.waitpid(pid, 0)
    return output.decode().replace("\r", "").removesuffix("\n$ ")


def draw(output: str) -> str:
    # sbxrun resets the character set before it asks its question, and Rich knows only colours.
    text = Text.from_ansi(output.replace("\x0f\x1b(B", ""))
    text.highlight_regex(r"(?m)^(sandbox)?\$ .*", "bold bright_white")
    text.highlight_regex(r"(?m)^(sandbox)?\$ ", "green")
    console = Console(file=io.StringIO(), record=True, width=80)
    console.print(text)
    # Rich links to a web font, which a picture in a README is not allowed to load.
    return re.sub(r"\s*@font-face \{.*?\}", "", console.export_svg(title="sbxrun"), flags=re.DOTALL)


if __name__ == "__main__":
    if not (REPO / "sbxrun").exists():
        sys.exit("there is no ./sbxrun: run make first")
    with tempfile.TemporaryDirectory() as scratch:
        (REPO / "docs" / "screenshot.svg").write_text(draw(record(Path(scratch))))
