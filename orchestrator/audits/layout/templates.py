"""Compares the members of class templates by their preprocessed text, as a compiler describes only instances."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from orchestrator.audits.layout.comparison import Change, short_name
from orchestrator.audits.layout.declarations import Difference, scoped_declarations
from orchestrator.audits.layout.macro_dependents import mentions
from orchestrator.results.model import Record
from orchestrator.sources.file import SourceFile
from orchestrator.sources.lexing import line_at
from orchestrator.toolchain.layouts import BASE, Layout, Member

Words = list[str]
"""Tokens, where each bracket with all that it holds is one word."""

_CLASS_KEYS = ("class", "struct", "union")
_ACCESS = ("public", "protected", "private")
_DECORATION = re.compile(r"\[ \[|__extension__|mutable$")
_FUNCTION_POINTER = re.compile(r"\( (?:\w+ :: )*[*&] (\w+)")
_TYPE_OPERATORS = ("decltype", "alignas", "_Alignas", "typeof", "__typeof__", "__attribute__", "requires")
_NO_STORAGE = frozenset(
    {"static", "using", "typedef", "friend", "template", "operator", "static_assert", "constexpr", "consteval", "~"}
)


class TemplateDifference(Record):
    """How the class templates in the project's headers differ between the two sides."""

    changes: list[Change] = []
    doubtful: dict[str, str] = {}
    """The file of each template of which only an instance can tell, as where a member mentions what differs."""


@dataclass
class _Class:
    """A class in a template, or the template itself, as it is written."""

    name: str
    members: list[Member] = field(default_factory=list)
    virtuals: list[str] = field(default_factory=list)
    values: dict[str, str] = field(default_factory=dict)
    """The aliases and constants in it and in the classes around it."""


def _words(text: str) -> Words:
    words: Words = []
    opened = []
    for token in re.findall(r"\w+|::|->|\S", text):
        words.append(token)
        if token in ("(", "[", "{"):
            opened.append(len(words) - 1)
        elif token in (")", "]", "}") and opened:
            start = opened.pop()
            words[start:] = [" ".join(words[start:])]
    return words


def _with_template_arguments(words: Words) -> Words:
    """Makes one word of each pair of angle brackets too."""
    joined: Words = []
    opened = []
    for word in words:
        if word == "<" and joined[-1:] != ["operator"]:
            opened.append(len(joined))
        joined.append(word)
        if word == ">" and opened:
            start = opened.pop()
            joined[start:] = [" ".join(joined[start:])]
    return joined


def _split(words: Words, separator: str) -> list[Words]:
    parts: list[Words] = [[]]
    for word in words:
        if word == separator:
            parts.append([])
        else:
            parts[-1].append(word)
    return parts


def _parameter_list(words: Words) -> int | None:
    """Returns where the parameters are, if these words declare a function."""
    for index, word in enumerate(words):
        if word == "=" or word.startswith("{") or _FUNCTION_POINTER.match(word):
            return None
        if word.startswith("(") and index and words[index - 1] not in _TYPE_OPERATORS:
            return index
    return None


def _statements(body: str) -> Iterator[Words]:
    for part in _split(_words(body), ";"):
        statement: Words = []
        for word in _with_template_arguments(part):
            if word == ":" and statement and statement[-1] in _ACCESS:
                statement = []
            elif word.startswith("{") and ("operator" in statement or _parameter_list(statement) is not None):
                yield statement
                statement = []
            elif not _DECORATION.match(word):
                statement.append(word)
        yield statement


def _spelled(words: Iterable[str]) -> str:
    return re.sub(r" ?(::|[<(\[]) ?| ([>)\],])", r"\1\2", " ".join(words))


def _value(statement: Words) -> dict[str, str]:
    """Returns the alias or constant that a statement defines, if it does."""
    if statement[:1] == ["typedef"] and statement[-1].isidentifier():
        return {statement[-1]: " ".join(statement[1:-1])}
    if "=" in statement[1:] and not {"using", "const", "constexpr"}.isdisjoint(statement):
        position = statement.index("=", 1)
        return {statement[position - 1]: " ".join(statement[position + 1 :])}
    return {}


