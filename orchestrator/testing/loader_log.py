"""What glibc's dynamic loader says, under LD_DEBUG, about the libraries that it loads."""

from __future__ import annotations

import re
from pathlib import Path
from typing import NamedTuple

from orchestrator.sources.files import read_text

_REQUEST = re.compile(r"\tfile=(.*) \[\d+\];  (needed|dynamically loaded) by (.*) \[\d+\]$", re.MULTILINE)
_LOADED = re.compile(r"\tcalling init: (.*/.*)$", re.MULTILINE)


class Load(NamedTuple):
    """One library that a process loaded."""

    library: str
    """Its path, which may be relative to the folder of that process."""
    by: str
    """The program or library that asked for it. A program is named as it was started."""
    opened: bool
    """It came through dlopen, and not as a dependency."""


def variables(folder: Path) -> dict[str, str]:
    """The environment in which each process leaves a log in the folder."""
    return {"LD_DEBUG": "files", "LD_DEBUG_OUTPUT": str(folder / "process")}


def read_loads(folder: Path) -> set[Load]:
    loads = set()
    for log in folder.iterdir():
        text = read_text(log)
        requests = _REQUEST.findall(text)
        for library in _LOADED.findall(text):
            names = (library, library.rpartition("/")[2])
            loads |= {Load(library, by, how != "needed") for asked, how, by in requests if asked in names}
    return loads
