"""Judges one cell before the others are seen, as its nox session must.

A test failure's kind, site and id depend on the other cells. It is left to `parity` only if some outcome of theirs
would make it known.
"""

from __future__ import annotations

import datetime
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from orchestrator.findings.completion import id_of
from orchestrator.findings.known import Baseline, Pairs, covered_by, fits, in_force, is_like, pairs_selected
from orchestrator.findings.sites import site, site_key
from orchestrator.findings.when import explain
from orchestrator.kinds import TEST_SYMPTOMS
from orchestrator.matrix.config import Known, Spec
from orchestrator.results.model import CellResult, Failure, Location, Settings
from orchestrator.results.report import Finding, Report

# One cell's outcome gives way to an earlier one in another cell, as its symptom does.
_OUTCOMES = ("timeout", "crashed", "failed", "not-run")
_MOST_CELLS_TO_ENUMERATE = 8


@dataclass(frozen=True)
class _Form:
    """What a finding is called, as far as `known` entries can tell."""

    id: str
    kind: str
    file: str
    has_site: bool = False
    """Another cell has given it one."""

    @classmethod
    def of(cls, finding: Finding) -> _Form:
        return cls(finding.id, finding.kind, finding.location.file if finding.location else "")


def _selectors(settings: Settings, most: int) -> list[Settings]:
    sizes = range(1, most + 1)
    return [dict(entries) for size in sizes for entries in itertools.combinations(settings.items(), size)]


def possible_whens(own: Settings, others: Sequence[Settings]) -> list[list[Settings]]:
    """Lists each `when` that a failure in this cell can get. In a large matrix, those of up to two selectors."""
    whens: list[list[Settings]] = [[]]
    if not others:
        return whens
    whens += [[selector] for selector in _selectors(own, len(own))]
    theirs = {tuple(each.items()): each for other in others for each in _selectors(other, 2)}
    for mine, other in itertools.product(_selectors(own, 2), theirs.values()):
        whens += [[mine, other], [other, mine]]
    if len(others) < _MOST_CELLS_TO_ENUMERATE:
        for size in range(len(others)):
            for failing in itertools.combinations(others, size):
                whens += explain([own, *failing], [other for other in others if other not in failing])[:1]
    return whens


