"""What a configured tree says about its tests before anything is built. Only ctest's files say anything."""

from __future__ import annotations

from orchestrator.building.workspace import CellWorkspace
from orchestrator.sources.files import read_text
from orchestrator.testing.runners.ctest.declarations import declared_tests

_PLACEHOLDER = "_NOT_BUILT"


def all_test_names(workspace: CellWorkspace) -> list[str] | None:
    """The names of the cell's tests. None where a build may add more."""
    if any(suite.runner != "ctest" for suite in workspace.cell.suites):
        return None
    if any("\ninclude(" in read_text(path) for path in workspace.build.rglob("CTestTestfile.cmake")):
        return None
    return [name for name, _, _ in declared_tests(workspace.build)]


def unlisted_targets(workspace: CellWorkspace) -> set[str]:
    """The programs that name their tests only once they are built."""
    names = (name for name, _, _ in declared_tests(workspace.build))
    return {name.partition(_PLACEHOLDER)[0] for name in names if _PLACEHOLDER in name}
