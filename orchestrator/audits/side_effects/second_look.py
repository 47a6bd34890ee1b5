"""Judges again the asserts that seem to do work and that more than NDEBUG may switch, against a real release build."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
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
from orchestrator.audits.side_effects.units import Units, not_checked
from orchestrator.audits.view import BuildView
from orchestrator.errors import NotCheckedError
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
        raise not_checked(unit, error).within(f"{unit.file.name} could not be read: ")
    return survey


def _rows(asserts: Iterable[Assert]) -> set[Line]:
    return {Line(each.file, each.line) for each in asserts}


def _in_released_units(
    release: ReleaseBuild, due: Mapping[Unit, Sequence[Assert]], asserts: Mapping[Unit, Sequence[Assert]]
) -> dict[Unit, list[Assert]]:
    """Returns the due asserts by the units that a release build has too.

    A header's assert that was seen in a unit which the release leaves out is looked for in the other units.
    """
    left_out = _rows(each for unit, found in due.items() if not release.counterpart(unit) for each in found)
    released = {}
    for unit in filter(release.counterpart, asserts):
        others = [each for each in asserts[unit] if Line(each.file, each.line) in left_out]
        if found := [*due.get(unit, []), *others]:
            released[unit] = found
    return released


def _against_real_build(
    view: BuildView,
    units: Units,
    due: Mapping[Unit, Sequence[Assert]],
    asserts: Mapping[Unit, Sequence[Assert]],
    first: Mapping[Line, Witness],
) -> SecondLook:
    release = real_build(view, units)
    survey = _survey(view, units, _in_released_units(release, due, asserts), release)
    look = SecondLook(survey.effects, survey.witnesses, is_real=True)
    # Code that a release build leaves out loses nothing there.
    for row in _rows(each for found in due.values() for each in found) - look.effects.keys():
        look.effects[row] = "unknown" if first[row].is_possible else "changes-state"
        look.witnesses[row] = first[row].model_copy(update={"is_lost": False})
    return look


def _against_stand_in(view: BuildView, units: Units, asserts: Mapping[Unit, Sequence[Assert]]) -> SecondLook:
    macros = (units.sources.roots[each.root] for found in asserts.values() for each in found)
    try:
        survey = _survey(
            view, units, asserts, without_switches(units, {name for each in macros for name in each.switches})
        )
    except NotCheckedError:
        return SecondLook()
    return SecondLook(survey.effects, survey.witnesses)


def _undecided(
    sources: SourceAsserts, asserts: Mapping[Unit, Sequence[Assert]], first: Mapping[Line, Witness], look: SecondLook
) -> list[str]:
    """Returns the places of the side effects that the stand-in keeps, though a real release build may not."""
    switched = (each for found in asserts.values() for each in found if has_own_switch(sources.roots[each.root]))
    places = []
    for row in sorted(_rows(switched)):
        witness = look.witnesses.get(row, first[row])
        if not (witness.is_lost or witness.is_possible or look.effects.get(row) == "none"):
            places.append(f"{row.file}:{row.line}")
    return places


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
        return _against_real_build(view, Units(view, sources, Inputs()), due, asserts, first)
    except NotCheckedError as error:
        look = _against_stand_in(view, Units(view, sources, Inputs()), due)
        if places := _undecided(sources, due, first, look):
            look.error = error.within(f"it is not known whether a release build keeps {some(places, _NAMED)}: ")
        return look