@dataclass(frozen=True)
class Alone:
    """One cell's result, judged without those of the other cells."""

    result: CellResult
    report: Report
    """What comparing this one result gives."""
    others: Sequence[Settings]
    """The other cells of the matrix."""
    spec: Spec
    today: datetime.date
    baseline: Report | None
    sites: Callable[[], Iterable[tuple[str, ...]]]
    """The keys of all the project's lines. It is slow, and called only if all else fails."""

    def findings(self) -> list[Finding]:
        """Lists the cell's findings. Those that the other cells may yet make known count as known."""
        findings = [finding.model_copy() for finding in self.report.findings]
        for finding in findings:
            if not finding.known and self._is_left_to_parity(finding):
                finding.known = True
                finding.reasons = ["the matrix may accept it, which `parity` decides"]
        return findings

    @cached_property
    def _entries(self) -> list[Known]:
        return in_force(self.spec.known, self.today)

    @cached_property
    def _open_ids(self) -> set[str]:
        """Returns the ids under `known` that no finding of this cell has."""
        named = {entry.id.lower() for entry in self._entries if entry.id}
        return named - {finding.id for finding in self.report.findings}

    @cached_property
    def _lines_named(self) -> list[_Form]:
        """Lists the findings at the project's own lines that have one of the open ids."""
        kinds = (*TEST_SYMPTOMS, "fails-everywhere")
        forms = (_Form(id_of(kind, key), kind, key[0], has_site=True) for key in self.sites() for kind in kinds)
        return [form for form in forms if form.id in self._open_ids]

    def _kinds(self, finding: Finding) -> list[str]:
        if finding.kind == "sanitizer" or finding.kind not in TEST_SYMPTOMS:
            return [finding.kind]
        return [*TEST_SYMPTOMS[: TEST_SYMPTOMS.index(finding.kind) + 1], "fails-everywhere"]

    def _forms(self, finding: Finding, failures: Sequence[Failure]) -> Iterator[_Form]:
        """Yields the forms that the finding can take without another cell's site."""
        file = _Form.of(finding).file
        keys = {site_key(failure) for failure in failures if site(failure)}
        # An assertion or a sanitizer in another cell would bring a site.
        kinds = [kind for kind in self._kinds(finding) if keys or kind not in ("assertion", "sanitizer")]
        yield from (_Form("", kind, file) for kind in kinds)
        if keys:
            yield from (_Form(id_of(kind, key), kind, file, has_site=True) for kind in kinds for key in keys)
        elif self._open_ids:
            yield from self._forms_without_site(finding, kinds)

    def _forms_without_site(self, finding: Finding, kinds: Sequence[str]) -> Iterator[_Form]:
        """Yields the forms with one of the open ids. Without a site, an id comes from the outcome and the `when`."""
        file = _Form.of(finding).file
        whens = possible_whens(self.result.settings, self.others)
        own = {self.result.tests.get(test) for test in finding.tests}
        mildest = max((index for index, outcome in enumerate(_OUTCOMES) if outcome in own), default=-1)
        for kind, outcome, when in itertools.product(kinds, _OUTCOMES[: mildest + 1], whens):
            if (name := id_of(kind, (), outcome, when)) in self._open_ids:
                yield _Form(name, kind, file)

    def _covered_as(self, finding: Finding, forms: Iterable[_Form]) -> Pairs:
        settings: Mapping[str, Settings] = {self.result.id: self.result.settings}
        covered: Pairs = set()
        for form in forms:
            other = finding.model_copy()
            other.id = form.id
            other.kind = form.kind
            other.location = Location(file=form.file) if form.file else None
            other.cause = "" if form.has_site else finding.cause
            covered.update(*covered_by(self._entries, other, settings))
        return covered

    def _named_elsewhere(self, finding: Finding, movable: set[str]) -> Pairs:
        """Returns the pairs that an entry names by test, though only another cell can show that the rest matches."""
        settings = {self.result.id: self.result.settings}
        covered: Pairs = set()
        for entry in self._entries:
            if entry.gap or not entry.test:
                continue
            if entry.kind in (None, *self._kinds(finding)):
                named = pairs_selected(entry.when, entry.test, finding, settings)
                covered |= {(cell, test) for cell, test in named if test in movable}
            # Another cell may list the tests that a stand-in stands for.
            may_be_unlisted = self.result.stand_ins and not any(is_like(test, entry.test) for test in self.result.tests)
            if may_be_unlisted and fits(entry, finding):
                any_test = pairs_selected(entry.when, None, finding, settings)
                covered |= {(cell, test) for cell, test in any_test if self._may_stand_for(test, entry.test)}
        return covered

    def _may_stand_for(self, name: str, glob: str) -> bool:
        """Returns whether a glob may cover all tests of a stand-in. A module's tests start with its name."""
        if name not in self.result.stand_ins or "*" not in glob:
            return False
        start = glob.partition("*")[0]
        return not name.endswith(".py") or name.startswith(start) or start.startswith(name)

    def _stand_ins_in_baseline(self, finding: Finding) -> Pairs:
        """Returns the pairs of stand-ins whose tests the baseline names, and which this cell cannot list."""
        if self.baseline is None:
            return set()
        cell = self.result.id
        for old in self.baseline.findings:
            if old.cause == finding.cause and set(old.affected.get(cell, [])) - self.result.tests.keys():
                return {(cell, test) for test in finding.tests if test in self.result.stand_ins}
        return set()

    def _is_left_to_parity(self, finding: Finding) -> bool:
        if not self.others or finding.severity != "error":
            return False
        tests = set(finding.tests)
        failures = [each for each in self.result.failures if not each.in_build and tests.intersection(each.tests)]
        covered = Baseline(self.baseline).covers(finding) | self._stand_ins_in_baseline(finding)
        covered |= self._covered_as(finding, [_Form.of(finding)])
        if finding.kind not in TEST_SYMPTOMS or not failures:
            return finding.pairs() <= covered | self._named_elsewhere(finding, set())
        if finding.kind != "sanitizer" and self.spec.severity.get("fails-everywhere", "error") != "error":
            return True
        return not self._never_covered(finding, failures, covered)

    def _never_covered(self, finding: Finding, failures: Sequence[Failure], covered: Pairs) -> Pairs:
        """Returns a test failure's pairs, besides those `covered`, that no outcome of other cells makes known."""
        # A test that did not announce its own line takes the line where it stops in another cell.
        firm = [each for each in failures if each.exact and each.kind in ("assertion", "sanitizer")]
        movable = set(finding.tests).difference(*(each.tests for each in firm))
        own = [each for each in failures if each.location == finding.location]
        missing = finding.pairs() - covered
        missing -= self._covered_as(finding, self._forms(finding, own)) | self._named_elsewhere(finding, movable)
        if missing and self._open_ids and all(test in movable for _, test in missing):
            missing -= self._covered_as(finding, self._lines_named)
        return missing
