"""Shows whether a command changed anything in a checkout, outside the folders that it was given."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatchcase
from itertools import pairwise
from pathlib import Path

# The output folder, and what nox and Python leave beside a noxfile.
ALWAYS = (".buildparity", "*/.buildparity", ".nox", "__pycache__")
DECLARED = {"init": ("*matrix*.yaml", "*noxfile.py"), "workflows": (".github", "*/.github")}
IN_OUTPUT_FOLDER = ("cells", "cache", "locks", "bisect*", "report.*", "junit.xml")


def _state(folder: Path, allowed: Collection[str]) -> dict[str, object]:
    found: dict[str, object] = {}
    for parent, folders, names in os.walk(folder):
        for entry in [*folders, *names]:
            path = Path(parent, entry)
            name = str(path.relative_to(folder))
            if any(fnmatchcase(name, pattern) for pattern in allowed):
                folders[:] = [other for other in folders if other != entry]
            elif entry in names or path.is_symlink():
                status = path.lstat()
                found[name] = status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            elif not any(path.iterdir()):
                found[name] = "an empty folder"
    return found


def _given(folder: Path, args: Sequence[str]) -> Iterator[str]:
    """What these arguments let buildparity write."""
    yield from DECLARED.get(args[0], ()) if args else ()
    for option, value in pairwise(args):
        name = os.path.relpath(folder / value, folder) if "\0" not in value else ""
        if option == "--out" and name == ".":
            yield from IN_OUTPUT_FOLDER
        elif option in ("--out", "--history") or (option == "--matrix" and args[0] == "init"):
            yield name


@contextmanager
def changes_in(folder: Path, args: Sequence[object], allowed: Collection[str] = ()) -> Iterator[list[str]]:
    """Gives a list that afterwards has the files which were added, touched or removed. `allowed` has more globs."""
    allowed = [*ALWAYS, *_given(folder, list(map(str, args))), *allowed]
    before, changed = _state(folder, allowed), []
    yield changed
    changed += sorted({name for name, _ in before.items() ^ _state(folder, allowed).items()})
