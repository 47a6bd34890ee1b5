"""Decides whether one assert changes state, and puts its witness into words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import accumulate

from orchestrator.audits.side_effects import harmless_writes
from orchestrator.audits.side_effects.budget import Budget, OverBudgetError
from orchestrator.audits.side_effects.effects import CONSTANT, POINTEE, Place, Step, Write
from orchestrator.audits.side_effects.evaluation import Evaluation
from orchestrator.audits.side_effects.library import UNSEEN, source_name
from orchestrator.audits.side_effects.program import Program
from orchestrator.audits.side_effects.regions import Mention, Region
from orchestrator.audits.side_effects.release import Release
from orchestrator.audits.side_effects.undoing import with_doubts
from orchestrator.audits.side_effects.units import Units
from orchestrator.audits.side_effects.unseen import UNSEEN_VERB
from orchestrator.graphs import reachable
from orchestrator.results.asserts import Effect
from orchestrator.sources.file import source_file
from orchestrator.toolchain.demangling import LAMBDA, demangled
from orchestrator.toolchain.ir.code import Variable, operands_of
from orchestrator.toolchain.unit import Unit

_HANDLES = ("handle", "lock", "unlock")
_ORDER: list[Effect] = ["none", "unknown", "changes-state"]


@dataclass(frozen=True)
class Verdict:
    """What one assert does in one function."""

    effect: Effect
    chain: tuple[Step, ...] = ()
    """The way to its write. If the effect is unknown, that write is a possible one."""


def strongest(effects: Sequence[Effect]) -> Effect:
    return max(effects, key=_ORDER.index)


def _of_condition(writes: Iterable[Write], mark: int) -> Iterator[Write]:
    """Yields the writes that come from what an assert checks. Those in a lambda of its macro may be the macro's."""
    for write in writes:
        first, *inner = (step.site for step in write.chain)
        if first.in_condition or not first.line:
            is_doubtful = write.is_doubtful or any(site.mark == mark and not site.in_condition for site in inner[:1])
            yield write._replace(is_doubtful=is_doubtful)


