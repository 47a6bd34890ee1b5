"""The differences between two compile commands of one file, each of which can be applied on its own."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from pathlib import Path

from orchestrator.toolchain.commands import CompileCommand, Option, is_search_path, optimization, words

COMPILER, GENERATED, SEARCH_PATH, LEVEL = "the compiler", "the generated files", "the include path", "-O"
_BUILD = "\0"


def topic(option: Option) -> str:
    """Equal for flags that take each other's place, such as -O2 and -O3, or -fwrapv and -fno-wrapv."""
    word = option[0]
    if is_search_path(option):
        return SEARCH_PATH
    if word.startswith(LEVEL):
        return LEVEL
    if macro := re.match(r"(?:-Wp,)?-[DU](\w+)", word):
        return f"-D{macro[1]}"
    return " ".join(option) if option[1:] else re.sub(r"^(-[fmW])no-", r"\1", word.partition("=")[0])


def changes_text(name: str) -> bool:
    """Whether a difference works through the preprocessor alone."""
    return name.startswith("-D") or name in (GENERATED, SEARCH_PATH)


@dataclass(frozen=True)
class Twin:
    """One compilation, as the passing and the failing cell have it."""

    passing: CompileCommand
    failing: CompileCommand
    builds: tuple[Path, Path]
    """The passing and the failing cell's trees."""

    @cached_property
    def _sides(self) -> list[list[Option]]:
        return [
            [tuple(word.replace(str(build), _BUILD) for word in option) for option in unit.options]
            for unit, build in zip((self.passing, self.failing), self.builds, strict=True)
        ]

    @cached_property
    def _merged(self) -> list[tuple[Option, bool | None]]:
        """Both sides' options in their order, each with whether it is the failing side's. None if both have it."""
        passing, failing = self._sides
        merged: list[tuple[Option, bool | None]] = []
        for tag, start, end, other_start, other_end in SequenceMatcher(None, passing, failing, False).get_opcodes():
            merged += [(option, None if tag == "equal" else False) for option in passing[start:end]]
            merged += [(option, True) for option in failing[other_start:other_end] if tag != "equal"]
        return merged

    def differences(self) -> list[str]:
        found = [topic(option) for option, side in self._merged if side is not None]
        reads_tree = any(_BUILD in word for side in self._sides for word in words(side))
        found += [GENERATED] * (reads_tree or self.passing.file != self.failing.file)
        found += [COMPILER] * (self.passing.compiler != self.failing.compiler)
        return list(dict.fromkeys(found))

    def unit(self, applied: Collection[str]) -> CompileCommand:
        """The side whose source file and folder go with these differences."""
        return self.failing if GENERATED in applied else self.passing

    def compiler(self, applied: Collection[str]) -> str:
        return (self.failing if COMPILER in applied else self.passing).compiler

    def options(self, applied: Collection[str]) -> list[Option]:
        """The passing cell's options, with these differences as the failing cell has them."""
        build = str(self.builds[GENERATED in applied])
        kept = (option for option, side in self._merged if side in (None, topic(option) in applied))
        return [tuple(word.replace(_BUILD, build) for word in option) for option in kept]

    def spelled(self, name: str) -> str:
        """A difference as the failing cell has it."""
        if name == LEVEL:
            return optimization(self.failing.flags)
        if name == COMPILER:
            return Path(self.failing.compiler).name
        if name in (GENERATED, SEARCH_PATH):
            return name
        own = [(option, side) for option, side in self._merged if side is not None and topic(option) == name]
        added = words(option for option, side in own if side)
        shown = " ".join(added) if added else "without " + " ".join(words(option for option, _ in own))
        return shown.replace(_BUILD, "{build}")


def all_differences(twins: Sequence[Twin]) -> dict[str, str]:
    """By name, how each is spelled."""
    return {name: twin.spelled(name) for twin in twins for name in twin.differences()}
