"""Compiles one translation unit on both sides of a switch, and caches how the two differ."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from orchestrator import process
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout.comparison import Change, Comparison, Origin, family
from orchestrator.audits.layout.declarations import Difference, difference
from orchestrator.audits.layout.outline import Signature, only_in
from orchestrator.audits.layout.templates import TemplateDifference, compare_templates
from orchestrator.digests import digest
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.owned import write_atomically
from orchestrator.results.model import Record
from orchestrator.sources.file import source_file
from orchestrator.sources.files import COMPILED, suffix
from orchestrator.toolchain.commands import Option, essential
from orchestrator.toolchain.gpu_passes import may_have_passes
from orchestrator.toolchain.layouts import Layouts
from orchestrator.toolchain.unit import Unit

T = TypeVar("T")

Ask = Callable[[str, Sequence[str]], list[Unit]]
SIDES = ("on", "off")
_SUFFIXES = {"c": ".c", "cuda": ".cu", "hip": ".hip"}
_ON_DEVICE = ("__CUDA_ARCH__", "__HIP_DEVICE_COMPILE__")
# What is inside an assert shapes no type. Leaving it out makes the two sides alike, and lets both compile.
_EMPTY_ASSERT = "#include_next <assert.h>\n#undef assert\n#define assert(...) ((void)0)\n"


class OneSideError(CompileError):
    """A probe compiles on one side of the switch only."""


@dataclass(frozen=True)
class Switch:
    """A setting with two sides, such as NDEBUG, as the compiler sees it."""

    name: str
    macros: Collection[str]
    """Those that the switch sets directly."""
    options: Callable[[Unit, str], Sequence[Option]]
    """A unit's options with the switch on or off."""
    headers: Collection[str] = ()
    """Generated headers whose code the switch sets directly."""
    mirror: Path | None = None
    """A folder that stands in for the build tree on one side."""
    state: object = None
    """What else decides how the sides differ."""


@dataclass(frozen=True)
class Probe:
    """A real unit, or else one header alone with that unit's flags."""

    unit: Unit
    header: str | None = None

    @property
    def top(self) -> str:
        return self.header or str(self.unit.file)


class TextComparison(Record):
    """How the preprocessed text of one probe differs between the two sides."""

    declarations: Difference
    templates: TemplateDifference


class Measurement(Record):
    """How the layouts in one probe differ between the two sides."""

    changes: list[Change]
    renamed: list[str]
    instantiated: list[str]
    """The templates in the project's headers that this unit has an instance of."""


def _joined(passes: Sequence[Measurement]) -> Measurement:
    changes = list(passes[0].changes)
    seen = {change.on.name for change in changes}
    return Measurement(
        changes=changes + [change for each in passes[1:] for change in each.changes if change.on.name not in seen],
        renamed=list(dict.fromkeys(name for each in passes for name in each.renamed)),
        instantiated=sorted({name for each in passes for name in each.instantiated}),
    )


def _on_both_sides(question: Callable[[str], T]) -> list[T]:
    """Returns the answers for the on side and the off side."""
    answers: dict[str, T] = {}
    errors: dict[str, CompileError] = {}

    def attempt(side: str) -> None:
        try:
            answers[side] = question(side)
        except CompileError as error:
            errors[side] = error

    process.in_threads(attempt, SIDES, 2)
    if error := errors.get("on") or errors.get("off"):
        raise OneSideError(str(error), error.output) if answers else error
    return [answers[side] for side in SIDES]


