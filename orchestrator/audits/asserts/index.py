"""The project's asserts in each unit of a cell, from one preprocessing pass that all cells and runs share."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

from orchestrator import owned, process
from orchestrator.audits.answers import NotCheckedError, take_output
from orchestrator.audits.asserts import marks
from orchestrator.audits.asserts.marking import marking_flags
from orchestrator.audits.asserts.marks import Mark, Preprocessed
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.asserts.text import is_marker
from orchestrator.audits.context import AuditContext
from orchestrator.audits.headers import without_libc_internals
from orchestrator.audits.ndebug.liveness import overriding_files
from orchestrator.results.model import Gap
from orchestrator.text import some
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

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


@dataclass
class Listing:
    """The asserts of some units."""

    asserts: dict[CompileCommand, list[Assert]] = field(default_factory=dict)
    unanswered: dict[CompileCommand, NotCheckedError] = field(default_factory=dict)
    """A unit that does not compile may be in neither, as a build finding explains it."""

    def gaps(self, context: AuditContext, check: str) -> list[Gap]:
        """The gap of an audit that needs the whole list."""
        if not self.unanswered:
            return []
        names = sorted({context.workspace.locator.name(unit.file).name for unit in self.unanswered})
        failure = next(iter(self.unanswered.values()))
        reason = f"the asserts of {some(names, _FILES_NAMED)} could not be listed: {failure}"
        return [Gap(check=check, reason=reason, remedy=failure.remedy)]


def preprocess(context: AuditContext, unit: CompileCommand, flags: Sequence[str]) -> Preprocessed:
    """Runs a unit's preprocessor with these flags."""
    tools, made = context.tools, context.tools.scratch_file(".i")
    step = tools.replay(unit, [flag for flag in flags if flag != "-P"], "-w", "-E", unit.file, "-o", made)
    if not step.ok:
        owned.remove(made)
        raise tools.failure(unit.program, step)
    output = Preprocessed(take_output(unit.program, made), unit.directory, context.once(SourceAsserts))
    if not output.paths:
        raise NotCheckedError(f"the preprocessor's output for {unit.file.name} names no file")
    return output


def remembered(
    context: AuditContext, unit: CompileCommand, key: object, compute: Callable[[], dict[str, Any]]
) -> dict[str, Any]:
    """What `compute` says of a unit, kept while its files stay the same. It lists the project's under `reads`."""
    sources, portable = context.once(SourceAsserts), context.workspace.locator.portable
    reads, compute = without_libc_internals(context.includes[unit.output]), cache(compute)
    if not reads:
        return compute()
    key = [key, portable(str(unit.file)), portable(str(unit.directory))]
    while True:
        found: dict[str, Any] = context.tools.remember(key, unit.program, reads, compute)
        # With other flags than the build's, the unit may read more files, on which the answer then depends.
        more = set(map(sources.path, set(found["reads"]).difference(sources.name(path).name for path in reads)))
        if more <= reads:
            return found
        reads |= more


def locate(context: AuditContext, mark: Mark) -> Assert | None:
    """The assert that a mark belongs to. None if it is that of another project's macro."""
    sources = context.once(SourceAsserts)
    use = sources.at(mark.file, mark.line, mark.expression)
    marker = is_marker(mark.expression)
    if not use:
        line = context.workspace.locator.place(sources.path(mark.file), mark.line, call=True).location.line
        return Assert(mark.file, line or mark.line, mark.line, mark.expression, "assert", mark.live, marker)
    if use.is_foreign:
        return None
    expression = use.expression or mark.expression
    return Assert(mark.file, use.line, use.last_line, expression, use.macro, mark.live, marker or is_marker(expression))


