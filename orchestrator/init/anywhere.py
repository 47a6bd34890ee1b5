"""Makes a proposal work in any checkout of the project, and on CI's machines."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from orchestrator.init.proposal import Entry, Proposal
from orchestrator.project import Project
from orchestrator.sources.files import CODE, read_text, suffix
from orchestrator.text import some

_BUILD_FILE = re.compile(
    r"CMakeLists\.txt|CMakePresets\.json|.*\.(cmake|mk|am|ac)|meson\.build|(GNU)?[Mm]akefile.*|setup\.py|pyproject\.toml"
)
# Their values start at the matrix file, and take no placeholder.
_RELATIVE_KEYS = ("program", "cmake_program", "python")
_CONAN_SETUP = ["python3 -m pip install conan", "conan profile detect --exist-ok"]


def _needed_submodules(project: Project, paths: Iterable[str], configures: bool) -> list[str]:
    """Lists the submodules that have code or build files, that a build file names, or that it may fail for want of."""
    names, needed = sorted(project.snapshot().names), []
    scripts = [name for name in names if _BUILD_FILE.fullmatch(name.rpartition("/")[2])]
    text = "\n".join(read_text(project.root / name) for name in scripts)
    for path in paths:
        inside = [name for name in names if name.startswith(f"{path}/")]
        has_code = any(suffix(name) in CODE for name in inside) or not set(inside).isdisjoint(scripts)
        if has_code or not (inside or configures) or path.rpartition("/")[2] in text:
            needed.append(path)
    return needed


def propose_ci(project: Project, proposal: Proposal) -> None:
    """Proposes what a job needs beside a plain checkout."""
    declared = re.findall(r'(?m)^\s*path\s*=\s*"?(.*?)"?\s*$', read_text(project.root / ".gitmodules"))
    ci: dict[str, object] = {}
    remarks = []
    if declared and (needed := _needed_submodules(project, declared, configures=bool(proposal.compilations))):
        is_nested = any((project.root / path / ".gitmodules").exists() for path in needed)
        ci["submodules"] = "recursive" if is_nested else "true"
        remarks.append(f"Workflows check out the submodules, as the build needs {some(needed, 3)}.")
        if missing := [path for path in needed if proposal.error and not any((project.root / path).glob("*"))]:
            advice = "Run `git submodule update --init --recursive`."
            proposal.remarks.append(f"Not checked out: {some(missing, 3)}. {advice}")
    if (prepare := proposal.keys.get("prepare")) and prepare.verified:
        ci["setup"] = _CONAN_SETUP
        remarks.append("Workflows install Conan, with its default profile.")
    if ci:
        proposal.keys["ci"] = Entry(ci, " ".join(remarks))


def _without_checkout(value: Any, project: Project, key: str = "") -> Any:
    if isinstance(value, dict):
        return {name: _without_checkout(item, project, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_checkout(item, project) for item in value]
    if not isinstance(value, str) or not project.root.name:
        return value
    if key in _RELATIVE_KEYS and value.startswith(f"{project.root}/"):
        return f"./{os.path.relpath(value, project.folder)}"
    for folder in (project.source, project.root):
        way = f"{{source}}/{os.path.relpath(folder, project.source)}".removesuffix("/.")
        value = way.join(re.split(rf"(?<![\w./-]){re.escape(str(folder))}(?![^/:;\s])", value))
    return value


def remove_paths_of_checkout(project: Project, proposal: Proposal) -> None:
    """Rewrites each path into the checkout, so that it starts at `{source}` or at the matrix file."""

    def moved(entry: Entry, key: str = "") -> Entry:
        return replace(entry, value=_without_checkout(entry.value, project, key))

    proposal.keys = {key: moved(entry, key) for key, entry in proposal.keys.items()}
    for variables in (proposal.cmake, proposal.options):
        variables |= {name: moved(entry) for name, entry in variables.items()}
    for entries in (proposal.overrides, proposal.suites, proposal.macros):
        entries[:] = map(moved, entries)
