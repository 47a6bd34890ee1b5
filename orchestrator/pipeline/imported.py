"""Cell results from files that other CI wrote, for `diff`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.diagnostics.locator import Locator
from orchestrator.matrix.cells import settings_of_id
from orchestrator.results.model import DID_NOT_RUN, FAILING, CellResult, Failure, Gap, Settings
from orchestrator.testing.cases import Case, distinct
from orchestrator.testing.failures import merged, read_failures
from orchestrator.testing.readers.any_format import read_results


def _settings(names: Sequence[str]) -> dict[str, Settings]:
    spelled = {name: settings_of_id(name) for name in names}
    if any("sanitizer" in settings for settings in spelled.values()):
        spelled = {name: settings and {"sanitizer": "none"} | settings for name, settings in spelled.items()}
    return {name: settings or {"cell": name} for name, settings in spelled.items()}


def _add_cases(result: CellResult, cases: Sequence[Case], locator: Locator) -> None:
    # Interned, as every cell holds the same names.
    names = list(map(sys.intern, distinct(case.name for case in cases)))
    result.tests = dict(zip(names, (case.outcome for case in cases), strict=True))
    failures: list[Failure] = []
    for test, case in zip(names, cases, strict=True):
        seems_fine = case.outcome in ("passed", "skipped")
        if (seems_fine and not case.output) or case.outcome == "not-built":
            continue
        found = read_failures(test, case.outcome, case.output, locator, case.reason)
        failures += found
        if found and seems_fine:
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


def _result(name: str, settings: Settings, paths: Sequence[Path], locator: Locator) -> CellResult:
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
    settings, locator = _settings(list(cells)), Locator(root, root, root / "cells" / "any" / "build")
    return [_result(name, settings[name], paths, locator) for name, paths in cells.items()]
