"""Tells a tool's answer from its failure to give one."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator import owned
from orchestrator.building.failures import RUN_AGAIN
from orchestrator.results.model import Gap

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
    owned.remove(path)
    if not text.rstrip("\0").endswith("\n"):
        raise NotCheckedError(f"the output of {Path(program).name} is missing or cut short")
    return text
