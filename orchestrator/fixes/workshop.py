"""Asks the cells' compilers about edited text: what its macros become, what types it has, and whether it compiles."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from orchestrator import process
from orchestrator.audits.compile_parity import compile_parity
from orchestrator.errors import CompileError
from orchestrator.fixes import macro_calls, value_types
from orchestrator.fixes.compilations import Compilation
from orchestrator.fixes.macro_calls import Expanded
from orchestrator.fixes.overlay import Overlay
from orchestrator.fixes.source import NoFixError, Source
from orchestrator.results.model import Failure
from orchestrator.toolchain import commands
from orchestrator.toolchain.breakdowns import tool_error
from orchestrator.toolchain.unit import Unit

T = TypeVar("T")


class Rejection(NamedTuple):
    """Why one compilation does not take the edited text."""

    reason: str
    failures: Sequence[Failure] = ()


class Workshop:
    """Shows edited text to compilations. The store keeps their answers, and cells with like flags share them."""

    def __init__(self, overlay: Overlay, width: int) -> None:
        self._overlay, self._width = overlay, width

    def _ask(
        self, texts: Mapping[str, bytes], asked: Sequence[Compilation], question: Callable[[Compilation], T]
    ) -> list[T]:
        self._overlay.show(texts)
        process.in_threads(lambda each: each.unit.includes, asked, self._width)
        edited = [each._replace(unit=self._overlay.over(each.unit, each.view.workspace.root)) for each in asked]
        return process.in_threads(question, edited, self._width)

    def expanded(self, source: Source, marked: bytes, compilations: Sequence[Compilation]) -> list[Expanded]:
        """Preprocesses a file that has the marks of `macro_calls`. They also show that the compiler read our text."""

        def compute(unit: Unit) -> Expanded:
            if found := macro_calls.read_marks(source, unit.preprocess(keep_macros=True).text):
                return found
            raise tool_error(unit.program, "could not be made to read the edited file")

        def question(each: Compilation) -> Expanded:
            try:
                return _plain(each.unit).cached("marked calls", Expanded, compute)
            except CompileError as error:
                raise NoFixError(f"the file cannot be preprocessed in {each.side}: {error}") from None

        return self._ask({source.name: marked}, compilations, question)

    def types(self, source: Source, asking: bytes, compilations: Sequence[Compilation]) -> dict[int, str]:
        """Compiles a file that has the questions of `value_types`, and returns the types on which compilers agree."""

        def compute(unit: Unit) -> dict[int, str]:
            no_limit = ["-ferror-limit=0"] if unit.compiler.family == "clang" else ["-fmax-errors=0"]
            if unit.inputs:  # a compiler that fails does not list what it read
                unit.inputs.add(unit.includes)
            try:
                unit.run("-w", *no_limit, "-fsyntax-only")
            except CompileError as error:
                return dict(value_types.read_types(error.output))
            raise tool_error(unit.program, "accepted an assignment that it must refuse")

        answers = self._ask(
            {source.name: asking}, compilations, lambda each: _plain(each.unit).cached("types", dict[int, str], compute)
        )
        types = {offset: kind for answer in answers for offset, kind in answer.items()}
        return {
            offset: kind for offset, kind in types.items() if all(each.get(offset, kind) == kind for each in answers)
        }

    def rejections(self, texts: Mapping[str, bytes], compilations: Sequence[Compilation]) -> list[Rejection | None]:
        """Compiles edited files as `check` would. It returns None for each compilation that succeeds."""

        def question(each: Compilation) -> Rejection | None:
            outcome = compile_parity(each.view, [each.unit])
            if outcome.ok:
                return None
            return Rejection(
                outcome.failures[0].message if outcome.failures else outcome.gaps[0].reason, outcome.failures
            )

        return self._ask(texts, compilations, question)


def _plain(unit: Unit) -> Unit:
    return unit.variant(commands.essential(unit.options))
