"""Compares a cell's real compile commands with what it claims. The `ndebug` audit does that for asserts."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.building.workspace import CellWorkspace
from orchestrator.matrix.cells import Cell
from orchestrator.results.model import Gap
from orchestrator.text import some
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

# Others may hold a path or quotes, which a build system spells in its own way.
_PLAIN_FLAG = re.compile(r"-(?!fdiagnostics-|fcolor-)(f|m|O|std=)[\w=+,-]*")
_LANGUAGES = {"C": "c", "CXX": "c++"}
_REMEDY = "Take out what overrides it, or set the project's own switch under `overrides`."


def _level_gaps(cell: Cell, units: Sequence[CompileCommand]) -> Iterator[Gap]:
    if any(flag.startswith("-O") for flag in cell.flag_words):
        return
    levels = {commands.optimization(unit.flags) for unit in units}
    claims_optimized = cell.settings.get("optimized") == "on"
    if all((level not in ("-O0", "-Og")) != claims_optimized for level in levels):
        claim = "optimized" if claims_optimized else "unoptimized"
        reason = f"the cell claims {claim} code, and the project compiles every file with {some(sorted(levels), 3)}"
        # The project's own build of this type is the same, so it hides no error that a user would meet.
        yield Gap(check="build", blocks=False, reason=reason, remedy=_REMEDY, causes=["optimized"])


def _missing_defines(cell: Cell, words: set[str]) -> list[str]:
    macros = {re.split(r"[=(]", word)[0] for word in words if word.startswith("-D")}
    defines = (f"-D{re.split(r'[=(]', define)[0]}" for define in cell.defines)
    return [define for define in defines if define not in macros and define != "-DNDEBUG"]


def _missing_flags(cell: Cell, units: Sequence[CompileCommand]) -> list[str]:
    words = {word for unit in units for word in unit.flags}
    missing = _missing_defines(cell, words)
    missing += [flag for flag in cell.flag_words if _PLAIN_FLAG.fullmatch(flag) and flag not in words]
    if cell.sanitizer and not any(word.startswith("-fsanitize=") and cell.sanitizer in word for word in words):
        missing.append(f"-fsanitize={cell.sanitizer}")
    return missing


def _unused_compilers(workspace: CellWorkspace, units: Sequence[CompileCommand]) -> Iterator[str]:
    def spellings(program: str) -> set[str]:
        found = shutil.which(program, path=workspace.env.get("PATH")) or program
        return {Path(program).name, os.path.realpath(found)}

    named = {language: workspace.program(name) for language, name in workspace.cell.compilers.items()}
    for language, program in named.items():
        used = {unit.program for unit in units if unit.language == _LANGUAGES.get(language)}
        # A build may compile C++ with the C driver, and the reverse.
        if used and all(spellings(each).isdisjoint(spellings(other)) for each in used for other in named.values()):
            yield Path(program).name


def unmet_claims(workspace: CellWorkspace, units: Sequence[CompileCommand]) -> Iterator[Gap]:
    """Yields the gaps for a level, a flag or a compiler of the cell's that none of its C and C++ files got."""
    if not (host := [unit for unit in units if unit.language in _LANGUAGES.values() and not unit.is_nvcc]):
        return
    yield from _level_gaps(workspace.cell, host)
    if missing := [*_missing_flags(workspace.cell, host), *_unused_compilers(workspace, host)]:
        yield Gap(check="build", reason=f"no file was compiled with the cell's {some(missing, 5)}", remedy=_REMEDY)
