"""Entries of the matrix with which a project may configure."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.trials import Trial, Trials


@dataclass(frozen=True)
class Remedy:
    """Some entries of the matrix that are tried together."""

    keys: dict[str, Entry] = field(default_factory=dict)
    cmake: dict[str, Entry] = field(default_factory=dict)

    @property
    def _variables(self) -> dict[str, str]:
        return {name: entry.value for name, entry in self.cmake.items()}

    @property
    def _keys(self) -> dict[str, Any]:
        return {key: entry.value for key, entry in self.keys.items()}

    def attempt(self, trials: Trials) -> Trial:
        return trials.attempt(self._variables, **self._keys)

    def first(self, trials: Trials, build_type: str, more: Mapping[str, str] | None = None) -> Trial:
        """Tries it as the project's own way to configure, which may download."""
        return trials.first(build_type, {**self._variables, **(more or {})}, **self._keys)

    def add_to(self, proposal: Proposal) -> None:
        proposal.keys |= self.keys
        proposal.cmake |= self.cmake

    def with_key(self, key: str, entry: Entry) -> Remedy:
        return replace(self, keys=self.keys | {key: entry})

    def with_variable(self, name: str, entry: Entry) -> Remedy:
        return replace(self, cmake=self.cmake | {name: entry})

    def without_variable(self, name: str) -> Remedy:
        return replace(self, cmake={other: entry for other, entry in self.cmake.items() if other != name})
