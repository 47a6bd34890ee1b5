"""Runs the suites of one cell, and tells the casualties of a broken build from real failures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from orchestrator import owned, process
from orchestrator.building.builder import Built
from orchestrator.building.failures import disk_is_full
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.messages import clean, has_sanitizer_report, read_test_output
from orchestrator.matrix.config import Suite
from orchestrator.results.model import FAILING, Failure, Gap, Outcome
from orchestrator.testing import preload
from orchestrator.testing.artifacts import Artifacts, named_in
from orchestrator.testing.backtraces import Backtraces
from orchestrator.testing.failures import hidden_assertion, merged, read_failures
from orchestrator.testing.foreign_code import Libraries
from orchestrator.testing.reruns import FailedTest, Reruns
from orchestrator.testing.runners import RUNNERS
from orchestrator.testing.runners.base import Env, Runner, SuiteRun, TestResult

_KILLED = "a process was killed, probably for lack of memory"
_WHOLE_SUITE_REMEDY = "Mend the failure that stops the suite, or split the suite so that the rest can run."


@dataclass
class Tested:
    """What running a cell's suites gave. The fields that `CellResult` also has mean the same there."""

    tests: dict[str, Outcome] = field(default_factory=dict)
    suites: dict[str, int] = field(default_factory=dict)
    groups: dict[str, list[str]] = field(default_factory=dict)
    stand_ins: dict[str, str] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    """Those of the build first, with the tests that they block."""
    programs: dict[str, list[str]] = field(default_factory=dict)
    """The artifacts of each test that is judged by its exit status alone."""
    gaps: list[Gap] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    pattern_matched_nothing: bool = False
    """There is a `--tests` expression, every suite could list its tests, and none of them matches."""


class _Attempt(NamedTuple):
    """The run of a test that counts, and the environment that it had."""

    result: TestResult
    env: Env


