"""The inner tests that a command leaves traces of: Automake's logs, a harness's TAP, and the programs it started."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from orchestrator.results.model import FAILING, Outcome
from orchestrator.sources.files import size_of
from orchestrator.store.stamps import stamp
from orchestrator.testing import protocols
from orchestrator.testing.cases import Case, distinct, kept_output
from orchestrator.testing.launch_log import Launched
from orchestrator.testing.protocols.automake import Logged, read_logged
from orchestrator.testing.runners.base import TestResult
from orchestrator.testing.transcripts import Transcript

_FAILED_TARGET = re.compile(r"^\S*make(?:\[\d+\])?: \*\*\* \[(?:.*: )?(\S+)\]", re.MULTILINE)
_AUTOMAKES_OWN = re.compile(r"check(?:-TESTS|-am|-recursive)?|test|.*\.log")


def _result(name: str, case: Case, transcript: Transcript | None) -> TestResult:
    return TestResult(name, case.outcome, case.output, killed=case.killed, reason=case.reason, transcript=transcript)


def lone_programs(launches: Sequence[Launched], log: Path, build: Path) -> frozenset[str]:
    """Returns the programs that printed straight to a log, so that nothing compared their output."""
    names = (each.program.relative_to(build.resolve()) for each in launches if each.output == log.resolve())
    return frozenset(map(str, names))


def automake_results(folder: Path) -> dict[Path, object]:
    """Returns the `.trs` files below a folder, with their stamps."""
    found = (Path(parent, name) for parent, _, names in os.walk(folder) for name in names if name.endswith(".trs"))
    return {path: stamp(path) for path in sorted(found)}


def automake_tests(written: Sequence[Path], top: Path) -> dict[str, Logged]:
    """Returns the tests by their paths from `top`, as the tests of several folders may have one name."""
    tests = filter(None, map(read_logged, written))
    return {str(test.log.with_name(Path(test.case.name).name).relative_to(top)): test for test in tests}


def automake_part(name: str, test: Logged, launches: Sequence[Launched], build: Path) -> TestResult:
    own = [each.launch for each in launches if each.output == test.log.resolve()]
    if test.is_expected_failure:
        return TestResult(name, "passed", Transcript(test.log).condensed(), is_expected_failure=True)
    result = _result(name, test.case, Transcript(test.log))
    return replace(
        result, launch=own[0] if len(own) == 1 else None, lone_programs=lone_programs(launches, test.log, build)
    )


def hung_under_automake(launches: Sequence[Launched], log: Path, top: Path) -> list[TestResult]:
    """Returns the test programs that were running when the command was stopped. They have no `.trs` file."""
    found = []
    for each in launches:
        is_test = each.output.name == f"{each.program.name.removeprefix('lt-')}.log" and each.output != log.resolve()
        is_running = each.status is None and not each.output.with_suffix(".trs").exists()
        # make removes the log of a test that it could not finish.
        if is_test and is_running and each.output.is_relative_to(top.resolve()):
            found.append(TestResult(str(each.output.with_suffix("").relative_to(top.resolve())), "timeout"))
    return found


def fails_beside_automake(output: str) -> bool:
    """Returns whether a target failed that is no part of the harness, such as `check-local`."""
    return not all(_AUTOMAKES_OWN.fullmatch(target) for target in _FAILED_TARGET.findall(output))


def harness_parts(cases: Sequence[Case], dump: Path) -> list[TestResult]:
    """Returns the programs that `prove` ran, each with the TAP that it kept."""
    parts = []
    for case in cases:
        tap = dump / case.name.lstrip("/")
        # Its standard error is not in the file.
        is_whole = tap.is_file() and size_of(tap) < 1 << 26
        errors = f"\n{case.output}".encode(errors="replace")
        parts.append(_result(case.name, case, Transcript(tap.read_bytes() + errors) if is_whole else None))
    return parts


def _program_name(program: Path, build: Path) -> str:
    """Returns the path in the build tree, without libtool's folder and prefix."""
    return re.sub(r"(?<![^/])\.libs/(?:lt-)?", "", str(program.relative_to(build.resolve())))


def _outcome(launched: Launched, is_cut_off: bool) -> Outcome:
    if launched.status is None:
        return "timeout" if is_cut_off else "crashed"
    return "failed" if launched.status else "passed"


def segments(launches: Sequence[Launched], log: Path, build: Path, timed_out: bool) -> list[TestResult]:
    """Returns the share of the log of each program that reports on tests of its own."""
    own = [each for each in launches if each.output == log.resolve()]
    found = []
    for launched, end in zip(own, [*(each.offset for each in own[1:]), size_of(log)], strict=False):
        transcript = Transcript(log, launched.offset, max(end, launched.offset))
        if protocols.read_tests(transcript):
            outcome = _outcome(launched, timed_out and launched is own[-1])
            case = Case("", outcome, kept_output(outcome, transcript.condensed()))
            result = _result(_program_name(launched.program, build), case, transcript)
            found.append(replace(result, launch=launched.launch, is_segment=True))
    names = distinct(result.name for result in found)
    return [replace(result, name=name) for name, result in zip(names, found, strict=True)]


def stopped_programs(launches: Sequence[Launched], parts: Sequence[TestResult], build: Path) -> list[str]:
    """Returns the programs that did not come to their end, apart from those that have a result of their own."""
    explained = [part.launch for part in parts if part.outcome in FAILING]
    stopped = (each for each in launches if each.status is None and each.launch not in explained)
    return list(dict.fromkeys(_program_name(each.program, build) for each in stopped))


def unreported_assertions(launches: Sequence[Launched], parts: Sequence[TestResult]) -> list[Launched]:
    """Returns the launches that stopped at an assertion which no failed test shows, and no harness has judged."""
    failed = [part for part in parts if part.outcome in FAILING]

    def is_reported(launched: Launched, assertion: str) -> bool:
        return any(f"{assertion}'" in part.output or launched.program.name == part.name for part in failed)

    def is_judged(launched: Launched) -> bool:
        # A harness may expect the abort. It reads the output through a pipe, or is Automake's, which exports `srcdir`.
        return not launched.output.is_absolute() or "srcdir" in launched.launch.env

    return [each for each in launches if each.assertion and not (is_judged(each) or is_reported(each, each.assertion))]


def with_flags(env: Mapping[str, str], flags: str) -> dict[str, str]:
    """Returns the environment with these options for make before the user's own."""
    own = env.get("MAKEFLAGS", "").strip()
    # Only the first word may go without its dash.
    return {**env, "MAKEFLAGS": f"{flags} {'-' if re.match(r'[A-Za-z]+(?: |$)', own) else ''}{own}".strip()}
