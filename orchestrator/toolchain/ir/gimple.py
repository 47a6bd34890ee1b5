"""Reads gcc's dump of its intermediate code, GIMPLE, as it stands before any optimization."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator
from itertools import count
from pathlib import Path
from typing import TextIO

from orchestrator.results.files import plain_path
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

_HEAD = re.compile(r"^;; Function .* \(\*?(\S+), funcdef_no=.*\n", re.MULTILINE)
_LOCATION = re.compile(r"\[(?:([^\[\]\n]*):)?(\d+):\d+(?: discrim \d+)?\] ")
_STRING = re.compile(r'"((?:\\.|[^"\\])*)"')
_NAME = r"(?:<retval>|_\d+(?![\w$]|\.\d)|[\w$][\w$.]*?(?:(?<=D)\.\d+|_\d+(?![\w$]|\.\d)))"
_DECLARED = re.compile(rf"({_NAME})(?:\[[^;]*\])?(?: = .*)?;$")
_MEMBERS = re.compile(r"\{.*\}", re.DOTALL)
_START = re.compile(rf"(?:{_NAME}|\"\d+\")")
_ACCESS = re.compile(r"(->|\.)([\w$.]*?)D\.\d+|\[[^\[\]]*\](?:\{[^{}]*\})?")
_INTEGER = re.compile(r"(-?\d+)B?(?:\(OVF\))?")
_REGISTER = re.compile(r"(?:[\w$.]+\.\d+)?_\d+")
_BINARY = re.compile(r"(.+?) ([-+*/%&|^]|[<>=!]=|[<>]{1,2}|r[<>]{2}|/\[\w+\]|u[<>=]=?) (.+)")
_ATOMIC = re.compile(r"__(?:atomic|sync)_(?:fetch_(?:and_)?|lock_)?([a-z_]+?)(?:_and_fetch|_fetch)?(?:_\d+|_n)?")
_OPERATIONS = {"+": "add", "-": "sub", "&": "and", "|": "or", "^": "xor", "==": "eq", "!=": "ne"}
_OPERATIONS |= {"<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
_WIDEST_CASE = 64
_NO_POINTER = re.compile(r"-?\d[\d.]*e[-+]\d+| ?[-+]?(?:Inf|Nan)|__complex__ .*|\{[-+\d.e, ]*\}|-\S+|")
"""A number that is no integer, a vector of numbers, or a negated one."""
_ARITHMETIC = re.compile(r"\.(?:\w+_OVERFLOW|DEFERRED_INIT|FALLTHROUGH|ASSUME|VEC_CONVERT|[UA]B?SAN_\w+)")
"""The functions of gcc's own that touch no memory."""
_WITHOUT_EFFECT = ("resx", "eh_dispatch", "else", "//", "# DEBUG", "GIMPLE_NOP", "}")


def flags(dump: Path) -> list[str]:
    """Returns the flags that make gcc write its dump.

    With link-time optimization gcc makes no machine code, which saves a fifth of the time.
    """
    path = f"{plain_path(dump.parent, unsafe='-')}/{dump.name}"  # gcc 9 splits the option at every hyphen
    return ["-g0", "-flto", "-S", "-o", "/dev/null", f"-fdump-tree-fixup_cfg1-lineno-asmname-uid-blocks={path}"]


def split(dump: TextIO) -> Iterator[tuple[str, str]]:
    """Yields the symbol and the text of each function. It raises EOFError if the dump is cut short."""
    symbol, text = "", ""
    while chunk := dump.read(1 << 20):
        first, *pieces = _HEAD.split(chunk + dump.readline())
        text += first
        for following in zip(pieces[::2], pieces[1::2], strict=True):
            if symbol:
                yield symbol, text
            symbol, text = following
    if not (symbol and text.rstrip().endswith("\n}")):
        raise EOFError
    yield symbol, text


def _closing(text: str, opening: int) -> int:
    depth = 0
    for found in re.compile(r"[()\[\]]").finditer(text, opening):
        depth += 1 if found[0] in "([" else -1
        if depth == 0:
            return found.end()
    return len(text)


def _opening(text: str) -> int:
    """Returns where the bracket opens with which the text ends."""
    depth = 0
    for position in reversed(range(len(text))):
        depth += {")": 1, "(": -1}.get(text[position], 0)
        if depth == 0:
            return position
    return 0


def _split_at_commas(text: str) -> list[str]:
    pieces, depth, start = [], 0, 0
    for found in re.finditer(r"[()\[\]{},]", text):
        if found[0] != ",":
            depth += 1 if found[0] in "([{" else -1
        elif depth == 0:
            pieces.append(text[start : found.start()].strip())
            start = found.end()
    return [*pieces, text[start:].strip()] if text else []


