"""What an audit gets to look at."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.building.bench import Bench
from orchestrator.building.configure import Configured
from orchestrator.tools import compiler
from orchestrator.tools.cmake import Tree
from orchestrator.tools.compiler import Unit
from orchestrator.tools.sources import content_digest, stamp

# Read by compilers, and so part of any remembered answer.
_COMPILER_VARIABLES = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "CCC_OVERRIDE_OPTIONS")


class NotCheckedError(Exception):
    """An audit cannot run. The text completes "not checked, because ..."."""


@dataclass(frozen=True)
class Subject:
    bench: Bench
    tree: Tree
    units: Sequence[Unit]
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

    def ask(self, argv: process.Argv, cwd: Path | None = None) -> process.Step:
        """Runs a compiler or another tool. Call it inside `bench.pool.map` or `bench.pool.slots`."""
        timeout = self.bench.project.spec.timeouts.build
        return process.capture(argv, cwd=cwd or self.bench.scratch, env=self.bench.env, timeout=timeout)

    def remember(self, key: object, program: str, reads: Iterable[str | Path], compute: Callable[[], Any]) -> Any:
        """A JSON value that is computed once, across cells and runs, while the program and the files stay the same.

        Make `key` and the value portable, so that other cells can match. Hold no job slot around this call.
        """
        files = sorted((str(path).replace(str(self.bench.build), ""), self._digest(str(path))) for path in reads)
        env = [self.bench.env.get(name) for name in _COMPILER_VARIABLES]
        return self.bench.project.out.remember([key, compiler.identity(program), env, files], compute)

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
            if paths and max(map(times.__getitem__, paths)) <= (stamp(self.bench.build / output) or (0,))[0]
        }

    @cached_property
    def includes(self) -> dict[str, list[str]]:
        """By `Unit.output`, the absolute paths that each unit reads, its own among them.

        They come from ninja's record where that is current, else from the compiler. Empty where it cannot tell.
        """
        rest = [unit for unit in self.units if unit.output not in self.up_to_date]
        scanned = dict(zip((unit.output for unit in rest), self.bench.pool.map(self._scan, rest), strict=True))
        return {output: self.tree.recorded_includes[output] for output in self.up_to_date} | scanned

    def _scan(self, unit: Unit) -> list[str]:
        step = self.ask([unit.compiler, *unit.flags, "-w", "-M", unit.file], unit.directory)
        names = re.findall(r"(?:\\.|\S)+", step.out.replace("\\\n", " ").partition(": ")[2])
        plain = (re.sub(r"\\([ #])", r"\1", name).replace("$$", "$") for name in names)
        return [os.path.normpath(unit.directory / name) for name in plain]
