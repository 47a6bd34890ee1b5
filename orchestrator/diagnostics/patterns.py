"""The shapes of the messages that programs, test frameworks and build tools print.

Reading must take linear time. So a shape is tried once a line, where its marker first occurs, and a pattern has at most
one open-ended repeat that can run over the text that ends it. Patterns that span lines look at a bounded number.
"""

# ruff: noqa: RUF001

from __future__ import annotations

from typing import Literal, NamedTuple

Kind = Literal["assertion", "sanitizer", "check", "crash", "compile", "link"]


class Shape(NamedTuple):
    """The form of one tool's message: a literal marker, and patterns for the text around it.

    The patterns are compiled on first use. Their groups `file` and `line` give the place.
    """

    kind: Kind
    marker: str
    """A literal that every such message holds."""
    after: str
    """Must match where the marker ends."""
    before: str = ""
    """Must match between the start of the line and the marker. The last match counts."""
    text: str = "{text}"
    """The message's text, made of the groups."""
    lines_before: int = 0
    """How many earlier lines `before` sees as well."""
    fallback: bool = False
    """It reports the effect of a failure, so any other message says more."""


_LINE = r"(?P<line>\d{1,9})"
_FILE = r"(?P<file>(?:[A-Za-z]:(?=[\\/]))?[^:\n]+?)"
_TEXT = r"(?P<text>.*)"
# FILE:LINE:, FILE:LINE:COLUMN: or FILE(LINE):. Starting only after a colon keeps the search linear.
# The end keeps out the place in a function's name, as in clang's `(lambda at a.cc:2:9)::operator()`.
_PLACE = rf"(?<![^:\n]) ?{_FILE}[ \xa0]?[:(]{_LINE}(?:[:,]\d{{1,9}})?\)?[ \xa0]?[:：](?![\d:])"
_AT = rf"{_PLACE} ?\Z"
_AT_OR_UNKNOWN = rf"(?:{_PLACE}|unknown file:|<unknown>:) ?\Z"
_GLOG = rf"F\d{{4,8}} [\d:.]+ +\w+ (?P<file>[^:\n]{{1,200}}):{_LINE}\] "
_WRAPPED = r"(?P<text>.*(?:(?<= )\n.+){0,9})"
_PYTEST_ERROR = rf" *(?! )(?:AssertionError: (?=assert ))?(?:assert )?{_TEXT}"
_MACRO_CALL = r"[A-Z_]+\( (?P<text>.*) \)"

# glibc translates its message once a program calls setlocale: the words before and after the expression.
_GLIBC_TRANSLATIONS = (
    ("Сцвярджэнне `", "' не"), ("за истина - '", "'"), ("asserció «", "» ha"),
    ("Předpoklad „", "“ ne"), ("Zusicherung »", "« nicht"), ("Kontrolo '", "' mal"),
    ("declaración `", "' no"), ("Väite ”", "” ei"), ("assertion «", "» a"),
    ("Kontrolni test „", "“ nije"), ("del assertion `", "'"), ('asserzione "', '" non'),
    ("アサーション `", "' に"), ("assertion `", "' 실패"), ("Controletest '", "' faalt"),
    ("Warunek zapewnienia `", "' nie"), ('asserção "', '" falhou'), ("Assertiva “", "” falhou"),
    ("утверждение «", "» не"), ("Predpostavka »", "« spodletela"), ("Тврдња „", "“ није"),
    ("Försäkran ”", "” falsk"), ("Sav `", "' ba"), ("перевірку «", "»"),
    ("Khẳng định “", "” gặp"), ("假设 ‘", "’ 失败"), ("假設『", "』失敗"),
)  # fmt: skip

