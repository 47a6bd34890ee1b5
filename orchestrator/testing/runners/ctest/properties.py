"""What the properties in ctest's listing say about how a test is started."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from orchestrator.graphs import reachable
from orchestrator.testing.launches import Launch

Entry = dict[str, Any]
"""One test in ctest's JSON listing."""

_SEPARATORS = {"string": "", "path_list": ":", "cmake_list": ";"}


def properties_of(entry: Entry) -> dict[str, Any]:
    return {item["name"]: item["value"] for item in entry.get("properties", [])}


class Fixtures:
    """Which entries of a listing set up and clean up for which others. Entries go by their indexes."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        self._properties = list(map(properties_of, entries))
        self._providers: dict[tuple[str, str], list[int]] = defaultdict(list)
        for index, properties in enumerate(self._properties):
            for role in ("FIXTURES_SETUP", "FIXTURES_CLEANUP"):
                for fixture in properties.get(role, []):
                    self._providers[role, fixture].append(index)

    def of(self, index: int, role: str) -> list[int]:
        required = self._properties[index].get("FIXTURES_REQUIRED", [])
        return [provider for fixture in required for provider in self._providers[role, fixture]]

    def with_theirs(self, indexes: Iterable[int]) -> set[int]:
        return set(
            reachable(indexes, lambda index: self.of(index, "FIXTURES_SETUP") + self.of(index, "FIXTURES_CLEANUP"))
        )


def _environment(properties: Mapping[str, Any], base: Mapping[str, str]) -> dict[str, str | None]:
    own: dict[str, str | None] = {}
    for name, _, value in (entry.partition("=") for entry in properties.get("ENVIRONMENT", [])):
        own[name] = value
    before = {**base, **own}
    for name, _, change in (entry.partition("=") for entry in properties.get("ENVIRONMENT_MODIFICATION", [])):
        operation, _, value = change.partition(":")
        kind, _, side = operation.rpartition("_")
        if kind in _SEPARATORS:
            parts = [own.get(name, base.get(name)), value]
            own[name] = _SEPARATORS[kind].join(filter(None, parts if side == "append" else parts[::-1]))
        else:
            own[name] = {"set": value, "reset": before.get(name)}.get(operation)
    return own


def _alone(entry: Entry, tree: Path, base: Mapping[str, str]) -> Launch | None:
    if not entry.get("command"):
        return None
    properties = properties_of(entry)
    folder = tree / properties.get("WORKING_DIRECTORY", ".")
    return Launch(entry["command"], folder, _environment(properties, base), properties.get("TIMEOUT") or 0).unwrapped()


def launches(entries: Sequence[Entry], tree: Path, base: Mapping[str, str]) -> list[Launch | None]:
    """That of each entry. None for one that lacks a program, or whose fixtures have fixtures."""
    fixtures, alone = Fixtures(entries), [_alone(entry, tree, base) for entry in entries]

    def whole(index: int) -> Launch | None:
        setup, cleanup = fixtures.of(index, "FIXTURES_SETUP"), fixtures.of(index, "FIXTURES_CLEANUP")
        launch, needed = alone[index], [*setup, *cleanup]
        if not (launch and needed):
            return launch
        if not all(alone[each] for each in needed) or any(fixtures.of(each, "FIXTURES_SETUP") for each in setup):
            return None
        first, last = (list(filter(None, (alone[each] for each in sorted(set(role))))) for role in (setup, cleanup))
        return replace(launch, setup=first, cleanup=last)

    return list(map(whole, range(len(entries))))