class Suites:
    """The suites of one configured cell."""

    def __init__(
        self, workspace: CellWorkspace, tree: BuildTree, everywhere: Sequence[Suite], pattern: str | None = None
    ) -> None:
        """`everywhere` has the suites of all cells, so that each has one label in all."""
        self._workspace, self._tree, self._artifacts = workspace, tree, Artifacts(tree)
        self._pattern = pattern
        labels = [suite.name or suite.runner for suite in everywhere]
        self._runners: list[Runner] = []
        for index, (suite, label) in enumerate(zip(everywhere, labels, strict=True)):
            if suite in workspace.cell.suites:
                unique = label if labels.count(label) == 1 else f"{label}{index + 1}"
                self._runners.append(
                    RUNNERS[suite.runner](SuiteRun(workspace, suite, unique, self._artifacts, pattern))
                )

    def targets(self) -> list[str]:
        """All that the tests are known to run."""
        named = [target for runner in self._runners for target in runner.run.suite.targets]
        needed = set().union(*(runner.needs() for runner in self._runners))
        return list(dict.fromkeys([*named, *sorted(needed)]))

    def run(self, built: Built, reruns: int, backtraces: bool = True) -> Tested:
        owned.empty(self._workspace.logs / "tests")
        tally = _Tally(built, self._artifacts.needed_by_tests)
        tested = tally.tested
        rerunner, tracer = Reruns(self._workspace.locator, reruns), Backtraces(self._workspace, self._tree)
        if not self._runners:
            tested.gaps.append(Gap(check="tests", blocks=False, reason="the matrix gives this cell no test suite"))
        for runner in self._runners:
            run = runner.run
            try:
                run.gaps.clear()
                failed = tally.add_suite(runner, self._run_suite(runner, built, tally.unbuilt))
                # Before the reruns, which cannot take away what the first run has shown.
                tested.gaps += run.gaps
                rerunner.rerun(failed)
                if backtraces:
                    tracer.find_sites(failed)
            finally:
                process.end_owned(run.env[process.OWNER_VARIABLE])
            tally.add_failures(run, failed)
        if tested.failures and disk_is_full(self._workspace):
            tested.problems.append("tests failed while the disk was full")
        tested.failures = tally.build_failures + merged(tested.failures)
        tested.gaps += rerunner.gaps + tracer.gaps
        is_complete = not any(gap.blocks for gap in tested.gaps)
        tested.pattern_matched_nothing = self._pattern is not None and is_complete and not tested.tests
        return tested

    def _run_suite(self, runner: Runner, built: Built, unbuilt: frozenset[str]) -> list[_Attempt]:
        """Runs a suite, and a second time those tests that got no fair run."""
        run = runner.run
        usual = self._sanitizer_env(run, preloaded=runner.starts_interpreter)
        if built.stopped and not runner.lists_unbuilt_tests:
            return [_Attempt(runner.not_built(), usual)]
        with Libraries(self._workspace, self._tree).watched(runner, usual) as env:
            results = runner.run_all(env, unbuilt)
        # These load a sanitized library into a program that was built without the sanitizer.
        loading = [result.name for result in results if preload.NEEDS_RUNTIME_FIRST.search(result.output)]
        preloaded = self._sanitizer_env(run, preloaded=True) if loading else usual
        with_runtime = _second_runs(runner, loading, preloaded)
        killed = [result.name for result in results if _was_killed(result) and not result.is_placeholder]
        after_kill = _second_runs(runner, killed, usual)
        attempts = []
        for first in results:
            result = with_runtime.get(first.name) or after_kill.get(first.name) or first
            if _was_killed(result) and result.name not in after_kill:
                result = replace(result, outcome="not-run", gap_reason=_KILLED)
            attempts.append(_Attempt(result, preloaded if result.name in with_runtime else usual))
        return attempts

    def _sanitizer_env(self, run: SuiteRun, preloaded: bool) -> Env:
        env, sanitizer = run.env, self._workspace.cell.sanitizer
        if not sanitizer:
            return env
        env = {"UBSAN_OPTIONS": "print_stacktrace=1", **env}
        units = self._tree.units
        try:
            return preload.with_runtime(env, sanitizer, units[0].compiler) if preloaded and units else env
        except preload.RuntimeQueryError as reason:
            run.add_gap(f"the sanitizer's runtime could not be loaded first, as {reason}", "Run again.")
            return env


def _was_killed(result: TestResult) -> bool:
    return result.killed and not has_sanitizer_report(result.output)


def _second_runs(runner: Runner, names: list[str], env: Env) -> dict[str, TestResult]:
    """Results that take the place of the first ones."""
    return {result.name: result for result in runner.run_alone(names, env) if result.name in names} if names else {}


