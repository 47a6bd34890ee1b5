"""Rescues the files that release 1.2 moved out of the user's checkout and into the output folder."""

from __future__ import annotations

import tempfile
from pathlib import Path

from orchestrator import owned
from orchestrator.text import some

FOLDER = "recovered"
_HIDING_PLACES = (
    "cache/hidden",
    *(
        f"{trees}/build/.buildparity-tree/written"
        for trees in ("cells/*", "cells/*/scratch/*", "bisect/cells/*", "cache/init/*")
    ),
)
_NAMED = 10


def hidden(out: Path) -> list[Path]:
    places = (place for pattern in _HIDING_PLACES for place in out.glob(pattern) if owned.is_ours(place))
    return [entry for place in places for entry in place.iterdir() if entry.name != owned.MARKER]


def recover(out: Path) -> None:
    """Moves the hidden files to a folder that nothing removes."""
    for entry in hidden(out):
        (out / FOLDER).mkdir(exist_ok=True)
        owned.rename(entry, Path(tempfile.mkdtemp(prefix="files-", dir=out / FOLDER), entry.name))


def notes(out: Path) -> list[str]:
    """Returns a note that names the recovered files, for as long as any is left."""
    files = (path for path in out.glob(f"{FOLDER}/files-*/**/*") if path.is_symlink() or not path.is_dir())
    # Each was kept below its original absolute path.
    if not (originals := sorted({str(Path("/", *path.relative_to(out).parts[2:])) for path in files})):
        return []
    return [
        f"An earlier release moved {some(originals, _NAMED)} out of your checkout. They are in {out / FOLDER}. "
        "Take back those that are yours, and then remove that folder."
    ]
