"""Runs the manual's examples. `python -m tests.manual [PAGE]...` rewrites the outputs that it shows.

A page runs from top to bottom in an empty folder. A `python` block's output is the `text` block right after
it, a `console` block holds its own, and a block under `<!-- file: NAME -->` is saved. In an output, a line of
`...` stands for lines that are left out.
"""

import io
import os
import re
import shlex
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from fewtrials.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]
GAP = "..."
BLOCK = re.compile(
    r"^(?:<!-- file: (?P<file>\S+) -->\n+)?```(?P<language>\w*)\n(?P<body>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
COMMAND = re.compile(r"^\$ (?P<line>(?:.*\\\n)*.*)\n(?P<output>(?:(?!\$ ).*\n)*)", re.MULTILINE)
PLAIN_TERMINAL = {"COLUMNS": "120", "TTY_COMPATIBLE": "0", "FORCE_COLOR": ""}


def with_real_outputs(page):
    """The text of a page as it should be: unchanged if its examples print what it shows."""
    with TemporaryDirectory() as folder, chdir(folder), mock.patch.dict(os.environ, PLAIN_TERMINAL):
        return BLOCK.sub(partial(_run_block, names={"__name__": "example"}), page)


def _run_block(block, names):
    if block["file"]:
        Path(block["file"]).write_text(block["body"], "utf-8")
    elif block["language"] == "console":
        return block[0].replace(block["body"], COMMAND.sub(_run_command, block["body"]), 1)
    elif block["language"] == "python":
        output = _abridged(_printed(exec, block["body"], names), block["output"] or "")
        return f"```python\n{block['body']}```\n" + (f"\n```text\n{output}```\n" if output else "")
    return block[0]


def _run_command(command):
    program, *arguments = shlex.split(command["line"].replace("\\\n", " "), comments=True)
    assert program == "fewtrials", f"Only fewtrials runs in a console block, not: {command['line']}"

    def call():
        try:
            main(arguments)
        except SystemExit as stop:
            if bool(stop.code) != command["output"].startswith("Error:"):
                raise AssertionError(f"{command['line']}\n{sys.stdout.getvalue()}") from stop

    return f"$ {command['line']}\n{_abridged(_printed(call), command['output'])}"


def _printed(function, *arguments):
    with redirect_stdout(io.StringIO()) as screen, redirect_stderr(screen):
        function(*arguments)
    return [line.rstrip() for line in screen.getvalue().splitlines()]


def _abridged(lines, shown):
    """`lines` as text, with gaps where `shown` has them. Each part of it takes the lines most like it."""
    head, *parts = (part.splitlines() for part in re.split(rf"(?m)^{re.escape(GAP)}\n", shown))
    spare = len(lines) - len(shown.splitlines())
    if parts and spare >= 0 and any([head, *parts]):
        *middle, tail = parts
        kept, start = lines[: len(head)], len(head)
        for part in middle:
            windows = [lines[start + 1 + skip :][: len(part)] for skip in range(spare + 1)]
            window = max(windows, key=partial(_likeness, part))
            skip = windows.index(window)
            kept += [GAP, *window]
            start, spare = start + 1 + skip + len(part), spare - skip
        lines = [*kept, GAP, *lines[len(lines) - len(tail) :]]
    return "".join(f"{line}\n" for line in lines)


def _likeness(lines, others):
    return SequenceMatcher(None, "\n".join(lines), "\n".join(others), autojunk=False).ratio()


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or PAGES):
        before = path.read_text("utf-8")
        if (after := with_real_outputs(before)) != before:
            path.write_text(after, "utf-8")
            print(f"Rewrote {path}")
