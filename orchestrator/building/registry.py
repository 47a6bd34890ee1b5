"""The builders, by the name that `builder` in the matrix gives them."""

from __future__ import annotations

from pathlib import Path

from orchestrator.building.builder import Builder, ExistingTree
from orchestrator.building.cmake.builder import CMakeBuilder
from orchestrator.building.meson.builder import MesonBuilder
from orchestrator.building.pip.builder import PipBuilder
from orchestrator.building.wrapped.commands import CommandsBuilder

COMMANDS = "commands"
"""The builder that the matrix chooses by giving its commands."""
# Where a folder has the files of several, the first wins.
BUILDERS: dict[str, type[Builder]] = {
    "cmake": CMakeBuilder,
    "meson": MesonBuilder,
    "pip": PipBuilder,
    COMMANDS: CommandsBuilder,
}


def builder_of(source: Path) -> str | None:
    """Returns the name of the builder whose file a folder has."""
    return next((name for name, builder in BUILDERS.items() if name != COMMANDS and builder.top_file(source)), None)


def existing_tree(folder: Path) -> ExistingTree | None:
    """Returns the build tree in a folder, if a builder recognizes one."""
    return next(filter(None, (builder.recognize(folder) for builder in BUILDERS.values())), None)
