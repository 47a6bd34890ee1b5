"""Fills in the tests that a cell could not list, as when a program was not built, from the cells that could."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from orchestrator.results.model import CellResult, Outcome

Names = dict[str, dict[str, None]]
"""Ordered sets of tests, by the group or the outer test that holds them."""


def _fill_outers(
    tests: dict[str, Outcome], unnamed: dict[str, Outcome], own: Collection[str], inner: Names
) -> dict[str, list[str]]:
    """Adds the inner tests that only other cells name. Returns those that take the place of each outer test."""
    members = {}
    for outer in sorted(inner, key=len, reverse=True):
        # An outer test that stays beside its inner ones in another cell is not one of them here.
        unlisted = [test for test in inner[outer] if test not in tests and test not in inner]
        # A pass shows that inner tests ran only where the program has counted them.
        is_bare_pass = tests.get(outer) == "passed" and outer not in unnamed
        if outer in tests and outer not in own and unlisted and not is_bare_pass:
            if tests[outer] in ("not-built", "passed", "skipped"):
                members[outer], unnamed[outer] = unlisted, tests.pop(outer)
            else:
                unnamed[outer] = "passed" if tests[outer] == "flaky" else "not-run"
        if outer in unnamed:
            tests |= dict.fromkeys(unlisted, unnamed[outer])
    return members


def _fill_stand_ins(
    tests: dict[str, Outcome], members: dict[str, list[str]], stand_ins: dict[str, str], groups: Names
) -> None:
    """Replaces each stand-in in `tests` by the tests that other cells list for it, and adds those to `members`."""
    # The narrowest first, so that a whole suite's stand-in takes only what is left.
    for name, start in sorted(stand_ins.items(), key=lambda item: -len(item[1])):
        known = (test for group, names in groups.items() if group.startswith(start) for test in names)
        if name not in members and (unlisted := [test for test in known if test not in tests and test not in members]):
            members[name] = unlisted
            tests |= dict.fromkeys(unlisted, tests.pop(name, "not-run"))


def _filled(result: CellResult, groups: Names, inner: Names) -> CellResult:
    """Returns a copy of the result with the tests that only other cells list."""
    tests, unnamed = dict(result.tests), dict(result.unnamed)
    members = _fill_outers(tests, unnamed, result.inner, inner)
    _fill_stand_ins(tests, members, result.stand_ins, groups)
    filled = result.model_copy()
    filled.tests, filled.unnamed = tests, unnamed
    filled.stand_ins = {name: start for name, start in result.stand_ins.items() if name not in members}
    # An outer test that failed before it named any is not listed where it ran whole.
    whole = (outer for outer in inner if tests.get(outer, "passed") != "passed")
    filled.stand_ins |= {outer: "" for outer in whole if outer not in filled.stand_ins}
    filled.inner = {outer: [test for test in names if test in tests] for outer, names in inner.items()}
    filled.failures = [failure.model_copy() for failure in result.failures]
    for failure in filled.failures:
        failure.tests = [test for name in failure.tests for test in members.get(name, [name])]
    return filled


def fill_in(results: Sequence[CellResult]) -> list[CellResult]:
    """Returns the results with each placeholder replaced by the tests that other cells list for it."""
    if not any(result.stand_ins or result.inner for result in results):
        return list(results)
    groups: Names = {}
    inner: Names = {}
    for result in results:
        for group, tests in result.groups.items():
            groups.setdefault(group, {}).update(dict.fromkeys(tests))
        for outer, tests in result.inner.items():
            inner.setdefault(outer, {}).update(dict.fromkeys(tests))
    return [_filled(result, groups, inner) for result in results]
