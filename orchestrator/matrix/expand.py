"""From a matrix to its cells and sets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from orchestrator.matrix.cells import DERIVED, Cell, cell_id, drivers
from orchestrator.matrix.config import BUILT_IN_TYPES, SANITIZERS, BuildType, Compiler, Overlay, Spec
from orchestrator.matrix.fields import Selector
from orchestrator.matrix.pairwise import pairwise
from orchestrator.matrix.selectors import KeyPath, MatrixError, check_selectors, fold, selects
from orchestrator.results.model import Settings

MAX_CELLS = 4096
SWITCH = ["on", "off"]
_RESERVED = ("build_type", "abi_checks", "abi", "compiler", "sanitizer", *DERIVED)


def expand(spec: Spec, command_line: Overlay | None = None) -> list[Cell]:
    types = _build_types(spec)
    axes = _axes(spec)
    # `include` and selectors may name a built-in value that its axis does not list.
    valid = axes | {"build_type": list(types)} | ({"sanitizer": list(SANITIZERS)} if "sanitizer" in axes else {})
    check_selectors(spec.include, valid, ("include",))
    _check_other_selectors(spec, valid | dict.fromkeys(DERIVED, SWITCH))
    extra = [_included(selector, axes, valid) for selector in spec.include]
    count = sum(math.prod(map(len, choices.values())) for choices in [axes, *extra])
    if count > MAX_CELLS:
        raise MatrixError(("axes",), f"the axes multiply to {count} cells, and the limit is {MAX_CELLS}")

    cells: dict[str, Cell] = {}
    for choices in [axes, *extra]:
        for combination in itertools.product(*choices.values()):
            values = dict(zip(choices, combination, strict=True))
            cell = _cell(spec, types[values["build_type"]], values, command_line or Overlay())
            if choices is axes and selects(spec.exclude, cell.settings):
                continue
            if cells.setdefault(cell.id.lower(), cell).settings != cell.settings:
                raise MatrixError(("axes",), f"two cells would have the id '{cell.id}'. Rename a value.")
    if not cells:
        raise MatrixError(("exclude",), "`exclude` leaves no cell")
    for name, selectors in spec.sets.items():
        if not isinstance(selectors, str) and not members(selectors, list(cells.values())):
            raise MatrixError(("sets", name), f"the set '{name}' selects no cell")
    return list(cells.values())


def members(definition: Sequence[Selector] | str, cells: Sequence[Cell]) -> list[Cell]:
    """The cells of one entry of `sets`."""
    if isinstance(definition, str):
        return pairwise(cells)
    return [cell for cell in cells if selects(definition, cell.settings)]


def as_release(spec: Spec, settings: Settings, command_line: Overlay) -> Cell:
    """Returns the cell that a matrix would have for these settings, with the build type Release."""
    values = {axis: settings[axis] for axis in _axes(spec)} | {"build_type": "Release"}
    return _cell(spec, BuildType(name="Release"), values, command_line)


def _canonical(name: str) -> str:
    return next((known for known in BUILT_IN_TYPES if known.lower() == name.lower()), name)


def _build_types(spec: Spec) -> dict[str, BuildType]:
    listed = {_canonical(entry.name): entry for entry in spec.build_types}
    return listed | {name: BuildType(name=name) for name in BUILT_IN_TYPES if name not in listed}


def _unique(names: Iterable[str], path: KeyPath) -> list[str]:
    seen: dict[str, str] = {}
    for index, name in enumerate(names):
        if fold(name) in seen:
            raise MatrixError((*path, index), f"'{name}' is listed twice")
        seen[fold(name)] = name
    return list(seen.values())


def _axes(spec: Spec) -> dict[str, list[str]]:
    axes = {"build_type": _unique((_canonical(entry.name) for entry in spec.build_types), ("build_types",))}
    if spec.abi_checks:
        axes["abi_checks"] = SWITCH
    if spec.compilers:
        axes["compiler"] = _unique((compiler.name for compiler in spec.compilers), ("compilers",))
    if spec.sanitizers or any("sanitizer" in selector for selector in spec.include):
        axes["sanitizer"] = _unique(spec.sanitizers, ("sanitizers",)) or ["none"]
    for name, values in spec.axes.items():
        if name in _RESERVED:
            raise MatrixError(("axes", name), f"'{name}' is a built-in setting. Give this axis another name.")
        axes[name] = _unique(values, ("axes", name))
    return axes


def _included(selector: Selector, axes: dict[str, list[str]], valid: dict[str, list[str]]) -> dict[str, list[str]]:
    return {
        axis: [value for value in valid[axis] if fold(value) in map(fold, selector[axis])]
        if axis in selector
        else values[:1]
        for axis, values in axes.items()
    }


def _check_other_selectors(spec: Spec, valid: dict[str, list[str]]) -> None:
    def places() -> Iterator[tuple[KeyPath, Sequence[Selector] | str | None]]:
        yield ("exclude",), spec.exclude
        yield from ((("overrides", index, "when"), entry.when) for index, entry in enumerate(spec.overrides))
        yield from ((("tests", index, "when"), entry.when) for index, entry in enumerate(spec.tests))
        yield from ((("known", index, "when"), entry.when) for index, entry in enumerate(spec.known))
        for index, override in enumerate(spec.ci.overrides):
            yield ("ci", "overrides", index, "when"), override.when
        yield from ((("sets", name), entry) for name, entry in spec.sets.items())

    for path, selectors in places():
        if selectors and not isinstance(selectors, str):
            check_selectors(selectors, valid, path)
    for index, macro in enumerate(spec.audits.macros):
        if isinstance(macro.checks_when, list):
            own = {"backend": [backend.name for backend in macro.backends]} | dict.fromkeys(macro.switches, SWITCH)
            check_selectors(macro.checks_when, valid | own, ("audits", "macros", index, "checks_when"))


def _base_cell(build_type: BuildType, values: Settings) -> Cell:
    name = values["build_type"]
    base = build_type.base or (name if name in BUILT_IN_TYPES else None)
    base_asserts, base_optimized = BUILT_IN_TYPES[base] if base else ("", "")
    asserts = build_type.asserts or base_asserts
    settings = {"build_type": name, "asserts": asserts, "optimized": build_type.optimized or base_optimized} | values
    if not base:
        return Cell(cell_id(values), settings, name)
    base_type = "RelWithDebInfo" if base == "RelWithAsserts" else base
    has_ndebug = BUILT_IN_TYPES[base_type][0] == "off"
    return Cell(
        cell_id(values),
        settings,
        base_type,
        strips_ndebug=has_ndebug and asserts == "on",
        defines=("NDEBUG",) if not has_ndebug and asserts == "off" else (),
    )


def abi_overlay(spec: Spec, value: str) -> Overlay:
    abi = spec.abi_checks
    if abi and abi.option:
        return Overlay(cmake={abi.option: abi.on if value == "on" else abi.off})
    return Overlay(defines=[abi.define] if abi and abi.define and value == "on" else [])


def _cell(spec: Spec, build_type: BuildType, values: Settings, command_line: Overlay) -> Cell:
    cell = _base_cell(build_type, values)
    compiler: Compiler | None = next((entry for entry in spec.compilers if entry.name == values.get("compiler")), None)
    cell = replace(
        cell,
        compilers=drivers(compiler) if compiler else {},
        suites=tuple(suite for suite in spec.tests if suite.when is None or selects(suite.when, cell.settings)),
    )
    return cell.overlaid(
        spec,
        build_type,
        abi_overlay(spec, values.get("abi_checks", "off")),
        *(overlays[values[axis]] for axis, overlays in spec.axes.items()),
        *(override for override in spec.overrides if selects(override.when, cell.settings)),
        command_line,
    )
