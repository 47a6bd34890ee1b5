"""Tells the folders of a CMake tree that belong to a dependency, whose tests and switches are not the project's."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.diagnostics.locator import Locator

OF_OTHERS = re.compile(r"(?i)(^|/)((third|3rd).?party|vendor(ed)?|ext(ern(als?)?)?|deps|dependencies|bundled)(/|$)")


class Subproject(NamedTuple):
    """A dependency that the project adds as a folder of its own build."""

    source: Path
    build: Path


def _folders(tree: CMakeTree) -> Iterator[tuple[Subproject, bool]]:
    """Yields each folder that the project adds, with whether it starts a project of its own."""
    model = tree.reply("codemodel")
    folders = model["configurations"][0]["directories"] if model else []
    for folder in folders[1:]:
        paths = (Path(os.path.normpath(Path(model["paths"][key], folder[key]))) for key in Subproject._fields)
        yield Subproject(*paths), folder["projectIndex"] != folders[folder["parentIndex"]]["projectIndex"]


def added_as_content(tree: CMakeTree, locator: Locator) -> list[Path]:
    """Lists the source folders that FetchContent has added."""
    return [each.source for each, _ in _folders(tree) if not locator.name(each.build / "cmake_install.cmake").own]


def dependencies_in(tree: CMakeTree, locator: Locator) -> list[Subproject]:
    """Lists what was fetched, what lies outside the project, and the projects that it keeps for others' code."""
    content, found = added_as_content(tree, locator), []
    for folder, is_project in _folders(tree):
        name, is_own = locator.name(folder.source / "CMakeLists.txt")
        is_kept_apart = OF_OTHERS.search(name) or (folder.source / ".git").exists()
        if not is_own or (is_kept_apart and (is_project or folder.source in content)):
            found.append(folder)
    return found
