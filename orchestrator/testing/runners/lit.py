"""Runs LLVM's lit."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.diagnostics.logs import condense
from orchestrator.errors import UserError
from orchestrator.results.model import FAILING
from orchestrator.testing.cases import Case
from orchestrator.testing.hangs import Running
from orchestrator.testing.readers.lit_json import SHARD, LitTest, read_lit_json
from orchestrator.testing.runners.base import (
    Env,
    Runner,
    SuiteRun,
    TestResult,
    how_it_ended,
    suite_without_results,
    unresolved_suite,
)

_MAX_NAMES_PER_START = 300  # keeps the filter below the limit for one argument
_MAX_GTEST_FILTER = 100_000
_MAX_RESTARTS_PER_PROGRAM = 200
_LONGEST_SUITE = 7 * 24 * 3600
# FileCheck otherwise shows a few lines of its input, which cuts off a crash that was piped into it.
_WHOLE_INPUT = "-dump-input-filter=all"
_ANY_SHARD, _FIRST_SHARD = r"(/\d+/\d+)?", r"(/0/\d+)?"
_LITERAL = r"(?:\\\W|[^\\.^$*+?{}\[\]|()])+"


class _NoResultsError(Exception):
    """lit ended without results."""

    def __init__(self, placeholder: TestResult) -> None:
        self.placeholder = placeholder


def literal_names(pattern: str) -> list[str] | None:
    """The names in an expression of the form `^name$` or `^(name|name)$`. None for any other expression."""
    found = re.fullmatch(rf"\^(?:({_LITERAL})|\((?:\?:)?({_LITERAL}(?:\|{_LITERAL})*)\))\$", pattern)
    return [re.sub(r"\\(.)", r"\1", name) for name in re.findall(_LITERAL, found[1] or found[2])] if found else None


def _launcher(program: str) -> list[str]:
    """The words that start lit through `lit_launcher.py`. None are needed unless it is a Python script."""
    try:
        with Path(program).open("rb") as script:
            first_line = os.fsdecode(script.readline(500))
    except OSError:
        return []
    shebang = re.fullmatch(r"#! *(\S*/env +python[\d.]*|\S*/python[\d.]*)\s*", first_line)
    return [*shebang[1].split(), str(Path(__file__).parent / "scripts" / "lit_launcher.py")] if shebang else []


def _gtest_pattern(program: str, name: str) -> str:
    """A case as GoogleTest's filter takes it. lit writes a slash for its dot as well as for its slashes."""
    return name.removeprefix(f"{program}/").replace("/", "?")


def _without(program: str, tests: Iterable[LitTest], own_filter: str) -> str:
    """A filter that leaves out those cases. Where not all fit, those that end their shard come first."""
    text = own_filter if "-" in own_filter else f"{own_filter or '*'}-"
    for test in sorted(tests, key=lambda test: not test.ended_shard):
        if test.case.name.startswith(f"{program}/") and len(text) < _MAX_GTEST_FILTER:
            text += f":{_gtest_pattern(program, test.case.name)}{'.*' if test.is_placeholder else ''}"
    return text


def _result(test: LitTest) -> TestResult:
    case = test.case
    return TestResult(
        case.name,
        case.outcome,
        case.output,
        group=case.name if test.is_placeholder else "",
        is_placeholder=test.is_placeholder,
        is_expected_failure=test.is_expected_failure,
        killed=case.killed,
        reason=case.reason,
    )


