"""Reads the settings of a preset's cell from its real compile commands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.matrix.cells import DERIVED, Cell
from orchestrator.matrix.config import BUILT_IN_TYPES, Spec
from orchestrator.matrix.selectors import selects
from orchestrator.results.model import Gap
from orchestrator.toolchain import commands


def _setting(holds: Sequence[bool], usual: str) -> str:
    """Returns what all files agree on. Where some are special, the usual value is that of the rest."""
    if len(set(holds)) != 1:
        return usual
    return "on" if holds[0] else "off"


def as_configured(workspace: CellWorkspace, tree: CMakeTree) -> Cell:
    """Returns the cell with its real build type, and with the real values of the settings that the matrix left open."""
    cell, model = workspace.cell, tree.reply("codemodel")
    if not (cell.from_preset and model):
        return cell
    real_type = model["configurations"][0]["name"] or "None"
    usual = {name: cell.settings[name] for name in DERIVED}
    if real_type.lower() != cell.base_type.lower():
        of_types = {name.lower(): values for name, values in BUILT_IN_TYPES.items()}
        usual |= zip(DERIVED, of_types.get(real_type.lower(), ()), strict=False)
    units = [unit for unit in tree.units if workspace.locator.name(unit.file).own]
    asserts = [not commands.defines_ndebug(unit.flags) for unit in units]
    optimized = [commands.optimization(unit.flags) not in ("-O0", "-Og") for unit in units if not unit.is_nvcc]
    settings = {
        "asserts": cell.from_preset.asserts or _setting(asserts, usual["asserts"]),
        "optimized": cell.from_preset.optimized or _setting(optimized, usual["optimized"]),
    }
    return replace(cell, settings=cell.settings | settings, base_type=cell.from_preset.base or real_type)


def misled_selectors(spec: Spec, expected: Cell, real: Cell) -> list[Gap]:
    """Returns a gap if the cell got other overrides or suites than its real settings select."""
    selectors = [*(entry.when for entry in spec.overrides), *filter(None, (suite.when for suite in spec.tests))]
    if all(selects(each, expected.settings) == selects(each, real.settings) for each in selectors):
        return []
    stated = ", ".join(f"{name}: {value}" for name, value in real.settings.items() if value != expected.settings[name])
    reason = f"the preset turned out to have `{stated}`, after the matrix's `when` had taken it for the opposite"
    return [Gap(check="build", reason=reason, remedy=f"Add `{stated}` to its entry in `build_types`.")]