class Judge:
    """Judges the asserts of one cell."""

    def __init__(self, units: Units, release: Release) -> None:
        self._units, self._release, self._program = units, release, Program(units)
        self._budget = Budget()
        self._is_declared_as = cache(self._find_declared_as)

    def verdict(self, unit: Unit, region: Region) -> Verdict:
        try:
            return self._verdict(unit, region)
        except OverBudgetError:
            return Verdict("unknown")

    def _verdict(self, unit: Unit, region: Region) -> Verdict:
        # Its own code has a budget apart from its callees', so that its own writes are found in any case.
        self._budget.start_assert()
        evaluation = Evaluation(region.function, [], self._program.callees_for_assert(unit), self._budget, region.outer)
        judged = harmless_writes.judged_writes(evaluation)
        writes = _of_condition(with_doubts(judged), region.mark)
        verdict = Verdict("unknown" if evaluation.is_partial or not region.has_condition else "none")
        for write in sorted(writes, key=lambda write: (write.is_possible, len(_shown(write.chain)))):
            effects: list[Effect] = ["unknown"]
            if not (write.is_doubtful or harmless_writes.is_diagnostic(write)):
                effects = [self._of_place(unit, region, evaluation, write, each) for each in sorted(write.targets)]
            if set(effects) == {"changes-state"} and not write.is_possible:
                return Verdict("changes-state", write.chain)
            if "changes-state" in effects and not verdict.chain:
                verdict = Verdict("unknown", write.chain)
            elif "unknown" in effects:
                verdict = replace(verdict, effect="unknown")
            if verdict.chain and write.is_possible:
                break
        return verdict

    def _of_place(self, unit: Unit, region: Region, evaluation: Evaluation, write: Write, place: Place) -> Effect:
        if place.root == "outer":
            variable = next(each for each in region.outer if each.key == place.key)
            if (effect := self._of_variable(unit, region, variable, write, place)) != "changes-state":
                return effect
        is_handle = write.change in _HANDLES
        writer = self._writer(unit, write)
        fields = [name for name in place.fields if not name.startswith(("_M_", "__"))]
        if self._may_be_mutable(writer, write, fields):
            return "unknown"
        if self._is_seen_elsewhere(writer, write, [evaluation.name_of(place), *fields][-1]):
            return "changes-state"
        is_variable = place.root in ("global", "static") and not (is_handle and POINTEE in place.path)
        if is_variable and (effect := self._of_global(writer, place, evaluation.name_of(place))) != "changes-state":
            return effect
        return self._of_fields(writer, fields)

    def _is_seen_elsewhere(self, unit: Unit, write: Write, name: str) -> bool:
        """Tells whether another thread, another program or a device sees a write, though no code mentions its place."""
        is_file = write.change == "handle" and write.chain[-1].text != "frees"
        return is_file or write.change in ("lock", "unlock") or self._is_declared_as(unit, "volatile", name)

    def _may_be_mutable(self, unit: Unit, write: Write, fields: Sequence[str]) -> bool:
        """Tells whether a write goes through a const member function to a `mutable` field."""
        is_const = any(demangled(step.callee).is_const for step in write.chain)
        return is_const and any(self._is_declared_as(unit, "mutable", name) for name in fields)

    def _of_fields(self, unit: Unit, fields: Sequence[str]) -> Effect:
        """Judges a write by whether a release build uses all of these fields that are the project's own."""
        own = (name for name in fields if self._is_declared(unit, name))
        if not (unused := [name for name in own if not self._release.is_used(unit, name, False)]):
            return "changes-state"
        # A client may read what a C header declares, though the project itself never does.
        is_public = unit.language == "c" and all(self._release.is_in_a_header(unit, name) for name in unused)
        return "unknown" if is_public else "none"

    def _writer(self, unit: Unit, write: Write) -> Unit:
        """Returns the unit whose own code comes last on the way to a write."""
        for step in write.chain:
            if step.callee and not demangled(step.callee).is_standard and not self._units.function(unit, step.callee):
                candidates = self._units.candidates(unit, step.callee)
                prepared = filter(self._units.is_prepared, candidates)
                unit = next((each for each in prepared if self._units.exports(each, step.callee)), unit)
        return unit

    def _of_variable(self, unit: Unit, region: Region, variable: Variable, write: Write, place: Place) -> Effect:
        """Judges a write to a variable of the function that has the assert."""
        is_behind_pointer = POINTEE in place.path
        if is_behind_pointer and (place.path[0] == POINTEE or region.host.is_parameter(variable)):
            return "changes-state"
        mentions = self._mentions(unit, region, variable)
        # A container that only asserts use may free a part of itself as it grows.
        is_own_memory = write.chain[-1].text == "frees" and not mentions
        if write.change in _HANDLES and is_behind_pointer and not is_own_memory:
            return "changes-state"
        if not mentions and is_behind_pointer:
            return self._of_captured(unit, region, place)
        if not mentions:
            return "unknown" if region.host.has_own_destructor(variable) or write.change in _HANDLES else "none"
        if not (variable.name or write.chain[0].callee or region.host.is_parameter(variable)):
            return "unknown"  # it may be the compiler's own note that a temporary has been made
        is_read = any(each.kind == "alias" or region.comes_before(each.position) for each in mentions)
        return "changes-state" if is_read or write.change == "output" else "unknown"

    def _mentions(self, unit: Unit, region: Region, variable: Variable) -> list[Mention]:
        """Returns the uses of a variable that a release build has too."""
        names = _spellings(variable)
        return [
            each
            for each in region.host.mentions(variable)
            if not (each.site.line and variable.name)
            or any(self._release.mentions(unit, each.site.file, each.site.line, name) for name in names)
        ]

    def _of_captured(self, unit: Unit, region: Region, place: Place) -> Effect:
        """Judges a write through a variable that only asserts use, such as the captures of a named lambda."""
        host = Evaluation(region.host.without_asserts, [], lambda callee, arguments: UNSEEN, self._budget)
        targets = set(host.followed([Place("own", place.key)], place.path)) - {CONSTANT}

        def outlives(target: Place) -> bool:
            variable = region.host.variables.get(target.key)
            if target.root != "own" or not variable:
                return target.root == "parameter"
            mentions = self._mentions(unit, region, variable)
            return any(each.kind == "use" and region.comes_before(each.position) for each in mentions)

        return "changes-state" if targets and all(map(outlives, targets)) else "unknown"

    def _of_global(self, unit: Unit, place: Place, name: str) -> Effect:
        is_private = place.root == "static" or _is_private(self._units, unit, place.key)
        if self._is_declared(unit, name) and not self._release.is_used(unit, name, is_private):
            return "none" if is_private or self._is_defined(name) else "unknown"
        return "unknown" if is_private and self._only_asserts_use(unit, place.key) else "changes-state"

    def _only_asserts_use(self, unit: Unit, symbol: str) -> bool:
        """Tells whether a file's private variable is used only by asserts, and by private functions that only those
        call.
        """
        dump = self._units.dump(unit)

        def users(used: str) -> list[str]:
            found = []
            for name, text in dump.texts.items():
                function = (
                    dump.function(name) if used.rpartition(".")[2] in text or used.startswith(f"{name}.") else None
                )
                statements = [each for _, each in function.statements() if each.site.mark is None] if function else []
                operands = [each for statement in statements for each in operands_of(statement)]
                if any(isinstance(each, Variable) and each.key == used for each in operands):
                    found.append(name)
            return found

        functions = reachable(users(symbol), users)
        return bool(functions) and all(_is_private(self._units, unit, name) for name in functions)

    def _is_declared(self, unit: Unit, name: str) -> bool:
        """Tells whether a name is the project's, and not that of a library's field or variable."""
        return self._units.is_own_name(unit, name)

    def _is_defined(self, name: str) -> bool:
        """Tells whether the project defines a variable, and does not leave that to the linker or another library."""
        pattern = re.compile(
            rf"^(?!.*\b(?:extern|return)\b).*[\w*&>,}}][\s*&:]+{re.escape(name)}\s*[;=,\[{{(]", re.MULTILINE
        )
        return any(pattern.search(source_file(path).code) for path in self._units.functions.files_with(name))

    def _find_declared_as(self, unit: Unit, keyword: str, name: str) -> bool:
        pattern = re.compile(rf"\b{keyword}\b[^;{{}}]*\b{re.escape(name)}\b")
        return any(pattern.search(file.text) for file in self._units.own_files(unit, name))


