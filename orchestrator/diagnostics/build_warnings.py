"""Finds the warnings in the output of one compilation by gcc, clang or nvcc."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field

from orchestrator.diagnostics.build_patterns import (
    COMPILER_WARNING,
    CONTEXT_START,
    INLINED_FROM,
    MACRO_USE,
    WARNING_LEAD,
    WARNING_OPTION,
)
from orchestrator.diagnostics.messages import plain
from orchestrator.diagnostics.shapes import MAX_TEXT, regex

_LONGEST_LINE = 1 << 16
_LINES_KEPT = 30


@dataclass
class PrintedWarning:
    """One warning, as the compiler printed it."""

    text: str
    option: str
    """Such as `-Wreturn-type`, or nvcc's `#177-D`. Empty if the compiler names none."""
    column: int
    places: list[tuple[str, int]]
    """Its own place, then the uses of the macros and the inlined calls that led there, innermost first."""
    lines: list[str] = field(default_factory=list)
    """What the compiler printed about it."""


def read_warnings(output: str) -> Iterator[PrintedWarning]:
    """Yields the warnings that name a line."""
    current: PrintedWarning | None = None
    lead: list[str] = []
    inlined: list[tuple[str, int]] = []
    macro_uses = 0
    for line in plain(output).split("\n") if "warning" in output else ():
        if len(line) > _LONGEST_LINE:  # the names of templates can be very long
            line = line[:MAX_TEXT] + line[-MAX_TEXT:]
        if "warning" in line and (found := regex(COMPILER_WARNING).match(line)):
            yield from [current] if current else []
            named = regex(WARNING_OPTION).search(line)
            option = found["number"] or (named[1] if named else "")
            places = [(found["file"], int(found["line"])), *inlined]
            current = PrintedWarning(found["text"][:MAX_TEXT], option, int(found["column"] or 0), places)
            current.lines, lead, macro_uses = [*lead[-_LINES_KEPT:], line], [], 0
        elif regex(CONTEXT_START).match(line):  # gcc prints a context once, for all warnings in it
            lead, inlined = [*lead, line], []
        elif found := regex(INLINED_FROM).match(line):
            inlined.append((found["file"], int(found["line"])))
            lead.append(line)
        elif regex(WARNING_LEAD).match(line):
            lead.append(line)
        elif current and (found := regex(MACRO_USE).match(line)) and macro_uses >= 0:
            macro_uses += 1
            current.places.insert(macro_uses, (found["file"], int(found["line"])))
            current.lines.append(line)
        elif current:
            # What follows another note is about that note's place.
            macro_uses = -1 if ": note: " in line and " of macro " not in line else macro_uses
            current.lines += [line] if len(current.lines) < 2 * _LINES_KEPT else []
    yield from [current] if current else []
