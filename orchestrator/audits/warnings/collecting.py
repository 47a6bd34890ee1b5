"""Collects the warnings that one cell's build gave of the project's own code."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from orchestrator.audits.view import CellView, Collected
from orchestrator.audits.warnings.anchors import Anchors
from orchestrator.audits.warnings.facts import KIND, Facts, Group, Identity, OwnWarning
from orchestrator.audits.warnings.options import fewer_flags, warning_options
from orchestrator.building.compiler_output import Compilations
from orchestrator.diagnostics.build_warnings import read_warnings
from orchestrator.diagnostics.locator import BUILD
from orchestrator.results.model import Gap
from orchestrator.sources.file import source_file
from orchestrator.text import clipped
from orchestrator.toolchain.breakdowns import incomplete_output, tool_error
from orchestrator.toolchain.commands import without_dots, words
from orchestrator.toolchain.unit import Unit

MOST_DESCRIBED = 1000
"""So many of a cell's warnings keep their text, unless they count as errors."""
MOST_SAMPLES = 20
"""So many of a cell's units are compiled with fewer warning options."""
_SOURCES_KEPT = 10
_NAME_OR_NUMBER = re.compile(r"'.*'|\u2018.*\u2019|\d+")
_SHOWN_CHARACTERS = 2000
# A compiler cache does not see comments and spacing, so it repeats these after an edit that has mended them.
_OF_COMMENTS_OR_SPACING = ("-Wimplicit-fallthrough", "-Wmisleading-indentation", "-Wdocumentation", "-Wempty-body")


class _Key(NamedTuple):
    """What the compilations of a group share."""

    family: str
    release: str
    options: tuple[str, ...]


class _Sort(NamedTuple):
    """What the warnings share that the same flags turn on. One option may stand for several checks."""

    key: _Key
    language: str | None
    option: str
    wording: str

    @classmethod
    def of(cls, key: _Key, unit: Unit, warning: OwnWarning) -> _Sort:
        return cls(key, unit.language, warning.option, _NAME_OR_NUMBER.sub("", warning.message))


def _is_doubtful(warning: OwnWarning) -> bool:
    """One without an option may come from a checker that the compiler's launcher runs."""
    return not warning.option or warning.option.startswith(_OF_COMMENTS_OR_SPACING)


def _version(unit: Unit) -> str:
    def compute(_: object) -> str:
        step = unit.tools.run([unit.program, "--version"], unit.directory)
        if not (found := re.search(r"(?<![\d.])(\d+\.\d+\.\d+).*\n", step.out)):
            raise incomplete_output(unit.program)
        return found[1]

    return unit.tools.store.get(["compiler version", unit.compiler.identity], str, compute)


class _Reader:
    """Reads the warnings of a cell's units."""

    def __init__(self, view: CellView, compilations: Compilations) -> None:
        self._locator, self._compilations = view.workspace.locator, compilations
        self.own_name = cache(self._own_name)
        self._releases: dict[str, str] = {}

    def _own_name(self, path: str) -> str | None:
        """Returns the name of a file that the user can edit. Generated files may differ between cells."""
        name, own = self._locator.name(Path(path))
        return name if own and not name.startswith(f"{BUILD}/") and Path(path).is_file() else None

    def key(self, unit: Unit) -> _Key:
        compiler = unit.compiler
        if compiler.identity not in self._releases:
            self._releases[compiler.identity] = f"{_version(unit)} for {compiler.target}"
        return _Key(compiler.family, self._releases[compiler.identity], tuple(warning_options(unit.options)))

    def _parsed(self, unit: Unit, output: str) -> Iterator[OwnWarning]:
        for printed in read_warnings(output):
            for depth, (path, line) in enumerate(printed.places):
                if name := self.own_name(without_dots(str(unit.directory / path))):
                    yield OwnWarning(
                        file=name,
                        line=line,
                        option=printed.option,
                        column=printed.column if not depth and printed.option.startswith("-Wunused") else 0,
                        message=printed.text,
                        output="\n".join(printed.lines),
                    )
                    break

    def _compiled_again(self, unit: Unit) -> list[OwnWarning]:
        def compute(unit: Unit) -> list[OwnWarning]:
            with unit.tools.temporary(".o") as made:
                step = unit.run("-c", "-o", made)
                if not made.exists():
                    raise tool_error(unit.program, "wrote no output")
            return [self.portable(each) for each in self._parsed(unit, step.err)]

        return unit.cached("warnings", list[OwnWarning], compute)

    def portable(self, warning: OwnWarning) -> OwnWarning:
        texts = {"message": warning.message, "output": warning.output.rstrip()}
        update = {name: clipped(self._locator.portable(text), _SHOWN_CHARACTERS) for name, text in texts.items()}
        return warning.model_copy(update=update)

    def warnings(self, unit: Unit) -> list[OwnWarning]:
        """Lists a unit's warnings. The compiler is asked only where the build's own output does not settle them."""
        if (output := self._compilations.printed(unit.output)) is None:
            return self._compiled_again(unit)
        found = list(self._parsed(unit, output))
        if doubtful := {each.identity for each in found if _is_doubtful(each)}:
            doubtful -= {each.identity for each in self._compiled_again(unit)}
        return [each for each in found if each.identity not in doubtful]

    def needs(self, unit: Unit, samples: Mapping[_Sort, OwnWarning]) -> dict[_Sort, list[str]]:
        """Compiles a unit with fewer warning options, and returns the first under which each sample still comes."""
        others = words(option for option in unit.options if not warning_options([option]))

        @cache
        def given(*flags: str) -> set[Identity]:
            return {each.identity for each in self._compiled_again(unit.variant([*others, *flags, "-Wno-error"]))}

        found: dict[_Sort, list[str]] = {}
        for sort, warning in samples.items():
            for flags in fewer_flags(sort.option, sort.key.options):
                if warning.identity in given(*flags):
                    found[sort] = flags
                    break
        return found


