"""Finds the programs and libraries of a build tree in a test's command, script or output."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.building.tree import BuildTree
from orchestrator.sources.files import read_text, suffix

_SCRIPTS = (".sh", ".bash", ".py", ".pl", ".cmake", ".test", ".bats")
_LARGEST_SCRIPT = 1 << 18


def _file_size(path: str | Path) -> int:
    """0 for anything that is not there."""
    try:
        return Path(path).stat().st_size
    except (OSError, ValueError):
        return 0


@dataclass(frozen=True)
class Programs:
    """The artifacts that one test runs."""

    named: set[str]
    """Its command names these."""
    behind_script: set[str]
    """Its wrapper script may run any of these."""

    @property
    def all(self) -> frozenset[str]:
        return frozenset(self.named | self.behind_script)

    def cannot_run(self, unbuilt: frozenset[str]) -> bool:
        return bool(self.named & unbuilt or (self.behind_script and self.behind_script <= unbuilt))


class Artifacts:
    """The programs and shared libraries of a build tree."""

    def __init__(self, tree: BuildTree) -> None:
        self._tree = tree
        self._scripts: dict[str, set[str] | None] = {}

    @cached_property
    def by_target(self) -> dict[str, str]:
        linked = (target for target in self._tree.targets if target.is_linked)
        return {target.name: target.artifacts[0] for target in linked}

    @property
    def needed_by_tests(self) -> frozenset[str]:
        """The linked files, and the archives and generated files that a test may declare that it needs."""
        others = (target for target in self._tree.targets if target.kind in ("STATIC_LIBRARY", "UTILITY"))
        return frozenset([*self.by_target.values(), *(name for target in others for name in target.artifacts)])

    @cached_property
    def _by_path(self) -> dict[str, str]:
        return {os.path.normpath(self._tree.build / artifact): artifact for artifact in self.by_target.values()}

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        names = defaultdict(list)
        for artifact in self.by_target.values():
            names[artifact.rpartition("/")[2]].append(artifact)
        return names

    def is_made_of(self, program: str, outputs: Iterable[str]) -> bool:
        """Whether one of these outputs is the program itself, or an object of its own and not of a library."""
        sources = {source for target in self._tree.targets if program in target.artifacts for source in target.sources}
        return any(output == program or self._source_of.get(output) in sources for output in outputs)

    @cached_property
    def _source_of(self) -> dict[str, Path]:
        return {unit.output: unit.file for unit in self._tree.units}

    def in_words(self, words: Iterable[str]) -> set[str]:
        """Those that a command's words name by a path, also within a word, as in `sh -c`."""
        found = set()
        for word in words:
            if word in self._by_path:
                found.add(self._by_path[word])
            elif "/" in word:
                text = re.sub("[\"']", "", word.replace(f"{self._tree.build}/", " ./"))
                for path in re.findall(r"[^\s;:=,|&<>()`]+", text):
                    if path in self._by_path:
                        found.add(self._by_path[path])
                    elif "/" in path and path[0] != "/":
                        named = self._by_name.get(path.rpartition("/")[2], [])
                        found.update([path[2:]] if path[2:] in named else named)
        return found

    def behind_scripts(self, test: str, words: Sequence[str], cwd: Path) -> set[str]:
        """Those that a wrapper script may run: named in its text, or called as the test, the script or an argument."""
        found: set[str] = set()
        for word in words:
            path = str(cwd / word)
            if path not in self._scripts:
                self._scripts[path] = self._in_script(path)
            if (named := self._scripts[path]) is not None:
                alike = {found for name in (test, Path(word).stem, *words) for found in self._by_name.get(name, [])}
                found |= alike or named
        return found

    def _in_script(self, path: str) -> set[str] | None:
        """Those that a script's text names. None if the file is no wrapper script."""
        if path in self._by_path or not 0 < _file_size(path) < _LARGEST_SCRIPT:
            return None
        text = read_text(path)
        is_script = text.startswith("#!") or suffix(path) in _SCRIPTS
        # One that builds its program itself may be testing that it does not compile.
        return self.in_words([text]) if text and is_script and "--build" not in text else None


def named_in(output: str, artifacts: Iterable[str]) -> set[str]:
    """The artifacts whose file or Python module an output names."""
    words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", output)}
    modules = {
        part
        for name in re.findall(r"(?:module named|cannot import name) '([\w.]+)'", output)
        for part in name.split(".")
    }
    names = {artifact: artifact.rpartition("/")[2] for artifact in artifacts}
    return {artifact for artifact, name in names.items() if name in words or name.partition(".")[0] in modules}
