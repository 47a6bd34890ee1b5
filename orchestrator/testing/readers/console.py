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


def read_automake_log(path: Path) -> Results:
    reading = read_suite_log(Transcript(path).lines())
    if not reading:
        raise UserError(f"{path} is not a test-suite.log of Automake's.")
    counted = (
        line.split()[-1]
        for line in Transcript(path, 0, 4096).lines()
        if line.startswith(("# FAIL:", "# ERROR:", "# XPASS:"))
    )
    if sum(int(number) for number in counted if number.isdigit()) and not any(
        case.outcome in FAILING for case in reading.cases
    ):
        raise UserError(f"{path} is truncated: it counts failed tests, and shows none.")
    return Results(reading.cases, [], "passed" if reading.total else None)


def read_console(path: Path) -> Results | None:
    """None unless the file follows a protocol that names the tests which pass."""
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
