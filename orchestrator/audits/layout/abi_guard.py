"""`abi-guard`: layouts may follow `abi_checks`, but then a client with the other setting must fail to link."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from pydantic import Field

from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.headers import Headers
from orchestrator.audits.layout.abi_switch import define_switch, option_switch, other_side
from orchestrator.audits.layout.comparison import Sides, short_name
from orchestrator.audits.layout.drafts import type_drafts, type_gaps
from orchestrator.audits.layout.probe import BothSides, Probe
from orchestrator.audits.layout.scan import ChangedType, LayoutFacts, LayoutScan
from orchestrator.audits.view import BuildView, Collected
from orchestrator.errors import CompileError, NotCheckedError
from orchestrator.findings.drafts import Judgement
from orchestrator.matrix.cells import variable_name
from orchestrator.matrix.config import Spec
from orchestrator.results.model import CellResult, Gap
from orchestrator.sources.file import source_file
from orchestrator.store.cache import Inputs
from orchestrator.toolchain import elf
from orchestrator.toolchain.compiler import target_flags
from orchestrator.toolchain.unit import Unit

_MOST_UNITS = 3
_UNDEFINED = re.compile(r"undefined (reference|symbol)|TLS definition", re.IGNORECASE)
_REMEDY = (
    "Make the mismatch a link error. Either put the types in an inline namespace that is named after the setting, or "
    "have the header refer to a symbol that the library defines with this setting only: "
    "`extern int MYLIB_ABI_TAG; __attribute__((used)) static int *const mylib_abi_check = &MYLIB_ABI_TAG;`, "
    "where MYLIB_ABI_TAG is a macro for one of two names."
)


class Facts(LayoutFacts):
    """The types that follow `abi_checks` in one cell, and which of them lack a guard."""

    switch: str
    unguarded: list[str] = Field([])
    """The types with which a client of the other setting links against this cell's libraries."""

    def without_guarded(self) -> LayoutFacts:
        types = [entry for entry in self.types if entry.name in self.unguarded]
        return LayoutFacts(types=types, gaps=self.gaps, unchecked=self.unchecked)


class _Linkage:
    """Whether this cell's libraries refuse a client that was compiled with the other setting."""

    def __init__(self, sides: BothSides) -> None:
        self.sides, self.headers, self.view = sides, sides.headers, sides.view
        cell = self.view.workspace.cell
        self.own, self.other = cell.settings["abi_checks"], other_side(cell)
        self.libraries = self.view.tree.libraries

    @cached_property
    def _library_units(self) -> set[Unit]:
        outputs = self.view.tree.library_objects
        return {unit for unit in self.view.units if unit.output in outputs}

    @cached_property
    def _exported(self) -> set[str]:
        paths = [self.view.workspace.build / name for target in self.libraries for name in target.artifacts]
        built = [path for path in paths if path.exists()]
        if not built:
            raise NotCheckedError("the libraries were not built", "Add them to `targets`.")
        listings = (self.view.units[0].symbols_in([path]) for path in built)
        return {name for symbols in listings for name in symbols.defined}

    @property
    def lacks_a_library(self) -> bool:
        """Whether a failed build has left a library out, which a build finding explains."""
        paths = (self.view.workspace.build / name for target in self.libraries for name in target.artifacts)
        return not self.view.built and not all(path.exists() for path in paths)

    def _symbols(self, probe: Probe, side: str) -> elf.Symbols:
        """Returns the symbols of a probe's object. It is optimized, as a guard must survive that."""
        return self.sides.cached(
            ["symbols", side], probe, elf.Symbols, lambda unit_on: unit_on(side, [])[0].symbols("-O2")
        )

    def _system_has(self, symbol: str, unit: Unit) -> bool:
        """Tells whether the system's libraries define a symbol, such as `abort`, which stops no client from linking."""

        def compute(_: Inputs) -> bool:
            source = self.view.tools.scratch_file(".c" if unit.language == "c" else ".cpp")
            source.write_text(elf.program_that_needs(symbol), encoding="utf-8")
            runtime = [flag for flag in unit.flags if flag.startswith(("-stdlib=", "-fopenmp", "-pthread"))]
            program = source.with_suffix("")
            runtime += [*target_flags(unit), *([] if "linux" in unit.compiler.target else ["-Wl,--no-demangle"])]
            step = self.view.tools.run([unit.program, *runtime, source, "-lm", "-o", program])
            if step.ok and program.exists():
                return True
            if _UNDEFINED.search(step.err):
                # On bare metal, no program links without the board's own code.
                return "linux" not in unit.compiler.target and not re.search(
                    rf"(to|symbol:) .?{re.escape(symbol)}\b", step.err
                )
            raise self.view.tools.failure(unit.program, step.err)

        return self.view.tools.store.get(["system symbol", symbol, unit.compiler.identity], bool, compute)

    def _refuses(self, client: Probe) -> bool:
        extra = self._symbols(client, self.other).needed - self._symbols(client, self.own).needed
        return bool(extra) and not all(self._system_has(name, client.unit) for name in sorted(extra - self._exported))

    def _renames_functions(self, unit: Unit, entry: ChangedType) -> bool:
        """Tells whether the switch renames the type's functions, as an ABI tag or a macro for each name does."""
        own, other = (self._symbols(Probe(unit), side).functions for side in (self.own, self.other))
        names = {short_name(name) for name in (entry.name, *entry.change.holders)}
        about_type = {symbol for symbol in own if any(f"{len(name)}{name}" in symbol for name in names)} or own
        return bool(about_type) and about_type.isdisjoint(other)

    def _readers(self, header: str) -> list[Unit]:
        units = (unit for unit, read in self.headers.read_by.items() if header in read)
        return sorted((unit for unit in units if unit.language in ("c", "c++")), key=lambda unit: unit.output)

    def _refuses_any(self, clients: Sequence[Probe]) -> bool:
        errors = []
        for client in clients:
            try:
                if self._refuses(client):
                    return True
            except CompileError as error:
                errors.append(error)
        if len(errors) == len(clients):
            raise errors[0]
        return False

    def is_unguarded(self, entry: ChangedType) -> bool:
        if not entry.public_in:
            return False
        if self.view.units and not self.view.tree.targets:
            raise NotCheckedError("the builder does not say which libraries it makes", "", blocks=False)
        header = self.headers.path(entry.location.file)
        readers = self._readers(header)
        inside = [unit for unit in readers if unit in self._library_units]
        if not inside:
            return False
        clients = [Probe(inside[0], self.headers.path(entry.public_in[0]))]
        clients += [Probe(unit) for unit in readers if unit not in self._library_units][:_MOST_UNITS]
        if self._refuses_any(clients):
            return False
        defining = [unit for unit in inside if short_name(entry.name) in source_file(unit.file).text] or inside
        return not all(self._renames_functions(unit, entry) for unit in defining[:_MOST_UNITS])


