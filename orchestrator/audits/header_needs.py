"""Finds the symbols that a client with the opposite NDEBUG gets from the public headers, and the cell's libraries lack.

The text of the headers and the libraries' symbols give the names that may be missing, and most projects have none.
Only then are the headers compiled as a client would, and the library's files on the other side.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cached_property

from pydantic import Field

from orchestrator.audits.client_probe import ClientNeeds, client_needs
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout.audit import NDEBUG
from orchestrator.audits.layout.declarations import statements
from orchestrator.audits.layout.lookup import Function, is_for_inside
from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.audits.layout.outline import Body, arity, bodies, entity, outline
from orchestrator.audits.layout.probe import BothSides, Probe
from orchestrator.audits.view import CellView
from orchestrator.digests import digest
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.graphs import reachable
from orchestrator.results.model import Excerpt, Gap, Location, MutableRecord, Record
from orchestrator.sources.file import DEFINITION, WORD, SourceFile, source_file
from orchestrator.sources.files import COMPILED, read_text, suffix
from orchestrator.sources.functions import find_functions
from orchestrator.sources.lexing import line_at
from orchestrator.text import some
from orchestrator.toolchain.commands import defines_ndebug
from orchestrator.toolchain.demangling import demangle, demangled
from orchestrator.toolchain.unit import Unit

MOST_COMPILED = 24
_MOST_INCLUDERS = 3
_MOST_NAMED = 3
_MAY_FOLLOW_NDEBUG = re.compile(r"debug|assert|check", re.IGNORECASE)
_VARIABLE = re.compile(r"[\w*&] ?(?:\w+::)*\b(\w+) ?(?:\[.*|@ ?)?$", re.MULTILINE)
_NEEDS_NO_DEFINITION = re.compile(r"= ?(?:0|default|delete)$")


class Need(Record):
    """A symbol that a client with the opposite NDEBUG needs, and that the cell's libraries do not define."""

    symbol: str
    """As a linker prints it."""
    location: Location
    excerpt: Excerpt | None
    follows_ndebug: bool
    """A file of the library defines it once NDEBUG is flipped. Otherwise only another cell can show whose it is."""

    @property
    def mark(self) -> str:
        return _mark(self.symbol)


class HeaderFacts(Record):
    """How one cell's libraries meet the needs of its public headers."""

    needs: list[Need] = Field([])
    defined: list[str] = Field([])
    """The `mark` of each symbol that the libraries define, and that code in the headers may use."""


def _mark(symbol: str) -> str:
    return digest(symbol, 12)


def _name(symbol: str) -> str:
    return demangled(symbol).name.rpartition("::")[2].lstrip("~")


def _qualified(owner: str, name: str) -> str:
    """Stands for the symbol of a function that nothing in the cell calls or defines."""
    return f"{owner}::{name}" if owner else name


def _may_be_named(symbol: str, names: Collection[str]) -> bool:
    """Tells whether a symbol has one of the names in it. It is much quicker than the demangler."""
    lengths = re.finditer(r"(?=([1-9]\d*))", symbol) if symbol.startswith("_Z") else ()
    return symbol in names or any(symbol[at.end(1) : at.end(1) + int(at[1])] in names for at in lengths)


def _is_one_of(symbol: str, functions: Collection[tuple[str, str] | Function]) -> bool:
    """Tells whether a symbol has the owner and the name of one of them, and its number of parameters if given."""
    if not symbol.startswith("_Z"):
        return any(each[1] == symbol for each in functions)
    key = demangled(symbol).owner, _name(symbol)
    parameters = re.search(r"\((.*)\)", demangle(symbol))
    return key in functions or bool(parameters and (*key, arity(parameters[1])) in functions)


class _Interface(MutableRecord):
    """The functions and variables that some headers seem to declare without a body, and to use."""

    used: dict[str, set[str]] = {}
    """By header."""
    with_body: set[str] = set()
    """Those of them whose name also has a body in a header."""
    stubs: dict[str, set[str]] = {}
    """By header, those of them that it may define itself on one side, so that a client calls them on both."""


def _may_be_stubs(file: SourceFile) -> set[str]:
    """Returns the names to which a header may give a body or a macro on one side only."""
    return {name for name, may_follow in _conditional_functions(file) if may_follow} | {m.name for m in file.macros}


