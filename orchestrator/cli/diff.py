"""`buildparity diff`."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path

import click

from orchestrator.cli import options, screen
from orchestrator.errors import UserError
from orchestrator.findings.reproduce import Invocation
from orchestrator.loader import load, load_spec
from orchestrator.pipeline.conclude import Past, judge, publish
from orchestrator.pipeline.imported import imported_results
from orchestrator.results.out import DEFAULT_NAME, Out


def _options_to_run(matrix: Path | None, cells: Collection[str]) -> tuple[str, ...] | None:
    """Returns the options with which `run` finds the project, or None unless one here has all these cells."""
    try:
        project = load(matrix)
    except UserError:
        return None
    return project.options if {cell.id for cell in project.cells}.issuperset(cells) else None


@click.command("diff")
@click.argument("pairs", nargs=-1, required=True, metavar="CELL=FILE...")
@options.together(options.past, options.matrix, options.out)
def command(
    pairs: tuple[str, ...], baseline: Path | None, history: Path | None, matrix: Path | None, out: Path | None
) -> int:
    """Compare test results that were made elsewhere.

    Each FILE is JUnit XML, lit's or GoogleTest's JSON, ctest's console log or Test.xml, Meson's testlog.json, TAP, or
    Automake's test-suite.log or console output. Repeat a CELL to give it several files. A name that is a cell id, such
    as Debug-abi_on, tells the cell's settings. `known` and `severity` apply if there is a matrix.
    """
    cells: dict[str, list[Path]] = {}
    for pair in pairs:
        name, _, file = pair.partition("=")
        if not (name and file):
            raise UserError(f"'{pair}' is not CELL=FILE. For example: Release=release.xml Debug=debug.xml")
        cells.setdefault(name, []).append(Path(file).expanduser())
    spec, past = load_spec(matrix), Past.open(baseline, history)
    folder = (matrix.parent if matrix else Path()).resolve()
    logs = {name: ", ".join(map(str, paths)) for name, paths in cells.items()}
    invocation = Invocation("diff", pairs, logs=logs, runnable=_options_to_run(matrix, cells))
    report = judge(imported_results(cells, folder), spec, invocation, past)
    target = Out((out or folder / DEFAULT_NAME).resolve())
    target.prepare()
    return screen.finish(publish(report, target, past), target)
