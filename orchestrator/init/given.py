"""The CMake variables that the user gives `init`, with -D or in the environment. The matrix records them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from orchestrator.init.proposal import Entry
from orchestrator.matrix.cells import variable_name

PREFIX_PATH = "CMAKE_PREFIX_PATH"
_NAMES_PATHS = re.compile(r"\w+_(DIR|ROOT|PATH|FILE|LIT)|.*:(FILE)?PATH")


def _absolute(paths: str) -> str:
    """Makes paths absolute, as CMake runs in each cell's tree, where a relative path would lead nowhere."""
    entries = paths.split(";")
    return ";".join(os.path.abspath(path) if path and Path(path).exists() else path for path in entries)  # noqa: PTH100


def given_variables(variables: Mapping[str, str], env: Mapping[str, str]) -> dict[str, Entry]:
    entries = {}
    for key, value in variables.items():
        if variable_name(key) == "CMAKE_BUILD_TYPE":
            entries[key] = Entry(value, "Each cell has its own, from `build_types`.", verified=False)
        else:
            is_path = _NAMES_PATHS.fullmatch(key) and not key.startswith("CMAKE_INSTALL_")
            entries[key] = Entry(_absolute(value) if is_path else value, "Given to `init` with -D.")
    if prefixes := [_absolute(path) for path in env.get(PREFIX_PATH, "").split(os.pathsep) if path]:
        keys = [key for key in entries if variable_name(key) == PREFIX_PATH]
        if keys:
            key = keys[-1]
            # CMake searches both, and the variable first.
            both = dict.fromkeys([*entries[key].value.split(";"), *prefixes])
            entries[key] = Entry(";".join(both), "Given to `init` with -D and in its environment.")
        else:
            entries[PREFIX_PATH] = Entry(";".join(prefixes), "From the environment of `init`.")
    return entries


def packages_from_environment(cache: Mapping[str, str], env: Mapping[str, str]) -> dict[str, Entry]:
    """Returns the places of the packages that a variable such as LLVM_DIR or LLVM_ROOT led `find_package` to."""
    entries = {}
    for name, found in cache.items():
        package = name.removesuffix("_DIR")
        for variable in (f"{package}_DIR", f"{package}_ROOT"):
            if name != package and env.get(variable) and Path(found).is_relative_to(env[variable]):
                entries[name] = Entry(found, f"Found through {variable} in the environment of `init`.")
    return entries
