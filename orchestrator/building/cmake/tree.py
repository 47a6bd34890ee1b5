"""CMake's programs, and what a configured build tree says about itself."""

from __future__ import annotations

import importlib.util
import json
import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from orchestrator.building.cmake import ninja
from orchestrator.sources.files import read_text
from orchestrator.toolchain.commands import CompileCommand

_API = Path(".cmake/api/v1")
_QUERIES = ("codemodel-v2", "cmakeFiles-v1")


@cache
def program(name: str) -> str:
    """The real `cmake` or `ctest` from pip. Its commands on PATH are Python wrappers, and importing it is slow."""
    package = importlib.util.find_spec("cmake")
    assert package and package.origin, "the cmake package is a dependency"
    return str(Path(package.origin).parent / "data" / "bin" / name)


def request_facts(build: Path) -> None:
    """Makes the next configure write what `CMakeTree` reads."""
    (build / _API / "query").mkdir(parents=True, exist_ok=True)
    for query in _QUERIES:
        (build / _API / "query" / query).touch()


def unused_variables(output: str) -> list[str]:
    block = re.search(r"Manually-specified variables were not used by the project:\s*\n((?: {4}\S+\n)+)", output)
    return block[1].split() if block else []


def read_units(build: Path, entries: list[dict[str, Any]]) -> list[CompileCommand]:
    """From the entries of a compilation database."""
    units = []
    for entry in entries:
        directory = Path(entry["directory"])
        command = entry.get("command") or shlex.join(entry["arguments"])
        # CMake leaves a dollar sign escaped for ninja, on top of the shell's escape that shlex does not know.
        command = command.replace("\\$$", "$")
        named = re.search(r' -o (?:"([^"]+)"|(\S+))', command)
        output = str(directory / (named[1] or named[2])) if named else entry.get("output", "")
        units.append(CompileCommand(directory / entry["file"], directory, command, output.removeprefix(f"{build}/")))
    return units


@dataclass(frozen=True)
class Target:
    name: str
    kind: str
    """EXECUTABLE, STATIC_LIBRARY, SHARED_LIBRARY, MODULE_LIBRARY, OBJECT_LIBRARY, UTILITY, ..."""
    artifacts: tuple[str, ...]
    """As ninja names them: relative to the build tree, if they are in it."""
    sources: tuple[Path, ...]
    """The compiled ones."""


@dataclass(frozen=True)
class CMakeTree:
    """A configured build tree. Each fact is read once, so make a new one after configuring or building."""

    build: Path

    def reply(self, kind: str) -> dict[str, Any]:
        """An object of the File API. Empty in a tree that was configured without `request_facts`."""
        folder = self.build / _API / "reply"
        indexes = sorted(folder.glob("index-*.json"))
        for entry in json.loads(read_text(indexes[-1]))["objects"] if indexes else []:
            if entry["kind"] == kind:
                return self.reply_file(entry["jsonFile"])
        return {}

    def reply_file(self, name: str) -> dict[str, Any]:
        return dict(json.loads(read_text(self.build / _API / "reply" / name)))

    @cached_property
    def cache(self) -> dict[str, str]:
        return dict(re.findall(r"^([^#/\s:][^:\n]*):\w+=(.*)$", read_text(self.build / "CMakeCache.txt"), re.MULTILINE))

    @cached_property
    def targets(self) -> list[Target]:
        model = self.reply("codemodel")
        targets = []
        for entry in model["configurations"][0]["targets"] if model else []:
            target = self.reply_file(entry["jsonFile"])
            artifacts = tuple(artifact["path"] for artifact in target.get("artifacts", []))
            compiled = [source["path"] for source in target.get("sources", []) if "compileGroupIndex" in source]
            sources = tuple(Path(model["paths"]["source"], path) for path in compiled)
            targets.append(Target(target["name"], target["type"], artifacts, sources))
        return targets

    @cached_property
    def inputs(self) -> list[Path]:
        """The files that configuring read, without CMake's own modules and generated files."""
        files = self.reply("cmakeFiles")
        entries = (entry for entry in files.get("inputs", []) if not entry.get("isCMake"))
        paths = dict.fromkeys(Path(files["paths"]["source"], entry["path"]) for entry in entries)
        return [path for path in paths if not path.is_relative_to(self.build)]

    @cached_property
    def units(self) -> list[CompileCommand]:
        """The C, C++, CUDA and HIP compilations of all targets, built or not."""
        entries = json.loads(read_text(self.build / "compile_commands.json") or "[]")
        return [unit for unit in read_units(self.build, entries) if unit.language]

    def units_for(self, targets: Iterable[str]) -> list[CompileCommand]:
        """The compilations that those targets need, or all if they need none."""
        wanted = self.graph.needed_for(targets)
        return [unit for unit in self.units if unit.output in wanted] or self.units

    @cached_property
    def graph(self) -> ninja.Graph:
        return ninja.Graph(self.build)

    @cached_property
    def recorded_includes(self) -> dict[str, list[str]]:
        recorded = ninja.recorded_includes(self.build)
        if any(output.endswith(".gch") for output in recorded):
            # gcc does not list the headers that it takes from a precompiled one.
            for output in recorded.keys() & self.graph.maker.keys():
                precompiled = (name for name in self.graph.maker[output].inputs if name.endswith(".gch"))
                recorded[output] += [path for name in precompiled for path in recorded.get(name, ())]
        return recorded
