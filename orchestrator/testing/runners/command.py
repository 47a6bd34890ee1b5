"""Runs any command. It is one test, unless it writes JUnit files."""

from __future__ import annotations

import glob
import shlex
from collections.abc import Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING
from orchestrator.sources.files import stamp
from orchestrator.testing.cases import Case, distinct, kept_output, stable_name
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.runners.base import Env, Ran, SuiteRun, how_it_ended, lost, outcome_of, was_killed

WHOLE_SUITE = ""
"""The name of the command itself in a named suite, where the suite's name says it all."""


class Command:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        first, *rest = [run.suite.program, *run.args] if run.suite.program else run.args
        in_cwd = run.suite.cwd and not run.suite.program and "/" in first
        self._command = [first if in_cwd else run.program(first), *rest]
        # From the words as typed, which are the same in every cell.
        self._name = WHOLE_SUITE if run.suite.name else shlex.join(filter(None, [run.suite.program, *run.suite.args]))

    def _programs(self) -> tuple[set[str], set[str]]:
        artifacts = self._run.artifacts
        return artifacts.in_words(self._command), artifacts.behind_scripts("", self._command, self._run.cwd())

    def needs(self) -> set[str]:
        return set().union(*self._programs())

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[Ran]:
        named, hidden = self._programs()
        has_cases = bool(self._run.suite.junit)
        if not (has_cases or self._run.wants(self._name)):
            return []
        if named & unbuilt or (hidden and hidden <= unbuilt):
            return [Ran(self._name, "not-built", stands_in=has_cases, programs=frozenset(named | hidden))]
        return [ran for ran in self._start(env) if ran.stands_in or self._run.wants(ran.name)]

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        """The command can only run whole."""
        return self._start(env)

    def _reports(self) -> dict[Path, object]:
        run = self._run
        pattern = run.fill(run.suite.junit or "", quote=glob.escape)
        found = glob.glob(pattern, root_dir=run.cwd(), recursive=True) if pattern else []  # noqa: PTH207
        return {run.cwd() / name: stamp(run.cwd() / name) for name in sorted(found)}

    def _start(self, env: Env) -> list[Ran]:
        run, pool, log, before = self._run, self._run.workspace.pool, self._run.new_log(), self._reports()
        with pool.slots():
            step = process.run(
                self._command, cwd=run.cwd(), env={**env, **pool.env}, log=log, timeout=run.timeout, pass_fds=pool.fds
            )
        outcome, output = outcome_of(step), condense(log)
        if not run.suite.junit:
            programs = frozenset(self.needs())
            return [Ran(self._name, outcome, kept_output(outcome, output), programs=programs, killed=was_killed(step))]
        # A file that this start did not write is left from an earlier one.
        written = [path for path, now in self._reports().items() if now != before.get(path)]
        cases = [case for path in written for case in self._read(path)]
        names = distinct(stable_name(case.name) for case in cases)
        found = [Ran(name, case.outcome, case.output) for name, case in zip(names, cases, strict=True)]
        if was_killed(step):
            return [*found, lost(self._name, "the command was killed")]
        if step.ok and not written:
            run.add_gap(f"the command {how_it_ended(step)} and wrote no file that matches {run.suite.junit}")
        shown = [ran.output for ran in found]
        # One failed case does not explain the abort of another program, which then wrote no file.
        explained = outcome == "failed" and any(ran.outcome in FAILING for ran in found)
        if explained:
            stands_in = says_more(output, shown, ("sanitizer", "assertion"))
        else:
            stands_in = not step.ok or says_more(output, shown)
        if stands_in:
            found.append(Ran(self._name, outcome, output or " ", stands_in=True))
        return found

    def _read(self, path: Path) -> list[Case]:
        portable = self._run.workspace.locator.portable
        try:
            cases, doubts = read_junit(path)
        except UserError as error:
            self._run.add_gap(portable(str(error)).rstrip("."))
            return []
        for doubt in doubts:
            self._run.add_gap(portable(f"{path} {doubt}"))
        return cases
