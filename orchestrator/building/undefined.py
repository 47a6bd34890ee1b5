"""Traces an undefined symbol to the line that refers to it, and to the file that declares it."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator import process
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.locator import Place
from orchestrator.errors import NotCheckedError
from orchestrator.results.model import Failure
from orchestrator.sources.file import source_file
from orchestrator.sources.files import COMPILED, read_text, suffix
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.compiler import compiler_of
from orchestrator.toolchain.symbol_names import SymbolName

_OBJECTS_A_CALL = 200
_UNITS_FOR_LINES = 20
# These folders hold the headers of many libraries.
_SHARED_FOLDERS = re.compile(r"include|bits|sys|.*-linux-.*")
_DEFINITION = re.compile(r"^\w+ [BDRT] (.+)", re.MULTILINE)
_REFERENCE = re.compile(r"^ +U ([^\t\n]+)\t(.+):(\d{1,9})\b", re.MULTILINE)


@dataclass(frozen=True)
class Declaration:
    """What the source says of an undefined symbol."""

    family: str = ""
    """As in `Failure`. Empty for a symbol that stands alone."""
    own: bool = False
    needs_optimizer: bool = False
    """It is an inline function or a constant, which has no definition but the one that the optimizer folds in."""


class SymbolTracer:
    """Traces the symbols that some compilations leave undefined.

    It only adds to a finding that stands without it. So where nm fails, a symbol merely goes without its line.
    """

    def __init__(self, workspace: CellWorkspace, tree: BuildTree, units: Iterable[CompileCommand]) -> None:
        self._workspace, self._tree = workspace, tree
        self._units = {unit.output: unit for unit in units if (workspace.build / unit.output).exists()}
        self._file = cache(source_file)
        self._is_own: dict[str, bool] = {}
        self._lines: dict[str, dict[str, Place]] = {}
        self._users: dict[str, list[str]] = {}
        objects = sorted(self._units)
        for start in range(0, len(objects), _OBJECTS_A_CALL):
            listing = self._nm("--undefined-only", "--print-file-name", *objects[start : start + _OBJECTS_A_CALL])
            for output, symbol in re.findall(r"^(.+?): +U (.+)", listing, re.MULTILINE):
                self._users.setdefault(symbol, []).append(output)

    def _nm(self, *arguments: str) -> str:
        """Returns what the target's nm prints, which is nothing if it cannot be found."""
        workspace = self._workspace
        if not (unit := next(iter(self._units.values() or self._tree.units), None)):
            return ""
        try:
            argv = [compiler_of(unit, workspace.env).tool("nm"), "--demangle", *arguments]
        except NotCheckedError:
            return ""
        with workspace.pool.slots():
            return process.capture(argv, cwd=workspace.build, env=workspace.env).out

    def defining_libraries(self, symbols: Collection[str]) -> dict[str, str]:
        """Returns the target that defines each symbol, if a library of the cell does. Inline copies do not count."""
        libraries: dict[str, str] = {}
        for target in self._tree.targets:
            if target.kind in ("STATIC_LIBRARY", "SHARED_LIBRARY") and target.artifacts:
                for symbol in _DEFINITION.findall(self._nm("--defined-only", "--extern-only", target.artifacts[0])):
                    if symbol in symbols:
                        libraries.setdefault(symbol, target.name)
        return libraries

    def reference(self, symbol: str) -> Place | None:
        """Returns a line of the project's that refers to the symbol, where debug info has one."""
        for output in self._users.get(symbol, []):
            if output not in self._lines and len(self._lines) < _UNITS_FOR_LINES:
                rows = _REFERENCE.findall(self._nm("--undefined-only", "--line-numbers", output))
                self._lines[output] = {
                    name: self._workspace.locator.place(file, int(line)) for name, file, line in rows
                }
            place = self._lines.get(output, {}).get(symbol)
            if place and place.own and place.location.line:
                return place
        return None

    def _files_read(self, symbol: str) -> list[str]:
        """Lists the files read by the first unit that refers to the symbol, or by all if nm names none."""
        outputs = self._users.get(symbol, [])[:1] or list(self._units)
        paths = {path for output in outputs for path in self._tree.recorded_includes.get(output, ())}
        paths |= {str(self._units[output].file) for output in outputs}
        return sorted(paths, key=lambda path: (suffix(path) in COMPILED, path))

    def _candidates(self, name: SymbolName, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if name.may_be_in(self._file(path).text)]

    def _owns(self, path: str) -> bool:
        if path not in self._is_own:
            self._is_own[path] = self._workspace.locator.name(Path(path)).own
        return self._is_own[path]

    def declaration(self, symbol: str) -> Declaration:
        """Returns what the sources say of a symbol."""
        name, files = SymbolName.of(symbol), self._files_read(symbol)
        own = self._in_project(symbol, [path for path in files if self._owns(path)])
        # A C++ function may overload a library's, while a C name is the same thing wherever it is declared.
        if own and (name.has_signature or name.scopes):
            return own
        foreign = [path for path in files if not self._owns(path)]
        return self._in_dependency(name, foreign) or own or self._in_math_header(name, foreign) or Declaration()

    def source_with_body(self, symbol: str) -> str | None:
        """Finds a compiled file with the function's body, which a condition or the optimizer must have dropped."""
        name = SymbolName.of(symbol)
        for path in self._candidates(name, sorted(str(unit.file) for unit in self._units.values())):
            if any(mention.has_body for mention in name.mentions(self._file(path).code)):
                return self._workspace.locator.name(Path(path)).name
        return None

    def _in_project(self, symbol: str, paths: Sequence[str]) -> Declaration | None:
        name = SymbolName.of(symbol)
        declared = []
        for path in self._candidates(name, paths):
            file, code = self._workspace.locator.name(Path(path)).name, self._file(path).code
            is_header = suffix(path) not in COMPILED
            if body := name.class_body(code):
                if not name.has_signature and name.is_constant_in(body):
                    return Declaration(f"constants of {name.scopes[-1]} in {file}", own=True, needs_optimizer=True)
                return Declaration(file if is_header else f"{name.scopes[-1]} in {file}", own=True)
            mentions = name.mentions(code)
            if not name.has_signature and any(mention.is_inline for mention in mentions):
                return Declaration(f"inline functions in {file}", own=True, needs_optimizer=True)
            if mentions and (not name.scopes or re.search(rf"namespace [\w:]*\b{re.escape(name.scopes[-1])}\b", code)):
                declared.append(file if is_header else "")
        if not declared:
            return None
        source = self.source_with_body(symbol)
        return Declaration(f"dropped from {source}" if source else declared[0], own=True)

    def _in_dependency(self, name: SymbolName, paths: Sequence[str]) -> Declaration | None:
        if name.scopes:
            # A library's namespace spans its headers.
            outermost = SymbolName((), name.scopes[0], has_signature=False)
            opening = re.compile(rf"\b(?:namespace|class|struct) (?:\w+ )?{re.escape(name.scopes[0])}\b")
            if any(opening.search(self._file(path).text) for path in self._candidates(outermost, paths)):
                return Declaration(f"library {name.scopes[0]}")
            return None
        for path in self._candidates(name, paths):
            # An indented one is a member of some class.
            if any(not mention.is_indented for mention in name.mentions(self._file(path).code)):
                folder = Path(path).parent.name
                return Declaration(f"library {Path(path).name if _SHARED_FOLDERS.fullmatch(folder) else folder}")
        return None

    def _in_math_header(self, name: SymbolName, paths: Sequence[str]) -> Declaration | None:
        """Finds a function of math.h, where glibc declares `cos`, `cosf` and `cosl` with one call of a macro."""
        stems = f"{re.escape(name.name)}|{re.escape(re.sub('[fl]$', '', name.name))}"
        headers = (path for path in paths if path.endswith("mathcalls.h"))
        if any(
            re.search(rf"^__MATH\w+ \((?:[\w ]+, ?)?(?:{stems}),", read_text(path), re.MULTILINE) for path in headers
        ):
            return Declaration("library math.h")
        return None


