"""`buildparity bisect`."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from orchestrator.bisection import blame
from orchestrator.bisection.folder import lock_bisect_dir
from orchestrator.bisection.target import BisectTarget, last_report
from orchestrator.cli import options
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.jobs import JobPool
from orchestrator.loader import load
from orchestrator.text import for_log

_MOST_MINUTES = 7 * 24 * 60


def _show(text: str, err: bool = False) -> None:
    click.echo(for_log(text), err=err)


def _commits(target: BisectTarget, good: str | None, bad: str | None, history: Path | None) -> blame.Commits:
    report = blame.with_past(target.report, history) if history else target.report
    if known := good or blame.last_good(report, target.finding.id):
        return blame.Commits(known, bad)
    if history:
        raise UserError(f"{history} has no run in which {target.finding.id} was good. Name a commit with --good.")
    raise click.UsageError("Say what to look for: the commit with --good REF or --history DIR, or else --files.")


def _check_usage(name: str | None, has_commits: bool, files: bool, new: bool, history: Path | None) -> None:
    if new and (name or has_commits or files or not history):
        raise click.UsageError("--new takes --history DIR, and no test, finding, --good, --bad or --files.")
    if not (new or name):
        raise click.UsageError("Name a finding's id or a failing test from the last report.")
    if files and has_commits:
        raise click.UsageError("--files compares two cells of the present sources, so it takes no --good or --bad.")


@click.command("bisect")
@click.argument("name", metavar="[TEST-OR-FINDING]", required=False)
@click.option("--good", metavar="REF", help="Find the commit. REF names one that does not have the finding.")
@click.option("--bad", metavar="REF", help="Name a commit that has the finding. [default: the last report's]")
@click.option("--files", is_flag=True, help="Find the file, the flag and the assert.")
@click.option("--new", is_flag=True, help="Find the commit of each new error, and exit 0. Needs --history.")
@click.option(
    "--history", type=options.FOLDER, metavar="DIR", help="Take --good from this history, and add the commit to it."
)
@click.option("--minutes", type=click.FloatRange(0, _MOST_MINUTES), metavar="N", help="Stop after this long.")
@click.option("--cell", "globs", multiple=True, metavar="GLOB", help="Build only in the cells whose id matches.")
@options.together(options.jobs, options.project)
def command(
    name: str | None,
    good: str | None,
    bad: str | None,
    files: bool,
    new: bool,
    history: Path | None,
    minutes: float | None,
    globs: tuple[str, ...],
    jobs: int | None,
    **where: Any,
) -> int:
    """Find the commit, or the file, flag and assert, behind a finding of the last report.

    The work happens under --out. Your checkout and the cells' build trees stay as they are.
    """
    _check_usage(name, bool(good or bad), files, new, history)
    project = load(**where)
    project = replace(project, cells=project.select(globs))
    report, seconds = last_report(project), None if minutes is None else minutes * 60
    masked = project.secrets.in_excerpt

    def progress(text: str) -> None:
        _show(masked(text), err=True)

    if new and history:
        with lock_bisect_dir(project.out, JobPool(jobs), progress) as workdir:
            results = blame.bisect_new(workdir, project, report, seconds, history)
        answers = masked("\n".join(map(str, results)))
        _show(answers or "No new error has a last good commit, so there is nothing to bisect.")
        return 0
    target = BisectTarget.about(name or "", project, report)
    commits = None if files else _commits(target, good, bad, history)
    with lock_bisect_dir(project.out, JobPool(jobs), progress) as workdir:
        result = blame.bisect_one(workdir, target, commits, seconds, history)
    if result.undecided:
        raise NoVerdictError(masked(str(result)))
    _show(masked(f"\n{result}"))
    return 0
