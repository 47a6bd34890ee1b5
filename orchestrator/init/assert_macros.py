"""Finds the project's own assert macros, what they do in each build type, and the defines that turn them on."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from orchestrator import owned
from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.macros import audit
from orchestrator.audits.view import view_of
from orchestrator.digests import digest
from orchestrator.errors import NotCheckedError, UserError
from orchestrator.init.base_trials import BaseTrial
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.matrix.config import Audits, Backend, Macro, Spec
from orchestrator.results.model import Behavior
from orchestrator.sources.file import SourceFile
from orchestrator.sources.files import HEADERS, read_text, suffix
from orchestrator.toolchain.commands import CompileCommand

_NAME = re.compile(r"[A-Z]\w*?_?(ASSERT|DCHECK)(_MSG)?|ASSERT(_MSG)?|DCHECK|[a-z]\w*_assert|[a-z]+Assert")
_AT_COMPILE_TIME = re.compile(r"static|compile|build_|(^|_)ct?_?assert", re.IGNORECASE)
_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\w*tests?(ing)?|\w*fuzz\w*|bench\w*|examples?|samples?|docs?|third.?party|3rd.?party|vendor|extern(al)?|deps)/",
    re.IGNORECASE,
)
_MAY_DEFINE = re.compile(r"define[ \t]+\w*(?:[Aa]ssert|ASSERT|DCHECK)")
_SWITCH = re.compile(r"DEBUG|DBG|ASSERT|CHECK", re.IGNORECASE)
# Names that turn checks off, include guards, and the compiler's own.
_OPPOSITE = re.compile(r"NDEBUG|(^|_)(NO|DISABLED?|WITHOUT)_|_H(PP)?_*$|INCLUDED|^__")
_UNDECLARED = re.compile(r"(\w+)\W+(?:undeclared|was not declared)|undeclared identifier \W(\w+)")
_MOST_MACROS = 6
_MOST_SWITCHES = 4
_UNITS_A_HEADER = 8  # each is preprocessed, to find one whose flags suit the header


@dataclass(frozen=True)
class _Observation:
    """What the probe saw a macro do in one build type."""

    behavior: Behavior
    needs_context: bool = False
    """It compiled only beside a variable of the code that uses it, so the audit cannot try it."""


def definitions(text: str) -> list[str]:
    """Returns the names of the run-time assert macros that a file seems to define."""
    macros = SourceFile(text).macros
    found = (each.name for each in macros if each.parameters is not None or re.match(r"assert\b", each.body))
    return list(dict.fromkeys(name for name in found if _NAME.fullmatch(name) and not _AT_COMPILE_TIME.search(name)))


def _guards(text: str) -> dict[str, list[str]]:
    """Returns, for each macro of a file, the names in the `#if` lines around its definitions."""
    open_blocks: list[list[str]] = []
    guards: dict[str, list[str]] = defaultdict(list)
    for directive, rest, _ in SourceFile(text).directives:
        words = [word for word in re.findall(r"\b[A-Za-z_]\w*", rest) if word != "defined"]
        if directive.startswith("if"):
            open_blocks.append(words)
        elif directive.startswith("elif") and open_blocks:
            open_blocks[-1] += words
        elif directive == "endif" and open_blocks:
            open_blocks.pop()
        elif directive == "define" and words:
            guards[words[0]] += [word for block in open_blocks for word in block]
    return guards


def conditions_around(text: str, macro: str) -> list[str]:
    """Returns the names in the `#if` lines that choose a macro's definition, and then those that choose theirs."""
    guards = _guards(text)
    direct = guards[macro]
    indirect = [word for name in direct for word in guards[name]]
    return [name for name in dict.fromkeys([*direct, *indirect]) if name != macro]


def _switch_names(text: str, macro: str) -> list[str]:
    return [name for name in conditions_around(text, macro) if _SWITCH.search(name) and not _OPPOSITE.search(name)]