class _Lister:
    """Lists the asserts of one cell's units, each at most once."""

    def __init__(self, context: AuditContext) -> None:
        self._context = context
        self._sources = context.once(SourceAsserts)
        self._answers: dict[CompileCommand, list[Assert] | NotCheckedError] = {}
        self._located = cache(partial(locate, context))

    @cached_property
    def _overriding(self) -> set[str]:
        return overriding_files(self._context, self._context.units)

    def _pass(self, unit: CompileCommand, flags: Sequence[str], has_own_macros: bool) -> dict[str, Any]:
        marking = marking_flags(self._context.workspace.scratch, marks.LIVE, marks.DROPPED)
        keep_macros = ["-Xcompiler", "-dD"] if unit.is_nvcc else ["-dD"]
        output = preprocess(self._context, unit, [*flags, *marking, *(keep_macros if has_own_macros else [])])
        found = dict.fromkeys(output.marks())
        if has_own_macros:
            marked = {self._sources.at(mark.file, mark.line, mark.expression) for mark in found}
            own = (mark for mark in output.own_marks() if self._sources.at(*mark[:3]) not in marked)
            found |= dict.fromkeys(own)
        names = [self._sources.name(path) for path in output.paths if not path.startswith(marking[-1])]
        return {"marks": list(found), "reads": sorted(name for name, own in names if own)}

    def _marks(self, unit: CompileCommand, flags: Sequence[str], has_own_macros: bool) -> list[Mark]:
        macros = sorted(self._sources.macros) if has_own_macros else []
        key = ["asserts", self._context.workspace.locator.portable(" ".join(flags)), macros]
        found = remembered(self._context, unit, key, partial(self._pass, unit, flags, has_own_macros))
        return [Mark(*each) for each in found["marks"]]

    def _unit_marks(self, unit: CompileCommand) -> list[Mark]:
        reads = self._context.includes[unit.output]
        has_own_macros = any(self._sources.name(path).name in self._sources.definers for path in reads)
        # A precompiled header hides what it holds from the build's record.
        is_known = bool(reads) and "-include" not in unit.flags and unit in self._units
        if is_known and not has_own_macros and not any(path.endswith("/assert.h") for path in reads):
            return []
        has_own_macros |= not is_known and bool(self._sources.definers)
        flags = unit.flags if self._sources.follows_code_flags else commands.essential(unit.options)
        if is_known and commands.defines_ndebug(flags) and not has_own_macros and self._overriding.isdisjoint(reads):
            # Nothing is live here, and a cell with asserts has the same question.
            try:
                return [mark._replace(live=False) for mark in self._marks(unit, _with_asserts(flags), False)]
            except NotCheckedError:
                pass
        return self._marks(unit, flags if commands.defines_ndebug(flags) else _with_asserts(flags), has_own_macros)

    @cached_property
    def _units(self) -> set[CompileCommand]:
        return set(self._context.units)

    def _answer(self, unit: CompileCommand) -> list[Assert] | NotCheckedError:
        try:
            located = map(self._located, self._unit_marks(unit))
        except NotCheckedError as failure:
            return failure
        return list(dict.fromkeys(each for each in located if each))

    def listing(self, units: Sequence[CompileCommand]) -> Listing:
        context = self._context
        if due := [unit for unit in units if unit not in self._answers]:
            self._sources.read_all()
            answers = process.in_threads(self._answer, due, context.workspace.pool.size)
            self._answers |= zip(due, answers, strict=True)
        found = Listing()
        for unit in units:
            answer = self._answers[unit]
            if isinstance(answer, list):
                found.asserts[unit] = answer
            elif not context.is_broken(unit):
                found.unanswered[unit] = answer
        return found


def _with_asserts(flags: Sequence[str]) -> list[str]:
    # Behind `-Wp,` a definition comes after all others, so it stays.
    return [flag for flag in flags if flag.partition("=")[0] not in ("-DNDEBUG", "-UNDEBUG")]


def list_asserts(context: AuditContext, units: Sequence[CompileCommand] | None = None) -> Listing:
    """The project's asserts in each unit, live or not. By default the units are the context's.

    A unit may also be one of them with other flags (`with_flags`). Under NDEBUG, the asserts that an `#ifndef NDEBUG`
    or a macro's other definition drops may be left out, so ask with asserts on to see them all.
    """
    return context.once(_Lister).listing(context.units if units is None else units)
