"""Turns the output of a failed configure or build step into failures."""

from __future__ import annotations

import re
import shutil
import signal
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from orchestrator.building.template_uses import lost_use
from orchestrator.building.tree import BuildTree
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.build_messages import read_build_output
from orchestrator.diagnostics.locator import BUILD, Place
from orchestrator.diagnostics.messages import clean, read_test_output
from orchestrator.diagnostics.shapes import Message
from orchestrator.errors import NoVerdictError
from orchestrator.process import CANNOT_START, Step
from orchestrator.results.model import Failure, FailureKind, Gap
from orchestrator.text import some

_SHOWN_CHARACTERS = 4000
_SOURCES_NAMED = 5
_FULL_DISK_BYTES = 1 << 20
_TROUBLE = {
    "the disk is full": re.compile(r"No space left on device|Disk quota exceeded|[Ff]ile size limit exceeded"),
    "a process was killed, probably for lack of memory": re.compile(
        r"Killed signal terminated program|internal compiler error: Killed|unable to execute command: Killed"
        r"|virtual memory exhausted|out of memory allocating|LLVM ERROR: out of memory|terminated with signal 9"
        r"|^Killed$|Cannot allocate memory",
        re.MULTILINE,
    ),
}
RUN_AGAIN = "Run again. If it happens again, repair the tool or give it more memory (a lower -j)."
_CRASH = re.compile(r"internal compiler error: |PLEASE submit a bug report|unable to execute command: ")
# Quoted source lines, and diagnostics and assertions about the code, may hold any text.
_QUOTED_SOURCE = re.compile(r" *(?:\d+ |\+\+\+ )?\|")
_CARET = re.compile(r"[ \t~]*\^[ ~^]*")
_ABOUT_CODE = re.compile(r"[:(]\d{1,9}\)?: (?:fatal )?(?:error|warning|note)(?: #[\w-]+)?: |: Assertion [`']")
# A compiler gives the place that it had reached when it could not read or write a file.
_ABOUT_FILE = re.compile(r": fatal error: (?!static.assert)|: error: error (?:writing|closing)")
_KILLED = (-signal.SIGKILL, 128 + signal.SIGKILL)


def disk_is_full(workspace: CellWorkspace) -> bool:
    """On a full disk, tools lose their own messages, and CMake even exits 0 with its files cut short."""
    return shutil.disk_usage(workspace.folder).free < _FULL_DISK_BYTES


def _is_projects_own(line: str, following: str) -> bool:
    if _QUOTED_SOURCE.match(line) or _CARET.fullmatch(following):
        return True
    return bool(_ABOUT_CODE.search(line)) and not _ABOUT_FILE.search(line)


def _tools_own_words(output: str) -> str:
    lines = pairwise([*clean(output).split("\n"), ""])
    return "\n".join(line for line, following in lines if not _is_projects_own(line, following))


def machine_trouble(output: str, step: Step) -> str | None:
    """Why a step failed, if the machine is to blame and not the code."""
    if step.exit_code in _KILLED and not step.timed_out:
        output += "\nKilled"
    output = _tools_own_words(output)
    return next((reason for reason, pattern in _TROUBLE.items() if pattern.search(output)), None)


def breakdown(program: str | Path, step: Step) -> str | None:
    """Why a tool did not get to its end, if it did not."""
    name = Path(program).name
    if step.ok:
        return None
    if step.timed_out:
        return f"{name} took too long"
    if step.exit_code == CANNOT_START:
        return f"{name} could not be started"
    if trouble := machine_trouble(step.err, step):
        return trouble
    if step.exit_code < 0 or _CRASH.search(_tools_own_words(step.err)):
        return f"{name} crashed"
    return None


def require_end(program: str | Path, step: Step) -> Step:
    """The step, if the tool got to its end. For commands that have no report to put a gap in."""
    if reason := breakdown(program, step):
        raise NoVerdictError(f"a query got no answer, because {reason}. {RUN_AGAIN}")
    return step


def machine_gap(step: str, trouble: str) -> Gap:
    return Gap(check="build", reason=f"{step} failed, as {trouble}", remedy="Run again once that is mended.")


def _place(workspace: CellWorkspace, message: Message, output: str) -> Place | None:
    """An error inside a library's template or macro belongs to the project's line that brought it in."""
    printed = workspace.locator.place(message.file, message.line) if message.file else None
    if printed and printed.own:
        return printed
    return workspace.locator.first_own(message.frames) or lost_use(workspace, message, output) or printed


def located_failure(workspace: CellWorkspace, kind: FailureKind, message: Message, output: str) -> Failure:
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


def unexplained(workspace: CellWorkspace, kind: FailureKind, message: str, output: str) -> Failure:
    portable = workspace.locator.portable
    return Failure(kind=kind, in_build=True, message=portable(message), output=portable(output[-_SHOWN_CHARACTERS:]))


def step_failures(workspace: CellWorkspace, kind: FailureKind, what: str, output: str) -> list[Failure]:
    """One failure for each error site of a step that compiles, links or generates `what`."""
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
    return failures or [unexplained(workspace, kind, f"{what} could not be built", output)]


def name_generator_inputs(workspace: CellWorkspace, tree: BuildTree, failures: Iterable[Failure]) -> None:
    """Tells each error in a generated file what to edit, such as TableGen's `.td` file."""
    for failure in failures:
        if failure.location and failure.location.file.startswith(f"{BUILD}/"):
            inputs = tree.generator_inputs(failure.location.file.removeprefix(f"{BUILD}/"))
            if sources := sorted({name for name, own in map(workspace.locator.name, inputs) if own}):
                sentence = f"{failure.location.file} is generated from {some(sources, _SOURCES_NAMED)}."
                failure.details = [*failure.details, sentence]
