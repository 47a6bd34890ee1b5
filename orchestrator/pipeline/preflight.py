"""Names a missing compiler, runner or sanitizer runtime before any build starts."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence

from orchestrator import process
from orchestrator.audits.answers import require_end
from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.environment import environment
from orchestrator.errors import UserError, nearest
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.matrix.config import Suite
from orchestrator.project import Project
from orchestrator.results import files
from orchestrator.sources.files import suffix
from orchestrator.testing.runners.base import Env, find_program

_VARIABLES = {"C": "CC", "CXX": "CXX"}
_USUAL = {"C": ("cc", "gcc", "clang"), "CXX": ("c++", "g++", "clang++")}
_SUFFIXES = {"C": {".c"}, "CXX": {".cc", ".cpp", ".cxx"}}


def _require(project: Project, name: str, env: Env, role: str) -> str:
    if not (found := find_program(project.program(name), env)):
        raise UserError(f"{role} '{name}' was not found{'' if '/' in name else ' on PATH'}.")
    return found


def _compiler(project: Project, cell: Cell, env: Env, language: str) -> str | None:
    """None where a preset or a toolchain file may choose it."""
    variables = {variable_name(key): value for key, value in cell.cmake.items()}
    named = variables.get(f"CMAKE_{language}_COMPILER") or cell.compilers.get(language)
    if not named and (project.spec.preset or "CMAKE_TOOLCHAIN_FILE" in variables.keys() | env.keys()):
        return None
    named = named or next(iter(shlex.split(env.get(_VARIABLES[language], ""))), None)
    usual = next((name for name in _USUAL[language] if find_program(name, env)), _USUAL[language][0])
    return _require(project, (named or usual).partition(";")[0], env, f"The compiler of {cell.id},")


def _check_suite(project: Project, suite: Suite, env: Env) -> None:
    name = suite.program or (suite.args[0] if suite.runner in ("gtest", "command") else suite.runner)
    name = name.replace("{source}", str(project.source))
    # The build may yet make it, or put it on the suite's PATH.
    if name == "ctest" or "{" in name or "PATH" in suite.env or ("/" in name and suite.cwd):
        return
    program = _require(project, name, env, "The test runner")
    if suite.runner == "pytest" and suite.program and "python" in program.rpartition("/")[2]:
        step = process.capture([program, "-c", "import pytest"], cwd=project.out.path, env={**env, **suite.env})
        if not require_end(program, step).ok and "PYTHONPATH" not in suite.env:
            raise UserError(f"The test runner pytest is not installed for {program}.")


def _check_sanitizer(project: Project, compiler: str, sanitizer: str, env: Env) -> None:
    with project.out.lock("preflight"):
        folder = files.empty(project.out.cache("preflight"))
        (folder / "main.c").write_text("int main(void) { return 0; }\n", encoding="ascii")
        for argv in ([compiler, f"-fsanitize={sanitizer}", "main.c", "-o", "main"], [str(folder / "main")]):
            step = process.capture(argv, cwd=folder, env=env)
            # The program's crash is an answer: the runtime does not work.
            if argv[0] == compiler:
                require_end(compiler, step)
            if not step.ok:
                raise UserError(f"-fsanitize={sanitizer} does not work with {compiler} here:\n{step.err.strip()[:600]}")


def _check_preset(project: Project, preset: str, env: Env) -> None:
    step = process.capture([cmake_program(project), "--list-presets"], cwd=project.source, env=env)
    if not require_end(cmake_program(project), step).ok:
        raise UserError(f"`preset` cannot be used: {' '.join(step.err.split())}")
    if preset not in (names := re.findall(r'^  "(.*?)"(?: +- .*)?$', step.out, re.MULTILINE)):
        raise UserError(f"{project.file.name}: unknown preset '{preset}'. {nearest(preset, names)}")


def preflight(project: Project, cells: Sequence[Cell], sources: Sequence[str], testing: bool = True) -> None:
    suffixes = set(map(suffix, sources))
    languages = [language for language, known in _SUFFIXES.items() if known & suffixes]
    checked: set[object] = set()
    for cell in cells:
        env = environment(cell)
        _require(project, cmake_program(project), env, "cmake_program")
        if project.spec.preset and cell is cells[0]:
            _check_preset(project, project.spec.preset, env)
        compilers = [_compiler(project, cell, env, language) for language in languages]
        if not testing:
            continue
        for suite in cell.suites:
            if (key := (suite.model_dump_json(), env.get("PATH"))) not in checked:
                checked.add(key)
                _check_suite(project, suite, env)
        if cell.sanitizer and compilers and compilers[0] and (compilers[0], cell.sanitizer) not in checked:
            checked.add((compilers[0], cell.sanitizer))
            _check_sanitizer(project, compilers[0], cell.sanitizer, env)
