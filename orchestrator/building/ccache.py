"""Shares compilations between cells through ccache, without changing what any cell builds."""

from __future__ import annotations

import os
import re
import shutil
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from orchestrator.building import tree_record
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest
from orchestrator.matrix.cells import Cell
from orchestrator.results.files import plain_path
from orchestrator.sources.files import COMPILED, HEADERS, read_text, stamp, suffix
from orchestrator.toolchain.source_text import without_comments

_SYSTEM_HEADERS = ("/usr/include", "/usr/local/include")
_NOT_GENERATED = (".cmake", "Testing", tree_record.FOLDER)
_NAMES_ITS_FILE = re.compile(
    r"__(BASE_)?FILE__|__builtin_FILE|source_location|(?<![a-z])(?<!static_)assert", re.IGNORECASE
)


def launcher(workspace: CellWorkspace) -> str | None:
    return None if "CCACHE_DISABLE" in workspace.env else shutil.which("ccache", path=workspace.env.get("PATH"))


def hints(workspace: CellWorkspace) -> list[str]:
    missing = len(workspace.project.cells) > 1 and not shutil.which("ccache", path=workspace.env.get("PATH"))
    return ["Cells would share their compilations if ccache were on PATH."] if missing else []


def _group(cell: Cell) -> str:
    """Cells of one group differ in macros at most, so they have the same objects for files that ignore those."""
    return digest([cell.base_type, cell.compilers, cell.sanitizer, cell.flags])


def longest_queue_first(cells: Sequence[Cell]) -> list[Cell]:
    """A group's cells build in turn, so the more that wait behind a cell, the sooner it starts."""
    waiting = Counter(map(_group, cells))
    behind = {}
    for cell in cells:
        waiting[_group(cell)] -= 1
        behind[cell.id] = waiting[_group(cell)]
    return sorted(cells, key=lambda cell: -behind[cell.id])


def turn(workspace: CellWorkspace) -> AbstractContextManager[None]:
    """Two cells of a group that built at once would both miss the cache."""
    return workspace.project.out.lock(f"share-{_group(workspace.cell)}") if launcher(workspace) else nullcontext()


def generated_files(build: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(build):
        folders[:] = [
            name
            for name in folders
            if name not in (".cmake", "Testing", tree_record.FOLDER) and not re.match(r"\d+\.\d+\.", name)
        ]
        yield from (Path(folder, name) for name in names if suffix(name) in HEADERS | COMPILED)


def _paths_may_show(build: Path, generated: Sequence[Path]) -> bool:
    """Whether code in the build tree could expand `__FILE__`, which would tell a relative path from an absolute one."""
    if f'"file": "{build}/' in read_text(build / "compile_commands.json"):
        return True
    text = without_comments("\n".join(read_text(path) for path in generated if suffix(path.name) in HEADERS))
    own_macros = set(re.findall(r"#\s*define\s+(\w+)", text))
    code = re.sub(r"^\s*#(?:.*\\\n)*.*", "", text, flags=re.MULTILINE)
    calls = set(re.findall(r"\b([A-Z][A-Z0-9_]+)\s*\(", code))
    return bool(calls - own_macros or _NAMES_ITS_FILE.search(re.sub(r"#\s*include.*", "", text) if calls else code))


def cache_environment(workspace: CellWorkspace) -> dict[str, str]:
    generating = re.findall(r"^build (.*?): CUSTOM_COMMAND", read_text(workspace.build / "build.ninja"), re.MULTILINE)
    to_come = [name for outputs in generating for name in outputs.split() if suffix(name) in HEADERS | COMPILED]
    present = sorted(generated_files(workspace.build))
    record = tree_record.load(workspace.build)
    sources = sorted([*record.sources.files, *record.written]) if record else []
    names = [*to_come, *(str(path.relative_to(workspace.build)) for path in present), *sources]
    headers = f"/nonexistent/{digest([names, [stamp(folder) for folder in _SYSTEM_HEADERS]])}"
    # ccache's direct mode overlooks a new header that hides another. This variable is part of that mode's key
    # alone, so with other files about, ccache runs the preprocessor and can still share.
    env = {
        "OBJCPLUS_INCLUDE_PATH": os.pathsep.join(filter(None, [workspace.env.get("OBJCPLUS_INCLUDE_PATH"), headers]))
    }
    if not re.search(r"//Set by buildparity\nCMAKE_\w+_LAUNCHER:", read_text(workspace.build / "CMakeCache.txt")):
        return env  # the launcher is the user's, and so are its settings
    may_be_relative = not (to_come or "$" in str(workspace.build) or _paths_may_show(workspace.build, present))
    return env | {
        "CCACHE_DIR": workspace.env.get("CCACHE_DIR") or plain_path(workspace.project.out.cache("ccache")),
        # Otherwise -g ties each object to its build tree.
        "CCACHE_NOHASHDIR": "1",
        # Makes paths into the build tree relative, so that equal generated headers match across cells.
        "CCACHE_BASEDIR": str(workspace.build) if may_be_relative else "",
        "CCACHE_STATSLOG": f"{plain_path(workspace.logs)}/ccache.log",
    }


def take_counts(workspace: CellWorkspace) -> tuple[int, int]:
    """How many compilations went through the cache since the last call, and how many it answered."""
    log = workspace.logs / "ccache.log"
    events = read_text(log).splitlines()
    log.unlink(missing_ok=True)
    return sum(event.startswith("#") for event in events), sum(event.endswith("_cache_hit") for event in events)
