"""Resolves a finding's id or a test's name to the finding, the tests and the cells to bisect."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from orchestrator.errors import UserError, nearest
from orchestrator.kinds import KINDS, kind_named
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.results.model import FAILING, CellResult, Outcome
from orchestrator.results.report import Finding, Report

MOST_TESTS = 20
# Objects that differ in these mix least well. The build type follows from the rest, so it only breaks ties.
_DISTANCES = {"abi_checks": 8.0, "sanitizer": 4.0, "compiler": 3.0, "build_type": 0.1}


def last_report(project: Project) -> Report:
    path = project.out.path / "report.json"
    if not path.exists():
        raise UserError(f"there is no {path}. Bisecting starts from the report of `buildparity run`.")
    return files.read_record(path, Report)


def distance(one: Cell, other: Cell) -> float:
    """Scores how much two cells' settings differ."""
    differing = (name for name, value in one.settings.items() if other.settings.get(name) != value)
    return sum(_DISTANCES.get(name, 1.0) for name in differing) + (0 if one.base_type == other.base_type else 0.5)


def _comes_from_tests(finding: Finding) -> bool:
    return kind_named(finding.kind).origin == "tests" or finding.kind == "output"


def _find_test(name: str, findings: Sequence[Finding]) -> tuple[Finding, str] | None:
    """Returns the finding that has a test of this name, with the test's whole name. An exact match wins."""
    # A test that ran and failed goes before one that was not built.
    ordered = sorted(findings, key=lambda finding: not _comes_from_tests(finding))
    tests = [(finding, test) for finding in ordered for test in finding.tests]
    exact = next(((finding, test) for finding, test in tests if test == name), None)
    return exact or next(((finding, test) for finding, test in tests if name in finding.names_of(test)), None)


@dataclass(frozen=True)
class CellPair:
    """A cell in which a test fails, and one in which it may pass."""

    passing: Cell
    failing: Cell
    test: str


@dataclass(frozen=True)
class BisectTarget:
    """The finding that is bisected, with the report that it is from."""

    project: Project
    report: Report
    finding: Finding
    test: str | None = None
    """Set if the user named one test of the finding."""

    @classmethod
    def about(cls, name: str, project: Project, report: Report) -> BisectTarget:
        """Returns the target that a finding's id or a test's name stands for, or raises `UserError`."""
        usable = [finding for finding in report.findings if kind_named(finding.kind).can_bisect]
        if finding := next((finding for finding in report.findings if finding.id == name), None):
            if finding not in usable:
                taken = ", ".join(kind for kind in KINDS if KINDS[kind].can_bisect)
                raise UserError(f"{name} is of kind `{finding.kind}`, and bisect takes these: {taken}.")
            return cls(project, report, finding)
        if found := _find_test(name, usable):
            return cls(project, report, *found)
        if any(name in cell.tests for cell in report.cells):
            raise UserError(f"the test '{name}' does not fail in the last report.")
        choices = [choice for finding in usable for choice in (finding.id, *finding.tests)]
        raise UserError(f"the last report has no finding or failing test '{name}'. {nearest(name, choices)}")

    @cached_property
    def stored(self) -> dict[str, CellResult]:
        """Returns the cells' last complete results. They may be outdated, so they only guide choices."""
        results = {}
        for cell in self.project.cells:
            with suppress(UserError):
                results[cell.id] = files.read_record(self.project.out.result_file(cell.id), CellResult)
        return results

    def outcome(self, cell: Cell, test: str) -> Outcome | None:
        reported = next((summary.tests for summary in self.report.cells if summary.id == cell.id), {})
        return reported.get(test) or (self.stored[cell.id].tests.get(test) if cell.id in self.stored else None)

    def tests_in(self, cell: Cell) -> list[str]:
        """Lists the tests to run. It is empty where the finding comes from the build or an audit."""
        affected = [self.test] if self.test else self.finding.affected.get(cell.id, [])
        ran = [test for test in affected if self.outcome(cell, test) != "not-built"]
        ran.sort(key=lambda test: self.outcome(cell, test) == "not-run")
        return ran[:MOST_TESTS] if _comes_from_tests(self.finding) else []

    def failing_cells(self) -> list[Cell]:
        """Lists the failing cells: first those with the finding's own symptom, then by how quickly they build."""
        finding = self.finding

        def rank(cell: Cell) -> tuple[bool, ...]:
            failures = self.stored[cell.id].failures if cell.id in self.stored else []
            shown = any((failure.kind, failure.location) == (finding.kind, finding.location) for failure in failures)
            return (
                bool(failures) and not shown,
                finding.kind == "assertion" and cell.settings["asserts"] == "off",
                finding.kind == "assertion" and cell.settings.get("abi_checks") == "off",
                (finding.kind == "sanitizer") != bool(cell.sanitizer),
                cell.settings["optimized"] == "on",
            )

        cells = [cell for cell in self.project.cells if cell.id in finding.failing]
        cells = [cell for cell in cells if not self.test or self.test in finding.affected.get(cell.id, ())]
        if not cells:
            raise UserError(f"the matrix has none of the cells in which {finding.id} fails. Run `buildparity run`.")
        return sorted(cells, key=rank)

    def pairs(self) -> list[CellPair]:
        """Lists pairs of a passing and a failing cell, closest first. Those that lack a passing run come last."""
        pairs = [
            CellPair(cell, failing, test)
            for failing in self.failing_cells()
            for test in self.tests_in(failing)[:1]
            for cell in self.project.cells
            if self.outcome(cell, test) not in (*FAILING, "flaky", "skipped", "not-built")
            and (self.finding.kind != "output" or cell.id in self.finding.passing)
        ]
        return sorted(
            pairs,
            key=lambda pair: (
                self.outcome(pair.passing, pair.test) is None,
                distance(pair.passing, pair.failing),
                self._flags_apart(pair.passing, pair.failing),
            ),
        )

    def _flags_apart(self, *cells: Cell) -> int:
        """Counts the compile flags that only one of two cells has."""
        one, other = (set(self.stored[cell.id].flags if cell.id in self.stored else ()) for cell in cells)
        return len(one ^ other)
