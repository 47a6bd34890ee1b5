"""Splits the results of a runner into the inner tests that they hold, and finishes programs that were cut short."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.diagnostics.messages import says_more
from orchestrator.results.model import FAILING, Outcome
from orchestrator.testing import protocols
from orchestrator.testing.cases import Case, inner_name, joined
from orchestrator.testing.launches import Launch
from orchestrator.testing.programs import Finished, TestProgram
from orchestrator.testing.protocols.base import Protocol, Reading
from orchestrator.testing.runners.base import Env, Runner, TestResult

MOST_NAMED_PASSES = 20_000
"""TAP often has a line for each check. Past this many in one program, only the other outcomes are kept."""


def _below(outer: TestResult, part: TestResult) -> TestResult:
    return replace(part, name=inner_name(outer.name, part.name), outers=(*outer.outers, outer.name))


def _of_case(outer: TestResult, case: Case) -> TestResult:
    own = TestResult(case.name, case.outcome, case.output, outer.group, killed=case.killed, reason=case.reason)
    return _below(outer, replace(own, programs=outer.programs, checks_output=True))


def _itself(outer: TestResult) -> TestResult:
    """An outer test as a placeholder. It has a group of its own, as it stands for no test of its neighbors."""
    return replace(outer, group=f"{outer.name} itself", is_placeholder=True, is_whole_suite=False)


def _is_harness(launch: Launch | None) -> bool:
    return bool(launch and Path(launch.argv[0]).name in ("make", "gmake", "prove"))


def _selects_one_test(outer: TestResult, reading: Reading, program: TestProgram | None, env: Env) -> bool:
    """Whether it is one test already, as an entry is that CMake has discovered."""
    if not (outer.launch and outer.launch.argv[1:]):
        return False
    if reading.finished:
        return (reading.total or len(reading.cases)) <= 1
    return bool(program and len(program.listed(env)) == 1)


def _remainder(outer: TestResult, inner: Sequence[TestResult], rest: str, is_own_fault: bool) -> list[TestResult]:
    """The outer test, if it shows a failure that its inner tests do not."""
    shown = [result.output for result in inner]
    if outer.outcome in FAILING:
        is_explained = any(result.outcome in FAILING for result in inner) and not is_own_fault
        is_needed = not is_explained or says_more(rest, shown, ("assertion",))
    else:
        is_needed = says_more(rest, shown)
    return [replace(_itself(outer), output=rest or " ", is_remainder=True)] if is_needed else []


@dataclass(frozen=True)
class _InProgram:
    """An inner test whose program can be started without the runner."""

    program: TestProgram
    outer: TestResult
    name: str


class InnerTests:
    """Runs a suite as its runner does, but gives and takes the names of inner tests."""

    def __init__(self, runner: Runner) -> None:
        self.runner, self.run = runner, runner.run
        self.unnamed: dict[str, Outcome] = {}
        """For an outer test, the outcome of the inner ones that have no result of their own."""
        self.passed_whole: list[str] = []
        """The runner's own tests that passed in the first run."""
        self._in_programs: dict[str, _InProgram] = {}
        self._entries: dict[str, str] = {}
        """For an inner test, the narrowest one around it that the runner can start."""
        self._outermost: dict[str, str] = {}

    def run_all(self, env: Env, unbuilt: frozenset[str], after_first_run: Callable[[], None]) -> list[TestResult]:
        """The callback comes before any program is started again, which may change the files that it wrote."""
        self.unnamed.clear()
        outers = self.runner.run_all(env, unbuilt)
        after_first_run()
        self.passed_whole = self.runner.passed_whole(outers)
        # These first, while their transcripts last.
        found = [result for outer in outers if not outer.is_deferred for result in self._split(outer, env)]
        found += self._wanted_within([outer for outer in outers if outer.is_deferred], env)
        return found

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Each test runs with as few others as it can. It may give others too."""
        found = []
        known = ((name, self._in_programs[name]) for name in names if name in self._in_programs)
        selectable = {name: test for name, test in known if test.program.can_select(test.name, env)}
        for test in selectable.values():
            found += [_of_case(test.outer, case) for case in test.program.run_one(test.name, env)]
        entries = [self._entries.get(name, name) for name in names if name not in selectable]
        return found + self._run_entries(entries, env)

    def run_in_company(self, names: Sequence[str], env: Env) -> list[TestResult]:
        """Runs the outermost tests that hold these, as they first ran."""
        return self._run_entries([self._outermost[name] for name in names], env)

    def _run_entries(self, names: Sequence[str], env: Env) -> list[TestResult]:
        first_run, found = dict(self.unnamed), []
        outers = self.runner.run_alone(list(dict.fromkeys(names)), env) if names else []
        for outer in outers:
            found += self._split(outer, env)
        self.unnamed = first_run
        for outer in outers:
            if outer.outcome == "passed" and not outer.gap_reason:
                own = (name for name in first_run if f"{name}/".startswith(inner_name(outer.name, "")))
                self.unnamed |= dict.fromkeys(own, "passed")
        # An outer test that is not listed has passed, unless an inner one has not.
        doubtful = {name for each in found if each.outcome in FAILING for name in (each.name, *each.outers)}
        quiet = {name for each in found for name in each.outers} - doubtful - {each.name for each in found}
        return [*found, *(TestResult(name, "passed") for name in sorted(quiet))]

    def _program(self, protocol: Protocol, outer: TestResult, launch: Launch | None) -> TestProgram | None:
        is_own = launch and launch.program_in(self.run.workspace.build)
        return TestProgram(self.run, outer.name, protocol, launch) if launch and is_own else None

    def _split(self, outer: TestResult, env: Env) -> list[TestResult]:
        if outer.gap_reason or outer.outcome in ("skipped", "not-built", "not-run"):
            return [outer]
        if outer.may_stop_early and outer.outcome in FAILING:
            self.unnamed[outer.name] = "not-run"
        inner: list[TestResult] = []
        for part in (_below(outer, part) for part in outer.parts):
            results = self._split(part, env)
            if not (part.is_segment and results == [part]):
                inner += results
                entry = outer.name if part.is_segment else part.name
                self._entries |= dict.fromkeys((each.name for each in results), entry)
        if inner:
            has_hung = outer.outcome == "timeout" and all(each.outcome != "timeout" for each in inner)
            inner += _remainder(outer, inner, outer.output, outer.fails_beside_parts or has_hung)
        elif not outer.parts and outer.transcript and (found := protocols.read_tests(outer.transcript)):
            inner = self._split_output(outer, *found, env)
            self._entries |= dict.fromkeys((each.name for each in inner), outer.name)
        self._outermost |= {each.name: each.outers[0] for each in inner if each.outers}
        self._pass_on_stack(inner)
        if not inner and outer.outcome in ("crashed", "timeout") and self._holds_unread_tests(outer, env):
            self.unnamed[outer.name] = "not-run"
        return inner or [outer]

    def _linked_program(self, outer: TestResult) -> TestProgram | None:
        """By the framework that it is linked with, where no output tells."""
        path = outer.launch.program_in(self.run.workspace.build) if outer.launch else None
        protocol = protocols.protocol_of(path) if path else None
        return self._program(protocol, outer, outer.launch) if protocol else None

    def _holds_unread_tests(self, outer: TestResult, env: Env) -> bool:
        program = None if outer.is_segment else self._linked_program(outer)
        return bool(program and len(program.listed(env)) > 1)

    def _pass_on_stack(self, inner: Sequence[TestResult]) -> None:
        """Gives the stack of a test that ran out of time to the inner test that was running."""
        stacks, full_name = self.run.watch.stacks, self.run.full_name
        for result in inner:
            holders = (stacks.get(full_name(name)) for name in reversed(result.outers))
            if result.outcome == "timeout" and (stack := next(filter(None, holders), None)):
                stacks.setdefault(full_name(result.name), stack)

    def _split_output(self, outer: TestResult, protocol: Protocol, reading: Reading, env: Env) -> list[TestResult]:
        """Empty where the outer test stays whole."""
        reading = reading.ended_as(outer.outcome)
        has_failed_cases = any(case.outcome in FAILING for case in reading.cases)
        if outer.is_segment and outer.outcome == "crashed" and reading.finished:  # it may have called `_exit`
            outer = replace(outer, outcome="failed" if has_failed_cases else "passed")
        program = self._program(protocol, outer, outer.launch)
        if outer.outcome == "passed" and not (reading.finished or (reading.fault and protocol.overrules_status)):
            return self._ended_early(outer, program)
        if _selects_one_test(outer, reading, program, env):
            return []
        if outer.outcome == "passed" and not protocol.overrules_status:
            if reading.total is None and has_failed_cases:
                return []  # its `main` expects these
            reading = replace(reading, cases=[case for case in reading.cases if case.outcome not in FAILING], fault="")
        total = reading.total if reading.finished else None
        listed = program.listed(env, total) if program and program.needs_list(reading) else []
        reading = protocol.with_listing(reading, listed)
        done = program.finish(reading, outer, env) if program else Finished.as_read(reading, outer)
        return self._results(outer, reading, done, program, protocol)

    def _ended_early(self, outer: TestResult, program: TestProgram | None) -> list[TestResult]:
        if program and program.protocol.signatures:
            reason = f"{self.run.full_name(outer.name)} exited with status 0 before the end of its tests"
            self.run.add_gap(reason, "Find the call of `exit` that ends it.")
        return []

    def _results(
        self, outer: TestResult, reading: Reading, done: Finished, program: TestProgram | None, protocol: Protocol
    ) -> list[TestResult]:
        cases = joined(done.cases)
        if done.unnamed and self.unnamed.get(outer.name) != "not-run":
            self.unnamed[outer.name] = done.unnamed
        # A script may have stopped here, or have failed for more than these tests.
        is_harness_itself = protocol.is_harness and reading.finished and _is_harness(outer.launch)
        if outer.outcome in FAILING and not (program or (protocol.overrules_status and reading.finished)):
            self.unnamed[outer.name] = "not-run"
            if is_harness_itself and not outer.fails_beside_parts:
                del self.unnamed[outer.name]
        if not cases:
            return []
        if len(cases) > MOST_NAMED_PASSES and not program:
            cases = [case for index, case in enumerate(cases) if case.outcome != "passed" or not index]
            self.unnamed.setdefault(outer.name, "passed")
        portable = self.run.workspace.locator.portable
        inner = [_of_case(outer, case._replace(name=portable(case.name))) for case in cases]
        for case, result in zip(cases, inner, strict=True):
            if program:
                self._in_programs[result.name] = _InProgram(program, outer, case.name)
        if reading.fault and not done.has_culprit:
            outcome = outer.outcome if outer.outcome in FAILING else "failed"
            outer = replace(outer, outcome=outcome, reason=outer.reason or reading.fault)
        has_died = outer.outcome in ("crashed", "timeout") or not reading.finished
        is_own_fault = outer.fails_beside_parts or (bool(reading.fault or has_died) and not done.has_culprit)
        rest = outer.output if is_own_fault and not reading.rest.strip() else reading.rest
        return inner + _remainder(outer, inner, rest, is_own_fault)

    def _is_wanted(self, result: TestResult) -> bool:
        """By its own name, by that of a test around it, or by its short name."""
        short = (result.name.removeprefix(inner_name(outer, "")) for outer in result.outers)
        return any(map(self.run.wants, [result.name, *result.outers])) or any(map(self.run.matches, short))

    def _wanted_within(self, deferred: Sequence[TestResult], env: Env) -> Iterator[TestResult]:
        """Runs the inner tests that `--tests` matches, of outer ones that it does not."""
        uses = Counter(outer.launch.argv[0] for outer in deferred if outer.launch)
        is_exact = (self.run.pattern or "").startswith("^") and (self.run.pattern or "").endswith("$")
        for outer in deferred:
            is_mentioned = self.run.mentions(outer.name)
            if outer.outcome == "not-built":
                yield from [_itself(outer)] if is_mentioned else []
                continue
            # A program with many entries has one for each of its tests.
            is_worth_listing = is_mentioned or bool(outer.launch and uses[outer.launch.argv[0]] <= 10)
            selected = self._run_selected(outer, env) if is_worth_listing else None
            if selected is not None:
                yield from selected
            elif is_mentioned or (outer.may_stop_early and not is_exact):
                yield from self._run_and_filter(outer, env, is_mentioned)

    def _run_selected(self, outer: TestResult, env: Env) -> list[TestResult] | None:
        """None if the program cannot list its tests, or not run those that are wanted."""
        program = self._linked_program(outer)
        listed = program.listed(env) if program else []
        if not program or not listed or (len(listed) == 1 and program.launch.argv[1:]):
            return None
        names = [name for name in listed if self._is_wanted(_of_case(outer, Case(name, "passed")))]
        done = program.run_all(names, env)
        if done.unnamed or done.has_stray_failure:
            return None
        results = [_of_case(outer, case) for case in joined(done.cases) if case.name in names]
        self._in_programs |= {inner_name(outer.name, name): _InProgram(program, outer, name) for name in names}
        self._outermost |= dict.fromkeys((result.name for result in results), outer.name)
        return results

    def _run_and_filter(self, outer: TestResult, env: Env, is_mentioned: bool) -> list[TestResult]:
        ran = self.runner.run_alone([outer.name], env)
        results = [result for each in ran if each.name == outer.name for result in self._split(each, env)]
        wanted = list(filter(self._is_wanted, results))
        if wanted or not is_mentioned:
            self.unnamed.pop(outer.name, None)
            return wanted
        # What failed may have kept the wanted tests from running.
        is_cut_short = self.unnamed.get(outer.name) == "not-run" or not any(result.outers for result in results)
        failed = (result for result in results if is_cut_short and result.outcome in FAILING)
        return list(map(_itself, failed))
