"""Takes a demangled symbol apart, and finds it in C and C++ text that has no comments."""

from __future__ import annotations

import re
from dataclasses import dataclass

from orchestrator.sources.lexing import closing

_OF_CLASS = re.compile(r"(?:construction )?(?:vtable|VTT|typeinfo(?: name)?) for ")
_OF_OTHER = re.compile(r"[\w -]*(?:thunk to|function for|variable for) ")
_NOT_A_TYPE = re.compile(r"\b(?:return|else|do|case|throw|new|co_await|co_return|co_yield)\b|[=(,.?!|+/%]|->\s*$")
_BODY = re.compile(r"[\w\s&]*(?:->[^;{]*|:[^;{]*)?\{")
_LONGEST_HEAD = 200


@dataclass(frozen=True)
class SymbolName:
    """A symbol's name as the source spells it."""

    scopes: tuple[str, ...]
    """Its namespaces and classes, outermost first."""
    name: str
    """Empty for what the compiler makes for a class, such as its vtable."""
    has_signature: bool
    """It is a function with C++ linkage."""

    @classmethod
    def of(cls, symbol: str) -> SymbolName:
        text = re.sub(r"\[abi:\w+\]|@.*", "", symbol)
        of_class = _OF_CLASS.match(text)
        if prefix := of_class or _OF_OTHER.match(text):
            text = text[prefix.end() :]
        text = re.sub(r"\boperator\b.*", "operator()", text)
        replaced = 1
        while replaced:
            text, replaced = re.subn(r"<[^<>]*>", "", text)
        qualified, parenthesis, _ = text.partition("(")
        *scopes, name = qualified.strip().rpartition(" ")[2].split("::")
        if of_class:
            return cls((*scopes, name), "", has_signature=False)
        return cls(tuple(scopes), name.lstrip("~*&"), bool(parenthesis))

    def may_be_in(self, text: str) -> bool:
        """Tells quickly whether a text, which may have comments, has the name."""
        return all(word in text for word in (self.name, *self.scopes[-1:]))

    def class_body(self, code: str) -> str | None:
        """Returns the definition of the class that the symbol belongs to, if it does belong to one."""
        if not self.scopes:
            return None
        owner = re.escape(self.scopes[-1])
        head = re.search(
            rf"\b(?:class|struct|union)\s+(?:\w+(?:\s+|::)){{0,4}}{owner}\s*(?:final\s*)?(?::[^;{{]*)?\{{", code
        )
        return code[head.start() : closing(code, head.end() - 1)] if head else None

    def is_constant_in(self, body: str) -> bool:
        """Tells whether it is a data member that has its value in the class."""
        return bool(self.name) and bool(
            re.search(rf"\bstatic\b[^;(){{}}]*\b{re.escape(self.name)}\b[\w\[\] ]*[={{]", body)
        )

    def mentions(self, code: str) -> list[Mention]:
        """Returns where the name follows a type, so that it is declared and not used."""
        if not self.name:
            return []
        found = []
        for match in re.finditer(rf"{re.escape(self.name)}\b\s*(?:OF\s*)?([(;\[=]?)", code):
            lead = code[max(0, match.start() - _LONGEST_HEAD) : match.start()]
            head = re.split(r"[;{}]|^[ \t]*#.*\n", lead, flags=re.MULTILINE)[-1]
            # Attributes and export macros may have arguments.
            plain = re.sub(r"\b(?!(?:if|for|while)\b)\w+\s*\((?:[^()]|\([^()]*\))*\)|<[^<>]*>", " T ", head)
            if not re.search(r"\w[\s*&>]+(?:\w+\s*::\s*)*\Z", plain) or _NOT_A_TYPE.search(plain):
                continue
            if match[1] == "(":
                has_body = bool(_BODY.match(code, closing(code, match.end() - 1)))
            elif self.name == "operator" or (match[1] and "extern" in head):
                has_body = False
            else:
                continue
            is_indented = lead.rpartition("\n")[2].startswith((" ", "\t"))
            found.append(Mention(has_body, has_body and "inline" in head.lower(), is_indented))
        return found


@dataclass(frozen=True)
class Mention:
    """One declaration or definition of a name."""

    has_body: bool
    is_inline: bool
    is_indented: bool
