"""Links and tests objects from two cells together, in one cell's tree."""

from __future__ import annotations

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator import process
from orchestrator.audits.answers import has_error
from orchestrator.bisection.objects.differences import Twin
from orchestrator.bisection.trial import Trial, Verdict
from orchestrator.building.failures import breakdown
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest
from orchestrator.errors import NoVerdictError
from orchestrator.sources.files import content_digest
from orchestrator.stages import Plan, Stages
from orchestrator.toolchain.commands import CompileCommand

Objects = Mapping[str, Path]
"""By the name of an object in the tree, the file to take for it."""


class DoesNotCompileError(NoVerdictError):
    pass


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
    def __init__(self, trial: Trial, passing: Side, failing: Side, folder: Path) -> None:
        self._trial, self.passing, self.failing, self.folder = trial, passing, failing, folder
        self.host = failing
        """The side that links and runs."""
        folder.mkdir(parents=True, exist_ok=True)
        self.files: dict[str, list[Twin]] = {}
        """By source file, the compilations whose objects differ between the sides."""
        self._objects: tuple[dict[str, Path], dict[str, Path]] = {}, {}
        builds = passing.workspace.build, failing.workspace.build
        theirs, ours = passing.units(), failing.units()
        self.units = list(ours.values())
        self.unpaired = sorted(
            {
                self.name(units[output].file)
                for units in (theirs, ours)
                for output in units.keys() - (theirs.keys() & ours)
            }
        )
        for output in sorted(theirs.keys() & ours.keys()):
            digests = [content_digest(build / output) for build in builds]
            if digests[0] != digests[1]:
                twin = Twin(theirs[output], ours[output], builds)
                self.files.setdefault(self.name(twin.failing.file), []).append(twin)
                for kept, build, name in zip(self._objects, builds, digests, strict=True):
                    kept[output] = Path(shutil.copyfile(build / output, folder / f"{name}.o"))

    def name(self, path: Path | str) -> str:
        """As reports name a file, whichever side's tree it is in."""
        return self.failing.workspace.locator.name(Path(path))[0]

    def failing_objects(self, files: Sequence[str] | frozenset[str]) -> dict[str, Path]:
        outputs = (twin.failing.output for file in files for twin in self.files[file])
        return {output: self._objects[1][output] for output in outputs}

    def judge(self, objects: Objects, runs: int | None = None) -> Verdict:
        """With these objects, and the passing cell's for the rest."""
        plan = Plan("build", targets=self.host.targets, objects={**self._objects[0], **objects})
        return self._trial.judge_again(self.host.stages, plan, runs)

    def compile(self, argv: Sequence[str], directory: Path, suffix: str = ".o") -> Path:
        """Runs a compiler once for each command, and returns its output. Hold a job slot around it."""
        workspace, made = self.failing.workspace, self.folder / f"{digest([argv, str(directory)], 20)}{suffix}"
        if not made.exists():
            timeout = workspace.timeouts.build
            step = process.capture([*argv, "-w", "-o", made], cwd=directory, env=workspace.env, timeout=timeout)
            if not step.ok:
                made.unlink(missing_ok=True)
                if reason := breakdown(argv[0], step):
                    raise NoVerdictError(f"{reason}.")
                if not has_error(step.err):
                    raise NoVerdictError(f"{Path(argv[0]).name} failed, and printed no error.")
                first = next((line for line in step.err.splitlines() if "error" in line), step.err.strip())
                raise DoesNotCompileError(f"it does not compile: {workspace.locator.portable(first)[:200]}")
            if not made.exists():
                raise NoVerdictError(f"{Path(argv[0]).name} wrote no output.")
        return made
