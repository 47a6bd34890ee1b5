"""Says why one of the project's own commands failed, and whether the project or the machine is to blame."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator import process
from orchestrator.building.builder import Built
from orchestrator.building.failures import (
    disk_is_full,
    located_failure,
    machine_gap,
    silent_failure,
    step_failures,
    unlocated_failure,
)
from orchestrator.building.undefined import trace_symbols
from orchestrator.building.workspace import CellWorkspace
from orchestrator.building.wrapped.calls import Call, has_main
from orchestrator.building.wrapped.tree import RecordedTree
from orchestrator.diagnostics.build_messages import (
    read_build_output,
    read_configure_output,
    read_meson_output,
    undefined_symbols,
)
from orchestrator.diagnostics.messages import clean
from orchestrator.diagnostics.shapes import Message
from orchestrator.errors import NotCheckedError
from orchestrator.process import Step
from orchestrator.results.model import Failure, FailureKind, Gap
from orchestrator.toolchain.breakdowns import full_disk, machine_error
from orchestrator.toolchain.commands import defines_ndebug, with_asserts

_NAME = r"(?P<name>[\w+][\w.+-]*)"
# As sh, make, env, Python, setuptools, Meson and automake's `missing` say it.
_MISSING_TOOL = [
    re.compile(pattern, re.MULTILINE)
    for pattern in (
        rf"^\S+: (?:line )?\d+: (?:exec: )?{_NAME}: (?:command )?not found$",
        rf"^g?make(?:\[\d+\])?: {_NAME}: (?:No such file or directory|Command not found)$(?=\n.*Error 127)",
        rf"env: .{_NAME}.: No such file or directory$",
        rf"_execute_child\n.*\n(?:.*\^\n)?FileNotFoundError: .*: '{_NAME}'$",
        rf"command '{_NAME}' failed: (?:No such file or directory|None)",
        rf"ERROR: Program '{_NAME}' not found",
        rf"^WARNING: '{_NAME}' is missing on your system",
        rf"^Can't exec \"{_NAME}\": No such file",
    )
]
# As git, curl, wget, CMake, Meson and Python say it.
_NO_NETWORK = re.compile(
    r"(?i)(could ?n.t|could not|unable to) resolve host|Temporary failure in name resolution|Name or service not known"
    r"|Network is unreachable|<urlopen error |is the internet available|Failed to connect to \S+ port"
)
_LAST_CHARACTERS = 3000
_FILE_AND_LINE = re.compile(r"(?<![^\s:])(?P<file>[^\s:/(][^\s:(]*)(?=:\d)")
_MAKE_ERROR = re.compile(r"^(?:(?P<file>\S+?):(?P<line>\d+): |g?make(?:\[\d+\])?: )\*\*\* (?P<text>.*)", re.MULTILINE)
_RECIPE = re.compile(r"\[(?P<file>.+?):(?P<line>\d+): (?P<target>.*)\] (?P<how>.*)")
_AUTOCONF_ERROR = re.compile(r"^configure: error: (?!in [`'])(.*)", re.MULTILINE)
_PYTHON_FRAME = re.compile(r'^  File "(.+)", line (\d+)', re.MULTILINE)
_PYTHON_ERROR = re.compile(r"^(?:[\w.]+(?:Error|Exception)|error): .*", re.MULTILINE)
_MESON_FOLDER = re.compile(r"^The Meson build system$(?s:.*?)^Build dir: (.*)", re.MULTILINE)
_WRAPPERS_OWN = re.compile(r"^buildparity's compiler wrapper: .*", re.MULTILINE)


@dataclass(frozen=True)
class CommandRun:
    """One of the project's commands, once it has ended."""

    what: str
    """`configuring` or `the build`."""
    step: Step
    output: str
    timeout: float


def machine_error_of_calls(failed: Sequence[Call]) -> NotCheckedError | None:
    """Returns why one of these calls failed, if the machine is to blame."""
    for call in failed:
        if error := machine_error(call.stderr, Step(call.status)):
            return error
        if not call.stderr.strip():
            return silent_failure(call.argv[0], call.status)
    return None


