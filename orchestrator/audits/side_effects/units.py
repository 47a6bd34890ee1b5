"""The units of a cell as the analysis sees them: with asserts on, and compiled only when they are needed."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from orchestrator import process
from orchestrator.audits.asserts.sources import SourceAsserts
from orchestrator.audits.side_effects.functions import FunctionIndex
from orchestrator.audits.side_effects.marking import Line, Marked, marked
from orchestrator.audits.side_effects.selection import analyzed, flags_of
from orchestrator.audits.view import CellView
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.sources.file import SourceFile, source_file
from orchestrator.sources.files import size_of
from orchestrator.store.cache import Inputs
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import Function
from orchestrator.toolchain.ir.dump import Dump
from orchestrator.toolchain.unit import Unit

Side = Literal["on", "off", "as built"]
"""Whether a unit is read without NDEBUG, with it, or with its own flags."""

_MOST_CANDIDATES = 3
_PLAIN_HEADERS = (".h", ".hh", ".hpp", ".hxx", ".h++", ".cuh")


def not_checked(unit: Unit, error: CompileError | NotCheckedError) -> NotCheckedError:
    """Returns an error of a unit in the form that becomes a gap."""
    return unit.tools.failure(unit.program, error.output) if isinstance(error, CompileError) else error


def explain(unit: Unit, error: CompileError | NotCheckedError) -> CompileError | NotCheckedError:
    """Returns the error in the project's code if the unit has one. Otherwise the fault is ours or the compiler's."""
    try:
        unit.check_syntax()
    except CompileError as own:
        return own
    except NotCheckedError:
        pass
    return not_checked(unit, error)


@dataclass
class Compiled:
    """A unit's intermediate code, with its asserts. It is empty if the unit has failed."""

    dump: Dump = field(default_factory=Dump)
    asserts: list[Line] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    """Both are as in `Marked`."""
    source: bytes = zlib.compress(b"")
    """The preprocessed text, compressed."""


