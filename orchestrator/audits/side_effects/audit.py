"""Which asserts change state, so that a release build loses their work?"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator.audits.answers import NotCheckedError
from orchestrator.audits.asserts.index import Assert, list_asserts
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.context import AuditContext
from orchestrator.audits.headers import without_libc_internals
from orchestrator.audits.side_effects.callers import Callers
from orchestrator.audits.side_effects.dumps import DoesNotCompileError, explain
from orchestrator.audits.side_effects.survey import Survey, Witness
from orchestrator.audits.side_effects.units import can_be_analyzed, flags_of
from orchestrator.audits.side_effects.verdicts import strongest
from orchestrator.audits.tools import PYTHON
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.kinds import KINDS
from orchestrator.matrix.config import Spec
from orchestrator.results.asserts import Effect
from orchestrator.results.model import CellResult, Excerpt, Gap, Location, Record
from orchestrator.sources.files import read_text
from orchestrator.text import some
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

KIND = "side-effect"
_FILES_NAMED = 3


class Change(Record):
    """An assert that changes state, as one cell sees it."""

    location: Location
    excerpt: Excerpt | None = None
    expression: str
    witness: str
    is_lost: bool
    """A release build of its file does not do its work."""
    only_tests: list[str] = []
    """Where it is in the source of some tests' own program, those tests."""


class Facts(Record):
    """What one cell knows of its asserts' effects."""

    harmless: dict[str, list[int]] = {}
    """By file, the lines of the asserts that change no state."""
    unknown: dict[str, list[int]] = {}
    changes: list[Change] = []
    uncompiled: list[str] = []
    """The files that this cell builds without asserts, and that do not compile with them."""


class _Answer(Record):
    """What all cells with the same units and flags share."""

    effects: list[tuple[str, int, Effect]] = []
    witnesses: list[tuple[str, int, Witness]] = []
    read: list[str] = []


class _IncompleteError(Exception):
    """Carries an answer past the cache."""

    def __init__(self, answer: _Answer) -> None:
        self.answer = answer


class _Cell:
    """The analysis for one cell."""

    def __init__(self, context: AuditContext) -> None:
        self._calling = Callers(context, context.whole).asserts() if context.whole else {}
        """With `--since`, the units that count only for some of their asserts."""
        if self._calling:
            context = replace(context, units=[*context.units, *self._calling])
        self._context, self._sources = context, context.once(SourceAsserts)
        self._units = sorted(filter(can_be_analyzed, context.units), key=lambda unit: unit.output)
        self.failures: dict[CompileCommand, NotCheckedError] = {}
        self._follows_ndebug = cache(self._find_ndebug)
        self.asserts = self._with_asserts_on()
        self._computed: _Answer | None = None
        self.answer = self._remembered() if self.asserts else _Answer()

    def _may_have_asserts(self, unit: CompileCommand) -> bool:
        """Whether a unit is worth preprocessing again without NDEBUG."""
        reads = self._context.includes[unit.output]
        return not reads or "-include" in unit.flags or any(map(self._follows_ndebug, reads))

    def _find_ndebug(self, path: str) -> bool:
        name, is_own = self._sources.name(path)
        return path.endswith("/assert.h") or name in self._sources.definers or (is_own and "NDEBUG" in read_text(path))

    def _with_asserts_on(self) -> dict[CompileCommand, list[Assert]]:
        flipped = {}
        for unit in self._units:
            is_off = commands.defines_ndebug(unit.flags) and self._may_have_asserts(unit)
            flipped[unit.with_flags(commands.with_asserts(unit.flags, "on")) if is_off else unit] = unit
        listing = list_asserts(self._context, list(flipped))
        for unit, failure in listing.unanswered.items():
            self.failures[flipped[unit]] = explain(self._context, unit, unit.flags, failure)
        live = {flipped[unit]: [each for each in found if each.live] for unit, found in listing.asserts.items()}
        for unit in live.keys() & self._calling.keys():
            live[unit] = [each for each in live[unit] if (each.file, each.line) in self._calling[unit]]
        return {unit: found for unit, found in live.items() if found}

    def _compute(self) -> Any:
        if self._computed is None:
            survey = Survey(self._context, self.asserts)
            survey.run()
            self.failures |= survey.units.failures
            self._computed = _Answer(
                effects=[(*row, effect) for row, effect in sorted(survey.effects.items())],
                witnesses=[(*row, witness) for row, witness in sorted(survey.witnesses.items())],
                read=sorted(survey.units.read),
            )
        if self.failures:
            raise _IncompleteError(self._computed)
        return self._computed.model_dump(mode="json")

    def _remembered(self) -> _Answer:
        context, portable = self._context, self._context.workspace.locator.portable
        units = context.whole.units if context.whole else self._units
        key = [
            "side effects",
            sorted(self._sources.roots),
            [unit.output for unit in self.asserts],
            sorted(set().union(*self._calling.values())),
            sorted(portable(" ".join([str(unit.file), unit.output, *flags_of(unit, "on")])) for unit in units),
            [context.tools.surroundings(each) for each in sorted({unit.program for unit in self._units})],
        ]
        includes = (context.whole or context).includes
        reads = without_libc_internals(path for unit in units for path in includes[unit.output])
        reads |= {str(unit.file) for unit in units}
        try:
            while True:
                answer = _Answer.model_validate(context.tools.remember(key, PYTHON, reads, self._compute))
                # With asserts on, a unit may read more files, on which the answer then depends.
                more = set(answer.read).difference(self._sources.name(path).name for path in reads)
                if reads.issuperset(paths := set(map(self._sources.path, more))):
                    return answer
                reads |= paths
        except _IncompleteError as incomplete:
            return incomplete.answer

    def _keeps_asserts(self, output: str) -> bool:
        """Whether the project's own flags keep a unit's asserts in a release build."""
        flags = next(unit.flags for unit in self._units if unit.output == output)
        if commands.defines_ndebug(flags):
            return False
        if self._context.workspace.cell.settings["asserts"] == "off":
            return True
        return "-UNDEBUG" in flags and not all("-UNDEBUG" in unit.flags for unit in self._context.tree.units)

    def _only_tests(self, path: str) -> list[str]:
        holders = [target for target in self._context.tree.targets if Path(path) in target.sources]
        if any(target.kind != "EXECUTABLE" for target in holders):
            return []
        artifacts = {artifact for target in holders for artifact in target.artifacts}
        return sorted(test for test, programs in self._context.programs.items() if artifacts.intersection(programs))

    def changes(self) -> list[Change]:
        expressions = {(each.file, each.line): each.expression for found in self.asserts.values() for each in found}
        changes = []
        for file, line, witness in self.answer.witnesses:
            place = self._context.workspace.locator.place(self._sources.path(file), line)
            changes.append(
                Change(
                    location=Location(file=file, line=line),
                    excerpt=place.excerpt,
                    expression=expressions[file, line],
                    witness=witness.text,
                    is_lost=witness.is_lost and not self._keeps_asserts(witness.unit),
                    only_tests=self._only_tests(self._sources.path(file)),
                )
            )
        return changes

    def is_uncompiled(self, unit: CompileCommand) -> bool:
        return isinstance(self.failures[unit], DoesNotCompileError) and commands.defines_ndebug(unit.flags)

    def names(self, units: Sequence[CompileCommand]) -> list[str]:
        """Without the units that a build finding explains."""
        return sorted({self._sources.name(str(unit.file)).name for unit in units if not self._context.is_broken(unit)})


