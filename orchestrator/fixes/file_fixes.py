"""The state of one file's fixes, from the findings to those that are verified."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from orchestrator.errors import NotCheckedError
from orchestrator.fixes.candidates import line_of
from orchestrator.fixes.compilations import Compilation
from orchestrator.fixes.proposal import Proposal, Subject
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.results.report import Finding

RELIES = "its work relies on that of the assert in line {}, which cannot be moved"


@dataclass
class FileFixes:
    """One file on its way. Each finding, by its id, ends up either among `proposals` or among `skipped`."""

    source: Source
    findings: Sequence[Finding]
    compilations: Sequence[Compilation] = ()
    subject: Subject | None = None
    proposals: dict[str, Proposal] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)

    lines: dict[str, list[int]] = field(default_factory=dict)
    """For a side effect: its own line, and those of the asserts that are no findings and move with it."""
    relies_on: dict[str, list[int]] = field(default_factory=dict)
    """For a side effect: the lines of the others without whose fixes it gets none."""

    def open(self, *kinds: str) -> list[Finding]:
        return [each for each in self.findings if each.id not in self.skipped and (each.kind in kinds or not kinds)]

    def skip(self, findings: Sequence[Finding], reason: str) -> None:
        for finding in findings:
            self.skipped[finding.id] = reason
            self.proposals.pop(finding.id, None)
        for line in (line_of(each) for each in findings if each.kind == "side-effect"):
            self.skip([each for each in self.open() if line in self.relies_on.get(each.id, ())], RELIES.format(line))

    @contextmanager
    def skipping(self, findings: Sequence[Finding]) -> Iterator[None]:
        """Skips these findings if the block finds that they have no fix, or cannot tell."""
        try:
            yield
        except (NoFixError, NotCheckedError) as error:
            self.skip(findings, str(error))

    def add(self, finding: Finding, proposal: Proposal) -> None:
        """Adds a proposal, or raises if it overlaps with another."""
        self.source.edited(edit for each in [*self.proposals.values(), proposal] for edit in each.edits)
        self.proposals[finding.id] = proposal

    @property
    def edited(self) -> bytes:
        return self.source.edited(edit for each in self.proposals.values() for edit in each.edits)
