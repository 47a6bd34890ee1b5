"""Collects what a suite's `compare` names, from two runs of one cell."""

from __future__ import annotations

import glob
import math
import re
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from orchestrator.diagnostics.messages import plain
from orchestrator.digests import digest
from orchestrator.results.produced import LINES_VARY, VARIES, Produced
from orchestrator.sources.files import size_of
from orchestrator.store.stamps import content_hash, stamp
from orchestrator.testing.runners.base import Env, Runner
from orchestrator.testing.steady_text import by_form, in_common

LARGEST_TEXT = 1 << 24
"""A larger file, like one that is no text, is compared by its digest alone."""
BYTES_FOR_1000 = 500_000
_NUMBER = re.compile(rf"[-+]?\d[\w.]*(?:(?<=[eE])[-+]\d+)?|{re.escape(VARIES)}")


def _whole_text(logs: Path, produced: Produced) -> Path:
    return logs / "produced" / f"{produced.digest}.txt"


def with_whole_texts(produced: Sequence[Produced], logs: Path) -> list[Produced]:
    """Restores the whole text of the outputs that a result has cut short, where the cell's logs are at hand."""

    def whole(each: Produced) -> Produced:
        file = _whole_text(logs, each)
        if each.is_whole or not file.is_file():
            return each
        text = file.read_bytes().decode(errors="replace")
        return each.model_copy(update={"text": text, "shape": ""}) if digest(text) == each.digest else each

    return list(map(whole, produced))


def _room_for_each(sizes: Sequence[int]) -> float:
    """Returns the size to which the largest texts are cut, so that all fit."""
    left = BYTES_FOR_1000 * max(1, len(sizes) / 1000)
    for index, size in enumerate(sorted(sizes)):
        if size > (share := left / (len(sizes) - index)):
            return share
        left -= size
    return math.inf


def _stored_size(text: str) -> int:
    """Returns an upper bound for its size in JSON."""
    return len(text.encode("unicode_escape")) + text.count('"') + 2 * sum(map(text.count, "\0\x1b\x7f"))


