"""Turns a Report into text. Nothing here writes a file or starts a process."""

# No `from __future__ import annotations` here: it would hide the module of that name.
import importlib
from collections.abc import Callable

from orchestrator.results.report import Report


def _on_demand(module: str) -> Callable[[Report], str]:
    """Returns a module's `render`, imported when it is called, so that commands without a report do not load jinja."""

    def render(report: Report) -> str:
        text: str = importlib.import_module(f"{__name__}.{module}").render(report)
        return text

    return render


FORMATS: dict[str, Callable[[Report], str]] = {
    "report.json": _on_demand("record"),
    "report.md": _on_demand("markdown"),
    "report.html": _on_demand("html"),
    "junit.xml": _on_demand("junit"),
    "report.sarif": _on_demand("sarif"),
}
