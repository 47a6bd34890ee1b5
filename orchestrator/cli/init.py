"""`buildparity init`."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import click

from orchestrator import owned
from orchestrator.building.registry import BUILDERS, COMMANDS
from orchestrator.cli import options
from orchestrator.errors import NoVerdictError, UserError
from orchestrator.init.choice import find_source, other_builds, require_builder
from orchestrator.init.commands import find_test_target
from orchestrator.init.inspection import inspect
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.writing import flow, matrix_text, noxfile_text
from orchestrator.loader import DEFAULT_FILE
from orchestrator.results.out import DEFAULT_NAME, Out
from orchestrator.sources.files import read_text
from orchestrator.text import clipped, defused, one_line, some

_MOST_LEFT_OUT = 12


def _say(line: str, err: bool = False) -> None:
    click.echo(defused(one_line(line)), err=err)


def _create(path: Path, text: str) -> None:
    owned.create(path, text)
    _say(f"Wrote {path}")


def _summary_line(name: str, entry: Entry) -> str:
    line = f"{name}: {flow(entry.value)}"
    return f"  {line}" if entry.verified else f"  # {line}  ({clipped(entry.remark, 200)})"


def _summary(found: Proposal) -> Iterator[str]:
    """Yields the lines that summarize the proposed matrix."""
    for name, entry in (found.keys | found.cmake | found.options).items():
        yield _summary_line(name, entry)
    if found.build_types:
        yield f"  build_types: {flow([entry.value for entry in found.build_types])}"
    for entry in found.left_out[:_MOST_LEFT_OUT]:
        yield f"  Left out: {flow(entry.value)}  ({clipped(entry.remark, 200)})"
    if (more := len(found.left_out) - _MOST_LEFT_OUT) > 0:
        yield f"  Left out: {more} more, which the matrix lists."
    for name, entries in {"overrides": found.overrides, "tests": found.suites, "macros": found.macros}.items():
        yield from (_summary_line(name, entry) for entry in entries)
    if found.public_headers:
        yield f"  public_headers: {some(found.public_headers, 4)}"
    if found.reach and found.has_tests:
        yield _summary_line("reach", found.reach)
    if found.error:
        yield f"The project does not configure, so the matrix has little but the defaults: {clipped(found.error, 600)}"
    elif not found.has_tests:
        yield "No tests were found that can run, so cells are only built and audited."


def _advice(found: Proposal, matrix: Path, folder: Path, out: Out) -> Iterator[str]:
    """Yields what else the user should know about the proposed matrix."""
    yield from dict.fromkeys(found.remarks)
    if found.written:
        yield f"Configuring wrote {some(found.written, 5)} among the sources, so each cell will work in a copy."
    if not found.has_tests and found.builder != COMMANDS and find_test_target(folder):
        yield f"Its Makefile has tests. For those, remove {matrix} and run `buildparity init --builder {COMMANDS}`."
    if found.error and found.builder != "pip":
        yield f"The build system's output is under {os.path.relpath(out.cache('init'))}"


def _propose(matrix: Path, top: Path, wanted: str | None, out: Out, variables: dict[str, str]) -> Proposal:
    """Inspects the project with the wanted or the likely builder, and returns a matrix for it."""

    def with_builder(builder: str, source: Path = top) -> Proposal:
        return inspect(matrix, source, builder, out, variables, lambda what: _say(f"Trying {what}", err=True))

    found = with_builder(require_builder(top, wanted))
    if wanted or found.has_tests:
        return found
    # The tests may be in one build system only, with the others there for clients.
    for source, builder in other_builds(top, found.builder):
        if variables and builder not in ("pip", found.builder):  # they were meant for the first
            continue
        with suppress(UserError, NoVerdictError):
            if (other := with_builder(builder, source)).has_tests:
                why = "does not configure" if found.error else "has no tests"
                other.remarks.append(f"The project's {found.builder} build {why}, so this is another of its builds.")
                other.remarks.append(f"To take that one, pass --builder {found.builder}.")
                return other
    return found


def _offer_noxfile(noxfile: Path, matrix: Path) -> None:
    """Writes a noxfile or, if there is one, says what to add to it."""
    text = noxfile_text(os.path.relpath(matrix, noxfile.parent))
    if not os.path.lexists(noxfile):
        _create(noxfile, text)
    elif "orchestrator.sessions" in read_text(noxfile):
        _say(f"Kept {noxfile}, which already registers a matrix.")
    else:
        _say(f"Kept {noxfile}. For one session per cell, add these lines to it:")
        for line in filter(None, text.splitlines()):
            _say(f"  {line}")


@click.command("init")
@click.argument(
    "folder", metavar="[DIR]", required=False, type=click.Path(exists=True, file_okay=False, path_type=Path)
)
@click.option(
    "--builder",
    type=click.Choice(list(BUILDERS), case_sensitive=False),
    help="Choose the builder, if the project has the files of several.",
)
@options.together(options.matrix, options.source, options.out, options.variables)
def command(
    folder: Path | None,
    matrix: Path | None,
    source: Path | None,
    out: Path | None,
    variables: dict[str, str],
    builder: str | None,
) -> None:
    """Inspect a project, and write its matrix.yaml and noxfile.py.

    It chooses the builder. It configures a CMake or Meson project a few times, under --out, to try its guesses.
    It builds only to try a switch for the project's asserts or a toolchain file, and overwrites nothing.
    The matrix records each -D, and CMAKE_PREFIX_PATH from the environment.
    """
    folder = folder or (matrix.parent if matrix else Path())
    matrix = matrix or folder / DEFAULT_FILE
    if not matrix.parent.is_dir():
        raise UserError(f"the folder {matrix.parent} does not exist")
    if source:
        require_builder(source, builder)
    error = ""
    if os.path.lexists(matrix):
        _say(f"Kept {matrix}. To compare it with a new one, pass --matrix with another name.")
        if variables:
            _say(f"Nothing was recorded of {some(list(variables), 8)}. Set that under `cmake` in the matrix.")
    else:
        trees = Out((out or matrix.parent / DEFAULT_NAME).resolve())
        top = source.resolve() if source else find_source(folder.resolve(), builder)
        found = _propose(matrix.parent.resolve() / matrix.name, top, builder, trees, variables)
        _create(matrix, matrix_text(found))
        error = found.error
        for line in [*_summary(found), *_advice(found, matrix, source or folder, trees)]:
            _say(line)
    _offer_noxfile(matrix.parent / "noxfile.py", matrix)
    if error:
        _say(f"Next: mend that error, remove {matrix}, and run `buildparity init` again.")
        return
    named = [] if matrix == Path(DEFAULT_FILE) else ["--matrix", str(matrix)]
    _say(f"Next: {shlex.join(['buildparity', 'run', *named, *(['--out', str(out)] if out else [])])}")
