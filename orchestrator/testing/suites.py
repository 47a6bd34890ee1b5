"""Runs the suites of one cell, and tells the casualties of a broken build from real failures."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from orchestrator import process
from orchestrator.building.builder import Built
from orchestrator.building.failures import disk_is_full
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.messages import clean, has_sanitizer_report, read_test_output
from orchestrator.matrix.config import Suite
from orchestrator.results import files
from orchestrator.results.model import FAILING, Failure, Gap, Outcome
from orchestrator.testing import preload
from orchestrator.testing.artifacts import Artifacts, named_in
from orchestrator.testing.failures import merged, read_failures
from orchestrator.testing.foreign_code import Libraries
from orchestrator.testing.reruns import Followup, Suspect
from orchestrator.testing.runners import RUNNERS
from orchestrator.testing.runners.base import Env, Ran, Runner, SuiteRun

_WHOLE_SUITE_REMEDY = "Mend the failure that stops the suite, or split the suite so that the rest can run."


@dataclass
class Tested:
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


class Suites:
    """The suites of one configured cell."""

    def __init__(
        self, workspace: CellWorkspace, tree: BuildTree, everywhere: Sequence[Suite], pattern: str | None = None
    ) -> None:
        """`everywhere` has the suites of all cells, so that each has one label in all."""
        self._workspace, self._tree, self._artifacts = workspace, tree, Artifacts(tree)
        labels = [suite.name or suite.runner for suite in everywhere]
        self._runs = [
            SuiteRun(
                workspace, suite, label if labels.count(label) == 1 else f"{label}{index + 1}", self._artifacts, pattern
            )
            for index, (suite, label) in enumerate(zip(everywhere, labels, strict=True))
            if suite in workspace.cell.suites
        ]
        self._runners = [RUNNERS[run.suite.runner](run) for run in self._runs]

    def targets(self) -> list[str]:
        """All that the tests are known to run."""
        named = [target for run in self._runs for target in run.suite.targets]
        needed = set().union(*(runner.needs() for runner in self._runners))
        return list(dict.fromkeys([*named, *sorted(needed)]))

    def run(self, built: Built, reruns: int, backtraces: bool = True) -> Tested:
        files.empty(self._workspace.logs / "tests")
        tested, followup = Tested(), Followup(self._workspace, self._tree, reruns)
        if not self._runs:
            tested.gaps.append(Gap(check="tests", blocks=False, reason="the matrix gives this cell no test suite"))
        blocked: list[list[str]] = [[] for _ in built.failures]
        for run, runner in zip(self._runs, self._runners, strict=True):
            try:
                run.gaps.clear()
                suspects = self._run_suite(run, runner, built, tested, blocked)
                # Before the reruns, which cannot take away what the first run has shown.
                tested.gaps += run.gaps
                followup.rerun(suspects)
                if backtraces:
                    followup.find_sites(suspects)
            finally:
                process.end_owned(run.env[process.OWNER_VARIABLE])
            _add_failures(tested, run, suspects, blocked)
        if tested.failures and disk_is_full(self._workspace):
            tested.problems.append("tests failed while the disk was full")
        of_build = zip(built.failures, blocked, strict=True)
        tested.failures = [failure.model_copy(update={"tests": tests}) for failure, tests in of_build] + merged(
            tested.failures
        )
        tested.gaps += followup.gaps
        return tested

    def _run_suite(
        self, run: SuiteRun, runner: Runner, built: Built, tested: Tested, blocked: list[list[str]]
    ) -> list[Suspect]:
        everything = frozenset(self._artifacts.by_target.values())
        unbuilt = everything if built.stopped else everything.intersection(built.unbuilt)
        usual = self._sanitizer_env(run, preloaded=run.suite.runner == "pytest")
        if built.stopped and run.suite.runner != "ctest":
            results = [Ran(run.label, "not-built", stands_in=True)]
        else:
            with Libraries(self._workspace, self._tree).watched(run, usual) as env:
                results = runner.run_all(env, unbuilt)
        # These load a sanitized library into a program that was built without the sanitizer.
        loading = [ran.name for ran in results if preload.NEEDS_RUNTIME_FIRST.search(ran.output)]
        preloaded = self._sanitizer_env(run, preloaded=True) if loading else usual
        again = _second_runs(runner, loading, preloaded)
        killed = [ran.name for ran in results if ran.killed and not (ran.stands_in or has_sanitizer_report(ran.output))]
        revived = _second_runs(runner, killed, usual)
        doubted: dict[str, list[str]] = defaultdict(list)
        suspects = []
        tested.suites[run.label] = 0
        for ran in results:
            name, env = _free_name(run, ran, tested), preloaded if ran.name in again else usual
            ran = again.get(ran.name) or revived.get(ran.name) or ran
            if ran.killed and not has_sanitizer_report(ran.output) and ran.name not in revived:
                ran = replace(ran, outcome="not-run", doubt="a process was killed, probably for lack of memory")
            if ran.doubt:
                doubted[ran.doubt].append(name)
                _record(tested, run, name, ran)
                continue
            causes = _build_causes(ran, built, unbuilt)
            if not built.stopped and _hides_other_tests(run, ran, bool(causes), unbuilt):
                run.add_gap("some tests may not have run, as the suite failed as a whole", _WHOLE_SUITE_REMEDY)
            for cause in causes:
                blocked[cause].append(name)
            if causes or ran.outcome == "not-built":
                ran = replace(ran, outcome="not-built" if causes else "not-run")
            _record(tested, run, name, ran)
            if not causes and (ran.output or ran.outcome in FAILING):
                failures = read_failures(name, ran.outcome, ran.output, self._workspace.locator)
                suspects += [Suspect(name, ran, failures, runner, env)] if failures else []
        for doubt, names in doubted.items():
            # A stand-in does not know the names of its tests.
            run.add_gap(doubt, tests=names if tested.stand_ins.keys().isdisjoint(names) else ())
        return suspects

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


def _second_runs(runner: Runner, names: list[str], env: Env) -> dict[str, Ran]:
    """Results that take the place of the first ones."""
    return {ran.name: ran for ran in runner.run_alone(names, env) if ran.name in names} if names else {}


def _hides_other_tests(run: SuiteRun, ran: Ran, is_casualty: bool, unbuilt: frozenset[str]) -> bool:
    """Whether a failure stands for a whole suite, so that to accept its finding would accept tests that never ran."""
    if ran.programs and ran.programs <= unbuilt:
        return False
    if ran.stands_in:
        return not ran.group and (is_casualty or ran.outcome in FAILING)
    return is_casualty and run.suite.runner == "command" and not run.suite.junit


def _free_name(run: SuiteRun, ran: Ran, tested: Tested) -> str:
    """Two unnamed suites may have a test of one name. The later one then gets its suite's label in front."""
    name = run.full_name(ran.name)
    return f"{run.label}/{name}" if name in tested.tests else name


