"""The index of one cell's asserts, which all audits share. It takes one pass of the preprocessor for each unit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from orchestrator.audits.asserts import marks
from orchestrator.audits.asserts.liveness import Liveness
from orchestrator.audits.asserts.marking import marking_flags, with_marking
from orchestrator.audits.asserts.marks import Mark, MarkReader
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.asserts.text import is_marker
from orchestrator.audits.view import Answers, CellView
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.results.model import Gap
from orchestrator.text import some
from orchestrator.toolchain import commands
from orchestrator.toolchain.unit import Unit

_FILES_NAMED = 3


@dataclass(frozen=True)
class Assert:
    """One assert of the project, as one unit has it. A macro that holds several gives several with one line."""

    file: str
    """Its name in reports. `SourceAsserts.path` gives the path."""
    line: int
    """Where the macro's name stands, which is the line of its row in the report."""
    last_line: int
    expression: str
    macro: str
    """The one that the source calls."""
    live: bool
    is_marker: bool
    """Its condition can never hold, as in `assert(0)`."""
    only_reads: bool = False
    """Its condition has no call and no write."""
    root: str = "assert"
    """The assert macro that the call leads to."""


class AssertIndex:
    """The asserts of one cell. It reads and preprocesses nothing until it is asked."""

    def __init__(self, view: CellView) -> None:
        self.view = view
        self.sources = SourceAsserts(view)
        self.liveness = Liveness(view)
        self.locate = cache(self._locate)
        self._marks = cache(self._ask_for_marks)

    @cached_property
    def listing(self) -> Answers[list[Assert]]:
        """The project's asserts in each unit of the cell, live or not."""
        return self.list_in(self.view.units)

    def list_in(self, units: Sequence[Unit]) -> Answers[list[Assert]]:
        """Lists the project's asserts in some units, which may be variants of the cell's.

        Under NDEBUG, the asserts that an `#ifndef NDEBUG` or a macro's other definition drops may be left out, so ask
        with asserts on to see them all.
        """
        if units:
            self.sources.read_all()
        return self.view.ask_each(units, self._asserts_in)

    def gaps(self, check: str) -> list[Gap]:
        """Returns the gap of an audit that needs the whole list, if that is not whole."""
        if not (error := self.listing.first_error):
            return []
        names = some(sorted({self.sources.name(str(unit.file)).name for unit in self.listing.missing}), _FILES_NAMED)
        return [Gap.of(check, error.within(f"the asserts of {names} could not be listed: "))]

    def _asserts_in(self, unit: Unit) -> list[Assert]:
        found = [mark for each in unit.passes for mark in self._marks_in(each)]
        return list(dict.fromkeys(filter(None, map(self.locate, found))))

    def _locate(self, mark: Mark) -> Assert | None:
        """Returns the assert that a mark belongs to, or None if it is that of another project's macro."""
        use = self.sources.at(mark.file, mark.line, mark.expression)
        marker = is_marker(mark.expression)
        if not use:
            call = self.view.workspace.locator.place(self.sources.path(mark.file), mark.line, call=True)
            line = call.location.line or mark.line
            return Assert(mark.file, line, mark.line, mark.expression, "assert", mark.live, marker, mark.only_reads)
        if use.is_foreign:
            return None
        expression = use.expression or mark.expression
        marker = marker or is_marker(expression)
        place = mark.file, use.line, use.last_line
        return Assert(*place, expression, use.macro, mark.live, marker, mark.only_reads, use.root)

    @cached_property
    def _defining_paths(self) -> set[str]:
        return {path for path in self.sources.read if self.sources.name(path).name in self.sources.definers}

    def may_have_asserts(self, unit: Unit) -> bool:
        """Tells whether a unit may read a definition of an assert macro, with the flags that the build gives it."""
        if not _has_known_includes(unit) or not self._defining_paths.isdisjoint(unit.includes):
            return True
        return any(path.endswith("/assert.h") for path in unit.includes)

    def _marks_in(self, unit: Unit) -> list[Mark]:
        is_as_built = unit.original is None and _has_known_includes(unit)
        if is_as_built and not self.may_have_asserts(unit):
            return []
        defining = self._defining_paths.intersection(unit.includes) if is_as_built else self.sources.definers
        flags = unit.flags if self.sources.follows_code_flags else commands.essential(unit.options)
        # Behind `-Wp,` a definition comes after all others, so it stays.
        with_asserts = unit.variant([flag for flag in flags if flag.partition("=")[0] not in ("-DNDEBUG", "-UNDEBUG")])
        if not commands.defines_ndebug(flags):
            return self._marks(with_asserts, bool(defining))
        if is_as_built and not defining and self.liveness.overriding.isdisjoint(unit.includes):
            # Nothing is live here, and a cell with asserts has the same question.
            try:
                return [mark._replace(live=False) for mark in self._marks(with_asserts, False)]
            except (CompileError, NotCheckedError):
                pass
        return self._marks(unit.variant(flags), bool(defining))

    def _ask_for_marks(self, unit: Unit, has_own_macros: bool) -> list[Mark]:
        def compute(unit: Unit) -> list[Mark]:
            marking = marking_flags(self.view.workspace.scratch, marks.LIVE, marks.DROPPED)
            output = with_marking(unit, marking).preprocess(keep_macros=has_own_macros)
            reader = MarkReader(output, self.sources, unit.language != "c")
            found = dict.fromkeys(reader.marks())
            if has_own_macros:
                marked = {self.sources.at(*mark[:3]) for mark in found}
                own = reader.own_marks()
                found |= dict.fromkeys(mark for mark in own if mark.live or self.sources.at(*mark[:3]) not in marked)
            return list(found)

        macros = [sorted(self.sources.roots.items()), sorted(self.sources.macros)] if has_own_macros else []
        return unit.cached(["asserts", macros], list[Mark], compute)


def _has_known_includes(unit: Unit) -> bool:
    """Tells whether all that a unit reads is known.

    A precompiled header hides what it holds from the build's record.
    """
    return bool(unit.includes) and not any(map(commands.forced_header, unit.options))
