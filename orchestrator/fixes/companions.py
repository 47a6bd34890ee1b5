"""Finds the other asserts that the work of one relies on, as `put(x)` relies on an earlier `assert(get(&x))`.

A write to a variable that only asserts mention is no finding. Once one of them does its work in a release build, the
others must do theirs, or that work would run on a variable that nothing has set.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from orchestrator.fixes import expressions
from orchestrator.fixes.source import Source
from orchestrator.fixes.statements import function_around, statement_start
from orchestrator.graphs import reachable
from orchestrator.results.asserts import AssertRow
from orchestrator.sources.file import WORD
from orchestrator.sources.functions import find_functions

_VARIABLE = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*\b(?!\s*(?:\(|::))")
_STATIC = re.compile(r"\bstatic\b(?!\s+const(?:expr)?\b[^*;]*[=;])[^;(){]*[;{]")
_DECLARED = re.compile(r"(\w+)\s*[=;,\[]")
_NUMBER_TYPE = r"\b(?:_Bool|bool|char|short|int|long|unsigned|float|double|s?size_t|u?int\w+_t)"


def assert_span(source: Source, line: int) -> slice:
    """Returns the text from the first parenthesis of a line to the last that closes one of the line's."""
    span = source.line_span(line)
    openings = [offset for offset in span if source.code[offset] == "(" and offset in source.partners]
    return slice(openings[0], max(source.partners[each] for each in openings) + 1) if openings else slice(0, 0)


class Companions:
    """The asserts of one file. The text only says which to move as well, so a doubt moves one too many."""

    def __init__(self, source: Source, rows: Mapping[int, AssertRow], is_cxx: bool) -> None:
        self._source, self._rows, self._is_cxx = source, rows, is_cxx
        self._spans = {line: assert_span(source, line) for line in rows}

    def _is_only_in_asserts(self, name: str, function: slice) -> bool:
        """Tells whether a function does no more than declare or set a variable outside its asserts."""
        code = self._source.code
        for use in re.compile(rf"(\w+[\s*&]+|,[\s*]*)?(?<![\w.])(?<!->){name}\b(\s*=(?!=))?").finditer(
            code, function.start, function.stop
        ):
            if any(span.start < use.end() <= span.stop for span in self._spans.values()) or use[2]:
                continue
            is_in_call = code[next(iter(self._source.around(use.end() - 1)), 0)] == "("
            if not use[1] or use[1].startswith("return") or (is_in_call and use[1].startswith(",")):
                return False
        return True

    def _may_write(self, line: int, name: str, function: slice) -> bool:
        code, around = self._source.code[self._spans[line]], self._source.code[function]
        calls = [callee for callee in expressions.callees(code) if not expressions.COMPARES.fullmatch(callee)]
        target = rf"(?<![\w.])(?<!->){name}\b(?:\.\w+|\[[^]]*\])*"
        is_set = re.search(rf"{target}\s*(?:[-+*/|&^]?=(?!=)|\+\+|--)|(?:\+\+|--|>>)\s*{target}", code)
        if is_set or (calls and re.search(rf"[(,)]\s*&\s*{target}", code)):
            return True
        if not (calls and re.search(rf"[(,]\s*{target}\s*[,)+]|{target}(?:->\w+)?\s*\(", code)):
            return False
        if self._rows[line].effect == "none":  # so it writes through no pointer
            is_array = re.search(rf"(?:\w\s+|,\s*){name}\s*\[", around)
            return bool(is_array or (self._is_cxx and not re.search(rf"[*&]\s*{name}\b", around)))
        return self._is_cxx or not re.search(rf"{_NUMBER_TYPE}\s+{name}\b(?!\s*\[)", around)

    def _direct(self, line: int) -> Iterator[int]:
        source, span = self._source, self._spans.get(line, slice(0, 0))
        if (brace := function_around(source, span.start)) is None:
            return
        function = slice(statement_start(source, brace), source.partners[brace])
        # A constant has no declaration here.
        names = {name for name in _VARIABLE.findall(source.code[span]) if not name.isupper()}
        for other, row in self._rows.items():
            if other == line or not brace < self._spans[other].start < function.stop:
                continue
            written = [name for name in names if self._may_write(other, name, function)]
            if row.effect == "none":
                written = [name for name in written if self._is_only_in_asserts(name, function)]
            if written and (row.effect == "none" or other < line):
                yield other

    @cached_property
    def _functions(self) -> dict[str, set[str]]:
        """The words of each function that the file defines."""
        words: dict[str, set[str]] = {}
        for function in find_functions(self._source.name, self._source.code):
            words.setdefault(function.name, set()).update(WORD.findall(function.body))
        return words

    @cached_property
    def _statics(self) -> set[str]:
        """The names of the file's own variables."""
        return {name for found in _STATIC.findall(self._source.code) for name in _DECLARED.findall(found)}

    def _statics_of(self, line: int) -> set[str]:
        """Returns the file's variables that an assert names, or a function of the file that it calls."""
        named = WORD.findall(self._source.code[self._spans.get(line, slice(0, 0))])
        return reachable(named, lambda word: self._functions.get(word, ())) & self._statics

    def _through_statics(self, line: int) -> Iterator[int]:
        """Yields the asserts of any function that may set a variable of the file which only asserts use."""
        used = self._statics_of(line)
        unknown = (other for other, row in self._rows.items() if row.effect == "unknown" and row.live)
        return (other for other in unknown if used & self._statics_of(other))

    def of(self, line: int) -> list[int]:
        """Lists the lines of the asserts that this one relies on. One that changes state has companions of its own."""
        found, due = {line}, [line]
        while due:
            current = due.pop()
            further = {*self._direct(current), *self._through_statics(current)} - found
            found |= further
            due += [each for each in further if self._rows[each].effect != "changes-state"]
        return sorted(found - {line})
