"""Runs `meson test`."""

from __future__ import annotations

import re
import shlex
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building.meson import introspection
from orchestrator.building.meson.arguments import meson_program
from orchestrator.diagnostics.logs import condense
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING
from orchestrator.sources.files import read_text
from orchestrator.testing.artifacts import Programs
from orchestrator.testing.hangs import among_children
from orchestrator.testing.launches import Launch
from orchestrator.testing.runners.base import Env, Runner, TestResult, how_it_ended, unresolved_suite
from orchestrator.testing.runners.meson.declarations import DeclaredTest, declared_tests
from orchestrator.testing.runners.meson.log import LoggedRun, assign, read_log
from orchestrator.testing.runners.meson.selection import selecting, skipping_namesakes, without_test_names

_DEFAULT_TIMEOUT = 30
_NO_TESTS = ("No tests defined.", "No suitable tests defined.")
_START_ERROR = re.compile(r"in _execute_child\n(?: .*\n)+\w+Error: \[Errno (?:2|8|13|20)\] (.*)")
# Meson would pick a new one for each run, and cells would differ by chance.
_STEADY_MALLOC = {"MALLOC_PERTURB_": "165"}


@dataclass(frozen=True)
class _Attempt:
    """One run of `meson test`."""

    step: process.Step
    runs: dict[DeclaredTest, LoggedRun]
    env: Env
    start_error: str = ""
    """Why it could not start a test, if it died of that."""


class _ListingError(Exception):
    """`meson test --list` gave no answer. The text completes "not checked, because ..."."""


