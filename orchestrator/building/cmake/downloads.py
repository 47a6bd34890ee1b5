"""Lets all trees share what FetchContent and CPM download.

`downloads.cmake` turns each download into a local archive, which CMake then unpacks and patches in the cell's own tree.
"""

from __future__ import annotations

import re
import sys
import time
from functools import cache
from pathlib import Path

import orchestrator
from orchestrator import process
from orchestrator.building.cmake.downloader import UNCHANGED, receipts
from orchestrator.building.workspace import CellWorkspace
from orchestrator.results.model import Gap
from orchestrator.results.out import Out

_START = """import sys
sys.path.insert(0, sys.argv[1])
from orchestrator.building.cmake.downloader import main
main(*sys.argv[2:])"""

_LOGIN = re.compile(
    r"""(://)[^\s/'"]+(?=@)|(Authorization: | auth using \w+ with user ).*"""
    r"""|([?&][\w-]*(?:token|key|secret|password|signature)=)[^\s&'"]+""",
    re.IGNORECASE,
)


@cache
def _began_ns() -> int:
    return time.time_ns()


def _downloader(out: Out) -> list[str]:
    python = [sys.executable, "-I", "-B", "-c", _START, str(Path(orchestrator.__file__).parents[1])]
    # CMake drops an empty argument.
    return [*python, str(out.cache("downloads")), f"-{out.generation}", str(_began_ns())]


def script(out: Out) -> str:
    """Returns the text to append to a cell's script. It differs from one command to the next."""
    values = {"downloads": str(out.cache("downloads")), "downloader": ";".join(_downloader(out))}
    settings = "".join(f"set(_buildparity_{name} [====[{value}]====])\n" for name, value in values.items())
    return "\n" + settings + Path(__file__).with_suffix(".cmake").read_text(encoding="utf-8")


def are_unchanged(out: Out, workspace: CellWorkspace) -> bool:
    """Returns whether no tag, branch or address that a tree downloaded is known to give other content now."""
    try:
        if all(receipt.request.is_pinned for receipt in receipts(workspace.build)):
            return True
    except (ValueError, KeyError, TypeError):  # a damaged receipt
        return False
    argv = [*_downloader(out), str(workspace.build)]
    step = process.capture(argv, cwd=workspace.build, env=workspace.env, timeout=workspace.timeouts.configure)
    return step.ok and step.out == UNCHANGED


def without_logins(output: str) -> str:
    """Masks the passwords and tokens that CMake prints when a download fails."""
    return _LOGIN.sub(lambda match: f"{match[1] or match[2] or match[3]}***", output)


def unconfirmed(build: Path) -> list[Gap]:
    """Returns a gap if a dependency came from the cache because its server gave no answer."""
    if not (names := sorted({receipt.name for receipt in receipts(build) if not receipt.entry.is_confirmed})):
        return []
    reason = f"the server of {', '.join(names)} gave no answer, so the last download was used, which may be out of date"
    remedy = "Run again with the server in reach, or pin the dependency with a commit's full hash or a URL_HASH."
    return [Gap(check="build", blocks=False, reason=reason, remedy=remedy)]
