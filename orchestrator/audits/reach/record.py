"""The file in which a reach build's programs record the asserts that they evaluate, and the code that writes it."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from pathlib import Path

from orchestrator import owned
from orchestrator.audits.asserts.marking import marking_flags
from orchestrator.digests import digest
from orchestrator.errors import NotCheckedError
from orchestrator.owned import write_atomically
from orchestrator.toolchain.shadows import c_string

PROBE = "BUILDPARITY_REACH"
"""A macro that takes the expression as a string, and records its own place."""

# An entry has at least 11 bytes, so the text fills up before the slots do.
_SLOTS = 1 << 21
_TEXT_BYTES = 1 << 24
_HEAD = struct.Struct("=III")
_TEXT_OFFSET = _HEAD.size + 8 * _SLOTS
_ENTRY = re.compile(rb"\n([0-9a-f]{8})([^\n\0]+)\n")
# As the C library's, but for the probe. It comes first, since the condition itself may crash.
_ASSERT = (
    f"({PROBE}(#__VA_ARGS__), BUILDPARITY_HOLDS(__VA_ARGS__) ? (void)0"
    " : __assert_fail(#__VA_ARGS__, __FILE__, __LINE__, __extension__ __PRETTY_FUNCTION__))"
)
_HOLDS = """\
#ifdef __cplusplus
#define BUILDPARITY_HOLDS(...) static_cast<bool>(__VA_ARGS__)
#else
#define BUILDPARITY_HOLDS(...) (__VA_ARGS__)
#endif"""


@dataclass(frozen=True)
class ReachRecord:
    """One build's record."""

    path: Path
    headers: Path
    """A folder that lasts as long as the build tree."""

    def include_line(self) -> str:
        """Returns the directive that defines `PROBE`."""
        settings = {"RECORD": c_string(self.path), "SLOTS": f"{_SLOTS}u", "TEXT_BYTES": f"{_TEXT_BYTES}u"}
        text = "".join(f"#define BUILDPARITY_{name} {value}\n" for name, value in settings.items())
        text += Path(__file__).with_name("reach_probe.h").read_text(encoding="utf-8")
        header = self.headers / f"probe-{digest(text, 12)}.h"
        if not header.exists():
            write_atomically(header, text)
        return f'#include "{header}"'

    def flags(self) -> list[str]:
        """Returns the compiler's flags that put a probe into each live `assert`."""
        first = self.include_line()
        return marking_flags(self.headers, _ASSERT, prelude=_HOLDS, condition="BUILDPARITY_CAN_PROBE", first=first)

    def reset(self) -> None:
        """Forgets all, such as what the build's own programs have evaluated."""
        owned.remove(self.path)
        with self.path.open("wb") as stream:
            stream.truncate(_TEXT_OFFSET + _TEXT_BYTES)
        # A test may run as another user.
        self.path.chmod(0o666)

    def read(self) -> set[tuple[str, int]]:
        """Returns the values of `__FILE__` and `__LINE__` at each probe that ran."""
        try:
            with self.path.open("rb") as stream:
                is_used, is_full, length = _HEAD.unpack(stream.read(_HEAD.size))
                stream.seek(_TEXT_OFFSET)
                text = stream.read(min(length, _TEXT_BYTES))
        except (OSError, struct.error):
            raise NotCheckedError("the record of the asserts that ran was removed or damaged", "Run again.") from None
        if is_full:
            raise NotCheckedError("more asserts ran than the record can hold", "")
        if not is_used:
            remedy = "The tests must run on this machine, and be able to write below the output folder."
            raise NotCheckedError("no test ran a program of the reach build that has asserts", remedy)
        return {(file.decode(errors="replace"), int(line, 16)) for line, file in _ENTRY.findall(text)}
