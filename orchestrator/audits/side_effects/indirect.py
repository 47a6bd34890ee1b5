"""Sums up virtual calls, calls through pointers, and calls of other libraries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from orchestrator.audits.side_effects import library
from orchestrator.audits.side_effects.declarations import Declaration, is_one_value
from orchestrator.audits.side_effects.effects import Pointer, Summary, Virtual, Write, parameter, through
from orchestrator.audits.side_effects.harmless_writes import is_diagnostic, is_for_a_console
from orchestrator.audits.side_effects.library_tables import Arguments
from orchestrator.audits.side_effects.targets import DELETE, Target, Targets
from orchestrator.audits.side_effects.unseen import from_declaration, only_asks
from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import SLOT
from orchestrator.toolchain.unit import Unit

_OPERATOR_DELETE = "_ZdlPv"


def _is_certain(write: Write) -> bool:
    return write.is_certain and not is_diagnostic(write)


def _is_the_result(write: Write) -> bool:
    return all(parameter(SLOT).contains(target) for target in write.targets)


class Indirect:
    """Starts from a callee's declaration, and looks at the project's targets where that leaves room for a change."""

    def __init__(
        self, targets: Targets, summary: Callable[[Unit, str, Arguments], Summary], may_compile: Callable[[Unit], bool]
    ) -> None:
        self._targets, self._summary, self._may_compile = targets, summary, may_compile
        self.declared = cache(self._declared)
        self._virtual = cache(targets.virtual)
        self._pointers = cache(targets.pointer)

    def _declared(self, unit: Unit, symbol: str, count: int) -> Summary:
        """Sums up a function of which only the declaration can be seen."""
        declarations = self._targets.declarations(unit)
        if not (declaration := declarations.function(symbol)):
            return library.UNSEEN
        name, kinds = demangled(symbol), declaration.parameters
        has_this = bool(name.owner) and count > len(kinds)
        if has_this and not all(map(is_one_value, kinds)):
            has_this = not declarations.is_namespace(name.owner)
        return from_declaration(declaration, count, has_this or name.is_const)

    def _writes(self, targets: Sequence[Target], arguments: Arguments) -> Iterator[tuple[Write, ...] | None]:
        """Yields the writes of each target, or None for one that is out of reach."""
        for target in targets:
            if not self._may_compile(target.unit):
                yield None
                continue
            for symbol in self._targets.symbols(target, len(arguments)):
                writes = through(symbol, self._summary(target.unit, symbol, arguments).writes)
                yield tuple(each for each in writes if not (is_for_a_console(each) or _is_the_result(each)))

    def _followed(
        self, declaration: Declaration, declared: Summary, targets: Sequence[Target], arguments: Arguments
    ) -> Summary:
        """Returns the summary with the writes of the first target that changes state.

        A question counts only if all of its targets change state, as one that does may be a test's, which counts calls.
        """
        declared = replace(declared, writes=through(declaration.name, declared.writes))
        is_question = not declared.writes and (declaration.is_const or only_asks(declaration.name))
        if is_question and declaration.is_const:
            return declared
        seen = []
        for writes in self._writes(targets, arguments):
            is_certain = any(map(_is_certain, writes or ()))
            if is_question != is_certain:
                return declared if is_question else replace(declared, writes=(*(writes or ()), *declared.writes))
            seen.append(writes)
        if not seen or None in seen:
            return declared
        return replace(declared, writes=next(filter(None, seen), ()))

    def _of_virtual(self, unit: Unit, declaration: Declaration, arguments: Arguments) -> Summary:
        if declaration is DELETE:
            frees = self._summary(unit, _OPERATOR_DELETE, arguments).writes
            return replace(library.UNSEEN, writes=through(_OPERATOR_DELETE, frees))
        declared = from_declaration(declaration, len(arguments), has_this=True)
        return self._followed(declaration, declared, self._targets.overriders(unit, declaration), arguments)

    def virtual(self, unit: Unit, call: Virtual, arguments: Arguments) -> Summary:
        """Sums up a virtual call. Where its line fits several functions, the one that does least stands for it."""
        summaries = [self._of_virtual(unit, each, arguments) for each in self._virtual(unit, call, len(arguments))]
        return min(
            summaries, key=lambda each: (any(map(_is_certain, each.writes)), bool(each.writes)), default=library.UNSEEN
        )

    def pointer(self, unit: Unit, call: Pointer, arguments: Arguments) -> Summary:
        """Sums up a call through a pointer. Its targets count only if no other pointer has that name."""
        found = self._pointers(unit, call)
        fitting = [each for each in found if len(each.parameters) == len(arguments) or "..." in each.parameters]
        if not fitting:
            return library.UNSEEN
        declared = min((from_declaration(each, len(arguments)) for each in fitting), key=lambda each: len(each.writes))
        is_unique = len({each.parameters for each in found}) == 1 and not call.is_parameter
        return self._followed(
            fitting[0], declared, self._targets.assigned(unit, found[0].name) if is_unique else [], arguments
        )
