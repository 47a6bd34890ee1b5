"""What Automake's test harnesses print, and the logs that the parallel one writes."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from orchestrator.results.model import Outcome
from orchestrator.sources.files import read_text, size_of
from orchestrator.testing import signals
from orchestrator.testing.cases import Case
from orchestrator.testing.protocols.base import Protocol, Reading, Text
from orchestrator.testing.transcripts import Transcript

# The worst first.
_OUTCOMES: dict[str, Outcome] = {
    "ERROR": "failed",
    "FAIL": "failed",
    "XPASS": "failed",
    "XFAIL": "passed",
    "PASS": "passed",
    "SKIP": "skipped",
}
_WORDS = "|".join(_OUTCOMES)
_RESULT = re.compile(rf"({_WORDS}): (\S+)( \d+(?: .*)?| - .*)?$")
_LAST_LINE = re.compile(rf"(?:{_WORDS}) (.+) \(exit status: (\d+)\)$")
_TOTAL = re.compile(r"# TOTAL: +(\d+)$")
_SERIAL_SUMMARY = re.compile(
    r"(?:All \d+ tests|1 test) (?:passed|behaved as expected)|\d+ of \d+ tests? (?:failed|did not)"
)
_CONTENTS = ".. contents:: :depth: 2"
_UNEXPECTED_PASS = "it passes although it is in XFAIL_TESTS"


def _case(name: str, word: str, output: Text, status: int = 0) -> Case:
    signal = signals.of_exit_code(status) if _OUTCOMES[word] == "failed" and status > 128 else ""
    case = output.as_case(name, "crashed" if signal else _OUTCOMES[word])
    return case._replace(reason=_UNEXPECTED_PASS if word == "XPASS" else signal, killed=signal == "SIGKILL")


class Logged(NamedTuple):
    """One test of the parallel harness, from its `.trs` and `.log` files."""

    case: Case
    """Named as its Makefile lists it."""
    log: Path
    is_expected_failure: bool


def read_logged(trs: Path) -> Logged | None:
    words = re.findall(r"^\s*:test-result:\s*(\w+)", read_text(trs), re.MULTILINE)
    log = trs.with_suffix(".log")
    if not (log.is_file() and (word := next((word for word in _OUTCOMES if word in words), None))):
        return None
    name, status, output = trs.stem, 0, Text()
    # The driver's own lines come last. They have the test's name with its extension.
    for line in Transcript(log, max(0, size_of(log) - 8192)).lines():
        if (last := _LAST_LINE.search(line)) and Path(last[1]).name.startswith(trs.stem):
            name, status = last[1], int(last[2])
        elif (result := _RESULT.match(line)) and Path(result[2]).name.startswith(trs.stem):
            name = result[2]
            if exited := re.search(r" - exited with status (\d+)", line):
                status = int(exited[1])
    output.add(Transcript(log).condensed())
    return Logged(_case(name, word, output, status), log, words == ["XFAIL"])


def read_suite_log(lines: Iterable[str]) -> Reading | None:
    """A test-suite.log. It has a section for each test that did not pass, and only counts the others."""
    reading, output = Reading(finished=True), Text()
    heading: re.Match[str] | None = None
    previous, status = "", 0
    for line in lines:
        if reading.total is None and (total := _TOTAL.match(line)):
            reading.total = int(total[1])
        if (new := _RESULT.match(previous)) and line.strip() == "=" * len(previous.strip()):
            if heading:
                reading.cases.append(_case(heading[2], heading[1], output, status))
            heading, output, status, line = new, Text(), 0, ""
        else:
            output.add(previous)
        if last := _LAST_LINE.search(line):
            status = int(last[2])
        previous = line
    output.add(previous)
    if heading:
        reading.cases.append(_case(heading[2], heading[1], output, status))
    return None if reading.total is None else reading


class Automake(Protocol):
    """The console of `make check`. With the serial harness, a test's output comes before its line."""

    markers = (b"PASS: ", b"FAIL: ")
    is_harness = True

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, pending = Reading(), Text()
        is_automake = is_quoting_logs = False
        for line in lines:
            is_quoting_logs = line.startswith(_CONTENTS) or (is_quoting_logs and "Testsuite summary" not in line)
            if not is_quoting_logs and (result := _RESULT.match(line)):
                reading.cases.append(_case(result[2], result[1], pending))
                reading.finished = False
                continue
            pending.add(line)
            if line.startswith("Testsuite summary for ") or _SERIAL_SUMMARY.match(line):
                is_automake = reading.finished = True
        reading.rest = pending.condensed()
        return reading if is_automake and reading.cases else None
