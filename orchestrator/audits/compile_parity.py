"""Compiles, without linking, the files of a cell that NDEBUG can change."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from orchestrator import owned, process
from orchestrator.audits.answers import NotCheckedError
from orchestrator.audits.context import AuditContext
from orchestrator.audits.ndebug.liveness import is_standard_header
from orchestrator.building.failures import name_generator_inputs, step_failures
from orchestrator.results.model import Failure, Gap
from orchestrator.sources.files import read_text, size_of
from orchestrator.sources.lexing import logical_lines, spliced
from orchestrator.store.stamps import stamp
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.modules import has_module_directive

_FOLLOWS_NDEBUG = re.compile(r"\bNDEBUG\b|\bassert(_perror)?\b(?!\.h)")
_STANDARD_LIBRARY = re.compile(r"/include/(?:[\w-]+/)?c\+\+/")
_STANDARD_MODULES = ("std", "std.compat")
_BUILD_FIRST = "Build the tree first, or use `buildparity run`."
_CODE_GENERATION = re.compile(r"-O|-g|-flto|-D_FORTIFY_SOURCE|-Wp,-D_FORTIFY_SOURCE")


@cache
def _mentions_ndebug(path: str, _stamp: object) -> bool:
    text = read_text(path)
    return bool(_FOLLOWS_NDEBUG.search(spliced(text)) and _FOLLOWS_NDEBUG.search(logical_lines(text, strings=False)))


@cache
def _uses_modules(path: str, _stamp: object) -> bool:
    return has_module_directive(read_text(path))


def changed_by_ndebug(context: AuditContext) -> list[CompileCommand]:
    """The units that NDEBUG can change, those that import a module, and those whose headers are unknown."""
    paths = set().union(*context.includes.values())
    foreign = {path for path in paths if is_standard_header(context, path) or _STANDARD_LIBRARY.search(path)}
    following = {path for path in paths - foreign if _mentions_ndebug(path, stamp(path))}

    def may_change(unit: CompileCommand) -> bool:
        reads = context.includes[unit.output]
        return bool(not reads or unit.modules.imports or following.intersection(reads) or _lacks_map(context, unit))

    return list(filter(may_change, context.units))


def _lacks_map(context: AuditContext, unit: CompileCommand) -> bool:
    """Whether a unit uses modules, and nothing says where their interfaces are."""
    if not unit.modules.is_missing:
        return False
    return any(_uses_modules(path, stamp(path)) for path in [str(unit.file), *context.includes[unit.output]])


@dataclass(frozen=True)
class CompileOutcome:
    """What came of compiling some units."""

    failures: list[Failure] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not (self.failures or self.gaps)

    def __add__(self, other: CompileOutcome) -> CompileOutcome:
        return CompileOutcome([*self.failures, *other.failures], [*self.gaps, *other.gaps])


class _RejectedError(Exception):
    """The text is all that the compiler said."""


def _compile(context: AuditContext, unit: CompileCommand, flags: Sequence[str]) -> None:
    """Raises unless the unit compiles. Cells whose flags are the same share a success."""
    workspace = context.workspace

    def compute() -> bool:
        # A file shows that the compiler did its work. Without code, that is the list of headers.
        made = context.tools.scratch_file(".out")
        output: list[str | Path] = ["-MD", "-MF", made] if "-fsyntax-only" in flags else ["-o", made]
        step = context.tools.replay(unit, flags, *output, unit.file)
        wrote = made.exists()
        owned.remove(made)
        if not step.ok:
            raise _RejectedError(step.err)
        if not wrote:
            raise NotCheckedError(f"{Path(unit.program).name} wrote no output")
        return True

    key = ["compiles", str(workspace.root), workspace.locator.portable(" ".join([*flags, str(unit.file)]))]
    if (reads := context.includes[unit.output]) and context.own_includes and not unit.modules.imports:
        context.tools.remember(key, unit.program, reads, compute)
    else:
        compute()


def _parses(context: AuditContext, unit: CompileCommand) -> bool:
    flags = [flag for flag in unit.flags if not _CODE_GENERATION.match(flag)]
    try:
        _compile(context, unit, [*flags, "-fsyntax-only"])
    except (_RejectedError, NotCheckedError):
        return False
    return True


def _require_inputs(context: AuditContext, unit: CompileCommand) -> None:
    """Raises if the unit would fail for want of a file that only a build makes."""
    if unread := unit.unread_response_files:
        raise NotCheckedError(f"the response file {Path(unread[0]).name} cannot be read", _BUILD_FIRST)
    if _lacks_map(context, unit):
        raise NotCheckedError("the build has not yet made the map of its modules", _BUILD_FIRST)
    for name, path in unit.modules.imports.items():
        interface = unit.directory / path
        if not interface.exists():
            raise NotCheckedError(f"the interface of the module {name} has not been built", _BUILD_FIRST)
        if not (context.own_includes or name in _STANDARD_MODULES or interface.parent == context.workspace.scratch):
            reason = f"the interface of the module {name} was built with the other NDEBUG setting"
            raise NotCheckedError(reason, "Check cells of both settings, without --build-dir.")


def _outcome(context: AuditContext, unit: CompileCommand, compile_it: Callable[[], None]) -> CompileOutcome:
    try:
        _require_inputs(context, unit)
        compile_it()
    except _RejectedError as output:
        found = step_failures(context.workspace, "compile", unit.output, str(output))
        for error in found:
            error.outputs = [unit.output]
        name_generator_inputs(context.workspace, context.tree, found)
        return CompileOutcome(failures=found)
    except NotCheckedError as failure:
        reason = f"for {context.workspace.locator.name(unit.file).name}, {failure}"
        return CompileOutcome(gaps=[Gap(check="compile", reason=reason, remedy=failure.remedy)])
    return CompileOutcome()


def _check(context: AuditContext, unit: CompileCommand) -> CompileOutcome:
    def compile_it() -> None:
        # Some code compiles only with its real optimization, so that has the last word on a failure.
        # And some warnings, such as of a variable that only an assert set, come only from the optimizer.
        strict = any(flag.startswith(("-Werror", "-pedantic-errors")) for flag in unit.flags)
        if unit.is_nvcc:
            _compile(context, unit, [*unit.flags, "-c"])
        elif strict or not _parses(context, unit):
            _compile(context, unit, [*unit.flags, "-g0", "-S"])

    return _outcome(context, unit, compile_it)


def compile_interface(context: AuditContext, unit: CompileCommand, interface: Path) -> CompileOutcome:
    """Compiles the interface of a unit's module to that path."""

    def compile_it() -> None:
        step = context.tools.ask(unit.interface_command(interface), unit.directory)
        if not step.ok:
            raise _RejectedError(step.err)
        if not interface.exists():
            raise NotCheckedError(f"{Path(unit.program).name} wrote no output")

    return _outcome(context, unit, compile_it)


def compile_parity(context: AuditContext, units: Sequence[CompileCommand]) -> CompileOutcome:
    # The longest first, so that no core waits for one big file at the end.
    ordered = sorted(units, key=lambda unit: -sum(map(size_of, context.includes[unit.output])))
    found = process.in_threads(lambda unit: _check(context, unit), ordered, context.workspace.pool.size)
    return sum(found, CompileOutcome())
