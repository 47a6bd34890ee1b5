"""Lists and runs the tests of one program, as its protocol allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from orchestrator import process
from orchestrator.diagnostics.messages import says_more
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing.cases import Case, joined, kept_output
from orchestrator.testing.launches import Launch
from orchestrator.testing.protocols.base import Protocol, Reading
from orchestrator.testing.runners.base import Env, SuiteRun, TestResult, outcome_of, signal_of, was_killed
from orchestrator.testing.transcripts import Transcript

_LONGEST_SELECTION = 60_000  # keeps a filter below the limit for one argument
_MOST_HANGS = 2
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
        """From one run alone. The test that ended it gets the outcome of its process."""
        cases = list(reading.cases)
        has_culprit = not reading.finished and any(case.outcome == "crashed" for case in cases[-1:])
        if has_culprit:
            outcome: Outcome = "timeout" if ending.outcome == "timeout" else "crashed"
            cases[-1] = cases[-1]._replace(outcome=outcome, reason=ending.reason, killed=ending.killed)
        unnamed: Outcome | None = "not-run" if not reading.finished else None if reading.total is None else "passed"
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


class TestProgram:
    """A program of the build tree that holds many tests."""

    def __init__(self, run: SuiteRun, name: str, protocol: Protocol, launch: Launch) -> None:
        self._run, self._name, self.protocol, self.launch = run, name, protocol, launch
        self._args = launch.argv[1:]
        self._listed: list[str] | None = None
        self._hangs = 0
        self._in_every_run: list[Case] = []
        """What later runs said of tests that cannot be selected, such as Qt's `cleanupTestCase`."""

    def needs_list(self, reading: Reading) -> bool:
        return reading.total is not None or not reading.finished

    def can_select(self, name: str) -> bool:
        return self.protocol.select(self._args, [name]) is not None

    def listed(self, env: Env) -> list[str]:
        """The tests that its launch runs. Empty if it does not say."""
        if self._listed is None:
            self._listed = next(
                filter(None, (self._list(args, env) for args in self.protocol.listings(self._args))), []
            )
        return self._listed

    def _list(self, args: Sequence[str], env: Env) -> list[str]:
        launch, own = self.launch.with_args(args), self.launch.environment(env)
        if "GTEST_TOTAL_SHARDS" in own:  # the list would have those of all shards
            return []
        with self._run.workspace.pool.slots():
            limit = min(self._run.timeout, _LONGEST_LISTING_SECONDS)
            step = process.capture(launch.argv, cwd=launch.cwd, env=own, timeout=limit)
        if step.exit_code < 0 or step.timed_out:
            return []
        return self.protocol.read_listing(step.out, self._args) or self.protocol.read_listing(step.err, self._args)

    def finish(self, reading: Reading, ending: TestResult, env: Env) -> Finished:
        """Completes a first run: names the tests that passed in silence, and runs those that it did not get to."""
        done = Finished.as_read(reading, ending)
        listed = self.listed(env) if self.needs_list(reading) else []
        named = {case.name for case in done.cases}
        if not listed or (reading.total is not None and not named <= set(listed)):
            return done
        others = [name for name in dict.fromkeys(listed) if name not in named]
        if reading.finished:
            if reading.total == len(listed):
                done.cases, done.unnamed = [*done.cases, *(Case(name, "passed") for name in others)], None
        elif done.has_culprit or ending.outcome != "timeout":  # or the test that hung would hang again
            self._hangs += ending.outcome == "timeout"
            rest = self.run_all(others, env)
            done.cases, done.unnamed = [*done.cases, *rest.cases, *self._in_every_run], rest.unnamed
            # Alone, it has shown which test it was.
            done.has_culprit |= reading.total is not None and any(case.outcome == "crashed" for case in rest.cases)
        if reading.has_expected_failures:
            done.cases = self._judged_alone(done.cases, env)
        return done

    def _judged_alone(self, cases: Sequence[Case], env: Env) -> list[Case]:
        """Only the exit status of a test that runs alone tells whether its failure is expected."""
        failed = [case.name for case in joined(cases) if case.outcome == "failed"]
        expected = {name for name in failed if self._is_expected(name, env)}
        return [Case(case.name, "passed") if case.name in expected else case for case in cases]

    def _is_expected(self, name: str, env: Env) -> bool:
        reading, ending = self._start([name], env) or (None, None)
        is_failed = reading and any(case.outcome == "failed" for case in reading.cases)
        return bool(is_failed and ending and ending.outcome == "passed")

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
        """The tests of which one run gives the outcome. Empty where the rest must run one by one."""
        started = self._start(names, env) if len(names) > 1 else None
        if not started or not (reading := started[0]):
            return []
        wanted, ending = set(names), started[1]
        cases = [case for case in Finished.as_read(reading, ending).cases if case.name in wanted]
        self._hangs += ending.outcome == "timeout" and (_MOST_HANGS if reading.total is not None else 1)
        if reading.total is None:
            has_failure = any(case.outcome in FAILING for case in cases)
            is_stray = (
                says_more(reading.rest, []) or bool(reading.fault) or (ending.outcome in FAILING and not has_failure)
            )
            done.has_stray_failure |= is_stray
            return [] if is_stray else cases
        # Each further crash would run the silent passes once more.
        is_plain = reading.finished and not (reading.has_expected_failures or says_more(reading.rest, []))
        if (
            not is_plain
            or reading.total < len(names)
            or (ending.outcome in FAILING) != any(case.outcome in FAILING for case in cases)
        ):
            return []
        named = {case.name for case in cases}
        return [*cases, *(Case(name, "passed") for name in names if name not in named)]

    def run_one(self, name: str, env: Env) -> list[Case]:
        """The test's result, with all that its process printed. Empty if there is no sign that it ran."""
        if not (started := self._start([name], env)):
            return []
        reading, ending = started
        self._hangs += ending.outcome == "timeout"
        own = [case for case in joined(reading.cases) if case.name == name] if reading else []
        if ending.outcome == "timeout" or ending.outcome == "crashed":
            return [Case(name, ending.outcome, ending.output, ending.killed, ending.reason)]
        if not reading or not (own or reading.total):
            return []
        outcome = own[0].outcome if own else ending.outcome
        if ending.outcome == "passed" and reading.finished and reading.total is not None and outcome in FAILING:
            outcome = "passed"
        elif outcome == "passed" and (ending.outcome in FAILING or not reading.finished):
            outcome = "failed"
        return [Case(name, outcome, kept_output(outcome, ending.output))]

    def _start(self, names: Sequence[str], env: Env) -> tuple[Reading | None, TestResult] | None:
        """What one process printed, and how it ended. None if it cannot be started."""
        run, args = self._run, self.protocol.select(self._args, names)
        if args is None:
            return None
        launch, log = self.launch.with_args(args), run.new_log()
        label = "/".join(filter(None, [self._name, names[0] if len(names) == 1 else ""]))
        with run.workspace.pool.slots(), run.fixtures(launch, env) as is_ready:
            own, limit = launch.environment(env), launch.limit or run.timeout
            step = run.start(launch.argv, label, cwd=launch.cwd, env=own, log=log, timeout=limit) if is_ready else None
        if not step or (step.exit_code == process.CANNOT_START and not launch.cwd.is_dir()):
            return None
        reading = self.protocol.read(Transcript(log).lines())
        self._in_every_run += [case for case in reading.cases if not self.can_select(case.name)] if reading else []
        output = Transcript(log).condensed()
        ending = TestResult(label, outcome_of(step), output, killed=was_killed(step), reason=signal_of(step))
        return (self.protocol.with_listing(reading, names) if reading else None), ending
