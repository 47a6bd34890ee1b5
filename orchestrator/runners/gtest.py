"""Runs a GoogleTest program, one case a process, as an abort would take the later cases with it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.runners.base import Env, Ran, SuiteRun, outcome_of
from orchestrator.tools.cases import kept_output
from orchestrator.tools.output import condense


def read_listing(text: str) -> list[str]:
    names, suite = [], ""
    for line in text.splitlines():
        if heading := re.fullmatch(r"([\w/]+\.)(?: +#.*)?", line):
            suite = heading[1]
        elif suite and (case := re.fullmatch(r"  ([\w/]+)(?: +#.*)?", line)):
            names.append(suite + case[1])
    return names


class GoogleTest:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        self._command = [run.program(""), *run.args] if run.suite.program else [run.program(run.args[0]), *run.args[1:]]
        self._cwd = run.cwd(run.bench.build)
        self._name = Path(self._command[0]).name

    def needs(self) -> set[str]:
        return self._run.artifacts.in_words(self._command)

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[Ran]:
        if self.needs() & unbuilt:
            return [Ran(self._name, "not-built", stands_in=True, programs=frozenset(self.needs()))]
        with self._run.bench.pool.slots():
            argv = [*self._command, "--gtest_list_tests"]
            step = process.capture(argv, cwd=self._cwd, env=env, timeout=self._run.timeout)
        names = read_listing(step.out)
        if not (step.ok or names):
            return [Ran(self._name, outcome_of(step), step.err, stands_in=True)]
        wanted = list(filter(self._run.wants, names))
        return self._run.bench.pool.map(lambda name: self._start(name, env), wanted, self._run.jobs)

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        return self._run.bench.pool.map(lambda name: self._start(name, env), names, 1)

    def _start(self, name: str, env: Env) -> Ran:
        if re.search(r"(^|[./])DISABLED_", name) and "--gtest_also_run_disabled_tests" not in self._command:
            return Ran(name, "skipped")
        log = self._run.new_log()
        argv = [*self._command, f"--gtest_filter={name}", "--gtest_color=no"]
        outcome = outcome_of(process.run(argv, cwd=self._cwd, env=env, log=log, timeout=self._run.timeout))
        output = condense(log)
        if outcome == "passed" and "[  SKIPPED ]" in output:
            outcome = "skipped"
        elif outcome == "passed" and f"[ RUN      ] {name}" in output and f"[       OK ] {name}" not in output:
            outcome, output = "failed", f"{output}\nThe program exited with status 0 in the middle of this test."
        if not (output := kept_output(outcome, output)):
            log.unlink()
        return Ran(name, outcome, output)
