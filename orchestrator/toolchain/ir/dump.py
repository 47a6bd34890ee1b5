"""The intermediate code of one unit."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import ModuleType

from orchestrator.toolchain.demangling import spellings
from orchestrator.toolchain.ir import gimple, llvm_ir
from orchestrator.toolchain.ir.code import Function
from orchestrator.toolchain.ir.function_texts import Block, FunctionTexts, in_blocks

_LAST = "buildparity_last"
LAST_FUNCTION = f"\nvoid {_LAST}(void) {{}}\n"
"""Goes at the end of the source, so that the dump shows that the compiler got that far."""
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\((?:[^()]|\([^()]*\))*\)\)")
_STATIC = re.compile(r"\bstatic\b[^;{}=()]*?(\w+)\s*[(\[=;,]")


def _reader(family: str) -> ModuleType:
    return llvm_ir if family == "clang" else gimple


def dump_flags(family: str, path: Path) -> list[str]:
    """Returns the flags that make a compiler write its intermediate code to a file."""
    return list(_reader(family).flags(path))


def static_names(c_source: str) -> set[str]:
    """Returns the names in preprocessed C that other units cannot use. In C++ a symbol says so itself."""
    return set(_STATIC.findall(_ATTRIBUTE.sub("", c_source)))


@dataclass
class Dump:
    """The functions of one unit. Each is parsed only when it is asked for."""

    family: str = "gcc"
    blocks: list[Block] = field(default_factory=list)
    statics: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        # Most functions are a library's templates, whose long symbols recur in every unit.
        self.blocks = [(list(map(sys.intern, symbols)), texts) for symbols, texts in self.blocks]

    @classmethod
    def read(cls, family: str, path: Path, statics: set[str]) -> Dump:
        """Reads a compiler's dump. It raises EOFError if that is missing or cut short."""
        if not path.exists():
            raise EOFError
        with path.open(encoding="utf-8", errors="replace") as stream:
            blocks = list(in_blocks(_reader(family).split(stream)))
        if not any(_LAST in symbol for symbols, _ in blocks for symbol in symbols):
            raise EOFError
        return cls(family, blocks, statics)

    @cached_property
    def texts(self) -> FunctionTexts:
        return FunctionTexts(self.blocks)

    @cached_property
    def _functions(self) -> dict[str, Function | None]:
        return {}

    def function(self, symbol: str) -> Function | None:
        """Returns a function, if the unit has its code."""
        if symbol not in self._functions:
            name = next((each for each in spellings(symbol) if each in self.texts), None)
            self._functions[symbol] = _reader(self.family).read(name, self.texts[name], self.texts) if name else None
        return self._functions[symbol]
