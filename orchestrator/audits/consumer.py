"""`consumer`: does a client with the opposite NDEBUG work with the library?

`header_needs.py` tells that from the public headers. This file also installs the library, and builds and runs the
user's own client against it.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from orchestrator import process
from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.header_needs import HeaderFacts, Need, header_needs
from orchestrator.audits.headers import IF_PRIVATE
from orchestrator.audits.view import BuildView, Collected
from orchestrator.building.builder import Installed
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.logs import condense
from orchestrator.errors import NotCheckedError, UserError
from orchestrator.findings.drafts import Draft, Judgement
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import Spec, Suite
from orchestrator.results.model import FAILING, CellResult, Excerpt, Failure, Gap, Location, Record
from orchestrator.results.outputs import Output
from orchestrator.stages import Plan, Stages
from orchestrator.testing.emulation import Emulation
from orchestrator.testing.failures import read_failures
from orchestrator.testing.launches import Launch
from orchestrator.testing.runners.ctest.emulators import declared_emulators
from orchestrator.toolchain.breakdowns import machine_error

Step = Literal["install", "configure", "compile", "link", "run"]

_MOST_FAULTS = 10
_OF_BUILD_TYPE = ("build_type", "asserts", "optimized")
_SETTING = {"on": "with asserts", "off": "with NDEBUG"}
_REMEDY = (
    "Whatever the headers use must be in the library, and look the same, whichever NDEBUG each side has. Define "
    "checking functions in every build, or tie them to a configure-time switch in a generated header."
)
_SETUP_REMEDY = "Fix this first: until the client works with the library's own setting, nothing is known of the other."


class Fault(Record):
    """One way in which the client failed."""

    step: Step
    message: str
    symbol: str = ""
    location: Location | None = None
    excerpt: Excerpt | None = None
    output: str = ""


class Facts(Record):
    """How the client fared against one cell's library."""

    asserts: Literal["on", "off"]
    """The library's setting."""
    faults: list[Fault] = Field([])
    regardless: bool = False
    """The faults show with the library's own setting too."""
    headers: HeaderFacts = Field(default_factory=HeaderFacts)


def _client_cell(workspace: CellWorkspace, installed: Installed, stage: Path, asserts: str) -> Cell:
    cell = workspace.cell
    env = {"UBSAN_OPTIONS": "halt_on_error=1"} | cell.env
    # Meson may install to lib64 where CMake would not look there.
    patterns = {"LD_LIBRARY_PATH": "*.so*", "PKG_CONFIG_PATH": "*.pc", "CMAKE_LIBRARY_PATH": "lib*.*"}
    for name, pattern in patterns.items():
        if folders := sorted({str(path.parent) for path in stage.rglob(pattern)}):
            env[name] = os.pathsep.join(filter(None, [*folders, workspace.env.get(name)]))
    defines = [define for define in cell.defines if define.partition("=")[0] != "NDEBUG"]
    if asserts == "off":
        defines.append("NDEBUG")
    return replace(
        cell,
        cmake=installed.variables,
        env=env,
        strips_ndebug=asserts == "on",
        defines=tuple(defines),
        flags=tuple(flag for flag in cell.flags if not re.match(r"-[DU]NDEBUG\b", flag)),
        suites=(Suite(runner="ctest"),),
    )


def _run_fault(message: str, failure: Failure) -> Fault:
    return Fault(step="run", message=message, location=failure.location, excerpt=failure.excerpt, output=failure.output)


def _run_programs(client: Stages) -> list[Fault]:
    workspace, faults = client.workspace, []
    emulation = Emulation(workspace, client.tree, client.builder.project.out, declared_emulators)
    for target in client.tree.targets:
        if target.kind != "EXECUTABLE" or not (path := workspace.build / target.artifacts[0]).exists():
            continue
        log = workspace.logs / f"{target.name}.log"
        launch = emulation.completed(Launch([str(path)], workspace.build))
        if obstacle := emulation.obstacle(launch, workspace.env):
            raise obstacle.within("for the client, ")
        with workspace.pool.slots():
            limit = workspace.timeouts.test
            step = process.run(launch.command, cwd=workspace.build, env=workspace.env, log=log, timeout=limit)
        if step.ok:
            continue
        output = condense(log)
        if trouble := machine_error(output, step):
            raise trouble.within("for the client, ")
        faults.append(_run_fault(target.name, read_failures(target.name, "failed", output, workspace.locator)[0]))
    return faults


def _run_client(client: Stages) -> list[Fault]:
    """Runs its ctest tests, or else its programs."""
    tested = client.test(follow_up=False)
    if gap := next((gap for gap in tested.gaps if gap.blocks), None):
        raise NotCheckedError(f"for the client, {gap.reason}", gap.remedy)
    if tested.failures:
        failed = [name for name, outcome in tested.tests.items() if outcome in FAILING]
        return [_run_fault(", ".join(failed), min(tested.failures, key=lambda failure: not failure.location))]
    if not tested.tests:
        return _run_programs(client)
    if "passed" not in tested.tests.values():
        raise NotCheckedError("all tests of the client are disabled", "Enable one.")
    return []


def _fault(failure: Failure) -> Fault:
    steps: dict[str, Step] = {"configure": "configure", "link": "link"}
    shared = failure.model_dump(include={"message", "symbol", "location", "excerpt", "output"})
    return Fault(step=steps.get(failure.kind, "compile"), **shared)


