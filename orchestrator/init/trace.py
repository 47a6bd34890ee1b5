"""Reads CMake's trace of one configure: what it downloads, and which variables its conditions test."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.building.cmake.downloads import without_logins

_WANTED = re.compile(
    r'"cmd":"(if|elseif|option|cmake_dependent_option|file|execute_process|add_custom_\w+|externalproject_add|_*fetchcontent_\w+)"',
    re.IGNORECASE,
)
_REMOTE = re.compile(r"\b(?:https?|ftps?|git|ssh|svn)://\S|\bgit@[\w.-]+:")
_FETCHER = re.compile(r"(^|[/;\s])(curl|wget|git)[;\s]")
_INSTALLER = re.compile(r"(^|[/;\s])(pip3?|npm|conan|vcpkg)[;\s]+install\b|git[;\s]+submodule[;\s]+update")
# Declaring content fetches nothing, as find_package may yet provide it.
_POPULATES = re.compile(r"__fetchcontent_(dopopulation|directpopulate|populate\w+)|externalproject_add")


@dataclass
class Trace:
    """What one configure was seen to do."""

    downloads: set[str] = field(default_factory=set)
    """The places that fetch something, while configuring or later in the build."""
    conditions: set[str] = field(default_factory=set)
    """The words in the project's own `if()` calls. Some switches are never declared as options."""
    options: dict[str, Path] = field(default_factory=dict)
    """The file that first declares each option."""


def _downloads(command: str, arguments: list[str]) -> bool:
    text = " ".join(arguments)
    if command == "file":
        return arguments[:1] == ["DOWNLOAD"] and bool(_REMOTE.search(text))
    if command == "execute_process" or command.startswith("add_custom_command"):
        return bool(_INSTALLER.search(text) or (_FETCHER.search(text) and _REMOTE.search(text)))
    return bool(_POPULATES.fullmatch(command) and _REMOTE.search(text))


def _without_repeats(lines: Iterable[str]) -> Iterator[str]:
    """Yields each distinct call once, whatever its frame, line and time. A large project repeats many."""
    seen = set()
    for line in lines:
        call = hash(line.partition(',"frame":')[0])
        if call not in seen:
            seen.add(call)
            yield line


def read_trace(path: Path, root: Path) -> Trace:
    trace = Trace()
    if not path.exists():
        return trace
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in filter(_WANTED.search, _without_repeats(lines)):
            try:
                call = json.loads(line)
            except ValueError:  # the last line, if CMake was ended
                continue
            command = call["cmd"].lower()
            if command in ("if", "elseif"):
                if call["file"].startswith(f"{root}/"):
                    trace.conditions.update(call["args"])
            elif command.endswith("option"):
                trace.options.setdefault(next(iter(call["args"]), ""), Path(call["file"]))
            elif _downloads(command, call["args"]):
                address = next(
                    (word for word in re.split(r"[\s;]", " ".join(call["args"])) if _REMOTE.search(word)), ""
                )
                trace.downloads.add(without_logins(address) or f"{call['file']}:{call['line']}")
    return trace
