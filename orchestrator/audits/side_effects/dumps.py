"""Has the compiler write a unit's intermediate code, and keeps that for all cells and later runs."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator import owned
from orchestrator.audits.answers import NotCheckedError, has_error_in_code
from orchestrator.audits.context import AuditContext
from orchestrator.audits.side_effects.marking import Line, Marked, language_flags
from orchestrator.digests import digest
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.demangling import spellings
from orchestrator.toolchain.ir import gimple, llvm_ir
from orchestrator.toolchain.ir.code import Function
from orchestrator.toolchain.ir.function_texts import Block, FunctionTexts, in_blocks

# A function of ours at the end of the text shows that the compiler got that far.
_LAST = "buildparity_last"
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_STATIC = re.compile(r"\bstatic\b[^;{}=()]*?(\w+)\s*[(\[=;,]")


class DoesNotCompileError(NotCheckedError):
    """The project's code has an error once its asserts are on."""


@dataclass
class Dump:
    """The intermediate code of one unit. A function is read only when it is asked for."""

    is_clang: bool = False
    texts: FunctionTexts = field(default_factory=FunctionTexts)
    asserts: list[Line] = field(default_factory=list)
    conditions: list[str] = field(default_factory=list)
    statics: set[str] = field(default_factory=set)
    """In C, the names that other units cannot use. In C++ a symbol says so itself."""
    _functions: dict[str, Function | None] = field(default_factory=dict)

    def function(self, symbol: str) -> Function | None:
        if symbol not in self._functions:
            name = next((each for each in spellings(symbol) if each in self.texts), None)
            read = llvm_ir.read if self.is_clang else gimple.read
            self._functions[symbol] = read(name, self.texts[name]) if name else None
        return self._functions[symbol]


def explain(
    context: AuditContext, unit: CompileCommand, flags: Sequence[str], failure: NotCheckedError
) -> NotCheckedError:
    """Tells an error in the project's code from a failure of ours or of the compiler."""
    try:
        step = context.tools.replay(unit, flags, "-w", "-fsyntax-only", unit.file)
    except NotCheckedError:
        return failure
    if not step.ok and has_error_in_code(step.err):
        return DoesNotCompileError(context.tools.first_error(step.err))
    return failure


def _compile(context: AuditContext, unit: CompileCommand, flags: Sequence[str], marked: Marked) -> list[Block]:
    tools, form = context.tools, llvm_ir if marked.is_clang else gimple
    source, made = tools.scratch_file(".i" if unit.language == "c" else ".ii"), tools.scratch_file(".dump")
    try:
        source.write_text(f"{marked.text}\nvoid {_LAST}(void) {{}}\n", encoding="utf-8")
        step = tools.replay(unit, language_flags(flags), "-w", "-O0", *form.flags(made), source)
        if not step.ok:
            raise explain(context, unit, flags, tools.failure(unit.program, step))
        with suppress(EOFError, FileNotFoundError), made.open(encoding="utf-8", errors="replace") as dump:
            blocks = list(in_blocks(form.split(dump)))
            if any(_LAST in symbol for symbols, _ in blocks for symbol in symbols):
                return blocks
    finally:
        owned.remove(source)
        owned.remove(made)
    raise NotCheckedError(f"the output of {Path(unit.program).name} is missing or cut short")


def packed_dump(context: AuditContext, unit: CompileCommand, flags: Sequence[str], marked: Marked) -> str:
    """A unit's `Dump` as JSON. The unit's text is the key, so only a change to that compiles it again."""

    def compute() -> list[object]:
        statics = _STATIC.findall(_ATTRIBUTE.sub("", marked.text)) if unit.language == "c" else []
        return [marked.is_clang, _compile(context, unit, flags, marked), marked.asserts, marked.conditions, statics]

    portable = context.workspace.locator.portable
    deciding = [flag for flag in language_flags(flags) if not flag.startswith(("-D", "-U", "-I"))]
    key = ["blocks of code", digest(portable(marked.text), 32), portable(" ".join(deciding)), unit.language]
    return json.dumps(context.tools.remember(key, unit.program, [], compute))


def unpacked(packed: str) -> Dump:
    is_clang, blocks, asserts, conditions, statics = json.loads(packed)
    return Dump(is_clang, FunctionTexts(blocks), [Line(*each) for each in asserts], conditions, set(statics))