def _spellings(variable: Variable) -> list[str]:
    """Lists what the source may call a variable. clang's `x12` may be `x`, `x1` or `x12`."""
    digits = re.match(r"\d*", variable.key.removeprefix(f"%{variable.name}"))
    return list(accumulate(digits[0] if digits else "", initial=variable.name))


def _is_private(units: Units, unit: Unit, symbol: str) -> bool:
    return bool(re.match(r"_Z(?:N(?:\d+\w+?)?)?L\d|_Z.*_GLOBAL__N", symbol)) or symbol in units.dump(unit).statics


def _shown(chain: Sequence[Step]) -> Sequence[Step]:
    """Returns the steps up to the first call of a library, whose insides help nobody."""
    for number, step in enumerate(chain):
        if step.callee and (demangled(step.callee).is_standard or not chain[number + 1].site.line):
            return chain[: number + 1]
    return chain


def _called(step: Step) -> str:
    name = demangled(step.callee)
    return name.name if name == LAMBDA else f"`{source_name(step.callee)}`"


def witness(verdict: Verdict) -> str:
    """Puts a chain into words, such as: calls `push`, which writes `ring->count` at ring.c:13."""
    chain = verdict.chain
    *calls, last = _shown(chain)
    clauses = [f"calls {_called(step)}" for step in calls]
    place = f" at {last.site.file}:{last.site.line}" if calls and last.site.line else ""
    unnamed = "what it captures" if calls and demangled(calls[-1].callee) == LAMBDA else "memory that outlives it"
    subject = f"`{last.text}`" if last.text else unnamed
    verb = chain[-1].text if not chain[-1].site.line else "changes"
    if verb == "frees" and demangled(last.callee).is_standard:  # a container frees a part of itself
        verb = "changes"
    if verdict.effect != "changes-state":
        verb = (
            "may change"
            if verb != UNSEEN_VERB
            else f"{verb} and may change"
            if last.text
            else f"{verb} and may change state"
        )
        subject = subject if last.text or UNSEEN_VERB not in verb else ""
    if not last.callee:
        clauses.append(f"{'writes' if verdict.effect == 'changes-state' else 'may write'} {subject}{place}")
    elif not verb:
        clauses.append(f"calls {_called(last)}{place}, which acts outside the function")
    else:
        clauses.append(f"calls {_called(last)}{place}, which {verb} {subject.replace('`*', '`', 1)}".rstrip())
    return ", which ".join(clauses)
