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
from orchestrator.diagnostics.messages import ANY_REPORT_MARKER
from orchestrator.testing.transcripts import Transcript

_HEADING = re.compile(rb"\n(\d+)/\d+ Testing: .*\n\1/\d+ Test: (.*)\n")
_OPENING = f"\nOutput:\n{'-' * 58}\n"
_AROUND_OUTPUT = 1 << 16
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
    has_report: bool

    def transcript(self) -> Transcript:
        """The test's output, without ctest's lines around it."""
        with self.log.open("rb") as stream:
            stream.seek(self.start)
            head = stream.read(min(_AROUND_OUTPUT, self.end - self.start))
            tail_start = stream.seek(max(self.start, self.end - _AROUND_OUTPUT))
            end = stream.read(self.end - tail_start).rfind(b"<end of output>")
        before, opening, _ = head.partition(_OPENING.encode())
        start = self.start + (len(before + opening) if opening else 0)
        return Transcript(self.log, start, max(start, tail_start + end) if end >= 0 else self.end)

    def read(self) -> Logged:
        text = condense(self.log, self.start, self.end).partition(_OPENING)[2]
        output, end, closing = text.rpartition("<end of output>")
        found = _FAIL_REASON.search(closing)
        # ctest ends each expression with a line feed of its own.
        reason = found[1].replace("\n]", "]").replace("\n", "\\n") if found else ""
        return Logged(output if end else text, reason)


def sections(log: Path) -> dict[str, list[Section]]:
    """By test name, in the order of declaration."""
    if not log.exists():
        return {}
    reports = array("q", (offset for offset, _ in search(log, ANY_REPORT_MARKER)))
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