def candidates(trial: BaseTrial) -> list[Macro]:
    """Finds the likely assert macros, those of headers first.

    One in a source file counts only if a define seems to switch it.
    """
    project = trial.project
    compiled = {unit.file for unit in trial.tree.units}
    code = (path for path in trial.sources if suffix(path.name) in HEADERS or path in compiled)
    paths = [path for path in code if _MAY_DEFINE.search(read_text(path))]
    found: dict[str, str] = {}
    for path in sorted(paths, key=lambda path: (path in compiled, len(path.parts), path)):
        if _NOT_THE_PRODUCT.search(os.path.relpath(path, project.source)):
            continue
        text = read_text(path)
        for macro in definitions(text):
            if path not in compiled or _switch_names(text, macro):
                found.setdefault(macro, os.path.relpath(path, project.folder))
    return [Macro(name=name, header=header) for name, header in found.items()][:_MOST_MACROS]


def _nearest_units(trial: BaseTrial, macro: Macro) -> list[CompileCommand]:
    header = os.path.normpath(trial.project.folder / macro.header)
    return sorted(trial.tree.units, key=lambda unit: -len(os.path.commonpath([header, unit.file])))[:_UNITS_A_HEADER]


def _missing_variable(text: str, error: str) -> str:
    """Returns a declaration of the variable that a trial use lacked, such as `ctx`, as the file's functions take it."""
    if missing := _UNDECLARED.search(error):
        name = missing[1] or missing[2]
        if parameter := re.search(rf"[(,]\s*((?:const |struct )*\w+(?: *[*&]+ *| +){name})\s*[,)]", text):
            return f"extern {parameter[1]};"
    return ""


class _Prober:
    """Asks the `macro-policy` audit what macros do in one trial, with that trial's flags."""

    def __init__(self, trial: BaseTrial) -> None:
        self.trial = trial
        self._seen: dict[tuple[str, ...], _Observation] = {}

    def observe(self, macro: Macro, defines: Sequence[str]) -> _Observation:
        key = (macro.name, *defines)
        if key not in self._seen:
            backend = Backend(name="cpu", flags=[f"-D{define}" for define in defines])
            self._seen[key] = self._observe(Macro(name=macro.name, header=macro.header, backends=[backend]))
        return self._seen[key]

    def _observe(self, macro: Macro) -> _Observation:
        if self.trial.error:
            return _Observation("unknown")
        text = read_text(self.trial.project.folder / macro.header)
        if suffix(macro.header) in HEADERS:
            row = self._row(macro, _nearest_units(self.trial, macro))
        else:
            row = self._row_behind_header(macro, text, "")
        if row and row.behavior == "error" and (declaration := _missing_variable(text, row.reason)):
            again = self._row_behind_header(macro, text, declaration)
            if again and again.behavior not in ("error", "unknown"):
                return _Observation(again.behavior, needs_context=True)
        return _Observation(row.behavior if row else "unknown")

    def _row_behind_header(self, macro: Macro, text: str, declaration: str) -> audit.Row | None:
        """Tries the macro through a header of ours, which includes its file and may add a declaration."""
        # The digest keeps the audit from reusing an answer about another version of the file.
        header = self.trial.workspace.scratch / f"{digest([text, declaration])}.h"
        owned.write_atomically(header, f'#include "{self.trial.project.folder / macro.header}"\n{declaration}\n')
        behind = Macro(name=macro.name, header=str(header), backends=macro.backends)
        return self._row(behind, _nearest_units(self.trial, macro)[:1])

    def _row(self, macro: Macro, units: Sequence[CompileCommand]) -> audit.Row | None:
        view = replace(view_of(self.trial.stages, units), spec=Spec(audits=Audits(macros=[macro])))
        try:
            return audit.Facts.model_validate(audit.collect(view, AssertIndex(view)).facts).macros[0].rows[0]
        except (NotCheckedError, UserError):
            return None


def _defines(trial: BaseTrial, macro: Macro) -> list[str]:
    flags = (flag for unit in _nearest_units(trial, macro) for flag in unit.flags)
    return list(dict.fromkeys(flag.removeprefix("-D") for flag in flags if re.match(r"-D[A-Za-z_]", flag)))