def trace_symbols(
    workspace: CellWorkspace, tree: BuildTree, failures: Sequence[Failure], missing: Collection[str]
) -> None:
    """Gives the failure of each `missing` symbol its family, and its line where the linker gave none."""
    undefined = [failure for failure in failures if failure.symbol and failure.symbol in missing]
    if not undefined:
        return
    tracer = SymbolTracer(workspace, tree, tree.units_for({output for each in undefined for output in each.outputs}))
    for failure in undefined:
        failure.family = tracer.declaration(failure.symbol).family
        if not failure.exact and (place := tracer.reference(failure.symbol)):
            failure.location, failure.excerpt, failure.exact = place.location, place.excerpt, True
    _group_by_library(undefined, tracer.defining_libraries(missing))


def _group_by_library(undefined: Sequence[Failure], libraries: Mapping[str, str]) -> None:
    """Groups the symbols of a project's library that is not linked, with all others from their headers."""
    of_family = {each.family: libraries[each.symbol] for each in undefined if each.family and each.symbol in libraries}
    for failure in undefined:
        if library := libraries.get(failure.symbol) or of_family.get(failure.family):
            failure.family = f"target {library}"
        if failure.symbol in libraries:
            failure.details = [*failure.details, f"The target {library} defines `{failure.symbol}`."]
