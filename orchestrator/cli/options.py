"""Options that several commands share."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from orchestrator.jobs import MAX_JOBS

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


def together(*options: Callable[[Any], Any]) -> Callable[[F], F]:
    def apply(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return apply


def _variables(_context: click.Context, _option: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if bad := next((entry for entry in given if not re.match(r"[^=\s-][^=\s]*=", entry)), None):
        raise click.BadParameter(f"'{bad}' is not VAR=VALUE")
    return dict(entry.split("=", 1) for entry in given)


def _expression(_context: click.Context, _option: click.Parameter, given: str | None) -> str | None:
    try:
        return given if given is None else re.compile(given).pattern
    except re.error as error:
        raise click.BadParameter(f"'{given}' is not a regular expression: {error}") from None


matrix = click.option("--matrix", type=FILE, metavar="FILE", help="Read this matrix. [default: matrix.yaml]")
source = click.option(
    "--source",
    type=FOLDER,
    metavar="DIR",
    help="Name the folder of the top CMakeLists.txt, meson.build, pyproject.toml or Makefile.",
)
out = click.option("--out", type=FOLDER, metavar="DIR", help="Keep trees and reports here. [default: .buildparity]")
variables = click.option(
    "-D",
    "variables",
    multiple=True,
    callback=_variables,
    metavar="VAR=VALUE",
    help="Set a CMake variable or a Meson option in all cells.",
)
project = together(matrix, source, out, variables)
"""The arguments of `loader.load`."""

set_name = click.option("--set", "set_name", metavar="NAME", help="Take only the cells of this set of the matrix.")
cells = together(
    click.option("--cell", "globs", multiple=True, metavar="GLOB", help="Take only the cells whose id matches."),
    set_name,
)
tests = click.option("--tests", callback=_expression, metavar="REGEX", help="Run only the tests whose name matches.")
jobs = click.option(
    "-j",
    "--jobs",
    type=click.IntRange(1, MAX_JOBS),
    metavar="N",
    help="Run this many jobs in all cells together. [default: cores]",
)
fresh = click.option("--fresh", is_flag=True, help="Use no build tree and no cache of an earlier run.")
history = click.option(
    "--history", type=Path, metavar="DIR", help="Add this run to this folder, and compare it with the earlier ones."
)
past = together(
    click.option(
        "--baseline", type=FILE, metavar="REPORT_JSON", help="Fail only on findings that this report does not have."
    ),
    history,
)
