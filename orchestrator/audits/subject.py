"""What an audit gets to look at."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.building.bench import Bench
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
    unused: Sequence[str] = ()
    """The user's variables that CMake ignored."""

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
    def includes(self) -> dict[str, list[str]]:
        """By `Unit.output`, the absolute paths that each unit reads, its own among them.

        They come from ninja's record where that is current, else from the compiler. Empty where it cannot tell.
        """
        recorded = self.tree.recorded_includes
        stamps = {path: stamp(path) for path in {path for unit in self.units for path in recorded.get(unit.output, ())}}

        def is_current(unit: Unit) -> bool:
            made = stamp(self.bench.build / unit.output)
            read = [stamps[path] for path in recorded.get(unit.output, ())]
            return bool(made and read) and all(entry and made and entry[0] <= made[0] for entry in read)

        current = {unit.output: recorded[unit.output] for unit in self.units if is_current(unit)}
        self.current.update(current)
        rest = [unit for unit in self.units if unit.output not in current]
        return current | dict(zip((unit.output for unit in rest), self.bench.pool.map(self._scan, rest), strict=True))

    current: set[str] = field(default_factory=set)
    """The objects that are up to date. `includes` fills it."""

    def _scan(self, unit: Unit) -> list[str]:
        step = self.ask([unit.compiler, *unit.flags, "-w", "-M", unit.file], unit.directory)
        names = re.findall(r"(?:\\.|\S)+", step.out.replace("\\\n", " ").partition(": ")[2])
        plain = (re.sub(r"\\([ #])", r"\1", name).replace("$$", "$") for name in names)
        return [os.path.normpath(unit.directory / name) for name in plain]