_ASSERTIONS = (
    # glibc and CUDA; libstdc++; HIP; Android, newlib and the BSDs
    Shape("assertion", "Assertion `", rf"{_TEXT}['`] failed", _PLACE),
    Shape("assertion", "Assertion '", rf"{_TEXT}' failed(?! at )", _PLACE),
    Shape("assertion", "assertion `", rf"{_TEXT}['`] failed", _PLACE),
    Shape("assertion", 'assertion "', rf'{_TEXT}" failed(?!: file ")', _PLACE),
    Shape("assertion", 'assertion "', rf'{_TEXT}" failed: file "(?P<file>[^"\n]+)", line {_LINE}'),
    *(Shape("assertion", opening, _TEXT + closing, _PLACE) for opening, closing in _GLIBC_TRANSLATIONS),
    Shape("assertion", "Unexpected error: ", r".*\.$", rf"{_PLACE} [^:\n]*(?:::[^:\n]*){{0,20}}: \Z", text=""),
    # musl; macOS and FreeBSD; MSVC's runtime, debug report and dialog
    Shape("assertion", "Assertion failed: ", rf"{_TEXT} \((?P<file>[^:(\n]+): [^:\n]+: {_LINE}\)"),
    Shape("assertion", "Assertion failed: (", rf"{_TEXT}\), function [^,\n]*, file (?P<file>[^,\n]+), line {_LINE}"),
    Shape("assertion", "Assertion failed: ", rf"(?!.*\), function ){_TEXT}, file (?P<file>[^,\n]+), line {_LINE}"),
    Shape("assertion", "Assertion failed: ", _TEXT, _AT),
    Shape(
        "assertion",
        "Assertion ",
        rf"[Ff]ailed!\n(?:.*\n){{0,4}}?File: (?P<file>.+)\nLine: {_LINE}\n+(?:Expression: )?{_TEXT}",
    ),
    # systemd and its like; GLib; Qt; Boost.uBLAS; LLVM
    Shape("assertion", "Assertion '", rf"{_TEXT}' failed at (?P<file>[^:'\n]+):{_LINE}"),
    Shape("assertion", "assertion failed", rf":? (?P<open>\()?{_TEXT}(?(open)\))", rf"ERROR:{_PLACE}"),
    Shape("assertion", 'ASSERT: "', rf'{_TEXT}" in file (?P<file>[^,"\n]+), line {_LINE}'),
    Shape("assertion", "Check failed in file ", rf"(?P<file>.+) at line {_LINE}:\n{_TEXT}"),
    Shape("assertion", "UNREACHABLE executed", rf"(?: at (?P<file>.+):{_LINE})?!", rf"\A(?:{_TEXT}\n)?", "{text}", 1),
    # glog and abseil
    Shape("assertion", "Check failed: ", r"(?P<text>.*?)(?: \((?=[^(\n]* vs\. ).*)?$", rf"{_GLOG}\Z"),
    Shape("assertion", "*** Check failure stack trace", "", rf"{_GLOG}(?!Check failed: ){_TEXT}", lines_before=8),
    Shape("assertion", "RAW: Check ", r"(?P<text>.*?) failed: ", rf"\[(?P<file>[^:\[\n]+) : {_LINE}\] \Z"),
    # libstdc++'s debug mode, new and old; libc++
    Shape("assertion", "In function:\n", rf"(?:.*\n){{1,60}}?Error: {_WRAPPED}", rf"{_PLACE}\n\Z", lines_before=1),
    Shape("assertion", "Error: attempt to ", _WRAPPED, rf"{_PLACE}\n\Z", "attempt to {text}", lines_before=1),
    Shape("assertion", "error: ", _WRAPPED, rf"^(?=.*/c\+\+/){_FILE}:{_LINE}:\Z"),
    Shape("assertion", "assertion ", r"(?![`\"])(?P<text>.*?) failed: ", _AT),
    Shape("assertion", "Hardening assertion ", r"(?P<text>.*?) failed: ", _PLACE),
)

_CRASHES = (
    Shape("crash", "LLVM ERROR: ", _TEXT),
    Shape("crash", " ***: ", "", r"\*\*\* (?P<text>[a-z ]+ detected)\Z"),
    Shape(
        "crash", "(): ", _TEXT, r"\b(?P<call>free|[mc]alloc|realloc|munmap_chunk|malloc_\w{1,20})\Z", "{call}(): {text}"
    ),
    Shape("crash", "double free or corruption", _TEXT, text="double free or corruption{text}"),
    Shape("crash", "corrupted ", r"(?P<text>(?:size vs\.|double-linked).*)", r"\A\Z", "corrupted {text}"),
    Shape("crash", "malloc: *** error for object ", rf"\w+: {_TEXT}"),
    Shape("crash", "Fatal glibc error: ", _TEXT),
    Shape(
        "crash",
        "terminate called after throwing an instance of '",
        r"(?P<type>.*)'(?:\n +what\(\)(?P<colon>: ) *(?P<text>.*))?",
        text="{type}{colon}{text}",
    ),
    Shape(
        "crash",
        "terminate called ",
        r"(?P<text>without an active exception|recursively)",
        text="terminate called {text}",
    ),
    Shape("crash", "pure virtual method called", r"", text="pure virtual method called"),
    Shape("crash", "uncaught exception of type ", _TEXT, r"terminating (?:due to|with) \Z"),
    Shape("crash", "Fatal Python error: ", _TEXT, fallback=True),
    Shape("crash", "Windows fatal exception: ", _TEXT, fallback=True),
    Shape("crash", "Traceback (most recent call last):\n", r"(?: .*\n){1,400}(?P<text>\w.*)", r"\A\Z", fallback=True),
    # Catch2, doctest and Boost.Test catch signals. They know only the last line that they saw.
    Shape("crash", "FAILED:\n", rf"(?:.*\n){{0,2}}?due to a fatal error condition:\n +{_TEXT}", _AT, fallback=True),
    Shape("crash", "FATAL ERROR: test case CRASHED: ", _TEXT, _AT, fallback=True),
    Shape("crash", "fatal error: in ", r'".*": (?:signal: |memory access)', r"location\(0\): \Z", "", fallback=True),
)


