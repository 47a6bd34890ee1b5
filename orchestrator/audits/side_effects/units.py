"""The units of a cell as the analysis sees them: with asserts on, and compiled only when they are needed."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache
from pathlib import Path

from orchestrator import process
from orchestrator.audits.answers import NotCheckedError
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.context import AuditContext
from orchestrator.audits.side_effects import dumps
from orchestrator.audits.side_effects.dumps import Dump
from orchestrator.audits.side_effects.functions import SourceFunctions
from orchestrator.audits.side_effects.marking import Line, Marked, marked
from orchestrator.sources.files import COMPILED, read_text, size_of, suffix
from orchestrator.sources.lexing import included_names
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import Function

_DUMPS_HELD = 6
_MOST_CANDIDATES = 3
_INCLUDED_CODE = COMPILED | {".inc", ".ipp", ".def"}


def can_be_analyzed(unit: CompileCommand) -> bool:
    return unit.language in ("c", "c++") and not unit.is_nvcc


def flags_of(unit: CompileCommand, asserts: str) -> list[str]:
    """Without those for optimization, fortification and sanitizers, so that all cells ask the same."""
    flags = [flag for flag in commands.essential(unit.options) if "_FORTIFY_SOURCE" not in flag]
    return commands.with_asserts(flags, asserts)


class Units:
    """Gives the code of any unit of the cell, also of one that a change does not reach."""

    def __init__(self, context: AuditContext) -> None:
        self._context, self.sources = context, context.once(SourceAsserts)
        self.failures: dict[CompileCommand, NotCheckedError] = {}
        self.read: set[str] = set()
        """The project's files on which the answers rest."""
        self._packed: dict[tuple[CompileCommand, str], Path | None] = {}
        """In files, as those of a hundred units would fill a hundred megabytes."""
        self._files: dict[CompileCommand, set[str]] = {}
        self._live_under_ndebug: dict[CompileCommand, list[Line]] = {}
        self._unpacked = lru_cache(_DUMPS_HELD)(lambda file: dumps.unpacked(file.read_text(encoding="ascii")))
        self.text = cache(read_text)
        self.functions = SourceFunctions(lambda: self.sources.read | self._compiling.keys())
        self._defining = cache(self._find_defining)

    @cached_property
    def all(self) -> list[CompileCommand]:
        context = self._context
        units = {unit.output: unit for unit in context.whole.units} if context.whole else {}
        units |= {unit.output: unit for unit in context.units}
        return [unit for _, unit in sorted(units.items()) if can_be_analyzed(unit)]

    def marked(self, unit: CompileCommand, asserts: str) -> Marked | None:
        """None if that fails, which `failures` then explains."""
        flags = flags_of(unit, asserts)
        try:
            found = marked(self._context, unit, flags)
        except NotCheckedError as failure:
            self.failures.setdefault(unit, dumps.explain(self._context, unit, flags, failure))
            return None
        self.read |= found.files
        self._files[unit] = self._files.get(unit, set()) | found.files
        if asserts == "off":
            self._live_under_ndebug[unit] = found.asserts
        return found

    def live_under_ndebug(self, unit: CompileCommand) -> list[Line]:
        if unit not in self._live_under_ndebug:
            self.marked(unit, "off")
        return self._live_under_ndebug.get(unit, [])

    def own_texts(self, unit: CompileCommand) -> list[str]:
        """Those of the project's files that a compiled unit reads."""
        return [self.text(self.sources.path(name)) for name in sorted(self._files.get(unit, ()))]

    def is_own_name(self, unit: CompileCommand, name: str) -> bool:
        """Whether the project declares something of this name."""
        pattern = re.compile(rf"(?:\w|[^-]>|[,*&}}])[\s*&]*(?<!\w){re.escape(name)}\s*[;=,\[:{{]")
        return any(name in text and pattern.search(text) for text in self.own_texts(unit))

    def _pack(self, unit: CompileCommand, asserts: str = "on") -> Path | None:
        if (unit, asserts) not in self._packed:
            text, file = self.marked(unit, asserts), None
            try:
                if text:
                    packed = dumps.packed_dump(self._context, unit, flags_of(unit, asserts), text)
                    file = self._context.tools.scratch_file(".packed")
                    file.write_text(packed, encoding="ascii")
            except NotCheckedError as failure:
                self.failures.setdefault(unit, failure)
            self._packed[unit, asserts] = file
        return self._packed[unit, asserts]

    def prepare(self, units: Sequence[CompileCommand]) -> None:
        """Compiles those units side by side, the largest first."""
        ordered = sorted(dict.fromkeys(units), key=lambda unit: -size_of(unit.file))
        process.in_threads(self._pack, ordered, self._context.workspace.pool.size)

    def is_prepared(self, unit: CompileCommand) -> bool:
        return (unit, "on") in self._packed

    def dump(self, unit: CompileCommand, asserts: str = "on") -> Dump:
        """Empty if the unit has failed."""
        packed = self._pack(unit, asserts)
        return self._unpacked(packed) if packed else Dump()

    def function(self, unit: CompileCommand, symbol: str) -> Function | None:
        process.check_interrupt()
        return self.dump(unit).function(symbol)

    def exports(self, unit: CompileCommand, symbol: str) -> bool:
        dump = self.dump(unit)
        return symbol not in dump.statics and dump.function(symbol) is not None

    @cached_property
    def _compiling(self) -> dict[str, list[CompileCommand]]:
        """By the path of each source file, the units that compile it or include it."""
        units: dict[str, list[CompileCommand]] = {}
        for unit in self.all:
            names = [name for name in included_names(read_text(unit.file)) if suffix(name) in _INCLUDED_CODE]
            folders = [unit.file.parent, *(unit.directory / flag[2:] for flag in unit.flags if flag.startswith("-I"))]
            paths = [os.path.normpath(folder / name) for name in names for folder in folders]
            for path in dict.fromkeys([str(unit.file), *filter(os.path.isfile, paths)]):
                units.setdefault(path, []).append(unit)
        self.read.update(self.sources.name(path).name for path in units)
        return units

    def _find_defining(self, owner: str, name: str) -> list[CompileCommand]:
        written = [each for each in self.functions.named(name) if each.path in self._compiling and each.lines]
        fitting = [each for each in written if each.owner == owner] if owner else written
        if not fitting:  # inside a namespace, a definition need not name it
            fitting = [each for each in written if not each.owner and each.path in self.functions.files_with(owner)]
        return list(dict.fromkeys(unit for each in fitting for unit in self._compiling[each.path]))

    def sole_definer(self, name: str) -> CompileCommand | None:
        """The unit that defines a function, if the project has no other of this name."""
        units = self._defining("", name)
        return units[0] if len(units) == 1 == len(list(self.functions.named(name))) else None

    def candidates(self, caller: CompileCommand, symbol: str) -> Sequence[CompileCommand]:
        """A file that is compiled several times counts once. Of several files, the caller's own target comes first."""
        name = demangled(symbol)
        found = [unit for unit in self._defining(name.owner, name.name) if unit.file != caller.file]

        def nearness(unit: CompileCommand) -> int:
            return len(set(Path(unit.output).parents) & set(Path(caller.output).parents))

        by_file = {unit.file: unit for unit in sorted(found, key=nearness)}
        if len(by_file) > _MOST_CANDIDATES:
            return []
        return list(by_file.values())
