"""Runs any command. It is one test, unless it writes JUnit files."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator import process
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING, Outcome
from orchestrator.sources.files import stamp
from orchestrator.testing.artifacts import Programs
from orchestrator.testing.cases import Case, distinct, kept_output, stable_name
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.runners.base import (
    Env,
    Runner,
    SuiteRun,
    TestResult,
    how_it_ended,
    outcome_of,
    signal_of,
    unresolved_suite,
    was_killed,
)

WHOLE_SUITE = ""
"""The name of the command itself in a named suite, where the suite's name says it all."""


def _adds_to_cases(outcome: Outcome, output: str, cases: Sequence[TestResult]) -> bool:
    """Whether the command's own ending or output shows a failure that its cases do not."""
    shown = [case.output for case in cases]
    # One failed case does not explain the abort of another program, which then wrote no file.
    if outcome == "failed" and any(case.outcome in FAILING for case in cases):
        return says_more(output, shown, ("sanitizer", "assertion"))
    return outcome != "passed" or says_more(output, shown)


class Command(Runner):
    """The runner for any command."""

    def __init__(self, run: SuiteRun) -> None:
        super().__init__(run)
        first, *rest = [run.suite.program, *run.args] if run.suite.program else run.args
        in_cwd = run.suite.cwd and not run.suite.program and "/" in first
        self._cwd = run.cwd(run.workspace.work if run.workspace.originals else None)
        self._command = [first if in_cwd else run.program(first), *rest]
        # From the words as typed, which are the same in every cell.
        self._name = WHOLE_SUITE if run.suite.name else shlex.join(filter(None, [run.suite.program, *run.suite.args]))

    def may_search_for_libraries(self) -> bool:
        return True

    def start_folders(self) -> set[Path]:
        return {self._cwd}

    def _programs(self) -> Programs:
        artifacts = self.run.artifacts
        return Programs(artifacts.in_words(self._command), artifacts.behind_scripts("", self._command, self._cwd))

    def needs(self) -> set[str]:
        return set(self._programs().all)

    def _whole(self, outcome: Outcome, output: str = "") -> TestResult:
        """The result of the command itself."""
        has_cases = bool(self.run.suite.junit)
        return TestResult(
            self._name,
            outcome,
            output,
            is_placeholder=has_cases,
            is_whole_suite=not has_cases,
            programs=self._programs().all,
        )

    def not_built(self) -> TestResult:
        return super().not_built() if self.run.suite.junit else self._whole("not-built")

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        if not (self.run.suite.junit or self.run.wants(self._name)):
            return []
        if self._programs().cannot_run(unbuilt):
            return [self._whole("not-built")]
        return [result for result in self._start(env) if result.is_placeholder or self.run.wants(result.name)]

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """The command can only run whole."""
        return self._start(env)

    def _reports(self) -> dict[Path, object]:
        run = self.run
        pattern = run.fill(run.suite.junit or "", quote=glob.escape)
        found = glob.glob(pattern, root_dir=self._cwd, recursive=True) if pattern else []  # noqa: PTH207
        return {self._cwd / name: stamp(self._cwd / name) for name in sorted(found)}

    def _start(self, env: Env) -> list[TestResult]:
        run, pool, log, before = self.run, self.run.workspace.pool, self.run.new_log(), self._reports()
        with pool.slots():
            step = process.run(
                self._command, cwd=self._cwd, env={**env, **pool.env}, log=log, timeout=run.timeout, pass_fds=pool.fds
            )
        outcome, output = outcome_of(step), condense(log)
        if not run.suite.junit:
            whole = self._whole(outcome, kept_output(outcome, output))
            return [replace(whole, killed=was_killed(step), reason=signal_of(step))]
        # A file that this start did not write is left from an earlier one.
        written = [path for path, now in self._reports().items() if now != before.get(path)]
        cases = [case for path in written for case in self._read(path)]
        names = distinct(stable_name(case.name) for case in cases)
        found = [
            TestResult(name, case.outcome, case.output, reason=case.reason)
            for name, case in zip(names, cases, strict=True)
        ]
        if was_killed(step):
            return [*found, unresolved_suite(self._name, "the command was killed")]
        if step.ok and not written:
            run.add_gap(f"the command {how_it_ended(step)} and wrote no file that matches {run.suite.junit}")
        if _adds_to_cases(outcome, output, found):
            found.append(TestResult(self._name, outcome, output or " ", is_placeholder=True, reason=signal_of(step)))
        return found

    def _read(self, path: Path) -> list[Case]:
        portable = self.run.workspace.locator.portable
        try:
            cases, contradictions = read_junit(path)
        except UserError as error:
            self.run.add_gap(portable(str(error)).rstrip("."))
            return []
        for contradiction in contradictions:
            self.run.add_gap(portable(f"{path} {contradiction}"))
        return cases