def _googletest(marker: str) -> tuple[Shape, ...]:
    equality = r"Expected equality of these values:\n  (?P<left>.*)\n(?:    .*\n){0,9}  (?P<right>.*)"
    return (
        Shape("check", marker, equality, _AT, "{left} == {right}"),
        Shape("check", marker, rf"(?:Value of|Death test): {_TEXT}", _AT),
        Shape("check", marker, r"Expected: (?P<text>.*?), actual: ", _AT),
        Shape("check", marker, rf'C\+\+ exception with description "{_TEXT}" thrown', _AT_OR_UNKNOWN),
    )


# Where several shapes fit one line, the first holds.
_CHECKS = (
    *_googletest("Failure\n"),
    *_googletest("error: "),
    Shape("check", "Failure\n", rf"(?:Failed\n(?!\[))?{_TEXT}", _AT_OR_UNKNOWN),
    # Catch2; doctest; Boost.Test
    Shape("check", "FAILED:\n", rf" +{_MACRO_CALL}", _AT),
    Shape("check", "FAILED:\n", rf"(?:.*\n){{0,2}}?(?:due to unexpected|explicitly).* messages?:\n +{_TEXT}", _AT),
    Shape("check", "ERROR: ", rf"{_MACRO_CALL} (?:is NOT correct|THREW|did NOT|threw)", rf"{_PLACE} (?:FATAL )?\Z"),
    Shape("check", "ERROR: test case THREW exception: ", _TEXT, _AT),
    Shape("check", 'error: in "', r'[^"\n]*": (?:critical )?check (?P<text>.*?) (?:has )?failed', _PLACE),
    Shape("check", 'error: in "', rf'[^"\n]*": (?!signal: |memory access){_TEXT}', _PLACE),
    # Unity; cmocka; FileCheck; pytest
    Shape("check", ":FAIL", rf"(?:: ?|$){_TEXT}", rf"^{_FILE}:{_LINE}:\w+\Z"),
    Shape(
        "check",
        "error: Failure!",
        "",
        rf"\A(?:\[  ERROR   \] --- )?{_TEXT}\n(?:\[   LINE   \] --- )?{_FILE}:{_LINE}: \Z",
        "{text}",
        1,
    ),
    Shape("check", "error: ", r"(?P<text>[\w-]+: (?:expected string|excluded string|is not on|is on|found).*)", _AT),
    Shape(
        "check",
        "E   ",
        rf"{_PYTEST_ERROR}\n(?:E.*\n){{0,60}}\n{_FILE}:{_LINE}: \w+$",
        r"\A(?!E   )(?:.*\n)?\Z",
        lines_before=1,
    ),
    Shape(
        "check",
        "E   ",
        _PYTEST_ERROR,
        rf"^{_FILE}:{_LINE}: in .*\n(?: .*\n)*\Z",
        lines_before=6,
    ),
)

TEST_SHAPES = (*_ASSERTIONS, *_CRASHES, *_CHECKS)

SANITIZER_SHAPES = (
    Shape(
        "sanitizer",
        "Sanitizer: ",
        r"(?!detected memory leaks\s*Direct leak|failed to intercept)"
        r"(?:attempting )?(?P<text>.*?)(?: on | \(|: | 0x|$)",
        r"(?:ERROR|WARNING): [A-Za-z]+\Z",
    ),
    Shape("sanitizer", "Direct leak of ", r"\d+ byte", text="detected memory leaks"),
    Shape("sanitizer", "runtime error: ", r"(?P<text>.*?)(?:: |$)", rf"(?:{_PLACE}|<unknown>:) \Z"),
)