def _signed(number: int) -> int:
    """Reads a number as signed, since gcc subtracts from an unsigned number by adding a huge one."""
    for bits in (64, 32):
        if 2 ** (bits - 1) <= number < 2**bits:
            return int(number - 2**bits)
    return number


class _Reader:
    """Reads one function."""

    def __init__(self, symbol: str, text: str, defined: Container[str]) -> None:
        self._defined = defined
        head, _, self._body = text.partition("\n{\n")
        self._function = Function(symbol, {"slot": SLOT}, {"entry": Block()})
        self._block, self._site = self._function.blocks["entry"], Site()
        self._variables: dict[str, Variable] = {}
        self._structures: set[str] = set()
        self._registers: set[str] = set()
        self._strings: list[str] = []
        self._labels: dict[str, str] = {}
        self._numbers = count()
        self._has_slot_pointer = bool(re.search(r"\*<retval>|<retval>->|[( ]<retval>[,)]|\)<retval>", self._body))
        signature = head.rstrip()
        for number, declaration in enumerate(_split_at_commas(signature[_opening(signature) + 1 : -1])):
            if name := self._declare(f"{_MEMBERS.sub('', declaration)};", is_parameter=True):
                self._function.parameters[f"parameter{number}"] = number
                if " & " in declaration:
                    self._function.references.add(self._variables[name].name)
                self._add(Store(Site(), self._variables[name], f"parameter{number}", name in self._structures))

    def _declare(self, declaration: str, is_parameter: bool = False) -> str | None:
        if declaration.startswith("} "):  # the end of a structure that has no name
            declaration = f"struct {declaration[2:]}"
        found = _DECLARED.search(declaration.partition(" [value-expr")[0].rstrip(";") + ";")
        if not found or declaration.startswith(("extern ", "typedef ")):
            return None
        key, kind = found[1], declaration[: found.start()]
        symbol = key.rpartition("D.")[0]
        if kind.startswith("static "):
            own = symbol if symbol.startswith("_Z") else f"{self._function.name}.{symbol}"
            self._variables[key] = Variable(own, demangled(symbol).name.partition(".")[0], "static")
            return key
        name = "" if "." in symbol else symbol
        self._variables[key] = Variable(key, name, "local")
        if (re.search(r"\b(?:struct|union) ", kind) and not re.search("[*&]", kind)) or "[" in found[0]:
            self._structures.add(key)
        elif not (name or is_parameter or f"&{key}" in self._body):
            self._registers.add(key)
        return key

    def _add(self, statement: Statement) -> None:
        self._block.statements.append(statement)

    def _new(self) -> str:
        return f"t{next(self._numbers)}"

    def _computed(self, operation: str, *operands: Operand) -> str:
        result = self._new()
        self._add(Compute(self._site, result, operation, operands))
        return result

    def _is_register(self, text: str) -> bool:
        return text in self._registers or bool(_REGISTER.fullmatch(text))

    def _is_function(self, text: str) -> bool:
        """Tells whether an operand is a function, whose address gcc writes without `&`."""
        symbol, _, number = text.rpartition("D.")
        return number.isdigit() and text not in self._variables and symbol in self._defined

    def _variable(self, key: str) -> Operand:
        if key == "<retval>":
            return "slot"
        if key.startswith('"'):
            return Text(self._strings[int(key[1:-1])])
        symbol = key.rpartition("D.")[0]
        return self._variables.get(key) or Variable(symbol, demangled(symbol).name, "global")

    def _base(self, text: str) -> tuple[Operand, int]:
        """Returns the address of what a reference to memory starts with, and where the rest begins."""
        if text.startswith("MEM"):
            opening = text.index("[(") if "[(" in text else text.index("[")
            end = _closing(text, opening)
            start = _closing(text, opening + 1) if text[opening + 1] == "(" else opening + 1
            pointer, _, offset = text[start : end - 1].partition(" + ")
            base = self._value(pointer)
            return (self._computed("add", base, None) if offset else base), end
        if text.startswith("("):
            end = _closing(text, 0)
            return self._address(text[1 : end - 1]), end
        if text.startswith("*"):
            return self._value(text[1:]), len(text)
        if inner := re.match(r"[A-Z_]+(?:<.*>\(| <)([^,]*).*[)>]", text):  # such as BIT_FIELD_REF <x, 8, 0>
            return self._address(inner[1]), inner.end()
        if not (start_of := _START.match(text)):
            return self._computed("unknown"), len(text)
        is_pointer = text.startswith("->", start_of.end())
        return (self._value(start_of[0]) if is_pointer else self._variable(start_of[0])), start_of.end()

    def _address(self, text: str) -> Operand:
        address, position = self._base(text)
        while access := _ACCESS.match(text, position):
            position = access.end()
            if isinstance(address, Text):
                continue
            if access[1]:
                result = self._new()
                self._add(Member(self._site, result, address, access[2] or ANY_FIELD))
                address = result
            else:
                address = self._computed("add", address, None)
        if position < len(text):  # a field whose name is not plain
            result = self._new()
            self._add(Member(self._site, result, address, ANY_FIELD))
            return result
        return address

    def _value(self, text: str, whole: bool = False) -> Operand:
        if self._is_register(text):
            return text
        if number := _INTEGER.fullmatch(text):
            value = int(number[1])
            return self._computed("pointer", value) if value and "B" in text else _signed(value)
        if text == "<retval>" and self._has_slot_pointer:
            return "slot"
        if text.startswith(("&", '"')) or self._is_function(text):
            return self._address(text.removeprefix("&"))
        if not re.match(r"[*(<]|[\w$.]*D\.\d|MEM|_\d|[\w.]+_\d+->|[A-Z_]+ ?<", text):
            return None if _NO_POINTER.fullmatch(text) else self._computed("unknown")
        result = self._new()
        self._add(Load(self._site, result, self._address(text), whole or text in self._structures))
        return result

    def _is_memory(self, text: str) -> bool:
        """Tells whether an operand cannot be a plain number or pointer in a variable."""
        is_scalar = text in self._variables and text not in self._structures
        is_scalar |= self._is_function(text)
        return not (is_scalar or self._is_register(text) or _INTEGER.fullmatch(text) or text.startswith(("&", '"')))

    def _expression(self, text: str) -> Operand:
        if text.startswith("(") and text[(end := _closing(text, 0)) : end + 1] == " ":
            value = self._value(text[end + 1 :])
            return self._computed("pointer", value) if re.search(r"[*&]", text[:end]) else value
        if text.startswith("~"):
            return self._computed("not", self._value(text[1:]))
        if choice := re.fullmatch(r"(?:M(?:IN|AX)_EXPR <|\S+ \? )(\S+)(?:,| :) (\S+?)>?", text):
            return self._computed("either", self._value(choice[1]), self._value(choice[2]))
        if not text.startswith(("MEM", "&MEM", "VIEW_")) and (binary := _BINARY.fullmatch(text)):
            return self._computed(_OPERATIONS.get(binary[2], "other"), self._value(binary[1]), self._value(binary[3]))
        return self._value(text)

    def _assign(self, target: str, value: Operand, whole: bool = False) -> None:
        if self._is_register(target):
            self._add(Compute(self._site, target, "copy", (value,)))
        else:
            self._add(Store(self._site, self._address(target), value, whole or target in self._structures))

    def _atomic(self, name: str, arguments: list[Operand], result: str) -> bool:
        """Reads the call if it is an atomic operation on a number or a pointer."""
        found = _ATOMIC.fullmatch(name)
        if not found or name in ("__atomic_load", "__atomic_store", "__atomic_exchange", "__atomic_compare_exchange"):
            return False
        operation = found[1]
        address, value = [*arguments, None, None][:2]
        if operation == "load":
            self._add(Load(self._site, result, address))
        elif operation in ("store", "clear", "release"):
            self._add(Store(self._site, address, value if operation == "store" else 0))
        elif "compare" in operation:
            self._add(Store(self._site, address, arguments[2]))
            self._add(Load(self._site, result, address))
            if operation == "compare_exchange":
                self._add(Store(self._site, value, result))
        elif operation == "test_and_set":
            self._block.statements += atomic_update(self._site, result, "exchange", address, 1)
        elif operation in ("exchange", "add", "sub", "and", "or", "xor", "nand"):
            self._block.statements += atomic_update(self._site, result, operation, address, value)
        else:
            return False
        return True

    def _built_in(self, name: str, arguments: list[Operand], result: str) -> bool:
        """Reads the call if it stands for plain statements."""
        site = self._site
        if name == "__builtin_va_start":
            self._block.statements += start_of_varargs(site, result, arguments[0], self._function.parameters)
        elif name == ".VA_ARG":
            self._add(Load(site, f"{result}.at", arguments[0], whole=True))
            self._add(Store(site, arguments[0], self._computed("add", f"{result}.at", None), whole=True))
            self._add(Load(site, result, f"{result}.at"))
        elif name in (".LAUNDER", ".BUILTIN_EXPECT"):
            self._add(Compute(site, result, "copy", (arguments[0],)))
        elif _ARITHMETIC.fullmatch(name):
            self._add(Compute(site, result, "other", ()))
        else:
            return self._atomic(name, arguments, result)
        return True

    def _call(self, target: str, text: str, has_slot: bool) -> None:
        opening = _opening(text)
        name, result = text[:opening].strip().removeprefix("*"), self._new()
        arguments = [self._value(each, self._is_memory(each)) for each in _split_at_commas(text[opening + 1 : -1])]
        if not self._built_in(name.rpartition("D.")[0] or name, arguments, result):
            callee: Operand = None
            if name in self._variables or self._is_register(name):
                callee = self._value(name)
            elif not name.startswith(("OBJ_TYPE_REF", ".")):
                callee = self._variable(name)
            has_slot |= bool(target) and self._is_memory(target)
            slot = self._address(target) if has_slot else None
            self._add(Call(self._site, result, callee, tuple(arguments), slot, name.startswith("OBJ_TYPE_REF")))
        if target:
            self._assign(target, result, self._is_memory(target))

    def _switch(self, text: str) -> None:
        self._block.condition = self._value(text[len("switch (") : text.index(") <")])
        for low, high, label in re.findall(r"(?:default|case (-?\d+)(?: \.\.\. (-?\d+))?): (<[^>]+>|\S+)", text):
            self._block.successors.append(label)
            if low and int(high or low) - int(low) > _WIDEST_CASE:
                self._block.condition = None
            elif low:
                self._block.cases |= dict.fromkeys(map(_signed, range(int(low), int(high or low) + 1)), label)

    def _jump(self, text: str) -> bool:
        """Reads the statement if it decides where the code goes on."""
        block = self._block
        if text.startswith("if ("):
            block.condition = self._expression(text[4:-1])
        elif goto := re.match(r"goto <bb (\d+)>", text):
            if block.successors:
                block.cases[0] = goto[1]
            block.successors.append(goto[1])
        elif text.startswith("switch ("):
            self._switch(text)
        elif re.match(r"return\b", text):
            value = text[len("return") :].strip(" ;")
            block.returns = True
            block.value = self._value(value, self._is_memory(value)) if value else None
        else:
            return text.startswith(_WITHOUT_EFFECT)
        block.site = self._site if self._site.line else block.site
        return True

    def _statement(self, text: str) -> None:
        if "{CLOBBER" in text or self._jump(text):
            return
        statement, _, notes = text.rpartition(";")
        target, _, source = re.sub(r" =\{\w+\} ", " = ", statement).rpartition(" = ")
        if text.startswith(("__asm__", "goto", "#")):
            self._add(Call(self._site, self._new(), None, ()))
        elif source.endswith(")") and source[_opening(source) - 1 :].startswith(" ("):
            self._call(target, source, "return slot" in notes)
        elif target and self._is_memory(target) and self._is_memory(source):
            self._assign(target, 0 if source == "{}" else self._value(source, whole=True), whole=True)
        elif target:
            self._assign(target, self._expression(source))
        else:
            self._add(Call(self._site, self._new(), None, ()))

    def _hide_string(self, found: re.Match[str]) -> str:
        self._strings.append(found[1])
        return f'"{len(self._strings) - 1}"'

    def _line(self, line: str, label: str) -> None:
        location = _LOCATION.match(line)
        self._site = site_of(location[1], int(location[2])) if location and location[1] else Site()
        text = _LOCATION.sub("", _STRING.sub(self._hide_string, line) if '"' in line else line)
        if text.endswith(":"):
            self._labels[text[:-1]] = label
        else:
            self._statement(text)

    def read(self) -> Function:
        declarations, *pieces = re.split(r"^;; +basic block (\d+),.*\n", self._body, flags=re.MULTILINE)
        for declaration in declarations.split("\n"):
            self._declare(declaration.strip())
        labels = pieces[::2]
        self._block.successors = labels[:1]
        for label, following, text in zip(labels, [*labels[1:], ""], pieces[1::2], strict=True):
            block = self._block = self._function.blocks[label] = Block()
            code, _, edges = text.partition(";;    succ:")
            for line in map(str.strip, code.split("\n")):
                if line and not line.startswith(";;"):
                    self._line(line, label)
            if re.search(r"\bgoto [^<]|__asm__ (?:\w+ )*goto", code):  # to a label that is worked out
                block.successors = [each for each in edges.split() if each in labels]
            elif not block.successors and following in edges.split():
                block.successors = [following]
        for block in self._function.blocks.values():
            block.successors = [self._labels.get(label, label) for label in block.successors]
            block.cases = {case: self._labels.get(label, label) for case, label in block.cases.items()}
        return self._function


def read(symbol: str, text: str, defined: Container[str]) -> Function:
    """Reads one function from the text that `split` gave. `defined` has the symbols of the unit's functions."""
    return _Reader(symbol, text, defined).read()