class _Tally:
    """Collects the results of a cell's suites, and files each casualty of the build under its cause."""

    def __init__(self, built: Built, artifacts: frozenset[str]) -> None:
        self._built = built
        self.unbuilt = artifacts if built.stopped else artifacts.intersection(built.unbuilt)
        self.tested = Tested()
        self.build_failures = [failure.model_copy() for failure in built.failures]
        for failure in self.build_failures:
            failure.tests = []

    def add_suite(self, runner: Runner, attempts: Sequence[_Attempt]) -> list[FailedTest]:
        """Records a suite's results, and returns the tests that failed by themselves."""
        run, tested = runner.run, self.tested
        unresolved: dict[str, list[str]] = defaultdict(list)
        failed = []
        tested.suites[run.label] = 0
        for attempt in attempts:
            result = attempt.result
            name = _free_name(run, result, tested)
            if result.gap_reason:
                unresolved[result.gap_reason].append(name)
            elif self._blame_build(run, name, result):
                result = replace(result, outcome="not-built")
            else:
                if result.outcome == "not-built":
                    result = replace(result, outcome="not-run")
                if failures := _own_failures(run, name, result):
                    failed.append(FailedTest(name, result, failures, runner, attempt.env))
            _record(tested, run, name, result)
            if result.is_expected_failure and (note := hidden_assertion(name, result.output, run.workspace.locator)):
                tested.notes.append(note)
        for reason, names in unresolved.items():
            # A placeholder does not know the names of its tests.
            run.add_gap(reason, tests=names if tested.stand_ins.keys().isdisjoint(names) else ())
        return failed

    def _blame_build(self, run: SuiteRun, name: str, result: TestResult) -> bool:
        """Lists a test under the build failures that kept it from running. Returns whether there are any."""
        causes = _build_causes(result, self._built, self.unbuilt)
        if not self._built.stopped and _hides_other_tests(result, bool(causes), self.unbuilt):
            run.add_gap("some tests may not have run, as the suite failed as a whole", _WHOLE_SUITE_REMEDY)
        for cause in causes:
            self.build_failures[cause].tests.append(name)
        return bool(causes)

    def add_failures(self, run: SuiteRun, failed: Sequence[FailedTest]) -> None:
        by_name = {test.result.name: test for test in failed}
        for test in failed:
            self.tested.tests[test.name] = test.outcome
            if test.result.outcome == "not-run":
                self.tested.failures += self._failures_of_fixtures(run, test, by_name)
            else:
                self.tested.failures += test.failures

    def _failures_of_fixtures(self, run: SuiteRun, test: FailedTest, failed: dict[str, FailedTest]) -> list[Failure]:
        """The failures of a test that did not run. If its fixture failed, it is a casualty of that failure."""
        failures = test.failures
        for name in test.result.waits_for:
            fixture = failed.get(name)
            if fixture and fixture.result.outcome != "not-run":
                failures = [failure.model_copy() for failure in fixture.failures]
                for failure in failures:
                    failure.tests, failure.fixture = [test.name], fixture.name
            for build_failure in self.build_failures:
                if run.full_name(name) in build_failure.tests:
                    build_failure.tests.append(test.name)
                    failures = []
        return failures


def _own_failures(run: SuiteRun, name: str, result: TestResult) -> list[Failure]:
    if not result.output and result.outcome not in FAILING:
        return []
    return read_failures(name, result.outcome, result.output, run.workspace.locator, result.reason)


def _hides_other_tests(result: TestResult, is_casualty: bool, unbuilt: frozenset[str]) -> bool:
    """Whether a failure stands for a whole suite, so that to accept its finding would accept tests that never ran."""
    if result.programs and result.programs <= unbuilt:
        return False
    if result.is_placeholder:
        return not result.group and (is_casualty or result.outcome in FAILING)
    return is_casualty and result.is_whole_suite


def _free_name(run: SuiteRun, result: TestResult, tested: Tested) -> str:
    """A test's name in its cell. If an earlier suite has a test of that name, its suite's label goes in front."""
    name = run.full_name(result.name)
    return f"{run.label}/{name}" if name in tested.tests else name


def _build_causes(result: TestResult, built: Built, unbuilt: frozenset[str]) -> set[int]:
    """The indexes of the build failures that kept a test from running."""
    if built.ok or (result.outcome not in FAILING and result.outcome != "not-built"):
        return set()
    if built.stopped:
        return set(range(len(built.failures)))
    if result.outcome != "not-built":
        messages = read_test_output(clean(result.output))
        if any(message.kind in ("assertion", "sanitizer") for message in messages):
            return set()
    missing = result.programs & unbuilt or named_in(result.output, unbuilt)
    return {cause for artifact in missing for cause in built.unbuilt[artifact]}


def _record(tested: Tested, run: SuiteRun, name: str, result: TestResult) -> None:
    group = f"{run.label}/{result.group}/" if result.group else f"{run.label}/"
    tested.suites[run.label] += result.outcome not in ("skipped", "not-built", "not-run")
    tested.tests[name] = result.outcome
    if result.is_placeholder:
        tested.stand_ins[name] = group
    else:
        tested.groups.setdefault(group, []).append(name)
    if result.programs and not result.checks_output and result.outcome not in ("skipped", "not-built"):
        tested.programs[name] = sorted(result.programs)