def _name_position(declarator: Words) -> int | None:
    """Returns where the name is in a declarator without its initializer."""
    before_width = enumerate(_split(declarator, ":")[0])
    return max(
        (index for index, word in before_width if word.isidentifier() and word not in _TYPE_OPERATORS), default=None
    )


def _data_members(statement: Words) -> Iterator[Member]:
    shared_type: Words = []
    for declarator in _split(statement, ","):
        words = [word for word in _split(declarator, "=")[0] if not word.startswith("{")]
        name = _name_position(words)
        if pointer := next(filter(None, map(_FUNCTION_POINTER.match, words)), None):
            yield _member(pointer[1], ["function", "*"])
        elif name is not None and (shared_type or name > 0):
            yield _member(words[name], [*shared_type, *words[:name], *words[name + 1 :]])
            shared_type = shared_type or [word for word in words[:name] if word not in ("*", "&")]


def _member(name: str, type_: Words) -> Member:
    return Member(name=name, type=_spelled(type_), form=" ".join(type_), offset=None, size=0)


def _bases(words: Words) -> list[Member]:
    return [_member(BASE, [word for word in base if word not in _ACCESS]) for base in _split(words, ",") if base]


def _class_body(statement: Words) -> int | None:
    """Returns where the body is, if a statement defines a class."""
    position = next((index for index, word in enumerate(statement) if word.startswith("{")), None)
    head = _split(statement[:position], ":")[0]
    is_class = any(word in _CLASS_KEYS for word in head) and "enum" not in head and "=" not in head
    return position if is_class and _parameter_list(head) is None else None


def _class_name(head: Words) -> Words:
    """Returns the name between `class` and the bases, with its scope and the arguments of a specialization."""
    start = next(index for index, word in enumerate(head) if word in _CLASS_KEYS) + 1
    return [word for word in head[start:] if word not in (*_TYPE_OPERATORS, "final") and word[0] != "("]


def _is_new_virtual(statement: Words) -> bool:
    return "virtual" in statement and "override" not in statement and "final" not in statement


def _signature(statement: Words, parameters: int) -> str:
    return "destructor" if "~" in statement else _spelled(statement[parameters - 1 : parameters + 1])


def _read_body(owner: _Class, body: str, in_template: bool, found: dict[str, _Class]) -> None:
    for statement in _statements(body[1:-1]):
        parameters = _parameter_list(statement)
        if (position := _class_body(statement)) is not None:
            name = _class_name(_split(statement[:position], ":")[0])
            if name:
                _read_class(statement, f"{owner.name}::", in_template, owner.values, found)
            else:
                _read_body(owner, statement[position], in_template, found)
            if "typedef" not in statement and "static" not in statement:
                owner.members += _data_members([*(name or ["struct"]), *statement[position + 1 :]])
        elif parameters is not None:
            if _is_new_virtual(statement):
                owner.virtuals.append(_signature(statement, parameters))
        elif not _NO_STORAGE.isdisjoint(statement):
            owner.values |= _value(statement)
        elif _declares_storage(statement):
            owner.members += _data_members(statement)


def _declares_storage(statement: Words) -> bool:
    """Tells whether it is more than the declaration of a type, or the rest of a constructor's initializers."""
    if not statement or statement[0] == ",":
        return False
    if statement[0] == "enum" and any(word[0] == "{" or word in (":", *_CLASS_KEYS) for word in statement):
        return False
    return not (statement[0] in (*_CLASS_KEYS, "enum") and len(statement) == 2)


def _read_class(
    statement: Words, scope: str, in_template: bool, values: Mapping[str, str], found: dict[str, _Class]
) -> None:
    """Adds the class that a statement defines, and those in it, to `found` if they are in a template."""
    position = _class_body(statement)
    if position is None:
        return
    head, *bases = _split(statement[:position], ":")
    name = _class_name(head)
    plain_name = "".join(word for word in name if word[0] != "<")
    in_template = in_template or "template" in head
    defined = _Class(scope + plain_name, _bases(bases[0]) if bases else [], values=dict(values))
    _read_body(defined, statement[position], in_template, found)
    if in_template:
        found[scope + "".join(name)] = defined


