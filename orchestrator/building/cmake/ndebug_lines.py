"""Finds the lines of CMake code that overrode a cell's NDEBUG setting. Only a line that ran in the cell is named."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.building.tree import Setting
from orchestrator.matrix.cells import Cell
from orchestrator.sources.files import read_text
from orchestrator.toolchain.commands import CompileCommand

_DEFINES = re.compile(r"[-/]D ?NDEBUG\b")
_UNDEFINES = re.compile(r"[-/]U ?NDEBUG\b")


@dataclass(frozen=True)
class Call:
    """One command that ran, with its arguments expanded."""

    command: str
    arguments: list[str]
    file: Path
    line: int


@dataclass(frozen=True)
class _Assignment:
    """What one command puts into a variable."""

    name: str
    text: str
    replaces: bool
    """An NDEBUG that the variable held is gone."""


def _setting(file: Path, line: int) -> Setting:
    return Setting("".join(read_text(file).split("\n")[line - 1 : line]).strip(), file, line)


def remarks(cell: Cell, units: Sequence[CompileCommand], real_type: str) -> list[Setting]:
    """Returns the explanations that have no line of code."""
    if real_type.lower() != cell.base_type.lower():
        return [Setting(f"The project changes the build type to {real_type or 'none'}")]
    flag = "-DNDEBUG" if cell.settings["asserts"] == "on" else "-UNDEBUG"
    return [Setting(f"The compile command has {flag}")] if any(flag in unit.command for unit in units) else []


def from_targets(cell: Cell, units: Sequence[CompileCommand], targets: Iterable[Any], source: Path) -> list[Setting]:
    """Lists the commands that gave the flag to those units' targets, as the File API records them."""
    files = {unit.file for unit in units}
    wanted = _DEFINES if cell.settings["asserts"] == "on" else _UNDEFINES
    found = []
    for target in targets:
        for group in target.get("compileGroups", []):
            if files.isdisjoint(source / target["sources"][index]["path"] for index in group["sourceIndexes"]):
                continue
            for entry in [*group.get("defines", []), *group.get("compileCommandFragments", [])]:
                if "backtrace" in entry and wanted.search(entry.get("fragment") or f"-D{entry['define']}"):
                    node = target["backtraceGraph"]["nodes"][entry["backtrace"]]
                    file = source / target["backtraceGraph"]["files"][node["file"]]
                    found.append(_setting(file, node.get("line", 1)))
    return list(dict.fromkeys(found))


def from_trace(cell: Cell, units: Sequence[CompileCommand], calls: Iterable[Call]) -> list[Setting]:
    """Lists the first command in each file that changed the build type or the flags against the cell's claim."""
    folders = {folder for unit in units for folder in unit.file.parents}
    first: dict[Path, Setting] = {}
    for call in calls:
        if _overrides(cell, call):
            first.setdefault(call.file, _setting(call.file, call.line))
    # A folder's variables reach only the targets below it.
    above = [setting for file, setting in first.items() if file.name != "CMakeLists.txt" or file.parent in folders]
    return above or list(first.values())


def _overrides(cell: Cell, call: Call) -> bool:
    change = _assignment(call)
    if not change:
        return False
    if change.name == "CMAKE_BUILD_TYPE":
        return change.text.lower() != cell.base_type.lower()
    flags = re.fullmatch(rf"CMAKE_[A-Z]+_FLAGS(?P<of_type>_{re.escape(cell.base_type.upper())})?", change.name)
    if not flags:
        return False
    if cell.settings["asserts"] == "on":
        return bool(_DEFINES.search(change.text))
    drops_ndebug = flags["of_type"] and change.replaces and not _DEFINES.search(change.text)
    return bool(drops_ndebug or _UNDEFINES.search(change.text))


def _assignment(call: Call) -> _Assignment | None:
    match call.command, call.arguments:
        case "set", [name, *values] if "CACHE" not in values:
            return _Assignment(name, " ".join(value for value in values if value != "PARENT_SCOPE"), replaces=True)
        case "set", [name, *values] if "FORCE" in values or "INTERNAL" in values:
            return _Assignment(name, " ".join(values[: values.index("CACHE")]), replaces=True)
        case "string" | "list", ["APPEND" | "PREPEND", name, *values]:
            return _Assignment(name, " ".join(values), replaces=False)
        case "string", ["REPLACE", old, new, name, *_] | ["REGEX", "REPLACE", old, new, name, *_]:
            return _Assignment(name, new, replaces="NDEBUG" in old)
    return None
