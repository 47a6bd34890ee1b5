"""What every reader of test results gives, and the rules that they share."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, Literal, NamedTuple

from orchestrator.diagnostics.logs import shorten
from orchestrator.diagnostics.patterns import REPORT_MARKERS
from orchestrator.errors import UserError
from orchestrator.results.model import Outcome

MAX_FILE_BYTES = 1 << 30

_WORST_FIRST = ("timeout", "crashed", "failed", "not-built", "not-run", "flaky", "passed", "skipped")
_PARAMETER_COMMENT = re.compile(r"# (?:GetParam\(\)|TypeParam) = ")
_GTEST_PLACE = re.compile(r"^(.*:\d+|unknown file)$", re.MULTILINE)
_BYTE_DUMP = re.compile(r"(?<=-byte object) <[0-9A-F. -]*>?")
# Only numbers of a pointer's length, or named as one: `0xFF` and `0xdeadbeef` are parameters that tell tests apart.
_ADDRESS = re.compile(
    r"0x(?:0000)?[0-9a-fA-F]{9,12}\b|0x[0-9a-fA-F]+(?= pointing to)|(?:(?<= at )|(?<=@))0x[0-9a-fA-F]{6,}"
)


class Case(NamedTuple):
    """One test in a file of results."""

    name: str
    outcome: Outcome
    output: str = ""
    """Kept, in bounded form, only for a test that did not pass or that holds a report of a sanitizer or a device."""
    killed: bool = False
    """It got SIGKILL, which comes from the machine and not from a fault in the test."""
    reason: str = ""
    """Why its runner counts it as failed, where its output may not tell."""
    is_stand_in: bool = False
    """It is a program that failed outside its tests, which a run that went well does not list."""
    expected: Literal["", "yes", "maybe"] = ""
    """Whether its failure is expected, in a file that lists expected failures as failures."""


class Results(NamedTuple):
    """What one file of results holds."""

    cases: list[Case]
    contradictions: list[str]
    """Where the file contradicts itself. Each completes "the file ..."."""
    unnamed: Outcome | None = None
    """The outcome of the tests that the file does not name."""


def stable_name(name: str) -> str:
    """The name without the parts that change from run to run."""
    if "# " in name and (comment := _PARAMETER_COMMENT.search(name)):
        name = name[: comment.start()].rstrip()
    if "-byte object" in name:
        name = _BYTE_DUMP.sub("", name)
    return _ADDRESS.sub("0x...", name) if "0x" in name else name


def distinct(names: Iterable[str]) -> list[str]:
    """The names in order, with ` #2`, ` #3` and so on after those that came before."""
    result = list(names)
    taken = set(result)
    if len(taken) == len(result):
        return result
    counts: dict[str, int] = {}
    for index, name in enumerate(result):
        counts[name] = counts.get(name, 0) + 1
        if counts[name] > 1:
            while f"{name} #{counts[name]}" in taken:
                counts[name] += 1
            result[index] = f"{name} #{counts[name]}"
    return result


def inner_name(outer: str, name: str) -> str:
    """The name of a test within another. A command in a named suite has no name of its own."""
    return f"{outer}/{name}" if outer else name


def joined(cases: Iterable[Case]) -> list[Case]:
    """One case for each name, with the worst outcome of those that have it, and all their output."""
    by_name: dict[str, Case] = {}
    for case in cases:
        if earlier := by_name.get(case.name):
            worst = min(earlier, case, key=lambda each: _WORST_FIRST.index(each.outcome))
            by_name[case.name] = worst._replace(output=shorten(earlier.output + case.output))
        else:
            by_name[case.name] = case
    return list(by_name.values())


def as_on_gtest_console(failures: str) -> str:
    """The failures of a GoogleTest report, with the first one's place as the console gives it."""
    return _GTEST_PLACE.sub(r"\1: Failure", failures, count=1)


def kept_output(outcome: Outcome, output: str) -> str:
    """As much of a test's output as its `Case` holds."""
    if outcome == "passed" and not any(marker in output for marker in REPORT_MARKERS):
        return ""
    return shorten(output)


@contextmanager
def open_results(path: Path) -> Iterator[BinaryIO]:
    """Opens a result file, and refuses one that is unreadable, empty or too large."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise UserError(f"{path} is not a regular file. Name a file of test results.")
        if size == 0:
            raise UserError(f"{path} is empty. The test run that writes it may not have finished.")
        if size > MAX_FILE_BYTES:
            raise UserError(f"{path} is larger than the limit of 1 GiB. Have the test runner keep less output.")
        with path.open("rb") as stream:
            yield stream
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
