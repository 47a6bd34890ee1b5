"""`buildparity report`."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from orchestrator.cli import options, screen
from orchestrator.loader import load
from orchestrator.pipeline.conclude import Past, judge_project, publish
from orchestrator.pipeline.fixing import add_fixes
from orchestrator.pipeline.stored import stored_results
from orchestrator.project import Project


def work(
    project: Project,
    globs: Sequence[str],
    set_name: str | None,
    paths: Sequence[Path],
    past: Past,
    tests: str | None = None,
    any_checkout: bool = False,
) -> int:
    stored = stored_results(project, project.select(globs, set_name), paths, tests, any_checkout)
    report = judge_project(project, stored.results, "report", past, set_name, tests)
    report.notes = [*report.notes, *stored.notes]
    project.out.prepare()
    add_fixes(report, project)
    report = publish(report, project.out, past, project.root)
    return screen.finish(report, project.out)


@click.command("report")
@click.argument("paths", nargs=-1, type=Path)
@click.option(
    "--any-checkout", is_flag=True, help="Take all results of this commit, whatever their jobs added or changed."
)
@options.together(options.cells, options.past, options.project)
def command(
    paths: tuple[Path, ...],
    any_checkout: bool,
    globs: tuple[str, ...],
    set_name: str | None,
    baseline: Path | None,
    history: Path | None,
    **where: Any,
) -> int:
    """Compare stored cell results, and build nothing.

    It looks below PATHS, or else in --out. A result from other sources or another matrix counts as missing.
    """
    return work(load(**where), globs, set_name, paths, Past.open(baseline, history), any_checkout=any_checkout)
