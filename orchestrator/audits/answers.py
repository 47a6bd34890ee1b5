"""Tells a tool's answer from its failure to give one."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator import process
from orchestrator.building.failures import machine_trouble
from orchestrator.errors import NoVerdictError
from orchestrator.results.model import Gap

RUN_AGAIN = "Run again. If it happens again, repair the tool or give it more memory (a lower -j)."

_CRASH = re.compile(r"internal compiler error: |PLEASE submit a bug report|unable to execute command: ")
_ERROR = re.compile(r"\b(?:error|fatal)\b(?: #[\w-]+)? *:", re.IGNORECASE)
_ERROR_IN_CODE = re.compile(r"(?::\d+|\(\d+\)): (?:fatal |catastrophic )?error\b", re.IGNORECASE)
_COLOR = re.compile(r"\x1b\[[\d;]*[mK]")


class NotCheckedError(Exception):
    """A question got no answer. The text completes "not checked, because ..."."""

    def __init__(self, reason: str, remedy: str = RUN_AGAIN, *, blocks: bool = True) -> None:
        super().__init__(reason)
        self.remedy, self.blocks = remedy, blocks

    def gap(self, check: str) -> Gap:
        return Gap(check=check, reason=str(self), remedy=self.remedy, blocks=self.blocks)


def breakdown(program: str | Path, step: process.Step) -> str | None:
    """Why a tool did not get to its end, if it did not."""
    name = Path(program).name
    if step.ok:
        return None
    if step.timed_out:
        return f"{name} took too long"
    if step.exit_code == process.CANNOT_START:
        return f"{name} could not be started"
    if trouble := machine_trouble(step.err, step):
        return trouble
    if step.exit_code < 0 or _CRASH.search(step.err):
        return f"{name} crashed"
    return None


def require_end(program: str | Path, step: process.Step) -> process.Step:
    """The step, if the tool got to its end. For commands that have no report to put a gap in."""
    if reason := breakdown(program, step):
        raise NoVerdictError(f"a query got no answer, because {reason}. {RUN_AGAIN}")
    return step


def has_error(output: str) -> bool:
    """Whether a compiler said why it failed."""
    return bool(_ERROR.search(_COLOR.sub("", output)))


def has_error_in_code(output: str) -> bool:
    """Whether a compiler blamed a line."""
    return bool(_ERROR_IN_CODE.search(_COLOR.sub("", output)))


def first_error_line(output: str) -> str:
    lines = _COLOR.sub("", output).strip().splitlines() or ["it printed nothing"]
    return next(filter(_ERROR.search, lines), lines[0])


def take_output(program: str | Path, path: Path) -> str:
    """Reads and removes the text that a tool was told to write. Unlike a stream, a file passes through no wrapper."""
    try:
        text = path.read_text(encoding="utf-8", errors="replace")
    except FileNotFoundError:
        text = ""
    path.unlink(missing_ok=True)
    if not text.rstrip("\0").endswith("\n"):
        raise NotCheckedError(f"the output of {Path(program).name} is missing or cut short")
    return text
