"""`buildparity list`."""

from __future__ import annotations

import json
import shlex
from typing import Any

import click

from orchestrator.building.registry import BUILDERS
from orchestrator.cli import options
from orchestrator.loader import load
from orchestrator.matrix.cells import Cell
from orchestrator.project import Project


def _lines(project: Project, cell: Cell) -> dict[str, list[str]]:
    return {
        "settings": [f"{name}={value}" for name, value in cell.settings.items()],
        project.builder: BUILDERS[project.builder].main_arguments(project, cell),
        "without": ["-DNDEBUG"] if cell.strips_ndebug else [],
        "options": [f"{name}={value}" for name, value in cell.options.items()],
        "defines": list(cell.defines),
        "flags": list(cell.flags),
        "link_flags": list(cell.link_flags),
        "env": [f"{name}={value}" for name, value in cell.env.items()],
    }


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list, with all that each cell gives its builder.")
@options.together(options.cells, options.project)
def command(as_json: bool, globs: tuple[str, ...], set_name: str | None, **where: Any) -> None:
    """Show the cells, with their settings and the arguments for their builder."""
    project = load(**where)
    cells = project.select(globs, set_name)
    if not as_json:
        for cell in cells:
            rows = (f"  {label}: {shlex.join(words)}" for label, words in _lines(project, cell).items() if words)
            click.echo("\n".join([cell.id, *rows]))
        return
    sets = project.sets()
    entries = [
        {
            "id": cell.id,
            "settings": cell.settings,
            "sets": [name for name, ids in sets.items() if cell.id in ids],
            f"{project.builder}_args": BUILDERS[project.builder].arguments(project, cell),
            "options": cell.options,
            "defines": cell.defines,
            "flags": cell.flags,
            "link_flags": cell.link_flags,
            "env": cell.env,
        }
        for cell in cells
    ]
    click.echo(json.dumps(entries, indent=2))
