"""The environment of a cell's commands, and the part of it that a build tree depends on."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping

from orchestrator.core.cells import Cell
from orchestrator.core.digests import digest

# These would change every cell behind the matrix's back. `env:` in the matrix sets them on purpose.
STRAY = (
    *("CFLAGS", "CXXFLAGS", "CUDAFLAGS", "HIPFLAGS", "ASMFLAGS", "LDFLAGS"),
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
_VOLATILE = re.compile(r"(XDG|CCACHE|NOX|RUNNER|GITHUB|VSCODE|PYENV)_\w+")


def ignored_variables(cell: Cell) -> list[str]:
    return [name for name in STRAY if os.environ.get(name) and name not in cell.env]


def environment(cell: Cell) -> dict[str, str]:
    env = {name: value for name, value in os.environ.items() if name not in STRAY and not _DROPPED.fullmatch(name)}
    # Messages in English, and the rest of the locale as it was.
    if everything := os.environ.get("LC_ALL"):
        env = {name: value for name, value in env.items() if not name.startswith("LC_")} | {"LANG": everything}
    env["LC_MESSAGES"] = "C"
    # In the environment, this also reaches external projects.
    env.setdefault("CMAKE_POLICY_VERSION_MINIMUM", "3.5")
    env["PYTHONDONTWRITEBYTECODE"] = "1"
    return env | cell.env


def variables_read_by(cmake_code: str) -> set[str]:
    return set(re.findall(r"(?:ENV\{|\$p?env\{|\bENV\s+)(\w+)", cmake_code))


def fingerprint(env: Mapping[str, str], also_read: Collection[str]) -> str:
    read = {name for name in env if _READ_BY_TOOLS.fullmatch(name) and not _VOLATILE.fullmatch(name)}
    return digest({name: env.get(name) for name in read.union(also_read)})
