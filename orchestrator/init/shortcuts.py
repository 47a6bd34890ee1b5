"""Ways to make a trial cheaper. None of them reaches the matrix."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.init import names

LARGE = 1000
"""From this many compilations, a configure takes so long that trials leave out what they can."""
# The help texts of CMake's own Check modules. The result of a bare try_compile() may guard other work.
_FEATURE_CHECK = re.compile(
    r"^//(?:Have (?:symbol|includes?|function|library|variable)|Test)\b.*\n(?://.*\n)*(\w+):INTERNAL=(1?)$",
    re.MULTILINE,
)


def feature_checks(cache: str) -> str:
    """A script for `cmake -C` with the results of a cache's feature checks, which are most of a cold configure."""
    return "".join(f'set({name} "{value}" CACHE INTERNAL "")\n' for name, value in _FEATURE_CHECK.findall(cache))


def for_all_trials(source: Path) -> list[str]:
    """CMake's arguments. With this one, LLVM makes no `check-` target for each of its thousand test folders."""
    return ["-DLLVM_ENABLE_IDE=ON"] if (source / "cmake/modules/AddLLVM.cmake").exists() else []


def core_only(options: Mapping[str, str], switches: Mapping[str, bool]) -> dict[str, str]:
    """The variables that leave out a project's tests, tools, examples and docs, and LLVM's back ends."""
    variables = {name: names.value_for(name, False) for name in names.optional_parts(switches)}
    if "LLVM_TARGETS_TO_BUILD" in options:
        variables["LLVM_TARGETS_TO_BUILD"] = ""
    return variables
