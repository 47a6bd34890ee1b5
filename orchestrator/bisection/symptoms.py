"""Tells whether a failure in another commit, or in a mixed build, is the one that is being looked for."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.findings.sites import title
from orchestrator.kinds import kind_named
from orchestrator.results.model import Failure
from orchestrator.results.report import Finding

# These print their own site, so they are known again in any test.
ANNOUNCED = ("assertion", "sanitizer")


def _steady(kind: str, text: str) -> str:
    """Sizes and addresses vary between runs, but the numbers in an assertion are code."""
    return re.sub(r"\s" if kind == "assertion" else r"0x[0-9a-fA-F]+|\d+|\s", "", text)


def _sums_up_tests(finding: Finding) -> bool:
    """Returns whether a finding says how often tests fail, as `flaky` does, and not in which way."""
    kind = kind_named(finding.kind)
    return kind.origin == "tests" and kind.precedence is None


@dataclass(frozen=True)
class Symptom:
    """The traits of a failure that tend to outlast changes to the code."""

    kind: str
    text: str = ""
    file: str = ""
    anchor: str = ""
    symbol: str = ""
    test: str = ""
    outcome: str = ""

    @classmethod
    def of(cls, failure: Failure, test: str = "", outcome: str = "") -> Symptom:
        file = failure.location.file if failure.location else ""
        anchor = failure.excerpt.anchor if failure.excerpt else ""
        return cls(failure.kind, _steady(failure.kind, title(failure)), file, anchor, failure.symbol, test, outcome)

    def is_like(self, other: Symptom) -> bool:
        """Returns whether two symptoms are one fault. The file, the line or the message may change, but not all."""
        if self.kind != other.kind:
            return False
        if self.symbol or other.symbol:
            return self.symbol == other.symbol
        if self.kind not in ANNOUNCED and (self.test, self.outcome) != (other.test, other.outcome):
            return False
        if not (self.file and other.file):
            return self.text == other.text or (bool(self.test) and self.kind not in ANNOUNCED)
        traits = (self.file, other.file), (self.anchor, other.anchor), (self.text, other.text)
        return sum(bool(mine) and mine == theirs for mine, theirs in traits) >= 2

    def fits(self, finding: Finding) -> bool:
        """Returns whether this can be the finding's symptom.

        It is looser than `is_like`: a finding shows the best of its cells' symptoms, and its site may be from gdb.
        """
        if self.test and (self.kind not in ANNOUNCED or _sums_up_tests(finding)):
            return True
        anchor = finding.excerpt.anchor if finding.excerpt else None
        same_line = bool(finding.location and (self.file, self.anchor) == (finding.location.file, anchor))
        elsewhere = bool(anchor and self.anchor) and not (self.symbol or same_line)
        if self.test and any(f"stops at {self.file}:" in line for line in finding.details):
            return True
        return same_line or (self.text == _steady(self.kind, finding.title) and not elsewhere)
