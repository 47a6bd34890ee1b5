"""doctest's console output, listing and filter."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from orchestrator.results.model import Outcome
from orchestrator.testing.cases import kept_output
from orchestrator.testing.protocols.base import Protocol, Reading, Text, without_options

_SUMMARY = re.compile(r"\[doctest\] test cases: +(\d+) \|")
_HEADING = re.compile(r"TEST CASE:  (.*)|(  Scenario: .*)")
_ERROR = re.compile(r"\S.*[:(]\d+\)?: (?:FATAL )?ERROR: ")
_VERDICT = re.compile(r".*[Mm]arking it as (not )?failed!?$")
_RULE = "=" * 79


def _spellings(*names: str) -> tuple[str, ...]:
    """Returns each way in which these options may start."""
    return tuple(f"{dash}{prefix}{name}=" for dash in ("-", "--") for prefix in ("", "dt-") for name in names)


_FILTERS, _ABORTS = _spellings("tc", "test-case"), _spellings("aa", "abort-after")
_REPORTS = _spellings("r", "reporters", "o", "out")
"""Later starts go without these, so that the report of the whole run stays as it is."""


class _Reader:
    """Reads the console line by line."""

    def __init__(self) -> None:
        self.reading, self.rest = Reading(total=0), Text()
        self.is_doctest = False
        self._name = ""
        self._outcome: Outcome | None = None
        self._error = Text()

    def read(self, line: str) -> None:
        if self._outcome:
            self._error.add(line)
            if not line.strip():
                self.reading.cases.append(self._error.as_case(self._name, self._outcome))
                self._outcome = None
        elif heading := _HEADING.match(line):
            self._name = heading[1] or heading[2]
        elif self._name and _ERROR.match(line):
            self._outcome = "crashed" if ": test case CRASHED: " in line else "failed"
            self._error.add(line)
        elif self._name and (verdict := _VERDICT.match(line)):
            self._read_verdict(line, is_failed=not verdict[1])
        elif summary := _SUMMARY.match(line):
            self.reading.total = (self.reading.total or 0) + int(summary[1])
            self.is_doctest = self.reading.finished = True
        elif line.startswith("[doctest] doctest version is "):
            self.is_doctest, self.reading.finished = True, False
        else:
            self.rest.add(line)

    def _read_verdict(self, line: str, is_failed: bool) -> None:
        """Applies the line with which `may_fail` or `should_fail` overrules the checks of a test."""
        cases = self.reading.cases
        if is_failed:
            cases.append(self._error.as_case(self._name, "failed")._replace(reason=line.strip()))
        else:
            cases[:] = [case for case in cases if case.name != self._name or case.outcome == "crashed"]


class Doctest(Protocol):
    """It names only the tests in which something went wrong."""

    markers = (b"[doctest] ",)
    signatures = (b"[doctest] ",)

    def read(self, lines: Iterable[str]) -> Reading | None:
        reader = _Reader()
        for line in lines:
            reader.read(line)
        reading = reader.reading
        reading.rest = reader.rest.condensed()
        if crash := next((case for case in reading.cases if case.outcome == "crashed"), None):
            reading.cases.remove(crash)
            # Its own output is buffered, so the message of an assertion may stand anywhere.
            reading.cases.append(crash._replace(output=kept_output("crashed", reading.rest + crash.output)))
            reading.finished = False
        return reading if reader.is_doctest else None

    def listings(self, args: Sequence[str]) -> list[list[str]]:
        return [[*without_options(args, *_REPORTS), "--dt-list-test-cases"]]

    def read_listing(self, text: str, args: Sequence[str]) -> list[str]:
        parts = text.split(f"{_RULE}\n")
        return parts[-2].splitlines() if len(parts) >= 3 else []

    def select(self, args: Sequence[str], names: Sequence[str]) -> list[str] | None:
        # Old versions have no escape for a comma.
        patterns = ",".join(re.sub(r"[,\\*]", "?", name) for name in names)
        return [*without_options(args, *_FILTERS, *_REPORTS), "--dt-case-sensitive=1", f"--dt-test-case={patterns}"]

    def skips_after_failure(self, args: Sequence[str], env: Mapping[str, str], ask: Callable[[list[str]], str]) -> bool:
        return any(word.startswith(_ABORTS) for word in args)