class BothSides:
    """Compiles probes with a switch on and off."""

    def __init__(self, headers: Headers, switch: Switch) -> None:
        self.headers, self.switch, self.view = headers, switch, headers.view

    @cached_property
    def _folder(self) -> Path:
        folder = self.view.workspace.scratch / f"sides-{digest(self.switch.name, 8)}"
        write_atomically(folder / "include" / "assert.h", _EMPTY_ASSERT)
        return folder

    def _flags(self, probe: Probe, side: str) -> list[str]:
        options = self.switch.options(probe.unit, side)
        # nvcc's `-gencode` only reads like a flag for debug info.
        return [word for each in options for word in (each if each[0].startswith("-gencode") else essential([each]))]

    @cached_property
    def _has_device_code(self) -> bool:
        """Whether a header may declare other things on a GPU than on the host."""
        if not any(map(may_have_passes, self.view.units)):
            return False
        return any(not source_file(path).identifiers.isdisjoint(_ON_DEVICE) for path in self.headers.in_use)

    def _passes(self, probe: Probe, unit: Unit, more: Sequence[str]) -> list[Unit]:
        """Returns the host's pass with further flags, and that for the last architecture if it may differ."""
        folders = self.headers.parent_folders(probe.header) if probe.header else []
        search = [word for folder in folders for word in ("-idirafter", folder)]
        host, *devices = unit.passes
        chosen = [host, *devices[-1:]] if devices and self._has_device_code else [host]
        return [each.variant([*each.flags, *search, *more]) for each in chosen]

    def _source(self, probe: Probe) -> Path:
        if not probe.header:
            return probe.unit.file
        suffix = _SUFFIXES.get(probe.unit.language or "", ".cpp")
        source = self._folder / f"{digest(self.headers.name(probe.header))}{suffix}"
        if not source.exists():
            write_atomically(source, f'#include "{probe.header}"\n')
        return source

    def cached(self, question: object, probe: Probe, kind: type[T], compute: Callable[[Ask], T]) -> T:
        """Caches an answer about a probe. A failure is not cached, since a missing header may yet be installed.

        `compute` gets a function that gives the probe's unit on a side, with further flags. A GPU file may give two.
        """

        def ask(unit: Unit) -> T:
            try:
                return compute(lambda side, more: self._passes(probe, unit.variant(self._flags(probe, side)), more))
            except NotCheckedError as error:
                if self.view.is_explained(probe.unit):
                    raise CompileError(str(error), "") from None
                raise

        other_side = self.view.tools.portable("\0".join(self._flags(probe, "off")))
        key = [question, other_side, self.switch.state, self.view.spec.audits.public_headers, self._has_device_code]
        return probe.unit.variant(self._flags(probe, "on"), file=self._source(probe)).cached(key, kind, ask)

    def _name(self, path: str) -> str:
        if self.switch.mirror:
            path = path.replace(str(self.switch.mirror), str(self.view.workspace.build))
        return self.headers.name(self.headers.real(path))

    @property
    def _without_asserts(self) -> list[str]:
        return ["-isystem", str(self._folder / "include")]

    def compare_declarations(self, probe: Probe) -> TextComparison:
        """Finds the declarations that differ. It only takes the preprocessor."""

        def headers_text(passes: list[Unit]) -> dict[str, str]:
            named: dict[str, str] = {}
            for unit in passes:
                texts = {self._name(path): text for path, text in unit.preprocess().text_by_path().items()}
                named |= {name: named.get(name, "") + text for name, text in texts.items() if named.get(name) != text}
            named.pop(self._name(str(probe.unit.file)), None)
            return named

        def compute(unit_on: Ask) -> TextComparison:
            on, off = _on_both_sides(lambda side: headers_text(unit_on(side, self._without_asserts)))
            found = difference(on, off)
            own = [name for name in on if name in off and self.headers.origin(self.headers.path(name)) == "header"]
            return TextComparison(declarations=found, templates=compare_templates(on, off, own, found))

        return self.cached("text", probe, TextComparison, compute)

    def measure(self, probe: Probe) -> Measurement:
        """Finds the layouts that differ."""

        def compute(unit_on: Ask) -> Measurement:
            on, off = _on_both_sides(
                lambda side: [unit.layouts(self._name) for unit in unit_on(side, self._without_asserts)]
            )
            found = _joined(list(map(self._compare, on, off)))
            # clang names a lambda after its file.
            return Measurement.model_validate_json(self.view.tools.portable(found.model_dump_json()))

        return self.cached("layouts", probe, Measurement, compute)

    def measure_all(self, probe: Probe) -> list[Change]:
        """Finds the layouts that differ on the host, in whoever's headers."""

        def origin(name: str) -> Origin:
            return "source" if not name or suffix(name) in COMPILED else "header"

        def compute(unit_on: Ask) -> Measurement:
            on, off = _on_both_sides(lambda side: unit_on(side, self._without_asserts)[0].layouts(self._name))
            found = Measurement(changes=Comparison(on, off, origin).changes(), renamed=[], instantiated=[])
            return Measurement.model_validate_json(self.view.tools.portable(found.model_dump_json()))

        return self.cached("all layouts", probe, Measurement, compute).changes

    def one_sided_functions(self, probe: Probe, header: str) -> dict[str, set[Signature]]:
        """Returns for each side the functions that a header has there, and that the other side has nowhere."""

        def compute(unit_on: Ask) -> dict[str, set[Signature]]:
            texts = _on_both_sides(lambda side: unit_on(side, self._without_asserts)[0].preprocess().text_by_path())
            on, off = ({self._name(path): text for path, text in each.items()} for each in texts)
            return {"on": only_in(on.get(header, ""), off.values()), "off": only_in(off.get(header, ""), on.values())}

        return self.cached(["one-sided functions", header], probe, dict[str, set[Signature]], compute)

    def _compare(self, on: Layouts, off: Layouts) -> Measurement:
        origins = {file: self.headers.origin(self.headers.path(file)) for file in {type_.file for type_ in on.values()}}
        origins[""] = "foreign"
        comparison = Comparison(on, off, origins.__getitem__)
        instances = (name for name, type_ in on.items() if "<" in name and origins[type_.file] == "header")
        return Measurement(
            changes=comparison.changes(),
            renamed=comparison.renamed(),
            instantiated=sorted({part for name in instances for part in family(name).split("::")}),
        )
