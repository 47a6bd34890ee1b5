"""Reads stored records, and gives tools a plain path to a folder."""

from __future__ import annotations

import json
import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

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
    """Returns a path to a folder for tools that split or expand what they are given.

    It holds while this process lives.
    """
    if not re.search(unsafe, str(folder)) or sys.platform != "linux":
        return str(folder)
    return f"/proc/{os.getpid()}/fd/{_descriptor(folder, folder.stat().st_ino)}"
