"""Tells a file that was built for another kind of machine from one for this machine."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path

_I386, _X86_64 = b"\x03\0", b"\x3e\0"


def machine_of(path: Path) -> bytes:
    """Returns the processor that an ELF file names, or `MZ` for a Windows program. Empty for any other file."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as stream:
            header = stream.read(20)
    except (OSError, ValueError):
        return b""
    return header[18:] if header.startswith(b"\x7fELF") else b"MZ" if header.startswith(b"MZ") else b""


@cache
def _native() -> tuple[bytes, ...]:
    own = machine_of(Path(sys.executable))
    return (own, _I386) if own == _X86_64 else (own,)


def is_foreign(path: Path) -> bool:
    """Returns whether a program, a library or an object needs another machine, or an emulator."""
    return machine_of(path) not in (b"", *_native())
