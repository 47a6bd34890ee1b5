"""Cell results from files that other CI wrote, for `diff`."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from orchestrator.diagnostics.locator import Locator
from orchestrator.matrix.cells import settings_of_id
from orchestrator.results.model import FAILING, CellResult, CellStatus, Failure, Gap, Outcome, Settings
from orchestrator.testing.cases import distinct
from orchestrator.testing.failures import merged, read_failures
from orchestrator.testing.readers.any_format import read_results

_DID_NOT_RUN: tuple[Outcome, ...] = ("skipped", "not-built", "not-run")


def _settings(names: Sequence[str]) -> dict[str, Settings]:
    spelled = {name: settings_of_id(name) for name in names}
    if any("sanitizer" in settings for settings in spelled.values()):
        spelled = {name: settings and {"sanitizer": "none"} | settings for name, settings in spelled.items()}
    return {name: settings or {"cell": name} for name, settings in spelled.items()}


def _result(name: str, settings: Settings, paths: Sequence[Path], locator: Locator) -> CellResult:
    files = [read_results(path) for path in paths]
    cases = [case for file in files for case in file.cases]
    gaps = [
        Gap(check="tests", reason=f"{path} {doubt}", remedy="Run those tests again, and keep all their results.")
        for path, file in zip(paths, files, strict=True)
        for doubt in file.doubts
    ]
    # Interned, as every cell holds the same names.
    names = list(map(sys.intern, distinct(case.name for case in cases)))
    tests: dict[str, Outcome] = dict(zip(names, (case.outcome for case in cases), strict=True))
    failures: list[Failure] = []
    for test, case in zip(names, cases, strict=True):
        if case.output or case.outcome not in ("passed", "skipped", "not-built"):
            found = read_failures(test, case.outcome, case.output, locator) if case.outcome != "not-built" else []
            failures += found
            if found and case.outcome in ("passed", "skipped"):
                tests[test] = "failed"
    failures = merged(failures)
    outcomes = list(tests.values())
    status: CellStatus = "failed" if FAILING.intersection(outcomes) else "passed"
    if "not-built" in outcomes:
        unbuilt = [test for test, outcome in tests.items() if outcome == "not-built"]
        failures.append(Failure(kind="compile", in_build=True, message="Test programs were not built", tests=unbuilt))
        status = "build-failed"
    ran = len(outcomes) - sum(map(outcomes.count, _DID_NOT_RUN))
    problems = [] if ran or status == "build-failed" else ["its files hold no test that ran"]
    result = CellResult(id=name, settings=settings, status=status, failures=failures, gaps=gaps, problems=problems)
    return result.model_copy(update={"tests": tests})


def imported_results(cells: Mapping[str, Sequence[Path]], root: Path) -> list[CellResult]:
    """Where `root` happens to hold the sources, findings show their lines."""
    settings, locator = _settings(list(cells)), Locator(root, root, root / "cells" / "any" / "build")
    return [_result(name, settings[name], paths, locator) for name, paths in cells.items()]
