"""Turns the output of a failed configure or build step into failures."""

from __future__ import annotations

import shutil
from collections.abc import Iterable

from orchestrator.building.template_uses import instantiation_site
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.build_messages import read_build_output
from orchestrator.diagnostics.locator import BUILD, Place
from orchestrator.diagnostics.messages import clean, read_test_output
from orchestrator.diagnostics.shapes import Message
from orchestrator.errors import NotCheckedError
from orchestrator.results.model import Failure, FailureKind, Gap
from orchestrator.text import some
from orchestrator.toolchain.breakdowns import tool_error

_SHOWN_CHARACTERS = 4000
_SOURCES_NAMED = 5
_FULL_DISK_BYTES = 1 << 20


def disk_is_full(workspace: CellWorkspace) -> bool:
    """Returns whether the disk is full. Tools then lose their messages, and CMake exits 0 with files cut short."""
    return shutil.disk_usage(workspace.folder).free < _FULL_DISK_BYTES


def machine_gap(step: str, error: NotCheckedError) -> Gap:
    """Returns the gap for a step, such as `configuring`, that failed through no fault of the project's."""
    return Gap.of("build", error.within(f"{step} failed, as "))


def silent_failure(tool: str, exit_code: int) -> NotCheckedError:
    """Returns the error for a tool that failed without a message."""
    return tool_error(tool, f"ended with status {exit_code} and did not say why")


def _place(workspace: CellWorkspace, message: Message, output: str) -> Place | None:
    """Returns an error's site. In a library's template or macro, that is the project's line which uses it."""
    printed = workspace.locator.place(message.file, message.line) if message.file else None
    if printed and printed.own:
        return printed
    return workspace.locator.first_own(message.frames) or instantiation_site(workspace, message, output) or printed


def located_failure(workspace: CellWorkspace, kind: FailureKind, message: Message, output: str) -> Failure:
    """Returns the failure for a tool's message, with its site."""
    place = _place(workspace, message, output)
    start = output.rfind("\n", 0, max(0, message.offset - 400)) + 1
    return Failure(
        kind=kind,
        in_build=True,
        message=workspace.locator.portable(message.text),
        symbol=message.symbol,
        location=place.location if place else None,
        exact=bool(place and place.own and place.location.line),
        excerpt=place.excerpt if place else None,
        output=workspace.locator.portable(output[start : start + _SHOWN_CHARACTERS]),
    )


def unlocated_failure(workspace: CellWorkspace, kind: FailureKind, message: str, output: str) -> Failure:
    """Returns a failure without a site, with the end of the output."""
    portable = workspace.locator.portable
    return Failure(kind=kind, in_build=True, message=portable(message), output=portable(output[-_SHOWN_CHARACTERS:]))


def step_failures(workspace: CellWorkspace, kind: FailureKind, what: str, output: str) -> list[Failure]:
    """Returns one failure for each error site of a step that compiles, links or generates `what`."""
    output = clean(output)
    folders = [str(path) for path in (workspace.root, workspace.source, workspace.build)]
    by_site: dict[object, Failure] = {}
    for message in read_build_output(output, folders):
        failure = located_failure(workspace, "link" if message.kind == "link" else kind, message, output)
        by_site.setdefault(failure.symbol or failure.location or failure.message, failure)
    failures = list(by_site.values())
    if not failures:
        # The build runs the project's own programs too: generators, and test discovery.
        for message in read_test_output(output, folders):
            if message.kind == "assertion" or message.kind == "sanitizer":
                failures.append(located_failure(workspace, message.kind, message, output))
    return failures or [unlocated_failure(workspace, kind, f"{what} could not be built", output)]


def name_generator_inputs(workspace: CellWorkspace, tree: BuildTree, failures: Iterable[Failure]) -> None:
    """Adds to each error in a generated file the file to edit, such as TableGen's `.td` file."""
    for failure in failures:
        if failure.location and failure.location.file.startswith(f"{BUILD}/"):
            inputs = tree.generator_inputs(failure.location.file.removeprefix(f"{BUILD}/"))
            if sources := sorted({name for name, own in map(workspace.locator.name, inputs) if own}):
                sentence = f"{failure.location.file} is generated from {some(sources, _SOURCES_NAMED)}."
                failure.details = [*failure.details, sentence]
