"""Compiles one translation unit on both sides of a switch, and remembers how the two differ."""

from __future__ import annotations

import shutil
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TextIO, TypeVar

from orchestrator import owned, process
from orchestrator.audits.answers import has_error_in_code, take_output
from orchestrator.audits.context import AuditContext, NotCheckedError
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout.comparison import Change, Comparison, family
from orchestrator.audits.layout.declarations import Difference, difference, text_by_file
from orchestrator.audits.layout.templates import TemplateDifference, compare_templates
from orchestrator.digests import digest
from orchestrator.owned import write_atomically
from orchestrator.results.model import Record
from orchestrator.toolchain import dwarf, elf
from orchestrator.toolchain.commands import CompileCommand, Option, essential

T = TypeVar("T")

SIDES = ("on", "off")
# What is inside an assert shapes no type. Leaving it out makes the two sides alike, and lets both compile.
_EMPTY_ASSERT = "#include_next <assert.h>\n#undef assert\n#define assert(...) ((void)0)\n"
_COMPARING = threading.Lock()
"""The layouts of one unit take much memory, and threads would not read them any faster."""


class DoesNotCompileError(Exception):
    """A probe does not compile. The text is the compiler's first error."""

    def __init__(self, error: str, *, on_one_side: bool = False) -> None:
        super().__init__(error)
        self.on_one_side = on_one_side


@dataclass(frozen=True)
class Switch:
    """A setting with two sides, such as NDEBUG, as the compiler sees it."""

    name: str
    macros: Collection[str]
    """Those that the switch sets directly."""
    options: Callable[[CompileCommand, str], Sequence[Option]]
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

    unit: CompileCommand
    header: str | None = None

    @property
    def top(self) -> str:
        return self.header or str(self.unit.file)


class Rejection(NamedTuple):
    """A probe that did not compile on one side."""

    unit: str
    """The name of its object."""
    header: str | None
    side: str
    error: str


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


@contextmanager
def listing_of(context: AuditContext, path: Path, command: Callable[[Path], list[str]]) -> Iterator[TextIO]:
    """What `command` prints about an object or a library."""
    argv = command(path)
    if not shutil.which(argv[0], path=context.workspace.env.get("PATH")):
        raise NotCheckedError(f"{argv[0]} is not on PATH", "Install GNU binutils.")
    listing = context.tools.scratch_file(".listing")
    try:
        step = context.tools.ask(argv, into=listing)
        if not step.ok:
            raise context.tools.failure(argv[0], step)
        with listing.open(encoding="utf-8", errors="replace") as stream:
            yield stream
    except elf.IncompleteListingError as error:
        raise NotCheckedError(str(error)) from None
    finally:
        owned.remove(listing)


def read_object(
    context: AuditContext, path: Path, command: Callable[[Path], list[str]], read: Callable[[TextIO], T]
) -> T:
    """What `read` makes of the listing of an object or a library."""
    with listing_of(context, path, command) as listing:
        return read(listing)


def require_elf(made: Path) -> None:
    if not made.exists() or not made.stat().st_size:
        raise NotCheckedError("the compiler wrote no object file")
    if not elf.is_elf(made):
        raise NotCheckedError("the compiler does not make ELF objects", "", blocks=False)


def type_info_flags(context: AuditContext, unit: CompileCommand) -> list[str]:
    """Make the unit's compiler write what `dwarf.read_layouts` needs."""
    step = context.tools.ask([unit.program, "--version"], unit.directory)
    if not (step.ok and step.out.strip()):
        raise NotCheckedError(f"{Path(unit.program).name} did not print its version")
    witness = context.workspace.scratch / "witness.h"
    write_atomically(witness, dwarf.WITNESS_HEADER)
    return [*elf.type_info_flags("clang" in step.out), "-include", str(witness)]


def _on_both_sides(question: Callable[[str], T]) -> list[T]:
    """The answers for the on side and the off side."""
    answers: dict[str, T] = {}
    errors: dict[str, str] = {}

    def attempt(side: str) -> None:
        try:
            answers[side] = question(side)
        except DoesNotCompileError as error:
            errors[side] = str(error)

    process.in_threads(attempt, SIDES, 2)
    if errors:
        raise DoesNotCompileError(errors.get("on") or errors["off"], on_one_side=bool(answers))
    return [answers[side] for side in SIDES]


