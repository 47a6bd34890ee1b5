"""Turns the preprocessed text of one of nvcc's passes into C++ that the host compiler reads, line for line.

nvcc writes no intermediate code that can be read. Here kernels and device functions become plain functions.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from orchestrator.toolchain.ir.code import site_of
from orchestrator.toolchain.preprocessed import SPACE, Preprocessed, Section, without_line_markers

Edit = tuple[str, int]
"""The text that replaces a match, and where the old text ends."""

_LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.[^'\n]*|[^'\\\n])'"""
_SKIPPED = rf"\n#[^\n]*|{_LITERAL}"
_RAW_STRING = re.compile(r'R"(?<![^\WuUL8]R")([^\s()\\"]{0,16})\((.*?)\)\1"', re.DOTALL)
_OF_CUDA = "host|device|global|shared|constant|managed|grid_constant|launch_bounds|cluster_dims|block_size|maxnreg"
_ATTRIBUTE = re.compile(rf"__attribute__{SPACE}\({SPACE}\({SPACE}(?P<name>{_OF_CUDA}|always_inline)\b(?P<end>\)\))?")
# Some versions define `__noinline__` as an attribute, also inside one. To the others it is a keyword.
_NO_INLINE = re.compile(rf"__attribute__{SPACE}\({SPACE}\({SPACE}noinline{SPACE}\){SPACE}\)|__noinline__\b")
_ASSEMBLY = re.compile(rf"asm(?:(?<!\wasm)|(?<=\W__asm)(?:__)?)\b(?:{SPACE}\w+\b)*{SPACE}\(")
# nvcc also takes one that a macro has expanded to. None of them changes what the code does.
_PRAGMA = re.compile(r"#[ \t]*pragma[ \t]+(?:unroll|nv_|hd_warning)[^\n]*")
_LAUNCH = re.compile(r"<\s*<\s*<")
_LAMBDA_TRAIT = re.compile(r"__nv_is_extended_\w+")
_BUILT_IN = re.compile(r"__(?:[hidb]?mma_|match(?:32|64)_|nv_tex_surf_|nv_atomic_|nvvm_)\w+(?=\s*\()")
_PUNCTUATION = re.compile(rf"{_SKIPPED}|(?P<sign>>\s*>\s*>(?={SPACE}\()|[(\[{{}}\]):])")
_STRUCTURE = re.compile(rf"{_LITERAL}|\(\((?P<space>host|device|global)\)\)|(?P<sign>[{{}}();])")
_GOES_ON = re.compile(rf"{SPACE}[,{{>]")


def lenient_flags(family: str) -> list[list[str]]:
    """Returns the flags to try in turn, with which a host compiler lets pass what nvcc's own front end does.

    nvcc lets `typename` be missing where gcc does so only since C++20.
    """
    if family == "clang":
        return [["-Wno-everything"]]
    return [["-fpermissive"], ["-fpermissive", "-std=gnu++2a", "-fno-char8_t"]]


def _lines_of(text: str) -> str:
    """Returns what must stay of a text that is taken out: its line breaks and its line markers."""
    return "".join(re.findall(r"\n(?:#[^\n]*)?", text)) + " "


def _outermost(text: str, start: int) -> Iterator[re.Match[str]]:
    """Yields the signs and literals that are in no further brackets, up to the bracket that closes the list."""
    depth = 0
    for found in _PUNCTUATION.finditer(text, start):
        if found["sign"] in ("(", "[", "{"):
            depth += 1
        elif found["sign"] in (")", "]", "}") and depth:
            depth -= 1
        elif not depth and not found[0].startswith("\n"):
            yield found
            if found["sign"] in (")", "]", "}"):
                return


def _after_list(text: str, start: int) -> int:
    """Returns the end of the next list in round brackets."""
    return max((each.end() for each in _outermost(text, text.index("(", start) + 1)), default=start)


def _edited(text: str, pattern: re.Pattern[str], edit: Callable[[re.Match[str]], Edit | None]) -> str:
    """Edits each match that is code, and not in a string or a directive."""
    pieces, position = [], 0
    for found in pattern.finditer(text):
        before = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        is_code = not before.startswith("#") and not ('"' in before and '"' in re.sub(_LITERAL, "", before))
        if is_code and found.start() >= position and (change := edit(found)):
            pieces += [text[position : found.start()], change[0]]
            position = change[1]
    return "".join([*pieces, text[position:]])


def _plain_string(raw: re.Match[str]) -> Edit:
    escaped = re.sub(r'["\\]', r"\\\g<0>", raw[2])
    return '"' + escaped.replace("\n", '\\n"\n"') + '"', raw.end()


def _launch(found: re.Match[str]) -> Edit | None:
    """Rewrites `<<<grid, block>>>(arguments)` as the call, and then the launch."""
    text = found.string
    closing = next((each for each in _outermost(text, found.end()) if each[0].startswith(">")), None)
    if not closing or text[max(found.start() - 20, 0) : found.start()].rstrip().endswith("operator"):
        return None
    end = _after_list(text, closing.end())
    settings = " ".join(without_line_markers(text[found.end() : closing.start()]).splitlines()).strip()
    launch = f"(void)::__cudaPushCallConfiguration({settings}), ::buildparity_launch()"
    return f"{_lines_of(text[found.start() : closing.end()])}{text[closing.end() : end]}, {launch}", end


