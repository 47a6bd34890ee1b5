"""`buildparity run`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from orchestrator.cli import options, screen
from orchestrator.jobs import JobPool
from orchestrator.loader import load
from orchestrator.matrix.cells import Cell
from orchestrator.pipeline.conclude import Past, judge_project, publish
from orchestrator.pipeline.occupancy import Request
from orchestrator.pipeline.preflight import preflight
from orchestrator.pipeline.run import run_cells
from orchestrator.project import Project
from orchestrator.results.model import CellResult


def work(
    project: Project,
    cells: Sequence[Cell],
    tests: str | None,
    jobs: int | None,
    fresh: bool,
    *,
    needs_match: bool = False,
) -> list[CellResult]:
    project.out.prepare()
    if fresh:
        project.out.distrust_caches()
        project = replace(project, fresh=True)
    before = project.snapshot()
    preflight(project, cells, before.files)
    with screen.progress(cells) as progress:
        return run_cells(Request(project, JobPool(jobs), progress, before, tests, needs_match), cells)


@click.command("run")
@options.together(options.cells, options.tests, options.jobs, options.fresh, options.past, options.project)
def command(
    globs: tuple[str, ...],
    set_name: str | None,
    tests: str | None,
    jobs: int | None,
    fresh: bool,
    baseline: Path | None,
    history: Path | None,
    **where: Any,
) -> int:
    """Configure, build, test and audit the cells, and compare them."""
    project, past = load(**where), Past.open(baseline, history)
    results = work(project, project.select(globs, set_name), tests, jobs, fresh, needs_match=True)
    report = publish(judge_project(project, results, "run", past), project.out, past, project.root)
    return screen.finish(report, project.out)
