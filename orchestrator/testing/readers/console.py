"""Reads TAP, Automake's logs and the console output of test frameworks, as made elsewhere."""

from __future__ import annotations

from pathlib import Path

from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING
from orchestrator.testing import protocols
from orchestrator.testing.cases import Case, Results, joined
from orchestrator.testing.protocols.automake import read_suite_log
from orchestrator.testing.transcripts import Transcript


def _count(path: Path, *words: str) -> int:
    """Returns how many tests the head of a test-suite.log counts under these words."""
    starts = tuple(f"# {word}:" for word in words)
    numbers = (line.split()[-1] for line in Transcript(path, 0, 4096).lines() if line.startswith(starts))
    return sum(int(number) for number in numbers if number.isdigit())


def read_automake_log(path: Path) -> Results:
    reading = read_suite_log(Transcript(path).lines())
    if not reading:
        raise UserError(f"{path} is not a test-suite.log of Automake's.")
    if _count(path, "FAIL", "ERROR", "XPASS") and not any(case.outcome in FAILING for case in reading.cases):
        raise UserError(f"{path} is truncated: it counts failed tests, and shows none.")
    return Results(reading.cases, [], "passed" if _count(path, "PASS") else None)


def read_console(path: Path) -> Results | None:
    """Returns the tests in a console log. None unless the file follows a protocol that names the tests which pass."""
    found = protocols.read_tests(Transcript(path))
    if not found or (reading := found[1]).total is not None:
        return None
    cases = joined(reading.cases)
    has_culprit = any(case.outcome == "crashed" for case in cases[-1:])
    has_failed = bool(reading.fault) or (not reading.finished and says_more(reading.rest, [], ("assertion",)))
    if (has_failed and not has_culprit) or says_more(reading.rest, []):
        cases.append(Case("the program", "failed", reading.rest, reason=reading.fault, is_stand_in=True))
    elif not (reading.finished or has_culprit):
        return Results(cases, ["ends before its last test"], "not-run")
    return Results(cases, [], None if reading.finished else "not-run")
