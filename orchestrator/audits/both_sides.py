"""Compiles one translation unit on both sides of a switch, and remembers how the two differ."""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.audits.headers import Headers
from orchestrator.audits.subject import NotCheckedError, Subject
from orchestrator.building.diagnose import machine_trouble
from orchestrator.core import skeleton
from orchestrator.core.digests import digest
from orchestrator.core.layouts import Change, Comparison, Layout, family
from orchestrator.model import Record
from orchestrator.store.files import write_atomically
from orchestrator.tools import dwarf, elf
from orchestrator.tools.compiler import Option, Unit, words

SIDES = ("on", "off")
# These shape the code, the debug info or the warnings, but no declaration.
_INCIDENTAL = re.compile(
    r"-O.*|-g(?!cc).*|-W(?!p,).*|-w|-pedantic.*|-f(no-)?(lto|fat-lto|sanitize|profile|coverage|omit-frame|debug-|emit-"
    r"|eliminate-unused|limit-debug|standalone-debug|whole-program|\w+-prefix-map|diagnostics-|color-diag).*"
)
# What is inside an assert shapes no type. Leaving it out makes the two sides alike, and lets both compile.
_EMPTY_ASSERT = "#include_next <assert.h>\n#undef assert\n#define assert(...) ((void)0)\n"


class DoesNotCompileError(Exception):
    """The text is the compiler's first error."""


@dataclass(frozen=True)
class Switch:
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


class Outline(Record):
    """`skeleton.Difference`, as it is remembered."""

    files: list[str]
    names: list[str]
    records: list[str]
    templates: list[str]


class Measurement(Record):
    changes: list[Change]
    renamed: list[str]
    instantiated: list[str]
    """The templates in the project's headers that this unit has an instance of."""


def essential(options: Sequence[Option]) -> list[str]:
    return words(option for option in options if not _INCIDENTAL.fullmatch(option[0]))


def ask(subject: Subject, argv: process.Argv, cwd: Path | None = None) -> process.Step:
    """Takes a job slot. Raises where the machine, and not the code, decided the answer, so that none is remembered."""
    with subject.bench.pool.slots():
        step = subject.ask(argv, cwd)
    program = Path(argv[0]).name
    if step.timed_out or step.exit_code == process.CANNOT_START:
        raise NotCheckedError(f"{program} {'took too long' if step.timed_out else 'could not be started'}")
    if not step.ok and (trouble := machine_trouble(step.err, step)):
        raise NotCheckedError(trouble)
    return step


def first_error(subject: Subject, output: str) -> str:
    lines = output.strip().splitlines() or ["the compiler printed nothing"]
    line = next((line for line in lines if re.search(r"\b(error|fatal)\b *:", line)), lines[0])
    line = re.sub(rf"{re.escape(str(subject.bench.scratch))}/\S*?[:(][\d:)]* ", "", line)
    return subject.bench.locator.portable(line.replace(str(subject.bench.scratch), "{scratch}"))[:300]