def command_error(workspace: CellWorkspace, ran: CommandRun, calls: Sequence[Call]) -> NotCheckedError | None:
    """Returns why a command failed, if the machine is to blame and a second try may help."""
    if disk_is_full(workspace):
        return full_disk()
    if own := _WRAPPERS_OWN.search(ran.output):
        return NotCheckedError(own[0], "Check that the named program or file can be used, and run again.")
    # A build may fall back on something else after its compiler was killed.
    failed = [call for call in calls if call.status and (call.stderr.strip() or call.status < 0 or not ran.step.ok)]
    return machine_error_of_calls(failed) or (None if ran.step.ok else machine_error(ran.output, ran.step))


def _is_shown(call: Call, output: str) -> bool:
    """Returns whether the build's output has a call's error. Builds hide what their probes print."""
    errors = read_build_output(clean(call.stderr))
    return not errors or errors[0].text[:60] in output or call.stderr.strip().rpartition("\n")[2] in output


def failed_calls(calls: Sequence[Call], output: str | None) -> list[Call]:
    """Lists the calls that failed and never succeeded later. With `output`, only those that it shows."""
    last = {(call.output, *call.sources): call for call in calls}
    return [call for call in last.values() if call.status and (output is None or _is_shown(call, output))]


def _compiles_with_asserts_flipped(workspace: CellWorkspace, call: Call, source: Path) -> bool:
    unit = call.unit(source, "")
    flags = with_asserts(unit.flags, "on" if defines_ndebug(unit.flags) else "off")
    argv = [unit.program, *flags, "-c", str(source), "-o", str(workspace.scratch / "other-side.o")]
    with workspace.pool.slots():
        return process.capture(argv, cwd=call.directory, env=workspace.env, timeout=workspace.timeouts.build).ok


def _failed_targets(output: str) -> set[str]:
    """Returns the names of the files whose recipes make reports as failed."""
    return {Path(found["target"]).name for found in _RECIPE.finditer(output) if "ignored" not in found["how"]}


def _fails_by_asserts(workspace: CellWorkspace, call: Call, sources: Sequence[Path]) -> bool:
    """Returns whether the compiler rejected these sources, and accepts them with asserts switched the other way."""
    if not (sources and any(message.kind == "compile" for message in read_build_output(clean(call.stderr)))):
        return False
    return all(_compiles_with_asserts_flipped(workspace, call, source) for source in sources)


def ignored_failures(workspace: CellWorkspace, calls: Sequence[Call], output: str) -> list[Call]:
    """Lists the failed calls that a build ignored, as it may for an optional part or in a loop over folders.

    A probe may fail too. It fails with and without asserts, is a program or is hidden, and make does not count it.
    """
    compiled = {source for call in calls if not call.status for source in call.sources}
    failed_targets, found = _failed_targets(output), []
    for call in failed_calls(calls, None):
        sources = [source for source in call.sources if source not in compiled and source.is_file()]
        is_part = "-shared" in call.argv or (sources and not any(map(has_main, call.sources)))
        is_counted = call.output.name in failed_targets or (is_part and _is_shown(call, output))
        if is_counted or _fails_by_asserts(workspace, call, sources):
            found.append(call)
    return found


def _with_absolute_paths(call: Call) -> str:
    """Returns the compiler's messages with absolute paths, as only the call knows their folder."""

    def whole(printed: re.Match[str]) -> str:
        path = call.directory / printed[0]
        return str(path) if len(printed[0]) < 255 and path.is_file() else printed[0]

    return _FILE_AND_LINE.sub(whole, clean(call.stderr))


def call_failures(workspace: CellWorkspace, tree: RecordedTree, failed: Sequence[Call]) -> list[Failure]:
    """Returns one failure for each error site of these calls."""
    by_site: dict[object, Failure] = {}
    for call in sorted(failed, key=lambda call: call.output):
        output = workspace.locator.portable(str(call.output).removeprefix(f"{workspace.build}/"))
        for failure in step_failures(
            workspace, "compile" if call.sources else "link", output, _with_absolute_paths(call)
        ):
            kept = by_site.setdefault((failure.kind, failure.symbol or failure.location or failure.message), failure)
            kept.outputs = sorted({*kept.outputs, output})
    failures = list(by_site.values())
    trace_symbols(
        workspace, tree, failures, {name for call in failed for name in undefined_symbols(clean(call.stderr))}
    )
    return failures


