"""Tells the folders of a CMake tree that belong to a dependency, whose tests and switches are not the project's."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.diagnostics.locator import Locator

_OF_OTHERS = re.compile(r"(?i)(^|/)((third|3rd).?party|vendor(ed)?|ext(ern(als?)?)?|deps|dependencies|bundled)(/|$)")


class Subproject(NamedTuple):
    """A dependency that the project adds as a folder of its own build."""

    source: Path
    build: Path


def dependencies_in(tree: CMakeTree, locator: Locator) -> list[Subproject]:
    """Lists what was fetched, what lies outside the project, and the projects that it keeps for others' code."""
    if not (model := tree.reply("codemodel")):
        return []
    folders, found = model["configurations"][0]["directories"], []
    for folder in folders[1:]:
        source, build = (Path(os.path.normpath(Path(model["paths"][key], folder[key]))) for key in Subproject._fields)
        name, is_own = locator.name(source / "CMakeLists.txt")
        is_project = folder["projectIndex"] != folders[folder["parentIndex"]]["projectIndex"]
        is_vendored = is_project and (_OF_OTHERS.search(name) or (source / ".git").exists())
        if is_vendored or not is_own or not locator.name(build / "cmake_install.cmake").own:
            found.append(Subproject(source, build))
    return found
