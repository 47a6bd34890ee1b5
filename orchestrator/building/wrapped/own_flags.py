"""Tells the project's general level and NDEBUG setting, which a cell replaces, from those of single files."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.building.wrapped.calls import Call, has_main
from orchestrator.matrix.cells import Cell
from orchestrator.sources.files import read_text


class OwnFlags(BaseModel, defer_build=True):
    """How the wrapper departs from its default, which is to keep only a `-UNDEBUG` and an added `-O0`."""

    kept: list[str] = Field([])
    """Each is a flag, a space, and the source that keeps it."""
    undebug_is_general: bool = False
    added_o0_is_general: bool = False


def _levels(call: Call) -> list[str]:
    return [flag for flag in call.own_flags if flag.startswith("-O")]


def _adds_o0(call: Call) -> bool:
    """Returns whether a call overrides an optimization level, as `CFLAGS += -O0` does."""
    return _levels(call)[-1:] == ["-O0"] and len(set(_levels(call))) > 1


def _ndebug(call: Call) -> str:
    return next((flag for flag in reversed(call.own_flags) if flag.endswith("NDEBUG")), "")


def _other_flags(call: Call) -> list[str]:
    return [flag for flag in call.unit(call.sources[0], "").flags if not flag.startswith("-O") and "NDEBUG" not in flag]


def _adds_ndebug(call: Call, usual: Call) -> bool:
    """Returns whether a call is the usual one plus -DNDEBUG. To keep that flag wrongly would hide a file's asserts."""
    is_added = _ndebug(call) == "-DNDEBUG" != _ndebug(usual)
    return is_added and _levels(call) == _levels(usual) and _other_flags(call) == _other_flags(usual)


def _exceptions(calls: Sequence[Call], library: Sequence[Call], has_asserts: bool) -> Iterator[tuple[str, Call]]:
    """Yields the flags by which a call differs from the usual one of its folder. Libraries decide what is usual."""
    voters = library or calls
    counts = Counter(call.own_flags for call in voters)
    usual = min(voters, key=lambda call: (-counts[call.own_flags], len(call.own_flags), _levels(call) == ["-O0"]))
    for call in calls:
        # Another level in place of the usual one may as well be the general one, and to keep that would hide faults.
        *before, level = _levels(call) or [""]
        is_rare = counts[call.own_flags] < counts[usual.own_flags]
        is_raised = is_rare and bool(before) and before == _levels(usual) and level != before[-1]
        is_fragile = level == "-O0" and _levels(usual)[-1:] != ["-O0"] and call in library
        if is_raised or is_fragile:
            yield level, call
        if has_asserts and library and _adds_ndebug(call, usual):
            yield "-DNDEBUG", call


def _kept_flags(compilations: Sequence[Call], library: Sequence[Call], has_asserts: bool) -> list[str]:
    """Lists the entries of `OwnFlags.kept`. `library` has those of the compilations that make no program."""
    by_folder: dict[Path, tuple[list[Call], list[Call]]] = defaultdict(lambda: ([], []))
    for index, group in enumerate((compilations, library)):
        for call in group:
            by_folder[call.directory][index].append(call)
    kept = {
        f"{flag} {call.directory}/{call.source_word}"
        for groups in by_folder.values()
        for flag, call in _exceptions(*groups, has_asserts)
        if not (flag == "-O0" and _adds_o0(call))
    }
    return sorted(kept)


def infer(calls: Sequence[Call], cell: Cell) -> OwnFlags:
    """Infers from the calls of a whole build which of the project's flags the wrapper must keep."""
    compilations = [call for call in calls if call.source_word]
    is_o0_general = 2 * sum(map(_adds_o0, compilations)) > len(compilations)
    if len({call.own_flags for call in compilations}) == 1 and _ndebug(compilations[0]) != "-UNDEBUG":
        return OwnFlags(added_o0_is_general=is_o0_general)
    library = [call for call in compilations if not any(map(has_main, call.sources))]
    has_asserts = cell.settings["asserts"] == "on"
    is_general = bool(library) and all(_ndebug(call) == "-UNDEBUG" for call in compilations)
    return OwnFlags(
        kept=_kept_flags(compilations, library, has_asserts),
        undebug_is_general=is_general and not has_asserts,
        added_o0_is_general=is_o0_general,
    )


def load(cell_folder: Path) -> OwnFlags:
    """Returns what the cell's last build inferred, which saves the next one a second pass."""
    try:
        return OwnFlags.model_validate_json(read_text(cell_folder / "own-flags.json"))
    except ValidationError:
        return OwnFlags()


def save(cell_folder: Path, flags: OwnFlags) -> None:
    owned.write_atomically(cell_folder / "own-flags.json", flags.model_dump_json())
