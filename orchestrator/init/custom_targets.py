"""Reads what a project's custom targets run and need, as `check` and lit's `check-*` targets are such."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.graphs import reachable
from orchestrator.sources.files import read_text

LIT = re.compile(r"(llvm-)?lit(-\d+)?(\.py)?")
_STEP = re.compile(
    r"^build (?:(?:\$ |\S)*/)?CMakeFiles/([^/\s]+?)(?: \|.*)?: CUSTOM_COMMAND(.*)\n  COMMAND = (.*)", re.MULTILINE
)
_CHECK_NAMES = re.compile(r"(run[-_]?)?(check([-_]all)?|(unit[-_]?)?tests?)")


@dataclass(frozen=True)
class Command:
    """One command of a custom target."""

    words: list[str]
    folder: Path

    def position_of(self, program: re.Pattern[str]) -> int | None:
        """Returns where the command names a program. An interpreter or `cmake -E env` may come before it."""
        for index, word in enumerate(self.words):
            if program.fullmatch(word.rpartition("/")[2]) and not (self.folder / word).is_dir():
                return index
        return None


def _unescaped(text: str) -> str:
    return re.sub(r"\$([ :$])", r"\1", text)


def _split(line: str, folder: Path) -> list[Command]:
    commands = []
    for part in _unescaped(line).split(" && "):
        try:
            words = shlex.split(part)
        except ValueError:  # the `&&` was inside quotes
            words = part.split()
        if len(words) == 2 and words[0] == "cd":
            folder = folder / words[1]
        elif words:
            commands.append(Command(words, folder))
    return commands


class CustomTargets:
    """The custom targets of one configured tree."""

    def __init__(self, tree: CMakeTree) -> None:
        self._tree = tree
        model = tree.reply("codemodel")
        listed = model["configurations"][0]["targets"] if model else []
        self._files = {target["name"]: target["jsonFile"] for target in listed}
        self._names = {target["id"]: target["name"] for target in listed}
        steps = _STEP.finditer(read_text(tree.build / "build.ninja"))
        self._steps = {step[1]: step for step in steps if step[1] in self._files}

    def commands(self, name: str) -> list[Command]:
        return _split(self._steps[name][3], self._tree.build) if name in self._steps else []

    def dependencies(self, name: str) -> list[str]:
        """Lists the targets that are built before this one. Imported ones, such as an installed FileCheck, are not."""
        listed = self._tree.reply_file(self._files[name]).get("dependencies", [])
        return sorted(self._names[each["id"]] for each in listed if each["id"] in self._names)

    def generated_inputs(self, name: str) -> list[str]:
        """Lists the files, other than those of targets, that the build makes for this one."""
        inputs = self._steps[name][2].partition(" |")[0] if name in self._steps else ""
        paths = {_unescaped(path) for path in re.findall(r"(?:\$.|\S)+", inputs)}
        artifacts = {artifact for target in self._tree.targets for artifact in target.artifacts}
        made = (path for path in paths - artifacts if not path.startswith("/"))
        return sorted(path for path in made if path.rpartition("/")[2] not in self._files)

    def with_parts(self, name: str) -> set[str]:
        """Returns a custom target, and the other custom targets that building it runs."""
        custom = {target.name for target in self._tree.targets if target.kind == "UTILITY"}
        return reachable([name], lambda each: custom.intersection(self.dependencies(each)))

    @cached_property
    def running_lit(self) -> dict[str, Command]:
        """Returns the command that runs lit, for each target that has one."""
        likely = (name for name, step in self._steps.items() if "lit" in step[3])
        return {name: each for name in likely for each in self.commands(name) if each.position_of(LIT) is not None}

    @cached_property
    def named_like_check(self) -> list[str]:
        """Lists the custom targets whose name says that they run the tests, `check` first."""
        named = (target for target in self._tree.targets if _CHECK_NAMES.fullmatch(target.name))
        return sorted(target.name for target in named if target.kind == "UTILITY")