def _try_client(view: BuildView, source: Path, installed: Installed, stage: Path, asserts: str) -> list[Fault]:
    cell = _client_cell(view.workspace, installed, stage, asserts)
    client = view.derive(f"consumer/asserts-{asserts}", cell, source)
    client.run(Plan("build", targets=["all"]))
    if gaps := client.configured.gaps or client.built.gaps:
        raise NotCheckedError(f"for the client, {gaps[0].reason}", gaps[0].remedy)
    failures = client.configured.failures or client.built.failures
    return [_fault(failure) for failure in failures[:_MOST_FAULTS]] or _run_client(client)


def _portable(view: BuildView, fault: Fault) -> Fault:
    """Returns a fault without the scratch folder's path.

    A place in an installed header becomes that in its original.
    """
    workspace, location = view.workspace, fault.location
    scratch = str(workspace.scratch / "consumer")
    if location and str(workspace.root / location.file).startswith(scratch):
        place = workspace.locator.place(Path(location.file).name, location.line)
        location = place.location if place.own else None

    def plain(text: str) -> str:
        return workspace.locator.portable(text).replace(workspace.locator.portable(scratch), "{consumer}")

    return Fault(
        step=fault.step,
        message=plain(fault.message),
        symbol=fault.symbol,
        location=location,
        excerpt=fault.excerpt if location else None,
        output=plain(fault.output),
    )


def _client_faults(view: BuildView, source: Path, own: str) -> tuple[list[Fault], bool]:
    """Returns how the user's client fails, and whether it does so with the library's own setting too."""
    stage = view.workspace.scratch / "consumer" / "installed"
    installed = view.install(stage)
    if installed.gap:
        raise NotCheckedError(installed.gap.reason, installed.gap.remedy)
    if failure := installed.failure:
        faults, regardless = [Fault(step="install", message=failure.message, output=failure.output)], True
    else:
        faults = _try_client(view, source, installed, stage, _opposite(own))
        matched = _try_client(view, source, installed, stage, own) if faults else []
        faults, regardless = matched or faults, bool(matched)
    return [_portable(view, fault) for fault in faults], regardless


def collect(view: BuildView, asserts: AssertIndex) -> Collected:
    workspace, named = view.workspace, view.spec.audits.consumer
    source = None if named is None else (workspace.matrix_folder / named).resolve()
    if source and not (source / "CMakeLists.txt").is_file():
        raise UserError(f"`audits.consumer`: there is no CMakeLists.txt in {source}")
    if not view.built:
        return Collected()  # a build finding explains it
    own: Literal["on", "off"] = "on" if workspace.cell.settings["asserts"] == "on" else "off"
    headers, gaps = header_needs(view, own)
    faults: list[Fault] = []
    regardless = False
    try:
        if source:
            faults, regardless = _client_faults(view, source, own)
    except NotCheckedError as error:
        gaps.append(Gap.of("consumer", error))
    if not (source or headers):
        return Collected(gaps=gaps)
    facts = Facts(asserts=own, faults=faults, regardless=regardless, headers=headers or HeaderFacts())
    return Collected(facts.model_dump(mode="json"), gaps)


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


def _build_of(result: CellResult) -> dict[str, str]:
    """Returns the settings of a cell apart from its build type."""
    return {name: value for name, value in result.settings.items() if name not in _OF_BUILD_TYPE}


def _header_drafts(found: Mapping[str, Facts], results: Sequence[CellResult], spec: Spec) -> Iterator[Draft]:
    """Yields a draft for each symbol that the headers need, and that the library has on the other side alone."""
    builds = {result.id: _build_of(result) for result in results}
    lacking: dict[tuple[str, str], dict[str, Need]] = {}
    for cell, entry in found.items():
        opposite = (other for name, other in found.items() if builds[name] == builds[cell])
        elsewhere = {mark for other in opposite if other.asserts != entry.asserts for mark in other.headers.defined}
        for need in entry.headers.needs:
            if need.follows_ndebug or need.mark in elsewhere:
                lacking.setdefault((entry.asserts, need.symbol), {})[cell] = need
    is_public = spec.audits.public_headers is not None
    for (side, symbol), by_cell in sorted(lacking.items()):
        need, other = next(iter(by_cell.values())), _SETTING[_opposite(side)]
        having = [cell for cell, entry in found.items() if need.mark in entry.headers.defined]
        yield Draft(
            kind="consumer",
            key=(side, "link", symbol),
            title=f"A header needs `{symbol}`, which the library defines only {other}",
            affected={cell: [] for cell in by_cell},
            passing=sorted(having, key=lambda cell: builds[cell] != builds[next(iter(by_cell))]),
            severity=None if is_public else "warning",
            location=need.location,
            excerpt=need.excerpt,
            details=[f"A client built {other} that uses this code cannot link the library built {_SETTING[side]}."],
            remedy=_REMEDY if is_public else _REMEDY + IF_PRIVATE,
        )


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
                outputs=[Output(text=fault.output, cell=cell)],
                remedy=_SETUP_REMEDY if entry.regardless else _REMEDY,
            )
            drafts.setdefault(key, draft).affected[cell] = []
    unchecked = {result.id for result in results if any(gap.check == "consumer" and gap.blocks for gap in result.gaps)}
    sound = [cell for cell, entry in found.items() if not (entry.regardless or cell in unchecked)]
    for draft in drafts.values():
        draft.passing = [cell for cell in sound if cell not in draft.affected]
    # A symbol that stops the user's client too is one finding.
    from_headers = [draft for draft in _header_drafts(found, results, spec) if draft.key not in drafts]
    return Judgement([*drafts.values(), *from_headers])
