"""doctest's console output, listing and filter."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from orchestrator.results.model import Outcome
from orchestrator.testing.cases import kept_output
from orchestrator.testing.protocols.base import Protocol, Reading, Text, without_options

_SUMMARY = re.compile(r"\[doctest\] test cases: +(\d+) \|")
_HEADING = re.compile(r"TEST CASE:  (.*)|(  Scenario: .*)")
_ERROR = re.compile(r"\S.*[:(]\d+\)?: (?:FATAL )?ERROR: ")
_VERDICT = re.compile(r".*[Mm]arking it as (not )?failed!?$")
_RULE = "=" * 79
_FILTERS = tuple(
    f"{dash}{prefix}{name}=" for dash in ("-", "--") for prefix in ("", "dt-") for name in ("tc", "test-case")
)


class Doctest(Protocol):
    """It names only the tests in which something went wrong."""

    markers = (b"[doctest] ",)
    signatures = (b"[doctest] ",)

    def read(self, lines: Iterable[str]) -> Reading | None:
        reading, error, rest = Reading(total=0), Text(), Text()
        name, is_doctest = "", False
        outcome: Outcome | None = None
        for line in lines:
            if outcome:
                error.add(line)
                if not line.strip():
                    reading.cases.append(error.as_case(name, outcome))
                    outcome = None
            elif heading := _HEADING.match(line):
                name = heading[1] or heading[2]
            elif name and _ERROR.match(line):
                outcome = "crashed" if ": test case CRASHED: " in line else "failed"
                error.add(line)
            elif name and (verdict := _VERDICT.match(line)):
                if verdict[1]:
                    reading.cases = [case for case in reading.cases if case.name != name or case.outcome == "crashed"]
                else:
                    reading.cases.append(error.as_case(name, "failed")._replace(reason=line.strip()))
            elif summary := _SUMMARY.match(line):
                reading.total = (reading.total or 0) + int(summary[1])
                is_doctest = reading.finished = True
            elif line.startswith("[doctest] doctest version is "):
                is_doctest, reading.finished = True, False
            else:
                rest.add(line)
        reading.rest = rest.condensed()
        if crash := next((case for case in reading.cases if case.outcome == "crashed"), None):
            reading.cases.remove(crash)
            # Its own output is buffered, so the message of an assertion may stand anywhere.
            reading.cases.append(crash._replace(output=kept_output("crashed", reading.rest + crash.output)))
            reading.finished = False
        return reading if is_doctest else None

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        return [[*args, "--dt-list-test-cases"]]

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        parts = text.split(f"{_RULE}\n")
        return parts[-2].splitlines() if len(parts) >= 3 else []

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        # Old versions have no escape for a comma.
        patterns = ",".join(re.sub(r"[,\\*]", "?", name) for name in names)
        return [*without_options(args, *_FILTERS), "--dt-case-sensitive=1", f"--dt-test-case={patterns}"]
