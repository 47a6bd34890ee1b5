"""All that assumes ELF objects and GNU binutils: how to get at their debug info and their symbols."""

from __future__ import annotations

import mmap
from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator.errors import NotCheckedError
from orchestrator.results.model import Record
from orchestrator.sources.files import size_of
from orchestrator.toolchain.breakdowns import incomplete_output, tool_error

_FORMATS = {b"\x7fELF\x02\x01": "elf64-little", b"\x7fELF\x01\x01": "elf32-little"}
_LARGEST_SEARCHED = 1 << 24


def is_elf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def require_elf(made: Path) -> None:
    """Raises `NotCheckedError` unless a compiler has written an ELF object."""
    if not size_of(made):
        raise tool_error("the compiler", "wrote no object file")
    if not is_elf(made):
        raise NotCheckedError("the compiler does not make ELF objects", "", blocks=False)


def library_names(option: str) -> list[str]:
    """Lists the files that `-lNAME` may stand for, in the order in which a linker tries them."""
    return [option[3:]] if option.startswith("-l:") else [f"lib{option[2:]}.so", f"lib{option[2:]}.a"]


def spelled_in(path: Path, names: Iterable[str]) -> set[str]:
    """Returns the names that a binary may have as symbols or sections. It is much quicker than nm."""
    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return {name for name in names if data.find(name.encode() + b"\0") >= 0}


def symbols_command(nm: str, paths: Sequence[Path]) -> list[str]:
    """Returns the command that prints what `read_symbols` reads, for one library or for some objects.

    A shared library may be stripped of all but its dynamic symbols. nm marks no end, so it lists the files twice: only
    a whole listing has two equal halves.
    """
    alone = (
        [*(["--dynamic"] if ".so" in paths[0].suffixes else []), *_plain_format(paths[0])] if len(paths) == 1 else []
    )
    return [nm, "--portability", "--extern-only", *alone, *map(str, paths), *map(str, paths)]


def _plain_format(path: Path) -> list[str]:
    """Names the format of an ELF file that needs no plug-in. Otherwise nm loads them all, each with a whole LLVM."""
    if not 0 < size_of(path) <= _LARGEST_SEARCHED:
        return []
    data = path.read_bytes()
    name = _FORMATS.get(data[:6])
    return [f"--target={name}"] if name and b".gnu.lto_" not in data else []


class Symbols(Record):
    """The external symbols of an object or a library."""

    needed: set[str]
    defined: set[str]
    functions: set[str]
    """The defined functions, without inline ones, of which a client has its own copies."""


def read_symbols(output: str) -> Symbols:
    listing = output[: len(output) // 2]
    if not listing or output != listing + listing:
        raise incomplete_output("nm")
    rows = (line.split() for line in listing.splitlines())
    kinds = [(row[0].partition("@")[0], row[1]) for row in rows if len(row) > 1 and len(row[1]) == 1]
    return Symbols(
        needed={name for name, kind in kinds if kind == "U"},
        defined={name for name, kind in kinds if kind not in "Uwv"},
        functions={name for name, kind in kinds if kind == "T"},
    )


def program_that_needs(symbol: str) -> str:
    """Returns C or C++ text that links only if something defines the symbol."""
    return f'extern char needed __asm__("{symbol}");\nchar *volatile user = &needed;\nint main(void) {{ return 0; }}\n'
