"""Passes a cell to CMake: as a command line, and as a script that runs after the project's first `project()`.

Flags go through the script, since many projects overwrite CMAKE_C_FLAGS, and the build type's flags would follow them.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.building import ninja
from orchestrator.building.cmake.presets import preset_of, replaced_variables
from orchestrator.building.cmake.tree import program
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.project import Project

SCRIPT = "buildparity-cell.cmake"
LENIENT = ("-Wno-error=dev", "-Wno-error=deprecated")
"""A preset may make errors of CMake's own warnings, and our CMake has some that the team's has not."""
_HOOK = "CMAKE_PROJECT_INCLUDE"


def cmake_program(project: Project) -> str:
    return project.program(project.spec.cmake_program) if project.spec.cmake_program else program("cmake")


def type_variable(project: Project, cell: Cell) -> dict[str, str]:
    """Returns the cell's CMAKE_BUILD_TYPE, or nothing where that is left to its preset."""
    preset = preset_of(project, cell)
    is_presets_own = cell.from_preset and not cell.from_preset.base and not (preset and preset.is_multi_config)
    return {} if is_presets_own else {"CMAKE_BUILD_TYPE": cell.base_type}


def cmake_arguments(project: Project, cell: Cell, build: Path) -> list[str]:
    """Returns the arguments with which CMake configures a cell."""
    variables = replaced_variables(project, cell, build) | type_variable(project, cell)
    variables |= {
        "CMAKE_MAKE_PROGRAM": ninja.program(),
        "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
        "CMAKE_EXPORT_NO_PACKAGE_REGISTRY": "ON",
    }
    variables |= {f"CMAKE_{language}_COMPILER": project.program(name) for language, name in cell.compilers.items()}
    variables |= {key: value for key, value in cell.cmake.items() if variable_name(key) != _HOOK}
    variables[_HOOK] = str(build / SCRIPT)
    preset = ["--preset", cell.preset] if cell.preset else []
    if cell.preset and not project.spec.cmake_program:
        preset += LENIENT
    arguments = [*preset, "-S", str(project.source), "-B", str(build), "-G", "Ninja"]
    return arguments + [f"-D{name}={value}" for name, value in variables.items()]


def _literal(text: str) -> str:
    fence = "=" * (max(map(len, re.findall("=+", text)), default=0) + 1)
    return f"[{fence}[{text}]{fence}]"


def _in_expression(words: list[str]) -> str:
    """Quotes words for a generator expression. SHELL: keeps their order and their repeats."""
    quoted = " ".join('"' + re.sub(r'(["\\])', r"\\\1", word) + '"' for word in words)
    escapes = {">": "$<ANGLE-R>", ",": "$<COMMA>", ";": "\\$<SEMICOLON>", "$": "$<1:$>"}
    return "SHELL:" + re.sub("[>,;$]", lambda match: escapes[match[0]], quoted) if words else ""


def cell_script(cell: Cell, launcher: str | None, of_preset: Mapping[str, str]) -> str:
    """Returns the text of the script that applies a cell's flags."""
    flags = cell.flag_words
    variables = {variable_name(key): value for key, value in cell.cmake.items()}
    asserts = (cell.from_preset.asserts if cell.from_preset else cell.settings["asserts"]) or ""
    # A preset's NDEBUG may come from its flags, its toolchain file or the project's idea of its build type.
    undefines = ["-UNDEBUG"] if cell.from_preset and cell.strips_ndebug else []
    values = {
        "strips_ndebug_from": cell.base_type if cell.strips_ndebug and not undefines else "",
        "keeps_qt_asserts": "ON" if cell.strips_ndebug else "",
        "defines": _in_expression([*(f"-D{define}" for define in cell.defines), *undefines]),
        "flags": _in_expression(cell.sanitizer_flags + flags),
        # As with CMAKE_C_FLAGS, the linker sees the compiler's flags too.
        "link_flags": _in_expression(cell.sanitizer_flags + flags + cell.link_words),
        "llvm_assertions": variables.get("LLVM_ENABLE_ASSERTIONS", asserts.upper()),
        "sanitizer": cell.sanitizer or "",
        "launcher": launcher or "",
        "users_hook": variables.get(_HOOK, of_preset.get(_HOOK, "")),
    }
    settings = "".join(f"set(_buildparity_{name} {_literal(value)})\n" for name, value in values.items())
    return settings + Path(__file__).with_name("cell.cmake").read_text(encoding="utf-8")
