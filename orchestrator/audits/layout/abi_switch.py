"""What the `abi_checks` axis changes for the compiler, as seen from one cell."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from orchestrator import owned
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout import macro_dependents
from orchestrator.audits.layout.probe import Switch
from orchestrator.audits.view import BuildView
from orchestrator.diagnostics.locator import BUILD
from orchestrator.digests import digest
from orchestrator.errors import NotCheckedError
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.expand import abi_overlay
from orchestrator.owned import write_atomically
from orchestrator.results.model import Record
from orchestrator.sources.file import SourceFile, source_file
from orchestrator.sources.files import read_text
from orchestrator.stages import Plan, Stages
from orchestrator.toolchain.commands import Option, essential, forced_header, is_search_path, with_asserts
from orchestrator.toolchain.unit import Unit

_SEE_WHY = "Run a cell with that setting to see why."


class _TreeDifference(Record):
    """How a tree with the option's other value differs from this cell's. Paths in it start with `{build}`."""

    removed: dict[str, list[Option]]
    added: dict[str, list[Option]]
    """Both are by `Unit.output`."""
    headers: dict[str, str]
    """The text of each generated header that differs."""


def other_side(cell: Cell) -> str:
    return "off" if cell.settings["abi_checks"] == "on" else "on"


def _macro(option: Option) -> str | None:
    found = re.match(r"-[DU](\w+)", option[0])
    return found[1] if found else None


def define_switch(define: str) -> Switch:
    macro = re.split(r"[=(]", define)[0]

    def options(unit: Unit, side: str) -> list[Option]:
        kept = [option for option in unit.options if _macro(option) != macro]
        return [*kept, (f"-D{define}",)] if side == "on" else kept

    return Switch(macro, [macro], options)


def _moved(options: Iterable[Option], old: object, new: object) -> list[Option]:
    return [tuple(word.replace(str(old), str(new)) for word in option) for option in options]


def _other_cell(view: BuildView) -> Cell:
    """Returns the matrix's own counterpart where it has one, since `overrides` may go with the option."""
    own = view.workspace.cell
    settings = own.settings | {"abi_checks": other_side(own)}
    listed = next((cell for cell in view.cells if cell.settings == settings), None)
    return listed or own.overlaid(abi_overlay(view.spec, other_side(own)))


def _configure_other_side(view: BuildView, option: str) -> Stages:
    workspace = view.workspace
    stages = view.second_tree("abi-other-side", _other_cell(view))
    stages.run(Plan("configure"))
    configured = stages.configured
    if configured.gaps:
        raise NotCheckedError(
            f"with {option} {other_side(workspace.cell)}, {configured.gaps[0].reason}", configured.gaps[0].remedy
        )
    if not configured.ok:
        reason = f"the project does not configure with {option} {other_side(workspace.cell)}"
        raise NotCheckedError(reason, _SEE_WHY)
    if workspace.originals:  # only a build shows its commands
        stages.run(Plan("headers"))
    if not stages.built.ok:
        reason = f"the project does not build with {option} {other_side(workspace.cell)}"
        raise NotCheckedError(reason, _SEE_WHY)
    if view.tree.units and not stages.tree.units:
        raise NotCheckedError(f"the project lists no compilation with {option} {other_side(workspace.cell)}", _SEE_WHY)
    return stages


def _compare_trees(view: BuildView, headers: Headers, option: str) -> _TreeDifference:
    workspace, stages = headers.workspace, _configure_other_side(view, option)
    other = stages.workspace
    other_options = {unit.output: _moved(unit.options, other.build, BUILD) for unit in stages.tree.units}
    removed, added, texts = {}, {}, {}
    for unit in view.tree.units:
        here = _moved(unit.options, workspace.build, BUILD)
        there = other_options.get(unit.output, here)
        if there != here:
            removed[unit.output] = [entry for entry in here if entry not in there]
            added[unit.output] = [entry for entry in there if entry not in here]
    for path in headers.generated:
        counterpart = other.build / Path(path).relative_to(workspace.build)
        text = read_text(counterpart).replace(str(other.build), BUILD)
        if counterpart.exists() and text != read_text(path).replace(str(workspace.build), BUILD):
            texts[headers.name(path)] = text
    owned.remove(other.folder)
    return _TreeDifference(removed=removed, added=added, headers=texts)


def _tree_difference(view: BuildView, headers: Headers, option: str) -> _TreeDifference:
    """Returns how the other side's tree differs.

    Build types share it while their flags and generated headers are alike.
    """
    workspace, tree = headers.workspace, view.tree
    if not tree.inputs:  # so nothing would show that a cached answer is out of date
        return _compare_trees(view, headers, option)
    flags = {
        unit.output: with_asserts(essential(_moved(unit.options, workspace.build, BUILD)), "on") for unit in tree.units
    }
    cell = _other_cell(view)
    key = ["abi other side", option, flags, cell.cmake, cell.env, [name for name in cell.defines if name != "NDEBUG"]]
    key.append(cell.options)
    reads = [*map(str, tree.inputs), *headers.generated]
    return view.tools.about_files(key, reads, _TreeDifference, lambda: _compare_trees(view, headers, option))


def _mirror(headers: Headers, texts: dict[str, str]) -> Path:
    """Returns all generated headers as the other side has them. They may include each other by relative paths."""
    build, mirror = headers.workspace.build, headers.workspace.scratch / "abi-mirror"
    for path in headers.generated | {path for path in headers.included if path.startswith(f"{build}/")}:
        write_atomically(mirror / Path(path).relative_to(build), texts.get(path, read_text(path)))
    return mirror


def option_switch(view: BuildView, headers: Headers, option: str) -> Switch:
    difference, build, other = (
        _tree_difference(view, headers, option),
        headers.workspace.build,
        other_side(headers.workspace.cell),
    )
    texts = {headers.path(name): text.replace(BUILD, str(build)) for name, text in difference.headers.items()}
    mirror = _mirror(headers, texts) if texts else None

    def options(unit: Unit, side: str) -> list[Option]:
        if side != other:
            return unit.options
        removed = _moved(difference.removed.get(unit.output, []), BUILD, build)
        flipped = []
        for entry in [*unit.options, *_moved(difference.added.get(unit.output, []), BUILD, build)]:
            if entry in removed:
                continue
            mirrored = _moved([entry], build, mirror)[0] if mirror else entry
            if mirrored != entry and is_search_path(entry):
                flipped += [mirrored, entry]
            else:
                flipped.append(mirrored if forced_header(entry) and Path(mirrored[-1]).exists() else entry)
        return flipped

    differing = [
        entry for side in (difference.removed, difference.added) for entries in side.values() for entry in entries
    ]
    macros = set(filter(None, map(_macro, differing)))
    direct = set()
    for path, text in texts.items():
        here, there = source_file(path), SourceFile(text)
        macros |= macro_dependents.macros_that_differ(here, there)
        if (here.code_outside_directives, here.included_names) != (there.code_outside_directives, there.included_names):
            direct.add(path)
    if any(essential([entry]) and not _macro(entry) for entry in differing):
        direct |= (
            headers.project_headers & headers.included
        )  # another include path or packing rule may change any of them
    return Switch(option, macros, options, direct, mirror, digest(difference.headers))
