"""The shapes of the messages that compilers, linkers, CMake and Meson print."""

# ruff: noqa: RUF001

from __future__ import annotations

from orchestrator.diagnostics.shapes import AT, FILE, LINE, PLACE, TEXT, Shape

_SYMBOL = r"[`'‘](?P<symbol>[^'’\n]*)['’]"
# GNU ld without debug info prints a section in place of the line.
_LINKER_PLACE = rf"\A(?:.*?(?<![^:\n]) ?{FILE}:(?:{LINE}(?::\(|: | \()|\(|function ))?"
_LLD_PLACE = rf"(?:\n>>> (?:referenced by|defined at) (?:[^(\n]+ \((?=[^)\n]+:\d))?(?P<file>[^:\n]+)(?::{LINE})?)?"
_LINKER = r"\A(?:\S*[/\\-])?(?:ld(?:64)?(?:\.\w+)?|mold|lld-link|collect2(?=: fatal))(?:\.exe)?"
_LINKER_REMARK = (
    r"[Ww]arning: |[Nn]ote: |NOTE: |[Ii]n function |more undefined|definition here|defined here|too many errors"
    r"|symbol\(s\) not found|\d duplicate symbol|final link failed|DWARF error"
)
_NO_CAUSE = r"linker command failed|ld returned|too many errors"
# What drivers and linkers add once a tool has failed. It counts only where nothing says more.
FOLLOW_ON = (
    r"returned \d+ exit status|lto-wrapper failed|command failed|aborted due to errors|merge_elf failed"
    r"|died (?:with|due to)|warnings (?:being )?treated as errors|treating warnings as errors|link errors found"
    r"|error adding symbols|failed to set dynamic section sizes|skipping incompatible|have you installed the static"
    r"|^hidden symbol .* isn't defined|^access beyond end|will not fit in region"
    r"|^\d+ errors?\b|^(?:linking|compilation|LTO) failed"
)

# GNU ld and gold; lld and mold; Apple's ld; MSVC
UNDEFINED_SHAPES = (
    Shape(
        "link", "undefined reference to ", rf"(?:symbol )?{_SYMBOL}", _LINKER_PLACE, "undefined reference to `{symbol}'"
    ),
    Shape(
        "link",
        "error: undefined ",
        rf"(?:\w+ )?symbol: (?:.*: )?(?P<symbol>.*){_LLD_PLACE}",
        text="undefined symbol: {symbol}",
    ),
    Shape("link", '", referenced from:', "", r'\A +"(?:_(?!.*\())?(?P<symbol>.*)', "undefined symbol: {symbol}"),
    Shape(
        "link",
        "unresolved external symbol ",
        r"(?P<symbol>.*?)(?: referenced in |$)",
        text="undefined symbol: {symbol}",
    ),
)

BUILD_SHAPES = (
    *UNDEFINED_SHAPES,
    Shape("link", "multiple definition of ", _SYMBOL, _LINKER_PLACE, "multiple definition of `{symbol}'"),
    Shape(
        "link", "error: duplicate symbol: ", rf"(?:.*: )?(?P<symbol>.*){_LLD_PLACE}", text="duplicate symbol: {symbol}"
    ),
    Shape("link", "duplicate symbol ", r"'?(?:_(?!.*\())?(?P<symbol>.*?)'? in:", text="duplicate symbol: {symbol}"),
    Shape("link", "error LNK", rf"(?!1120)\d+: {TEXT}"),
    Shape(
        "link",
        ": ",
        rf"(?!.*(?:{_LINKER_REMARK}))(?:(?:fatal )?error: |fatal: )?{TEXT}",
        rf"{_LINKER}\Z",
    ),
    # gcc, clang, nvcc and MSVC; the assembler; the drivers
    Shape(
        "compile", "error", rf"(?: #?[\w-]+)? ?: {TEXT}", rf"\A{PLACE} (?:fatal |catastrophic |internal compiler )?\Z"
    ),
    Shape("compile", "Error: ", TEXT, AT),
    Shape(
        "compile", "error: ", rf"(?!{_NO_CAUSE}){TEXT}", r"\A(?!ninja)(?:[^\s:]+: )?(?:fatal |internal compiler )?\Z"
    ),
    # nvcc and its tools
    Shape("compile", "fatal   : ", TEXT, r"\A\w+ \Z"),
    Shape("compile", "error   : ", TEXT, r"\A\w+ (?:.*, line \d+; )?\Z"),
)

# The lines around a compiler's error that say how it got there.
CONTEXT_START = r"^(?:(?:[^:\n]|:[\\/])+: )?(?:In (?!file included)|At (?:global scope|top level))"
INLINED_FROM = rf"^ +inlined from .* at (?P<file>(?:[A-Za-z]:)?[^:\n]{{1,300}}):{LINE}(?::\d+)?[,:]$"
CONTEXT_BEFORE = (
    rf"^{PLACE} +(?:recursively )?required (?:from|by) ",
    INLINED_FROM,
    rf"^{PLACE} +\[ skipping \d+ instantiation contexts",
)
# gcc prints these anew for each error, outermost first.
CONSTANT_EXPANSION = rf"^{PLACE} +in .constexpr. expansion"
CONTEXT_AFTER = (
    rf"^{PLACE} +(?:note: )?(?:in (?:expansion of macro|instantiation of)|see reference to)",
    rf"^{PLACE} note: (?:in (?:call to|implicit|defaulted|evaluation of)|while |during template|\(skipping \d+ )",
    rf"^(?=[^:\n]*\.td:){PLACE} note: ",
    rf"^ +(?:detected during )?instantiation of .* at line {LINE} of (?P<file>.+)",
)
# clang blames the line that uses a macro, and names the macro's own line in a note.
MACRO_BODY = rf"^{PLACE} note: expanded from macro "

# gcc and clang; nvcc. A folder's name may have colons and brackets.
_ANY_PLACE = rf"^(?P<file>\S.{{0,1000}}?)[:(]{LINE}(?::(?P<column>\d{{1,9}}))?\)?:"
COMPILER_WARNING = rf"{_ANY_PLACE} warning(?: (?P<number>#[\w-]+))?: {TEXT}"
WARNING_OPTION = r" \[(-W[^\],= ]+)[^\][]*\]$"
MACRO_USE = rf"{_ANY_PLACE} note: in expansion of macro "
# The lines that belong to the next warning, and clang's count at the end.
WARNING_LEAD = (
    rf"^In file included from |^ +from .*:\d+[,:]$|{_ANY_PLACE} +(?:recursively )?required |^\d+ warnings? gen"
)

CMAKE_ERROR = (
    rf"^CMake Error(?: \([\w-]+\))?(?: at (?P<file>.+?)(?::{LINE})?(?: \(\w+\))?:$| in (?P<folder>.+):$|:)"
    r"(?P<text>.*(?:\n+ .*)*)(?:\n+Call Stack .*(?P<stack>(?:\n .*)*))?"
)

# The text runs to the pointer to Meson's log. A syntax error quotes its line there.
MESON_ERROR = (
    rf"^(?:(?P<file>[^\n]+?):{LINE}:\d+: )?ERROR: "
    r"(?P<text>.*(?:\n(?!A full log can be found|.*ERROR: |[ \t]*\^|.*\n[ \t]*\^).+)*)"
)
