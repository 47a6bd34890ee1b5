"""Runs a GoogleTest program, one case a process, as an abort would take the later cases with it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from orchestrator import owned, process
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import says_more
from orchestrator.results.model import FAILING
from orchestrator.sources.files import read_text
from orchestrator.testing.cases import kept_output
from orchestrator.testing.launches import Launch
from orchestrator.testing.protocols.googletest import is_disabled, read_listing
from orchestrator.testing.runners.base import (
    Env,
    Runner,
    SuiteRun,
    TestResult,
    how_it_ended,
    never_started,
    outcome_of,
    signal_of,
    unresolved_suite,
    was_killed,
)


def _names_in_report(report: Path) -> list[str] | None:
    """The tests in a file of `--gtest_output=json`. None if it is missing or cut short."""
    try:
        suites = json.loads(read_text(report), strict=False)["testsuites"]
        return [f"{suite['name']}.{case['name']}" for suite in suites for case in suite["testsuite"] if case["name"]]
    except (ValueError, LookupError, TypeError):
        return None


def _is_cut_short(listing: process.Step, report: Path, printed: Sequence[str]) -> bool:
    """Whether a listing that left no readable report may lack tests."""
    return was_killed(listing) or (listing.ok and (report.exists() or not printed or not listing.out.endswith("\n")))


def _printed_a_pass(name: str, output: str) -> bool:
    return f"[       OK ] {name}" in output or "[  PASSED  ] 1 test" in output


class GoogleTest(Runner):
    """The runner for one GoogleTest program."""

    def __init__(self, run: SuiteRun) -> None:
        super().__init__(run)
        self._words = [run.program(""), *run.args] if run.suite.program else [run.program(run.args[0]), *run.args[1:]]
        self._cwd = run.cwd(run.workspace.work)

    @cached_property
    def _launch(self) -> Launch:
        return self.run.emulation.completed(Launch(self._words, self._cwd))

    @property
    def _command(self) -> list[str]:
        return self._launch.command

    @property
    def _name(self) -> str:
        return Path(self._launch.argv[0]).name

    def start_folders(self) -> set[Path]:
        return {self._cwd}

    def needs(self) -> set[str]:
        return self.run.artifacts.in_words(self._words)

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        if self.needs() & unbuilt:
            return [TestResult(self._name, "not-built", is_placeholder=True, programs=frozenset(self.needs()))]
        if obstacle := self.run.emulation.obstacle(self._launch, env):
            return [never_started(unresolved_suite(self._name, ""), obstacle)]
        report = self.run.new_log().with_suffix(".json")
        with self.run.workspace.pool.slots():
            argv = [*self._command, "--gtest_list_tests", f"--gtest_output=json:{report}"]
            step = process.capture(argv, cwd=self._cwd, env=env, timeout=self.run.timeout)
        # Old versions write no file. Where there is one, it shows that the list is whole.
        reported = _names_in_report(report)
        printed = read_listing(step.out[: step.out.rfind("\n") + 1])
        wanted = list(filter(self.run.wants, reported or printed))
        found = self.run.workspace.pool.map(lambda name: self._start(name, env), wanted, self.run.jobs)
        if reported is None and _is_cut_short(step, report, printed):
            reason = f"{self._name} {how_it_ended(step)} and gave no whole list of its tests"
            return [*found, unresolved_suite(self._name, reason)]
        explained = step.ok
        if reported is not None:
            explained = step.ok or was_killed(step) or any(result.outcome in FAILING for result in found)
        if not explained or says_more(step.err, (result.output for result in found)):
            found.append(TestResult(self._name, outcome_of(step), step.err or step.out[-2000:], is_placeholder=True))
        return found

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        return self.run.workspace.pool.map(lambda name: self._start(name, env), names, 1)

    def _may_hide_reports(self, output: str) -> bool:
        """With no output at all, a sanitizer's report would have been lost too."""
        return bool(self.run.workspace.cell.sanitizer) and not output

    def launch_of(self, name: str) -> Launch | None:
        return Launch([*self._command, f"--gtest_filter={name}", "--gtest_color=no"], self._cwd)

    def _start(self, name: str, env: Env) -> TestResult:
        if is_disabled(name, self._command):
            return TestResult(name, "skipped")
        log = self.run.new_log()
        report = log.with_suffix(".json")
        argv = [*self._command, f"--gtest_filter={name}", "--gtest_color=no", f"--gtest_output=json:{report}"]
        step = self.run.start(argv, name, cwd=self._cwd, env=env, log=log, timeout=self.run.timeout)
        outcome, output = outcome_of(step), condense(log)
        # With a listener of the project's own, only the file shows that the test ran.
        reported = name in (_names_in_report(report) or ())
        failed = f"[  FAILED  ] {name}" in output or (reported and '"failure":' in read_text(report))
        owned.remove(report)
        if step.ok and failed:
            outcome = "failed"
        elif step.ok and "[  SKIPPED ]" in output:
            outcome = "skipped"
        elif step.ok and not _printed_a_pass(name, output):
            if f"[ RUN      ] {name}" in output:
                outcome, output = "failed", f"{output}\nThe program exited with status 0 in the middle of this test."
            elif not reported or self._may_hide_reports(output):
                return TestResult(
                    name, "not-run", gap_reason=f"{self._name} exited with status 0 and no sign that the test ran"
                )
        if not (output := kept_output(outcome, output)):
            owned.remove(log)
        return TestResult(name, outcome, output, killed=was_killed(step), reason=signal_of(step))
