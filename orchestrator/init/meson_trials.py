"""Configures a Meson project on trial, to learn what an option does."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator.building.meson import introspection
from orchestrator.building.meson.options import DeclaredOption, declared_options, subprojects_folder
from orchestrator.init import names
from orchestrator.init.base_trials import BaseTrial, BaseTrials, words_of
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand
from orchestrator.project import Project
from orchestrator.sources.files import read_text

_OFFLINE = {"wrap_mode": "nodownload"}
_WOULD_DOWNLOAD = re.compile(r"subproject downloading is disabled")


@dataclass(frozen=True)
class MesonTrial(BaseTrial):
    """One `meson setup`."""

    declared: Mapping[str, DeclaredOption]

    @cached_property
    def values(self) -> dict[str, str]:
        """Returns the values of the project's own options or, if setup failed and saved none, those it started with."""
        defaults = {name: option.default for name, option in self.declared.items()}
        known = self.workspace.cell.options if self.error else self.tree.variables
        return {name: option.spelled(known.get(name, defaults[name])) for name, option in self.declared.items()}

    @cached_property
    def switches(self) -> dict[str, bool]:
        """Returns the options that are either on or off. A feature that is left to `auto` counts as off."""
        options = (each for each in self.declared.values() if each.switched(True) and each.switched(False))
        return {each.name: self.values[each.name] == each.switched(True) for each in options}

    @property
    def downloads(self) -> set[str]:
        return {"a subproject"} if _WOULD_DOWNLOAD.search(read_text(self.workspace.logs / "configure.log")) else set()

    @cached_property
    def tests(self) -> int:
        return 0 if self.error else len(introspection.entries(self.workspace.build, "tests"))


class MesonTrials(BaseTrials[MesonTrial]):
    """The trials of a Meson project."""

    section = "options"

    def __init__(
        self, project: Project, folder: Path, variables: Mapping[str, str], announce: Callable[[str], None]
    ) -> None:
        super().__init__(project, folder, variables, announce)
        self.declared = declared_options(project.source)
        self._options = dict(variables)
        self._is_offline = any(subprojects_folder(project.source).glob("*.wrap"))
        self.adopted = self.attempt()
        if self.adopted.downloads:
            self._is_offline, self._done = False, {}
            self.adopted = self.attempt()

    def attempt(self, variables: Mapping[str, str] | None = None, build_type: str = "", **keys: Any) -> MesonTrial:
        options, build_type = self._options | dict(variables or {}), build_type or "Release"
        settings = {"options": (_OFFLINE if self._is_offline else {}) | options, "build_types": [build_type]}
        spec = Spec.model_validate(keys | settings)
        if (key := spec.model_dump_json()) not in self._done:
            project = replace(self.project, spec=spec, cells=expand(spec))
            self._announce(" ".join([build_type, *words_of(spec.model_copy(update={"options": options}))]))
            self._done[key] = MesonTrial(*self._configured(project, project.cells[0]), self.declared)
        return self._done[key]

    def adopt(self, variables: Mapping[str, str]) -> None:
        self.adopted = self.attempt(variables)
        self._options |= variables

    def value_for(self, name: str, wanted: bool) -> str:
        return self.declared[name].spelled(names.value_for(name, wanted))
