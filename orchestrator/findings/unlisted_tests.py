"""A program that was not built, or a module that aborts on import, cannot list its tests. Other cells know them."""

from __future__ import annotations

from collections.abc import Sequence

from orchestrator.results.model import CellResult


def _filled(result: CellResult, groups: dict[str, dict[str, None]]) -> CellResult:
    tests, members = dict(result.tests), {}
    # The narrowest first, so that a whole suite's stand-in takes only what is left.
    for name, start in sorted(result.stand_ins.items(), key=lambda item: -len(item[1])):
        known = (test for group, names in groups.items() if group.startswith(start) for test in names)
        if unlisted := [test for test in known if test not in tests]:
            members[name] = unlisted
            tests |= dict.fromkeys(unlisted, tests.pop(name, "not-run"))
    filled = result.model_copy()
    filled.tests = tests
    filled.stand_ins = {name: start for name, start in result.stand_ins.items() if name not in members}
    filled.failures = [failure.model_copy() for failure in result.failures]
    for failure in filled.failures:
        failure.tests = [test for name in failure.tests for test in members.get(name, [name])]
    return filled


def fill_in(results: Sequence[CellResult]) -> list[CellResult]:
    """The results with each placeholder replaced by the tests that other cells list for it."""
    if not any(result.stand_ins for result in results):
        return list(results)
    groups: dict[str, dict[str, None]] = {}
    for result in results:
        for group, tests in result.groups.items():
            groups.setdefault(group, {}).update(dict.fromkeys(tests))
    return [_filled(result, groups) if result.stand_ins else result for result in results]
