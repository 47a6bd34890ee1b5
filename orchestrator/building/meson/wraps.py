"""Keeps Meson's handling of subprojects from leaving anything in the user's checkout.

What it unpacks there is put away with the cell, as all that a build writes among the sources is.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from orchestrator.building.meson.options import subprojects_folder
from orchestrator.digests import digest
from orchestrator.project import Project
from orchestrator.sources.listing import Listing


def _lock_file(project: Project) -> Path:
    return subprojects_folder(project.source) / ".wraplock"


def list_sources(project: Project) -> Listing:
    """Without Meson's lock, which comes and goes with other cells, and which it writes even if it downloads nothing."""
    listing, lock = project.list_files(), str(_lock_file(project))
    files = {path: stamp for path, stamp in listing.files.items() if path != lock}
    return Listing(files=files, folders=listing.folders, skipped=listing.skipped | {lock}, links=listing.links)


@contextmanager
def removing_lock(project: Project) -> Iterator[None]:
    """Removes that lock afterwards, unless it is the user's."""
    lock = _lock_file(project)
    if not lock.parent.is_dir():
        yield
        return
    # Another cell may have made it a moment ago, so the first to look leaves word.
    was_absent = project.out.cache("meson") / f"no-lock-{digest(str(lock))}"
    if not lock.exists():
        was_absent.touch()
    try:
        yield
    finally:
        if was_absent.exists():
            lock.unlink(missing_ok=True)


def download_variables(project: Project) -> dict[str, str]:
    """Lets all cells share one download, from Meson 1.3 on. A project that brings its archives keeps to those."""
    folder = subprojects_folder(project.source)
    if not any(folder.glob("*.wrap")) or any(folder.glob("packagecache/*")):
        return {}
    return {"MESON_PACKAGE_CACHE_DIR": str(project.out.cache("meson") / f"downloads{project.out.generation}")}
