"""Writing, reading, locking and removing files without losing anything."""

from __future__ import annotations

import fcntl
import json
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from orchestrator import process
from orchestrator.errors import UserError
from orchestrator.results.model import FORMAT

T = TypeVar("T", bound=BaseModel)

MARKER = ".made-by-buildparity"
MAX_RECORD_BYTES = 1 << 30


class DamagedRecordError(UserError):
    """A stored file that cannot be read as what it should be."""


def write_atomically(path: Path, text: str | Iterable[str]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="replace") as stream:
            stream.writelines([text] if isinstance(text, str) else text)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_record(path: Path, model: type[T]) -> T:
    try:
        if path.stat().st_size > MAX_RECORD_BYTES:
            raise DamagedRecordError(f"{path}: larger than the limit of 1 GiB")
        data = json.loads(path.read_bytes())
    except (OSError, ValueError, RecursionError) as error:
        raise DamagedRecordError(f"{path}: cannot be read: {error}") from None
    version = data.get("format") if isinstance(data, dict) else None
    if not isinstance(version, int):
        raise DamagedRecordError(f"{path}: not written by buildparity, as it has no `format`")
    if version > FORMAT:
        raise UserError(f"{path}: has format {version}, and this release reads up to {FORMAT}. Upgrade buildparity.")
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise DamagedRecordError(f"{path}: damaged at `{'.'.join(map(str, first['loc']))}`: {first['msg']}") from None


def is_ours(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / MARKER).is_file()


def claim(folder: Path) -> Path:
    """Creates a folder that buildparity may later remove. It refuses one that holds somebody else's files."""
    folder.mkdir(parents=True, exist_ok=True)
    # In this order, because another cell may claim and fill the folder in between.
    has_entries = any(folder.iterdir())
    if not is_ours(folder):
        if folder.is_symlink() or has_entries:
            raise UserError(f"{folder} was not made by buildparity. Move it away, or choose another --out.")
        (folder / MARKER).touch()
    return folder


def empty(folder: Path) -> Path:
    """Claims a folder and removes what is in it. The marker stays, so an interrupted removal can go on."""
    for entry in claim(folder).iterdir():
        if entry.name != MARKER:
            remove_entry(entry)
    return folder


def remove_entry(path: Path) -> None:
    """Removes a file, a link or a whole folder, if it is there."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Copies keep the modes of a read-only original, and tests leave such folders too.
    path.chmod(0o700)
    for entry in path.iterdir():
        remove_entry(entry)
    path.rmdir()


@cache
def plain_path(folder: Path) -> str:
    """A path to a folder for tools that split or expand what they are given. It holds while this process lives."""
    if not re.search(r"[\s:$]", str(folder)) or sys.platform != "linux":
        return str(folder)
    return f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_RDONLY)}"


def remove(folder: Path) -> bool:
    """Removes a folder if buildparity made it."""
    if not is_ours(folder):
        return False
    shutil.rmtree(empty(folder))
    return True


@contextmanager
def locked(path: Path, waiting: Callable[[str], None] | None = None, shared: bool = False) -> Iterator[None]:
    """Excludes other threads and processes. If it has to wait, it first tells `waiting` the holder's process id."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+", encoding="ascii") as lock:
        untold = waiting
        while True:
            process.check_interrupt()
            with suppress(BlockingIOError):
                fcntl.flock(lock, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                break
            if untold and (holder := path.read_text(encoding="ascii")):
                untold(holder)
                untold = None
            time.sleep(0.01)
        if waiting:  # nobody asks about the other locks, and ext4 flushes a file that is written again
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
        yield