class Units:
    """Gives the code of any unit of the cell, also of one that a change does not reach."""

    def __init__(self, view: CellView, sources: SourceAsserts, inputs: Inputs) -> None:
        """Prepares to compile units. `inputs` gets each file that is read."""
        self._view, self.sources, self._inputs = view, sources, inputs
        self.failures: dict[Unit, CompileError | NotCheckedError] = {}
        self._compiled: dict[tuple[Unit, Side], Compiled] = {}
        self._files: dict[Unit, set[str]] = {}
        self.functions = FunctionIndex(lambda: self.sources.read | self._compiling.keys())
        self._defining = cache(self._find_defining)
        self.is_own_name = cache(self._is_own_name)

    @cached_property
    def all(self) -> list[Unit]:
        view = self._view
        units = {unit.output: unit for unit in view.whole.units} if view.whole else {}
        units |= {unit.output: unit for unit in view.units}
        return analyzed(units.values())

    def _variant(self, unit: Unit, asserts: Side) -> Unit:
        return unit.recording(self._inputs).variant(unit.flags if asserts == "as built" else flags_of(unit, asserts))

    def marked(self, unit: Unit, asserts: Side) -> Marked | None:
        """Preprocesses a unit on one side. It returns None if that fails, which `failures` then explains."""
        variant = self._variant(unit, asserts)
        try:
            found = marked(self.sources, variant)
        except (CompileError, NotCheckedError) as error:
            self.failures.setdefault(unit, explain(variant, error))
            return None
        self._files[unit] = self._files.get(unit, set()) | found.files
        return found

    def own_files(self, unit: Unit, word: str) -> list[SourceFile]:
        """Returns those of the project's files that a compiled unit reads and that have this word."""
        files = (source_file(self.sources.path(name)) for name in sorted(self._files.get(unit, ())))
        return [file for file in files if word in file.identifiers]

    def _is_own_name(self, unit: Unit, name: str) -> bool:
        """Tells whether the project declares something of this name."""
        pattern = re.compile(rf"(?:\w|[^-]>|[,*&}}])[\s*&]*(?<!\w){re.escape(name)}\s*[;=,\[:{{]")
        return any(pattern.search(file.text) for file in self.own_files(unit, name))

    def _compile(self, unit: Unit, asserts: Side) -> Compiled:
        if not (text := self.marked(unit, asserts)):
            return Compiled()
        variant = self._variant(unit, asserts)
        try:
            return Compiled(
                variant.ir(text.text),
                text.asserts,
                text.conditions,
                zlib.compress(text.text.encode(errors="replace"), 1),
            )
        except (CompileError, NotCheckedError) as error:
            self.failures.setdefault(unit, explain(variant, error))
            return Compiled()

    def compiled(self, unit: Unit, asserts: Side = "on") -> Compiled:
        if (unit, asserts) not in self._compiled:
            self._compiled[unit, asserts] = self._compile(unit, asserts)
        return self._compiled[unit, asserts]

    def prepare(self, units: Iterable[Unit]) -> None:
        """Compiles those units side by side, the largest first."""
        ordered = sorted(dict.fromkeys(units), key=lambda unit: -size_of(unit.file))
        process.in_threads(self.compiled, ordered, self._view.workspace.pool.size)

    def is_prepared(self, unit: Unit) -> bool:
        return (unit, "on") in self._compiled

    def dump(self, unit: Unit, asserts: Side = "on") -> Dump:
        return self.compiled(unit, asserts).dump

    def source(self, unit: Unit) -> str:
        """Returns the preprocessed text of a unit, with asserts on."""
        return zlib.decompress(self.compiled(unit).source).decode()

    def compiling(self, path: str) -> Sequence[Unit]:
        """Returns the units that compile a source file. There are none for a header."""
        return self._compiling.get(path, [])

    def function(self, unit: Unit, symbol: str) -> Function | None:
        return self.dump(unit).function(symbol)

    def exports(self, unit: Unit, symbol: str) -> bool:
        dump = self.dump(unit)
        return symbol not in dump.statics and dump.function(symbol) is not None

    @cached_property
    def _compiling(self) -> dict[str, list[Unit]]:
        """By the path of each source file, the units that compile it or include it."""
        units: dict[str, list[Unit]] = {}
        for unit in self.all:
            included = (path for path in unit.includes if not path.endswith(_PLAIN_HEADERS))
            for path in dict.fromkeys([str(unit.file), *(path for path in included if self.sources.name(path).own)]):
                units.setdefault(path, []).append(unit)
        return units

    def _find_defining(self, owner: str, name: str) -> list[Unit]:
        written = [each for each in self.functions.named(name) if each.path in self._compiling and each.lines]
        fitting = [each for each in written if each.owner == owner] if owner else written
        if not fitting:  # inside a namespace, a definition need not name it
            fitting = [each for each in written if not each.owner and each.path in self.functions.files_with(owner)]
        return list(dict.fromkeys(unit for each in fitting for unit in self._compiling[each.path]))

    def sole_definer(self, name: str) -> Unit | None:
        """Returns the unit that defines a function, if the project has no other of this name."""
        units = self._defining("", name)
        return units[0] if len(units) == 1 == len(list(self.functions.named(name))) else None

    def candidates(self, caller: Unit, symbol: str) -> Sequence[Unit]:
        """Returns the other units that seem to define a function, or none if there are too many.

        A file that is compiled several times counts once. Of several files, the caller's own target comes first.
        """
        name = demangled(symbol)
        found = [unit for unit in self._defining(name.owner, name.name) if unit.file != caller.file]

        def nearness(unit: Unit) -> int:
            return len(set(Path(unit.output).parents) & set(Path(caller.output).parents))

        by_file = {unit.file: unit for unit in sorted(found, key=nearness)}
        if len(by_file) > _MOST_CANDIDATES:
            return []
        return list(by_file.values())
