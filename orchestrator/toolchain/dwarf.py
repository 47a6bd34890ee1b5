"""Reads the layouts of types from readelf's listing of DWARF 4. pyelftools takes thirty times as long."""

from __future__ import annotations

import math
import posixpath
import re
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TextIO

from orchestrator.toolchain.breakdowns import incomplete_output, tool_error
from orchestrator.toolchain.layouts import BASE, Layout, Member

_WITNESS = "buildparity_witness"
WITNESS_HEADER = f"struct {_WITNESS} {{ char present; }};\n"
"""Every object must be compiled with this text. A listing that lacks its type cannot be trusted about the others."""

_ENTRY = re.compile(r"\n <(\d+)><([0-9a-f]+)>: Abbrev Number: \d+(?: \(DW_TAG_(\w+)\))?")
_ATTRIBUTE = re.compile(
    r"DW_AT_(name|type|specification|extension|declaration|artificial|virtuality|encoding|alignment|count|upper_bound"
    r"|byte_size|bit_size|bit_offset|data_bit_offset|data_member_location|decl_file|decl_line)"
    r" *: (?:\(indirect [^)]*\): )?(.*)"
)
"""Only those that are asked for below. The others, such as mangled names, would double the memory."""
_LINE_STATEMENT = re.compile(r"\n  \[0x.*")
_VTABLE_POINTER = "(vtable pointer)"
_END_OF_FILES = "Line Number Statements"
_RECORDS = ("structure_type", "class_type", "union_type")
_TYPES = (*_RECORDS, "enumeration_type")
_QUALIFIERS = {"const_type": "const", "volatile_type": "volatile", "atomic_type": "_Atomic", "restrict_type": ""}
_POINTERS = {"pointer_type": "*", "reference_type": "&", "rvalue_reference_type": "&&", "ptr_to_member_type": "::*"}
_NOT_ABOUT_TYPES = re.compile(r"imported_\w+|\w*template_\w+|enumerator|\w*call_site\w*|label|unspecified_parameters")
_PARTS = ("member", "inheritance", "subprogram", "formal_parameter", "subrange_type")
"""The only children that are looked up from their parents."""
_ONE_AT_A_TIME = threading.Lock()
"""A listing takes much memory, and threads would not read several any faster."""
_CODE = ("subprogram", "lexical_block")


def type_info_flags(family: str) -> list[str]:
    """Returns the flags that make a compiler describe every type, even one that is unused or has no vtable here."""
    everywhere = "-fstandalone-debug" if family == "clang" else "-femit-class-debug-always"
    return ["-gdwarf-4", "-g2", "-fno-eliminate-unused-debug-types", everywhere]


def listing_command(readelf: str, path: Path) -> list[str]:
    """Returns the command that prints what `read_layouts` reads."""
    return [readelf, "--debug-dump=info,rawline", str(path)]


class _Entry:
    """One debugging information entry. A unit may have 100,000 that count."""

    __slots__ = ("attributes", "children", "name", "parent", "tag", "type")

    def __init__(self, tag: str, text: str, parent: _Entry | None) -> None:
        self.tag, self.parent = tag, parent
        self.children: list[_Entry] | None = None
        found = dict(_ATTRIBUTE.findall(text))
        self.name: str = found.pop("name", "")
        self.type: str = found.pop("type", "")
        self.attributes = found

    def number(self, attribute: str) -> int | None:
        found = re.match(r"(?:0x[0-9a-f]+|-?\d+)\b(?! byte block)", self.attributes.get(attribute, ""))
        return int(found[0], 0) if found else None

    def below(self, *tags: str) -> list[_Entry]:
        return [child for child in self.children or () if child.tag in tags]


def _pieces(listing: TextIO) -> Iterator[str]:
    """Yields the listing in parts that end where an entry or a line statement does.

    A whole one may have tens of megabytes.
    """
    rest = ""
    while chunk := listing.read(1 << 20):
        text = rest + chunk
        end = max(text.rfind("\n <"), text.rfind("\n  [0x"), 0)
        yield text[:end]
        rest = text[end:]
    yield rest


