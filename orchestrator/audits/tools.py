"""Runs compilers and other tools for the audits, and caches their answers."""

from __future__ import annotations

import os
import re
import sys
import uuid
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from orchestrator import owned, process
from orchestrator.audits.answers import NotCheckedError, first_error_line, has_error
from orchestrator.building.workspace import CellWorkspace
from orchestrator.store.stamps import content_hash, stamp
from orchestrator.toolchain.breakdowns import breakdown
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.compiler import detect

Cache = Callable[[object, Callable[[], Any]], Any]
"""Gives the JSON value for a key, and computes it only once."""

PYTHON = os.path.realpath(sys.executable)
"""The program behind the answers that our own code computes, by whichever name it was started."""


class Tools:
    """Runs programs with one cell's environment and job budget."""

    def __init__(self, workspace: CellWorkspace, store: Cache) -> None:
        self.workspace, self._cache = workspace, store
        self._digests: dict[str, str] = {}
        self._fingerprint = cache(lambda program: detect(program, workspace.env).identity)
        self.computed = 0
        """About how many answers were not in the cache."""

    def ask(self, argv: process.Argv, cwd: Path | None = None, into: Path | None = None) -> process.Step:
        """Runs a compiler or another tool in a job slot. A step that it returns succeeded, or printed an error."""
        timeout, folder = self.workspace.timeouts.build, cwd or self.workspace.scratch
        with self.workspace.pool.slots():
            step = process.capture(argv, cwd=folder, env=self.workspace.env, timeout=timeout, into=into)
        if reason := breakdown(argv[0], step):
            raise NotCheckedError(str(reason), reason.remedy)
        if not step.ok and not has_error(step.err):
            raise self.failure(argv[0], step)
        return step

    def replay(self, unit: CompileCommand, flags: Sequence[str], *rest: str | Path) -> process.Step:
        """Runs a unit's compiler as `ask` does, with these flags in place of its own. The tree stays as it is."""
        interface = self.scratch_file(".gcm")
        try:
            return self.ask([*unit.replay(flags, interface), *rest], unit.directory)
        finally:
            owned.remove(interface)

    def failure(self, program: str | Path, step: process.Step) -> NotCheckedError:
        return NotCheckedError(f"{Path(program).name} failed: {self.first_error(step.err)}")

    def first_error(self, output: str) -> str:
        scratch = str(self.workspace.scratch)
        line = re.sub(rf"{re.escape(scratch)}/\S*?[:(][\d:)]* ", "", first_error_line(output))
        return self.workspace.locator.portable(line.replace(scratch, "{scratch}"))[:300]

    def scratch_file(self, suffix: str) -> Path:
        return self.workspace.scratch / f"{uuid.uuid4().hex}{suffix}"

    def remember(self, key: object, program: str, reads: Iterable[str | Path], compute: Callable[[], Any]) -> Any:
        """A JSON value that is computed once, across cells and runs, while the program and the files stay the same.

        Make `key` and the value portable, so that other cells can match. Hold no job slot around this call.
        Nothing is remembered if `compute` raises, which it must do for anything but a whole answer.
        """

        def counted() -> Any:
            self.computed += 1
            return compute()

        build = str(self.workspace.build)
        files = sorted((path.replace(build, ""), self._digest(path)) for path in map(str, reads))
        return self._cache([key, *self.surroundings(program), files], counted)

    def surroundings(self, program: str) -> list[object]:
        """What decides a program's answers besides its arguments and the files that it reads."""
        return [PYTHON, sys.version] if program == PYTHON else [self._fingerprint(program)]

    def _digest(self, path: str) -> str:
        if path not in self._digests:
            self._digests[path] = str(stamp(path)) if path.startswith("/usr/") else content_hash(path)
        return self._digests[path]