def _read_interface(texts: dict[str, str], offering: Collection[str]) -> _Interface:
    """`offering` has the headers whose functions a client calls itself."""
    stubs: dict[str, set[str]] = {}
    declared: set[str] = set()
    used: dict[str, set[str]] = {}
    functions: list[tuple[str, Body]] = []
    for header, text in texts.items():
        found = outline(text)
        bare = (each for each in found.entities if not each.statement.has_body)
        names = {each.name for each in bare if not _NEEDS_NO_DEFINITION.search(each.statement.plain)}
        declared |= names
        stubs[header] = names & _may_be_stubs(SourceFile(text)) if header in offering else set()
        functions += [(header, body) for body in bodies(found.statements)]
        code = [macro.body for macro in SourceFile(text).macros]
        code += [each.text for each in found.statements if each.end == ";" and not entity(each)]
        code += [each.statement.text.partition("=")[2] for each in found.entities]
        used[header] = set(WORD.findall(" ".join(code)))
    calls: dict[str, set[str]] = {}
    for _, body in functions:
        calls.setdefault(body.name, set()).update(WORD.findall(body.code))
    entries = {body.name for _, body in functions if not body.is_private}.union(*used.values())
    # No client compiles a private function that only the library's own files call.
    reached = reachable(entries, lambda name: calls.get(name, ()))
    for header, body in functions:
        if body.name in reached:
            used[header].update(WORD.findall(body.code))
    used = {header: names & declared | stubs[header] for header, names in used.items()}
    return _Interface(used=used, with_body=declared & calls.keys(), stubs=stubs)


def _defined_in(file: SourceFile) -> list[str]:
    heads = (each.plain.partition("=")[0] for each in statements(file.code_outside_directives))
    return [function.name.lstrip("~") for function in file.functions] + _VARIABLE.findall("\n".join(heads))


def _conditional_functions(file: SourceFile) -> Iterator[tuple[str, bool]]:
    """Yields the functions that a file defines under a condition, each with whether that may follow NDEBUG."""
    conditions: list[str] = []
    code: dict[bool, list[str]] = {True: [], False: []}
    for directive in file.directives:
        if directive.keyword.startswith("if"):
            conditions.append(directive.argument)
        elif directive.keyword.startswith("elif") and conditions:
            conditions[-1] += directive.argument
        elif directive.keyword == "endif":
            del conditions[-1:]
        if conditions:
            code[bool(_MAY_FOLLOW_NDEBUG.search(" ".join(conditions)))].append(directive.code)
    for may_follow, parts in code.items():
        yield from ((each.name.lstrip("~"), may_follow) for each in find_functions("", SourceFile("".join(parts)).code))


def _line_of_use(file: SourceFile, name: str) -> int | None:
    """Returns the first line in a function or a macro that names something, or else any line that does."""
    lines = [line_at(file.code, found.start()) for found in re.finditer(rf"\b{re.escape(name)}\b", file.code)]
    spans = [function.lines for function in file.functions if function.name != name]
    macros = DEFINITION.finditer(file.code)
    spans += [range(line_at(file.code, each.start()), line_at(file.code, each.end()) + 1) for each in macros]
    return next((line for line in lines if any(line in span for span in spans)), lines[-1] if lines else None)