def _shapes_no_type(tag: str, text: str, parent: _Entry) -> bool:
    if tag == "subprogram":
        return "DW_AT_virtuality" not in text
    if tag == "formal_parameter":
        return "virtuality" not in parent.attributes
    return (tag == "variable" and parent.tag in _CODE) or _is_never_about_types(tag)


@cache
def _is_never_about_types(tag: str) -> bool:
    return bool(_NOT_ABOUT_TYPES.fullmatch(tag))


class _Listing:
    """What readelf prints, without the entries that say nothing about a layout."""

    def __init__(self, stream: TextIO) -> None:
        self.entries: dict[int, _Entry] = {}
        self.has_end = False
        self._ancestors: list[_Entry] = []
        self._between: list[str] = []
        for piece in _pieces(stream):
            head, *parts = _ENTRY.split(piece)
            self._between.append(_LINE_STATEMENT.sub("", head))
            for depth, offset, tag, text in zip(parts[::4], parts[1::4], parts[2::4], parts[3::4], strict=True):
                if tag:
                    self._add(int(depth), offset, sys.intern(tag), text)
                elif text or depth == "1":
                    self._between.append(text)
                    self.has_end |= depth == "1" and text.startswith("\n")
        self.tables = "".join(self._between)
        """The text outside the entries."""

    def _add(self, depth: int, offset: str, tag: str, text: str) -> None:
        del self._ancestors[depth:]
        parent = self._ancestors[-1] if self._ancestors else None
        if parent and _shapes_no_type(tag, text, parent):
            self._ancestors.append(_Entry(tag, "", parent))  # it may yet hold a local type
            return
        entry = self.entries[int(offset, 16)] = _Entry(tag, text, parent)
        if parent and tag in _PARTS:
            parent.children = parent.children or []
            parent.children.append(entry)
        self._ancestors.append(entry)


def _read_files(listing: str) -> dict[int, str]:
    def table(title: str) -> str:
        start = listing.find(f"The {title} Table (")
        return listing[start : listing.find("\n\n", start)] if start >= 0 else ""

    folders = dict(re.findall(r"^ +(\d+)\t(.*)", table("Directory"), re.MULTILINE))
    files = re.findall(r"^ +(\d+)\t(\d+)\t\d+\t\d+\t(.*)", table("File Name"), re.MULTILINE)
    return {int(number): posixpath.join(folders.get(folder, ""), name) for number, folder, name in files}


