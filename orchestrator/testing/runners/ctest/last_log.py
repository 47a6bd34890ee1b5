"""Reads LastTest.log, which ctest leaves in the build tree."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from orchestrator.diagnostics.logs import condense, search
from orchestrator.diagnostics.messages import SANITIZER_MARKERS

_HEADING = re.compile(rb"\n(\d+)/\d+ Testing: .*\n\1/\d+ Test: (.*)\n")
_FAIL_REASON = re.compile(r'^Test Fail Reason:\n(.*?)\n"[^\n]*" end time: ', re.MULTILINE | re.DOTALL)


class Logged(NamedTuple):
    """What the log holds on one test."""

    output: str
    reason: str
    """Why ctest failed it, if not for its exit status."""


class _Heading(NamedTuple):
    offset: int
    number: int
    name: str


@dataclass(frozen=True)
class Section:
    """One test's part of LastTest.log, the only place with its whole output."""

    log: Path
    start: int
    end: int
    has_sanitizer_report: bool

    def read(self) -> Logged:
        text = condense(self.log, self.start, self.end).partition(f"\nOutput:\n{'-' * 58}\n")[2]
        output, end, closing = text.rpartition("<end of output>")
        found = _FAIL_REASON.search(closing)
        # ctest ends each expression with a line feed of its own.
        reason = found[1].replace("\n]", "]").replace("\n", "\\n") if found else ""
        return Logged(output if end else text, reason)


def sections(log: Path, any_failed: bool) -> dict[str, list[Section]]:
    """By test name, in the order of declaration. Empty if there is nothing in the log to read."""
    if not log.exists():
        return {}
    reports = array("q", (offset for offset, _ in search(log, SANITIZER_MARKERS)))
    if not (reports or any_failed):
        return {}
    headings = [_Heading(at, int(found[1]), found[2].decode(errors="replace")) for at, found in search(log, _HEADING)]
    ends = [heading.offset for heading in headings[1:]] + [log.stat().st_size]
    # With --repeat a test has several sections, and the last one counts.
    last = {heading.number: index for index, heading in enumerate(headings)}
    found = defaultdict(list)
    for number in sorted(last):
        heading, end = headings[last[number]], ends[last[number]]
        has_report = bisect_left(reports, heading.offset) < bisect_left(reports, end)
        found[heading.name].append(Section(log, heading.offset, end, has_report))
    return found
