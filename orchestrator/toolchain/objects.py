"""Reads from objects, libraries and programs which source files they were compiled from."""

from __future__ import annotations

import mmap
import os
import struct
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_ELF, _ARCHIVE = b"\x7fELF", b"!<arch>\n"
_MEMBER_HEADER = 60
_SYMBOL_TABLE, _FILE_SYMBOL = 2, 4


class _Layout(NamedTuple):
    """The fields that are needed of ELF's structures, for one word size."""

    header: str
    """The machine, and the section table's offset, entry size and length."""
    section: str
    """The type, offset, size, string table and number of local symbols."""
    symbol: str
    """The name's offset, and the type."""


_LAYOUTS = {1: _Layout("18xH12xI10xHH", "4xI8xIIII", "I8xB3x"), 2: _Layout("18xH20xQ10xHH", "4xI16xQQII", "IB19x")}


class Origin(NamedTuple):
    """A source file's name without its folder, and the machine that it was compiled for."""

    name: str
    machine: int


def _start_of(path: Path) -> bytes:
    with suppress(OSError), path.open("rb") as stream:
        return stream.read(20)
    return b""


def is_binary(path: Path) -> bool:
    """Tells whether a file is ELF or a static library."""
    return _start_of(path).startswith((_ELF, _ARCHIVE))


def _field(path: Path, offset: int) -> int | None:
    start = _start_of(path)
    if len(start) < 20 or not start.startswith(_ELF):
        return None
    return int.from_bytes(start[offset : offset + 2], "little" if start[5] == 1 else "big")


def is_linked(path: Path) -> bool:
    """Tells whether a file is a program or a shared library."""
    return _field(path, 16) in (2, 3)


def machine_of(path: Path) -> int | None:
    return _field(path, 18)


def _of_elf(data: mmap.mmap, start: int) -> Iterator[Origin]:
    layout, order = _LAYOUTS[data[start + 4]], "<" if data[start + 5] == 1 else ">"
    machine, table, entry_size, entries = struct.unpack_from(order + layout.header, data, start)
    offsets = (start + table + index * entry_size for index in range(entries))
    sections = [struct.unpack_from(order + layout.section, data, offset) for offset in offsets]
    for kind, offset, _, strings, local_symbols in sections:
        if kind == _SYMBOL_TABLE:
            symbols = data[start + offset : start + offset + local_symbols * struct.calcsize(order + layout.symbol)]
            for name, symbol_type in struct.iter_unpack(order + layout.symbol, symbols):
                if symbol_type == _FILE_SYMBOL:
                    at = start + sections[strings][1] + name
                    yield Origin(os.fsdecode(data[at : data.find(b"\0", at)]).rpartition("/")[2], machine)


def _elf_starts(data: mmap.mmap) -> Iterator[int]:
    if data[: len(_ELF)] == _ELF:
        yield 0
        return
    position = len(_ARCHIVE)
    while (start := position + _MEMBER_HEADER) < len(data):
        if data[start : start + len(_ELF)] == _ELF:
            yield start
        size = abs(int(data[position + 48 : position + 58]))
        position = start + size + size % 2


def origins(path: Path) -> set[Origin]:
    """Returns the source files of a binary, or none if it is stripped, damaged or no binary."""
    found: set[Origin] = set()
    if is_binary(path):
        damaged = suppress(OSError, ValueError, LookupError, OverflowError, struct.error)
        with damaged, path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for start in _elf_starts(data):
                found.update(_of_elf(data, start))
    return found
