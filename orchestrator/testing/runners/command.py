"""Runs any command. It is one test, unless it writes JUnit files or leaves traces of inner tests."""

from __future__ import annotations

import glob
import re
import shlex
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.diagnostics.logs import condense
from orchestrator.diagnostics.messages import says_more
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING, Outcome
from orchestrator.store.stamps import stamp
from orchestrator.testing import launch_log, protocols
from orchestrator.testing.artifacts import Programs
from orchestrator.testing.cases import Case, distinct, inner_name, kept_output, stable_name
from orchestrator.testing.launch_log import Launched
from orchestrator.testing.launches import Launch
from orchestrator.testing.protocols.automake import Logged, read_logged
from orchestrator.testing.protocols.prove import DUMP_VARIABLE, Prove
from orchestrator.testing.readers.junit import read_junit
from orchestrator.testing.runners import command_parts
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
from orchestrator.testing.transcripts import Transcript
from orchestrator.text import some

WHOLE_SUITE = ""
"""The name of the command itself in a named suite, where the suite's name says it all."""

_GO_ON_AFTER_A_FAILURE = ("pytest", "py.test", "ctest", "lit", "llvm-lit", "meson")
_STOP_OPTIONS = ("--stop-on-failure", "--max-failures", "--maxfail")
_PYTEST_STOPPED = re.compile(r"^!+ (?:stopping after \d+ failures|.*Interrupted: |_pytest.outcomes.Exit)", re.MULTILINE)
_FAIL_WITH_THE_TEST = "Have the command fail when a test does, as with `./$$t || exit 1` in a loop."
_HAS_OWN_JOBS = ("ninja", "cmake", "ctest", "meson")
_SHELL_SAW_AN_ABORT = re.compile(r"\bAborted\b")
_MAKE_DID_NOTHING = re.compile(r"^\S*make: (?:Nothing to be done for .*|.* is up to date\.)\n?\Z", re.MULTILINE)


class _Ran(NamedTuple):
    """One run of a command."""

    step: process.Step
    log: Path
    launches: list[Launched]
    tap: Path
    """The folder in which a harness such as `prove` kept its programs' output."""