class BothSides:
    def __init__(self, headers: Headers, switch: Switch) -> None:
        self.headers, self.switch, self.subject = headers, switch, headers.subject

    @cached_property
    def folder(self) -> Path:
        folder = self.subject.bench.scratch / f"sides-{digest(self.switch.name, 8)}"
        write_atomically(folder / "include" / "assert.h", _EMPTY_ASSERT)
        return folder

    def _flags(self, probe: Probe, side: str) -> list[str]:
        nearby = self.headers.last_resort_paths(probe.header) if probe.header else []
        return [*essential(self.switch.options(probe.unit, side)), *nearby, "-w"]

    def compile(self, probe: Probe, side: str, *flags: str | Path) -> str:
        """Returns what the compiler printed."""
        source = probe.unit.file
        if probe.header:
            source = self.folder / f"{digest(probe.header)}{'.c' if probe.unit.language == 'c' else '.cpp'}"
            write_atomically(source, f'#include "{probe.header}"\n')
        argv = [probe.unit.compiler, *self._flags(probe, side), *flags, source]
        step = ask(self.subject, argv, probe.unit.directory)
        if not step.ok:
            raise DoesNotCompileError(first_error(self.subject, step.err))
        return step.out

    def inspect(self, probe: Probe, side: str, flags: Sequence[str], command: Callable[[Path], list[str]]) -> str:
        """Compiles an object, and returns what `command` prints about it."""
        made = self.folder / f"{uuid.uuid4().hex}.o"
        tool = command(made)[0]
        if not shutil.which(tool, path=self.subject.bench.env.get("PATH")):
            raise NotCheckedError(f"{tool} is not on PATH. It comes with GNU binutils.")
        try:
            self.compile(probe, side, *flags, "-c", "-o", made)
            if not elf.is_elf(made):
                raise NotCheckedError("the compiler does not make ELF objects")
            step = ask(self.subject, command(made))
        finally:
            made.unlink(missing_ok=True)
        if not step.ok:
            raise NotCheckedError(f"{tool} failed: {first_error(self.subject, step.err)}")
        return step.out

    def remember(self, question: object, probe: Probe, compute: Callable[[], Any]) -> Any:
        """Also remembers that the probe does not compile."""

        def attempt() -> dict[str, Any]:
            try:
                return {"answer": compute()}
            except DoesNotCompileError as error:
                return {"error": str(error)}

        bench = self.subject.bench
        flags = ["\0".join(self._flags(probe, side)) for side in SIDES]
        flags = [text.replace(str(bench.build), "").replace(str(bench.scratch), "") for text in flags]
        public = bench.project.spec.audits.public_headers
        key = [question, self.switch.state, self.headers.name(probe.top), probe.unit.language, flags, public]
        found = self.subject.remember(key, probe.unit.compiler, self.headers.inputs(probe.unit, probe.top), attempt)
        if "error" in found:
            raise DoesNotCompileError(found["error"])
        return found["answer"]

    def _name(self, probe: Probe, printed: str) -> str:
        if self.switch.mirror:
            printed = printed.replace(str(self.switch.mirror), str(self.subject.bench.build))
        return self.headers.name(self.headers.real(str(probe.unit.directory / printed)))

    @property
    def _without_asserts(self) -> list[str]:
        return ["-isystem", str(self.folder / "include")]

    def outline(self, probe: Probe) -> Outline:
        """Which declarations differ. It only takes the preprocessor."""

        def headers_text(side: str) -> dict[str, str]:
            texts = skeleton.text_by_file(self.compile(probe, side, *self._without_asserts, "-E"))
            named = {self._name(probe, file): text for file, text in texts.items() if not file.startswith("<")}
            named.pop(self.headers.name(self.headers.real(str(probe.unit.file))), None)
            return named

        def compute() -> dict[str, list[str]]:
            found = skeleton.difference(*process.in_threads(headers_text, SIDES, 2))
            return {field: sorted(values) for field, values in vars(found).items()}

        return Outline.model_validate(self.remember("outline", probe, compute))

    def measure(self, probe: Probe) -> Measurement:
        """Which layouts differ."""

        def layouts(side: str) -> dict[str, Layout]:
            clang = "clang" in ask(self.subject, [probe.unit.compiler, "--version"]).out
            flags = [*self._without_asserts, "-O0", *elf.type_info_flags(clang)]
            listing = self.inspect(probe, side, flags, elf.debug_info_command)
            return dwarf.read_layouts(listing, lambda printed: self._name(probe, printed))

        def compute() -> dict[str, Any]:
            on, off = process.in_threads(layouts, SIDES, 2)
            origins = {
                file: self.headers.origin(self.headers.path(file)) for file in {type_.file for type_ in on.values()}
            }
            origins[""] = "foreign"
            comparison = Comparison(on, off, origins.__getitem__)
            instances = (name for name, type_ in on.items() if "<" in name and origins[type_.file] == "header")
            found = Measurement(
                changes=comparison.changes(),
                renamed=comparison.renamed(),
                instantiated=sorted({part for name in instances for part in family(name).split("::")}),
            )
            # clang names a lambda after its file.
            return Measurement.model_validate_json(
                self.subject.bench.locator.portable(found.model_dump_json())
            ).model_dump()

        return Measurement.model_validate(self.remember("layouts", probe, compute))
