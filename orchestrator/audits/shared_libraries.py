"""Does a shared library leave a symbol of the project's own undefined? It links, but no client can link or load it."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.view import CellView, Collected
from orchestrator.building.tree import Target
from orchestrator.building.undefined import SymbolTracer
from orchestrator.errors import NotCheckedError
from orchestrator.findings.completion import cause_of
from orchestrator.findings.drafts import Judgement
from orchestrator.findings.from_builds import CellFailure, drafts_of
from orchestrator.graphs import reachable
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Failure, Gap, Record
from orchestrator.toolchain import elf
from orchestrator.toolchain.breakdowns import incomplete_output
from orchestrator.toolchain.demangling import demangle
from orchestrator.toolchain.machines import is_foreign, machine_of
from orchestrator.toolchain.unit import Unit

_UNDEFINED = re.compile(r"^(?:symbol lookup error: .*: )?undefined symbol: ([^\s,]+).*\t\((.*)\)$", re.MULTILINE)
_NEEDED = re.compile(r"\(NEEDED\).*\[(.*)\]")
_RUN_PATH = re.compile(r"\((?:RUNPATH|RPATH)\).*?\[(.*)\]")
# A sanitizer's runtime is in the program, and projects often declare its functions themselves.
_OF_RUNTIME = re.compile(r"__|Annotate[A-Z]|RunningOnValgrind")
_LOADABLE = ("SHARED_LIBRARY", "MODULE_LIBRARY")


class Unresolved(Record):
    """A symbol that the project declares, that a library needs, and that nothing in the cell defines."""

    failure: Failure
    needs_optimizer: bool
    has_body: bool
    """A file that the library is made from has a definition, which the compiler left out."""


class Facts(Record):
    """What one cell's shared libraries leave undefined."""

    libraries: dict[str, list[Unresolved]]
    """By target, for each shared library that was built."""
    all_compiled: bool = True
    """Otherwise the lists lack the symbols that a missing object might define."""

    def apart_from(self, symbols: set[str]) -> Iterator[tuple[str, Unresolved]]:
        """Yields the other symbols, each with its library."""
        for library, entries in self.libraries.items():
            yield from ((library, entry) for entry in entries if entry.failure.symbol not in symbols)


def _platform(path: Path) -> bytes:
    """Returns the format, word size, byte order and machine in an ELF header."""
    with path.open("rb") as stream:
        header = stream.read(20)
    return header[:6] + header[18:]


def _unresolved(view: CellView, target: Target, library: Path) -> set[str]:
    """Returns the mangled names that the loader finds neither in the library nor in those that it depends on."""
    if not elf.is_elf(library):
        raise NotCheckedError("this machine's loader cannot read the cell's shared libraries", "", blocks=False)
    is_native = _platform(library) == _platform(Path(sys.executable))
    symbols = _unresolved_by_loader(view, library) if is_native else _unresolved_by_tools(view, target, library)
    return {symbol for symbol in symbols if not _OF_RUNTIME.match(symbol)}


def _unresolved_by_loader(view: CellView, library: Path) -> set[str]:
    step = view.tools.run(["ldd", "-r", library])
    if not step.ok:
        raise view.tools.failure("ldd", step.err)
    if not (output := step.out + step.err).endswith("\n"):
        raise incomplete_output("ldd")
    return {symbol for symbol, user in _UNDEFINED.findall(output) if user == str(library)}


def _unresolved_by_tools(view: CellView, target: Target, library: Path) -> set[str]:
    """Does the loader's work for a library of another machine, with the binutils for that machine."""
    own = {command.output for command in view.tree.units_for(target.artifacts[:1])}
    if not (unit := next((unit for unit in view.units if unit.output in own), None)):
        return set()
    loaded = reachable([library], lambda path: _dependencies(view, unit, path))
    return unit.symbols_in([library]).needed.difference(*(unit.symbols_in([path]).defined for path in loaded))


def _dependencies(view: CellView, unit: Unit, library: Path) -> Iterator[Path]:
    """Yields the libraries that one names. Each lies on its run path, in the cell, or where the compiler looks."""
    with view.tools.listing([unit.compiler.tool("readelf"), "--dynamic", "--wide", library]) as listing:
        text = listing.read()
    if "(NULL)" not in text:
        raise incomplete_output("readelf")
    folders = [each for path in _RUN_PATH.findall(text) for each in path.split(":") if each]
    built = (view.workspace.build / name for target in view.tree.targets for name in target.artifacts)
    places = [
        *(Path(each.replace("$ORIGIN", str(library.parent))) for each in folders),
        *{path.parent: None for path in built},
    ]
    for name in _NEEDED.findall(text):
        fitting = (path for place in places if machine_of(path := place / name) == machine_of(library))
        if not (found := next(fitting, None) or unit.compiler.library([name])):
            reason = f"{name}, which {library.name} needs on its machine, was not found on this one"
            raise NotCheckedError(reason, "Put it into the compiler's sysroot.", blocks=False)
        yield found


