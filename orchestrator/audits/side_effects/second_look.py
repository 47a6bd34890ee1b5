"""Judges again the asserts that seem to do work and that more than NDEBUG may switch, against a real release build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.audits.asserts.index import Assert
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.side_effects.marking import Line
from orchestrator.audits.side_effects.release_builds import (
    ReleaseBuild,
    has_own_switch,
    needs_real_build,
    real_build,
    without_switches,
)
from orchestrator.audits.side_effects.survey import Survey, Witness
from orchestrator.audits.side_effects.units import Units
from orchestrator.audits.view import BuildView
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.results.asserts import Effect
from orchestrator.store.cache import Inputs
from orchestrator.text import some
from orchestrator.toolchain.unit import Unit

_NAMED = 3


@dataclass
class SecondLook:
    """What takes the place of the first answer, for the asserts in `effects`."""

    effects: dict[Line, Effect] = field(default_factory=dict)
    witnesses: dict[Line, Witness] = field(default_factory=dict)
    is_real: bool = False
    """The release build was a real cell's."""
    error: NotCheckedError | None = None
    """Why it is not known whether a release build keeps some of them."""


def _survey(view: BuildView, units: Units, asserts: Mapping[Unit, Sequence[Assert]], release: ReleaseBuild) -> Survey:
    survey = Survey(view, units, asserts, release)
    survey.run()
    for unit, error in (units.failures | release.units.failures).items():
        failure = view.tools.failure(unit.program, error.output) if isinstance(error, CompileError) else error
        raise failure.within(f"{unit.file.name} could not be read: ")
    return survey


def _against_real_build(
    view: BuildView, units: Units, asserts: Mapping[Unit, Sequence[Assert]], first: Mapping[Line, Witness]
) -> SecondLook:
    release = real_build(view, units)
    built = {unit: found for unit, found in asserts.items() if release.counterpart(unit)}
    survey = _survey(view, units, built, release)
    look = SecondLook(survey.effects, survey.witnesses, is_real=True)
    # A file that a release build leaves out loses nothing there.
    for row in {Line(each.file, each.line) for found in asserts.values() for each in found} - look.effects.keys():
        look.effects[row] = "unknown" if first[row].is_possible else "changes-state"
        look.witnesses[row] = first[row].model_copy(update={"is_lost": False})
    return look


def second_look(
    view: BuildView, sources: SourceAsserts, asserts: Mapping[Unit, Sequence[Assert]], first: Mapping[Line, Witness]
) -> SecondLook:
    """Looks at those of the asserts with a witness that need it. Without a real build, it takes out their switches."""
    due: dict[Unit, list[Assert]] = {}
    for unit, found in asserts.items():
        for each in found:
            witness = first.get(Line(each.file, each.line))
            if witness and witness.unit == unit.output and needs_real_build(unit, sources.roots[each.root]):
                due.setdefault(unit, []).append(each)
    if not due:
        return SecondLook()
    try:
        return _against_real_build(view, Units(view, sources, Inputs()), due, first)
    except NotCheckedError as error:
        why_not = error
    macros = {Line(each.file, each.line): sources.roots[each.root] for found in due.values() for each in found}
    units, switches = Units(view, sources, Inputs()), {name for macro in macros.values() for name in macro.switches}
    try:
        survey = _survey(view, units, due, without_switches(units, switches))
        look = SecondLook(survey.effects, survey.witnesses)
    except NotCheckedError:
        look = SecondLook()
    kept = (
        row for row, witness in ({row: first[row] for row in macros} | look.witnesses).items() if not witness.is_lost
    )
    doubtful = [row for row in kept if has_own_switch(macros[row]) and look.effects.get(row) != "none"]
    if places := [f"{file}:{line}" for file, line in sorted(doubtful) if not first[Line(file, line)].is_possible]:
        look.error = why_not.within(f"it is not known whether a release build keeps {some(places, _NAMED)}: ")
    return look