class Comparison:
    """One suite's part of `compare` in one cell. Make it before the suite runs."""

    def __init__(self, runner: Runner) -> None:
        self._runner, self._run = runner, runner.run
        self._first_files: dict[str, str] = {}
        self._started = time.monotonic()
        self._before = {
            path: stamp(path) for pattern in self._run.suite.compared_files for path in self._matches(pattern)
        }

    def _matches(self, pattern: str) -> list[Path]:
        run = self._run
        folder = run.cwd(run.workspace.work)
        names = glob.glob(run.fill(pattern, quote=glob.escape), root_dir=folder, recursive=True)  # noqa: PTH207
        return [folder / name for name in sorted(names) if (folder / name).is_file()]

    def _written(self, pattern: str) -> list[Path]:
        """Returns the cell's files. Outside its own tree, one that this run did not write may be another cell's."""
        build = self._run.workspace.build
        return [
            path
            for path in self._matches(pattern)
            if path.is_relative_to(build) or stamp(path) != self._before.get(path)
        ]

    def _read(self, file: Path, elapsed: float) -> str:
        """Returns a file's text without what varies by its form. The tests that wrote it took `elapsed` seconds."""
        workspace = self._run.workspace
        if size_of(file) > LARGEST_TEXT:
            return f"a large file with the digest x{content_hash(file)}\n"
        data = file.read_bytes().replace(bytes(workspace.build), b"{build}")
        if b"\0" in data:
            return f"binary data with the digest x{digest(data)}\n"
        text = plain(data.decode("utf-8-sig", errors="backslashreplace")).replace(str(workspace.folder), "{cell}")
        return by_form(workspace.locator.portable(text), elapsed)

    def _files(self) -> dict[str, str]:
        paths = (path for pattern in self._run.suite.compared_files for path in self._written(pattern))
        portable, elapsed = self._run.workspace.locator.portable, time.monotonic() - self._started
        return {portable(str(path)).removeprefix("{build}/"): self._read(path, elapsed) for path in paths}

    def read_first_files(self) -> None:
        """Reads the files of the first run. Call it as soon as the suite has run."""
        self._first_files = self._files() if self._run.pattern is None else {}

    def _standard_outputs(self, tests: Sequence[str], env: Env) -> dict[str, str]:
        with tempfile.TemporaryDirectory(dir=self._run.workspace.scratch) as folder:
            started = time.monotonic()
            files = self._runner.standard_outputs(tests, env, Path(folder))
            elapsed = time.monotonic() - started
            return {name: self._read(file, elapsed) for name, file in files.items()}

    def _gap(self, reason: str, remedy: str, tests: Sequence[str] = ()) -> None:
        self._run.add_gap(reason, remedy, [self._run.full_name(name) for name in tests], check="output")

    def collect(self, passed: Sequence[str], failed: Sequence[str], env: Env) -> list[Produced]:
        """Runs the suite again. Its files count only where all of it ran."""
        run = self._run
        wants_files = bool(run.suite.compared_files) and run.pattern is None
        files = self._first_files
        for pattern in run.suite.compared_files if wants_files else ():
            if not (failed or self._written(pattern)):
                self._gap(f"the tests wrote no file that matches {pattern}", "Check the glob under `compare`.")
        texts = self._compared_outputs(passed, env) if run.suite.compares_stdout else {}
        if files and not run.suite.compares_stdout:
            self._run_again(passed, failed, env)
        again = self._files() if files else {}
        pairs = {(name, True): (text, again.get(name, text)) for name, text in files.items()}
        return self._stored(
            {(name, False): pair for name, pair in texts.items()} | pairs, digest(sorted(failed)) if failed else ""
        )

    def _run_again(self, passed: Sequence[str], failed: Sequence[str], env: Env) -> None:
        """Runs the suite again, without the tests that failed, as they may hang."""
        if not failed:
            self._runner.run_all(env, frozenset())
        elif passed:
            self._runner.run_alone(passed, env)

    def _compared_outputs(self, passed: Sequence[str], env: Env) -> dict[str, tuple[str, str]]:
        """Returns each test's standard output from two runs without its runner, which would mix in standard error."""
        first, second = self._standard_outputs(passed, env), self._standard_outputs(passed, env)
        if lacking := [name for name in passed if name not in first or name not in second]:
            reason = "some tests did not pass when they ran again for their standard output"
            self._gap(reason, "Have them write files, and name those under `compare`.", lacking)
        return {name: (first[name], second[name]) for name in passed if name not in lacking}

    def _stored(self, runs: dict[tuple[str, bool], tuple[str, str]], failures: str) -> list[Produced]:
        run = self._run
        texts = {key: in_common(*pair) for key, pair in runs.items()}
        room = _room_for_each(list(map(_stored_size, texts.values())))
        stored = []
        for (name, is_file), text in texts.items():
            produced = Produced(
                name=run.full_name(name),
                suite=run.label,
                is_file=is_file,
                digest=digest(text),
                text=text,
                varies=text != runs[name, is_file][0],
                tolerance=run.suite.tolerance,
                failures=failures if is_file else "",
            )
            if text.strip() in (
                LINES_VARY,
                f"binary data with the digest {VARIES}",
                f"a large file with the digest {VARIES}",
            ):
                self._gap("some outputs differ as a whole between two runs of one cell", "Make them steady.", [name])
            stored.append(produced if _stored_size(text) <= room else self._cut(produced, int(room)))
        return stored

    def _cut(self, produced: Produced, room: int) -> Produced:
        file = _whole_text(self._run.workspace.logs, produced)
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(produced.text.encode())
        start = produced.text[:room]
        start = start[: len(start) * room // max(_stored_size(start), 1)].rpartition("\n")[0]
        return produced.model_copy(update={"text": start, "shape": digest(_NUMBER.sub("0", produced.text))})
