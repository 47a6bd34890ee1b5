"""Finds the project's own assert macros, and asks the `macro-policy` audit what they do in each build type."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.audits.macros import audit
from orchestrator.errors import UserError
from orchestrator.init.proposal import Entry
from orchestrator.init.trials import Trial
from orchestrator.matrix.config import Audits, Macro, Spec
from orchestrator.sources.files import HEADERS, read_text, suffix
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.source_text import logical_lines

_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(\w+)(\(|[ \t]+assert\b)", re.MULTILINE | re.ASCII)
_NAME = re.compile(r"[A-Z]\w*?_?(ASSERT|DCHECK)(_MSG)?|ASSERT(_MSG)?|DCHECK|[a-z]\w*_assert|[a-z]+Assert")
_AT_COMPILE_TIME = re.compile(r"static|compile|build_|(^|_)ct?_?assert", re.IGNORECASE)
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\w*tests?(ing)?|\w*fuzz\w*|bench\w*|examples?|samples?|docs?|third.?party|3rd.?party|vendor|extern(al)?|deps)/",
    re.IGNORECASE,
)
_MOST_MACROS = 6
_UNITS_A_HEADER = 8  # each is preprocessed, to find one whose flags suit the header


def definitions(text: str) -> list[str]:
    """The names of the run-time assert macros that a header seems to define."""
    found = (name for name, _ in _DEFINITION.findall(logical_lines(text)))
    return list(dict.fromkeys(name for name in found if _NAME.fullmatch(name) and not _AT_COMPILE_TIME.search(name)))


def candidates(trial: Trial) -> list[Macro]:
    project = trial.project
    found: dict[str, str] = {}
    for path in sorted(trial.sources, key=lambda path: (len(path.parts), path)):
        name = os.path.relpath(path, project.source)
        if suffix(name) in HEADERS and not _NOT_THE_PRODUCT.search(name):
            text = read_text(path)
            if re.search("(?i)assert|dcheck", text):
                for macro in definitions(text):
                    found.setdefault(macro, os.path.relpath(path, project.folder))
    return [Macro(name=name, header=header) for name, header in found.items()][:_MOST_MACROS]


def _behaviors(trial: Trial, wanted: list[Macro]) -> Mapping[str, str]:
    project = trial.project
    units: dict[CompileCommand, None] = {}
    for macro in wanted:
        header = project.folder / macro.header
        nearest = sorted(trial.tree.units, key=lambda unit: -len(os.path.commonpath([header, unit.file])))
        units |= dict.fromkeys(nearest[:_UNITS_A_HEADER])
    context = replace(AuditContext.of(trial.stages, list(units)), spec=Spec(audits=Audits(macros=wanted)))
    try:
        facts = audit.Facts.model_validate(audit.collect(context) or {"macros": []})
    except (NotCheckedError, UserError):
        return {}
    return {probed.name: probed.rows[0].behavior for probed in facts.macros}


def observe(wanted: list[Macro], cells: Sequence[Trial]) -> Iterator[Entry]:
    """`cells` has one trial for each build type. A policy is written only if it holds in all of them."""
    seen: dict[str, dict[str, str]] = defaultdict(dict)
    for trial in cells:
        behaviors = _behaviors(trial, wanted) if not trial.error else {}
        for macro in wanted:
            seen[macro.name][trial.workspace.cell.id] = behaviors.get(macro.name, "unknown")
    with_asserts = [trial.workspace.cell.id for trial in cells if trial.workspace.cell.settings["asserts"] == "on"]
    for macro in wanted:
        entry: dict[str, object] = {"name": macro.name, "header": macro.header}
        checking = [cell for cell, behavior in seen[macro.name].items() if behavior == "check"]
        if "unknown" in seen[macro.name].values():
            yield Entry(entry, "This looks like an assert macro, but it could not be tried.", verified=False)
        elif "error" in seen[macro.name].values():
            yield Entry(entry, "This looks like an assert macro, but a trial use did not compile.", verified=False)
        elif checking == with_asserts:
            yield Entry(entry | {"checks_when": [{"asserts": "on"}]}, "It checks exactly where asserts are on.")
        elif len(checking) == len(cells):
            yield Entry(entry | {"checks_when": "always"}, "It checks in every build type.")
        elif checking:
            yield Entry(entry, f"It checks only in {', '.join(checking)}. Say in `checks_when` when it should.")
        else:
            yield Entry(entry, "It stops the program in no build type. It may need a define.", verified=False)