def _defined(view: CellView) -> set[str]:
    """Returns what any object of the cell defines. A program or another library may offer that to the library."""
    objects = [path for unit in view.units if (path := view.workspace.build / unit.output).exists()]
    return view.units[0].defined_in(objects) if objects else set()


def _own(view: CellView, target: Target, symbols: set[str], all_compiled: bool) -> Iterator[Unresolved]:
    if not symbols:
        return
    library = view.workspace.locator.portable(target.artifacts[0])
    finder = "the target's `nm`" if is_foreign(view.workspace.build / target.artifacts[0]) else "`ldd -r`"
    tracer = SymbolTracer(view.workspace, view.tree, view.tree.units_for(target.artifacts[:1]))
    # As the linker prints them, so that a symbol is the same finding whether or not a test links the library.
    for symbol in dict.fromkeys(map(demangle, sorted(symbols))):
        declaration = tracer.declaration(symbol)
        # The definition may be in an object that did not compile, or in the host of a module.
        may_be_elsewhere = not all_compiled or target.kind == "MODULE_LIBRARY"
        if not declaration.own or (may_be_elsewhere and not declaration.needs_optimizer):
            continue
        place = tracer.reference(symbol)
        failure = Failure(
            kind="link",
            in_build=True,
            message=f"undefined reference to `{symbol}'",
            symbol=symbol,
            family=declaration.family,
            location=place.location if place else None,
            exact=place is not None,
            excerpt=place.excerpt if place else None,
            details=[f"{library} is built, but no client can link it: {finder} finds no definition."],
            outputs=[library],
        )
        has_body = tracer.source_with_body(symbol) is not None
        yield Unresolved(failure=failure, needs_optimizer=declaration.needs_optimizer, has_body=has_body)


def _facts(view: CellView) -> Facts | None:
    build = view.workspace.build
    shared = (target for target in view.tree.targets if target.kind in _LOADABLE and target.artifacts)
    built = [target for target in shared if (build / target.artifacts[0]).exists()]
    if not built:
        return None
    unresolved = {target: _unresolved(view, target, build / target.artifacts[0]) for target in built}
    defined = _defined(view) if any(unresolved.values()) else set()
    all_compiled = view.built or all((build / unit.output).exists() for unit in view.units)
    libraries = {
        target.name: list(_own(view, target, symbols - defined, all_compiled)) for target, symbols in unresolved.items()
    }
    return Facts(libraries=libraries, all_compiled=all_compiled)


def collect(view: CellView, asserts: AssertIndex) -> Collected:
    facts = _facts(view)
    return Collected(facts.model_dump() if facts else None)


def unresolved_symbols(view: CellView) -> list[Failure]:
    """Returns all that the cell's libraries leave undefined, whether or not a host may define it."""
    facts = _facts(view) or Facts(libraries={})
    return [entry.failure for entries in facts.libraries.values() for entry in entries]


def _is_fault(entry: Unresolved, in_cells: Sequence[list[Unresolved]]) -> bool:
    """Tells whether the symbol is not one that a plug-in leaves to its host.

    `in_cells` has the library in each cell.
    """
    if entry.needs_optimizer:
        return True
    for entries in in_cells:
        others = [other for other in entries if not other.needs_optimizer]
        is_resolved = all(other.failure.symbol != entry.failure.symbol for other in others)
        # A plug-in may call its host from an assert, but it then needs the host in every cell.
        if is_resolved and (entry.has_body or not others):
            return True
    return False


def _undecided(cell: str, library: str, entry: Unresolved) -> Gap:
    return Gap(
        check="link",
        cells=[cell],
        blocks=False,
        reason=f"the library {library} leaves some of the project's symbols undefined, which a host may define",
        remedy="Make a plug-in a MODULE library. Link any other library with `-Wl,--no-undefined`.",
        causes=[cause_of("link", ("build", entry.failure.symbol))],
    )


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    cells = {cell: Facts.model_validate(stored) for cell, stored in facts.items()}
    reported = {failure.symbol for result in results for failure in result.failures if failure.in_build}
    whole = [found.libraries for found in cells.values() if found.all_compiled]
    faults, gaps = [], []
    for cell, found in cells.items():
        for name, entry in found.apart_from(reported):
            if _is_fault(entry, [other[name] for other in whole if name in other]):
                faults.append(CellFailure(cell, entry.failure))
            else:
                gaps.append(_undecided(cell, name, entry))
    return Judgement(list(drafts_of(faults, [result for result in results if result.id in cells])), gaps=gaps)
