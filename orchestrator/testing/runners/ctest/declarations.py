"""Reads the files in which CMake declares tests for ctest."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from orchestrator.sources.files import read_text

_WORD = re.compile(r'\[(=*)\[(.*?)\]\1\]|"((?:\\.|[^"\\])*)"|([^\s()]+)', re.DOTALL)
_CALL = re.compile(r"^\s*(add_test|subdirs|include)\((.*)\)\s*$", re.MULTILINE)
_DISCOVERY = re.compile(r"^\s*discover_tests\(COMMAND (.*)", re.MULTILINE)


class DeclaredTest(NamedTuple):
    """One call of `add_test`."""

    name: str
    command: list[str]
    folder: Path


class _TestFile(NamedTuple):
    text: str
    folder: Path
    """Where its tests run."""


def _words(text: str) -> list[str]:
    return [bracket or re.sub(r"\\(.)", r"\1", quoted) or bare for _, bracket, quoted, bare in _WORD.findall(text)]


def declared_tests(build: Path) -> Iterator[DeclaredTest]:
    """The tests of a tree. ctest's own listing leaves out the command of a program not yet built."""
    for text, folder in _test_files(build):
        for call, arguments in _CALL.findall(text):
            if call == "add_test":
                first, *rest = _words(arguments) or [""]
                yield DeclaredTest(first, rest, folder)


def discovery_commands(build: Path) -> Iterator[list[str]]:
    """The commands of `discover_tests()`, which ctest runs to learn the tests."""
    return (_words(command) for text, _ in _test_files(build) for command in _DISCOVERY.findall(text))


def mentions(build: Path, pattern: re.Pattern[str]) -> bool:
    """Whether the commands or properties of the tests hold a pattern."""
    return any(pattern.search(text) for text, _ in _test_files(build))


def _test_files(build: Path) -> Iterator[_TestFile]:
    """Each file that ctest reads."""
    queue, seen = [(build / "CTestTestfile.cmake", build)], set()
    for file, folder in queue:
        if file in seen:
            continue
        seen.add(file)
        text = read_text(file)
        yield _TestFile(text, folder)
        for call, arguments in _CALL.findall(text):
            if call == "add_test":
                continue
            first, *_ = _words(arguments) or [""]
            if call == "subdirs":
                queue.append((folder / first / "CTestTestfile.cmake", folder / first))
            elif Path(first).is_relative_to(build):
                queue.append((Path(first), folder))
