"""Compiles one translation unit on both sides of a switch, and caches how the two differ."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from orchestrator import process
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout.comparison import Change, Comparison, family
from orchestrator.audits.layout.declarations import Difference, difference
from orchestrator.audits.layout.templates import TemplateDifference, compare_templates
from orchestrator.digests import digest
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.owned import write_atomically
from orchestrator.results.model import Record
from orchestrator.toolchain.commands import Option, essential
from orchestrator.toolchain.layouts import Layouts
from orchestrator.toolchain.unit import Unit

T = TypeVar("T")

Ask = Callable[[str, Sequence[str]], Unit]
SIDES = ("on", "off")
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
        flags = essential(self.switch.options(probe.unit, side))
        if probe.header:
            for folder in self.headers.parent_folders(probe.header):
                flags += ["-idirafter", folder]
        return flags

    def _source(self, probe: Probe) -> Path:
        if not probe.header:
            return probe.unit.file
        suffix = ".c" if probe.unit.language == "c" else ".cpp"
        source = self._folder / f"{digest(self.headers.name(probe.header))}{suffix}"
        if not source.exists():
            write_atomically(source, f'#include "{probe.header}"\n')
        return source

    def cached(self, question: object, probe: Probe, kind: type[T], compute: Callable[[Ask], T]) -> T:
        """Caches an answer about a probe. A failure is not cached, since a missing header may yet be installed.

        `compute` gets a function that gives the probe's unit on a side, with further flags.
        """

        def ask(unit: Unit) -> T:
            try:
                return compute(lambda side, more: unit.variant([*self._flags(probe, side), *more]))
            except NotCheckedError as error:
                if self.view.is_explained(probe.unit):
                    raise CompileError(str(error), "") from None
                raise

        other_side = self.view.tools.portable("\0".join(self._flags(probe, "off")))
        key = [question, other_side, self.switch.state, self.view.spec.audits.public_headers]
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

        def headers_text(unit: Unit) -> dict[str, str]:
            named = {self._name(path): text for path, text in unit.preprocess().text_by_path().items()}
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
            on, off = _on_both_sides(lambda side: unit_on(side, self._without_asserts).layouts(self._name))
            # clang names a lambda after its file.
            return Measurement.model_validate_json(self.view.tools.portable(self._compare(on, off).model_dump_json()))

        return self.cached("layouts", probe, Measurement, compute)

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
