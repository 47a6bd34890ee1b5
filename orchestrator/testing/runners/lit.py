"""Runs LLVM's lit."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.diagnostics.logs import condense
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING
from orchestrator.testing.readers.lit_json import read_lit_json
from orchestrator.testing.runners.base import (
    Env,
    Runner,
    SuiteRun,
    TestResult,
    how_it_ended,
    suite_without_results,
    unresolved_suite,
)

_NAMES_A_START = 300  # keeps the filter below the limit for one argument
_LONGEST_SUITE = 7 * 24 * 3600


class Lit(Runner):
    """The runner for lit suites."""

    def __init__(self, run: SuiteRun) -> None:
        super().__init__(run)
        self._listed: int | None = None
        # lit otherwise keeps only the first 10 KiB of a stream, and an assertion comes last.
        self._command = [run.program("lit"), "-D", "output_limit=1000000000", *run.args]

    def needs(self) -> set[str]:
        return self.run.artifacts.in_words([*self._command, *self.run.env.values()])

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        if self.run.pattern is None:
            return self._start(None, env, self.run.jobs)
        with self.run.workspace.pool.slots():
            step = process.capture([*self._command, "--show-tests"], cwd=self.run.cwd(), env=env)
        if not (step.ok and "-- Available Tests --" in step.out and step.out.endswith("\n")):
            return [suite_without_results("lit", step, step.out + step.err)]
        names = re.findall(r"^  (\S.* :: .*)$", step.out, re.MULTILINE)
        self._listed = len(names)
        return self._in_batches(list(filter(self.run.wants, names)), env, self.run.jobs)

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        return self._in_batches(names, env, 1)

    def _in_batches(self, names: Sequence[str], env: Env, jobs: int) -> list[TestResult]:
        batches = [names[start : start + _NAMES_A_START] for start in range(0, len(names), _NAMES_A_START)]
        return [result for batch in batches for result in self._start(batch, env, min(jobs, len(batch)))]

    def _start(self, names: Sequence[str] | None, env: Env, wanted_jobs: int) -> list[TestResult]:
        run, log = self.run, self.run.new_log()
        results = log.with_suffix(".json")
        argv = [*self._command, "-o", str(results)]
        argv += ["--filter", f"(?-i:^({'|'.join(map(re.escape, names))})$)"] if names else []
        limit = ["--timeout", str(math.ceil(run.timeout))]
        # lit cannot use the pool, so it gets its share of slots for the whole run.
        with run.workspace.pool.slots(wanted_jobs) as jobs:
            argv += ["-j", str(jobs)]
            step = process.run([*argv, *limit], cwd=run.cwd(), env=env, log=log, timeout=_LONGEST_SUITE)
            if not results.exists() and "psutil" in condense(log):
                # Without psutil lit has no limit for one test. It prints a line after each, which serves instead.
                step = process.run(
                    argv,
                    cwd=run.cwd(),
                    env={**env, "PYTHONUNBUFFERED": "1"},
                    log=log,
                    timeout=run.timeout,
                    heartbeat=log,
                )
                if step.timed_out:
                    return [
                        TestResult(
                            "lit",
                            "timeout",
                            "Install psutil beside lit to learn which test hangs.",
                            is_placeholder=True,
                        )
                    ]
        found = self._read(results, step, condense(log))
        return [result for result in found if not names or result.is_placeholder or result.name in names]

    def _read(self, results: Path, step: process.Step, output: str) -> list[TestResult]:
        if not results.exists():
            return [] if "did not discover any tests" in output else [suite_without_results("lit", step, output)]
        try:
            cases = read_lit_json(results)
        except UserError:
            return [unresolved_suite("lit", f"lit {how_it_ended(step)} and left results that cannot be read")]
        # lit's file leaves out the tests that it did not start.
        if "skipping remaining tests" in output:
            self.run.add_gap("lit stopped before its last test", "Take --max-failures and --max-time out of `args`.")
        elif not step.ok and not any(case.outcome in FAILING for case in cases):
            self.run.add_gap(f"lit {how_it_ended(step)}, but its results show no failure")
        discovered = re.search(r"^-- Testing: (?:\d+ of )?(\d+) tests", output, re.MULTILINE)
        if discovered and self._listed is not None and int(discovered[1]) > self._listed:
            self.run.add_gap("lit found more tests than it had listed")
        return [TestResult(case.name, case.outcome, case.output, killed=case.killed) for case in cases]
