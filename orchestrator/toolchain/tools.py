"""Runs compilers and other tools with one cell's environment and job budget, and checks that they answered."""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO, TypeVar

from orchestrator import owned, process
from orchestrator.diagnostics.locator import Locator
from orchestrator.errors import NotCheckedError
from orchestrator.jobs import JobPool
from orchestrator.store.cache import Inputs, Store
from orchestrator.toolchain.breakdowns import breakdown, incomplete_output

T = TypeVar("T")

_ERROR = re.compile(r"\b(?:error|fatal)\b(?: #[\w-]+)? *:", re.IGNORECASE)
_ERROR_IN_CODE = re.compile(r"(?::\d+|\(\d+\)): (?:fatal |catastrophic )?error\b", re.IGNORECASE)
_COLOR = re.compile(r"\x1b\[[\d;]*[mK]")


def has_error(output: str) -> bool:
    """Tells whether a compiler said why it failed."""
    return bool(_ERROR.search(_COLOR.sub("", output)))


def has_error_in_code(output: str) -> bool:
    """Tells whether a compiler blamed a line."""
    return bool(_ERROR_IN_CODE.search(_COLOR.sub("", output)))


def read_output(program: str | Path, path: Path) -> str:
    """Reads the text that a tool was told to write. Unlike a stream, a file passes through no wrapper."""
    text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
    if not text.rstrip("\0").endswith("\n"):
        raise incomplete_output(program)
    return text


@dataclass(frozen=True)
class Tools:
    """All that it takes to run a tool for one cell, and to cache its answer."""

    env: Mapping[str, str]
    pool: JobPool
    scratch: Path
    timeout: float
    locator: Locator
    store: Store
    """It records files relative to the cell's folders."""

    def run(self, argv: process.Argv, cwd: Path | None = None, into: Path | None = None) -> process.Step:
        """Runs a tool in a job slot. The step that it returns succeeded, or printed an error."""
        with self.pool.slots():
            step = process.capture(argv, cwd=cwd or self.scratch, env=self.env, timeout=self.timeout, into=into)
        if error := breakdown(argv[0], step):
            raise error
        if not step.ok and not has_error(step.err):
            raise self.failure(argv[0], step.err)
        return step

    @contextmanager
    def listing(self, argv: process.Argv) -> Iterator[TextIO]:
        """Runs a program of binutils, and gives what it printed as a stream."""
        if not shutil.which(argv[0], path=self.env.get("PATH")):
            raise NotCheckedError(f"{argv[0]} is not on PATH", "Install GNU binutils.")
        with self.temporary(".listing") as path:
            step = self.run(argv, into=path)
            if not step.ok:
                raise self.failure(argv[0], step.err)
            with path.open(encoding="utf-8", errors="replace") as stream:
                yield stream

    def failure(self, program: str | Path, output: str) -> NotCheckedError:
        """Returns the error for a tool that failed where it should have answered."""
        remedy = "Fix that error, or run again if it is not the project's."
        return NotCheckedError(f"{Path(program).name} failed: {self.first_error(output)}", remedy)

    def first_error(self, output: str) -> str:
        lines = _COLOR.sub("", output).strip().splitlines() or ["it printed nothing"]
        line = next(filter(_ERROR.search, lines), lines[0])
        return self.portable(re.sub(rf"{re.escape(str(self.scratch))}/\S*?[:(][\d:)]* ", "", line))[:300]

    def portable(self, text: str) -> str:
        """Returns a text without this machine's and this cell's paths."""
        return self.locator.portable(text.replace(str(self.scratch), "{scratch}"))

    def scratch_file(self, suffix: str) -> Path:
        return self.scratch / f"{uuid.uuid4().hex}{suffix}"

    @contextmanager
    def temporary(self, suffix: str) -> Iterator[Path]:
        """Gives the path for a scratch file, and removes the file afterwards."""
        path = self.scratch_file(suffix)
        try:
            yield path
        finally:
            owned.remove(path)

    def about_files(self, question: object, paths: Collection[str], kind: type[T], compute: Callable[[], T]) -> T:
        """Caches an answer that rests on the text of these files alone."""

        def recorded(inputs: Inputs) -> T:
            inputs.add(paths)
            return compute()

        return self.store.get([question, self.portable_names(paths)], kind, recorded)

    def portable_names(self, paths: Collection[str]) -> str:
        """Returns a part of a key that names these files alike in all cells."""
        names = "\0".join(paths).replace(f"{self.locator.build}/", "{build}/").replace(f"{self.locator.root}/", "")
        return "\0".join(sorted(names.split("\0")))
