"""Reading stored records, and locking files."""

from __future__ import annotations

import fcntl
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from orchestrator import process
from orchestrator.errors import UserError
from orchestrator.results.model import FORMAT

T = TypeVar("T", bound=BaseModel)

RECORD_SIGNATURE = re.compile(rb'\{\s*"format": ?\d')
MAX_RECORD_BYTES = 1 << 30


class DamagedRecordError(UserError):
    """A stored file that cannot be read as what it should be."""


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


@cache
def _descriptor(folder: Path, _inode: int) -> int:
    return os.open(folder, os.O_RDONLY)


def plain_path(folder: Path, unsafe: str = r"[\s:$]") -> str:
    """A path to a folder for tools that split or expand what they are given. It holds while this process lives."""
    if not re.search(unsafe, str(folder)) or sys.platform != "linux":
        return str(folder)
    return f"/proc/{os.getpid()}/fd/{_descriptor(folder, folder.stat().st_ino)}"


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


def is_locked(path: Path) -> bool:
    """Whether any thread or process holds this lock now."""
    with path.open("a", encoding="ascii") as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return False
    return True