def _name(define: str) -> str:
    return define.partition("=")[0]


def _possible_switches(macro: Macro, optimized: BaseTrial, debug: BaseTrial) -> list[str]:
    """Returns what the project defines in Debug alone, as it spells it there, and then what the macro's `#if` lines
    name.
    """
    text = read_text(debug.project.folder / macro.header)
    tested = conditions_around(text, macro.name)
    in_optimized = _defines(optimized, macro)
    debug_only = [define for define in _defines(debug, macro) if define not in in_optimized]
    debug_only.sort(key=lambda define: _name(define) not in tested)
    # To define a name again, with another value, would draw a warning in every file.
    new = [define for define in debug_only if _name(define) not in map(_name, in_optimized)]
    taken = set(map(_name, [*in_optimized, *debug_only]))
    return [*new, *(name for name in _switch_names(text, macro.name) if name not in taken)][:_MOST_SWITCHES]


def _find_switches(wanted: Sequence[Macro], optimized: _Prober, debug: _Prober) -> dict[str, str]:
    """Returns each define that makes a macro check where NDEBUG's absence does not, with that macro's name."""
    found: dict[str, str] = {}
    for macro in wanted:
        if optimized.observe(macro, list(found)).behavior not in ("no-op", "assume", "evaluates"):
            continue
        for define in _possible_switches(macro, optimized.trial, debug.trial):
            if all(prober.observe(macro, [*found, define]).behavior == "check" for prober in (optimized, debug)):
                found[define] = macro.name
                break
    return found


def _entry(macro: Macro, seen: Mapping[str, _Observation], with_asserts: Sequence[str]) -> Entry:
    """Returns a macro's entry for the matrix.

    `seen` is by build type. A policy is written only if it holds in all of them.
    """
    value: dict[str, object] = {"name": macro.name, "header": macro.header}
    behaviors = {observation.behavior for observation in seen.values()}
    checking = [cell for cell, observation in seen.items() if observation.behavior == "check"]
    if "unknown" in behaviors:
        return Entry(value, "This looks like an assert macro, but it could not be tried.", verified=False)
    if "error" in behaviors:
        return Entry(value, "This looks like an assert macro, but a trial use did not compile.", verified=False)
    if any(observation.needs_context for observation in seen.values()):
        return Entry(value, "It uses a variable of the code around it, so the audit cannot try it.", verified=False)
    if checking == with_asserts:
        return Entry(value | {"checks_when": [{"asserts": "on"}]}, "It checks exactly where asserts are on.")
    if behaviors == {"check"}:
        return Entry(value | {"checks_when": "always"}, "It checks in every build type.")
    if checking:
        return Entry(value, f"It checks only in {', '.join(checking)}. Say in `checks_when` when it should.")
    return Entry(value, "It stops the program in no build type. It may need a define.", verified=False)


def propose(wanted: Sequence[Macro], cells: Sequence[BaseTrial], proposal: Proposal) -> None:
    """Adds the macros, and the defines that they need. `cells` has one trial for each build type."""
    probers = {trial.workspace.cell.id: _Prober(trial) for trial in cells}
    with_asserts = [trial.workspace.cell.id for trial in cells if trial.workspace.cell.settings["asserts"] == "on"]
    switches = _find_switches(wanted, probers["RelWithAsserts"], probers["Debug"])
    for define, name in switches.items():
        remark = f"{name} checks only with this define, so every cell with asserts gets it."
        proposal.overrides.append(Entry({"when": {"asserts": "on"}, "defines": [define]}, remark))
    for macro in wanted:
        if suffix(macro.header) in HEADERS:
            defines = {cell: list(switches) if cell in with_asserts else [] for cell in probers}
            seen = {cell: prober.observe(macro, defines[cell]) for cell, prober in probers.items()}
            proposal.macros.append(_entry(macro, seen, with_asserts))