def _missing_tool_gap(ran: CommandRun, calls: Sequence[Call]) -> Gap | None:
    """Returns a gap if the machine lacks Python's headers, the network or a program."""
    if any("Python.h: No such file" in call.stderr or "'Python.h' file not found" in call.stderr for call in calls):
        remedy = "Install them, as with `apt-get install python3-dev`, or name another Python in `pip.python`."
        return Gap(check="build", reason="Python's headers are not installed", remedy=remedy)
    if calls:
        return None
    if _NO_NETWORK.search(ran.output):
        reason = f"{ran.what} failed, as it could not download something"
        return Gap(check="build", reason=reason, remedy="Run again when the network is there, or fetch that first.")
    for pattern in _MISSING_TOOL:
        if found := pattern.search(ran.output[-_LAST_CHARACTERS:]):
            reason = f"{ran.what} needs the program '{found['name']}', which was not found"
            return Gap(check="build", reason=reason, remedy="Install it, or put its folder on PATH.")
    return None


def _script_message(workspace: CellWorkspace, output: str) -> Message | None:
    """Returns the error of configure, Python or make."""
    if found := _AUTOCONF_ERROR.search(output):
        return Message("compile", found[1], None, None, (), found.start())
    frames = tuple((file, int(line)) for file, line in reversed(_PYTHON_FRAME.findall(output)))
    if errors := list(_PYTHON_ERROR.finditer(output)):
        own = tuple((str(workspace.source / file), line) for file, line in frames)
        return Message("compile", errors[-1][0], None, None, own, errors[-1].start())
    if not (found := _MAKE_ERROR.search(output)):
        return None
    if recipe := _RECIPE.match(found["text"]):
        text = f"the recipe for {recipe['target']} failed: {recipe['how']}"
        return Message("compile", text, recipe["file"], int(recipe["line"]), (), found.start())
    line = int(found["line"]) if found["line"] else None
    return Message("compile", found["text"], found["file"], line, (), found.start())


def _script_failures(workspace: CellWorkspace, ran: CommandRun, kind: FailureKind) -> list[Failure]:
    output = ran.output
    if messages := read_configure_output(output):
        located = [message for message in messages if message.file] or messages[:1]
        return [located_failure(workspace, "configure", message, output) for message in located]
    if (folder := _MESON_FOLDER.search(output)) and (messages := read_meson_output(output)):
        # Where Meson runs in its build folder, as below meson-python, it names files from there.
        first = messages[0]
        if first.file and first.file.startswith("../"):
            first = replace(first, file=os.path.normpath(Path(folder[1], first.file)))
        return [located_failure(workspace, "configure", first, output)]
    # A generator of the project's may have stopped at an assertion, or a tool that is no compiler at a line.
    if failures := [failure for failure in step_failures(workspace, kind, "", output) if failure.exact]:
        return failures
    if message := _script_message(workspace, output):
        return [located_failure(workspace, kind, message, output)]
    return [unlocated_failure(workspace, kind, f"{ran.what} ended with status {ran.step.exit_code}", output)]


def blame(
    workspace: CellWorkspace, tree: RecordedTree, ran: CommandRun, calls: Sequence[Call], kind: FailureKind
) -> Built:
    """Returns the outcome of a command that failed. `kind` is for a failure that is not a compiler's."""
    if ran.step.timed_out:
        message = f"{ran.what} took longer than {ran.timeout:g} s"
        late: FailureKind = "configure" if kind == "configure" else "timeout"
        return Built([unlocated_failure(workspace, late, message, ran.output)], stopped=True)
    if error := command_error(workspace, ran, calls):
        return Built(gaps=[machine_gap(ran.what, error)], stopped=True)
    return blame_calls(workspace, tree, ran, failed_calls(calls, ran.output), kind)


def blame_calls(
    workspace: CellWorkspace, tree: RecordedTree, ran: CommandRun, failed: Sequence[Call], kind: FailureKind = "compile"
) -> Built:
    """Returns the outcome of a command in which these calls failed."""
    if gap := _missing_tool_gap(ran, failed):
        return Built(gaps=[gap], stopped=True)
    return Built(call_failures(workspace, tree, failed) or _script_failures(workspace, ran, kind), stopped=True)