class _Types:
    def __init__(self, listing: _Listing) -> None:
        self.entries = listing.entries
        found = re.search(r"Pointer Size: +(\d+)", listing.tables)
        self._pointer_size = int(found[1]) if found else 8
        self._names: dict[_Entry, str] = {}
        self._aliases: dict[_Entry, _Entry] = {}
        for tag in ("typedef", "variable"):
            for entry in self.entries.values():
                if entry.tag == tag and entry.parent and entry.parent.tag not in _CODE:
                    self._name_after(entry)

    def _name_after(self, alias: _Entry) -> None:
        """Names a struct that has no name after its typedef, or after its variable."""
        target = self.follow(alias)
        while target and target.tag in (*_QUALIFIERS, "pointer_type", "array_type"):
            target = self.follow(target)
        unnamed = target and target.tag in _TYPES and not target.name and "specification" not in target.attributes
        if target and unnamed and target.parent is alias.parent and alias.name:
            self._aliases.setdefault(target, alias)

    def _at(self, reference: str | None) -> _Entry | None:
        return self.entries.get(int(reference[1 : reference.index(">")], 16)) if reference else None

    def follow(self, entry: _Entry) -> _Entry | None:
        """Returns an entry's type."""
        return self._at(entry.type)

    def declaration(self, entry: _Entry) -> _Entry | None:
        """Returns the earlier entry that this one completes."""
        return self._at(entry.attributes.get("specification") or entry.attributes.get("extension"))

    def name(self, entry: _Entry) -> str:
        """Returns the qualified name. Empty for a type that has none, or is local to a function."""
        if entry not in self._names:
            self._names[entry] = self._qualified(self._aliases.get(entry) or entry)
        return self._names[entry]

    def _qualified(self, entry: _Entry) -> str:
        if declaration := self.declaration(entry):
            return self.name(declaration)
        own = entry.name or ("(anonymous namespace)" if entry.tag == "namespace" else "")
        scope = entry.parent
        while scope and scope.tag in _RECORDS and not self.name(scope):
            scope = scope.parent
        if not (own and scope and scope.parent):
            return own
        return f"{self.name(scope)}::{own}" if scope.tag in (*_RECORDS, "namespace") else ""

    def spelling(self, entry: _Entry | None) -> str:
        if not entry:
            return "void"
        if entry.tag in _QUALIFIERS:
            return f"{_QUALIFIERS[entry.tag]} {self.spelling(self.follow(entry))}".strip()
        if entry.tag in _POINTERS:
            return self.spelling(self.follow(entry)) + _POINTERS[entry.tag]
        if entry.tag == "array_type":
            return self.spelling(self.follow(entry)) + "".join(f"[{count or ''}]" for count in _bounds(entry))
        return self.name(entry) or ("function" if entry.tag == "subroutine_type" else "(unnamed)")

    def _element(self, entry: _Entry | None) -> tuple[_Entry | None, list[int]]:
        """Returns the type behind typedefs, qualifiers and arrays, and the bounds of those arrays."""
        bounds = []
        while entry and entry.tag in (*_QUALIFIERS, "typedef", "array_type"):
            bounds += _bounds(entry)
            entry = self.follow(entry)
        return entry, bounds

    def _size(self, element: _Entry) -> int:
        if element.tag == "ptr_to_member_type" and (target := self.follow(element)):
            return self._pointer_size * (2 if target.tag == "subroutine_type" else 1)
        return element.number("byte_size") or (self._pointer_size if element.tag in _POINTERS else 0)

    def _form(self, element: _Entry) -> str:
        if element.tag in _RECORDS:
            return "class"
        if element.tag == "enumeration_type" and self.name(element):
            return "enum"
        return f"{element.number('encoding') or ''}/{self._size(element)}"

    def members(self, record: _Entry, prefix: str = "", start: int = 0) -> Iterator[Member]:
        """Yields a record's members and bases. Those of an unnamed struct or union count as the record's own."""
        for entry in record.below("member", "inheritance"):
            element, bounds = self._element(self.follow(entry))
            if not element or "declaration" in entry.attributes:
                continue
            name, size = _member_name(entry), self._size(element)
            offset = _offset(entry, size)
            holds = self.name(element) if element.tag in _TYPES else ""
            if name:
                yield Member(
                    name=prefix + name,
                    type="pointer" if name == _VTABLE_POINTER else self.spelling(self.follow(entry)),
                    form=f"{self._form(element)}{bounds or ''}",
                    holds=holds,
                    offset=None if offset is None else start + offset,
                    size=size * math.prod(bounds),
                    width=entry.number("bit_size"),
                )
            if element.tag in _RECORDS and not holds:
                yield from self.members(element, f"{prefix}{name}." if name else prefix, start + (offset or 0))

    def _signature(self, function: _Entry) -> str:
        name = function.name
        this, *parameters = [self.follow(entry) for entry in function.below("formal_parameter")] or [None]
        if name.startswith("~"):
            return "destructor"
        constant = " const" if self.spelling(this).startswith("const ") else ""
        return f"{name}({', '.join(self.spelling(self._unaliased(entry)) for entry in parameters)}){constant}"

    def _unaliased(self, entry: _Entry | None) -> _Entry | None:
        while entry and entry.tag in ("typedef", "const_type"):
            entry = self.follow(entry)
        return entry

    def _virtuals(self, record: _Entry) -> list[str]:
        return [self._signature(entry) for entry in record.below("subprogram")]

    def _inherited(self, record: _Entry) -> Iterator[str]:
        for entry in record.below("inheritance"):
            if base := self._element(self.follow(entry))[0]:
                yield from self._virtuals(base)
                yield from self._inherited(base)

    def new_virtuals(self, record: _Entry) -> list[str]:
        """Returns the virtual functions that a class adds.

        An override takes the slot of the function that it overrides, so it changes nothing.
        """
        own = self._virtuals(record)
        inherited = set(self._inherited(record)) if own else set()
        return [signature for signature in own if signature not in inherited]


