"""Tells when two cells' objects must not be linked together, as the mix could fail for a reason of its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator import process
from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.audits.layout import abi_guard, dwarf
from orchestrator.audits.layout import audit as layout
from orchestrator.audits.layout.comparison import Layout
from orchestrator.audits.layout.probe import read_object, require_elf, type_info_flags
from orchestrator.bisection.objects.differences import Twin, all_differences
from orchestrator.bisection.objects.mixer import Mixer
from orchestrator.errors import NoVerdictError
from orchestrator.text import some
from orchestrator.toolchain import elf
from orchestrator.toolchain.commands import CompileCommand

_CHANGES_ABI = re.compile(
    r"-m(32|64|x32|abi|align-double|long-double.*|ms-bitfields|float-abi)|-D_(FILE_OFFSET|TIME)_BITS"
    r"|-f(short-enums|short-wchar|pack-struct|(pcc|reg)-struct-return)"
)
_CHANGES_CXX_ABI = re.compile(r"-D_GLIBCXX_(DEBUG|USE_CXX11_ABI)|-D_LIBCPP_(ABI_\w+|DEBUG)|-stdlib|-fabi-version")


def _unsound(mixer: Mixer, why: str) -> NoVerdictError:
    cells = f"{mixer.passing.workspace.cell.id} and {mixer.failing.workspace.cell.id}"
    return NoVerdictError(f"mixing objects from {cells} is unsound, so no file is blamed: {why}.")


def _subject(mixer: Mixer) -> AuditContext:
    return AuditContext.of(mixer.failing.stages, mixer.units, built=True)


def _unknown(why: object, remedy: str) -> NoVerdictError:
    return NoVerdictError(f"it is not known whether the cells' objects can be mixed, because {why}. {remedy}")


def _reasons(mixer: Mixer, notes: list[str]) -> Iterator[str]:
    workspace, other = mixer.failing.workspace, mixer.passing.workspace.cell
    differences = all_differences([twin for twins in mixer.files.values() for twin in twins])
    has_cxx = any(unit.language != "c" for unit in mixer.units)
    for name, spelled in differences.items():
        if _CHANGES_ABI.fullmatch(name) or (has_cxx and _CHANGES_CXX_ABI.fullmatch(name)):
            yield f"layouts differ between the two, as one is built {'with ' * spelled.startswith('-')}{spelled}"
    sanitizers = {workspace.cell.sanitizer, other.sanitizer}
    if len(sanitizers) > 1 and ("thread" in sanitizers or None not in sanitizers):
        yield "the thread sanitizer must see all code" if None in sanitizers else "each needs its own sanitizer runtime"

    def differs(setting: str) -> bool:
        return workspace.cell.settings.get(setting) != other.settings.get(setting)

    context = _subject(mixer)
    for switch, due, collect, differing_types in (
        ("NDEBUG", differs("asserts") or "-DNDEBUG" in differences, layout.collect, layout.differing_types),
        ("abi_checks", differs("abi_checks"), abi_guard.collect, abi_guard.differing_types),
    ):
        try:
            if due and (facts := collect(context)) and (types := differing_types(facts)):
                yield f"the layout of {some(types, 5)} changes with {switch}"
        except NotCheckedError as reason:
            if reason.blocks:
                raise _unknown(reason, reason.remedy) from None
            notes.append(f"Whether layouts follow {switch} was not checked, because {reason}")
        if due and (gaps := context.unscanned("layout")):
            raise _unknown(gaps[0].reason, gaps[0].remedy)


def check_cells(mixer: Mixer, notes: list[str]) -> None:
    if len(mixer.units) > 1 and (reason := next(_reasons(mixer, notes), None)):
        raise _unsound(mixer, reason)


def _layouts(mixer: Mixer, unit: CompileCommand) -> dict[str, Layout]:
    def read(listing: str) -> dict[str, Layout]:
        return dwarf.read_layouts(listing, lambda file: mixer.name(Path(unit.directory, file)))

    context = _subject(mixer)
    argv = [unit.compiler, *unit.flags, "-fno-lto", *type_info_flags(context, unit), "-c", str(unit.file)]
    with context.workspace.pool.slots():
        made = mixer.compile(argv, unit.directory)
    require_elf(made)
    return read_object(context, made, elf.debug_info_command, read)


def _changed_types(mixer: Mixer, twin: Twin) -> list[str]:
    if twin.failing.language not in ("c", "c++"):
        return []
    try:
        passing, failing = _layouts(mixer, twin.passing), _layouts(mixer, twin.failing)
    except NotCheckedError as reason:
        if reason.blocks:
            raise _unknown(reason, reason.remedy) from None
        return []

    def shape(found: Layout) -> object:
        # Compilers describe members in different ways, and system headers rename theirs with feature macros.
        if twin.passing.compiler != twin.failing.compiler or found.file.startswith("/"):
            return found.size
        return found.size, [(member.name, member.offset, member.width) for member in found.members], found.virtuals

    shared = (name for name in passing.keys() & failing.keys() if failing[name].file != mixer.name(twin.failing.file))
    return [name for name in shared if shape(passing[name]) != shape(failing[name])]


def check_files(mixer: Mixer, twins: Sequence[Twin]) -> None:
    """No audit knows the user's own axes, so the types that the suspects see are measured on both sides."""
    if len(twins) < len(mixer.units):
        found = process.in_threads(lambda twin: _changed_types(mixer, twin), twins, mixer.failing.workspace.pool.size)
        if types := sorted({name for names in found for name in names}):
            raise _unsound(mixer, f"the layout of {some(types, 5)} differs between the two")