class Lit(Runner):
    """The runner for lit suites."""

    def __init__(self, run: SuiteRun) -> None:
        super().__init__(run)
        self._listed: int | None = None
        self._programs: set[str] = set()
        """The GoogleTest programs that have been seen, by lit's names."""
        self._has_time_limit = True
        self._dumps_whole_input = True
        # lit otherwise keeps only the first 10 KiB of a stream, and an assertion comes last.
        self._command = [run.program("lit"), "-D", "output_limit=1000000000", *run.args]

    def needs(self) -> set[str]:
        return self.run.artifacts.in_words([*self._command, *self.run.env.values()])

    def run_all(self, env: Env, unbuilt: frozenset[str]) -> list[TestResult]:
        try:
            if self.run.pattern is None:
                tests = self._with_lost_cases(self._start([], env, self.run.jobs), env)
            else:
                tests = self._run_matching(self.run.pattern, env)
        except _NoResultsError as error:
            return [error.placeholder]
        return [_result(test) for test in tests if test.is_placeholder or self.run.wants(test.case.name)]

    def run_alone(self, names: Sequence[str], env: Env) -> list[TestResult]:
        try:
            return list(map(_result, self._run_named(names, env, 1)))
        except _NoResultsError as error:
            return [error.placeholder]

    def _list(self, env: Env) -> list[str]:
        with self.run.workspace.pool.slots():
            step = process.capture([*self._command, "--show-tests"], cwd=self.run.cwd(), env=env)
        if not (step.ok and "-- Available Tests --" in step.out and step.out.endswith("\n")):
            raise _NoResultsError(suite_without_results("lit", step, step.out + step.err))
        names = re.findall(r"^  (\S.* :: .*)$", step.out, re.MULTILINE)
        self._listed = len(names)
        return names

    def _run_matching(self, pattern: str, env: Env) -> list[LitTest]:
        """lit lists shards and not cases, so GoogleTest programs run whole unless the pattern spells out its names."""
        is_sharded = "--no-gtest-sharding" not in self._command
        scripts, unlisted = [], []
        for name in self._list(env):
            if name.endswith("/failed_to_discover_tests_from_gtest"):
                unlisted.append(name)
            elif SHARD.search(name) or not (is_sharded or Path(name).suffix):
                self._programs.add(SHARD.sub("", name))
            elif self.run.wants(name):
                scripts.append(name)
        if (literal := literal_names(pattern)) is None:
            whole = [re.escape(program) + _ANY_SHARD for program in sorted(self._programs)]
            tests = self._in_batches([*map(re.escape, scripts + unlisted), *whole], env, self.run.jobs)
            return self._with_lost_cases(tests, env)
        wanted = [name.removeprefix(self.run.prefix) for name in literal if name.startswith(self.run.prefix)]
        unlisted = [name for name in unlisted if any(one.startswith(name.rpartition("/")[0]) for one in wanted)]
        return self._run_named([*scripts, *unlisted, *filter(self._program_of, wanted)], env, self.run.jobs)

    def _program_of(self, name: str) -> str | None:
        return next((program for program in self._programs if f"{name}/".startswith(f"{program}/")), None)

    def _run_named(self, names: Sequence[str], env: Env, jobs: int) -> list[LitTest]:
        tests = self._in_batches([re.escape(name) for name in names if not self._program_of(name)], env, jobs)
        for name in names:
            if program := self._program_of(name):
                # A placeholder's name stands for a program or a suite.
                pattern = "*" if name == program else "{0}:{0}.*".format(_gtest_pattern(program, name))
                alone = {**env, "GTEST_FILTER": pattern, "GTEST_TOTAL_SHARDS": "1", "GTEST_SHARD_INDEX": "0"}
                tests += self._start([re.escape(program) + _FIRST_SHARD], alone, 1)
        return tests

    def _with_lost_cases(self, tests: list[LitTest], env: Env) -> list[LitTest]:
        """Adds the cases that lit lost with their shards, by running those programs again without what is known."""
        known: dict[str, LitTest] = {}
        for test in tests:
            if test.program:
                known.setdefault(test.case.name, test)
        others = [test for test in tests if not test.program]
        for program in sorted({test.program for test in tests if test.ended_shard}):
            seen = {test.case.name: test for test in others if test.case.name.startswith(f"{program}/")}
            found = self._finish_program(program, seen | known, env)
            known = {name: test for name, test in found.items() if name not in seen}
        return [*others, *known.values()]

    def _finish_program(self, program: str, known: dict[str, LitTest], env: Env) -> dict[str, LitTest]:
        for _ in range(_MAX_RESTARTS_PER_PROGRAM):
            rest = {**env, "GTEST_FILTER": _without(program, known.values(), env.get("GTEST_FILTER", ""))}
            tests = self._start([re.escape(program) + _ANY_SHARD], rest, self.run.jobs)
            new = {test.case.name: test for test in tests if test.case.name not in known}
            known = known | new
            if not any(test.ended_shard for test in tests):
                return known
            if not new:
                break
        self.run.add_gap(f"some cases of {program} have no result, as it keeps dying", "Mend its crashes first.")
        return known

    def _in_batches(self, patterns: Sequence[str], env: Env, jobs: int) -> list[LitTest]:
        tests = []
        for start in range(0, len(patterns), _MAX_NAMES_PER_START):
            batch = patterns[start : start + _MAX_NAMES_PER_START]
            tests += self._start(batch, env, jobs if self._programs else min(jobs, len(batch)))
        return tests

    def _start(self, patterns: Sequence[str], env: Env, jobs: int) -> list[LitTest]:
        """Runs the tests whose names match one of the patterns, or all if there is none."""
        log = self.run.new_log()
        results = log.with_suffix(".json")
        argv = [*self._command, "-o", str(results)]
        if patterns:
            argv += ["--filter", f"(?-i:^({'|'.join(patterns)})$)"]
        if self.run.workspace.cell.sanitizer:
            # lit drops the output of a passing GoogleTest case, so a report must fail it.
            env = {**env, "UBSAN_OPTIONS": f"halt_on_error=1:{env.get('UBSAN_OPTIONS', '')}"}
        options = f"{env.get('FILECHECK_OPTS', '')} {_WHOLE_INPUT}".strip()
        step = self._call(argv, {**env, "FILECHECK_OPTS": options} if self._dumps_whole_input else env, jobs, log)
        tests = self._read(results, step, condense(log))
        if self._dumps_whole_input and any(_refuses_option(test.case) for test in tests):
            self._dumps_whole_input = False
            return self._start(patterns, env, jobs)
        self._programs.update(test.program for test in tests if test.program)
        return tests

    def _running(self, lit: int) -> list[Running]:
        """lit does not say which test a command is for, so the commands of its workers go by their own words."""
        below = process.descendants(lit)
        workers = {lit, *(child.pid for child in below if self._command[0] in child.argv)}
        commands = (child for child in below if child.parent in workers and child.pid not in workers)
        portable = self.run.workspace.locator.portable
        return [Running(portable(" ".join(each.argv))[-200:], each.pid, self.run.timeout) for each in commands]

    def _call(self, argv: list[str], env: Env, wanted_jobs: int, log: Path) -> process.Step:
        run = self.run
        # lit cannot use the pool, so it gets its share of slots for the whole run.
        with run.workspace.pool.slots(wanted_jobs) as jobs:
            argv = [*argv, "-j", str(jobs)]
            if self._has_time_limit:
                limit = ["--timeout", str(math.ceil(run.timeout))]
                step = run.start(
                    [*_launcher(argv[0]), *argv, *limit],
                    self._running,
                    cwd=run.cwd(),
                    env=env,
                    log=log,
                    timeout=_LONGEST_SUITE,
                )
                if log.with_suffix(".json").exists() or "psutil" not in condense(log):
                    return step
                self._has_time_limit = False
            # Without psutil lit has no limit for one test. It prints a line after each, which serves instead.
            unbuffered = {**env, "PYTHONUNBUFFERED": "1"}
            step = run.start(
                argv, self._running, cwd=run.cwd(), env=unbuffered, log=log, timeout=run.timeout, heartbeat=log
            )
        if step.timed_out:
            advice = "Install psutil beside lit to learn which test hangs."
            raise _NoResultsError(TestResult("lit", "timeout", advice, is_placeholder=True))
        return step

    def _read(self, results: Path, step: process.Step, output: str) -> list[LitTest]:
        if not results.exists():
            if "did not discover any tests" in output:
                return []
            raise _NoResultsError(suite_without_results("lit", step, output))
        try:
            tests = read_lit_json(results)
        except UserError as error:
            reason = f"lit {how_it_ended(step)} and left results that cannot be read"
            raise _NoResultsError(unresolved_suite("lit", reason)) from error
        # lit's file leaves out the tests that it did not start.
        if "skipping remaining tests" in output:
            self.run.add_gap("lit stopped before its last test", "Take --max-failures and --max-time out of `args`.")
        elif not step.ok and not any(test.case.outcome in FAILING for test in tests):
            self.run.add_gap(f"lit {how_it_ended(step)}, but its results show no failure")
        discovered = re.search(r"^-- Testing: (?:\d+ of )?(\d+) tests", output, re.MULTILINE)
        if discovered and self._listed is not None and int(discovered[1]) > self._listed:
            self.run.add_gap("lit found more tests than it had listed")
        return tests


def _refuses_option(case: Case) -> bool:
    """Whether a FileCheck from before LLVM 11 failed the test."""
    return f"Unknown command line argument '{_WHOLE_INPUT}'" in case.output
