"""Builds a pip, Make or Autotools project on trial, as only a build shows its compile commands."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.init import names
from orchestrator.init.base_trials import BaseTrial, BaseTrials, described
from orchestrator.init.proposal import Proposal
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand
from orchestrator.project import Project
from orchestrator.stages import Plan

_TIMEOUTS = {"configure": 600, "build": 900, "test": 120}


@dataclass(frozen=True)
class WrappedTrial(BaseTrial):
    """One build, in a copy of the sources."""

    @cached_property
    def switches(self) -> dict[str, bool]:
        return {}

    @property
    def downloads(self) -> set[str]:
        return set()


class WrappedTrials(BaseTrials[WrappedTrial]):
    """The trials of a project that its own scripts build."""

    section = "cmake"
    # The scripts never learn the build type, and this one compiles fastest.
    type_with_asserts = "Debug"
    builds_every_trial = True

    def __init__(self, project: Project, folder: Path, proposal: Proposal, announce: Callable[[str], None]) -> None:
        self._variables = {name: entry.value for name, entry in proposal.cmake.items() if entry.verified}
        super().__init__(project, folder, self._variables, announce)
        self._settings = {key: entry.value for key, entry in proposal.keys.items() if key in ("builder", "pip")}
        suites = [entry.value for entry in proposal.suites if entry.value["runner"] == "command"]
        self._settings["tests"] = [with_build_arguments(suite) for suite in suites]
        self.adopted = self.attempt(build_type=self.type_with_asserts)

    def attempt(self, variables: Mapping[str, str] | None = None, build_type: str = "", **keys: Any) -> WrappedTrial:
        build_type = build_type or "Release"
        own = {"cmake": self._variables | dict(variables or {}), "build_types": [build_type], "timeouts": _TIMEOUTS}
        spec = Spec.model_validate(self._settings | keys | own)
        if (key := spec.model_dump_json()) not in self._done:
            project = replace(self.project, spec=spec, cells=expand(spec))
            self._announce(f"a build of {described(project.cells[0])}")
            stages, error = self._configured(project, project.cells[0])
            stages.run(Plan("headers"))
            # Where a library is all headers, only its tests compile anything.
            if not error and stages.built.ok and not stages.units and spec.tests:
                stages.test(follow_up=False)
            self._done[key] = WrappedTrial(stages, error)
        return self._done[key]

    def build(self, trial: WrappedTrial, plan: Plan) -> None:
        """Does nothing, as each trial is built already."""

    def value_for(self, name: str, wanted: bool) -> str:
        return names.value_for(name, wanted)


def with_build_arguments(suite: Mapping[str, Any]) -> dict[str, Any]:
    """Returns a suite that runs make with the variables that the build had."""
    return {**suite, "args": [*suite["args"], "{build_args}"]}
