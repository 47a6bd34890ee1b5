"""What is left of the project's code in a release build. It is asked only about an assert that seems to do work."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from orchestrator.audits.side_effects import constants
from orchestrator.audits.side_effects.effects import Step
from orchestrator.audits.side_effects.marking import Line
from orchestrator.audits.side_effects.release_builds import ReleaseBuild
from orchestrator.audits.side_effects.units import Units
from orchestrator.sources.file import source_file
from orchestrator.sources.files import HEADERS, suffix
from orchestrator.sources.lexing import without_comments
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import Call, Function, Statement, Store, Variable, site_of
from orchestrator.toolchain.preprocessed import (
    Preprocessed,
)
from orchestrator.toolchain.unit import Unit

Lines = dict[str, dict[int, str]]
"""The code on each line of the project's files, without strings."""

_CONDITIONAL = re.compile(r"[ \t]*#[ \t]*(if|endif)")
_SWITCH = re.compile(r"DEBUG|DBG|ASSERT")
_LONGEST_STATEMENT = 12
_MOST_UNITS = 12


def _running_at(function: Function, file: str, lines: range) -> Iterator[Statement]:
    """Yields the statements at these lines that can run."""
    can_run = constants.flow(function, function.entry, {}).entered
    for position, statement in function.statements():
        if position.block in can_run and statement.site.file == file and statement.site.line in lines:
            yield statement


def _is_like(statement: Statement, step: Step) -> bool:
    """Tells whether a statement makes the step's call, or like the step is a write."""
    if isinstance(statement, Call):
        return isinstance(statement.callee, Variable) and statement.callee.key == step.callee
    return isinstance(statement, Store) and not step.callee


class _Text(NamedTuple):
    """What a release build has of one unit."""

    lines: Lines
    """Without its asserts."""
    conditions: list[tuple[Line, str]]
    """Those of the asserts that it still has."""


class Release:
    """The release build of each unit."""

    def __init__(self, units: Units, build: ReleaseBuild) -> None:
        self._units, self._build = units, build
        self._text = lru_cache(8)(self._read)
        self.is_used = cache(self._is_used)

    def _read(self, unit: Unit) -> _Text:
        lines: Lines = {}
        counterpart = self._build.counterpart(unit)
        if not (counterpart and (marked := self._build.units.marked(counterpart, self._build.side))):
            return _Text({}, [])
        output = Preprocessed(marked.text, counterpart.directory)
        for section in output.sections:
            site, text = site_of(section.file, section.line), output.text[section.start : section.end]
            if site.file in marked.files and site.mark is None:
                file = lines.setdefault(site.file, {})
                for line, code in enumerate(without_comments(text, strings=False).split("\n"), site.line):
                    file[line] = f"{file.get(line, '')} {code}"
        return _Text(lines, list(zip(marked.asserts, marked.conditions, strict=True)))

    def _lines(self, unit: Unit) -> Lines:
        return self._text(unit).lines

    def mentions(self, unit: Unit, file: str, line: int, name: str) -> bool:
        """Tells whether the statement at a line is still there, and has this name."""
        lines = self._lines(unit).get(file, {})
        statement = lines.get(line, "")
        if not statement.strip():
            return False
        for number in range(line + 1, line + _LONGEST_STATEMENT):
            if statement.rstrip().endswith((";", "{", "}")):
                break
            statement += lines.get(number, "")
        for number in range(line - 1, line - _LONGEST_STATEMENT, -1):
            if lines.get(number, "").rstrip().endswith((";", "{", "}")):
                break
            statement = lines.get(number, "") + statement
        return bool(re.search(rf"\b{re.escape(name)}\b", statement))

    def _uses(self, unit: Unit, name: str) -> Iterator[tuple[str, int, int]]:
        """Yields where the name stands, but for `extern`, a cast to `void`, and a constructor's initializers."""
        word = re.compile(rf"(?<!\w)(?<!\(void\))(?<!\(void\) ){re.escape(name)}\b(?![({{])")
        for file, lines in self._lines(unit).items():
            for line, code in lines.items():
                if name in code and not code.lstrip().startswith("extern "):
                    yield from ((file, line, number) for number, _ in enumerate(word.finditer(code)))

    def is_in_a_header(self, unit: Unit, name: str) -> bool:
        return any(suffix(file) in HEADERS for file, _, _ in self._uses(unit, name))

    def _is_used(self, unit: Unit, name: str, is_private: bool) -> bool:
        """Tells whether a release build has more of a field or a global variable than its declaration."""
        found = set(self._uses(unit, name))
        if len(found) > 1 or is_private:
            return len(found) > 1
        read = {str(unit.file), *unit.includes}
        for tries, other in enumerate(self._readers(name, read)):
            found.update(self._uses(other, name))
            if len(found) > 1 or tries >= _MOST_UNITS:  # a name in so many files is not the asserts' alone
                return True
        return False

    def _readers(self, name: str, read: set[str]) -> Iterator[Unit]:
        """Yields units that together read the project's further files with this name."""
        sources = self._units.sources
        due = {path for path in self._units.functions.files_with(name) if path not in read and sources.name(path).own}
        for unit in self._units.all:
            if reached := due.intersection([str(unit.file), *unit.includes]):
                due -= reached
                yield unit

    def _has_other_branch(self, unit: Unit, file: str, line: int) -> bool:
        """Tells whether the line is dropped by an `#if` that has other code for release builds."""
        source = source_file(self._units.sources.path(file)).code.split("\n")
        lines = self._lines(unit).get(file, {})
        opened: list[int] = []
        for number, text in enumerate(source, 1):
            directive = _CONDITIONAL.match(text)
            if directive and directive[1] == "if":
                opened.append(number)
            elif directive and opened and (start := opened.pop()) < line < number:
                has_other = any(lines.get(each, "").strip() for each in range(start, number))
                return has_other and _SWITCH.search(source[start - 1]) is not None and not lines.get(line, "").strip()
        return False

    def does_the_same(self, unit: Unit, host: str, file: str, lines: range, step: Step, condition: str) -> bool:
        """Tells whether the release build does the assert's work too, as it does with a `VERIFY` macro."""
        if self._has_other_branch(unit, file, lines.start):
            return True
        code = " ".join(self._lines(unit).get(file, {}).get(line, "") for line in lines)
        code += " ".join(each for place, each in self._text(unit).conditions if place.is_in(file, lines))
        name = demangled(step.callee).name
        words = [name] if name in condition and name.isidentifier() else re.findall(r"[A-Za-z_]\w*", step.text)[:1]
        if not set(words) <= set(re.findall(r"\w+", code)):
            return False
        counterpart = self._build.counterpart(unit)
        function = counterpart and self._build.units.dump(counterpart, self._build.side).function(host)
        released = sum(_is_like(each, step) for each in _running_at(function, file, lines)) if function else 0
        # A macro may evaluate its argument once for an assert, and once more on both sides.
        with_asserts = self._units.function(unit, host)
        beside = (
            [each for each in _running_at(with_asserts, file, lines) if each.site.mark is None] if with_asserts else []
        )
        return released > sum(_is_like(each, step) for each in beside)

    def keeps_asserts(self, unit: Unit, file: str, lines: range) -> bool:
        """Tells whether the C library's `assert` is live there in spite of NDEBUG, as after `#undef NDEBUG`."""
        return any(place.is_in(file, lines) for place, _ in self._text(unit).conditions)
