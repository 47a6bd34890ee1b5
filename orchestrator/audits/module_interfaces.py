"""Compiles the interfaces of C++20 modules for `check`, so that each importer sees them as its own cell has them."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import process
from orchestrator.audits.compile_parity import CompileOutcome, compile_interface
from orchestrator.audits.view import CellView
from orchestrator.results.model import Gap
from orchestrator.toolchain.unit import Unit


@dataclass(frozen=True)
class Interfaces:
    """What came of compiling the interfaces among some units."""

    units: list[Unit]
    """The units, which now import from the scratch folder. Without those that need an interface that failed."""
    outcome: CompileOutcome


def _absolute(unit: Unit, path: str) -> str:
    return os.path.normpath(unit.directory / path)


def _imports(unit: Unit) -> set[str]:
    return {_absolute(unit, path) for path in unit.modules.imports.values()}


def _redirected(unit: Unit, made: dict[str, Path]) -> Unit:
    if _imports(unit).isdisjoint(made):
        return unit
    imports = {name: str(made.get(_absolute(unit, path), path)) for name, path in unit.modules.imports.items()}
    return replace(unit, module_map=replace(unit.modules, imports=imports, mapper=None))


def compile_interfaces(view: CellView) -> Interfaces:
    """Compiles each after those that it imports. The tree's own may be missing, old, or of the other NDEBUG setting."""
    pending = {_absolute(unit, unit.modules.interface): unit for unit in view.units if unit.modules.interface}
    made: dict[str, Path] = {}
    failed: set[str] = set()
    outcome = CompileOutcome()

    def compile_one(path: str) -> CompileOutcome:
        made_here = view.tools.scratch_file(".gcm" if pending[path].modules.is_gcc else ".pcm")
        found = compile_interface(view, _redirected(pending[path], made), made_here)
        if found.ok:
            made[path] = made_here
        return found

    while ready := [path for path, unit in pending.items() if _imports(unit).isdisjoint({*pending, *failed})]:
        for found in process.in_threads(compile_one, ready, view.workspace.pool.size):
            outcome += found
        failed.update(path for path in ready if path not in made)
        pending = {path: unit for path, unit in pending.items() if path not in ready}
    if pending and not failed:
        reason = "the interfaces of some modules import each other"
        outcome += CompileOutcome(gaps=[Gap(check="compile", reason=reason, remedy="Build the project to see which.")])
    lost = {*failed, *pending}
    units = [_redirected(unit, made) for unit in view.units if _imports(unit).isdisjoint(lost)]
    return Interfaces(units, outcome)
