"""Splits the results of a runner into the inner tests that they hold, and finishes programs that were cut short."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.diagnostics.messages import says_more
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing import protocols
from orchestrator.testing.cases import Case, inner_name, joined
from orchestrator.testing.launches import Launch
from orchestrator.testing.programs import Finished, TestProgram
from orchestrator.testing.protocols.base import Protocol, Reading
from orchestrator.testing.runners.base import Env, SuiteRun, TestResult

MOST_NAMED_PASSES = 20_000
"""TAP often has a line for each check. Past this many in one program, only the other outcomes are kept."""


def _below(outer: TestResult, part: TestResult) -> TestResult:
    return replace(part, name=inner_name(outer.name, part.name), outers=(*outer.outers, outer.name))


def inner_result(outer: TestResult, case: Case) -> TestResult:
    """Returns a case as the result of an inner test."""
    own = TestResult(case.name, case.outcome, case.output, outer.group, killed=case.killed, reason=case.reason)
    return _below(outer, replace(own, programs=outer.programs, checks_output=True))


def as_placeholder(outer: TestResult) -> TestResult:
    """Returns an outer test as a placeholder, in a group of its own, as it stands for no test of its neighbors."""
    return replace(outer, group=f"{outer.name} itself", is_placeholder=True, is_whole_suite=False)


def _has_failure(tests: Sequence[Case | TestResult]) -> bool:
    return any(test.outcome in FAILING for test in tests)


def _is_harness(launch: Launch | None) -> bool:
    return bool(launch and Path(launch.argv[0]).name in ("make", "gmake", "prove"))


def _selects_one_test(outer: TestResult, reading: Reading, program: TestProgram | None, env: Env) -> bool:
    """Returns whether the outer test is one test already, as an entry is that CMake has discovered."""
    if not (outer.launch and outer.launch.argv[1:]):
        return False
    if not reading.finished:
        return bool(program and len(program.listed(env)) == 1)
    if (reading.total or len(reading.cases)) > 1:
        return False
    # An option such as Catch2's --abort may have ended it at its first test.
    return not (outer.outcome in FAILING and program and len(program.listed(env, 1)) > 1)


def _remainder(outer: TestResult, inner: Sequence[TestResult], rest: str, is_own_fault: bool) -> list[TestResult]:
    """Returns the outer test, if it shows a failure that its inner tests do not."""
    shown = [result.output for result in inner]
    if outer.outcome in FAILING:
        is_explained = _has_failure(inner) and not is_own_fault
        is_needed = not is_explained or says_more(rest, shown, ("assertion",))
    else:
        is_needed = says_more(rest, shown)
    return [replace(as_placeholder(outer), output=rest or " ", is_remainder=True)] if is_needed else []


def _remainder_of_program(
    outer: TestResult, inner: Sequence[TestResult], reading: Reading, has_culprit: bool
) -> list[TestResult]:
    """Returns the outer test, if its program failed outside its tests. A culprit is the test that ended the run."""
    if reading.fault and not has_culprit:
        outcome = outer.outcome if outer.outcome in FAILING else "failed"
        outer = replace(outer, outcome=outcome, reason=outer.reason or reading.fault)
    has_died = outer.outcome in ("crashed", "timeout") or not reading.finished
    is_own_fault = outer.fails_beside_parts or (bool(reading.fault or has_died) and not has_culprit)
    rest = outer.output if is_own_fault and not reading.rest.strip() else reading.rest
    return _remainder(outer, inner, rest, is_own_fault)


def _without_expected_failures(reading: Reading) -> Reading | None:
    """Drops the failures of a program that exited with 0, as its `main` expects them. None if it must stay whole."""
    if reading.total is None and _has_failure(reading.cases):
        return None
    return replace(reading, cases=[case for case in reading.cases if case.outcome not in FAILING], fault="")


@dataclass(frozen=True)
class InProgram:
    """An inner test whose program can be started without the runner."""

    program: TestProgram
    outer: TestResult
    name: str


class Splitter:
    """Splits the results of one suite, and records how to run each inner test again."""

    def __init__(self, run: SuiteRun) -> None:
        self._run = run
        self.unnamed: dict[str, Outcome] = {}
        """For an outer test, the outcome of the inner ones that have no result of their own."""
        self.in_programs: dict[str, InProgram] = {}
        self.entries: dict[str, str] = {}
        """For an inner test, the narrowest one around it that the runner can start."""
        self.outermost: dict[str, str] = {}

    def split(self, outer: TestResult, env: Env) -> list[TestResult]:
        """Returns the inner tests of a result, or the result itself if it stays whole."""
        outer = self._run.as_emulated(outer)
        if outer.gap_reason or outer.outcome in ("skipped", "not-built", "not-run"):
            return [outer]
        if outer.may_stop_early and outer.outcome in FAILING:
            self.unnamed[outer.name] = "not-run"
        inner = self._split_parts(outer, env) if outer.parts else self._split_transcript(outer, env)
        self.outermost |= {each.name: each.outers[0] for each in inner if each.outers}
        self._pass_on_stack(inner)
        return inner or [outer]

    def linked_program(self, outer: TestResult) -> TestProgram | None:
        """Returns a test's program, if that is linked with a known framework."""
        path = outer.launch.program_in(self._run.workspace.build) if outer.launch else None
        protocol = protocols.protocol_of(path) if path else None
        return self._program(protocol, outer) if protocol else None

    def _program(self, protocol: Protocol, outer: TestResult) -> TestProgram | None:
        if not (outer.launch and outer.launch.program_in(self._run.workspace.build)):
            return None
        return TestProgram(self._run, outer.name, protocol, outer.launch)

    def _may_hold_unread_tests(self, outer: TestResult, reading: Reading | None, env: Env) -> bool:
        """Returns whether a failed program that stays whole may hold several tests. If nothing tells, it may."""
        if outer.is_segment or (reading and reading.finished and reading.cases):  # it has been asked already
            return False
        if not (program := self.linked_program(outer)):
            return False
        listed = program.listed(env, 1 if outer.outcome == "failed" else None)
        return len(listed) > 1 if listed else not reading

    def _pass_on_stack(self, inner: Sequence[TestResult]) -> None:
        """Gives the stack of a test that ran out of time to the inner test that was running."""
        stacks, full_name = self._run.watch.stacks, self._run.full_name
        for result in inner:
            holders = (stacks.get(full_name(name)) for name in reversed(result.outers))
            if result.outcome == "timeout" and (stack := next(filter(None, holders), None)):
                stacks.setdefault(full_name(result.name), stack)

    def _split_parts(self, outer: TestResult, env: Env) -> list[TestResult]:
        """Returns the inner tests that the runner has told apart, each split in turn."""
        inner: list[TestResult] = []
        for part in (_below(outer, part) for part in outer.parts):
            results = self.split(part, env)
            if not (part.is_segment and results == [part]):
                inner += results
                entry = outer.name if part.is_segment else part.name
                self.entries |= dict.fromkeys((each.name for each in results), entry)
        if not inner:
            return []
        has_hung = outer.outcome == "timeout" and all(each.outcome != "timeout" for each in inner)
        return inner + _remainder(outer, inner, outer.output, outer.fails_beside_parts or has_hung)

    def _split_transcript(self, outer: TestResult, env: Env) -> list[TestResult]:
        """Returns the inner tests that a test's output reports on."""
        protocol, reading = (outer.transcript and protocols.read_tests(outer.transcript)) or (None, None)
        inner = self._split_reading(outer, protocol, reading, env) if protocol and reading else []
        self.entries |= dict.fromkeys((each.name for each in inner), outer.name)
        if not inner and outer.outcome in FAILING and self._may_hold_unread_tests(outer, reading, env):
            self.unnamed[outer.name] = "not-run"
        return inner

    def _split_reading(self, outer: TestResult, protocol: Protocol, reading: Reading, env: Env) -> list[TestResult]:
        """Returns the tests of a reading. Empty where the outer test stays whole."""
        if outer.is_segment and outer.outcome == "crashed" and reading.finished:  # it may have called `_exit`
            outer = replace(outer, outcome="failed" if _has_failure(reading.cases) else "passed")
        program = self._program(protocol, outer)
        if program and reading.may_have_finished and outer.outcome in ("passed", "failed"):
            reading = replace(reading, finished=program.reaches_its_summary(env))
        if outer.outcome == "passed" and not (reading.finished or (reading.fault and protocol.overrules_status)):
            self._report_early_exit(outer, program)
            return []
        if _selects_one_test(outer, reading, program, env):
            return []
        return self._split_cases(outer, protocol, reading, program, env)

    def _split_cases(
        self, outer: TestResult, protocol: Protocol, reading: Reading, program: TestProgram | None, env: Env
    ) -> list[TestResult]:
        """Returns a result for each case of the reading, and for those that its program has yet to run."""
        if outer.outcome == "passed" and not protocol.overrules_status:
            if not (passing := _without_expected_failures(reading)):
                return []
            reading = passing
        reading = program.with_listing(reading, env) if program else protocol.with_listing(reading, [])
        done = program.finish(reading, outer, env) if program else Finished.as_read(reading, outer)
        self._record_unnamed(outer, protocol, reading, done.unnamed, is_script=not program)
        inner = self._inner_results(outer, joined(done.cases), program)
        return inner + _remainder_of_program(outer, inner, reading, done.has_culprit) if inner else []

    def _report_early_exit(self, outer: TestResult, program: TestProgram | None) -> None:
        if program and program.protocol.signatures:
            reason = f"{self._run.full_name(outer.name)} exited with status 0 before the end of its tests"
            self._run.add_gap(reason, "Find the call of `exit` that ends it.")

    def _record_unnamed(
        self, outer: TestResult, protocol: Protocol, reading: Reading, outcome: Outcome | None, is_script: bool
    ) -> None:
        """Records the outcome of the inner tests that have no result."""
        if outcome and self.unnamed.get(outer.name) != "not-run":
            self.unnamed[outer.name] = outcome
        # A script may have stopped here, or have failed for more than these tests.
        if outer.outcome in FAILING and is_script and not (protocol.overrules_status and reading.finished):
            self.unnamed[outer.name] = "not-run"
            is_harness_itself = protocol.is_harness and reading.finished and _is_harness(outer.launch)
            if is_harness_itself and not outer.fails_beside_parts:
                del self.unnamed[outer.name]

    def _inner_results(self, outer: TestResult, cases: list[Case], program: TestProgram | None) -> list[TestResult]:
        if len(cases) > MOST_NAMED_PASSES and not program:
            cases = [case for index, case in enumerate(cases) if case.outcome != "passed" or not index]
            self.unnamed.setdefault(outer.name, "passed")
        portable = self._run.workspace.locator.portable
        inner = [inner_result(outer, case._replace(name=portable(case.name))) for case in cases]
        if program:
            for case, result in zip(cases, inner, strict=True):
                self.in_programs[result.name] = InProgram(program, outer, case.name)
        return inner
