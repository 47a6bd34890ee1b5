"""Tells when two cells' objects must not be linked together, as the mix could fail for a reason of its own."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.layout import abi_guard, audit
from orchestrator.audits.view import BuildView, Collected, view_of
from orchestrator.bisection.objects.differences import CommandPair, all_differences
from orchestrator.bisection.objects.mixer import Mixer
from orchestrator.errors import CompileError, NotCheckedError, NoVerdictError
from orchestrator.text import some
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.layouts import Layout
from orchestrator.toolchain.unit import Unit

_CHANGES_ABI = re.compile(
    r"-m(32|64|x32|abi|align-double|long-double.*|ms-bitfields|float-abi)|-D_(FILE_OFFSET|TIME)_BITS"
    r"|-f(short-enums|short-wchar|pack-struct|(pcc|reg)-struct-return)"
)
_CHANGES_CXX_ABI = re.compile(r"-D_GLIBCXX_(DEBUG|USE_CXX11_ABI)|-D_LIBCPP_(ABI_\w+|DEBUG)|-stdlib|-fabi-version")


def _unsound(mixer: Mixer, why: str) -> NoVerdictError:
    cells = f"{mixer.passing.workspace.cell.id} and {mixer.failing.workspace.cell.id}"
    return NoVerdictError(f"mixing objects from {cells} is unsound, so no file is blamed: {why}.")


def _view(mixer: Mixer) -> BuildView:
    return view_of(mixer.failing.stages, mixer.units, built=True)


def _unknown(why: object, remedy: str) -> NoVerdictError:
    return NoVerdictError(f"it is not known whether the cells' objects can be mixed, because {why}. {remedy}")


def _check_flags(mixer: Mixer, differences: Mapping[str, str]) -> None:
    has_cxx = any(unit.language != "c" for unit in mixer.units)
    for name, spelled in differences.items():
        if _CHANGES_ABI.fullmatch(name) or (has_cxx and _CHANGES_CXX_ABI.fullmatch(name)):
            how = f"with {spelled}" if spelled.startswith("-") else spelled
            raise _unsound(mixer, f"layouts differ between the two, as one is built {how}")


def _check_sanitizers(mixer: Mixer) -> None:
    sanitizers = {mixer.failing.workspace.cell.sanitizer, mixer.passing.workspace.cell.sanitizer}
    if sanitizers == {"thread", None}:
        raise _unsound(mixer, "the thread sanitizer must see all code")
    if len(sanitizers) > 1 and None not in sanitizers:
        raise _unsound(mixer, "each needs its own sanitizer runtime")


def _check_layouts(
    mixer: Mixer,
    switch: str,
    collect: Callable[[BuildView, AssertIndex], Collected],
    differing_types: Callable[[Any], Sequence[str]],
    notes: list[str],
) -> None:
    """Asks the audit of a switch in which the cells differ whether any type follows it."""
    view = _view(mixer)
    try:
        if (facts := collect(view, AssertIndex(view)).facts) and (types := differing_types(facts)):
            raise _unsound(mixer, f"the layout of {some(types, 5)} changes with {switch}")
    except NotCheckedError as reason:
        if reason.blocks:
            raise _unknown(reason, reason.remedy) from None
        notes.append(f"Whether layouts follow {switch} was not checked, because {reason}")
    if gaps := view.unscanned("layout"):
        raise _unknown(gaps[0].reason, gaps[0].remedy)


def check_cells(mixer: Mixer, notes: list[str]) -> None:
    """Raises `NoVerdictError` where the two cells' settings make their objects unfit for each other."""
    if len(mixer.units) <= 1:
        return
    differences = all_differences([pair for pairs in mixer.files.values() for pair in pairs])
    _check_flags(mixer, differences)
    _check_sanitizers(mixer)
    passing, failing = mixer.passing.workspace.cell.settings, mixer.failing.workspace.cell.settings
    if passing.get("asserts") != failing.get("asserts") or "-DNDEBUG" in differences:
        _check_layouts(mixer, "NDEBUG", audit.collect, audit.differing_types, notes)
    if passing.get("abi_checks") != failing.get("abi_checks"):
        _check_layouts(mixer, "abi_checks", abi_guard.collect, abi_guard.differing_types, notes)


def _layouts(mixer: Mixer, command: CompileCommand) -> dict[str, Layout]:
    try:
        return Unit.of(command, _view(mixer).tools).layouts(lambda path: mixer.name(Path(path)))
    except CompileError as error:
        raise _unknown(f"a file does not compile alone: {error}", "") from None


def _changed_types(mixer: Mixer, pair: CommandPair) -> list[str]:
    if pair.failing.language not in ("c", "c++"):
        return []
    try:
        passing, failing = _layouts(mixer, pair.passing), _layouts(mixer, pair.failing)
    except NotCheckedError as reason:
        if reason.blocks:
            raise _unknown(reason, reason.remedy) from None
        return []

    def shape(found: Layout) -> object:
        # Compilers describe members in different ways, and system headers rename theirs with feature macros.
        if pair.passing.program != pair.failing.program or found.file.startswith("/"):
            return found.size
        return found.size, [(member.name, member.offset, member.width) for member in found.members], found.virtuals

    shared = (name for name in passing.keys() & failing.keys() if failing[name].file != mixer.name(pair.failing.file))
    return [name for name in shared if shape(passing[name]) != shape(failing[name])]


def check_files(mixer: Mixer, pairs: Sequence[CommandPair]) -> None:
    """Measures the types that the suspects see on both sides, as no audit knows the user's own axes."""
    if len(pairs) < len(mixer.units):
        found = process.in_threads(lambda pair: _changed_types(mixer, pair), pairs, mixer.failing.workspace.pool.size)
        if types := sorted({name for names in found for name in names}):
            raise _unsound(mixer, f"the layout of {some(types, 5)} differs between the two")