def _build_causes(ran: Ran, built: Built, unbuilt: frozenset[str]) -> set[int]:
    """The indexes of the build failures that kept a test from running."""
    if built.ok or (ran.outcome not in FAILING and ran.outcome != "not-built"):
        return set()
    if built.stopped:
        return set(range(len(built.failures)))
    if ran.outcome != "not-built":
        messages = read_test_output(clean(ran.output))
        if any(message.kind in ("assertion", "sanitizer") for message in messages):
            return set()
    missing = ran.programs & unbuilt or named_in(ran.output, unbuilt)
    return {cause for artifact in missing for cause in built.unbuilt[artifact]}


def _record(tested: Tested, run: SuiteRun, name: str, ran: Ran) -> None:
    group = f"{run.label}/{ran.group}/" if ran.group else f"{run.label}/"
    tested.suites[run.label] += ran.outcome not in ("skipped", "not-built", "not-run")
    tested.tests[name] = ran.outcome
    if ran.stands_in:
        tested.stand_ins[name] = group
    else:
        tested.groups.setdefault(group, []).append(name)
    if ran.programs and not ran.checks_output and ran.outcome not in ("skipped", "not-built"):
        tested.programs[name] = sorted(ran.programs)


def _add_failures(tested: Tested, run: SuiteRun, suspects: Sequence[Suspect], blocked: list[list[str]]) -> None:
    by_name = {suspect.ran.name: suspect for suspect in suspects}
    for suspect in suspects:
        tested.tests[suspect.name] = suspect.outcome
        failures = suspect.failures
        # A test whose fixture failed is a casualty of that failure.
        for fixture in suspect.ran.waits_for if suspect.ran.outcome == "not-run" else ():
            if fixture in by_name and by_name[fixture].ran.outcome != "not-run":
                borrowed = {"tests": [suspect.name], "fixture": by_name[fixture].name}
                failures = [failure.model_copy(update=borrowed) for failure in by_name[fixture].failures]
            for tests in (tests for tests in blocked if run.full_name(fixture) in tests):
                tests.append(suspect.name)
                failures = []
        tested.failures += failures