class BothSides:
    """Compiles probes with a switch on and off."""

    def __init__(self, headers: Headers, switch: Switch) -> None:
        self.headers, self.switch, self.context = headers, switch, headers.context
        self.rejections: list[Rejection] = []

    @cached_property
    def folder(self) -> Path:
        folder = self.context.workspace.scratch / f"sides-{digest(self.switch.name, 8)}"
        write_atomically(folder / "include" / "assert.h", _EMPTY_ASSERT)
        return folder

    def _flags(self, probe: Probe, side: str) -> list[str]:
        flags = essential(self.switch.options(probe.unit, side))
        if probe.header:
            for folder in self.headers.parent_folders(probe.header):
                flags += ["-idirafter", folder]
        return [*flags, "-w"]

    def compile(self, probe: Probe, side: str, *flags: str | Path) -> None:
        source = probe.unit.file
        if probe.header:
            source = self.folder / f"{digest(probe.header)}{'.c' if probe.unit.language == 'c' else '.cpp'}"
            write_atomically(source, f'#include "{probe.header}"\n')
        step = self.context.tools.replay(probe.unit, self._flags(probe, side), *flags, source)
        if step.ok:
            return
        if has_error_in_code(step.err) or self.context.is_broken(probe.unit):
            error = self.context.tools.first_error(step.err)
            self.rejections.append(Rejection(probe.unit.output, probe.header, side, error))
            raise DoesNotCompileError(error)
        raise self.context.tools.failure(probe.unit.program, step)

    def rejects_again(self, earlier: Rejection) -> bool:
        """Whether a probe still fails in that way. A header that it missed may have been installed since."""
        unit = next((unit for unit in self.context.units if unit.output == earlier.unit), None)
        try:
            if unit:
                self.compile(Probe(unit, earlier.header), earlier.side, *self._without_asserts, "-fsyntax-only")
        except DoesNotCompileError as error:
            return str(error) == earlier.error
        return False

    @contextmanager
    def listing(
        self, probe: Probe, side: str, flags: Sequence[str], command: Callable[[Path], list[str]]
    ) -> Iterator[TextIO]:
        """Compiles an object, and gives what `command` prints about it."""
        made = self.context.tools.scratch_file(".o")
        try:
            self.compile(probe, side, *flags, "-c", "-o", made)
            require_elf(made)
            with listing_of(self.context, made, command) as listing:
                yield listing
        finally:
            owned.remove(made)

    def remember(self, question: object, probe: Probe, compute: Callable[[], Any]) -> Any:
        """Caches an answer about a probe. A failure is not cached, since a missing header may yet be installed."""
        workspace = self.context.workspace
        flags = ["\0".join(self._flags(probe, side)) for side in SIDES]
        flags = [text.replace(str(workspace.build), "").replace(str(workspace.scratch), "") for text in flags]
        public = self.context.spec.audits.public_headers
        key = [question, self.switch.state, self.headers.name(probe.top), probe.unit.language, flags, public]
        return self.context.tools.remember(key, probe.unit.program, self.headers.inputs(probe.unit, probe.top), compute)

    def _name(self, probe: Probe, printed: str) -> str:
        if self.switch.mirror:
            printed = printed.replace(str(self.switch.mirror), str(self.context.workspace.build))
        return self.headers.name(self.headers.real(str(probe.unit.directory / printed)))

    @property
    def _without_asserts(self) -> list[str]:
        return ["-isystem", str(self.folder / "include")]

    def compare_declarations(self, probe: Probe) -> TextComparison:
        """Which declarations differ. It only takes the preprocessor."""

        def headers_text(side: str) -> dict[str, str]:
            made = self.context.tools.scratch_file(".expanded")
            self.compile(probe, side, *self._without_asserts, "-E", "-o", made)
            texts = text_by_file(take_output(probe.unit.program, made))
            if not texts:
                raise NotCheckedError(f"the output of {Path(probe.unit.program).name} has no line markers")
            named = {self._name(probe, file): text for file, text in texts.items() if not file.startswith("<")}
            named.pop(self.headers.name(self.headers.real(str(probe.unit.file))), None)
            return named

        def compute() -> dict[str, Any]:
            on, off = _on_both_sides(headers_text)
            found = difference(on, off)
            own = [name for name in on if name in off and self.headers.origin(self.headers.path(name)) == "header"]
            templates = compare_templates(on, off, own, found)
            return TextComparison(declarations=found, templates=templates).model_dump(mode="json")

        return TextComparison.model_validate(self.remember("text", probe, compute))

    def measure(self, probe: Probe) -> Measurement:
        """Which layouts differ."""

        def compute() -> dict[str, Any]:
            flags = [*self._without_asserts, "-O0", *type_info_flags(self.context, probe.unit)]
            with ExitStack() as opened:
                on, off = _on_both_sides(
                    lambda side: opened.enter_context(self.listing(probe, side, flags, elf.debug_info_command))
                )
                with _COMPARING:
                    found = self._compare_layouts(probe, on, off)
            # clang names a lambda after its file.
            return Measurement.model_validate_json(
                self.context.workspace.locator.portable(found.model_dump_json())
            ).model_dump()

        return Measurement.model_validate(self.remember("layouts", probe, compute))

    def _compare_layouts(self, probe: Probe, on_listing: TextIO, off_listing: TextIO) -> Measurement:
        on = dwarf.read_layouts(on_listing, partial(self._name, probe))
        off = dwarf.read_layouts(off_listing, partial(self._name, probe), known=on)
        origins = {file: self.headers.origin(self.headers.path(file)) for file in {type_.file for type_ in on.values()}}
        origins[""] = "foreign"
        comparison = Comparison(on, off, origins.__getitem__)
        instances = (name for name, type_ in on.items() if "<" in name and origins[type_.file] == "header")
        return Measurement(
            changes=comparison.changes(),
            renamed=comparison.renamed(),
            instantiated=sorted({part for name in instances for part in family(name).split("::")}),
        )
