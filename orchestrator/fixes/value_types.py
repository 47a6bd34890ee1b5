"""Learns the types of expressions, for languages without `auto`. A compiler names a type where it refuses it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from orchestrator.diagnostics.messages import clean
from orchestrator.fixes.statements import Statement
from orchestrator.results.fixes import Edit

_QUOTED = re.compile("['\u2018]([^'\u2019]+)['\u2019]")
_MESSAGE = re.compile(r"\b(?:error|note): (.*\bbuildparity_type_(\d+)\b.*)")
_PLAIN_TYPE = re.compile(r"(?!void\Z)(?:\w|::|[ *])+")


def questions(wanted: Sequence[tuple[Statement, Sequence[slice]]]) -> list[Edit]:
    """Returns the edits that put, in place of each call, an assignment of its arguments to a type of ours."""
    edits = []
    for statement, spans in wanted:
        source = statement.source
        blocks = (
            f"{{ struct buildparity_type_{span.start} {{ int i; }} buildparity; buildparity = ({source.text[span]}); }}"
            for span in spans
        )
        edits.append(source.edit(statement.start, statement.end, f"{{ {' '.join(blocks)} }}"))
    return edits


def _as_written(kind: str) -> str:
    """Returns `unsigned long` for gcc's `long unsigned int`, and `pid_t` for the C library's `__pid_t`."""
    kind = re.sub(r"\b((?:long )+|short )unsigned int\b", r"unsigned \1int", kind)
    kind = re.sub(r"\b(long|short) int\b", r"\1", kind)
    return re.sub(r"\b__(?=[a-z]+_t\b)", "", re.sub(r"(?<=\w)\*", " *", kind))


def read_types(errors: str) -> Mapping[int, str]:
    """Returns the types that a declaration can name, by the offset of each expression."""
    types: dict[int, str] = {}
    for message, offset in _MESSAGE.findall(clean(errors)):
        quoted = [text for text in _QUOTED.findall(message) if "buildparity" not in text and "=" not in text]
        if quoted and _PLAIN_TYPE.fullmatch(quoted[0]):
            types.setdefault(int(offset), _as_written(quoted[0]))
    return types
