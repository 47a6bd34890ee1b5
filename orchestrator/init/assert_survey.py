"""Asks the compiler which of a project's asserts are live in one trial."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from orchestrator.audits.asserts.discovery import guards_in
from orchestrator.audits.asserts.index import Assert, AssertIndex
from orchestrator.audits.asserts.liveness import SWITCHES
from orchestrator.audits.view import view_of
from orchestrator.init import names
from orchestrator.init.assert_hints import is_product, may_be_switch
from orchestrator.init.base_trials import BaseTrial
from orchestrator.sources.file import SourceFile, source_file
from orchestrator.sources.files import read_text
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.unit import Unit

Line = tuple[str, int, str]
"""The file of an assert by its name in reports, its line, and the assert macro that it leads to."""

_MOST_UNITS = 32
_UNITS_A_GUESS = 3
_DEFINES_A_CHECK = re.compile(r"define[ \t]+(\w*assert|NDEBUG)", re.IGNORECASE)
_NAMES_A_CHECK = re.compile(r"(assert|check|verify|ensure|require|expect)\w*\s*\(", re.IGNORECASE)


@dataclass(frozen=True)
class Family:
    """The asserts of one macro that are off."""

    macro: str
    lines: frozenset[Line]
    is_mostly_off: bool
    switches: tuple[str, ...]
    """The macros that seem to decide about it, and that a build may set. NDEBUG is always among them."""

    @property
    def main_switch(self) -> str:
        own = [name for name in self.switches if name != "NDEBUG"]
        return min(own, key=names.distance_from_asserts, default="NDEBUG")


def _line(found: Assert) -> Line:
    return found.file, found.line, found.root


class Survey:
    """The asserts in a sample of one trial's compilations. Those of tests and of other projects are left out."""

    def __init__(self, trial: BaseTrial, like: Survey | None = None) -> None:
        """Takes the same source files as `like`, if that is given."""
        self.trial = trial
        by_name = {self._name(unit): unit for unit in reversed(trial.tree.units)}
        self._sample: list[str] = like._sample if like else self._chosen(by_name)
        view = view_of(trial.stages, [by_name[name] for name in self._sample if name in by_name])
        # With no changed file, the index reads only what these units do.
        self._index = AssertIndex(replace(view, changed=frozenset(), reports_compile_errors=False))

    def _name(self, unit: CompileCommand) -> str:
        return self.trial.workspace.locator.name(unit.file).name

    def _is_product(self, name: str) -> bool:
        workspace = self.trial.workspace
        return is_product(os.path.relpath(workspace.root / name, workspace.source))

    def _chosen(self, units: dict[str, CompileCommand]) -> list[str]:
        """Prefers the product's files that seem to have asserts, and takes from each folder in turn."""
        taken, ranks = Counter[object](), {}
        for name, unit in sorted(units.items()):
            text = read_text(unit.file)
            kind = not self._is_product(name), not _DEFINES_A_CHECK.search(text), not _NAMES_A_CHECK.search(text)
            taken[kind, unit.file.parent] += 1
            ranks[name] = kind, taken[kind, unit.file.parent]
        return sorted(ranks, key=ranks.__getitem__)[:_MOST_UNITS]

    @property
    def units(self) -> Sequence[Unit]:
        return self._index.view.units

    @property
    def is_whole(self) -> bool:
        """Whether the compiler answered for each unit."""
        return not self._index.listing.missing

    def _asserts(self, listed: dict[Unit, list[Assert]]) -> list[Assert]:
        return [each for found in listed.values() for each in found if self._is_product(each.file)]

    @cached_property
    def live(self) -> set[Line]:
        return {_line(each) for each in self._asserts(self._index.listing.found) if each.live}

    @cached_property
    def families(self) -> list[Family]:
        """The macros that have asserts which are off, the most used first."""
        sources, listing = self._index.sources, self._index.listing.found
        read = {sources.name(path).name for unit in listing for path in unit.includes}
        written: dict[str, set[Line]] = {}
        for file in filter(self._is_product, read.intersection(sources.uses)):
            for use in (use for use in sources.uses[file] if not use.is_foreign):
                written.setdefault(use.root, set()).add((file, use.line, use.root))
        listed = set(map(_line, self._asserts(listing)))
        found = []
        for macro, lines in sorted(written.items()):
            on = lines & self.live
            # A line that the compiler did not list is either in a branch that it skips, or a macro's that is empty.
            off = (lines & listed) - on if on or macro == "assert" else lines
            if off:
                found.append(Family(macro, frozenset(off), len(off) > len(on), self._switches(macro)))
        return sorted(found, key=lambda family: -len(family.lines))

    def _switches(self, macro: str) -> tuple[str, ...]:
        """Lists the names around a macro's definitions, and around those of NDEBUG and `assert` in the project."""
        roots = self._index.sources.roots
        guards = (guards_in(source_file(path)) for path in sorted(self._index.liveness.overriding))
        around = [word for found in guards for name in SWITCHES for word in found.get(name, ())]
        own = roots[macro].switches if macro in roots else ()
        return tuple(
            name for name in dict.fromkeys([*own, *around, "NDEBUG"]) if name not in roots and may_be_switch(name)
        )

    @cached_property
    def files(self) -> list[SourceFile]:
        """What the sample reads, without the standard library."""
        return [source_file(path) for path in sorted(self._index.sources.read)]

    @cached_property
    def generated(self) -> list[SourceFile]:
        """Those of the `files` that configuring or building has made."""
        paths = set(map(str, self.trial.tree.generated_files())) | set(self.trial.tree.written_among_sources)
        return [file for file in self.files if file.path in paths]

    def generated_names(self, macros: Collection[str]) -> list[str]:
        """Lists those of the macros that a generated header names, if only in a comment."""
        return [name for name in macros if any(name in file.identifiers for file in self.generated)]

    def _units_with(self, lines: Collection[Line]) -> list[Unit]:
        """Lists a few units that hold these lines, each with a file that the ones before it lack."""
        due, found = {file for file, _, _ in lines}, []
        for unit in self._index.listing.found:
            if own := due.intersection(self._index.sources.name(path).name for path in unit.includes):
                due -= own
                found.append(unit)
        return found[:_UNITS_A_GUESS]

    def turns_on(self, flags: Sequence[str], lines: Collection[Line]) -> bool:
        """Tells whether further flags make any of these asserts live. It takes only the preprocessor."""
        listing = self._index.list_in([unit.variant([*unit.flags, *flags]) for unit in self._units_with(lines)])
        return any(each.live and _line(each) in lines for each in self._asserts(listing.found))

    @cached_property
    def defines(self) -> dict[str, str]:
        """The macros that the commands define, each as it stands behind its `-D`."""
        flags = (flag[2:] for unit in self.units for flag in unit.flags if re.fullmatch(r"-D[A-Za-z_]\w*(=.*)?", flag))
        return {define.partition("=")[0]: define for define in flags}