def _adds_to_cases(outcome: Outcome, output: str, cases: Sequence[TestResult]) -> bool:
    """Returns whether the command's own ending or output shows a failure that its cases do not."""
    shown = [case.output for case in cases]
    # One failed case does not explain the abort of another program, which then wrote no file.
    if outcome == "failed" and any(case.outcome in FAILING for case in cases):
        return says_more(output, shown, ("assertion",))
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
        self._is_make = Path(first).name in ("make", "gmake")
        self._automake: dict[str, Logged] = {}
        """The tests of Automake's harness, by their names in the suite."""
        self._first_programs: set[Path] | None = None
        """The programs that the first run started."""

    def may_search_for_libraries(self) -> bool:
        return True

    def start_folders(self) -> set[Path]:
        return {self._cwd}

    def _programs(self) -> Programs:
        artifacts = self.run.artifacts
        return Programs(artifacts.in_words(self._command), artifacts.behind_scripts("", self._command, self._cwd))

    def needs(self) -> set[str]:
        return set(self._programs().all)

    def passed_whole(self, results: Sequence[TestResult]) -> list[str]:
        is_good = any(result.outcome == "passed" for result in results)
        return [self._name] if is_good and not any(result.outcome in FAILING for result in results) else []

    def launch_of(self, name: str) -> Launch | None:
        return self._launch

    @property
    def _launch(self) -> Launch:
        return self.run.emulation.completed(Launch(self._command, self._cwd).unwrapped())

    @property
    def _whole_command(self) -> list[str]:
        return self.run.emulation.completed(Launch(self._command, self._cwd)).command

    def _own_launch(self) -> Launch | None:
        """Returns the launch, if the command is itself a program of the build tree."""
        launch = self._launch
        return launch if launch.program_in(self.run.workspace.build) else None

    def _whole(self, outcome: Outcome, output: str = "") -> TestResult:
        """Returns the result of the command itself."""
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

    @property
    def builds_what_it_runs(self) -> bool:
        return self.run.workspace.suites_build and self._is_make

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        run, self._first_programs = self.run, None
        cannot_run = self._programs().cannot_run(unbuilt)
        if not (run.suite.junit or run.wants(self._name)):
            launch = self._own_launch()
            deferred = self._whole("not-built" if cannot_run else "not-run")
            return [replace(deferred, is_deferred=True, launch=launch, may_stop_early=not launch)]
        if cannot_run:
            return [self._whole("not-built")]
        if run.suite.junit:
            return [result for result in self._with_junit(env) if result.is_placeholder or run.wants(result.name)]
        return [self._start(env)]

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Runs each test of Automake's by itself through make. For any other test it runs the whole command."""
        if self.run.suite.junit:
            return self._with_junit(env)
        if not (self._is_make and all(name in self._automake for name in names)):
            return [self._start(env)]
        return [result for name in names for result in self._run_automake_test(name, env)]

    def _run_automake_test(self, name: str, env: Env) -> list[TestResult]:
        test = self._automake[name]
        trs, variables = test.log.with_suffix(".trs"), [word for word in self._command[1:] if re.match(r"\w+=", word)]
        before, folder = stamp(trs), test.log.parents[len(Path(test.case.name).parts) - 1]
        ran = self._call([self._command[0], "check-TESTS", *variables, f"TESTS={test.case.name}"], folder, name, env)
        if stamp(trs) == before or not (logged := read_logged(trs)):
            return []
        part = command_parts.automake_part(name, logged, ran.launches, self.run.workspace.build)
        return [replace(part, outers=(self._name,))]

    def _call(self, argv: Sequence[str], cwd: Path, name: str, env: Env, logs_launches: bool = True) -> _Ran:
        run, pool, log = self.run, self.run.workspace.pool, self.run.new_log()
        # A `make check` may not be written for parallel jobs. With -k it goes on past a test that fails.
        has_jobs = run.jobs > 1 and (bool(run.suite.jobs) or Path(argv[0]).name in _HAS_OWN_JOBS)
        own = command_parts.with_flags(env, f"k -O{pool.env['MAKEFLAGS']}" if has_jobs else "k")
        tap = log.with_suffix(".tap")
        own.setdefault(DUMP_VARIABLE, str(tap))
        # Not among the cell's logs, which CI uploads: the records hold the environment.
        with tempfile.TemporaryDirectory(dir=run.workspace.scratch) as name_of_folder:
            folder = Path(name_of_folder)
            if logs_launches and not self._own_launch():
                own |= launch_log.variables(run.workspace, run.out, env, folder, run.emulation.foreign_unit)
            with pool.slots():
                # The limit is for one test, so it starts anew with each program.
                fds = pool.fds if has_jobs else ()
                step = run.start(
                    argv, name, cwd=cwd, env=own, log=log, timeout=run.timeout, pass_fds=fds, heartbeat=folder
                )
            launches = [
                replace(each, launch=run.emulation.completed(each.launch))
                for each in launch_log.read_launches(folder, own)
            ]
        if "BUILDPARITY_LAUNCHES" in own and launch_log.IS_IN_THE_WAY.search(condense(log)):
            return self._call(argv, cwd, name, env, logs_launches=False)
        return _Ran(step, log, launches, tap)

    def _start(self, env: Env) -> TestResult:
        build, launch = self.run.workspace.build, self._own_launch()
        before = {} if launch else command_parts.automake_results(build)
        ran = self._call(self._whole_command, self._cwd, self._name, env)
        outcome, output = outcome_of(ran.step), condense(ran.log)
        whole = replace(self._whole(outcome, kept_output(outcome, output)), reason=signal_of(ran.step))
        whole = replace(whole, killed=was_killed(ran.step), transcript=Transcript(ran.log), launch=launch)
        if launch:
            return whole
        if self._skipped_work(ran, output):
            return replace(whole, gap_reason="the command did not run its tests again")
        written = [path for path, now in command_parts.automake_results(build).items() if now != before.get(path)]
        whole = self._with_automake_logs(whole, ran, output, written) or self._without_automake_logs(whole, ran, output)
        self._check_launches(ran, whole.parts)
        return whole

    def _with_automake_logs(self, whole: TestResult, ran: _Ran, output: str, written: list[Path]) -> TestResult | None:
        """Adds a part for each test of Automake's parallel harness. None if that did not run."""
        build = self.run.workspace.build
        is_below_cwd = self._cwd.is_relative_to(build) and all(path.is_relative_to(self._cwd) for path in written)
        top = self._cwd if is_below_cwd else build
        hung = command_parts.hung_under_automake(ran.launches, ran.log, top) if ran.step.timed_out else []
        tests = command_parts.automake_tests(written, top)
        if not (tests or hung):
            return None
        self._automake |= {inner_name(self._name, name): test for name, test in tests.items()}
        parts = [command_parts.automake_part(name, test, ran.launches, build) for name, test in tests.items()]
        is_own = command_parts.fails_beside_automake(output)
        return replace(
            whole,
            parts=parts + hung,
            fails_beside_parts=is_own and not hung,
            may_stop_early=is_own or ran.step.timed_out or not self._is_make,
        )

    def _skipped_work(self, ran: _Ran, output: str) -> bool:
        """Returns whether a rerun passed by doing less, as when make takes the output of a failed test for done."""
        started = {each.program for each in ran.launches}
        if self._first_programs is None:
            self._first_programs = started
            return False
        return ran.step.ok and (not started >= self._first_programs or bool(_MAKE_DID_NOTHING.search(output)))

    def _without_automake_logs(self, whole: TestResult, ran: _Ran, output: str) -> TestResult:
        build = self.run.workspace.build
        whole = replace(whole, may_stop_early=self._is_make or bool(ran.launches))
        protocol, reading = protocols.read_tests(Transcript(ran.log)) or (None, None)
        if isinstance(protocol, Prove) and reading:
            is_whole = reading.finished and Path(self._command[0]).name == "prove"
            return replace(
                whole, parts=command_parts.harness_parts(reading.cases, ran.tap), may_stop_early=not is_whole
            )
        if protocol and protocol.is_harness:
            is_own = command_parts.fails_beside_automake(output)
            return replace(whole, fails_beside_parts=is_own, launch=self.launch_of(self._name))
        parts = command_parts.segments(ran.launches, ran.log, build, ran.step.timed_out)
        self._check_messages(ran, output, parts)
        return replace(whole, parts=parts, lone_programs=command_parts.lone_programs(ran.launches, ran.log, build))

    def _check_messages(self, ran: _Ran, output: str, parts: Sequence[TestResult]) -> None:
        """Adds a gap if the command passed, although its log shows an assertion that stopped a program."""
        if ran.step.ok and says_more(output, (part.output for part in parts), ("assertion",)):
            stopped = command_parts.stopped_programs(ran.launches, parts, self.run.workspace.build)
            if stopped or _SHELL_SAW_AN_ABORT.search(output):
                self._report_ignored_assertion(stopped)

    def _check_launches(self, ran: _Ran, parts: Sequence[TestResult]) -> None:
        """Adds a gap if the command passed, although a program stopped at an `assert`, wherever its message went."""
        unreported = command_parts.unreported_assertions(ran.launches, parts) if ran.step.ok else []
        if stopped := command_parts.stopped_programs(unreported, parts, self.run.workspace.build):
            self._report_ignored_assertion(stopped)

    def _report_ignored_assertion(self, programs: Sequence[str]) -> None:
        if not any(gap.remedy == _FAIL_WITH_THE_TEST for gap in self.run.gaps):
            reason = (
                f"the command exited with status 0 although {some(programs, 3) or 'a program'} stopped at an assertion"
            )
            self.run.add_gap(reason, _FAIL_WITH_THE_TEST)

    def _reports(self) -> dict[Path, object]:
        run = self.run
        pattern = run.fill(run.suite.junit or "", quote=glob.escape)
        found = glob.glob(pattern, root_dir=self._cwd, recursive=True) if pattern else []  # noqa: PTH207
        return {self._cwd / name: stamp(self._cwd / name) for name in sorted(found)}

    def _goes_on_after_a_failure(self, output: str, env: Env) -> bool:
        """Returns whether the command is known to run all its tests. A script of any kind may not."""
        launch = self._launch
        first, *args = launch.argv
        if not (program := launch.program_in(self.run.workspace.build)):
            tool = args[1] if args[:1] == ["-m"] and args[1:] else Path(first).name
            is_told_to_stop = any(word.startswith(_STOP_OPTIONS) for word in args) or _PYTEST_STOPPED.search(output)
            return tool in _GO_ON_AFTER_A_FAILURE and not is_told_to_stop
        own = launch.environment(env)

        def ask(words: list[str]) -> str:
            with self.run.workspace.pool.slots():
                argv = [*launch.emulator, str(program), *words]
                step = process.capture(argv, cwd=self._cwd, env=own, timeout=self.run.timeout)
            return step.out + step.err

        protocol = protocols.protocol_of(program)
        return bool(protocol and not protocol.skips_after_failure(args, own, ask))

    def _with_junit(self, env: Env) -> list[TestResult]:
        """Runs the command, and returns the tests in the JUnit files that it wrote."""
        run, before = self.run, self._reports()
        ran = self._call(self._whole_command, self._cwd, self._name, env)
        step, outcome, output = ran.step, outcome_of(ran.step), condense(ran.log)
        # A file that this start did not write is left from an earlier one.
        written = [path for path, now in self._reports().items() if now != before.get(path)]
        cases = [case for path in written for case in self._read(path)]
        names = distinct(stable_name(case.name) for case in cases)
        may_stop_early = not (step.ok or self._goes_on_after_a_failure(output, env))
        found = [
            TestResult(name, case.outcome, case.output, reason=case.reason, may_stop_early=may_stop_early)
            for name, case in zip(names, cases, strict=True)
        ]
        self._check_messages(ran, output, found)
        self._check_launches(ran, found)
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
            cases, contradictions, _ = read_junit(path)
        except UserError as error:
            self.run.add_gap(portable(str(error)).rstrip("."))
            return []
        for contradiction in contradictions:
            self.run.add_gap(portable(f"{path} {contradiction}"))
        return cases
