"""`consumer`: installs the library, and builds and runs the user's client against it with the opposite NDEBUG."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from orchestrator import process
from orchestrator.audits.answers import first_error_line
from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.building.cmake.arguments import cmake_program
from orchestrator.building.cmake.build import build
from orchestrator.building.cmake.configure import configure
from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.failures import machine_trouble
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.messages import clean, read_test_output
from orchestrator.errors import UserError
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.matrix.cells import Cell, variable_name
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Excerpt, Failure, Location, Record
from orchestrator.sources.files import read_text

Step = Literal["install", "configure", "compile", "link", "run"]

_SHOWN_CHARACTERS = 4000
_MOST_FAULTS = 10
# The library's own options mean nothing to a client, but the toolchain and the places of dependencies do.
_FOR_CLIENT = re.compile(r"CMAKE_(?!INSTALL_|PROJECT_|BUILD_TYPE|\w+_OUTPUT_DIRECTORY)\w+|\w+_(ROOT|DIR)")
_FROM_CACHE = re.compile(r"CMAKE_((C|CXX|CUDA|HIP)_COMPILER|TOOLCHAIN_FILE|PREFIX_PATH)")
_SETTING = {"on": "with asserts", "off": "with NDEBUG"}
_REMEDY = (
    "Whatever the headers use must be in the library, and look the same, whichever NDEBUG each side has. Define "
    "checking functions in every build, or tie them to a configure-time switch in a generated header."
)
_SETUP_REMEDY = "Fix this first: until the client works with the library's own setting, nothing is known of the other."


class Fault(Record):
    step: Step
    message: str
    symbol: str = ""
    location: Location | None = None
    excerpt: Excerpt | None = None
    output: str = ""


class Facts(Record):
    asserts: Literal["on", "off"]
    """The library's setting."""
    faults: list[Fault] = Field([])
    regardless: bool = False
    """The faults show with the library's own setting too."""


def _run(
    workspace: CellWorkspace, argv: process.Argv, log: Path, timeout: float, **env: str
) -> tuple[process.Step, str]:
    with workspace.pool.slots():
        step = process.run(argv, cwd=workspace.build, env=workspace.env | env, log=log, timeout=timeout)
    output = clean(read_text(log))
    if not step.ok and (trouble := machine_trouble(output, step)):
        raise NotCheckedError(f"for the client, {trouble}")
    return step, output


def _no_answer(what: str, step: process.Step, output: str) -> NotCheckedError:
    if step.timed_out:
        return NotCheckedError(f"{what} took too long", "Raise `timeouts`.")
    if step.ok:
        return NotCheckedError(f"the output of {what} is missing or cut short")
    return NotCheckedError(f"{what} ended with status {step.exit_code}: {first_error_line(output)[:200]}")


def _install(context: AuditContext, stage: Path) -> Fault | None:
    """DESTDIR keeps absolute destinations inside the stage too, which --prefix would not."""
    workspace = context.workspace
    argv = [cmake_program(workspace.project), "--install", str(workspace.build)]
    log = workspace.logs / "consumer-install.log"
    step, output = _run(workspace, argv, log, workspace.project.spec.timeouts.build, DESTDIR=str(stage))
    if not step.ok:
        if "CMake Error" not in output:
            raise _no_answer("`cmake --install`", step, output)
        return Fault(step="install", message="`cmake --install` failed", output=output[-_SHOWN_CHARACTERS:])
    if not any(path.is_file() for path in stage.rglob("*")):
        if "Install configuration" not in output or "-- Installing: " in output:
            raise _no_answer("`cmake --install`", step, output)
        return Fault(step="install", message="the project has no install() rules")

    def staged(path: re.Match[str]) -> str:
        return f"{stage}{path[0]}" if Path(f"{stage}{path[0]}").exists() else path[0]

    for file in [*stage.rglob("*.cmake"), *stage.rglob("*.pc")]:
        if file.is_file() and not file.is_symlink():
            text = read_text(file)
            if (moved := re.sub(r'(?:(?<=["=;])|(?<=-[IL]))/\w[^\s";]*', staged, text)) != text:
                file.unlink()  # it may be read-only
                file.write_text(moved, encoding="utf-8")
    return None