_SYMBOL = r"[`'‘](?P<symbol>[^'’\n]*)['’]"
# GNU ld without debug info prints a section in place of the line.
_LINKER_PLACE = rf"\A(?:.*?(?<![^:\n]) ?{_FILE}:(?:{_LINE}(?::\(|: | \()|\(|function ))?"
_LLD_PLACE = rf"(?:\n>>> (?:referenced by|defined at) (?:[^(\n]+ \((?=[^)\n]+:\d))?(?P<file>[^:\n]+)(?::{_LINE})?)?"
_LINKER = r"\A(?:\S*[/\\-])?(?:ld(?:64)?(?:\.\w+)?|mold|lld-link|collect2(?=: fatal))(?:\.exe)?"
_LINKER_REMARK = (
    r"[Ww]arning: |[Nn]ote: |NOTE: |[Ii]n function |more undefined|definition here|defined here|too many errors"
    r"|symbol\(s\) not found|\d duplicate symbol|final link failed|DWARF error"
)
_NO_CAUSE = r"linker command failed|ld returned|too many errors"

BUILD_SHAPES = (
    # GNU ld and gold; lld and mold; Apple's ld; MSVC
    Shape(
        "link", "undefined reference to ", rf"(?:symbol )?{_SYMBOL}", _LINKER_PLACE, "undefined reference to `{symbol}'"
    ),
    Shape("link", "multiple definition of ", _SYMBOL, _LINKER_PLACE, "multiple definition of `{symbol}'"),
    Shape(
        "link",
        "error: undefined ",
        rf"(?:\w+ )?symbol: (?:.*: )?(?P<symbol>.*){_LLD_PLACE}",
        text="undefined symbol: {symbol}",
    ),
    Shape(
        "link", "error: duplicate symbol: ", rf"(?:.*: )?(?P<symbol>.*){_LLD_PLACE}", text="duplicate symbol: {symbol}"
    ),
    Shape("link", '", referenced from:', "", r'\A +"(?:_(?!.*\())?(?P<symbol>.*)', "undefined symbol: {symbol}"),
    Shape("link", "duplicate symbol ", r"'?(?:_(?!.*\())?(?P<symbol>.*?)'? in:", text="duplicate symbol: {symbol}"),
    Shape(
        "link",
        "unresolved external symbol ",
        r"(?P<symbol>.*?)(?: referenced in |$)",
        text="undefined symbol: {symbol}",
    ),
    Shape("link", "error LNK", rf"(?!1120)\d+: {_TEXT}"),
    Shape(
        "link",
        ": ",
        rf"(?!.*(?:{_LINKER_REMARK}))(?:(?:fatal )?error: |fatal: )?{_TEXT}",
        rf"{_LINKER}\Z",
    ),
    # gcc, clang, nvcc and MSVC; the assembler; the drivers
    Shape(
        "compile", "error", rf"(?: #?[\w-]+)? ?: {_TEXT}", rf"\A{_PLACE} (?:fatal |catastrophic |internal compiler )?\Z"
    ),
    Shape("compile", "Error: ", _TEXT, _AT),
    Shape(
        "compile", "error: ", rf"(?!{_NO_CAUSE}){_TEXT}", r"\A(?!ninja)(?:[^\s:]+: )?(?:fatal |internal compiler )?\Z"
    ),
    Shape("compile", "fatal   : ", _TEXT, r"\A\w+ \Z"),
)

# The lines around a compiler's error that say how it got there.
CONTEXT_START = r"^(?:(?:[^:\n]|:[\\/])+: )?(?:In (?!file included)|At (?:global scope|top level))"
CONTEXT_BEFORE = (
    rf"^{_PLACE} +(?:recursively )?required (?:from|by) ",
    rf"^ +inlined from .* at (?P<file>(?:[A-Za-z]:)?[^:\n]{{1,300}}):{_LINE}(?::\d+)?[,:]$",
)
CONTEXT_AFTER = (
    rf"^{_PLACE} +(?:note: )?(?:in (?:expansion of macro|instantiation of|.constexpr. expansion)|see reference to)",
    rf"^ +(?:detected during )?instantiation of .* at line {_LINE} of (?P<file>.+)",
)

CMAKE_ERROR = (
    rf"^CMake Error(?: \([\w-]+\))?(?: at (?P<file>.+?)(?::{_LINE})?(?: \(\w+\))?:$| in (?P<folder>.+):$|:)"
    r"(?P<text>.*(?:\n+ .*)*)(?:\n+Call Stack .*(?P<stack>(?:\n .*)*))?"
)
