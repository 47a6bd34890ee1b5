"""Lists and runs the tests of one program, as its protocol allows."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

from orchestrator import process
from orchestrator.diagnostics.messages import has_report, says_more
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing.cases import Case, joined, kept_output
from orchestrator.testing.launches import Launch
from orchestrator.testing.protocols.base import Protocol, Reading
from orchestrator.testing.runners.base import Env, SuiteRun, TestResult, outcome_of, signal_of, was_killed
from orchestrator.testing.transcripts import Transcript

_LONGEST_SELECTION = 60_000  # keeps a filter below the limit for one argument
_MOST_HANGS = 2
_MOST_CONFIRMATIONS = 4
_LONGEST_LISTING_SECONDS = 120


@dataclass
class Finished:
    """All that is known of a program's tests."""

    cases: list[Case] = field(default_factory=list)
    unnamed: Outcome | None = None
    """The outcome of those that are not among them."""
    has_culprit: bool = False
    """One of the cases is what ended the first run."""
    has_stray_failure: bool = False
    """A later run failed outside its tests."""

    @classmethod
    def as_read(cls, reading: Reading, ending: TestResult) -> Finished:
        """Returns what one run shows. The test that ended it gets the outcome of its process."""
        cases = list(reading.cases)
        has_culprit = not reading.finished and any(case.outcome == "crashed" for case in cases[-1:])
        if has_culprit:
            outcome: Outcome = "timeout" if ending.outcome == "timeout" else "crashed"
            cases[-1] = cases[-1]._replace(outcome=outcome, reason=ending.reason, killed=ending.killed)
        unnamed: Outcome | None = None if reading.total is None else "passed"
        if reading.has_lost_tests or not reading.finished:
            unnamed = "not-run"
        return cls(cases, unnamed, has_culprit)


def _batches(names: Sequence[str]) -> Iterator[list[str]]:
    batch: list[str] = []
    length = 0
    for name in names:
        if batch and length + len(name) > _LONGEST_SELECTION:
            yield batch
            batch, length = [], 0
        batch.append(name)
        length += len(name) + 16
    if batch:
        yield batch


class _Started(NamedTuple):
    """What one process printed, and how it ended."""

    reading: Reading | None
    ending: TestResult


def _names(cases: Sequence[Case], *outcomes: str) -> set[str]:
    """Returns the names of the cases that have one of these outcomes."""
    return {case.name for case in cases if case.outcome in outcomes}


def _needs_list(reading: Reading) -> bool:
    return reading.total is not None or not reading.finished


def _passed(names: Sequence[str], reading: Reading, ending: TestResult) -> set[str]:
    """Returns the tests that a finished run of these shows not to fail."""
    failed = _names(reading.cases, *FAILING)
    ran_all = (reading.total or len(reading.cases)) >= len(names)
    return set(names) - failed if ran_all and (failed or ending.outcome == "passed") else set()


def _fails_outside(cases: Sequence[Case], reading: Reading, ending: TestResult) -> bool:
    """Returns whether a run shows a failure that belongs to none of these cases."""
    is_unexplained = ending.outcome in FAILING and not _names(cases, *FAILING)
    return is_unexplained or bool(reading.fault) or says_more(reading.rest, [])


def _with_silent_passes(names: Sequence[str], cases: list[Case], reading: Reading, ending: TestResult) -> list[Case]:
    """Adds a pass for each test that a run does not name. Empty unless its count and exit status bear that out."""
    # Each further crash would run the silent passes once more.
    is_plain = reading.finished and not (reading.has_expected_failures or says_more(reading.rest, []))
    status_agrees = (ending.outcome in FAILING) == bool(_names(cases, *FAILING))
    if not (is_plain and status_agrees) or (reading.total or 0) < len(names):
        return []
    named = {case.name for case in cases}
    return [*cases, *(Case(name, "passed") for name in names if name not in named)]


def _outcome_alone(name: str, reading: Reading, ending: TestResult) -> Outcome | None:
    """Returns the outcome of a test that had a process to itself, which exited. None if it may not have run."""
    own = [case for case in joined(reading.cases) if case.name == name]
    if not (own or reading.total):
        return None
    outcome = own[0].outcome if own else ending.outcome
    if outcome in FAILING and ending.outcome == "passed" and reading.finished and reading.total is not None:
        return "passed"  # its failure is expected
    if outcome == "passed" and (ending.outcome in FAILING or not reading.finished):
        # The program may refuse something, as Qt's second class does the functions of its first.
        return None if own and not has_report(ending.output) else "failed"
    return outcome