def _client_cell(context: AuditContext, stage: Path, asserts: str) -> Cell:
    cell, cache = context.workspace.cell, context.tree.cache
    variables = {variable_name(key): value for key, value in cell.cmake.items()}
    variables = {name: value for name, value in variables.items() if _FOR_CLIENT.fullmatch(name)}
    variables |= {name: value for name, value in cache.items() if _FROM_CACHE.fullmatch(name) and "/" in value}
    prefix = f"{stage}{cache.get('CMAKE_INSTALL_PREFIX', '')}"
    variables["CMAKE_PREFIX_PATH"] = ";".join(filter(None, [prefix, variables.get("CMAKE_PREFIX_PATH")]))
    env = {"UBSAN_OPTIONS": "halt_on_error=1"} | cell.env
    for name, pattern in (("LD_LIBRARY_PATH", "*.so*"), ("PKG_CONFIG_PATH", "*.pc")):
        if folders := sorted({str(path.parent) for path in stage.rglob(pattern)}):
            env[name] = os.pathsep.join(filter(None, [*folders, context.workspace.env.get(name)]))
    defines = [define for define in cell.defines if define.partition("=")[0] != "NDEBUG"]
    return replace(
        cell,
        cmake=variables,
        env=env,
        strips_ndebug=asserts == "on",
        defines=(*defines, *["NDEBUG"] * (asserts == "off")),
        flags=tuple(flag for flag in cell.flags if not re.match(r"-[DU]NDEBUG\b", flag)),
    )


def _run_fault(client: CellWorkspace, message: str, output: str) -> Fault:
    fault = Fault(step="run", message=message, output=output[-_SHOWN_CHARACTERS:])
    if said := next((found for found in read_test_output(output) if found.file), None):
        place = client.locator.place(said.file or "", said.line)
        return fault.model_copy(update={"location": place.location, "excerpt": place.excerpt})
    return fault


def _run_tests(client: CellWorkspace, ctest: Sequence[str]) -> list[Fault]:
    limits = client.project.spec.timeouts
    argv = [*ctest, "--output-on-failure", "--timeout", f"{limits.test:f}"]
    step, output = _run(client, argv, client.logs / "ctest.log", limits.build)
    if step.ok and re.search(r"^100% tests passed", output, re.MULTILINE):
        return []
    if step.ok and "No tests were found" in output:
        raise NotCheckedError("all tests of the client are disabled", "Enable one.")
    summary = output.partition("The following tests FAILED:")[2]
    failed = re.findall(r"^\s+\d+ - (.*) \(([\w ]+)\)", summary, re.MULTILINE)
    if not failed or "Errors while running CTest" not in output:
        raise _no_answer("the client's ctest", step, output)
    if all(how == "Subprocess killed" for _, how in failed):
        raise NotCheckedError("a test of the client was killed")
    return [_run_fault(client, ", ".join(name for name, _ in failed), output)]


def _run_programs(client: CellWorkspace) -> list[Fault]:
    faults = []
    for target in CMakeTree(client.build).targets:
        if target.kind == "EXECUTABLE" and (path := client.build / target.artifacts[0]).exists():
            step, output = _run(client, [path], client.logs / f"{target.name}.log", client.project.spec.timeouts.test)
            if not step.ok:
                faults.append(_run_fault(client, target.name, output))
    return faults


def _run_client(client: CellWorkspace) -> list[Fault]:
    """Runs its ctest tests, or else its programs."""
    ctest = [re.sub(r"cmake(?=[^/]*$)", "ctest", cmake_program(client.project)), "-C", client.cell.base_type]
    step, listing = _run(client, [*ctest, "-N"], client.logs / "list.log", client.project.spec.timeouts.configure)
    total = re.search(r"^Total Tests: (\d+)\n", listing, re.MULTILINE)
    if not (step.ok and total):
        raise _no_answer("the client's `ctest -N`", step, listing)
    return _run_tests(client, ctest) if int(total[1]) else _run_programs(client)


