"""Links and tests objects from two cells together, in one cell's tree.

A copy of the tree's ninja file takes each object from a place of our choice. So ninja itself remakes the archives,
shared libraries, programs and generated files that follow from it.
"""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import process
from orchestrator.audits.answers import breakdown, has_error
from orchestrator.bisection.objects.differences import Twin
from orchestrator.bisection.trial import Trial, Verdict
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest
from orchestrator.errors import NoVerdictError
from orchestrator.sources.files import content_digest
from orchestrator.toolchain.commands import CompileCommand

_MANIFEST = "buildparity-mixed.ninja"
_RULE = "rule BUILDPARITY_TAKE\n  command = cp $BUILDPARITY_OBJECT $out\n"
_EDGE = re.compile(r"^build ((?:\$.|[^$:\s])+)((?:\$.|[^$:\n])*): \S+(.*)$", re.MULTILINE)

Objects = Mapping[str, Path]
"""By the name of an object in the tree, the file to take for it."""


class DoesNotCompileError(NoVerdictError):
    pass


def taking(manifest: str, objects: Objects) -> str:
    """The text of a ninja file, with these objects copied and not compiled."""

    def swap(edge: re.Match[str]) -> str:
        source = objects.get(re.sub(r"\$(.)", r"\1", edge[1]))
        if source is None:
            return edge[0]
        quoted = shlex.quote(str(source)).replace("$", "$$")
        return f"build {edge[1]}{edge[2]}: BUILDPARITY_TAKE{edge[3]}\n  BUILDPARITY_OBJECT = {quoted}"

    return _RULE + _EDGE.sub(swap, manifest)


@dataclass(frozen=True)
class Side:
    """A cell, built as far as the test needs."""

    workspace: CellWorkspace
    targets: Sequence[str]

    def units(self) -> dict[str, CompileCommand]:
        tree = CMakeTree(self.workspace.build)
        needed = tree.graph.needed_for(self.targets)
        built = (unit for unit in tree.units if unit.output in needed and (tree.build / unit.output).exists())
        return {unit.output: unit for unit in built}

    def link_flags(self) -> set[str]:
        text = (self.workspace.build / "build.ninja").read_text(encoding="utf-8", errors="replace")
        edges = re.findall(r"^build .*: \w+_LINKER_.*\n((?:  .*\n)*)", text, re.MULTILINE)
        return set(" ".join(re.findall(r"^  (?:LINK_)?FLAGS = (.*)", "".join(edges), re.MULTILINE)).split())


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
        build = self.host.workspace.build
        original = os.fsdecode((build / "build.ninja").read_bytes())
        (build / _MANIFEST).write_bytes(os.fsencode(taking(original, {**self._objects[0], **objects})))
        return self._trial.judge_again(replace(self.host.workspace, manifest=_MANIFEST), self.host.targets, runs)

    def compile(self, argv: Sequence[str], directory: Path, suffix: str = ".o") -> Path:
        """Runs a compiler once for each command, and returns its output. Hold a job slot around it."""
        workspace, made = self.failing.workspace, self.folder / f"{digest([argv, str(directory)], 20)}{suffix}"
        if not made.exists():
            timeout = workspace.project.spec.timeouts.build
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
