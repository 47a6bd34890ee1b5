"""Keeps a build tree free of files that a new one would not have: those that tests leave, and outdated ones."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from orchestrator import owned
from orchestrator.building.tree_record import FOLDER
from orchestrator.sources.files import read_text
from orchestrator.store.stamps import stamp_of, without_change_time

_NINJAS_OWN = (".ninja_log", ".ninja_deps", ".ninja_lock")


def remove_outputs(build: Path, outputs: Iterable[str]) -> list[str]:
    """Removes files from a build tree, and returns those that were there."""
    removed = []
    for output in outputs:
        path = build / output
        if path.parent.resolve().is_relative_to(build) and (path.is_symlink() or path.is_file()):
            owned.remove(path)
            removed.append(output)
    return removed


class _Seal(BaseModel, defer_build=True):
    """The stamp of each file and folder in a build tree, as its build left them."""

    entries: dict[str, str]


def _walk(folder: Path | str, known: Collection[str] | None = None) -> Iterator[tuple[str, str]]:
    """Each entry with its stamp. With `known`, other folders are not looked into."""
    for entry in list(os.scandir(folder)):
        if entry.name == FOLDER or entry.name in _NINJAS_OWN:
            continue
        name = os.fsencode(entry.path).decode("latin-1")
        if entry.is_dir(follow_symlinks=False):
            yield name, "folder"
            if known is None or name in known:
                yield from _walk(entry.path, known)
        else:
            # A test may link to a file, which is no reason to build again.
            yield name, without_change_time(stamp_of(entry.stat(follow_symlinks=False)))


def seal(build: Path) -> None:
    """Records a tree as its build left it, so that what tests do to it can be undone."""
    owned.write_atomically(build / FOLDER / "seal.json", _Seal(entries=dict(_walk(build))).model_dump_json())


def is_sealed(build: Path) -> bool:
    return (build / FOLDER / "seal.json").exists()


def unseal(build: Path) -> None:
    owned.remove(build / FOLDER / "seal.json")


def remove_leftovers(build: Path) -> bool:
    """Removes what was added since the last build. False if any of its files was changed or removed."""
    if not is_sealed(build):
        return True
    try:
        sealed = _Seal.model_validate_json(read_text(build / FOLDER / "seal.json")).entries
    except ValidationError:
        return False
    present = dict(_walk(build, sealed))
    if not sealed.items() <= present.items():
        return False
    for name in present.keys() - sealed.keys():
        owned.remove(Path(os.fsdecode(name.encode("latin-1"))))
    unseal(build)
    return True
