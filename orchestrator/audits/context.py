"""What an audit gets to look at."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

from orchestrator import process
from orchestrator.audits.answers import NotCheckedError
from orchestrator.audits.tools import Tools
from orchestrator.building.builder import Configured, Installed
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Spec
from orchestrator.results.model import Gap
from orchestrator.sources.files import modified_at
from orchestrator.stages import Stages
from orchestrator.toolchain.commands import CompileCommand, prerequisites
from orchestrator.toolchain.modules import is_module_file

__all__ = ["AuditContext", "NotCheckedError"]

T = TypeVar("T")


def _modified(path: str | Path, if_missing: float) -> float:
    return modified_at(path) or if_missing


@dataclass(frozen=True)
class _Scan:
    """What the compiler says that a unit reads."""

    paths: list[str]
    failure: NotCheckedError | None = None


@dataclass(frozen=True)
class AuditContext:
    """What an audit gets to look at in one cell."""

    workspace: CellWorkspace
    tree: BuildTree
    spec: Spec
    cells: Sequence[Cell]
    """All cells of the matrix."""
    tools: Tools
    derive: Callable[[str, Cell, Path | None], Stages]
    """Starts a build that is no cell, as `Stages.derive` does."""
    install: Callable[[Path], Installed]
    units: Sequence[CompileCommand]
    """The compilations that this cell builds, whether or not they succeed. With `--since`, those that changed."""
    built: bool = False
    """All targets were built and linked. Never so under `check`."""
    stopped: bool = False
    """The build as a whole failed, and a finding or a gap says why."""
    changed: frozenset[str] | None = None
    """With `--since`, the absolute paths of the changed files."""
    whole: AuditContext | None = None
    """With `--since`, the context that has all of the cell's units."""
    programs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each test, the artifacts that it runs."""
    lone_programs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each test, the programs that are judged by their exit status alone."""
    configured: Configured = field(default_factory=Configured)
    own_includes: bool = True
    """False where the units' flags were changed, so that they may read files which the build's record lacks."""
    reports_compile_errors: bool = True
    """False where nobody is told of a unit that does not compile, so that it explains no missing answer."""

    @classmethod
    def of(cls, stages: Stages, units: Sequence[CompileCommand] | None = None, built: bool = False) -> AuditContext:
        """The context for what a cell's stages have left. By default it has all units that the targets need."""
        project = stages.builder.project
        return cls(
            workspace=stages.workspace,
            tree=stages.tree,
            spec=project.spec,
            cells=project.cells,
            tools=Tools(stages.workspace, project.out.remember),
            derive=stages.derive,
            install=stages.builder.install,
            units=stages.units if units is None else units,
            built=built,
            stopped=stages.built.stopped,
            programs=stages.tested.programs,
            lone_programs=stages.tested.lone_programs,
            configured=stages.configured,
        )

    def once(self, make: Callable[[AuditContext], T]) -> T:
        """What `make` gives for this context. It is made at the first call, so that several audits can share it."""
        if make not in self._made:
            self._made[make] = make(self)
        return cast(T, self._made[make])

    def forget(self) -> None:
        """Lets go of all that `once` has made."""
        self._made.clear()

    @cached_property
    def _made(self) -> dict[object, Any]:
        return {}

    def is_broken(self, unit: CompileCommand) -> bool:
        """Whether the unit does not compile as it is. A build finding then explains what audits cannot learn of it."""
        if self.built or not self.reports_compile_errors:
            return False
        if unit not in self._broken:
            mode = ["-c", "-o", os.devnull] if unit.is_nvcc else ["-fsyntax-only"]
            try:
                self._broken[unit] = not self.tools.replay(unit, unit.flags, *mode, unit.file).ok
            except NotCheckedError:
                return False  # so the caller's gap stands
        return self._broken[unit]

    @cached_property
    def _broken(self) -> dict[CompileCommand, bool]:
        return {}

    @cached_property
    def up_to_date(self) -> set[str]:
        """The objects that are newer than all that the build saw them read."""
        recorded = {unit.output: self.tree.recorded_includes.get(unit.output, []) for unit in self.units}
        times = {path: _modified(path, math.inf) for path in set().union(*recorded.values())}
        return {
            output
            for output, paths in recorded.items()
            if paths and max(times[path] for path in paths) <= _modified(self.workspace.build / output, 0)
        }

    @cached_property
    def includes(self) -> dict[str, list[str]]:
        """By `CompileCommand.output`, the absolute paths that each unit reads, its own among them.

        They come from the build's record where that is current, else from the compiler. If that cannot tell, the list
        is empty, and `unscanned` says why.
        """
        recorded = {output: self.tree.recorded_includes[output] for output in self.up_to_date}
        found = recorded | {unit.output: scan.paths for unit, scan in self._scans.items()}
        return {output: [path for path in paths if not is_module_file(path)] for output, paths in found.items()}

    def unscanned(self, check: str) -> list[Gap]:
        """The gaps of an audit that must know what each unit reads."""
        failed = {unit: scan.failure for unit, scan in self._scans.items() if scan.failure}
        for unit, failure in failed.items():
            if not self.is_broken(unit):
                reason = f"the headers of {self.workspace.locator.name(unit.file).name} could not be listed: {failure}"
                return [Gap(check=check, reason=reason, remedy=failure.remedy)]
        return []

    @cached_property
    def _scans(self) -> dict[CompileCommand, _Scan]:
        rest = [unit for unit in self.units if unit.output not in self.up_to_date]
        return dict(zip(rest, process.in_threads(self._scan, rest, self.workspace.pool.size), strict=True))

    def _scan(self, unit: CompileCommand) -> _Scan:
        try:
            step = self.tools.replay(unit, unit.flags, "-w", "-M", unit.file)
        except NotCheckedError as failure:
            return _Scan([], failure)
        # gcc prints the rule whole even after an #error.
        if paths := prerequisites(step.out, unit.directory):
            return _Scan(paths)
        if step.ok:
            return _Scan([], NotCheckedError(f"the output of {Path(unit.program).name} is missing or cut short"))
        return _Scan([], self.tools.failure(unit.program, step))
