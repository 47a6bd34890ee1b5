"""Cell results from files that other CI wrote, for `diff`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.diagnostics.locator import Locator
from orchestrator.jobs import usable_cores
from orchestrator.matrix.cells import settings_of_id
from orchestrator.results.model import DID_NOT_RUN, FAILING, CellResult, Failure, Gap, Outcome, Settings
from orchestrator.sources.files import size_of
from orchestrator.testing.cases import Case, distinct
from orchestrator.testing.failures import merged, read_failures
from orchestrator.testing.readers.any_format import read_results

_BYTES_FOR_ONE_PROCESS = 1 << 22
_MOST_PROCESSES = 4
_SEEMS_FINE = ("passed", "skipped")


def _settings(names: Sequence[str]) -> dict[str, Settings]:
    spelled = {name: settings_of_id(name) for name in names}
    if any("sanitizer" in settings for settings in spelled.values()):
        spelled = {name: settings and {"sanitizer": "none"} | settings for name, settings in spelled.items()}
    return {name: settings or {"cell": name} for name, settings in spelled.items()}


def _add_cases(result: CellResult, cases: Sequence[Case], locator: Locator) -> None:
    names, outcomes = [case.name for case in cases], [case.outcome for case in cases]
    result.tests = dict(zip(names, outcomes, strict=True))
    if len(result.tests) < len(names):
        names = distinct(names)
        result.tests = dict(zip(names, outcomes, strict=True))
    failures: list[Failure] = []
    for test, case in zip(names, cases, strict=True):
        if (not case.output and case.outcome in _SEEMS_FINE) or case.outcome == "not-built":
            continue
        found = read_failures(test, case.outcome, case.output, locator, case.reason)
        failures += found
        if found and case.outcome in _SEEMS_FINE:
            result.tests[test] = "failed"
    result.failures = merged(failures)


def _add_status(result: CellResult, has_unnamed_passes: bool) -> None:
    outcomes = set(result.tests.values())
    if "not-built" in outcomes:
        unbuilt = [test for test, outcome in result.tests.items() if outcome == "not-built"]
        failure = Failure(
            kind="compile", in_build=True, message="Test programs were not built", tests=unbuilt, own_tests=[]
        )
        result.status, result.failures = "build-failed", [*result.failures, failure]
        return
    if outcomes & FAILING:
        result.status = "failed"
    if outcomes.issubset(DID_NOT_RUN) and not has_unnamed_passes:
        result.problems = ["its files hold no test that ran"]


class _Imported(NamedTuple):
    """One cell, before the others have filled in what its files leave open."""

    result: CellResult
    unnamed: Outcome | None
    expected: Mapping[str, str]
    """The tests whose failure is expected, or may be."""


def _result(cells: Mapping[str, Sequence[Path]], locator: Locator, name: str) -> _Imported:
    paths, settings = cells[name], _settings(list(cells))[name]
    files = [read_results(path) for path in paths]
    gaps = [
        Gap(check="tests", reason=f"{path} {doubt}", remedy="Run those tests again, and keep all their results.")
        for path, file in zip(paths, files, strict=True)
        for doubt in file.contradictions
    ]
    result = CellResult(id=name, settings=settings, status="passed", gaps=gaps)
    cases = [case for file in files for case in file.cases]
    _add_cases(result, cases, locator)
    unnamed = {file.unnamed for file in files}
    result.stand_ins = {case.name: case.name for case in cases if case.is_stand_in}
    expected = {case.name: case.expected for case in cases if case.expected}
    return _Imported(result, "not-run" if "not-run" in unnamed else "passed" if "passed" in unnamed else None, expected)


def _completed(cell: _Imported, cells: Sequence[_Imported]) -> CellResult:
    result = cell.result
    expected = {test for test in cell.expected if any(other.expected.get(test) == "yes" for other in cells)}
    if expected:
        result.tests |= dict.fromkeys(expected, "passed")
        for failure in result.failures:
            failure.tests = [test for test in failure.tests if test not in expected]
        result.failures = [failure for failure in result.failures if failure.tests]
    if cell.unnamed:
        named = (test for other in cells for test in other.result.tests if test not in other.result.stand_ins)
        result.tests = dict.fromkeys(named, cell.unnamed) | result.tests
    _add_status(result, cell.unnamed == "passed")
    return result


def imported_results(cells: Mapping[str, Sequence[Path]], root: Path) -> list[CellResult]:
    """Where `root` happens to hold the sources, findings show their lines."""
    read = partial(_result, cells, Locator(root, root, root / "cells" / "any" / "build"))
    is_large = sum(size_of(path) for paths in cells.values() for path in paths) > _BYTES_FOR_ONE_PROCESS
    width = min(usable_cores(), len(cells), _MOST_PROCESSES) if is_large else 1
    imported = []
    for cell in process.in_processes(read, list(cells), width):
        # Interned, as every cell holds the same names.
        cell.result.tests = dict(zip(map(sys.intern, cell.result.tests), cell.result.tests.values(), strict=True))
        imported.append(cell)
    return [_completed(cell, imported) for cell in imported]
