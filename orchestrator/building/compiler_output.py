"""Keeps what the compiler printed for each object of a tree, as a build that reuses the object prints nothing."""

from __future__ import annotations

import re
import shlex
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.building import ninja
from orchestrator.building.ninja_tree import NinjaTree
from orchestrator.building.tree import BuildTree
from orchestrator.building.tree_record import FOLDER
from orchestrator.building.wrapped.calls import Call
from orchestrator.building.wrapped.tree import RecordedTree
from orchestrator.digests import digest
from orchestrator.process import Step
from orchestrator.sources.files import modified_at, read_text
from orchestrator.store.stamps import stamp, without_change_time

_COMPILES = re.compile(r"(?:Building|Compiling) \S+ object (.+)")
_PRECOMPILES = re.compile(r"Precompiling header (.+)")
_PRECOMPILED = (".gch", ".pch")


class _Index(BaseModel, defer_build=True):
    """The objects whose compilation was seen. It never leaves the tree."""

    stamps: dict[str, str] = Field({})
    """An entry holds only for as long as its object has this stamp."""
    warned: set[str] = Field(set())
    """Those whose output has a warning, and is kept in a file."""


def _folder(build: Path) -> Path:
    return build / FOLDER / "warnings"


def _load(build: Path) -> _Index:
    try:
        return _Index.model_validate_json(read_text(_folder(build) / "index.json"))
    except ValidationError:
        return _Index()


def _stamp(build: Path, output: str) -> str:
    return without_change_time(stamp(f"{build}/{output}") or "")


def _text_file(build: Path, output: str, stamp: str) -> Path:
    return _folder(build) / f"{digest([output, stamp])}.txt"


def _unquoted(name: str) -> str:
    with suppress(ValueError):
        return "".join(shlex.split(name)) if name.startswith("'") else name
    return name


def _objects_made(description: str, read_tree: Callable[[], NinjaTree]) -> list[str]:
    """Lists the objects that a step with this description may have made."""
    if found := _COMPILES.fullmatch(description):
        return [_unquoted(found[1])]
    if found := _PRECOMPILES.fullmatch(description):  # Meson names the input
        edges = (edge for edge in read_tree().graph.edges if edge.inputs[:1] == (_unquoted(found[1]),))
        return [edge.outputs[0] for edge in edges if edge.outputs[0].endswith(_PRECOMPILED)]
    return []


def _keep(build: Path, index: _Index, output: str, text: str | None) -> None:
    """Replaces an object's entry. With None it has none."""
    if output in index.warned:
        index.warned.remove(output)
        owned.remove(_text_file(build, output, index.stamps[output]))
    index.stamps.pop(output, None)
    if text is not None and (current := _stamp(build, output)):
        if "warning" in text:
            owned.write_atomically(_text_file(build, output, current), text)
            index.warned.add(output)
        index.stamps[output] = current


def _read_log(build: Path, log: Path, read_tree: Callable[[], NinjaTree], began_ns: int | None) -> None:
    """Updates the index from ninja's output. `began_ns` is None if the run was interrupted."""
    index, seen, steps, numbered = _load(build), set(), 0, 0
    before = dict(index.stamps)
    with log.open(encoding="utf-8", errors="replace") as lines:
        for step in ninja.finished_steps(lines):
            steps, numbered = steps + 1, max(numbered, step.number)
            for output in _objects_made(step.description, read_tree):
                # A nested build's objects may have the same names, and then nothing tells whose the output is.
                if before.get(output) != _stamp(build, output):
                    _keep(build, index, output, None if output in seen or step.failed else step.output)
                    seen.add(output)
    # While a step has the console, ninja leaves out the others that print nothing.
    if began_ns and steps < numbered:
        for output in ninja.recorded_includes(build).keys() - seen:
            if modified_at(build / output) > began_ns:
                _keep(build, index, output, "")
    if index.stamps != before:
        owned.write_atomically(_folder(build) / "index.json", index.model_dump_json())


def recorded(run: Callable[[], Step], build: Path, log: Path, read_tree: Callable[[], NinjaTree]) -> Step:
    """Runs ninja, and keeps the warnings that it writes to the log, also if it is interrupted."""
    began_ns, has_ended, old_log = time.time_ns(), False, stamp(log)
    try:
        step = run()
        has_ended = step.exit_code >= 0 and not step.timed_out
        return step
    finally:
        with suppress(OSError):  # on a full disk, the objects stay without an entry
            if stamp(log) != old_log:
                _read_log(build, log, read_tree, began_ns if has_ended else None)


def _of_ninja(tree: NinjaTree, index: _Index, output: str) -> str | None:
    current = _stamp(tree.build, output)
    if not current or index.stamps.get(output) != current:
        return None
    return read_text(_text_file(tree.build, output, current)) or None if output in index.warned else ""


def _runs_checkers(build: Path) -> bool:
    """Tells whether CMake runs a tool such as clang-tidy in compile steps, and so mixes their output."""
    manifests = ("build.ninja", "CMakeFiles/rules.ninja", "rules.ninja")
    return any(" -E __run_co_compile " in read_text(build / name) for name in manifests)


class Compilations:
    """What a build has left of its compilations. Each is named by its unit's `output`."""

    def __init__(self, tree: BuildTree, stopped: bool) -> None:
        self._tree, self._stopped = tree, stopped
        self._index = _load(tree.build)
        self._has_precompiled = any(output.endswith(_PRECOMPILED) for output in self._index.stamps)
        wrapped = tree.compilations if isinstance(tree, RecordedTree) else []
        self._calls: Mapping[str, Call] = {each.unit.output: each.call for each in wrapped}

    @cached_property
    def _is_mixed(self) -> bool:
        return _runs_checkers(self._tree.build)

    def succeeded(self, output: str) -> bool:
        """Tells whether the compiler accepted the sources as they are now."""
        if output in self._calls:
            return not self._calls[output].status
        # A build that goes on after an error removes the objects that it could not make.
        return not self._stopped and (self._tree.build / output).is_file()

    def printed(self, output: str) -> str | None:
        """Returns a text with the warnings of a compilation that succeeded, or None if they were not seen alone."""
        if output in self._calls:
            return self._calls[output].stderr
        tree = self._tree
        if not isinstance(tree, NinjaTree):
            return None
        edge = tree.graph.producer.get(output) if self._has_precompiled else None
        precompiled = [name for name in edge.inputs if name.endswith(_PRECOMPILED)] if edge else []
        texts = [_of_ninja(tree, self._index, name) for name in [*precompiled, output]]
        return None if None in texts or (any(texts) and self._is_mixed) else "".join(map(str, texts))
