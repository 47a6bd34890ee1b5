"""Runs LLVM's lit."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

from orchestrator import process
from orchestrator.runners.base import Env, Ran, SuiteRun
from orchestrator.tools.lit_json import read_lit_json
from orchestrator.tools.output import condense

_NAMES_A_START = 300  # keeps the filter below the limit for one argument
_LONGEST_SUITE = 7 * 24 * 3600


class Lit:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        # lit otherwise keeps only the first 10 KiB of a stream, and an assertion comes last.
        self._command = [run.program("lit"), "-D", "output_limit=1000000000", *run.args]

    def needs(self) -> set[str]:
        return self._run.artifacts.in_words([*self._command, *self._run.env.values()])

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[Ran]:
        if self._run.pattern is None:
            return self._start(None, env, self._run.jobs)
        with self._run.bench.pool.slots():
            step = process.capture([*self._command, "--show-tests"], cwd=self._run.cwd(), env=env)
        if not step.ok:
            return [Ran("lit", "failed", step.out + step.err, stands_in=True)]
        names = list(filter(self._run.wants, re.findall(r"^  (\S.* :: .*)$", step.out, re.MULTILINE)))
        return self._in_batches(names, env, self._run.jobs)

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        return self._in_batches(names, env, 1)

    def _in_batches(self, names: Sequence[str], env: Env, jobs: int) -> list[Ran]:
        batches = [names[start : start + _NAMES_A_START] for start in range(0, len(names), _NAMES_A_START)]
        return [ran for batch in batches for ran in self._start(batch, env, min(jobs, len(batch)))]

    def _start(self, names: Sequence[str] | None, env: Env, wanted_jobs: int) -> list[Ran]:
        run, log = self._run, self._run.new_log()
        results = log.with_suffix(".json")
        argv = [*self._command, "-o", str(results)]
        argv += ["--filter", f"(?-i:^({'|'.join(map(re.escape, names))})$)"] if names else []
        limit = ["--timeout", str(math.ceil(run.timeout))]
        # lit cannot use the pool, so it gets its share of slots for the whole run.
        with run.bench.pool.slots(wanted_jobs) as jobs:
            argv += ["-j", str(jobs)]
            process.run([*argv, *limit], cwd=run.cwd(), env=env, log=log, timeout=_LONGEST_SUITE)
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
                        Ran("lit", "timeout", "Install psutil beside lit to learn which test hangs.", stands_in=True)
                    ]
        if not results.exists():
            output = condense(log)
            return [] if "did not discover any tests" in output else [Ran("lit", "failed", output, stands_in=True)]
        return [Ran(*case) for case in read_lit_json(results) if not names or case.name in names]
