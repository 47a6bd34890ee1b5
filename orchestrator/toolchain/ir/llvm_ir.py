"""Reads clang's intermediate code, LLVM IR, as it stands before any optimization."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from functools import cache
from pathlib import Path
from typing import TextIO

from orchestrator.toolchain.demangling import demangled
from orchestrator.toolchain.ir.code import (
    ANY_FIELD,
    SLOT,
    Block,
    Call,
    Compute,
    Function,
    Load,
    Member,
    Operand,
    Site,
    Statement,
    Store,
    Text,
    Variable,
    atomic_update,
    site_of,
    start_of_varargs,
)

_NAME = r'(?:[-\w$.]+|"[^"]*")'
_DEFINITION = re.compile(rf"^define [^@\n]*@({_NAME})(\(.*?\n)\}}\n", re.MULTILINE | re.DOTALL)
_METADATA = re.compile(r"^!(\d+) = (?:distinct )?!DI(?:Location|Subprogram|LexicalBlock\w*|File)\((.*)", re.MULTILINE)
_LITERAL = re.compile(r'^(@\.str[.\d]*) = .* c"(.{0,8})\\00"', re.MULTILINE)
_VALUE = re.compile(rf"(?:[%@]{_NAME}|(?<![\w.])-?\d+|\b(?:null|true|false|zeroinitializer))\Z")
_CALLEE = re.compile(rf"([%@]{_NAME})\(")
_INSTRUCTION = re.compile(rf"(?:(%{_NAME}) = )?(?:(?:must|no)?tail )?(\w+) ?(.*?)(?:, !(?!dbg)\w.*)?")
_LABEL = re.compile(rf"label %({_NAME})")
_BRACKET = re.compile(r'"[^"]*"|[()\[\]{}<>,]')
_TEMPORARY = re.compile(r"(?:retval|(?:ref|agg|indirect-arg|coerce)\.\w+|tmp|coerce|\..*|\d+|cleanup\..*|.*-.*)\d*")
_CASTS = {"zext", "sext", "trunc", "bitcast", "ptrtoint", "addrspacecast", "freeze", "extractvalue"}
_ARITHMETIC = re.compile(
    r"f?(?:add|sub|mul|neg|cmp)|[usf](?:div|rem)|shl|[la]shr|and|or|xor|icmp|select|inttoptr|fp(?:ext|trunc|to.i)|.itofp"
    r"|(?:insert|extract)(?:value|element)|shufflevector|landingpad"
)
_WITHOUT_EFFECT = ("fence", "resume", "cleanup", "catch", "filter", "#dbg_")
_CONSTANTS = {"null": 0, "false": 0, "true": 1, "zeroinitializer": 0}


def flags(dump: Path) -> list[str]:
    """Returns the flags that make clang write its dump.

    The names of values give those of variables and fields, at far less cost than full debug info.
    """
    passes = ["-Xclang", "-disable-llvm-passes"]
    return ["-gline-tables-only", "-fno-discard-value-names", *passes, "-S", "-emit-llvm", "-o", str(dump)]


def _plain(name: str) -> str:
    """Returns a name without quotes and escapes."""
    text = re.sub(rb"\\([0-9A-F]{2})", lambda found: bytes([int(found[1], 16)]), name.strip('"').encode())
    return text.decode(errors="replace").removeprefix("\x01")


def split(stream: TextIO) -> Iterator[tuple[str, str]]:
    """Splits a dump as `gimple.split` does.

    Locations and short strings are filled in, so that each text stands alone.
    """
    dump = stream.read()
    if not _is_complete(dump):
        raise EOFError
    nodes = dict(_METADATA.findall(dump))
    literals = dict(_LITERAL.findall(dump))

    @cache
    def file_of(number: str) -> str:
        node = nodes.get(number, "")
        if name := re.match(r'filename: ("[^"]*"), directory: ("[^"]*")', node):
            return _plain(name[1])
        parent = re.search(r"\bfile: !(\d+)", node) or re.search(r"\bscope: !(\d+)", node)
        return file_of(parent[1]) if parent else ""

    def located(found: re.Match[str]) -> str:
        line = re.match(r"line: (\d+).*scope: !(\d+)", nodes.get(found[1], ""))
        return f"\t{line[1]}\t{file_of(line[2])}" if line else ""

    def literal(found: re.Match[str]) -> str:
        return f'@".str={literals[found[0]]}"' if found[0] in literals else found[0]

    for symbol, text in map(re.Match.groups, _DEFINITION.finditer(dump)):
        filled = re.sub(r"@\.str[.\d]*", literal, text)
        yield _plain(symbol), re.sub(r", !dbg !(\d+).*", located, filled)


def _is_complete(dump: str) -> bool:
    """Tells whether all metadata is there. It comes last, and its last nodes are the places of the last function."""
    defined = set(re.findall(r"^!(\d+) = ", dump, re.MULTILINE))
    return bool(defined) and defined.issuperset(re.findall(r"[ {]!(\d+)\b(?!\")", dump[dump.rfind("\ndefine ") :]))


def _pieces(text: str) -> list[str]:
    """Returns the operands, up to a bracket that closes the list."""
    pieces, depth, start = [], 0, 0
    for found in _BRACKET.finditer(text):
        if found[0] in "([{<":
            depth += 1
        elif found[0] in ")]}>":
            depth -= 1
        if depth < 0 or (depth == 0 and found[0] == ","):
            pieces.append(text[start : found.start()].strip())
            start = found.end()
        if depth < 0:
            return [piece for piece in pieces if piece]
    return [*pieces, text[start:].strip()]


def _is_structure(typed: str) -> bool:
    return bool(re.match(r"(?:(?:atomic|volatile) )*(?:[{\[<]|%(?!.*\*( |$)))", typed))


class _Reader:
    """Reads one function."""

    def __init__(self, symbol: str, text: str) -> None:
        # These two go over several lines.
        text = re.sub(r"\n +(?=to label |i\d+ -?\w+, label |\])", " ", text)
        head, _, self._body = text.partition("\n")
        self._function = Function(symbol, {}, {})
        self._block, self._site = Block(), Site()
        self._variables: dict[str, Variable] = {}
        self._choices: list[tuple[str, Statement]] = []
        self._taken = set(re.findall(r"(?:%|^)([\w.]+)(?: =|:|[,)])", text, re.MULTILINE))
        self._fields: dict[tuple[str, str], str] = {}
        self._virtual = set(re.findall(r"(%\w+) = load [^\n]* %vfn\d*,", text))
        """The registers that hold an entry of a table of virtual functions."""
        self._count = 0
        number = 0
        for parameter in _pieces(head[1:]):
            name = parameter.rpartition(" ")[2]
            if " sret(" in parameter:
                self._function.parameters[name] = SLOT
            else:
                self._function.parameters[name] = number
                number += 1
                if " dereferenceable(" in parameter and name != "%this":
                    self._function.references.add(name[1:])
                if " byval(" in parameter:
                    self._copy_parameter(name)

    def _copy_parameter(self, name: str) -> None:
        """Gives the function its own copy of a large structure, which is passed by its address."""
        self._add(Load(Site(), f"{name}.copy", name, whole=True))
        self._variables[name] = Variable(name, name[1:], "local")
        self._add(Store(Site(), self._variables[name], f"{name}.copy", whole=True))

    def _add(self, statement: Statement) -> None:
        self._block.statements.append(statement)

    def _source_name(self, register: str) -> str:
        """Returns the source's name for a register. LLVM tells two values of one name apart by a number."""
        name = _plain(register[1:])
        stem = name.rstrip("0123456789")
        return next((name[:end] for end in range(len(name) - 1, len(stem) - 1, -1) if name[:end] in self._taken), name)

    def _global(self, text: str) -> Operand:
        symbol = _plain(text[1:])
        if symbol.startswith(".str"):
            return Text(symbol.partition("=")[2])
        if symbol.startswith(f"{self._function.name}."):
            return Variable(symbol, symbol.split(".")[1], "static")
        is_own = symbol.startswith(f"_ZZ{self._function.name[2:]}E")
        return Variable(symbol, demangled(symbol).name, "static" if is_own else "global")

    def _value(self, typed: str) -> Operand:
        text = re.sub(r"(?: syncscope\(.*\))?(?: (?:unordered|monotonic|acquire|release|acq_rel|seq_cst))+$", "", typed)
        if text.endswith(")") and (inner := re.search(rf"@{_NAME}", text)):  # a constant expression
            self._count += 1
            self._add(Member(self._site, f"constant{self._count}", self._global(inner[0]), ANY_FIELD))
            return f"constant{self._count}"
        if text.endswith(")"):
            self._count += 1
            number = re.search(r"inttoptr \(i\d+ (-?\d+) to", text)
            operation, operands = ("pointer", (int(number[1]),)) if number else ("unknown", ())
            self._add(Compute(self._site, f"constant{self._count}", operation, operands))
            return f"constant{self._count}"
        if not (found := _VALUE.search(text, max(text.rfind(" "), 0) if text[-1:] != '"' else 0)):
            return None
        if found[0].startswith("%"):
            return self._variables.get(found[0], found[0])
        if found[0].startswith("@"):
            return self._global(found[0])
        return _CONSTANTS[found[0]] if found[0] in _CONSTANTS else int(found[0])

    def _element(self, result: str, pieces: list[str]) -> None:
        base = self._value(pieces[1])
        kind = re.sub(r"^(?:(?:inbounds|nuw|nusw) )*", "", pieces[0])
        if len(pieces) < 4 or kind.startswith("["):
            self._add(Compute(self._site, result, "add", (base, self._value(pieces[-1]))))
            return
        name = self._source_name(result)
        # `x1` may be another field than `x`, or the second use of it.
        if self._fields.setdefault((kind, name), pieces[3]) != pieces[3]:
            name = _plain(result[1:])
        is_named = kind.startswith("%") and re.fullmatch(r"[A-Za-z_]\w*", name)
        self._add(Member(self._site, result, base, name if is_named else ANY_FIELD))

    def _call(self, result: str, text: str) -> None:
        found = None if re.search(r'\basm [a-z ]*"', text) else _CALLEE.search(text)
        pieces = _pieces(text[found.end() :]) if found else []
        slot = next((self._value(piece) for piece in pieces if " sret(" in piece), None)
        arguments = tuple(self._value(piece) for piece in pieces if " sret(" not in piece)
        callee = found[1] if found else ""
        if callee.startswith("@llvm.va_start"):
            self._block.statements += start_of_varargs(self._site, result, arguments[0], self._function.parameters)
        else:
            is_virtual = callee in self._virtual
            self._add(Call(self._site, result, self._value(callee) if found else None, arguments, slot, is_virtual))

    def _jump(self, operation: str, text: str) -> None:
        block, labels = self._block, [_plain(label) for label in _LABEL.findall(text)]
        block.site = self._site
        block.successors = labels[:1] if operation == "invoke" else labels
        if operation == "ret":
            block.returns, block.value = True, self._value(text)
        elif operation == "switch":
            block.condition = self._value(text.partition(",")[0])
            cases = re.findall(rf"i\d+ (-?\d+), label %({_NAME})", text.partition("[")[2])
            block.cases = {int(case): _plain(label) for case, label in cases}
        elif operation == "br" and len(labels) == 2:
            block.condition, block.cases = self._value(text.partition(",")[0]), {0: labels[1]}

    def _memory(self, result: str, operation: str, pieces: list[str]) -> None:
        site = self._site
        if operation == "alloca":
            name = self._source_name(result)
            self._variables[result] = Variable(
                result, "" if _TEMPORARY.fullmatch(name) else name.split(".")[0], "local"
            )
        elif operation == "load":
            self._add(Load(site, result, self._value(pieces[1]), _is_structure(pieces[0])))
        elif operation == "store":
            self._add(Store(site, self._value(pieces[1]), self._value(pieces[0]), _is_structure(pieces[0])))
        elif operation == "cmpxchg":
            self._add(Store(site, self._value(pieces[0]), self._value(pieces[2])))
            self._add(Load(site, result, self._value(pieces[0])))
        else:
            change = pieces[0].removeprefix("volatile ").partition(" ")[0]
            address, value = map(self._value, pieces[:2])
            self._block.statements += atomic_update(site, result, change, address, value)

    def _compute(self, result: str, operation: str, pieces: list[str]) -> None:
        if operation in _CASTS:
            operation, pieces = "copy", [pieces[0].partition(" to ")[0]]
        elif operation == "inttoptr":
            operation, pieces = "pointer", [pieces[0].partition(" to ")[0]]
        elif operation in ("select", "insertvalue"):
            operation, pieces = "either", pieces[1:] if operation == "select" else pieces[:2]
        elif operation == "icmp":
            test = pieces[0].removeprefix("samesign ").partition(" ")[0]
            operation = test[-2:]
        elif operation not in ("add", "sub", "and", "or", "xor"):
            operation = "other"
        self._add(Compute(self._site, result, operation, tuple(map(self._value, pieces))))

    def _instruction(self, line: str) -> None:
        code, *location = line.split("\t")
        self._site = site_of(location[1], int(location[0])) if location and location[0] != "0" else Site()
        if code.lstrip().startswith(_WITHOUT_EFFECT):
            return
        self._count += 1
        found = _INSTRUCTION.fullmatch(code.strip())
        register, operation, text = found.groups() if found else ("", "", "")
        result = register or f"unused{self._count}"
        if operation in ("call", "invoke", "callbr"):
            self._call(result, text)
        if operation in ("br", "switch", "ret", "invoke", "indirectbr", "callbr", "unreachable"):
            self._jump(operation, text)
        elif operation in ("alloca", "load", "store", "cmpxchg", "atomicrmw"):
            self._memory(result, operation, _pieces(text))
        elif operation == "getelementptr":
            self._element(result, _pieces(text))
        elif operation == "phi":
            for value, label in re.findall(rf"\[ (.*?), %({_NAME}) \]", text):
                self._choices.append((_plain(label), Compute(Site(), result, "copy", (self._value(value),))))
        elif operation in _CASTS or _ARITHMETIC.fullmatch(operation):
            self._compute(result, operation, _pieces(text))
        elif operation != "call":
            self._add(Call(self._site, result, None, ()))

    def read(self) -> Function:
        blocks = self._function.blocks
        blocks["entry"] = self._block
        for line in self._body.split("\n"):
            if line.startswith("  "):
                self._instruction(line)
            elif label := re.match(rf"({_NAME}):", line):
                self._block = blocks.setdefault(_plain(label[1]), Block())
        for source, choice in self._choices:
            blocks[source].statements.append(choice)
        return self._function


def read(symbol: str, text: str, _defined: Container[str]) -> Function:
    """Reads one function, as `gimple.read` does."""
    return _Reader(symbol, text).read()
