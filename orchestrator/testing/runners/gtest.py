"""Runs a GoogleTest program, one case a process, as an abort would take the later cases with it."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import says_more
from orchestrator.results.model import FAILING
from orchestrator.sources.files import read_text
from orchestrator.testing.cases import kept_output
from orchestrator.testing.runners.base import Env, Ran, SuiteRun, how_it_ended, lost, outcome_of, was_killed


def read_listing(text: str) -> list[str]:
    names, suite = [], ""
    for line in text.splitlines():
        if heading := re.fullmatch(r"([\w/]+\.)(?: +#.*)?", line):
            suite = heading[1]
        elif suite and (case := re.fullmatch(r"  ([\w/]+)(?: +#.*)?", line)):
            names.append(suite + case[1])
    return names


def _names_in_report(report: Path) -> list[str] | None:
    """The tests in a file of `--gtest_output=json`. None if it is missing or cut short."""
    try:
        suites = json.loads(read_text(report), strict=False)["testsuites"]
        return [f"{suite['name']}.{case['name']}" for suite in suites for case in suite["testsuite"] if case["name"]]
    except (ValueError, LookupError, TypeError):
        return None


class GoogleTest:
    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        self._command = [run.program(""), *run.args] if run.suite.program else [run.program(run.args[0]), *run.args[1:]]
        self._cwd = run.cwd(run.workspace.build)
        self._name = Path(self._command[0]).name

    def needs(self) -> set[str]:
        return self._run.artifacts.in_words(self._command)

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[Ran]:
        if self.needs() & unbuilt:
            return [Ran(self._name, "not-built", stands_in=True, programs=frozenset(self.needs()))]
        report = self._run.new_log().with_suffix(".json")
        with self._run.workspace.pool.slots():
            argv = [*self._command, "--gtest_list_tests", f"--gtest_output=json:{report}"]
            step = process.capture(argv, cwd=self._cwd, env=env, timeout=self._run.timeout)
        # Old versions write no file. Where there is one, it shows that the list is whole.
        reported = _names_in_report(report)
        printed = read_listing(step.out[: step.out.rfind("\n") + 1])
        wanted = list(filter(self._run.wants, reported or printed))
        found = self._run.workspace.pool.map(lambda name: self._start(name, env), wanted, self._run.jobs)
        stand_in = Ran(self._name, outcome_of(step), step.err or step.out[-2000:], stands_in=True)
        if reported is not None:
            explained = step.ok or was_killed(step) or any(ran.outcome in FAILING for ran in found)
        elif was_killed(step) or (step.ok and (report.exists() or not printed or not step.out.endswith("\n"))):
            return [*found, lost(self._name, f"{self._name} {how_it_ended(step)} and gave no whole list of its tests")]
        else:
            explained = step.ok
        if not explained or says_more(step.err, (ran.output for ran in found)):
            found.append(stand_in)
        return found

    def run_alone(self, names: Sequence[str], env: Env) -> list[Ran]:
        return self._run.workspace.pool.map(lambda name: self._start(name, env), names, 1)

    def _start(self, name: str, env: Env) -> Ran:
        if re.search(r"(^|[./])DISABLED_", name) and "--gtest_also_run_disabled_tests" not in self._command:
            return Ran(name, "skipped")
        log = self._run.new_log()
        report = log.with_suffix(".json")
        argv = [*self._command, f"--gtest_filter={name}", "--gtest_color=no", f"--gtest_output=json:{report}"]
        step = process.run(argv, cwd=self._cwd, env=env, log=log, timeout=self._run.timeout)
        outcome, output = outcome_of(step), condense(log)
        # With a listener of the project's own, only the file shows that the test ran.
        reported = name in (_names_in_report(report) or ())
        failed = f"[  FAILED  ] {name}" in output or (reported and '"failure":' in read_text(report))
        report.unlink(missing_ok=True)
        if step.ok and failed:
            outcome = "failed"
        elif step.ok and "[  SKIPPED ]" in output:
            outcome = "skipped"
        elif step.ok and f"[       OK ] {name}" not in output and "[  PASSED  ] 1 test" not in output:
            if f"[ RUN      ] {name}" in output:
                outcome, output = "failed", f"{output}\nThe program exited with status 0 in the middle of this test."
            elif not reported or (self._run.workspace.cell.sanitizer and not output):
                return Ran(name, "not-run", doubt=f"{self._name} exited with status 0 and no sign that the test ran")
        if not (output := kept_output(outcome, output)):
            log.unlink()
        return Ran(name, outcome, output, killed=was_killed(step))
