"""Ways to make a trial cheaper. None of them reaches the matrix."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.init import names
from orchestrator.project import Project
from orchestrator.sources.files import is_source

LARGE = 1000
"""From this many compilations, a configure takes so long that trials leave out what they can."""
# The help texts of CMake's own Check modules. The result of a bare try_compile() may guard other work.
_FEATURE_CHECK = re.compile(
    r"^//(?:Have (?:symbol|includes?|function|library|variable)|Test)\b.*\n(?://.*\n)*(\w+):INTERNAL=(1?)$",
    re.MULTILINE,
)
_IN_HIDDEN_FOLDER = re.compile(r"(^|/)\.(?!\./)[^/]+/")
_PYTHON = re.compile(r"^_(Python[23]?_EXECUTABLE):INTERNAL=(/[\w./+ -]+)$", re.MULTILINE)


def source_files(project: Project) -> list[str]:
    """Lists the source files without a snapshot, which outside git would read every file."""
    listing = project.list_files()
    names = (listing.name(path, project.root) for path in listing.files if is_source(path))
    return sorted(name for name in names if not _IN_HIDDEN_FOLDER.search(name))


def feature_checks(cache: str) -> str:
    """Returns a script for `cmake -C` with a cache's feature checks, which take most of a cold configure."""
    lines = [f'set({name} "{value}" CACHE INTERNAL "")\n' for name, value in _FEATURE_CHECK.findall(cache)]
    # To find Python, CMake may start every one on PATH.
    lines += [f'set({name} "{path}" CACHE FILEPATH "")\n' for name, path in _PYTHON.findall(cache)]
    return "".join(lines)


def for_all_trials(source: Path) -> list[str]:
    """Returns CMake arguments with which LLVM makes no `check-` target per test folder, and takes the first Python."""
    is_llvm = (source / "cmake/modules/AddLLVM.cmake").exists()
    return ["-DLLVM_ENABLE_IDE=ON", "-DPython3_FIND_STRATEGY=LOCATION"] if is_llvm else []


def core_only(options: Mapping[str, str], switches: Mapping[str, bool]) -> dict[str, str]:
    """Returns the variables that leave out a project's tests, tools, examples and docs, and LLVM's back ends."""
    variables = {name: names.value_for(name, False) for name in names.optional_parts(switches)}
    if "LLVM_TARGETS_TO_BUILD" in options:
        variables["LLVM_TARGETS_TO_BUILD"] = ""
    return variables
