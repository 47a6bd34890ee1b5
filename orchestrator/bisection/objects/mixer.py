"""Links and tests objects from two cells together, in one cell's tree."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from orchestrator import owned, process
from orchestrator.bisection.objects.differences import CommandPair
from orchestrator.bisection.trial import Trial, Verdict
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest
from orchestrator.errors import NoVerdictError
from orchestrator.stages import Plan, Stages
from orchestrator.store.stamps import content_hash
from orchestrator.toolchain.breakdowns import breakdown
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.tools import has_error

Objects = Mapping[str, Path]
"""By the name of an object in the tree, the file to take for it."""


class DoesNotCompileError(NoVerdictError):
    """A mix of two cells' flags or lines that the compiler rejects."""


@dataclass(frozen=True)
class Side:
    """A cell, built as far as the test needs."""

    stages: Stages
    targets: Sequence[str]

    @property
    def workspace(self) -> CellWorkspace:
        return self.stages.workspace

    def units(self) -> dict[str, CompileCommand]:
        tree = self.stages.tree
        return {unit.output: unit for unit in tree.units_for(self.targets) if (tree.build / unit.output).exists()}

    def link_flags(self) -> set[str]:
        return self.stages.builder.link_flags()


class Mixer:
    """The objects of a passing and a failing cell, of which any mix can be linked and tested."""

    def __init__(self, trial: Trial, passing: Side, failing: Side, folder: Path) -> None:
        self.trial, self.passing, self.failing, self.folder = trial, passing, failing, folder
        self.host = failing
        """The side that links and runs."""
        folder.mkdir(parents=True, exist_ok=True)
        self.files: dict[str, list[CommandPair]] = {}
        """By source file, the compilations whose objects differ between the sides."""
        self._passing_objects: dict[str, Path] = {}
        self._failing_objects: dict[str, Path] = {}
        self._digest = cache(content_hash)  # the files in `folder` never change
        self._verdicts: dict[object, tuple[int, Verdict]] = {}
        """By the content of a mix: how often its test ran, and what it did."""
        passing_units, failing_units = passing.units(), failing.units()
        self.units = list(failing_units.values())
        all_units = passing_units | failing_units
        self.unpaired = sorted({self.name(all_units[output].file) for output in passing_units.keys() ^ failing_units})
        for output in sorted(passing_units.keys() & failing_units):
            self._keep_if_different(passing_units[output], failing_units[output])

    def _keep_if_different(self, passing: CompileCommand, failing: CompileCommand) -> None:
        """Copies both objects out of the trees, where each mix will overwrite them."""
        pair = CommandPair(passing, failing, self.passing.workspace.build, self.failing.workspace.build)
        passing_file, failing_file = pair.passing_build / passing.output, pair.failing_build / failing.output
        if content_hash(passing_file) != content_hash(failing_file):
            self.files.setdefault(self.name(failing.file), []).append(pair)
            self._passing_objects[passing.output] = self._copy(passing_file)
            self._failing_objects[failing.output] = self._copy(failing_file)

    def _copy(self, path: Path) -> Path:
        return Path(shutil.copyfile(path, self.folder / f"{content_hash(path)}.o"))

    def name(self, path: Path | str) -> str:
        """Returns a file's name as reports give it, whichever side's tree it is in."""
        return self.failing.workspace.locator.name(Path(path)).name

    def failing_objects(self, files: Sequence[str] | frozenset[str]) -> dict[str, Path]:
        outputs = (pair.failing.output for file in files for pair in self.files[file])
        return {output: self._failing_objects[output] for output in outputs}

    def judge(self, objects: Objects, runs: int | None = None) -> Verdict:
        """Returns the verdict with these objects, and the passing cell's for the rest.

        Verdicts are cached, and a mix is built again only for more `runs`.
        """
        mix = {**self._passing_objects, **objects}
        key = self.host is self.failing, frozenset((name, self._digest(path)) for name, path in mix.items())
        if key not in self._verdicts or self._verdicts[key][0] < (runs or 0):
            plan = Plan("build", targets=self.host.targets, objects=mix)
            self._verdicts[key] = runs or 0, self.trial.judge_again(self.host.stages, plan, runs)
        return self._verdicts[key][1]

    def compile(self, argv: Sequence[str], directory: Path, suffix: str = ".o") -> Path:
        """Runs a compiler once for each command, and returns its output. Hold a job slot around it."""
        workspace, made = self.failing.workspace, self.folder / f"{digest([argv, str(directory)], 20)}{suffix}"
        if not made.exists():
            timeout = workspace.timeouts.build
            step = process.capture([*argv, "-w", "-o", made], cwd=directory, env=workspace.env, timeout=timeout)
            if not step.ok:
                owned.remove(made)
                if reason := breakdown(argv[0], step):
                    raise NoVerdictError(f"{reason}.")
                if not has_error(step.err):
                    raise NoVerdictError(f"{Path(argv[0]).name} failed, and printed no error.")
                first = next((line for line in step.err.splitlines() if "error" in line), step.err.strip())
                raise DoesNotCompileError(f"it does not compile: {workspace.locator.portable(first)[:200]}")
            if not made.exists():
                raise NoVerdictError(f"{Path(argv[0]).name} wrote no output.")
        return made
