"""Writes the key tables of matrix.md from the model. `nox -s docs` runs it, and a test keeps the page current."""

import json
import typing
from pathlib import Path

from orchestrator.matrix.config import Overlay, Section, Spec

PAGE = Path(__file__).with_name("matrix.md")
MARK = "<!-- From here on, `nox -s docs` writes this page. -->\n"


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
    fields = {name: field for name, field in model.model_fields.items() if name not in Overlay.model_fields}
    also_overlay = issubclass(model, Overlay)
    rows = model.model_fields if model is Overlay or not also_overlay else fields
    lines = [f"### {title}", "", model.__doc__ + " It also takes the keys of an overlay." * (rows is fields), ""]
    lines += ["| Key | Default | Meaning |", "|---|---|---|"]
    lines += [f"| `{name}` | {_default(field)} | {field.description} |" for name, field in rows.items()]
    lines.append("")
    for name, field in rows.items():
        if (inner := _section(field.annotation)) and inner is not Overlay:
            lines += _tables(inner, f"`{path}{name}`", f"{path}{name}.")
    return lines


def page() -> str:
    tables = ["", "## Keys", "", *_tables(Overlay, "An overlay", ""), *_tables(Spec, "The top level", "")]
    return PAGE.read_text(encoding="utf-8").partition(MARK)[0] + MARK + "\n".join(tables)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
