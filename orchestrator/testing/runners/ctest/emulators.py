"""Reads which emulator CMake puts in front of each program of a cross build."""

from __future__ import annotations

from pathlib import Path

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.tree import BuildTree
from orchestrator.sources.files import read_text


def _is_cross_build(tree: CMakeTree) -> bool:
    systems = tree.build.glob("CMakeFiles/[0-9]*/CMakeSystem.cmake")
    return any('CMAKE_CROSSCOMPILING "TRUE"' in read_text(path) for path in systems)


def declared_emulators(tree: BuildTree) -> dict[str, list[str]]:
    """Returns the words of each program's emulator, by artifact."""
    if not (isinstance(tree, CMakeTree) and _is_cross_build(tree) and (model := tree.reply("codemodel"))):
        return {}
    # Before version 3.29, CMake does not say. The cache may.
    in_cache = list(filter(None, tree.variables.get("CMAKE_CROSSCOMPILING_EMULATOR", "").split(";")))
    source, found = Path(model["paths"]["source"]), {}
    for target in (tree.reply_file(entry["jsonFile"]) for entry in model["configurations"][0]["targets"]):
        own = (each for each in target.get("launchers", []) if each["type"] == "emulator")
        words = next(([each["command"], *each.get("arguments", [])] for each in own), in_cache)
        if words and target["type"] == "EXECUTABLE":
            # CMake names a script of the project's by its path from the top folder.
            program = str(source / words[0]) if (source / words[0]).is_file() else words[0]
            found[target["artifacts"][0]["path"]] = [program, *words[1:]]
    return found
