"""What an audit gets to look at."""

from __future__ import annotations

import math
import os
import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.audits.answers import NotCheckedError, first_error_line, has_error
from orchestrator.building.builder import Configured, Installed
from orchestrator.building.failures import breakdown
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Spec
from orchestrator.results.model import Gap
from orchestrator.sources.files import content_digest, stamp
from orchestrator.stages import Stages
from orchestrator.toolchain import commands
from orchestrator.toolchain.commands import CompileCommand

__all__ = ["AuditContext", "NotCheckedError"]

# Read by compilers, and so part of any remembered answer.
_COMPILER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")


@dataclass(frozen=True)
class _Scan:
    """What the compiler says that a unit reads."""

    paths: list[str]
    failure: NotCheckedError | None = None


@dataclass(frozen=True)
class AuditContext:
    """What an audit gets to look at in one cell, and the tools that it may ask."""

    workspace: CellWorkspace
    tree: BuildTree
    spec: Spec
    cells: Sequence[Cell]
    """All cells of the matrix."""
    cache: Callable[[object, Callable[[], Any]], Any]
    """Gives the JSON value for a key, and computes it only once. `remember` makes the key."""
    derive: Callable[[str, Cell, Path | None], Stages]
    """Starts a build that is no cell, as `Stages.derive` does."""
    install: Callable[[Path], Installed]
    units: Sequence[CompileCommand]
    """The compilations that this cell builds, whether or not they succeed. With `--since`, those that changed."""
    built: bool = False
    """All targets were built and linked. Never so under `check`."""
    changed: frozenset[str] | None = None
    """With `--since`, the absolute paths of the changed files."""
    programs: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For each test, the artifacts that it runs."""
    configured: Configured = field(default_factory=Configured)
    own_includes: bool = True
    """False where the units' flags were changed, so that they may read files which ninja's record lacks."""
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
            cache=project.out.remember,
            derive=stages.derive,
            install=stages.builder.install,
            units=stages.units if units is None else units,
            built=built,
            programs=stages.tested.programs,
            configured=stages.configured,
        )

    def ask(self, argv: process.Argv, cwd: Path | None = None) -> process.Step:
        """Runs a compiler or another tool in a job slot. A step that it returns succeeded, or printed an error."""
        timeout = self.workspace.timeouts.build
        with self.workspace.pool.slots():
            step = process.capture(argv, cwd=cwd or self.workspace.scratch, env=self.workspace.env, timeout=timeout)
        if reason := breakdown(argv[0], step):
            raise NotCheckedError(reason)
        if not step.ok and not has_error(step.err):
            raise self.failure(argv[0], step)
        return step

    def failure(self, program: str | Path, step: process.Step) -> NotCheckedError:
        return NotCheckedError(f"{Path(program).name} failed: {self.first_error(step.err)}")

    def first_error(self, output: str) -> str:
        scratch = str(self.workspace.scratch)
        line = re.sub(rf"{re.escape(scratch)}/\S*?[:(][\d:)]* ", "", first_error_line(output))
        return self.workspace.locator.portable(line.replace(scratch, "{scratch}"))[:300]

    def scratch_file(self, suffix: str) -> Path:
        return self.workspace.scratch / f"{uuid.uuid4().hex}{suffix}"

    def is_broken(self, unit: CompileCommand) -> bool:
        """Whether the unit does not compile as it is. A build finding then explains what audits cannot learn of it."""
        if self.built or not self.reports_compile_errors:
            return False
        if unit not in self._broken:
            mode = ["-c", "-o", os.devnull] if unit.is_nvcc else ["-fsyntax-only"]
            try:
                self._broken[unit] = not self.ask([unit.compiler, *unit.flags, *mode, unit.file], unit.directory).ok
            except NotCheckedError:
                return False  # so the caller's gap stands
        return self._broken[unit]

    @cached_property
    def _broken(self) -> dict[CompileCommand, bool]:
        return {}

    def remember(self, key: object, program: str, reads: Iterable[str | Path], compute: Callable[[], Any]) -> Any:
        """A JSON value that is computed once, across cells and runs, while the program and the files stay the same.

        Make `key` and the value portable, so that other cells can match. Hold no job slot around this call.
        Nothing is remembered if `compute` raises, which it must do for anything but a whole answer.
        """
        files = sorted((str(path).replace(str(self.workspace.build), ""), self._digest(str(path))) for path in reads)
        env = [self.workspace.env.get(name) for name in _COMPILER_VARIABLES]
        return self.cache([key, commands.identity(program, self.workspace.env), env, files], compute)

    @cached_property
    def _digests(self) -> dict[str, str]:
        return {}

    def _digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = str(stamp(path)) if path.startswith("/usr/") else content_digest(path)
        return self._digests[path]

    @cached_property
    def up_to_date(self) -> set[str]:
        """The objects that are newer than all that ninja saw them read."""
        recorded = {unit.output: self.tree.recorded_includes.get(unit.output, []) for unit in self.units}
        times = {path: (stamp(path) or (math.inf,))[0] for path in set().union(*recorded.values())}
        return {
            output
            for output, paths in recorded.items()
            if paths and max(map(times.__getitem__, paths)) <= (stamp(self.workspace.build / output) or (0,))[0]
        }

    @cached_property
    def includes(self) -> dict[str, list[str]]:
        """By `CompileCommand.output`, the absolute paths that each unit reads, its own among them.

        They come from ninja's record where that is current, else from the compiler. Where that cannot tell, the list
        is empty, and `unscanned` says why.
        """
        recorded = {output: self.tree.recorded_includes[output] for output in self.up_to_date}
        return recorded | {unit.output: scan.paths for unit, scan in self._scans.items()}

    def unscanned(self, check: str) -> list[Gap]:
        """The gaps of an audit that must know what each unit reads."""
        failed = {unit: scan.failure for unit, scan in self._scans.items() if scan.failure}
        for unit, failure in failed.items():
            if not self.is_broken(unit):
                reason = f"the headers of {self.workspace.locator.name(unit.file)[0]} could not be listed: {failure}"
                return [Gap(check=check, reason=reason, remedy=failure.remedy)]
        return []

    @cached_property
    def _scans(self) -> dict[CompileCommand, _Scan]:
        rest = [unit for unit in self.units if unit.output not in self.up_to_date]
        return dict(zip(rest, process.in_threads(self._scan, rest, self.workspace.pool.size), strict=True))

    def _scan(self, unit: CompileCommand) -> _Scan:
        try:
            step = self.ask([unit.compiler, *unit.flags, "-w", "-M", unit.file], unit.directory)
        except NotCheckedError as failure:
            return _Scan([], failure)
        # A rule is one logical line, so its newline marks the end. gcc prints it whole even after an #error.
        rule = step.out.replace("\\\n", " ")
        names = re.findall(r"(?:\\.|\S)+", rule.partition(": ")[2])
        if names and rule.endswith("\n"):
            plain = (re.sub(r"\\([ #])", r"\1", name).replace("$$", "$") for name in names)
            return _Scan([os.path.normpath(unit.directory / name) for name in plain])
        if step.ok:
            return _Scan([], NotCheckedError(f"the output of {Path(unit.compiler).name} is missing or cut short"))
        return _Scan([], self.failure(unit.compiler, step))