def _assembly(found: re.Match[str]) -> Edit | None:
    """Rewrites PTX as assembly of the host that has the same operands."""
    text, parts = found.string, list(_outermost(found.string, found.end()))
    if re.fullmatch(r'(?:"[\w.]*")+\)', "".join(each[0] for each in parts)):  # it gives a symbol its name
        return None
    pieces, position, colons = [found[0]], found.end(), 0
    for number, part in enumerate(parts):
        between, new = text[position : part.start()], part[0]
        if part["sign"]:
            colons += new == ":"
        elif number and not parts[number - 1]["sign"] and "(" not in between:  # it continues a string
            new = '""'
        elif colons < 3:
            new = ('"nop"', '"+m"' if "+" in new else '"=m"', '"X"')[colons]
            # nvcc lets a comma between two operands be missing, and one of CUDA's own headers counts on that.
            new = f", {new}" if between.rstrip().endswith(")") else new
        pieces += [between, new]
        position = part.end()
    return "".join(pieces), position


def _attribute(found: re.Match[str]) -> Edit:
    text = found.string
    end = found.end() if found["end"] else _after_list(text, found.start())
    if found["name"] == "shared":  # such memory outlives a thread's call, as a static variable does
        before = re.split(r"[;{}]", text[max(found.start() - 2000, 0) : found.start()])[-1]
        if not re.search(r"\b(?:static|extern)\b", without_line_markers(before + text[end : text.find(";", end)])):
            return " static" + _lines_of(text[found.start() : end]), end
    return _lines_of(text[found.start() : end]), end


def _of_other_side(output: Preprocessed, sections: Iterable[Section], side: str) -> Iterator[Section]:
    """Yields the sections that start in a function which does not run on this side, `host` or `device`."""
    # For each open bracket: the bracket, the sides of the code around it, and those of the declaration that has it.
    enclosing: list[tuple[str, set[str], set[str]]] = []
    current, declared = {"host"}, set[str]()
    for section in sections:
        if side not in (declared or current):
            yield section
        for found in _STRUCTURE.finditer(output.text, section.start, section.end):
            sign = found["sign"]
            if found["space"]:
                declared = declared | {found["space"].replace("global", "device")}
            elif sign in ("{", "("):
                enclosing.append((sign, current, declared))
                current, declared = declared or current, set()
            elif sign in ("}", ")") and enclosing:
                _, current, declared = enclosing.pop()
                # Braces also stand before a body, as in a constructor's initializers.
                is_argument = bool(enclosing) and enclosing[-1][0] == "("
                if sign == "}" and (is_argument or not _GOES_ON.match(output.text, found.end())):
                    declared = set()
            elif sign:
                declared = set()


def _edited_by_file(text: str, side: str) -> str:
    """Makes the two changes that go by the file in which the text stands.

    An assert that does not run on this side loses its mark, as it would call the wrong code here. And CUDA's
    declarations of the functions of <cmath>, which only nvcc lets differ from the library's, leave `std`.
    """
    output = Preprocessed(text, Path())
    sites = {name: site_of(name, 0) for name in {section.file for section in output.sections}}
    marked = {site.file for site in sites.values() if site.mark is not None}
    foreign = set(_of_other_side(output, (each for each in output.sections if sites[each.file].file in marked), side))
    pieces, position = [], 0
    for section in output.sections:
        marker, code = output.text[position : section.start], output.text[section.start : section.end]
        if section in foreign and sites[section.file].mark is not None:
            marker = marker.replace(section.file, "<other side>")
        if sites[section.file].file.endswith("crt/math_functions.h"):
            code = re.sub(r"\bnamespace std\b", "namespace buildparity_unused", code)
        pieces += [marker, code]
        position = max(section.end, section.start)
    return "".join(pieces).lstrip("\n")


def _declarations(text: str, family: str) -> str:
    """Declares the functions that nvcc knows by itself. With `...`, any real declaration is the better match."""
    lines = ['void buildparity_launch() __asm__("cudaLaunchKernel");']
    for name in sorted(set(_BUILT_IN.findall(text))):
        lines.append(f"unsigned {name}(...);")
        if name.startswith("__nv_atomic_"):
            lines.append(f"template <class T> T {name}(T *, ...);")
    if family != "clang":
        lines.append("constexpr int __builtin_assume(bool) { return 0; }")
    return "\n".join(lines) + "\n"


def as_plain_cxx(preprocessed: str, side: str, family: str) -> str:
    """Returns the text of the `host` or the `device` side as C++, for a host compiler of that family."""
    # PTX often stands in a raw string, and the other steps know only plain ones.
    text = _edited_by_file(_edited(preprocessed, _RAW_STRING, _plain_string), side)
    text = _edited(text, _ATTRIBUTE, _attribute)
    text = _edited(text, _NO_INLINE, lambda found: (_lines_of(found[0]), found.end()))
    text = _edited(text, _PRAGMA, lambda found: ("", found.end()))
    text = _edited(text, _ASSEMBLY, _assembly)
    text = _edited(text, _LAUNCH, _launch)
    # These ask whether a type is a lambda of nvcc's own making, and here none is.
    return _declarations(text, family) + _LAMBDA_TRAIT.sub("__is_union", text)
