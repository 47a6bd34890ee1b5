"""Turns a Report into text. Nothing here writes a file or starts a process."""

from __future__ import annotations

import importlib
import json
from collections.abc import Callable

from orchestrator.model import Report

# Above this many outcomes, indenting report.json would cost megabytes that nobody reads.
_MOST_OUTCOMES_INDENTED = 20_000


def _json(report: Report) -> str:
    indent = 2 if sum(len(cell.tests) for cell in report.cells) <= _MOST_OUTCOMES_INDENTED else None
    try:
        return report.model_dump_json(indent=indent) + "\n"
    except ValueError:
        # A file name that is not UTF-8 holds lone surrogates, which pydantic refuses to write.
        return json.dumps(report.model_dump(), indent=indent, ensure_ascii=False).encode(errors="replace").decode()


def _on_demand(module: str) -> Callable[[Report], str]:
    """A module's `render`, imported when it is called: commands that write no report should not pay for jinja."""

    def render(report: Report) -> str:
        text: str = importlib.import_module(f"{__name__}.{module}").render(report)
        return text

    return render


FORMATS: dict[str, Callable[[Report], str]] = {
    "report.json": _json,
    "report.md": _on_demand("markdown"),
    "report.html": _on_demand("html"),
    "junit.xml": _on_demand("junit"),
    "report.sarif": _on_demand("sarif"),
}
