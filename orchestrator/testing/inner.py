"""Runs a suite by the names of inner tests: all of it, the ones that `--tests` matches, or some of them again."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing.cases import Case, inner_name, joined
from orchestrator.testing.runners.base import Env, Runner, TestResult
from orchestrator.testing.splitting import InProgram, Splitter, as_placeholder, inner_result

_MOST_ENTRIES_TO_LIST = 10
"""A program with more entries than this has one for each of its tests."""


def _passed_outers(results: Sequence[TestResult]) -> list[TestResult]:
    """Returns a pass for each outer test that has no result of its own, and no inner test that failed."""
    failed = {name for each in results if each.outcome in FAILING for name in (each.name, *each.outers)}
    passed = {name for each in results for name in each.outers} - failed - {each.name for each in results}
    return [TestResult(name, "passed") for name in sorted(passed)]


class InnerTests:
    """Runs a suite as its runner does, but gives and takes the names of inner tests."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.run = runner, runner.run
        self.passed_whole: list[str] = []
        """The runner's own tests that passed in the first run."""
        self._splitter = Splitter(runner.run)

    @property
    def unnamed(self) -> dict[str, Outcome]:
        """For an outer test, the outcome of the inner ones that have no result of their own."""
        return self._splitter.unnamed

    def run_all(self, env: Env, unbuilt: frozenset[str], after_first_run: Callable[[], None]) -> list[TestResult]:
        """Runs the wanted tests. The callback comes before any program starts again, which may change its files."""
        self.unnamed.clear()
        outers = self.runner.run_all(env, unbuilt)
        after_first_run()
        self.passed_whole = self.runner.passed_whole(outers)
        # These first, while their transcripts last.
        found = [result for outer in outers if not outer.is_deferred for result in self._splitter.split(outer, env)]
        found += self._search([self.run.as_emulated(outer) for outer in outers if outer.is_deferred], env)
        return found

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Runs each test with as few others as it can. It may return the results of those too."""
        found, in_programs = [], self._splitter.in_programs
        known = ((name, in_programs[name]) for name in names if name in in_programs)
        selectable = {name: test for name, test in known if test.program.can_select(test.name, env)}
        for test in selectable.values():
            found += [inner_result(test.outer, case) for case in test.program.run_one(test.name, env)]
        entries = [self._splitter.entries.get(name, name) for name in names if name not in selectable]
        return found + self._run_entries(entries, env)

    def run_in_company(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Runs the outermost tests that hold these, as they first ran."""
        return self._run_entries([self._splitter.outermost[name] for name in names], env)

    def _run_entries(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Runs tests of the runner's own again. Only a pass changes what is known of their unnamed tests."""
        unnamed = dict(self.unnamed)
        outers = self.runner.run_alone(list(dict.fromkeys(names)), env) if names else []
        found = [result for outer in outers for result in self._splitter.split(outer, env)]
        for outer in outers:
            if outer.outcome == "passed" and not outer.gap_reason:
                own = [name for name in unnamed if f"{name}/".startswith(inner_name(outer.name, ""))]
                unnamed |= dict.fromkeys(own, "passed")
        self._splitter.unnamed = unnamed
        return found + _passed_outers(found)

    def _is_wanted(self, result: TestResult) -> bool:
        """Returns whether `--tests` matches a test's own name, that of a test around it, or its short name."""
        short = (result.name.removeprefix(inner_name(outer, "")) for outer in result.outers)
        return any(map(self.run.wants, [result.name, *result.outers])) or any(map(self.run.matches, short))

    def _search(self, deferred: Sequence[TestResult], env: Env) -> Iterator[TestResult]:
        """Runs the inner tests that `--tests` matches, of outer ones that it does not."""
        uses = Counter(outer.launch.argv[0] for outer in deferred if outer.launch)
        for outer in deferred:
            has_few_entries = bool(outer.launch and uses[outer.launch.argv[0]] <= _MOST_ENTRIES_TO_LIST)
            yield from self._search_in(outer, env, has_few_entries)

    def _search_in(self, outer: TestResult, env: Env, has_few_entries: bool) -> list[TestResult]:
        """Runs the wanted tests of one outer test: alone if its program can select them, or else with the others."""
        is_mentioned, pattern = self.run.mentions(outer.name), self.run.pattern or ""
        if outer.outcome == "not-built" or outer.gap_reason:
            return [as_placeholder(outer)] if is_mentioned else []
        if (is_mentioned or has_few_entries) and (selected := self._run_selected(outer, env)) is not None:
            return selected
        is_exact = pattern.startswith("^") and pattern.endswith("$")
        if is_mentioned or (outer.may_stop_early and not is_exact):
            return self._run_and_filter(outer, env, is_mentioned)
        return []

    def _run_selected(self, outer: TestResult, env: Env) -> list[TestResult] | None:
        """Runs only the wanted tests of a program. None if it cannot list its tests, or not select those."""
        program = self._splitter.linked_program(outer)
        listed = program.listed(env) if program else []
        if not program or not listed or (len(listed) == 1 and program.launch.argv[1:]):
            return None
        names = [name for name in listed if self._is_wanted(inner_result(outer, Case(name, "passed")))]
        done = program.run_all(names, env)
        if done.unnamed or done.has_stray_failure:
            return None
        results = [inner_result(outer, case) for case in joined(done.cases) if case.name in names]
        self._splitter.in_programs |= {inner_name(outer.name, name): InProgram(program, outer, name) for name in names}
        self._splitter.outermost |= dict.fromkeys((result.name for result in results), outer.name)
        return results

    def _run_and_filter(self, outer: TestResult, env: Env, is_mentioned: bool) -> list[TestResult]:
        """Runs a whole outer test, and returns the wanted results."""
        ran = self.runner.run_alone([outer.name], env)
        results = [result for each in ran if each.name == outer.name for result in self._splitter.split(each, env)]
        wanted = list(filter(self._is_wanted, results))
        if wanted or not is_mentioned:
            self.unnamed.pop(outer.name, None)
            return wanted
        # What failed may have kept the wanted tests from running.
        is_cut_short = self.unnamed.get(outer.name) == "not-run" or not any(result.outers for result in results)
        return [as_placeholder(result) for result in results if is_cut_short and result.outcome in FAILING]
