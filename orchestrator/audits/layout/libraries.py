"""The libraries that a cell links and does not compile, and the side of NDEBUG on which each was built."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from orchestrator.audits.layout.comparison import Change, short_name
from orchestrator.audits.layout.outline import Signature, arity
from orchestrator.audits.view import CellView
from orchestrator.results.model import Record
from orchestrator.sources.files import size_of
from orchestrator.store.cache import Inputs
from orchestrator.toolchain import dwarf, elf
from orchestrator.toolchain.demangling import demangle, demangled
from orchestrator.toolchain.layouts import Layout
from orchestrator.toolchain.objects import is_binary
from orchestrator.toolchain.unit import Unit

Side = Literal["on", "off"]

_ASSERT_HANDLERS = ("__assert_fail", "__assert_func", "__assert2", "__assert")
_MEMBER = re.compile(r"^.*:\n", re.MULTILINE)
_LARGEST_WITH_DEBUG_INFO = 16 << 20
"""readelf prints about twenty times as much."""
_ONLY: dict[Side, str] = {"on": "only with asserts", "off": "only with NDEBUG"}


class Library(Record):
    """A prebuilt library, as far as one of its types is concerned."""

    name: str
    identity: str
    """Tells two builds of one name apart."""
    side: Side | None = None
    """The value of `asserts` with which it is shown to be built."""
    evidence: str = ""
    """What shows that. Without a side, what merely hints at one."""
    is_certain: bool = True
    """The evidence is about the type itself. A call of `assert` is not, as a file may set NDEBUG for itself."""


def _has_signature(symbol: str, signatures: Collection[Signature]) -> bool:
    name = demangled(symbol).name
    if name == symbol:
        return any(name == declared for declared, _ in signatures)
    parameters = re.search(rf"\b{re.escape(name)}(?:\[abi:\w+\])*\((.*)\)", demangle(symbol))
    return bool(parameters and (name, arity(parameters[1])) in signatures)


def _fits(record: tuple[int, frozenset[str]], layout: Layout) -> bool:
    return record[0] == layout.size and record[1] <= {member.name for member in layout.members}


class Libraries:
    """The prebuilt libraries of one cell. `unit` gives the tools for their target."""

    def __init__(self, view: CellView, unit: Unit) -> None:
        self._view, self._unit = view, unit

    def _found_by_compiler(self, option: str) -> Path | None:
        for name in elf.library_names(option):
            step = self._view.tools.run([self._unit.program, f"-print-file-name={name}"])
            if (path := Path(step.out.strip())).is_absolute():
                return path
        return None

    @cached_property
    def paths(self) -> list[Path]:
        tree = self._view.tree
        made = [*(name for target in tree.targets for name in target.artifacts), *(unit.output for unit in tree.units)]
        own = {(tree.build / name).resolve() for name in made}
        named = (self._found_by_compiler(name) if name[0] == "-" else Path(name) for name in tree.linked_libraries)
        return [path for path in named if path and is_binary(path) and path.resolve() not in own]

    def _defined(self, library: Path, words: Collection[str]) -> list[str]:
        """Lists the symbols that a library defines, and that hold one of these words."""

        def compute(inputs: Inputs) -> list[str]:
            inputs.add_stamps([library.resolve()])
            defined = self._unit.symbols_in([library]).defined
            return sorted(symbol for symbol in defined if any(word in symbol for word in words))

        key = ["defined in", str(library.resolve()), sorted(words)]
        return self._view.tools.store.get(key, list[str], compute) if words else []

    def defining(self, symbols: Collection[str]) -> tuple[Path, str] | None:
        """Returns the first of the symbols that a library defines, with that library."""
        for symbol in symbols:
            for library in self.paths:
                if elf.spelled_in(library, [symbol]) and symbol in self._defined(library, [symbol]):
                    return library, symbol
        return None

    def _by_debug_info(self, library: Path, change: Change) -> Iterator[tuple[Side, str]]:
        if size_of(library) > _LARGEST_WITH_DEBUG_INFO or not elf.spelled_in(library, [".debug_info"]):
            return
        name = change.on.name.rpartition("::")[2]

        def compute(inputs: Inputs) -> set[tuple[int, frozenset[str]]]:
            inputs.add_stamps([library.resolve()])
            command = dwarf.records_command(self._unit.compiler.tool("readelf"), library)
            with self._view.tools.listing(command) as listing:
                return dwarf.read_records(listing, name)

        key = ["records in", str(library.resolve()), name]
        for record in self._view.tools.store.get(key, set[tuple[int, frozenset[str]]], compute):
            if (fits_on := _fits(record, change.on)) != _fits(record, change.off):
                yield "on" if fits_on else "off", "its debug info has that side's layout"

    def _one_sided(self, library: Path, change: Change, signatures: Collection[Signature]) -> list[str]:
        """Lists the library's symbols for these functions of the type's header, the type's own members first."""
        scope = tuple(re.sub(r"<.*", "", change.on.name).split("::"))
        symbols = self._defined(library, {name for name, _ in signatures})
        near = [symbol for symbol in symbols if demangled(symbol).scopes in (scope, scope[:-1], ())]
        found = [symbol for symbol in near if _has_signature(symbol, signatures)]
        return sorted(found, key=lambda symbol: demangled(symbol).scopes != scope)

    def _needed_beside(self, library: Path, symbol: str) -> set[str]:
        """Returns what the object that defines a symbol needs. A shared library does not keep its objects apart."""
        if ".so" in library.suffixes:
            return set()
        with self._view.tools.listing(elf.symbols_command(self._unit.compiler.tool("nm"), [library])) as listing:
            output = listing.read()
        elf.read_symbols(output)  # it refuses a listing that was cut short
        members = (elf.read_symbols(text * 2) for text in _MEMBER.split(output) if symbol in text)
        return next((member.needed for member in members if symbol in member.defined), set())

    def describe(
        self, library: Path, needed: str, change: Change, one_sided: Mapping[str, Collection[Signature]]
    ) -> Library:
        """Finds out on which side a library has the type.

        `needed` is one of its symbols for the type, and `one_sided` has the functions of each side alone.
        """
        by_function: dict[Side, str] = {}
        hints = []
        for side, other in zip(_ONLY, reversed(_ONLY), strict=True):
            for symbol in self._one_sided(library, change, one_sided[side])[:1]:
                text = f"it defines `{demangle(symbol)}`, which the header declares {_ONLY[side]}"
                # A library may define a free function in every build, so that all clients link.
                if demangled(symbol).owner == short_name(change.on.name) or one_sided[other]:
                    by_function[side] = text
                else:
                    hints.append(text)
        name, identity = library.name, f"{library.name} {size_of(library)}"
        for shown in (dict(self._by_debug_info(library, change)), by_function):
            if len(shown) == 1:
                side, evidence = shown.popitem()
                return Library(name=name, identity=identity, side=side, evidence=evidence)
        handlers = elf.spelled_in(library, _ASSERT_HANDLERS)
        called = sorted(handlers & self._unit.symbols_in([library]).needed) if handlers else []
        # An assert may be in any code that the library has taken in.
        if called and called[0] in self._needed_beside(library, needed):
            evidence = f"it calls `{called[0]}` in the object that defines `{demangle(needed)}`"
            return Library(name=name, identity=identity, side="on", evidence=evidence, is_certain=False)
        hints += [f"it calls `{each}`, though that may be in code that it has taken in" for each in called]
        hints.append("it has no `assert`, as is usual with NDEBUG")
        return Library(name=name, identity=identity, evidence=hints[0])
