"""Names a line in a way that holds when other code moves, and that differs between functions."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.digests import digest
from orchestrator.sources.file import SourceFile


class Anchors:
    """The names of one file's lines. Text alone would not do, as many warnings are at a bare `}`."""

    def __init__(self, file: SourceFile) -> None:
        self._texts = dict(enumerate(("".join(line.split()) for line in file.text.split("\n")), 1))
        self._functions = file.functions

    def of(self, line: int) -> str:
        place: object = None
        rivals: Iterable[int] = self._texts
        if around := [function for function in self._functions if line in function.lines]:
            name = around[-1].owner, around[-1].name
            overloads = [function.lines for function in self._functions if (function.owner, function.name) == name]
            ends = {lines[-1] for lines in overloads if lines}
            # A new block in a function must not rename its end.
            rivals = ends if line in ends else set().union(*overloads) - ends
            place = name, line in ends
        text = self._texts.get(line)
        return digest([place, text, sum(other < line and self._texts.get(other) == text for other in rivals)])
