"""Shares compilations between cells through ccache, without changing what any cell builds."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building import tree_record
from orchestrator.building.environment import environment
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest
from orchestrator.matrix.cells import Cell
from orchestrator.results.files import plain_path
from orchestrator.results.out import Out
from orchestrator.sources.files import CODE, HEADERS, read_text, suffix
from orchestrator.sources.lexing import without_comments
from orchestrator.store.cache import Inputs, Store
from orchestrator.toolchain.compiler import detect
from orchestrator.toolchain.modules import has_module_directive

_SCCACHE_KEY = "SCCACHE_C_CUSTOM_CACHE_BUSTER"
_HAS_NAMESPACES = (4, 5)
# The oldest that was seen to hash an imported module.
_HASHES_MODULES = (4, 14)
_NAMES_ITS_FILE = re.compile(
    r"__(BASE_)?FILE__|__builtin_FILE|source_location|(?<![a-z])(?<!static_)assert", re.IGNORECASE
)


@dataclass(frozen=True)
class Counts:
    """How many compilations went through the cache, and how many it answered."""

    compilations: int
    hits: int


def launcher(env: Mapping[str, str]) -> str | None:
    """Returns the ccache to put in front of the compiler, if there is one."""
    return None if "CCACHE_DISABLE" in env else shutil.which("ccache", path=env.get("PATH"))


def hints(cell: Cell, cells: Sequence[Cell]) -> list[str]:
    """Returns a note if ccache would help these cells and is missing."""
    if len(cells) > 1 and not shutil.which("ccache", path=environment(cell).get("PATH")):
        return ["Cells would share their compilations if ccache were on PATH."]
    return []


def _group(cell: Cell) -> str:
    """Returns a hash that is equal for cells which differ in macros at most, and so can share objects."""
    return digest([cell.base_type, cell.compilers, cell.sanitizer, cell.flags])


def longest_queue_first(cells: Sequence[Cell]) -> list[Cell]:
    """Sorts cells by how many of their group wait behind them, as a group's cells build one at a time."""
    waiting = Counter(map(_group, cells))
    behind = {}
    for cell in cells:
        waiting[_group(cell)] -= 1
        behind[cell.id] = waiting[_group(cell)]
    return sorted(cells, key=lambda cell: -behind[cell.id])


def build_lock(out: Out, cell: Cell) -> AbstractContextManager[None]:
    """Returns the lock for building a cell. Two of a group that built at once would both miss the cache."""
    return out.lock(f"share-{_group(cell)}") if launcher(environment(cell)) else nullcontext()


def _may_expand_file_macro(build: Path, generated: Sequence[Path]) -> bool:
    """Returns whether code in the build tree could expand `__FILE__`, and so show that a path is relative."""
    if f'"file": "{build}/' in read_text(build / "compile_commands.json"):
        return True
    text = without_comments("\n".join(read_text(path) for path in generated if suffix(path.name) in HEADERS))
    own_macros = set(re.findall(r"#\s*define\s+(\w+)", text))
    code = re.sub(r"^\s*#(?:.*\\\n)*.*", "", text, flags=re.MULTILINE)
    calls = set(re.findall(r"\b([A-Z][A-Z0-9_]+)\s*\(", code))
    return bool(calls - own_macros or _NAMES_ITS_FILE.search(re.sub(r"#\s*include.*", "", text) if calls else code))


def _version(program: str, workspace: CellWorkspace) -> tuple[int, ...]:
    """Returns ccache's version. If it gives none, that is empty, and so older than any."""
    step = process.capture([program, "--version"], cwd=workspace.build, env=workspace.env)
    found = re.match(r"ccache version (\d+)\.(\d+)\S*\n", step.out)
    return tuple(map(int, found.groups())) if found else ()


def _any_uses_modules(store: Store, paths: Iterable[str]) -> bool:
    files = sorted(set(paths))

    def scan(inputs: Inputs) -> bool:
        inputs.add_stamps(files)
        return any(has_module_directive(read_text(path)) for path in files)

    return bool(files) and store.get(["uses modules", files], bool, scan)


def _tree_uses_modules(workspace: CellWorkspace, store: Store, tree: BuildTree) -> bool:
    """Returns whether any file that the tree may compile declares or imports a C++ module."""
    compiled = tree.compiled_files
    unlisted = HEADERS if compiled else CODE
    sources = {f"{workspace.root}/{name}" for name in workspace.files if suffix(name) in unlisted}
    of_tree = compiled.union(map(str, tree.generated_files()))
    # Asked apart, as all cells share the first answer.
    return _any_uses_modules(store, sources) or _any_uses_modules(store, of_tree - sources)


def safety_variables(workspace: CellWorkspace, out: Out, tree: BuildTree, compilers: Iterable[str]) -> dict[str, str]:
    """Returns the variables that keep any compiler cache, also the project's own, from giving a wrong object."""
    # A cache goes by the compiler's own file, which may be a script in front of the real one.
    identity = digest([detect(name, workspace.env).identity for name in sorted(compilers)])
    file = tree.build / tree_record.FOLDER / "compilers"
    owned.write_atomically(file, identity)
    # Without the preprocessor, a cache misses a new header that hides another, `__has_include` and `#embed`.
    env = {"CCACHE_NODIRECT": "1", "SCCACHE_DIRECT": "false"}
    for name, value in (("CCACHE_EXTRAFILES", f"{plain_path(file.parent)}/{file.name}"), (_SCCACHE_KEY, identity)):
        env[name] = os.pathsep.join(filter(None, [workspace.env.get(name), value]))
    program = launcher(workspace.env)
    if not program or (version := _version(program, workspace)) >= _HASHES_MODULES:
        return env
    ignores_namespace = "CCACHE_NAMESPACE" in workspace.env and version < _HAS_NAMESPACES
    if ignores_namespace or _tree_uses_modules(workspace, out.store, tree):
        env["CCACHE_DISABLE"] = "1"
    return env


def sharing_variables(workspace: CellWorkspace, out: Out, tree: BuildTree, generates_code: bool) -> dict[str, str]:
    """Returns the variables with which cells find each other's objects in the cache."""
    keeps_paths = (
        generates_code or "$" in str(tree.build) or _may_expand_file_macro(tree.build, list(tree.generated_files()))
    )
    return {
        "CCACHE_DIR": workspace.env.get("CCACHE_DIR") or plain_path(out.cache("ccache")),
        # Otherwise -g ties each object to its build tree.
        "CCACHE_NOHASHDIR": "1",
        # Makes paths into the build tree relative, so that equal generated headers match across cells.
        "CCACHE_BASEDIR": "" if keeps_paths else str(tree.build),
        "CCACHE_STATSLOG": f"{plain_path(workspace.logs)}/ccache.log",
    }


def pop_counts(workspace: CellWorkspace) -> Counts:
    """Returns the counts since the last call, and resets them."""
    log = workspace.logs / "ccache.log"
    events = read_text(log).splitlines()
    owned.remove(log)
    return Counts(sum(event.startswith("#") for event in events), sum(event.endswith("_cache_hit") for event in events))
