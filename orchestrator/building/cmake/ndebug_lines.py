"""Finds the lines of CMake code that may have overridden a cell's NDEBUG setting."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from orchestrator.building.tree import Setting
from orchestrator.matrix.cells import Cell
from orchestrator.sources.files import read_text
from orchestrator.toolchain.commands import CompileCommand

_MOST_LINES = 3


def ndebug_settings(
    cell: Cell, units: Sequence[CompileCommand], real_type: str, inputs: Sequence[Path]
) -> list[Setting]:
    wanted = re.escape(cell.base_type)
    remarks = []
    if real_type.lower() != cell.base_type.lower():
        remarks.append(Setting(f"The project changes the build type to {real_type or 'none'}"))
        patterns = [rf"set\s*\(\s*CMAKE_BUILD_TYPE\s+\"?{re.escape(real_type)}", r"set\s*\(\s*CMAKE_BUILD_TYPE\b"]
    else:
        if cell.settings["asserts"] == "on":
            flag, pattern = "-DNDEBUG", r"(?<!-U)(?<!/U)NDEBUG"
        else:
            flag, pattern = "-UNDEBUG", r"[-/]U ?NDEBUG|REPLACE.*NDEBUG"
        if any(flag in unit.command for unit in units):
            remarks.append(Setting(f"The compile command has {flag}"))
        patterns = [pattern, rf"set\s*\(\s*CMAKE_(C|CXX)_FLAGS_{wanted}\b"]
    lines = [
        Setting(text.strip(), path, number)
        for path in inputs
        for number, text in enumerate(read_text(path).split("\n"), 1)
        if not text.lstrip().startswith("#")
    ]
    for pattern in patterns:
        if suspects := [line for line in lines if _matches(line.text, pattern, wanted)]:
            return remarks + suspects[:_MOST_LINES]
    return remarks


def _matches(text: str, pattern: str, build_type: str) -> bool:
    found = re.search(pattern, text, re.IGNORECASE)
    # A line about another build type's flags is no suspect.
    return found is not None and not re.search(rf"_FLAGS_(?!{build_type}\b)", text[: found.end()], re.IGNORECASE)
