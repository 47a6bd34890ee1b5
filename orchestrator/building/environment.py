"""The environment of a cell's commands, and the part of it that a build tree depends on."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from orchestrator.digests import digest
from orchestrator.errors import UserError
from orchestrator.matrix.cells import Cell

# These would change every cell behind the matrix's back. `env:` in the matrix sets them on purpose.
STRAY = (
    *("CFLAGS", "CXXFLAGS", "CPPFLAGS", "CUDAFLAGS", "HIPFLAGS", "ASMFLAGS", "LDFLAGS"),
    *("CMAKE_BUILD_TYPE", "CMAKE_CONFIGURATION_TYPES", "GTEST_FILTER", "LIT_FILTER", "LIT_FILTER_OUT"),
)
# These would take a tool out of the job budget, or change the output that is read.
_DROPPED = re.compile(
    r"(GNU)?MAKEFLAGS|MFLAGS|MAKELEVEL|NINJA_STATUS|DESTDIR|CLICOLOR_FORCE|FORCE_COLOR|LANGUAGE|LC_ALL"
    r"|CMAKE_(GENERATOR\w*|BUILD_PARALLEL_LEVEL|COLOR_DIAGNOSTICS)|CTEST_(PARALLEL_LEVEL|PROGRESS_OUTPUT|NO_TESTS_ACTION)"
    r"|GTEST_(TOTAL_SHARDS|SHARD_INDEX|OUTPUT|COLOR|REPEAT)|PYTEST_(CURRENT_TEST|XDIST_\w+)"
)
# Read by CMake itself, its find modules, compilers, linkers and pkg-config.
_READ_BY_TOOLS = re.compile(
    r"PATH|CC|CXX|FC|ASM\w*|CUDA\w*|HIP\w*|ROCM\w*|\w*FLAGS|CMAKE_\w+|\w+_(ROOT|ROOT_DIR|DIR|HOME)|PKG_CONFIG\w*|CPATH"
    r"|\w+_INCLUDE_PATH|(LD_)?LIBRARY_PATH|COMPILER_PATH|GCC_EXEC_PREFIX|CCC_OVERRIDE_OPTIONS|SOURCE_DATE_EPOCH|SDKROOT"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYTHONPATH"
)
USUAL_COMPILERS = {"C": ("cc", "gcc", "clang"), "CXX": ("c++", "g++", "clang++")}
_VOLATILE = re.compile(r"(XDG|CCACHE|NOX|RUNNER|GITHUB|VSCODE|PYENV)_\w+")


def ignored_notes(cell: Cell) -> list[str]:
    """Returns a note that names the variables of the user's shell that the cell does not get."""
    ignored = ", ".join(name for name in STRAY if os.environ.get(name) and name not in cell.env)
    return [f"Ignored from the environment: {ignored}. To use them, set them under `env`."] if ignored else []


def without_disturbing(env: Mapping[str, str]) -> dict[str, str]:
    """Drops the variables that change how many jobs a tool takes, or how it prints."""
    return {name: value for name, value in env.items() if not _DROPPED.fullmatch(name)}


def environment(cell: Cell) -> dict[str, str]:
    """Returns the environment of a cell's commands."""
    env = {name: value for name, value in without_disturbing(os.environ).items() if name not in STRAY}
    # Messages in English, and the rest of the locale as it was.
    if everything := os.environ.get("LC_ALL"):
        env = {name: value for name, value in env.items() if not name.startswith("LC_")} | {"LANG": everything}
    env["LC_MESSAGES"] = "C"
    # In the environment, these also reach external projects.
    env.setdefault("CMAKE_POLICY_VERSION_MINIMUM", "3.5")
    env["CMAKE_EXPORT_COMPILE_COMMANDS"] = "ON"
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    return env | cell.env


def read_by_tools(name: str) -> bool:
    """Returns whether build tools are known to read a variable."""
    return bool(_READ_BY_TOOLS.fullmatch(name)) and not _VOLATILE.fullmatch(name)


def without_shell_state(env: Mapping[str, str]) -> dict[str, str]:
    """Drops the variables that differ from one shell to the next."""
    return {name: value for name, value in env.items() if name not in ("_", "PWD", "OLDPWD", "SHLVL")}


def variable_hashes(env: Mapping[str, str]) -> dict[str, str]:
    """Hashes each variable, as a value may be a secret."""
    return {name: digest(value, 8) for name, value in without_shell_state(env).items()}


def cache_namespace(generation: str) -> dict[str, str]:
    """Returns the variables that invalidate a compiler cache's older generations, whoever brings it in."""
    return {"CCACHE_NAMESPACE": generation, "SCCACHE_C_CUSTOM_CACHE_BUSTER": generation} if generation else {}


def find_program(name: str, env: Mapping[str, str]) -> str | None:
    """Finds a program on PATH, or else beside buildparity, whose own environment need not be activated."""
    return shutil.which(name, path=env.get("PATH")) or shutil.which(name, path=Path(sys.executable).parent)


def require_program(name: str, env: Mapping[str, str], role: str) -> str:
    """Finds a program, or raises `UserError`."""
    if not (found := find_program(name, env)):
        raise UserError(f"{role} '{name}' was not found{'' if '/' in name else ' on PATH'}.")
    return found


def usual_compiler(cell: Cell, language: str) -> str:
    """Returns the compiler for `C` or `CXX` that the matrix or the environment names, or the first on PATH."""
    env = environment(cell)
    if language in cell.compilers:
        return cell.compilers[language]
    if words := shlex.split(env.get("CC" if language == "C" else "CXX", "")):
        return words[0]
    return next((name for name in USUAL_COMPILERS[language] if find_program(name, env)), USUAL_COMPILERS[language][0])
