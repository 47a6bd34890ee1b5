"""Looks up functions by name in the text of a cell's files, to choose the units that are worth compiling."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property

from orchestrator.sources.file import source_file
from orchestrator.sources.functions import CALLED, FunctionText


class FunctionIndex:
    """Finds definitions by name. A file is parsed only if it has that name."""

    def __init__(self, paths: Callable[[], Iterable[str]]) -> None:
        """Prepares an index. `paths` is called at the first question, which most projects never ask."""
        self._paths = paths
        self.in_file = cache(lambda path: source_file(path).functions)
        self._calls = cache(self._find_calls)

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for path in sorted(self._paths()):
            for word in source_file(path).identifiers:
                files.setdefault(word, []).append(path)
        return files

    def files_with(self, word: str) -> list[str]:
        return self._files.get(word, [])

    def named(self, name: str) -> Iterator[FunctionText]:
        for path in self.files_with(re.sub(r"^~|(?<=^operator)\W.*", "", name)):
            yield from (each for each in self.in_file(path) if each.name == name)

    def around(self, path: str, line: int) -> set[str]:
        """Returns the names of the functions that hold a line."""
        return {each.name for each in self.in_file(path) if line in each.lines}

    def _find_calls(self, path: str) -> dict[str, set[str]]:
        """Maps each name that a file's functions call to the names of those functions."""
        callers: dict[str, set[str]] = {}
        for function in self.in_file(path):
            for callee in CALLED.findall(function.head + function.body):
                callers.setdefault(callee, set()).add(function.name)
        return callers

    def callers(self, names: set[str], paths: set[str]) -> set[str]:
        """Returns the names of the functions in these files that call one of `names`."""
        pairs = ((name, path) for name in names for path in self.files_with(name) if path in paths)
        return {caller for name, path in pairs for caller in self._calls(path).get(name, ())}
