"""What `init` has learned about a project: the input of the matrix's template."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand
from orchestrator.matrix.presets import Preset


@dataclass(frozen=True)
class Entry:
    """One entry of the matrix."""

    value: Any
    remark: str
    verified: bool = True
    """Otherwise it is written as a comment."""


@dataclass
class Proposal:
    """All entries of the matrix that `init` writes."""

    builder: str = field(default="cmake", kw_only=True)
    error: str = ""
    """Why the project does not configure."""
    keys: dict[str, Entry] = field(default_factory=dict)
    """Top-level keys with one value, such as `source` and `abi_checks`."""
    build_types: list[Entry] = field(default_factory=list)
    """From the release to the one for debugging. Empty for the default four."""
    left_out: list[Entry] = field(default_factory=list)
    """The build types and presets that are no cells, each with the reason."""
    added_types: set[str] = field(default_factory=set)
    """The build types that are made from a preset, and that the team does not have."""
    broken: list[Entry] = field(default_factory=list)
    """The presets that the project's own fault keeps from configuring. They become cells, but no trial uses them."""
    has_test_presets: bool = False
    presets: Mapping[str, Preset] = field(default_factory=dict)
    """The project's configure presets, if build types are made from them."""
    cmake: dict[str, Entry] = field(default_factory=dict)
    options: dict[str, Entry] = field(default_factory=dict)
    overrides: list[Entry] = field(default_factory=list)
    suites: list[Entry] = field(default_factory=list)
    public_headers: list[str] = field(default_factory=list)
    macros: list[Entry] = field(default_factory=list)
    reach: Entry | None = None
    remarks: list[str] = field(default_factory=list)
    """What the user should know, and no entry says."""
    written: list[str] = field(default_factory=list)
    """What configuring has written among the sources."""
    target: str = ""
    """The triple that a cross build is for."""
    compilations: int = 0
    """Those of one cell, where a trial has shown them."""

    @property
    def has_tests(self) -> bool:
        return any(suite.verified for suite in self.suites)

    def cells(self) -> Sequence[Cell]:
        """Returns a cell for each build type, from Release to Debug, with the overrides found so far."""
        keys = {"build_types": _values(self.build_types), "overrides": _values(self.overrides)}
        return expand(Spec.model_validate({key: value for key, value in keys.items() if value}), presets=self.presets)


def _values(entries: Iterable[Entry]) -> list[Any]:
    return [entry.value for entry in entries if entry.verified]
