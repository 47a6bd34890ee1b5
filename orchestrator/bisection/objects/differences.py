"""The differences between two compile commands of one file, each of which can be applied on its own."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path
from typing import Literal

from orchestrator.toolchain.commands import CompileCommand, Option, is_search_path, optimization, words

COMPILER, GENERATED, SEARCH_PATH, LEVEL = "the compiler", "the generated files", "the include path", "-O"
_BUILD = "\0"


def topic(option: Option) -> str:
    """Returns a key shared by flags that replace each other, such as -O2 and -O3, or -fwrapv and -fno-wrapv."""
    word = option[0]
    if is_search_path(option):
        return SEARCH_PATH
    if word.startswith(LEVEL):
        return LEVEL
    if macro := re.match(r"(?:-Wp,)?-[DU](\w+)", word):
        return f"-D{macro[1]}"
    return " ".join(option) if option[1:] else re.sub(r"^(-[fmW])no-", r"\1", word.partition("=")[0])


def changes_text(name: str) -> bool:
    """Returns whether a difference works through the preprocessor alone."""
    return name.startswith("-D") or name in (GENERATED, SEARCH_PATH)


@dataclass(frozen=True)
class _MergedOption:
    """An option of either command, and which of the two have it."""

    option: Option
    side: Literal["both", "passing", "failing"]


def _portable_options(unit: CompileCommand, build: Path) -> list[Option]:
    return [tuple(word.replace(str(build), _BUILD) for word in option) for option in unit.options]


@dataclass(frozen=True)
class CommandPair:
    """One compilation, as the passing and the failing cell have it."""

    passing: CompileCommand
    failing: CompileCommand
    passing_build: Path
    failing_build: Path

    @cached_property
    def _merged(self) -> list[_MergedOption]:
        """Lists the options of both commands, in their order."""
        passing = _portable_options(self.passing, self.passing_build)
        failing = _portable_options(self.failing, self.failing_build)
        merged = []
        matcher = SequenceMatcher(None, passing, failing, autojunk=False)
        for tag, start, end, failing_start, failing_end in matcher.get_opcodes():
            if tag == "equal":
                merged += [_MergedOption(option, "both") for option in passing[start:end]]
            else:
                merged += [_MergedOption(option, "passing") for option in passing[start:end]]
                merged += [_MergedOption(option, "failing") for option in failing[failing_start:failing_end]]
        return merged

    def differences(self) -> list[str]:
        found = [topic(each.option) for each in self._merged if each.side != "both"]
        reads_tree = any(_BUILD in word for each in self._merged for word in each.option)
        if reads_tree or self.passing.file != self.failing.file:
            found.append(GENERATED)
        if self.passing.program != self.failing.program:
            found.append(COMPILER)
        return list(dict.fromkeys(found))

    def unit(self, applied: Collection[str]) -> CompileCommand:
        """Returns the side whose source file and folder go with these differences."""
        return self.failing if GENERATED in applied else self.passing

    def compiler(self, applied: Collection[str]) -> str:
        return (self.failing if COMPILER in applied else self.passing).program

    def options(self, applied: Collection[str]) -> list[Option]:
        """Lists the passing cell's options, with these differences as the failing cell has them."""
        build = self.failing_build if GENERATED in applied else self.passing_build
        kept = []
        for each in self._merged:
            wanted = "failing" if topic(each.option) in applied else "passing"
            if each.side in ("both", wanted):
                kept.append(tuple(word.replace(_BUILD, str(build)) for word in each.option))
        return kept

    def spelled(self, name: str) -> str:
        """Returns a difference as the failing cell spells it."""
        if name == LEVEL:
            return optimization(self.failing.flags)
        if name == COMPILER:
            return Path(self.failing.program).name
        if name in (GENERATED, SEARCH_PATH):
            return name
        own = [each for each in self._merged if each.side != "both" and topic(each.option) == name]
        added = words(each.option for each in own if each.side == "failing")
        shown = " ".join(added or ["without", *words(each.option for each in own)])
        return shown.replace(_BUILD, "{build}")


def all_differences(pairs: Sequence[CommandPair]) -> dict[str, str]:
    """Returns the spelling of each difference, by name."""
    return {name: pair.spelled(name) for pair in pairs for name in pair.differences()}
