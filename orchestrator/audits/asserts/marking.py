"""Marks every use of the C library's `assert` in a compilation, with an `assert.h` that stands in front of its own.

The header is the last of the unit's system headers, so a project's own `assert.h` still wins. Like the real one, it
looks at NDEBUG each time that it is included.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from orchestrator.digests import digest
from orchestrator.owned import write_atomically
from orchestrator.toolchain import commands
from orchestrator.toolchain.unit import Unit

_HEADER = """\
#pragma GCC system_header
#include_next <assert.h>
{first}
#if defined assert && !defined __ASSEMBLER__ && ({condition})
#ifndef NDEBUG
#ifndef BUILDPARITY_PRELUDE
#define BUILDPARITY_PRELUDE
{prelude}
#endif
#undef assert
#define assert(...) {live}
{dropped}
#endif
#endif
"""


def marking_flags(
    folder: Path, live: str, dropped: str = "", prelude: str = "", condition: str = "1", first: str = ""
) -> list[str]:
    """Writes the header below a folder, and gives the flags that go after a unit's own.

    `live` is what `assert(...)` then expands to, and may use `__VA_ARGS__`. So is `dropped` under NDEBUG; without it
    the library's definition stays. `prelude` is code that comes once, before the first live definition. Nothing is
    marked where the `#if` expression `condition` is false, and `first` comes before that, at every inclusion.

    `__LINE__` is the first line of the call with gcc, and the last with clang. `SourceAsserts.at` takes either.
    """
    otherwise = f"#else\n#undef assert\n#define assert(...) {dropped}" if dropped else ""
    text = _HEADER.format(live=live, dropped=otherwise, prelude=prelude, condition=condition, first=first)
    # Named by its text, so that no cache and no build tree can take one header for another.
    header = folder / f"assert-{digest(text, 12)}" / "assert.h"
    if not header.exists():
        write_atomically(header, text)
    return ["-isystem", str(header.parent)]


@cache
def _is_c_library(cwd: str, name: str, root: Path) -> bool:
    folder = Path(cwd, name)
    has_headers = (folder / "assert.h").is_file() and (folder / "stdlib.h").is_file()
    return has_headers and not folder.resolve().is_relative_to(root)


def with_marking(unit: Unit, marking: Sequence[str]) -> Unit:
    """Returns the unit with the `marking_flags`. They go before a flag that names the C library, as on bare metal."""
    for index, option in enumerate(unit.options):
        kind = next(filter(option[0].startswith, ("-I", "-isystem")), "")
        if kind and _is_c_library(str(unit.directory), option[-1].removeprefix(kind), unit.tools.locator.root):
            before, after = commands.words(unit.options[:index]), commands.words(unit.options[index:])
            return unit.variant([*before, kind, marking[-1], *after])
    return unit.variant([*unit.flags, *marking])