class _Search:
    """One search of a cell whose libraries are built."""

    def __init__(self, view: CellView, own: str) -> None:
        self._view, self._headers = view, Headers(view)
        self._sides = BothSides(self._headers, NDEBUG)
        self._own, self._other = own, "off" if own == "on" else "on"
        objects = view.tree.library_objects
        units = [unit for unit in view.units if unit.output in objects]
        on_own_side = {unit.file for unit in units if self._is_on_own_side(unit)}
        # A second build of a file on the other side, as for the tests, is not what the cell gives to its clients.
        self._copies = {unit for unit in units if unit.file in on_own_side and not self._is_on_own_side(unit)}
        self._units = [unit for unit in units if unit not in self._copies]
        self.unchecked: list[NotCheckedError] = []

    def _is_on_own_side(self, unit: Unit) -> bool:
        return defines_ndebug(unit.flags) == (self._own == "off")

    @cached_property
    def _interface(self) -> _Interface:
        headers = self._headers
        paths = headers.with_includes(filter(headers.is_public, headers.project_headers))
        public = map(headers.name, filter(headers.is_public, paths))
        offering = sorted(name for name in public if not is_for_inside(name.split("/")[:-1]))

        def compute() -> _Interface:
            return _read_interface({headers.name(path): read_text(path) for path in sorted(paths)}, offering)

        return self._view.tools.about_files(["interface", offering], paths, _Interface, compute)

    @cached_property
    def _used(self) -> set[str]:
        return set().union(*self._interface.used.values())

    @cached_property
    def _stubs(self) -> set[str]:
        return set().union(*self._interface.stubs.values())

    @cached_property
    def _defined(self) -> set[str]:
        """The libraries' symbols for the names that the headers use."""
        paths = (self._view.workspace.build / name for each in self._view.tree.libraries for name in each.artifacts[:1])
        listings = (self._units[0].symbols_in([path]).defined for path in paths if path.exists())
        near = {symbol for symbols in listings for symbol in symbols if _may_be_named(symbol, self._used)}
        found = {symbol for symbol in near if _name(symbol) in self._used}
        if in_copies := found and found & self._in_objects(self._copies):
            found -= in_copies - self._in_objects(self._units)
        return found

    def _in_objects(self, units: Iterable[Unit]) -> set[str]:
        paths = [path for unit in units if (path := self._view.workspace.build / unit.output).exists()]
        return self._units[0].defined_in(paths) if paths else set()

    @cached_property
    def _lacking(self) -> set[str]:
        """The names that the headers use, and that no symbol of the libraries has."""
        return self._used - set(map(_name, self._defined))

    @cached_property
    def _sources(self) -> dict[str, Unit]:
        """The libraries' source files, also those that another includes, each with its unit."""
        read = {unit: self._view.includes[unit.output] or [str(unit.file)] for unit in self._units}
        return {path: unit for unit, paths in read.items() for path in paths if suffix(path) in COMPILED}

    def _in_any_source(self, names: set[str]) -> set[str]:
        """Returns the names that some source file seems to define, even one that this cell does not compile."""
        listed = (self._headers.path(name) for name in self._view.workspace.files if suffix(name) in COMPILED)
        paths = {*self._sources, *listed} if names else set()
        files = (source_file(path) for path in paths if mentions(read_text(path), names))
        return names & {name for file in files for name in _defined_in(file)}

    def _suspects(self) -> set[str]:
        sources = self._sources

        def compute() -> set[tuple[str, bool]]:
            return {each for path in sources for each in _conditional_functions(source_file(path))}

        conditional = self._view.tools.about_files("conditional functions", sources, set[tuple[str, bool]], compute)
        # A name that a symbol or a body has may still lack one of its overloads, or its body on the other side.
        doubtful = {name for name, may_follow in conditional if may_follow or name in self._lacking}
        with_body = self._interface.with_body - self._stubs
        return self._in_any_source(self._lacking - with_body) | (doubtful & self._used)

    def _few(self, paths: list[str]) -> list[str]:
        if beyond := [self._headers.name(path) for path in paths[MOST_COMPILED:]]:
            reason = f"too many files name functions that the library may lack: {some(beyond, _MOST_NAMED)}"
            self.unchecked.append(NotCheckedError(reason, "", blocks=False))
        return paths[:MOST_COMPILED]

    def _defined_by(self, unit: Unit, side: str) -> set[str]:
        return self._sides.cached(
            ["defined", side], Probe(unit), set[str], lambda unit_on: unit_on(side, [])[0].symbols("-O0").defined
        )

    def _only_on_other_side(self, names: Collection[str]) -> set[str]:
        """Returns the symbols with these names that the library's files define once NDEBUG is flipped."""
        naming = [path for path in sorted(self._sources) if mentions(read_text(path), names)]

        def is_unlikely(path: str) -> bool:
            return all(name not in names for name, _ in _conditional_functions(source_file(path)))

        found = set()
        for unit in {self._sources[path] for path in self._few(sorted(naming, key=is_unlikely))}:
            # A file that does not compile on the other side is a finding of a cell that is on that side.
            with suppress(CompileError):
                added = self._defined_by(unit, self._other) - self._defined
                if added := {symbol for symbol in added if _may_be_named(symbol, names) and _name(symbol) in names}:
                    found |= added - self._defined_by(unit, self._own)
        return found

    def _probes(self, header: str) -> Iterator[Probe]:
        """Yields the header alone, and then public ones that include it. A client's flags suit best."""
        headers = self._headers
        includers = sorted(filter(headers.is_public, headers.with_includers({header}) - {header}), key=len)
        for path in [*filter(headers.is_public, [header]), *includers[:_MOST_INCLUDERS]]:
            nearest = headers.unit_for(path)
            readers = [unit for unit, read in headers.read_by.items() if path in read]
            if self._copies:  # they and their clients may have other switches too
                readers = list(filter(self._is_on_own_side, readers))
            readers.sort(key=lambda unit: (unit in self._units, unit in self._units and unit != nearest))
            yield Probe(next((unit for unit in readers if unit.language == nearest.language), nearest), path)

    def _client(self, header: str, names: Collection[str]) -> tuple[Probe, ClientNeeds]:
        errors = []
        for probe in self._probes(header):
            try:
                return probe, client_needs(self._sides, probe, self._other, header, names)
            except CompileError as error:
                errors.append(error)
        raise errors[0] if errors else CompileError("no public header includes it", "")

    def _has_no_overload(self, header: str, symbol: str) -> bool:
        """Tells whether a template that has the symbol's name must mean the symbol. If not, that is a gap."""
        if not any(_is_one_of(each, [(demangled(symbol).owner, _name(symbol))]) for each in self._defined):
            return True
        reason = f"{self._headers.name(header)} may need `{demangle(symbol)}`, or else one of its overloads"
        self.unchecked.append(NotCheckedError(reason, "Define it in every build, or give it a name of its own."))
        return False

    def _needs_of(self, header: str, names: set[str]) -> Iterator[tuple[str, bool]]:
        """Yields the missing symbols that a header needs, each with `follows_ndebug`."""
        try:
            probe, client = self._client(header, names)
        except CompileError as error:
            if symbols := sorted(map(demangle, self._only_on_other_side(names))):
                reason = f"{self._headers.name(header)} may need `{symbols[0]}`, and does not compile alone: {error}"
                remedy = "Include what it needs, or leave it out of `audits.public_headers`."
                self.unchecked.append(NotCheckedError(reason, remedy))
            return
        missing = {
            each for each in client.symbols - self._defined if _may_be_named(each, names) and _name(each) in names
        }
        stubs = names & self._interface.stubs[self._headers.name(header)]
        if not (missing or stubs or any(owner is not None for _, _, owner in client.named)):
            return
        try:
            matched = client_needs(self._sides, probe, self._own, header, names)
        except CompileError:
            matched = ClientNeeds()
        on_both_sides = {(scope, name) for scope, name, _ in matched.named}
        named = {
            (by, name) for scope, name, by in client.named if by is not None and (scope, name) not in on_both_sides
        }
        offered = {each for each in client.stubbed_in(matched) if each[1] in stubs}
        flipped = self._only_on_other_side({each[1] for each in named | offered}.union(map(_name, missing)))
        for symbol in flipped:
            is_called = symbol in missing or _is_one_of(symbol, offered)
            if is_called or (_is_one_of(symbol, named) and self._has_no_overload(header, symbol)):
                yield symbol, True
        # The file that defines these may be compiled in other cells only.
        known = {*flipped, *missing, *self._defined}
        unknown = (each[:2] for each in offered if not any(_is_one_of(symbol, [each[:2]]) for symbol in known))
        yield from ((_qualified(*each), False) for each in unknown)
        # What a client on the library's own side needs as well is not decided by its NDEBUG.
        yield from ((symbol, False) for symbol in missing - flipped - matched.symbols)

    def _needs(self, suspects: set[str]) -> Iterable[Need]:
        using = {self._headers.path(name): used & suspects for name, used in self._interface.used.items()}
        needs: dict[str, Need] = {}
        for header in self._few(sorted(path for path, names in using.items() if names)):
            for symbol, follows in sorted(self._needs_of(header, using[header])):
                place = self._view.workspace.locator.place(header, _line_of_use(source_file(header), _name(symbol)))
                text = demangle(symbol)
                needs.setdefault(
                    text, Need(symbol=text, location=place.location, excerpt=place.excerpt, follows_ndebug=follows)
                )
        return needs.values()

    def run(self) -> HeaderFacts | None:
        if not (self._units and self._used):
            return None
        stubbed = (
            _qualified(demangled(each).owner, _name(each)) for each in self._defined if _name(each) in self._stubs
        )
        marks = sorted(map(_mark, {*map(demangle, self._defined), *stubbed}))
        return HeaderFacts(needs=list(self._needs(self._suspects())), defined=marks)


def header_needs(view: CellView, own: str) -> tuple[HeaderFacts | None, list[Gap]]:
    """Returns the facts of a cell whose `asserts` is `own`, or None if no header may need a library, and the gaps."""
    search, facts = _Search(view, own), None
    try:
        facts = search.run()
    except NotCheckedError as error:
        search.unchecked.append(error)
    gaps = list({str(error): Gap.of("consumer", error) for error in search.unchecked}.values())
    for gap in gaps:
        # Without `public_headers`, all that it can hide is a warning.
        gap.blocks &= view.spec.audits.public_headers is not None
    return facts, gaps
