"""From a matrix to its cells and sets."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

from orchestrator.matrix.cells import DERIVED, Cell, FromPreset, cell_id, drivers, variable_name
from orchestrator.matrix.config import BUILT_IN_TYPES, SANITIZERS, BuildType, Compiler, Overlay, Spec
from orchestrator.matrix.fields import Selector
from orchestrator.matrix.pairwise import pairwise
from orchestrator.matrix.selectors import KeyPath, MatrixError, check_selectors, fold, selects
from orchestrator.results.model import Settings

MAX_CELLS = 4096
SWITCH = ["on", "off"]
_RESERVED = ("build_type", "abi_checks", "abi", "compiler", "sanitizer", *DERIVED)


class Preset(Protocol):
    """What a configure preset says before anything is configured."""

    @property
    def build_type(self) -> str: ...

    @property
    def variables(self) -> dict[str, str]: ...

    @property
    def environment(self) -> dict[str, str]: ...


def expand(spec: Spec, command_line: Overlay | None = None, presets: Mapping[str, Preset] | None = None) -> list[Cell]:
    """Returns the cells of a matrix. `presets` has the project's configure presets, as far as this machine has them."""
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
            cell = _cell(spec, types[values["build_type"]], values, command_line or Overlay(), presets or {})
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
    like = _build_types(spec).get(settings["build_type"])
    release = BuildType(name="Release", base="Release", preset=like.preset if like else None)
    return _cell(spec, release, values, command_line, {})


def _canonical(name: str) -> str:
    return next((known for known in BUILT_IN_TYPES if known.lower() == name.lower()), name)


def _name_of(entry: BuildType) -> str:
    return entry.name if entry.preset else _canonical(entry.name)


def _build_types(spec: Spec) -> dict[str, BuildType]:
    listed = {_name_of(entry): entry for entry in spec.build_types}
    return listed | {name: BuildType(name=name) for name in BUILT_IN_TYPES if name not in map(_canonical, listed)}


def _unique(names: Iterable[str], path: KeyPath) -> list[str]:
    seen: dict[str, str] = {}
    for index, name in enumerate(names):
        if fold(name) in seen:
            raise MatrixError((*path, index), f"'{name}' is listed twice")
        seen[fold(name)] = name
    return list(seen.values())


def _axes(spec: Spec) -> dict[str, list[str]]:
    axes = {"build_type": _unique(map(_name_of, spec.build_types), ("build_types",))}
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


def _expected_settings(base_type: str, variables: Mapping[str, str]) -> Settings:
    """Returns the `asserts` and `optimized` that a build type and these variables usually give."""
    asserts, optimized = BUILT_IN_TYPES.get(_canonical(base_type), BUILT_IN_TYPES["None"])
    general = [variables.get(name, "") for name in ("CFLAGS", "CXXFLAGS", "CMAKE_C_FLAGS", "CMAKE_CXX_FLAGS")]
    of_type = [variables.get(f"CMAKE_{language}_FLAGS_{base_type.upper()}") for language in ("C", "CXX")]
    usual = ["-DNDEBUG" * (asserts == "off"), "-O2" * (optimized == "on")]
    text = " ".join([*general, *(usual if of_type == [None, None] else filter(None, of_type))])
    switches, levels = re.findall(r"-([DU]) ?NDEBUG\b", text), re.findall(r"(?<!\S)-O(\S*)", text)
    return {
        "asserts": "off" if switches[-1:] == ["D"] else "on",
        "optimized": "on" if levels and levels[-1] not in ("0", "g") else "off",
    }


def _preset_cell(build_type: BuildType, values: Settings, preset: Preset | None) -> Cell:
    """Returns the cell of a preset. Configuring may correct the settings that the matrix leaves open."""
    base, asserts = build_type.base, build_type.asserts
    if base == "RelWithAsserts":
        base, asserts = "RelWithDebInfo", asserts or "on"
    named = {variable_name(key): value for key, value in build_type.cmake.items()}
    base_type = named.get("CMAKE_BUILD_TYPE") or base or (preset.build_type if preset else "") or "None"
    expected = _expected_settings(base_type, preset.environment | preset.variables | named if preset else named)
    stated = {"asserts": asserts, "optimized": build_type.optimized}
    settings = {"build_type": values["build_type"]} | {name: stated[name] or expected[name] for name in DERIVED}
    return Cell(
        cell_id(values),
        settings | values,
        base_type,
        strips_ndebug=asserts == "on",
        defines=("NDEBUG",) if asserts == "off" else (),
        from_preset=FromPreset(base, asserts, build_type.optimized),
    )


def abi_overlay(spec: Spec, value: str) -> Overlay:
    abi = spec.abi_checks
    if abi and abi.option:
        return Overlay(cmake={abi.option: abi.on if value == "on" else abi.off})
    return Overlay(defines=[abi.define] if abi and abi.define and value == "on" else [])


def _cell(
    spec: Spec, build_type: BuildType, values: Settings, command_line: Overlay, presets: Mapping[str, Preset]
) -> Cell:
    preset = build_type.preset
    cell = _preset_cell(build_type, values, presets.get(preset)) if preset else _base_cell(build_type, values)
    compiler: Compiler | None = next((entry for entry in spec.compilers if entry.name == values.get("compiler")), None)
    cell = replace(
        cell,
        preset=preset or spec.preset or "",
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
