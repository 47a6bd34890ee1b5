"""The only module that deletes, renames or replaces files. It refuses every path that buildparity did not make.

A path is ours if it lies in a folder that `claim` has marked. A single file elsewhere, such as a report, is ours if it
starts as only our files of that kind do. `replace_for_user` is the one exception.
"""

from __future__ import annotations

import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator.errors import UserError

MARKER = ".made-by-buildparity"
_SIGNATURE_BYTES = 1024

Signature = re.Pattern[bytes]


class NotOursError(UserError):
    """A path that buildparity needs holds somebody else's files."""

    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was not made by buildparity. Move it away, or choose another folder.")


def is_marked(folder: Path) -> bool:
    return not folder.is_symlink() and (folder / MARKER).is_file()


def has_signature(file: Path, signature: Signature) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        start = stream.read(_SIGNATURE_BYTES)
    return not start or bool(signature.match(start))


def is_ours(path: Path, signature: Signature | None = None) -> bool:
    # Resolved, as a link in a build tree may lead into the user's folders.
    parent = path.parent.resolve()
    if path.name != ".." and any(map(is_marked, [parent, *parent.parents, path])):
        return True
    return signature is not None and has_signature(path, signature)


def require(path: Path, signature: Signature | None = None) -> None:
    """Raises `NotOursError` unless the path is free or ours."""
    if os.path.lexists(path) and not is_ours(path, signature):
        raise NotOursError(path)


def claim(folder: Path, *, adopt: bool = False) -> Path:
    """Creates and marks a folder. One that holds files is refused, unless the caller knows them to be ours."""
    folder.mkdir(parents=True, exist_ok=True)
    # In this order, because another cell may claim and fill the folder in between.
    has_entries = any(folder.iterdir())
    if not is_marked(folder):
        if folder.is_symlink() or (has_entries and not adopt):
            raise NotOursError(folder)
        (folder / MARKER).touch()
    return folder


def empty(folder: Path) -> Path:
    """Claims a folder and removes what is in it."""
    for entry in claim(folder).iterdir():
        if entry.name != MARKER:
            _remove(entry)
    return folder


def remove(path: Path, signature: Signature | None = None) -> None:
    """Removes a file, a link or a whole folder, if it is there."""
    require(path, signature)
    _remove(path)


def _remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    # Copies keep the modes of a read-only original, and tests leave such folders too.
    path.chmod(0o700)
    # The marker goes last, so that an interrupted removal can go on.
    for entry in sorted(path.iterdir(), key=lambda entry: entry.name == MARKER):
        _remove(entry)
    path.rmdir()


def rename(path: Path, target: Path) -> None:
    require(path)
    require(target)
    path.replace(target)


@contextmanager
def replacing(path: Path, signature: Signature | None = None) -> Iterator[Path]:
    """Gives the name for a new file, which then takes the path's place in one step."""
    require(path, signature)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        yield partial
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, text: str | Iterable[str], signature: Signature | None = None) -> None:
    with replacing(path, signature) as partial, partial.open("w", encoding="utf-8", errors="replace") as stream:
        stream.writelines([text] if isinstance(text, str) else text)


def create(path: Path, text: str) -> None:
    """Writes a new file, or no part of it. It fails if the file exists."""
    stream = path.open("x", encoding="utf-8")
    try:
        with stream:
            stream.write(text)
    except BaseException:
        path.unlink()
        raise


def replace_for_user(changes: Sequence[tuple[Path, bytes, bytes]]) -> None:
    """Replaces the user's files, as `fix --apply` was asked to. Each change is a path, its content and the new one.

    No file is touched before all new ones are on disk, and each is then replaced in one step.
    """
    partials = [path.with_name(f".{uuid.uuid4().hex[:8]}.partial") for path, _, _ in changes]
    try:
        for (path, _, new), partial in zip(changes, partials, strict=True):
            with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as stream:
                stream.write(new)
                stream.flush()
                os.fsync(stream.fileno())
            status = path.stat()
            with suppress(PermissionError):  # only root can give a file away
                os.chown(partial, status.st_uid, status.st_gid)
            shutil.copystat(path, partial)
            os.utime(partial)  # or no build would notice
        if changed := [path for path, old, _ in changes if path.is_symlink() or path.read_bytes() != old]:
            raise UserError(f"{changed[0]} has just changed, so no file was written.")
        for (path, _, _), partial in zip(changes, partials, strict=True):
            partial.replace(path)
    finally:
        for partial in partials:
            partial.unlink(missing_ok=True)
