"""Splices two preprocessed forms of one file, so that a macro such as NDEBUG takes effect at chosen lines only.

Working on the preprocessor's output covers asserts in headers, the project's own assert macros and `#ifndef` blocks
alike, and changes no source file.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from orchestrator.sources.lexing import without_comments

_MARKER = re.compile(r'# (\d+) "((?:\\.|[^"\\])*)"((?: \d)*)')


@dataclass(frozen=True, order=True)
class Site:
    """A line of a source file."""

    file: str
    line: int


@dataclass
class _Line:
    """All output for one source line, with the line markers and blank lines before it."""

    site: Site
    turn: int
    """A header may be read many times."""
    output: list[str] = field(default_factory=list)
    code: str = ""
    depth: int = 0
    """How many more brackets it opens than it closes."""

    @cached_property
    def key(self) -> tuple[Site, int]:
        return self.site, self.turn


@dataclass(frozen=True)
class _Piece:
    """Lines that are taken from one side as a whole. The rich side is the one with more code in all."""

    rich: Sequence[_Line]
    lean: Sequence[_Line]
    site: Site | None = None
    """None where the sides are the same."""


def _read(text: str, name: Callable[[str], str]) -> list[_Line]:
    lines: list[_Line] = []
    turns: Counter[Site] = Counter()
    file, number = "", 1
    waiting: list[str] = []
    for row, bare in zip(text.split("\n"), without_comments(text, strings=False).split("\n"), strict=True):
        # A line of a raw string may look like a marker.
        if bare.startswith("#") and (marker := _MARKER.fullmatch(row)):
            file, number = name(re.sub(r"\\(.)", r"\1", marker[2])), int(marker[1])
            # Flags 1 and 2 enter and leave a file, and would no longer pair up.
            system_header = " 3" if "3" in marker[3] else ""
            waiting.append(f'# {number} "{marker[2]}"{system_header}')
            continue
        waiting.append(row)
        if row.strip():
            site = Site(file, number)
            if not lines or lines[-1].site != site:
                turns[site] += 1
                lines.append(_Line(site, turns[site]))
            lines[-1].output += waiting
            lines[-1].code += "".join(row.split())
            lines[-1].depth += sum(map(bare.count, "([{")) - sum(map(bare.count, ")]}"))
            waiting = []
        number += 1
    return lines


def _depth(lines: Sequence[_Line]) -> int:
    return sum(line.depth for line in lines)


def _statements(lines: Sequence[_Line]) -> Iterator[Sequence[_Line]]:
    start = depth = 0
    for end, line in enumerate(lines, 1):
        depth += _depth([line])
        goes_on = end < len(lines) and lines[end].code.startswith(("else", "catch"))
        if end == len(lines) or (depth == 0 and line.code.endswith((";", "}")) and not goes_on):
            yield lines[start:end]
            start = end


def _aligned(rich: list[_Line], lean: list[_Line]) -> Iterator[_Piece]:
    """Pairs of a line that both sides have, and of the runs of lines between those."""
    shared = {line.key for line in rich} & {line.key for line in lean}
    lean_lines = {line.key: line for line in lean if line.key in shared}

    def runs(lines: list[_Line]) -> dict[object, list[_Line]]:
        found: dict[object, list[_Line]] = {None: []}
        current = found[None]
        for line in lines:
            if line.key in shared:
                current = found[line.key] = []
            else:
                current.append(line)
        return found

    rich_runs, lean_runs = runs(rich), runs(lean)
    for line in [None, *(line for line in rich if line.key in shared)]:
        if line:
            yield _Piece([line], [lean_lines[line.key]])
        mine, theirs = rich_runs[line and line.key], lean_runs[line and line.key]
        if theirs:
            yield _Piece(mine, theirs)
        else:
            yield from (_Piece(statement, []) for statement in _statements(mine))


def _size(lines: Sequence[_Line]) -> int:
    return sum(len(line.code) for line in lines)


class Splice:
    """A file's passing and failing preprocessed text, cut into pieces that can each come from either."""

    def __init__(self, passing: str, failing: str, name: Callable[[str], str], is_own: Callable[[str], bool]) -> None:
        """Takes as `name` a function that gives a file the same name on both sides."""
        passing_lines, failing_lines = _read(passing, name), _read(failing, name)
        self._is_own = is_own
        self.failing_has_more = _size(failing_lines) > _size(passing_lines)
        # The side with more code is the base, as it declares what the checks need.
        if self.failing_has_more:
            self._pieces = list(self._cut(failing_lines, passing_lines))
        else:
            self._pieces = list(self._cut(passing_lines, failing_lines))

    def _cut(self, all_rich: list[_Line], all_lean: list[_Line]) -> Iterator[_Piece]:
        rich: list[_Line] = []
        lean: list[_Line] = []
        for more in _aligned(all_rich, all_lean):
            rich, lean = [*rich, *more.rich], [*lean, *more.lean]
            if [line.code for line in rich] == [line.code for line in lean]:
                yield _Piece(rich, lean)
            elif _depth(rich) != _depth(lean) and self._is_own((rich or lean)[0].site.file):
                continue  # it goes on in the next line
            else:
                yield _Piece(rich, lean, self._site(rich, lean))
            rich, lean = [], []
        if rich or lean:
            yield _Piece(rich, lean, (rich or lean)[0].site)

    def _site(self, rich: Sequence[_Line], lean: Sequence[_Line]) -> Site | None:
        """Returns the site of a difference. Other libraries' asserts have one, but their mere declarations do not."""
        if rich and lean:
            return rich[0].site if self.failing_has_more else lean[0].site
        site = (rich or lean)[0].site
        return site if self._is_own(site.file) else None

    def sites(self) -> list[Site]:
        """Lists the sites so that each prefix of the list is likely to compile: uses go before what they use."""
        differing = [piece for piece in self._pieces if piece.site]
        in_line = [piece for piece in differing if len(piece.rich) == len(piece.lean) == 1]
        blocks = [piece for piece in reversed(differing) if not len(piece.rich) == len(piece.lean) == 1]
        ordered = list(dict.fromkeys(piece.site for piece in (*in_line, *blocks) if piece.site))
        return ordered[::-1] if self.failing_has_more else ordered

    def text(self, failing: Collection[Site]) -> str:
        """Returns the failing side's code at these sites, and the passing side's at the others."""
        rows = []
        for piece in self._pieces:
            is_rich = not piece.site or (piece.site in failing) == self.failing_has_more
            rows += [row for line in (piece.rich if is_rich else piece.lean) for row in line.output]
        return "\n".join(rows) + "\n"
