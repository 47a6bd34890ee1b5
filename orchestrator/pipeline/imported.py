"""Cell results from files that other CI wrote, for `diff`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from orchestrator import process
from orchestrator.diagnostics.locator import Locator
from orchestrator.jobs import usable_cores
from orchestrator.matrix.cells import settings_of_id
from orchestrator.results.model import DID_NOT_RUN, FAILING, CellResult, Failure, Gap, Settings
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


def _add_status(result: CellResult) -> None:
    outcomes = set(result.tests.values())
    if "not-built" in outcomes:
        unbuilt = [test for test, outcome in result.tests.items() if outcome == "not-built"]
        failure = Failure(kind="compile", in_build=True, message="Test programs were not built", tests=unbuilt)
        result.status, result.failures = "build-failed", [*result.failures, failure]
        return
    if outcomes & FAILING:
        result.status = "failed"
    if outcomes.issubset(DID_NOT_RUN):
        result.problems = ["its files hold no test that ran"]


def _result(cells: Mapping[str, Sequence[Path]], locator: Locator, name: str) -> CellResult:
    paths, settings = cells[name], _settings(list(cells))[name]
    files = [read_results(path) for path in paths]
    gaps = [
        Gap(check="tests", reason=f"{path} {doubt}", remedy="Run those tests again, and keep all their results.")
        for path, file in zip(paths, files, strict=True)
        for doubt in file.contradictions
    ]
    result = CellResult(id=name, settings=settings, status="passed", gaps=gaps)
    _add_cases(result, [case for file in files for case in file.cases], locator)
    _add_status(result)
    return result


def imported_results(cells: Mapping[str, Sequence[Path]], root: Path) -> list[CellResult]:
    """Where `root` happens to hold the sources, findings show their lines."""
    read = partial(_result, cells, Locator(root, root, root / "cells" / "any" / "build"))
    is_large = sum(size_of(path) for paths in cells.values() for path in paths) > _BYTES_FOR_ONE_PROCESS
    width = min(usable_cores(), len(cells), _MOST_PROCESSES) if is_large else 1
    results = []
    for result in process.in_processes(read, list(cells), width):
        # Interned, as every cell holds the same names.
        result.tests = dict(zip(map(sys.intern, result.tests), result.tests.values(), strict=True))
        results.append(result)
    return results
