"""Passes a cell's options and compilers to `meson setup`. Its flags go into the manifest afterwards."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from pathlib import Path

from orchestrator.building import ninja
from orchestrator.building.environment import find_program, usual_compiler
from orchestrator.building.meson.options import spelled_for_meson
from orchestrator.building.toolchain_flags import toolchain_flags
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import BUILT_IN_TYPES
from orchestrator.project import Project

BUILD_TYPES = {
    "Release": "release",
    "RelWithDebInfo": "debugoptimized",
    "Debug": "debug",
    "MinSizeRel": "minsize",
    "None": "plain",
}
# What each `buildtype` stands for. A project's `default_options` for these two would otherwise win over it.
_LEVEL_AND_DEBUG = {
    "release": ("3", "false"),
    "debugoptimized": ("2", "true"),
    "debug": ("0", "true"),
    "minsize": ("s", "true"),
    "plain": ("plain", "false"),
}
INSTALL_MESON = "Install it, as with `pip install 'buildparity[meson]'`"


def meson_program(env: Mapping[str, str]) -> str:
    if not (found := find_program("meson", env)):
        raise UserError(f"Meson was not found on PATH. {INSTALL_MESON}.")
    return found


def _build_type_options(cell: Cell) -> dict[str, str]:
    """Returns the options for the build type. A type without a base gets none, unless it is Meson's."""
    if cell.base_type in BUILD_TYPES:
        base_has_ndebug = BUILT_IN_TYPES[cell.base_type][0] == "off"
        ndebug = "NDEBUG" in cell.defines or (base_has_ndebug and not cell.strips_ndebug)
        return {"buildtype": BUILD_TYPES[cell.base_type], "b_ndebug": str(ndebug).lower()}
    if cell.base_type in BUILD_TYPES.values():
        return {"buildtype": cell.base_type, "b_ndebug": str(cell.settings["asserts"] == "off").lower()}
    return {}


def users_options(source: Path, cell: Cell) -> dict[str, str]:
    """Returns the options that the user gave. `-D` and `abi_checks` arrive under `cmake`."""
    return {key: spelled_for_meson(source, key, value) for key, value in (cell.options | cell.cmake).items()}


def cell_options(source: Path, cell: Cell) -> dict[str, str]:
    """Returns all options of a cell: its build type's, its sanitizer and the user's."""
    sanitizer = {"b_sanitize": cell.sanitizer} if cell.sanitizer else {}
    options = _build_type_options(cell) | sanitizer | users_options(source, cell)
    for name, value in zip(
        ("optimization", "debug"), _LEVEL_AND_DEBUG.get(options.get("buildtype", ""), ()), strict=False
    ):
        options.setdefault(name, value)
    return options


def option_arguments(options: Mapping[str, str]) -> list[str]:
    return [f"-D{name}={value}" for name, value in options.items()]


def setup_arguments(source: Path, build: Path, options: Mapping[str, str]) -> list[str]:
    return ["setup", str(build), str(source), *option_arguments({**options, "backend": "ninja"})]


def setup_variables(project: Project, cell: Cell, env: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that name ninja and the compilers. Without those, Meson adds the user's ccache."""
    variables = {"NINJA": ninja.program()}
    for language, name in (("C", "CC"), ("CXX", "CXX")):
        if language in cell.compilers or not env.get(name):
            command = shlex.quote(project.program(usual_compiler(cell, language)))
        else:
            command = env[name]
        variables[name] = " ".join([command, *map(shlex.quote, toolchain_flags(cell))])
    return variables
