"""Turns a proposal into the text of matrix.yaml and noxfile.py. What came from the project stays text in both."""

from __future__ import annotations

import json
import re
import textwrap
from importlib.resources import files

import jinja2

from orchestrator.init.proposal import Proposal
from orchestrator.text import clipped, printable

_PLAIN = re.compile(r"(?!null\Z)[\w./][\w./+-]*", re.ASCII)
_WIDTH = 116


def _quoted(text: str) -> str:
    """Returns the text in double quotes, with the escapes that YAML and Python share."""
    escaped = (
        letter if letter.isprintable() else f"\\U{ord(letter):08x}" for letter in json.dumps(text, ensure_ascii=False)
    )
    return "".join(escaped)


def flow(value: object) -> str:
    """Returns a value as one line of YAML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(flow, value)) + "]"
    return str(value) if _PLAIN.fullmatch(str(value)) else _quoted(str(value))


def comment(text: str, indent: int = 0) -> str:
    """Returns the text as comment lines, each with its line feed."""
    words = printable(" ".join(clipped(text, 2000).split()))
    lines = textwrap.wrap(words, _WIDTH - indent, break_long_words=False, break_on_hyphens=False)
    return "".join(f"{' ' * indent}# {line}\n" for line in lines)


def matrix_text(proposal: Proposal) -> str:
    environment = jinja2.Environment(
        trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"flow": flow, "comment": comment}
    template = (files("orchestrator.templates") / "init-matrix.yaml.j2").read_text(encoding="utf-8")
    return environment.from_string(template).render(found=proposal)


def noxfile_text(matrix_name: str) -> str:
    return f"from orchestrator.sessions import register\n\nregister({_quoted(matrix_name)})\n"