def _member_name(member: _Entry) -> str:
    if member.tag == "inheritance":
        return BASE
    name = member.name
    return _VTABLE_POINTER if name.startswith("_vptr") and "artificial" in member.attributes else name


def _bounds(array: _Entry) -> list[int]:
    def count(dimension: _Entry) -> int:
        last = dimension.number("upper_bound")
        return dimension.number("count") or 0 if last is None else (last + 1) % (1 << 64)

    return [count(dimension) for dimension in array.below("subrange_type")]


def _offset(member: _Entry, type_size: int) -> int | None:
    if "virtuality" in member.attributes:
        return None
    if (bits := member.number("data_bit_offset")) is not None:
        return bits
    bits = 8 * (member.number("data_member_location") or 0)
    if (from_top := member.number("bit_offset")) is not None:
        # The older form counts from the most significant bit, and is negative where a packed field overhangs.
        if from_top >= 1 << 63:
            from_top -= 1 << 64
        bits += 8 * (member.number("byte_size") or type_size) - from_top - (member.number("bit_size") or 0)
    return bits


def read_layouts(stream: TextIO, file_name: Callable[[str], str]) -> dict[str, Layout]:
    """Reads the named classes, unions and enums of one object. `file_name` turns a printed path into their `file`."""
    with _ONE_AT_A_TIME:
        listing = _Listing(stream)
        if _END_OF_FILES not in listing.tables or not listing.has_end:
            raise incomplete_output("readelf")
        files = {number: file_name(path) for number, path in _read_files(listing.tables).items()}
        layouts = _layouts(_Types(listing), files)
        del listing
    witness = layouts.pop(_WITNESS, None)
    if not witness or not witness.file:
        raise tool_error("readelf", "lists debug info that lacks a type which was compiled")
    return layouts


def records_command(readelf: str, library: Path) -> list[str]:
    """Returns the command that prints what `read_records` reads."""
    return [readelf, "--debug-dump=info", "--debug-dump=no-follow-links", str(library)]


def read_records(stream: TextIO, name: str) -> set[tuple[int, frozenset[str]]]:
    """Returns the size and the data members' names of each class that has this name, or none, in any DWARF."""
    records: list[tuple[int, set[str]]] = []
    members_at: dict[int, set[str]] = {}
    for piece in _pieces(stream):
        parts = _ENTRY.split(piece)
        for depth, tag, text in zip(map(int, parts[1::4]), parts[3::4], parts[4::4], strict=True):
            members_at.pop(depth + 1, None)
            if tag in _RECORDS or (tag == "member" and depth in members_at):
                entry = _Entry(tag, text, None)
                own_name = entry.name.rpartition("): ")[2]
                if "declaration" in entry.attributes or "artificial" in entry.attributes:
                    continue
                if tag == "member":
                    members_at[depth].add(own_name)
                elif own_name in (name, ""):
                    members_at[depth + 1] = set()
                    records.append((entry.number("byte_size") or 0, members_at[depth + 1]))
    return {(size, frozenset(members - {""})) for size, members in records if members}


def _layouts(types: _Types, files: dict[int, str]) -> dict[str, Layout]:
    layouts = {}
    for entry in types.entries.values():
        if entry.tag in _TYPES and "declaration" not in entry.attributes and (name := types.name(entry)):
            declared = types.declaration(entry) or entry
            layout = Layout(
                name=name,
                file=files.get(entry.number("decl_file") or declared.number("decl_file") or 0, ""),
                line=entry.number("decl_line") or declared.number("decl_line"),
                size=entry.number("byte_size") or 0,
                alignment=entry.number("alignment"),
                members=list(types.members(entry)),
                virtuals=types.new_virtuals(entry),
            )
            layouts[layout.name] = layout
    # Parents and children refer to each other, and the collector of cycles seldom runs.
    for entry in types.entries.values():
        entry.children = None
    return layouts