def collect(context: AuditContext) -> Any:
    cell = context.once(_Cell)
    lines: dict[Effect, dict[str, list[int]]] = {"none": {}, "unknown": {}, "changes-state": {}}
    for file, line, effect in cell.answer.effects:
        lines[effect].setdefault(file, []).append(line)
    uncompiled = cell.names(list(filter(cell.is_uncompiled, cell.failures)))
    facts = Facts(harmless=lines["none"], unknown=lines["unknown"], changes=cell.changes(), uncompiled=uncompiled)
    return facts.model_dump(mode="json", exclude_defaults=True)


def is_whole(context: AuditContext) -> bool:
    return not context.once(_Cell).failures


def gaps(context: AuditContext) -> list[Gap]:
    cell = context.once(_Cell)
    listed = {unit.output for unit in list_asserts(context).unanswered}  # the list has a gap of its own for these
    failed = [unit for unit in cell.failures if not cell.is_uncompiled(unit) and unit.output not in listed]
    if not (names := cell.names(failed)):
        return []
    failure = next(cell.failures[unit] for unit in failed if not context.is_broken(unit))
    return [
        Gap(check=KIND, reason=f"{some(names, _FILES_NAMED)} could not be analyzed: {failure}", remedy=failure.remedy)
    ]


def _draft(seen: Mapping[str, Change], results: Sequence[CellResult]) -> Draft | None:
    """A cell without asserts knows best whether they are lost, as a project may keep them by a flag of its own."""
    with_asserts = [result.id for result in results if result.settings.get("asserts") == "on"]
    released = {cell: change for cell, change in seen.items() if cell not in with_asserts}
    lost = {cell: change for cell, change in (released or seen).items() if change.is_lost}
    if not lost:
        return None
    change = next(iter(lost.values()))
    return Draft(
        kind=KIND,
        key=(change.location.file, "".join(change.expression.split())),
        title=f"The assert `{change.expression}` changes state, and NDEBUG removes it",
        affected={cell: [] for cell in lost},
        passing=[cell for cell in seen if cell not in lost],
        when=[{"asserts": "off"}],
        location=change.location,
        excerpt=change.excerpt,
        details=[f"It {change.witness}."],
        remedy=KINDS[KIND].fix,
        only_tests=change.only_tests,
    )


def _uncompiled(cells: Mapping[str, Facts], results: Sequence[CellResult]) -> list[Gap]:
    """A cell with asserts has a compile finding for such a file, or an answer."""
    names = sorted({name for facts in cells.values() for name in facts.uncompiled})
    if not names or any(result.settings.get("asserts") == "on" for result in results):
        return []
    return [
        Gap(
            check=KIND,
            cells=[cell for cell, facts in cells.items() if facts.uncompiled],
            blocks=False,
            reason=f"the asserts of {some(names, _FILES_NAMED)} do not compile with this cell's flags",
            remedy="Run a cell with asserts too.",
        )
    ]


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    cells = {cell: Facts.model_validate(data) for cell, data in facts.items()}
    effects: dict[tuple[str, int], Effect] = {}
    changes: dict[tuple[str, int], dict[str, Change]] = {}
    for cell, found in cells.items():
        by_effect: dict[Effect, dict[str, list[int]]] = {"none": found.harmless, "unknown": found.unknown}
        for effect, files in by_effect.items():
            for row in ((file, line) for file, lines in files.items() for line in lines):
                effects[row] = strongest([effects.get(row, "none"), effect])
        for change in found.changes:
            changes.setdefault((change.location.file, change.location.line or 0), {})[cell] = change
    effects |= dict.fromkeys(changes, "changes-state")
    drafts = [draft for _, seen in sorted(changes.items()) if (draft := _draft(seen, results))]
    return Judgement(drafts, gaps=_uncompiled(cells, results), effects=effects)
