"""Asks CMake about a project's configure presets."""

from __future__ import annotations

import re
from functools import cache
from pathlib import Path

from orchestrator import process
from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.environment import environment
from orchestrator.errors import NoVerdictError, UserError, nearest
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.project import Project
from orchestrator.toolchain.breakdowns import require_end

_ENVIRONMENT = "Preset environment variables:\n"
_NAME = re.compile(r'^  "(.*?)"(?: +- .*)?$', re.MULTILINE)
_VARIABLE = re.compile(r'^  ([^=\s]+)="(.*?)"$(?=\n(?:  [^=\s]+="|\n|\Z))', re.MULTILINE | re.DOTALL)


def preset_names(project: Project, cell: Cell) -> list[str]:
    program = cmake_program(project)
    step = process.capture([program, "--list-presets"], cwd=project.source, env=environment(cell))
    if not require_end(program, step).ok:
        raise UserError(f"`preset` cannot be used: {' '.join(step.err.split())}")
    return _NAME.findall(step.out)


def check_preset(project: Project, cell: Cell) -> None:
    preset, names = project.spec.preset or "", preset_names(project, cell)
    if preset not in names:
        raise UserError(f"{project.file.name}: unknown preset '{preset}'. {nearest(preset, names)}")


def preset_environment(project: Project, cell: Cell) -> dict[str, str]:
    """Returns the environment that the matrix's preset sets. Build and test presets inherit it."""
    return dict(_VARIABLE.findall(_description(project, cell).partition(_ENVIRONMENT)[2]))


def preset_variables(project: Project, cell: Cell) -> dict[str, str]:
    """Returns the cache variables that the matrix's preset sets, if it has one."""
    found = _VARIABLE.findall(_description(project, cell).partition(_ENVIRONMENT)[0])
    return {variable_name(key): value for key, value in found}


def _description(project: Project, cell: Cell) -> str:
    if not project.spec.preset:
        return ""
    return _ask(cmake_program(project), project.source, project.spec.preset, tuple(environment(cell).items()))


@cache
def _ask(program: str, source: Path, preset: str, env: tuple[tuple[str, str], ...]) -> str:
    step = process.capture([program, "--preset", preset, "-N", "--log-level=VERBOSE"], cwd=source, env=dict(env))
    if not step.ok:
        raise NoVerdictError(f"the preset '{preset}' could not be read: {' '.join(step.err.split())[:300]}")
    return step.out
