"""What `prove` and Perl's other TAP harnesses print."""

from __future__ import annotations

import re
from collections.abc import Iterable

from orchestrator.testing import signals
from orchestrator.testing.cases import Case, kept_output
from orchestrator.testing.protocols.base import Protocol, Reading, Text

DUMP_VARIABLE = "PERL_TEST_HARNESS_DUMP_TAP"
"""Names a folder in which the harness keeps each program's TAP, under the program's name."""

_PROGRAM = re.compile(r"(?:\[[\d:]+\] )?(\S.*?) \.{2,} (?:ok\b.*|(skipped): .*)?$")
_SUMMARY = re.compile(r"(\S.*?) +\(Wstat: (\d+).* Failed: (\d+)\)$")
_TOTALS = re.compile(r"Files=\d+, Tests=\d+, ")


def _with_status(case: Case, wait_status: int, failed_tests: int) -> Case:
    """Returns the case with the outcome that its line in the summary gives."""
    if wait_status & 127 and (signal := signals.of_exit_code(-(wait_status & 127))):
        return case._replace(outcome="crashed", reason=signal)
    return case._replace(outcome="failed") if wait_status or failed_tests else case


class Prove(Protocol):
    """Each of its tests is a program, whose standard error comes before its line."""

    markers = (b"\nResult: ",)
    is_harness = True

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, pending = Reading(), Text()
        cases: dict[str, Case] = {}
        summarized, has_totals = "", False
        for line in lines:
            if program := _PROGRAM.match(line):
                cases[program[1]] = Case(program[1], "skipped" if program[2] else "passed", pending.condensed())
            elif (summary := _SUMMARY.match(line)) and summary[1] in cases:
                summarized = summary[1]
                cases[summarized] = _with_status(cases[summarized], int(summary[2]), int(summary[3]))
            elif summarized and line.startswith("  Parse errors: ") and cases[summarized].outcome == "passed":
                cases[summarized] = cases[summarized]._replace(outcome="failed", reason=line.strip())
            elif _TOTALS.match(line):
                has_totals = reading.finished = True
            else:
                pending.add(line)
                reading.finished &= not line.startswith("FAILED--Further testing stopped")
        reading.cases = [case._replace(output=kept_output(case.outcome, case.output)) for case in cases.values()]
        return reading if has_totals and cases else None