def _templates(text: str, values: Mapping[str, str]) -> dict[str, _Class]:
    """Returns the class templates in a file. Each specialization has a key of its own."""
    found: dict[str, _Class] = {}
    for declaration in scoped_declarations(text):
        if "template <" in declaration.text:
            for statement in _statements(declaration.text):
                _read_class(statement, declaration.scope, False, values, found)
    return found


def _values(texts: Mapping[str, str], difference: Difference) -> dict[str, str]:
    """Returns the aliases and constants at namespace level that differ."""
    values: dict[str, str] = {}
    for file in sorted(difference.files & texts.keys()):
        for declaration in scoped_declarations(texts[file]):
            values |= _value(_with_template_arguments(_words(declaration.text.rstrip("; "))))
    return {name: value for name, value in values.items() if name in difference.names}


def _form(type_: str, values: Mapping[str, str]) -> str:
    """Returns what of a type matters in memory, as far as its text and the aliases and constants tell."""
    words: Words = []
    for word in _with_template_arguments(_words(type_)):
        if word in values and words[-1:] != ["::"]:
            words.append(_form(values[word], {name: value for name, value in values.items() if name != word}))
        elif word.startswith("["):
            words.append(re.sub(r"\w+", lambda name: values.get(name[0], name[0]), word))
        elif word in ("*", "&"):
            words = ["pointer"]
        elif word not in ("const", "volatile", "typename", "struct", "class", "std", "::"):
            words.append(word)
    return " ".join(words)


def _layout(defined: _Class, file: str) -> Layout:
    members = []
    for member in defined.members:
        form = _form(member.form, defined.values)
        spelled = member.type if form == _form(member.form, {}) else f"{member.type} ({_spelled([form])})"
        members.append(Member(name=member.name, type=spelled, form=form, offset=None, size=0))
    return Layout(
        name=defined.name, file=file, line=None, size=0, members=members, virtuals=defined.virtuals, measured=False
    )


def _differs(change: Change) -> bool:
    on, off = ([(member.name, member.form) for member in side.members] for side in (change.on, change.off))
    # With a base class, a virtual function may be an override, which changes nothing.
    has_base = any(member.name == BASE for member in change.on.members)
    return on != off or (change.on.virtuals != change.off.virtuals and not has_base)


def _mentions_any(members: Sequence[Member], names: set[str]) -> bool:
    return any(mentions(member.form, names) for member in members)


def compare_templates(
    on: Mapping[str, str], off: Mapping[str, str], files: Iterable[str], difference: Difference
) -> TemplateDifference:
    """Compares the templates in the preprocessed text of some files on two sides."""
    changed_values = difference.names - difference.records - difference.templates
    due = [file for file in files if file in difference.files or mentions(on[file], changed_values)]
    due = [file for file in due if "template" in on[file]]
    if not due:
        return TemplateDifference()
    values_on, values_off = _values(on, difference), _values(off, difference)
    changes, doubtful = [], {}
    for file in due:
        classes_on, classes_off = _templates(on[file], values_on), _templates(off[file], values_off)
        for key in sorted(classes_on.keys() & classes_off.keys()):
            one, other = classes_on[key], classes_off[key]
            change = Change(on=_layout(one, file), off=_layout(other, file))
            differing = {name for name, _ in one.values.items() ^ other.values.items()}
            if _differs(change):
                changes.append(change)
            elif one.virtuals != other.virtuals or _mentions_any(change.on.members, differing | changed_values):
                doubtful[one.name] = file
    return TemplateDifference(changes=changes, doubtful=doubtful)


def has_other_members(change: Change) -> bool:
    """Tells whether the sides have different members, and not only members of different types."""
    return [member.name for member in change.on.members] != [member.name for member in change.off.members]


def located(change: Change, source: SourceFile) -> Change:
    """Returns the change with the line at which a header's text defines its template."""
    code = source.code
    name = re.escape(short_name(change.on.name))
    found = re.search(rf"\b(?:class|struct|union)\b[^;{{}}<>,:]*?\b({name})\b[^;{{}}()]*\{{", code)
    on = Layout(
        name=change.on.name,
        file=change.on.file,
        line=line_at(code, found.start(1)) if found else None,
        size=0,
        members=change.on.members,
        virtuals=change.on.virtuals,
        measured=False,
    )
    return Change(on=on, off=change.off)