def collect(view: BuildView, asserts: AssertIndex) -> Collected:
    abi, headers = view.spec.abi_checks, Headers(view)
    if not abi:
        return Collected()
    if headers.project_headers.isdisjoint(headers.included):
        return Collected(gaps=view.unscanned("abi-guard"))
    switch = define_switch(abi.define) if abi.define else option_switch(view, headers, variable_name(abi.option or ""))
    sides = BothSides(headers, switch)
    found, linkage = LayoutScan(sides, "abi-guard").run(), _Linkage(sides)
    unguarded, unchecked = [], list(found.unchecked)
    for entry in found.types:
        try:
            if linkage.is_unguarded(entry):
                unguarded.append(entry.name)
        except CompileError as error:
            if not linkage.lacks_a_library:
                reason = f"no user of {entry.name} compiles both ways: {error}"
                unchecked.append(Gap(check="abi-guard", reason=reason, files=[entry.location.file]))
        except NotCheckedError as failure:
            if not linkage.lacks_a_library:
                gap = Gap.of("abi-guard", failure)
                gap.files = [entry.location.file]
                unchecked.append(gap)
    facts = Facts(
        types=found.types, renamed=found.renamed, unchecked=unchecked, switch=switch.name, unguarded=unguarded
    )
    return Collected(facts.model_dump(mode="json"), view.unscanned("abi-guard"))


def differing_types(facts: Any) -> list[str]:
    """Returns the types that follow `abi_checks` in one cell, guarded or not."""
    return Facts.model_validate(facts).names()


def judge(facts: Mapping[str, Any], results: Sequence[CellResult], spec: Spec) -> Judgement:
    found = {cell: Facts.model_validate(entry) for cell, entry in facts.items()}
    at_fault = {cell: entry.without_guarded() for cell, entry in found.items()}
    switch = next(iter(found.values())).switch
    title = f"changes its layout with {switch}, but a client built with the other setting still links"
    drafts = type_drafts("abi-guard", at_fault, title, Sides(f"with {switch}", "without it"))
    return Judgement([replace(draft, remedy=_REMEDY) for draft in drafts], gaps=type_gaps("abi-guard", found, results))
