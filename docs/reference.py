"""Writes the tables of matrix.md and findings.md from the code. `nox -s docs` runs it, and a test checks them."""

import inspect
import json
import typing
from pathlib import Path

from orchestrator.kinds import KINDS
from orchestrator.matrix.config import Overlay, Spec
from orchestrator.matrix.fields import Section

MATRIX = Path(__file__).with_name("matrix.md")
FINDINGS = Path(__file__).with_name("findings.md")
MARK = "<!-- From here on, `nox -s docs` writes this page. -->\n"
KINDS_HEADER = "| Kind | Default | Meaning | Usual fix |\n|---|---|---|---|\n"


def _section(annotation: object) -> type[Section] | None:
    if isinstance(annotation, type) and not typing.get_args(annotation) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(_section, typing.get_args(annotation))), None)


def _default(field) -> str:
    if field.is_required():
        return "required"
    if field.default is None or field.default in ([], {}):
        return ""
    return "`" + json.dumps(field.default).replace('"', "") + "`"


def _tables(model: type[Section], title: str, path: str) -> list[str]:
    rows, summary = model.model_fields, inspect.getdoc(model)
    if issubclass(model, Overlay) and model is not Overlay:
        rows = {name: field for name, field in rows.items() if name not in Overlay.model_fields}
        summary += " It also takes the keys of an overlay."
    lines = [f"### {title}", "", summary, ""]
    lines += ["| Key | Default | Meaning |", "|---|---|---|"]
    lines += [f"| `{name}` | {_default(field)} | {field.description} |" for name, field in rows.items()]
    lines.append("")
    for name, field in rows.items():
        if (inner := _section(field.annotation)) and inner is not Overlay:
            lines += _tables(inner, f"`{path}{name}`", f"{path}{name}.")
    return lines


def _matrix_page() -> str:
    tables = ["", "## Keys", "", *_tables(Overlay, "An overlay", ""), *_tables(Spec, "The top level", "")]
    return MATRIX.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(tables)


def _with_kinds(page: str, heading: str, names: list[str]) -> str:
    """The page with these kinds as the rows of the first table of kinds after the heading."""
    start = page.index(KINDS_HEADER, page.index(heading)) + len(KINDS_HEADER)
    end = page.index("\n\n", start)
    rows = [f"| `{name}` | {KINDS[name].severity} | {KINDS[name].meaning} | {KINDS[name].fix} |" for name in names]
    return page[:start] + "\n".join(rows) + page[end:]


def _findings_page() -> str:
    page = FINDINGS.read_text(encoding="utf-8")
    from_audits = [name for name, kind in KINDS.items() if kind.origin == "audit"]
    page = _with_kinds(page, "## From building and testing", [name for name in KINDS if name not in from_audits])
    return _with_kinds(page, "## From audits", from_audits)


def pages() -> dict[Path, str]:
    return {MATRIX: _matrix_page(), FINDINGS: _findings_page()}


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")
