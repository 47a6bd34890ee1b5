"""The release build with which a cell's asserts are compared, where defining NDEBUG does not make one."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection
from dataclasses import dataclass

from orchestrator.audits.asserts.discovery import AssertMacro
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.side_effects.selection import analyzed
from orchestrator.audits.side_effects.units import Side, Units
from orchestrator.audits.view import BuildView, view_of
from orchestrator.errors import NotCheckedError
from orchestrator.stages import Plan
from orchestrator.store.cache import Inputs
from orchestrator.toolchain import commands
from orchestrator.toolchain.unit import Unit

_NO_OWN_SWITCH = re.compile(r"NDEBUG$|__(?!OPTIMIZE|NO_INLINE)")
_DEBUG_DEFINE = re.compile(r"-D(?!NDEBUG\b|QT_NO_DEBUG\b)\w*(DEBUG|DBG)", re.IGNORECASE)


@dataclass(frozen=True)
class ReleaseBuild:
    """The compilations of a release build, and how to read them."""

    units: Units
    side: Side
    counterpart: Callable[[Unit], Unit | None]
    """Gives its compilation for one of the cell's, or None if it does not compile that file."""


def with_ndebug(units: Units) -> ReleaseBuild:
    """Returns the cell itself with NDEBUG defined."""
    return ReleaseBuild(units, "off", lambda unit: unit)


def has_own_switch(macro: AssertMacro) -> bool:
    others = [name for name in macro.switches if not _NO_OWN_SWITCH.match(name)]
    return macro.can_be_off and (macro.is_gated or bool(others))


def needs_real_build(unit: Unit, macro: AssertMacro) -> bool:
    """Tells whether more than NDEBUG may decide what a release build has of an assert and the code around it."""
    return has_own_switch(macro) or any(map(_DEBUG_DEFINE.match, unit.flags))


def without_switches(units: Units, switches: Collection[str]) -> ReleaseBuild:
    """Returns the cell itself with NDEBUG, and without the defines that turn checks on. It stands in for a real one."""

    def counterpart(unit: Unit) -> Unit:
        def is_switch(flag: str) -> bool:
            return flag.startswith("-D") and (flag[2:].partition("=")[0] in switches or bool(_DEBUG_DEFINE.match(flag)))

        return unit.variant(commands.with_asserts([flag for flag in unit.flags if not is_switch(flag)], "off"))

    return ReleaseBuild(units, "as built", counterpart)


def real_build(view: BuildView, units: Units) -> ReleaseBuild:
    """Returns the cell itself if it has no asserts, and else a derived build of its nearest cell without them.

    That is configured, and built as far as its generated headers.
    """
    if view.workspace.cell.settings["asserts"] == "off":
        return ReleaseBuild(units, "as built", lambda unit: unit)
    if not view.release_cell:
        raise NotCheckedError("there is only this build tree", "Check the cells of a matrix, without --build-dir.")
    stages = view.second_tree("release-side", view.release_cell)
    stages.run(Plan("headers"))
    if gaps := stages.configured.gaps or stages.built.gaps:
        raise NotCheckedError(gaps[0].reason, gaps[0].remedy)
    if not stages.configured.ok or stages.built.stopped or not stages.units:
        name = view.release_cell.id
        raise NotCheckedError(f"{name} does not build", f"To see why: buildparity run --cell {name}")
    other = view_of(stages)
    sources = SourceAsserts(other)
    # A name keeps its meaning, though the release build may not read the file that shows it to be an assert.
    sources.roots = units.sources.roots
    by_file: dict[str, list[Unit]] = {}
    for each in analyzed(other.units):
        by_file.setdefault(sources.name(str(each.file)).name, []).append(each)

    def counterpart(unit: Unit) -> Unit | None:
        same_file = by_file.get(units.sources.name(str(unit.file)).name, [])
        return max(same_file, key=lambda each: each.output == unit.output, default=None)

    return ReleaseBuild(Units(other, sources, Inputs()), "as built", counterpart)