def _needs(
    view: CellView, reader: _Reader, found: Mapping[Unit, tuple[_Key, list[OwnWarning]]]
) -> dict[_Sort, list[str]]:
    """Asks of one warning of each sort which options it needs. One without an answer is taken to need them all."""
    samples: dict[Unit, dict[_Sort, OwnWarning]] = defaultdict(dict)
    seen = set()
    # A unit that reads few files is usually quick to compile.
    for unit in sorted(found, key=lambda unit: len(unit.recorded)):
        key, warnings = found[unit]
        for warning in warnings if key.options and not unit.is_nvcc else ():
            if (sort := _Sort.of(key, unit, warning)) not in seen:
                seen.add(sort)
                samples[unit][sort] = warning
    answers = view.ask_each(list(samples)[:MOST_SAMPLES], lambda unit: reader.needs(unit, samples[unit]))
    return {sort: flags for answer in answers.found.values() for sort, flags in answer.items()}


class _Gathered:
    """One group, while its units are read. It holds each warning once, however many units give it."""

    def __init__(self) -> None:
        self.sources: set[str] = set()
        self.warnings: dict[Identity, OwnWarning] = {}
        self.givers: dict[Identity, set[str]] = defaultdict(set)

    def add(self, source: str, warnings: Sequence[OwnWarning]) -> None:
        self.sources.add(source)
        for warning in warnings:
            self.warnings.setdefault(warning.identity, warning)
            self.givers[warning.identity].add(source)


def _described(view: CellView, gathered: Mapping[_Key, _Gathered]) -> set[Identity]:
    """Chooses the warnings that keep their text. A flood is mostly of one option, so the rare options come first."""
    identities = {identity for each in gathered.values() for identity in each.warnings}
    if view.spec.severity.get(KIND) == "error":
        return identities
    counts = Counter(option for _, _, option, _ in identities)
    return set(sorted(identities, key=lambda identity: (counts[identity[2]], identity))[:MOST_DESCRIBED])


def _groups(view: CellView, reader: _Reader, gathered: Mapping[_Key, _Gathered], unsure: set[str]) -> Iterator[Group]:
    described, locator = _described(view, gathered), view.workspace.locator
    anchors = cache(lambda name: Anchors(source_file(locator.root / name)))
    for key, group in sorted(gathered.items()):
        warnings = []
        for identity, warning in sorted(group.warnings.items()):
            update: dict[str, object] = {"sources": sorted(group.givers[identity])[:_SOURCES_KEPT]}
            if identity in described:
                warning = reader.portable(warning)
                update["excerpt"] = locator.place(locator.root / warning.file, warning.line).excerpt
                update["anchor"] = anchors(warning.file).of(warning.line)
            else:
                update |= {"message": "", "output": ""}
            warnings.append(warning.model_copy(update=update))
        sources = sorted(group.sources - unsure)
        yield Group(
            family=key.family, release=key.release, options=list(key.options), sources=sources, warnings=warnings
        )


def collect(view: CellView) -> Collected:
    compilations, locator = Compilations(view.tree, view.stopped), view.workspace.locator
    reader = _Reader(view, compilations)
    units = sorted((unit for unit in view.units if compilations.succeeded(unit.output)), key=lambda unit: unit.output)
    answers = view.ask_each(units, lambda unit: (reader.key(unit), reader.warnings(unit)))
    gathered: dict[_Key, _Gathered] = defaultdict(_Gathered)
    needs = _needs(view, reader, answers.found)
    for unit, (key, warnings) in answers.found.items():
        warnings = [each.model_copy(update={"needs": needs.get(_Sort.of(key, unit, each))}) for each in warnings]
        gathered[key].add(locator.name(unit.file).name, warnings)
    # A file that is compiled twice is quiet only if both compilations are known.
    unsure = {locator.name(unit.file).name for unit in view.units if unit not in answers.found}
    read = (reader.own_name(path) for path in view.files_read if not path.startswith(view.system_folders))
    facts = Facts(groups=list(_groups(view, reader, gathered, unsure)), read=sorted(set(filter(None, read))))
    gaps = [Gap.of(KIND, answers.first_error)] if answers.first_error else []
    return Collected(facts.model_dump(mode="json", exclude_defaults=True), gaps)