class Meson(Runner):
    """The runner for Meson's tests."""

    lists_unbuilt_tests = True
    _expected_failures: Collection[str] = ()

    @cached_property
    def _tree(self) -> Path:
        return self.run.cwd(self.run.workspace.build).resolve()

    @cached_property
    def _command(self) -> list[str]:
        run = self.run
        program = run.program("meson") if run.suite.program else meson_program(run.workspace.env)
        return [program, "test", "-C", str(self._tree), "--no-rebuild"]

    @cached_property
    def _declared(self) -> list[DeclaredTest]:
        return declared_tests(self._tree)

    @cached_property
    def _has_setups(self) -> bool:
        return any(
            "add_test_setup" in read_text(path) for path in introspection.entries(self._tree, "buildsystem_files")
        )

    @cached_property
    def _listed(self) -> list[DeclaredTest]:
        """The tests that the suite's arguments and the project's default setup leave."""
        if not introspection.is_complete(self._tree):
            raise _ListingError(f"{self.run.workspace.locator.portable(str(self._tree))} is no tree of Meson's")
        if not (self._declared and (self.run.args or self._has_setups)):
            return self._declared
        printed = self._list()
        return [test for test in self._declared if not printed.isdisjoint(test.printed_names)]

    def _list(self) -> set[str]:
        run = self.run
        with run.workspace.pool.slots():
            step = process.capture([*self._command, "--list", *run.args], cwd=self._tree, env=run.env)
        said = (step.out + step.err).strip().split("\n")
        if said[-1] in _NO_TESTS:
            return set()
        if run.args and step.exit_code in (1, 2) and said[-1] and "Traceback" not in step.err:
            raise UserError(f"`meson test` refuses the arguments of the suite `{run.label}`: {said[-1]}")
        printed = set(step.out.splitlines())
        if not (step.ok and printed and step.out.endswith("\n")):
            raise _ListingError(f"`meson test --list` {how_it_ended(step)} and gave no whole answer")
        return printed

    def _programs(self, test: DeclaredTest) -> Programs:
        artifacts = self.run.artifacts
        named = artifacts.in_words([*test.command, *test.env.values()]) | set(test.depends)
        behind = set() if named else artifacts.behind_scripts(test.own_name, test.command, test.folder or self._tree)
        return Programs(named, behind)

    def may_search_for_libraries(self) -> bool:
        return any("python" in word or word.endswith(".py") for test in self._declared for word in test.command[:2])

    def start_folders(self) -> set[Path]:
        return {test.folder or self._tree for test in self._declared}

    def needs(self) -> set[str]:
        if self._tree != self.run.workspace.build:
            return set()
        try:
            tests = self._listed
        except _ListingError:  # `run_all` asks again
            tests = self._declared
        wanted = (test for test in tests if self.run.wants(test.name) or self.run.mentions(test.name))
        return {name for test in wanted for name in self._programs(test).all}

    def _blank(self, test: DeclaredTest) -> TestResult:
        programs = self._programs(test)
        group = min(self.run.artifacts.in_words(test.command), default="").rpartition("/")[2]
        return TestResult(
            test.name,
            "not-run",
            group=group,
            programs=programs.all,
            checks_output=test.protocol == "tap",
            limit=self._limit(test),
        )

    def _limit(self, test: DeclaredTest) -> float:
        is_shortened = test.timeout == _DEFAULT_TIMEOUT > self.run.timeout
        return self.run.timeout if is_shortened or not test.timeout else test.timeout

    def _launch(self, test: DeclaredTest) -> Launch | None:
        """As it is declared. None where a setup or the suite's arguments may change that."""
        changes = ("--setup", "--wrapper", "--test-args")
        if any(word.startswith(changes) for word in self.run.args):
            return None
        return Launch(test.command, test.folder or self._tree, _STEADY_MALLOC | dict(test.env), self._limit(test))

    def launch_of(self, name: str) -> Launch | None:
        return next((self._launch(test) for test in self._listed if test.name == name), None)

    def judges_output(self, name: str) -> bool:
        return name in self._expected_failures

    def _deferred(self, test: DeclaredTest, unbuilt: frozenset[str]) -> TestResult:
        return replace(
            self._blank(test),
            outcome="not-built" if self._programs(test).cannot_run(unbuilt) else "not-run",
            is_deferred=True,
            launch=None if self._has_setups else self._launch(test),
            may_stop_early=test.protocol == "tap",
        )

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        try:
            wanted = [test for test in self._listed if self.run.wants(test.name)]
        except _ListingError as error:
            return [unresolved_suite("meson", str(error))]
        found = self._run([test for test in wanted if not self._programs(test).cannot_run(unbuilt)], env, self.run.jobs)
        self._expected_failures = {result.name for result in found.values() if result.is_expected_failure}
        results = [found.get(test) or replace(self._blank(test), outcome="not-built") for test in wanted]
        return results + [self._deferred(test, unbuilt) for test in self._listed if not self.run.wants(test.name)]

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        return list(self._run([test for test in self._listed if test.name in names], env, 1).values())

    def _run(self, tests: Sequence[DeclaredTest], env: Env, jobs: int) -> dict[DeclaredTest, TestResult]:
        """A test's own timeout holds. `timeouts.test` shortens Meson's default, and stops a test that has none."""
        limit = self.run.timeout
        shortened = [test for test in tests if test.timeout == _DEFAULT_TIMEOUT > limit]
        found = self._run_batch(shortened, [f"--timeout-multiplier={limit / _DEFAULT_TIMEOUT}"], env, jobs)
        found |= self._run_batch([test for test in tests if test.timeout and test not in found], [], env, jobs)
        for test in tests:
            if not test.timeout:
                found |= self._run_batch([test], [], env, 1)
        return found

    def _run_batch(
        self, tests: Sequence[DeclaredTest], options: Sequence[str], env: Env, jobs: int
    ) -> dict[DeclaredTest, TestResult]:
        """Meson dies of a test that it cannot start. The rest then run in halves, until that test is alone."""
        if not tests:
            return {}
        attempt = self._start(tests, options, env, jobs)
        found = {test: self._result(test, attempt) for test in tests}
        if attempt.start_error and len(tests) > 1:
            rest = [test for test in tests if test not in attempt.runs]
            for half in (rest[: len(rest) // 2], rest[len(rest) // 2 :]):
                found |= self._run_batch(half, options, env, jobs)
        return found

    def _arguments(self, tests: Sequence[DeclaredTest]) -> list[str]:
        if len(tests) == len(self._listed):
            return self.run.args
        args = without_test_names(self.run.args)
        # Meson takes only one wrapper, and a setup may have one.
        if not (self._has_setups or any(word.startswith("--wrapper") for word in args)):
            args += skipping_namesakes(tests, self._declared)
        return args + selecting(tests, self._declared, introspection.version(self._tree))

    def _start(self, tests: Sequence[DeclaredTest], options: Sequence[str], env: Env, jobs: int) -> _Attempt:
        run, log = self.run, self.run.new_log()
        names = {test.own_name for test in tests}
        started = [test for test in self._declared if test.own_name in names]
        # Meson keeps to the tests' own limits. Ours is for Meson itself, or for the one test that has none.
        timeout = 600 + sum(test.timeout + run.timeout for test in tests) if tests[0].timeout else run.timeout + 2
        named = {test.command: (run.full_name(test.name), self._limit(test)) for test in tests}
        # Not among the cell's logs, which CI uploads: Meson's own hold the environment.
        with tempfile.TemporaryDirectory(dir=run.workspace.scratch) as folder, self._tidily(started):
            arguments = [*options, *self._arguments(tests), f"--logbase={folder}/log"]
            with run.workspace.pool.slots(min(jobs, len(tests))) as held:
                argv = [*self._command, "--no-stdsplit", f"--num-processes={held}", *arguments]
                running = among_children(named, run.timeout)
                shortest = min(limit for _, limit in named.values())
                own = {**_STEADY_MALLOC, **env}
                step = run.start(
                    argv, running, cwd=self._tree, env=own, log=log, timeout=timeout, shortest_limit=shortest
                )
            runs = assign(_read_logs(Path(folder)), self._declared)
        if not runs.keys() <= set(started):
            run.add_gap("Meson ran tests that it had not listed")
        if step.ok:
            return _Attempt(step, runs, env)
        if set(tests) <= runs.keys() and not any(each.outcome in FAILING for each in runs.values()):
            run.add_gap(f"Meson {how_it_ended(step)}, but its results show no failure")
        error = _START_ERROR.search(condense(log))
        return _Attempt(step, runs, env, error[1] if error else "")

    def _result(self, test: DeclaredTest, attempt: _Attempt) -> TestResult:
        blank, step = self._blank(test), attempt.step
        if not (logged := attempt.runs.get(test)):
            if attempt.start_error:
                reason = f"It cannot be started: {attempt.start_error}"
                return replace(blank, outcome="failed", output=reason, reason=reason)
            if step.timed_out and not test.timeout:
                return replace(blank, outcome="timeout")
            return replace(blank, gap_reason=f"Meson {how_it_ended(step)} and gave no result for some tests")
        # Meson adds the option for GoogleTest's report, which is no argument of the test's own.
        command = [word for word in logged.command if not word.startswith("--gtest_output")]
        changed = {name: value for name, value in logged.env.items() if attempt.env.get(name) != value}
        return replace(
            blank,
            outcome=logged.outcome,
            output=logged.output,
            killed=logged.was_killed,
            reason=logged.reason(test.protocol),
            is_expected_failure=logged.result == "EXPECTEDFAIL",
            transcript=logged.transcript,
            launch=Launch(command, test.folder or self._tree, changed, blank.limit) if command else None,
        )

    @contextmanager
    def _tidily(self, tests: Sequence[DeclaredTest]) -> Iterator[None]:
        """Gives each missing program a stand-in, without which Meson runs no test. Removes GoogleTest's reports."""
        programs = {Path(test.command[0]) for test in tests}
        missing = [path for path in programs if owned.is_ours(path) and not path.exists()]
        reports = (
            Path(test.folder or self._tree, f"{test.own_name}.xml") for test in tests if test.protocol == "gtest"
        )
        new_reports = [path for path in reports if not path.exists()]
        try:
            for path in missing:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(f"#!/bin/sh\necho {shlex.quote(path.name)} was not built\nexit 99\n", encoding="utf-8")
                path.chmod(0o755)
            yield
        finally:
            for path in filter(owned.is_ours, [*missing, *new_reports]):
                owned.remove(path)


def _read_logs(folder: Path) -> list[LoggedRun]:
    """The name of a setup or a wrapper is part of the file's."""
    runs = []
    for path in folder.glob("*.json"):
        with path.open(encoding="utf-8", errors="replace") as lines:
            runs += read_log(lines)
    return runs
