"""The files that CMake writes for ctest, and the log that ctest leaves."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orchestrator.diagnostics.logs import condense, search
from orchestrator.diagnostics.messages import SANITIZER_MARKERS
from orchestrator.sources.files import read_text, stamp

_WORD = re.compile(r'\[(=*)\[(.*?)\]\1\]|"((?:\\.|[^"\\])*)"|([^\s()]+)', re.DOTALL)
_CALL = re.compile(r"^\s*(add_test|subdirs|include)\((.*)\)\s*$", re.MULTILINE)
_DISCOVERY = re.compile(r"^\s*discover_tests\(COMMAND (.*)", re.MULTILINE)
_HEADING = re.compile(rb"\n(\d+)/\d+ Testing: .*\n\1/\d+ Test: (.*)\n")


def _words(text: str) -> list[str]:
    return [bracket or re.sub(r"\\(.)", r"\1", quoted) or bare for _, bracket, quoted, bare in _WORD.findall(text)]


def declared_tests(build: Path) -> Iterator[tuple[str, list[str], Path]]:
    """Each test's name, command and folder. ctest's own listing leaves out the command of a program not yet built."""
    for text, folder in _test_files(build):
        for call, arguments in _CALL.findall(text):
            if call == "add_test":
                first, *rest = _words(arguments) or [""]
                yield first, rest, folder


def discovery_commands(build: Path) -> Iterator[list[str]]:
    """The commands of `discover_tests()`, which ctest runs to learn the tests."""
    return (_words(command) for text, _ in _test_files(build) for command in _DISCOVERY.findall(text))


def mentions(build: Path, pattern: re.Pattern[str]) -> bool:
    """Whether the commands or properties of the tests hold a pattern."""
    return any(pattern.search(text) for text, _ in _test_files(build))


def _test_files(build: Path) -> Iterator[tuple[str, Path]]:
    """The text of each file that ctest reads, and the folder of its tests."""
    queue, seen = [(build / "CTestTestfile.cmake", build)], set()
    for file, folder in queue:
        if file in seen:
            continue
        seen.add(file)
        text = read_text(file)
        yield text, folder
        for call, arguments in _CALL.findall(text):
            if call == "add_test":
                continue
            first, *_ = _words(arguments) or [""]
            if call == "subdirs":
                queue.append((folder / first / "CTestTestfile.cmake", folder / first))
            elif Path(first).is_relative_to(build):
                queue.append((Path(first), folder))


@dataclass(frozen=True)
class Section:
    """One test's part of LastTest.log, the only place with its whole output."""

    log: Path
    start: int
    end: int
    has_sanitizer_report: bool

    def output(self) -> str:
        text = condense(self.log, self.start, self.end).partition(f"\nOutput:\n{'-' * 58}\n")[2]
        return text.rpartition("<end of output>")[0] or text.partition("<end of output>")[0]


def sections(log: Path, any_failed: bool) -> dict[str, list[Section]]:
    """By test name, in the order of declaration. Empty if there is nothing in the log to read."""
    if not log.exists():
        return {}
    reports = array("q", (offset for offset, _ in search(log, SANITIZER_MARKERS)))
    if not (reports or any_failed):
        return {}
    headings = [(offset, int(found[1]), found[2].decode(errors="replace")) for offset, found in search(log, _HEADING)]
    ends = [offset for offset, _, _ in headings[1:]] + [(stamp(log) or (0, 0))[1]]
    # With --repeat a test has several sections, and the last one counts.
    by_number = {number: (name, start, end) for (start, number, name), end in zip(headings, ends, strict=False)}
    found = defaultdict(list)
    for _, (name, start, end) in sorted(by_number.items()):
        found[name].append(Section(log, start, end, bisect_left(reports, start) < bisect_left(reports, end)))
    return found
