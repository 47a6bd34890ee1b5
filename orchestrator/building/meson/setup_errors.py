"""Decides whose fault it is that `meson setup` failed: the matrix's, the machine's or the project's."""

from __future__ import annotations

import re
from collections.abc import Mapping

from orchestrator.building.builder import Configured
from orchestrator.building.failures import located_failure, machine_gap, unlocated_failure
from orchestrator.building.meson.arguments import INSTALL_MESON
from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.build_messages import read_meson_output
from orchestrator.errors import UserError
from orchestrator.process import Step
from orchestrator.results.model import Gap
from orchestrator.toolchain.breakdowns import machine_error, tool_error

_UNKNOWN_OPTIONS = re.compile(r'Unknown options?: "([^"]*)"')
_BAD_VALUE = re.compile(
    r"is not one of the choices|is not boolean|are not in allowed choices|not convertible to an int"
)
_TOO_OLD = re.compile(r"Meson version is \S+ but project requires")
_NO_COMPILER = re.compile(r"Unknown (compiler|linker)\(s\)")
_NO_DOWNLOAD = re.compile(r"could not get \S+;? is the internet available|Git command failed|WrapDB connection failed")
_CRASH = "Unhandled python exception"
_DOWNLOAD_REMEDY = "Run again when the network is there, or fetch them once with `meson subprojects download`."


def unknown_options(output: str, given: Mapping[str, str]) -> set[str]:
    """Returns the user's options at which Meson stopped, because the project has no such option."""
    listed = (found[1] for message in read_meson_output(output) if (found := _UNKNOWN_OPTIONS.search(message.text)))
    names = {name.lstrip(":") for text in listed for name in text.split(", ")}
    return {key for key in given if key.lstrip(":") in names}


def download_gaps(output: str) -> list[Gap]:
    """Returns a gap if the setup went on without an optional subproject."""
    if not _NO_DOWNLOAD.search(output):
        return []
    reason = "Meson could not download an optional subproject, and went on without it"
    return [Gap(check="build", blocks=False, reason=reason, remedy=_DOWNLOAD_REMEDY)]


def _refuse_bad_input(workspace: CellWorkspace, text: str, given: Mapping[str, str]) -> None:
    if _TOO_OLD.search(text):
        raise UserError(f"{text}. {INSTALL_MESON} or `pip install -U meson`, and put it first on PATH.")
    if _NO_COMPILER.match(text):
        raise UserError(f"Meson lacks a tool for {workspace.cell.id}: {text[:300]}")
    if _BAD_VALUE.search(text):
        for key, value in given.items():
            if re.search(rf'(?i:value|options?) (string )?["\']?{re.escape(value)}["\']? ', text):
                raise UserError(f"Meson refuses {key}={value} in {workspace.cell.id}: {text}")


def failed_setup(workspace: CellWorkspace, step: Step, output: str, given: Mapping[str, str]) -> Configured:
    """Returns the failure or the gap of a setup that failed. Raises `UserError` if the matrix is at fault."""
    if error := machine_error(output, step):
        return Configured(gaps=[machine_gap("configuring", error)])
    if step.timed_out:
        message = f"configuring took longer than {workspace.timeouts.configure:g} s"
        return Configured(failures=[unlocated_failure(workspace, "configure", message, output)])
    messages = read_meson_output(output)
    if not messages or _CRASH in messages[0].text:
        crash = tool_error("Meson", f"ended with status {step.exit_code} by itself")
        return Configured(gaps=[machine_gap("configuring", crash)])
    _refuse_bad_input(workspace, messages[0].text, given)
    if _NO_DOWNLOAD.search(messages[0].text):
        reason = "configuring failed, as Meson could not download a subproject"
        return Configured(gaps=[Gap(check="build", reason=reason, remedy=_DOWNLOAD_REMEDY)])
    return Configured(failures=[located_failure(workspace, "configure", messages[0], output)])
