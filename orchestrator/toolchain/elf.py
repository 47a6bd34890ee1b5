"""All that assumes ELF objects and GNU binutils: how to get at their debug info and their symbols."""

from __future__ import annotations

from pathlib import Path

from orchestrator.results.model import Record
from orchestrator.sources.files import size_of

READELF = "readelf"
NM = "nm"
_FORMATS = {b"\x7fELF\x02\x01": "elf64-little", b"\x7fELF\x01\x01": "elf32-little"}
_LARGEST_SEARCHED = 1 << 24


class IncompleteListingError(Exception):
    """A tool exited with success, but did not print all that it should."""


def is_elf(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def type_info_flags(clang: bool) -> list[str]:
    """Make a compiler describe every type, also those that are unused or have their vtable elsewhere."""
    everywhere = "-fstandalone-debug" if clang else "-femit-class-debug-always"
    return ["-gdwarf-4", "-g2", "-fno-eliminate-unused-debug-types", everywhere]


def debug_info_command(path: Path) -> list[str]:
    """Prints what `dwarf.read_layouts` reads."""
    return [READELF, "--debug-dump=info,rawline", str(path)]


def symbols_command(path: Path) -> list[str]:
    """Prints what `read_symbols` reads. A shared library may be stripped of all but its dynamic symbols.

    nm marks no end, so it lists the file twice: only a whole listing has two equal halves.
    """
    dynamic = ["--dynamic"] if ".so" in path.suffixes else []
    return [NM, "--portability", "--extern-only", *dynamic, *_plain_format(path), str(path), str(path)]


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
        raise IncompleteListingError(f"the output of {NM} is missing or cut short")
    rows = (line.split() for line in listing.splitlines())
    kinds = [(row[0].partition("@")[0], row[1]) for row in rows if len(row) > 1 and len(row[1]) == 1]
    return Symbols(
        needed={name for name, kind in kinds if kind == "U"},
        defined={name for name, kind in kinds if kind not in "Uwv"},
        functions={name for name, kind in kinds if kind == "T"},
    )


def program_that_needs(symbol: str) -> str:
    """C or C++ text that links only if something defines the symbol."""
    return f'extern char needed __asm__("{symbol}");\nchar *volatile user = &needed;\nint main(void) {{ return 0; }}\n'
