"""A way into a tree's tests that leaves out chosen discoveries, as one that fails keeps ctest from listing any test.

ctest starts in a folder of ours. The file there wraps `include` and `discover_tests`, and goes on to the real tree.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from orchestrator import owned
from orchestrator.sources.files import read_text


def _quoted(value: object) -> str:
    return f"[=======[{value}]=======]"


class DiscoveryFilter:
    """A folder from which ctest reads a tree without some discoveries, numbered in the order that it meets them."""

    def __init__(self, folder: Path, tree: Path, missing_programs: Sequence[Path]) -> None:
        self.folder, self._tree, self._missing = folder, tree, missing_programs
        self._trace = folder / "trace.txt"

    def write(self, skipped: Iterable[int]) -> None:
        values = {
            "TREE": self._tree,
            "TRACE": self._trace,
            "MISSING": ";".join(map(str, self._missing)),
            "SKIPPED": ";".join(map(str, skipped)),
        }
        text = "".join(f"set(BUILDPARITY_{name} {_quoted(value)})\n" for name, value in values.items())
        text += Path(__file__).with_name("discovery_filter.cmake").read_text(encoding="utf-8")
        self.folder.mkdir(parents=True, exist_ok=True)
        owned.remove(self._trace)
        custom = f"include({_quoted(self._tree / 'CTestCustom.cmake')} OPTIONAL)\n"
        for name, content in {"CTestTestfile.cmake": text, "CTestCustom.cmake": custom}.items():
            (self.folder / name).write_text(content, encoding="utf-8", errors="surrogateescape")

    def _events(self) -> list[list[str]]:
        return [line.split(" ", 2) for line in read_text(self._trace).split("\n") if line.count(" ") >= 2]

    def failed(self) -> int | None:
        """The discovery that the last listing began and did not finish."""
        events = self._events()
        return int(events[-1][1]) if events and events[-1][0] == "begun" else None

    def skipped(self) -> dict[int, list[str]]:
        """The arguments of each discovery that the last listing left out."""
        return {int(number): words.split(";") for event, number, words in self._events() if event == "skipped"}
