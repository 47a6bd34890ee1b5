"""Lists the files that a build left in its tree, so that those which tests add can be removed again."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError

from orchestrator import owned
from orchestrator.building.tree_record import FOLDER
from orchestrator.sources.files import read_text
from orchestrator.store.stamps import stamp_of, without_change_time

_FILE = f"{FOLDER}/seal.json"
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


class _Inventory(BaseModel, defer_build=True):
    """The stamp of each file and folder in a build tree, as its build left them."""

    entries: dict[str, str]


def _walk(folder: Path | str, known: Collection[str] | None = None) -> Iterator[tuple[str, str]]:
    """Yields each entry with its stamp. With `known`, other folders are skipped."""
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


def save(build: Path) -> None:
    """Records a tree as its build left it, so that what tests do to it can be undone."""
    # ctest writes its log also when it lists tests before the build, and again when it runs them.
    entries = {name: stamp for name, stamp in _walk(build) if not name.endswith("/Testing/Temporary/LastTest.log")}
    owned.write_atomically(build / _FILE, _Inventory(entries=entries).model_dump_json())


def exists(build: Path) -> bool:
    """Returns whether the tree has an inventory, which it lacks while it is built and after an interruption."""
    return (build / _FILE).exists()


def discard(build: Path) -> None:
    owned.remove(build / _FILE)


def remove_leftovers(build: Path) -> bool:
    """Removes what was added since the last build. Returns False if one of its files was changed or removed."""
    if not exists(build):
        return True
    try:
        recorded = _Inventory.model_validate_json(read_text(build / _FILE)).entries
    except ValidationError:
        return False
    present = dict(_walk(build, recorded))
    if not recorded.items() <= present.items():
        return False
    for name in present.keys() - recorded.keys():
        owned.remove(Path(os.fsdecode(name.encode("latin-1"))))
    discard(build)
    return True