def _fault(failure: Failure) -> Fault:
    steps: dict[str, Step] = {"configure": "configure", "link": "link"}
    shared = failure.model_dump(include={"message", "symbol", "location", "excerpt", "output"})
    return Fault(step=steps.get(failure.kind, "compile"), **shared)


def _try_client(context: AuditContext, source: Path, stage: Path, asserts: str) -> list[Fault]:
    workspace = context.workspace
    project = replace(workspace.project, source=source, spec=workspace.project.spec.model_copy(update={"preset": None}))
    folder = stage.with_name(f"asserts-{asserts}")
    client = CellWorkspace(project, _client_cell(context, stage, asserts), folder, workspace.pool, workspace.files)
    configured = configure(client)
    done = build(client, ["all"]) if configured.ok else configured
    if done.gaps:
        raise NotCheckedError(f"for the client, {done.gaps[0].reason}")
    return [_fault(failure) for failure in done.failures[:_MOST_FAULTS]] or _run_client(client)


def _portable(context: AuditContext, fault: Fault) -> Fault:
    """Without the scratch folder's path. A place in an installed header becomes that in its original."""
    workspace, location = context.workspace, fault.location
    scratch = str(workspace.scratch / "consumer")
    if location and str(workspace.project.root / location.file).startswith(scratch):
        place = workspace.locator.place(Path(location.file).name, location.line)
        location = place.location if place.own else None

    def plain(text: str) -> str:
        return workspace.locator.portable(text).replace(workspace.locator.portable(scratch), "{consumer}")

    excerpt = fault.excerpt if location else None
    texts = {"message": plain(fault.message), "output": plain(fault.output)}
    return fault.model_copy(update={"location": location, "excerpt": excerpt, **texts})


def collect(context: AuditContext) -> dict[str, Any] | None:
    workspace = context.workspace
    if (named := workspace.project.spec.audits.consumer) is None:
        return None
    source = (workspace.project.folder / named).resolve()
    if not (source / "CMakeLists.txt").is_file():
        raise UserError(f"`audits.consumer`: there is no CMakeLists.txt in {source}")
    if not context.built:
        return None  # a build finding explains it
    stage = workspace.scratch / "consumer" / "installed"
    own: Literal["on", "off"] = "on" if workspace.cell.settings["asserts"] == "on" else "off"
    if not_installed := _install(context, stage):
        faults, regardless = [not_installed], True
    else:
        faults = _try_client(context, source, stage, _opposite(own))
        matched = _try_client(context, source, stage, own) if faults else []
        faults, regardless = matched or faults, bool(matched)
    portable = [_portable(context, fault) for fault in faults]
    return Facts(asserts=own, faults=portable, regardless=regardless).model_dump(mode="json")


def _opposite(asserts: str) -> str:
    return "off" if asserts == "on" else "on"


def _title(facts: Facts, fault: Fault) -> str:
    if fault.step == "install":
        return f"The library cannot be installed for its client: {fault.message}"
    fails = "fails when it runs" if fault.step == "run" else f"does not {fault.step}"
    if facts.regardless:
        return f"The client {fails}, even with the same NDEBUG setting as the library: {fault.message}"
    client, library = _SETTING[_opposite(facts.asserts)], _SETTING[facts.asserts]
    return f"A client built {client} {fails} against the library built {library}: {fault.message}"


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    found = {cell: Facts.model_validate(entry) for cell, entry in facts.items()}
    drafts: dict[tuple[str, ...], Draft] = {}
    for cell, entry in found.items():
        for fault in entry.faults:
            cause = fault.symbol or (fault.excerpt.anchor if fault.excerpt and fault.step != "run" else fault.message)
            key = ("regardless" if entry.regardless else entry.asserts, fault.step, cause)
            draft = Draft(
                kind="consumer",
                key=key,
                title=_title(entry, fault),
                affected={},
                passing=[],
                location=fault.location,
                excerpt=fault.excerpt,
                output=fault.output,
                remedy=_SETUP_REMEDY if entry.regardless else _REMEDY,
            )
            drafts.setdefault(key, draft).affected[cell] = []
    for draft in drafts.values():
        draft.passing = [cell for cell, entry in found.items() if cell not in draft.affected and not entry.regardless]
    return Judgement(list(drafts.values()))
