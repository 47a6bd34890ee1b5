"""Compiles a header as a client would that uses all of its inline functions and macros."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress

from orchestrator.audits.layout.lookup import Function, Lookup
from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.audits.layout.probe import Ask, BothSides, Probe
from orchestrator.errors import CompileError
from orchestrator.results.model import Record
from orchestrator.sources.file import Definition, source_file
from orchestrator.sources.lexing import closing
from orchestrator.toolchain.breakdowns import incomplete_output
from orchestrator.toolchain.unit import Unit

_MOST_MACROS = 16
_USER = "buildparity_user"
_VALUE = "buildparity_value"
_IS_MACRO = "buildparity_macro_"
# Nothing is known of a macro's parameters, so its arguments are a value that converts to most types, or a string.
_ARGUMENTS = (_VALUE, '""')
_PRELUDE = f"""
#ifdef __cplusplus
extern struct buildparity_any {{ template <class T> operator T &() const; }} {_VALUE};
#else
extern long {_VALUE};
#endif
"""
_DECLARED_IN_IR = re.compile(r"^declare (?!extern_weak)[^@\n]*@([\w.$]+)|^@([\w.$]+) = external ", re.MULTILINE)
_UNEVALUATED = re.compile(r"\b(?:sizeof|decltype|noexcept|_*typeof_*|requires)\s*\(")
_MEMBER_OF_ANOTHER = re.compile(r"(?:\.|(?<!this)->)\s*\w+")
_QUALIFIED = re.compile(r"(?:\b(\w+)\s*(?:<[^<>;]*>\s*)?::\s*)?\b(\w+)\b(?!\s*(?:<[^<>;]*>\s*)?::)")
_MERE_NAME = re.compile(r"[\s(&]*[\w:]+[\s)]*")


class ClientNeeds(Record):
    """What a client of one header needs, on one side of NDEBUG."""

    symbols: set[str] = set()
    """Those that its object leaves undefined."""
    named: set[tuple[str, str, str | None]] = set()
    """What templates name, and the macros that could not be compiled: in which scope, which name, and whose it is.

    The last is None where that is not known, and where it has a body.
    """
    declared: set[Function] = set()
    """The functions that it may call, and that are declared without a body."""
    bodies: list[Function] = []
    macros: set[str] = set()
    """The names that are macros."""

    def stubbed_in(self, other: ClientNeeds) -> set[Function]:
        """Returns the functions that this side leaves to the library, and that the other has in the header."""
        return {
            each
            for each in self.declared
            if other.bodies.count(each) > self.bodies.count(each) or each[1] in other.macros - self.macros
        }


def _needs_of_functions(unit: Unit) -> set[str]:
    """Returns what the unit needs if it has all its inline and static functions, even those that nothing calls."""
    flags = ["-O0", *(["-fgnu89-inline"] if unit.language == "c" else [])]
    if unit.compiler.family != "clang":
        return unit.symbols(*flags, "-fkeep-inline-functions", "-fkeep-static-functions", "-Dalways_inline=used").needed
    # clang cannot make machine code of its own intrinsics by themselves, nor inline all of them.
    flags += ["-femit-all-decls", "-D__always_inline__=__unused__"]
    code = unit.text(*flags, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
    if "\n!llvm." not in code:
        raise incomplete_output(unit.program)
    return {function or variable for function, variable in _DECLARED_IN_IR.findall(code)}


def _call(macro: Definition, argument: str) -> str:
    arguments = "" if macro.parameters is None else f"({', '.join(argument for _ in macro.parameters)})"
    return f"#ifdef {macro.name}\nvoid {_USER}(void) {{ {macro.name}{arguments}; }}\n#endif\n"


@contextmanager
def _followed_by(unit: Unit, text: str) -> Iterator[Unit]:
    with unit.tools.temporary(unit.file.suffix) as source:
        source.write_text(unit.file.read_text(encoding="utf-8") + _PRELUDE + text, encoding="utf-8")
        yield unit.variant(unit.flags, file=source)


def _needs_of_macro(unit: Unit, macro: Definition) -> set[str] | None:
    """Returns None if no guess at its arguments compiles, or if it is only another name for something."""
    if macro.parameters is None and _MERE_NAME.fullmatch(macro.body):
        return None
    for argument in _ARGUMENTS:
        with suppress(CompileError), _followed_by(unit, _call(macro, argument)) as user:
            return user.symbols("-O0", "-Wno-int-conversion").needed
    return None


def _evaluated(code: str) -> str:
    while found := _UNEVALUATED.search(code):
        code = code[: found.start()] + code[closing(code, found.end() - 1) :]
    return code


def _texts_with(names: Collection[str], unit: Unit, macros: Sequence[Definition]) -> list[str]:
    """Preprocesses the unit and calls of these macros, and returns the text of each file that has one of the names."""
    marks = "".join(f"#ifdef {name}\nint {_IS_MACRO}{name};\n#endif\n" for name in sorted(names))
    with _followed_by(unit, marks + "".join(_call(macro, _VALUE) for macro in macros)) as user:
        texts = user.preprocess().text_by_path().values()
        return [text for text in texts if mentions(text, names) or _IS_MACRO in text]


def _left_to_link(names: Collection[str], lookup: Lookup) -> Iterator[tuple[str, str, str | None]]:
    """Yields the entries of `ClientNeeds.named`."""
    with_body = {(owner, name) for owner, name, _ in lookup.bodies}
    for code in lookup.code:
        if not ((code.is_template or code.name == _USER) and mentions(code.text, names)):
            continue
        # In a template, `x.f()` may mean any class's `f`.
        text = _MEMBER_OF_ANOTHER.sub("", code.text) if code.is_template else code.text
        for qualifier, name in _QUALIFIED.findall(_evaluated(text)):
            if name in names:
                owner = lookup.owner_of(name, [qualifier] if qualifier else code.scopes)
                yield "::".join(code.scopes), name, None if (owner, name) in with_body else owner


def client_needs(sides: BothSides, probe: Probe, side: str, header: str, names: Collection[str]) -> ClientNeeds:
    """Compiles a probe that reads a header. Of that header's macros it calls those that mention one of the names."""
    defined = {macro.name: macro for macro in source_file(header).macros if mentions(macro.body, names)}
    macros = list(defined.values())[:_MOST_MACROS]

    def compute(unit_on: Ask) -> ClientNeeds:
        unit = unit_on(side, [])[0]
        if not (texts := _texts_with(names, unit, macros)):
            return ClientNeeds()  # as with code for another platform
        symbols, uncompiled = _needs_of_functions(unit), []
        for macro in macros:
            if (needed := _needs_of_macro(unit, macro)) is None:
                uncompiled.append(macro)
            symbols |= needed or set()
        if uncompiled != macros:
            texts = _texts_with(names, unit, uncompiled)
        lookup = Lookup(texts)
        return ClientNeeds(
            symbols=symbols,
            named=set(_left_to_link(names, lookup)),
            declared={each for each in lookup.callable if each[1] in names},
            bodies=[each for each in lookup.bodies.elements() if each[1] in names],
            macros=set(re.findall(rf"\b{_IS_MACRO}(\w+)", " ".join(texts))),
        )

    return sides.cached(["client needs", side, sorted(names), macros], probe, ClientNeeds, compute)
