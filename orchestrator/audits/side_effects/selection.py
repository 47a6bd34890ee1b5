"""The units that the analysis can read, and the flags that it compiles them with."""

from __future__ import annotations

from collections.abc import Iterable

from orchestrator.errors import NotCheckedError
from orchestrator.toolchain import commands
from orchestrator.toolchain.unit import Unit


def analyzed(units: Iterable[Unit]) -> list[Unit]:
    """Returns the compilations to analyze for these units, in the order of their outputs.

    A CUDA or HIP file gives one for the host, and one for each architecture.
    """
    found = (unit for unit in units if unit.language in ("c", "c++", "cuda", "hip"))
    return [each for unit in sorted(found, key=lambda unit: unit.output) for each in _passes(unit)]


def _passes(unit: Unit) -> list[Unit]:
    try:
        return unit.passes
    except NotCheckedError:  # the first question to the unit fails in the same way, and gives the gap
        return [unit]


def flags_of(unit: Unit, asserts: str) -> list[str]:
    """Returns a unit's flags without those for optimization, fortification and sanitizers, so that cells share."""
    flags = [flag for flag in commands.essential(unit.options) if "_FORTIFY_SOURCE" not in flag]
    return commands.with_asserts(flags, asserts)
