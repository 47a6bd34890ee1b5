"""Where `bisect --files` looks first. The report may be outdated, so this only orders a search that is confirmed."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, cached_property

from orchestrator.bisection.objects.mixer import Mixer
from orchestrator.bisection.objects.splicing import Site
from orchestrator.results.asserts import AssertRow


class Suspects:
    """Groups of files, flags and lines, likeliest first: the asserts that change state, then all that may."""

    def __init__(self, mixer: Mixer, asserts: Sequence[AssertRow]) -> None:
        self._mixer = mixer
        passing, failing = (side.workspace.cell.settings["asserts"] for side in (mixer.passing, mixer.failing))
        self._asserts = asserts if passing != failing else []

    def lines(self) -> list[set[Site]]:
        return [
            {Site(row.file, row.line) for row in self._asserts if row.effect in effects}
            for effects in (["changes-state"], ["changes-state", "unknown"])
        ]

    def flags(self) -> list[set[str]]:
        return [{"-DNDEBUG"}] if any(self.lines()) else []

    @cached_property
    def files(self) -> list[set[str]]:
        """Lists the compiled files that hold or include those lines."""
        if not any(groups := self.lines()):
            return []
        includes, name = self._mixer.failing.stages.tree.recorded_includes, cache(self._mixer.name)
        reads = {
            file: {file, *(name(path) for pair in pairs for path in includes.get(pair.failing.output, ()))}
            for file, pairs in self._mixer.files.items()
        }
        holders = ({site.file for site in group} for group in groups)
        return [{file for file in reads if not reads[file].isdisjoint(names)} for names in holders]