class TestProgram:
    """A program of the build tree that holds many tests."""

    def __init__(self, run: SuiteRun, name: str, protocol: Protocol, launch: Launch) -> None:
        self._run, self._name, self.protocol, self.launch = run, name, protocol, launch
        self._args = launch.argv[1:]
        self._listed: list[str] | None = None
        self._hangs = 0
        self._in_every_run: list[Case] = []
        """What later runs said of tests that cannot be selected, such as Qt's `cleanupTestCase`."""

    def can_select(self, name: str, env: Env) -> bool:
        return self._is_selectable(name) and name in self.listed(env)

    def _is_selectable(self, name: str) -> bool:
        return self.protocol.select(self._args, [name]) is not None

    def listed(self, env: Env, total: int | None = None) -> list[str]:
        """Returns the tests that its launch runs, or none if it does not say. `total` is their likely number."""
        if self._listed is None and total:
            # A program may empty its output files as it starts, so it is asked in another folder first.
            with tempfile.TemporaryDirectory(dir=self._run.workspace.scratch) as folder:
                names = self._list(env, Path(folder))
            self._listed = names if len(names) == total else None
        if self._listed is None:
            self._listed = self._list(env, self.launch.cwd)
        return self._listed

    def _ask(self, args: Sequence[str], env: Env, folder: Path) -> str:
        """Returns what the program prints for these arguments. Empty if it dies, or ignores them and runs its tests."""
        argv = [*self.launch.emulator, str(self.launch.cwd / self.launch.argv[0]), *args]
        with self._run.workspace.pool.slots():
            limit = min(self._run.timeout, _LONGEST_LISTING_SECONDS)
            step = process.capture(argv, cwd=folder, env=self.launch.environment(env), timeout=limit)
        ran = self.protocol.read((step.out + step.err).splitlines(keepends=True))
        if step.exit_code < 0 or step.timed_out or (ran and ran.finished):
            return ""
        return step.err if self.protocol.lists_on_stderr else step.out

    def _list(self, env: Env, folder: Path) -> list[str]:
        if "GTEST_TOTAL_SHARDS" in self.launch.environment(env):  # the list would have those of all shards
            return []
        texts = (self._ask(args, env, folder) for args in self.protocol.listings(self._args))
        return next(filter(None, (self.protocol.read_listing(text, self._args) for text in texts)), [])

    def with_listing(self, reading: Reading, env: Env) -> Reading:
        """Returns the reading with what only the list of tests can add."""
        total = reading.total if reading.finished else None
        return self.protocol.with_listing(reading, self.listed(env, total) if _needs_list(reading) else [])

    def reaches_its_summary(self, env: Env) -> bool:
        """Runs the program again with its summary switched on, and returns whether it gets that far."""
        started = self._start_with(self.protocol.with_summary(self._args), [], env)
        return bool(started and started.reading and started.reading.finished)

    def finish(self, reading: Reading, ending: TestResult, env: Env) -> Finished:
        """Completes a first run: names the tests that passed in silence, and runs those that it did not get to."""
        done = self._completed(reading, ending, env)
        if reading.has_expected_failures:
            done.cases = self._judged_alone(done.cases, env)
        ask = partial(self._ask, env=env, folder=self.launch.cwd)
        has_failed = any(case.outcome in FAILING for case in done.cases)
        if has_failed and self.protocol.skips_after_failure(self._args, self.launch.environment(env), ask):
            done.unnamed = "not-run"
        return done

    def _completed(self, reading: Reading, ending: TestResult, env: Env) -> Finished:
        """Adds the listed tests that the first run does not name."""
        done = Finished.as_read(reading, ending)
        listed = self.listed(env) if _needs_list(reading) else []
        named = {case.name for case in done.cases}
        if not listed or (reading.total is not None and not named <= set(listed)):
            return done
        others = [name for name in dict.fromkeys(listed) if name not in named]
        if reading.finished and reading.total == len(listed):
            done.cases, done.unnamed = [*done.cases, *(Case(name, "passed") for name in others)], None
        elif reading.finished:
            # An option such as Catch2's --abort has ended it at a failure.
            done.unnamed = "not-run" if ending.outcome in FAILING else done.unnamed
        elif done.has_culprit or ending.outcome != "timeout":  # or the test that hung would hang again
            self._hangs += ending.outcome == "timeout"
            self._add_the_rest(done, reading, others, env)
        return done

    def _add_the_rest(self, done: Finished, first: Reading, names: Sequence[str], env: Env) -> None:
        """Runs the tests that the first run did not get to, and adds their results."""
        rest = self.run_all(names, env)
        cleared = self._pass_after_the_others(done.cases, rest.cases, env)
        later = [Case(case.name, "passed") if case.name in cleared else case for case in rest.cases]
        done.cases = [*done.cases, *later, *self._in_every_run]
        done.unnamed = "not-run" if first.has_lost_tests else rest.unnamed
        # Alone, it has shown which test it was.
        done.has_culprit |= first.total is not None and bool(_names(later, "crashed"))

    def _pass_after_the_others(self, first: Sequence[Case], rest: Sequence[Case], env: Env) -> set[str]:
        """Returns those of the rest that failed only because the tests before them were left out."""
        doubtful = _names(rest, "failed", "crashed")
        fatal = _names(first, "crashed", "timeout") | _names(rest, "timeout")
        for _ in range(_MOST_CONFIRMATIONS):
            names = [name for name in self.listed(env) if name not in fatal]
            fits_one_run = len(list(_batches(names))) == 1
            started = self._start(names, env) if doubtful - fatal and fits_one_run else None
            if not (started and started.reading) or started.ending.outcome == "timeout":
                break
            if started.reading.finished:
                return (doubtful - fatal) & _passed(names, started.reading, started.ending)
            if not (crashed := _names(started.reading.cases, "crashed") - fatal):
                break
            fatal |= crashed
        return set()

    def _judged_alone(self, cases: Sequence[Case], env: Env) -> list[Case]:
        """Turns expected failures into passes. Only the exit status of a test that runs alone tells them apart."""
        failed = [case.name for case in joined(cases) if case.outcome == "failed"]
        expected = {name for name in failed if self._is_expected(name, env)}
        return [Case(case.name, "passed") if case.name in expected else case for case in cases]

    def _is_expected(self, name: str, env: Env) -> bool:
        reading, ending = self._start([name], env) or (None, None)
        return bool(reading and ending and _names(reading.cases, "failed") and ending.outcome == "passed")

    def run_all(self, names: Sequence[str], env: Env) -> Finished:
        """Runs these tests in as few processes as their crashes allow."""
        done = Finished()
        for batch in _batches(names):
            while batch and self._hangs < _MOST_HANGS and (cases := self._run_batch(batch, env, done)):
                done.cases += cases
                named = {case.name for case in cases}
                batch = [name for name in batch if name not in named]
            for name in batch:
                cases = self.run_one(name, env) if self._hangs < _MOST_HANGS else []
                done.cases += cases
                done.unnamed = done.unnamed if cases else "not-run"
        return done

    def _run_batch(self, names: Sequence[str], env: Env, done: Finished) -> list[Case]:
        """Runs these tests in one process, and returns those that it decides. Empty if they must run one by one."""
        started = self._start(names, env) if len(names) > 1 else None
        if not started or not (reading := started.reading):
            return []
        wanted, ending = set(names), started.ending
        cases = [case for case in Finished.as_read(reading, ending).cases if case.name in wanted]
        self._hangs += ending.outcome == "timeout" and (_MOST_HANGS if reading.total is not None else 1)
        if reading.total is not None:
            return _with_silent_passes(names, cases, reading, ending)
        is_stray = _fails_outside(cases, reading, ending)
        done.has_stray_failure |= is_stray
        return [] if is_stray else cases

    def run_one(self, name: str, env: Env) -> list[Case]:
        """Runs one test, and returns its result with all that its process printed. Empty if it may not have run."""
        if not (started := self._start([name], env)):
            return []
        reading, ending = started
        self._hangs += ending.outcome == "timeout"
        if reading and any(case.name != name and self._is_selectable(case.name) for case in reading.cases):
            return []  # its `main` sets a filter of its own
        if ending.outcome == "timeout" or ending.outcome == "crashed":
            return [Case(name, ending.outcome, ending.output, ending.killed, ending.reason)]
        outcome = _outcome_alone(name, reading, ending) if reading else None
        return [Case(name, outcome, kept_output(outcome, ending.output))] if outcome else []

    def _start(self, names: Sequence[str], env: Env) -> _Started | None:
        """Runs these tests in one process. None if it cannot be started."""
        args = self.protocol.select(self._args, names)
        return None if args is None else self._start_with(args, names, env)

    def _start_with(self, args: Sequence[str], names: Sequence[str], env: Env) -> _Started | None:
        run = self._run
        launch, log = self.launch.with_args(args), run.new_log()
        label = "/".join(filter(None, [self._name, names[0] if len(names) == 1 else ""]))
        with run.workspace.pool.slots(), run.fixtures(launch, env) as is_ready:
            own, limit = launch.environment(env), launch.limit or run.timeout
            argv = launch.command
            step = run.start(argv, label, cwd=launch.cwd, env=own, log=log, timeout=limit) if is_ready else None
        if not step or (step.exit_code == process.CANNOT_START and not launch.cwd.is_dir()):
            return None
        reading = self.protocol.read(Transcript(log).lines())
        self._in_every_run += [case for case in reading.cases if not self._is_selectable(case.name)] if reading else []
        output = Transcript(log).condensed()
        ending = TestResult(label, outcome_of(step), output, killed=was_killed(step), reason=signal_of(step))
        return _Started(reading and self.protocol.with_listing(reading, names), ending)
