"""Puts probes into the assert macros that a project defines by itself, without touching its files.

No flag can redefine such a macro. So the compiler is made to read a changed copy, a shadow, of each file that defines
one.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from orchestrator.audits.asserts.discovery import AssertMacro
from orchestrator.audits.asserts.index import AssertIndex
from orchestrator.audits.asserts.text import Wrapper, as_wrappers, conditions_in
from orchestrator.audits.reach.record import PROBE, ReachRecord
from orchestrator.audits.view import CellView
from orchestrator.digests import digest
from orchestrator.owned import write_atomically
from orchestrator.sources.file import DEFINITION, WORD, Definition
from orchestrator.sources.files import size_of
from orchestrator.sources.lexing import closing, without_comments
from orchestrator.toolchain.shadows import clang_flags, preloaded_library, shadow_of

_STATEMENT = re.compile(r"\{|(?:do|if|for|while|switch|try)\b")
_UNEVALUATED = re.compile(r"\bsizeof[\s!]*\(+[^()]*\)|#\s*\w+")
_DEEPEST_MACRO = 8
# The probes draw these warnings, which the project may have made errors.
_QUIET = "\n".join(
    f'#pragma GCC diagnostic ignored "-W{name}"'
    for name in ("pragmas", "unknown-warning-option", "dangling-else", "parentheses", "comma", "unreachable-code")
)


def _needs_probe(definition: Definition, macro: AssertMacro, roots: Mapping[str, Wrapper]) -> bool:
    """Tells whether a definition neither drops its condition nor hands it to another assert macro."""
    names = set(macro.checked(definition.parameters or []))
    body = _UNEVALUATED.sub("", definition.body)
    words = set(WORD.findall(body))
    handed = (each for name in words & roots.keys() for each in conditions_in(body, name, roots[name]))
    return not names.isdisjoint(words) and names.isdisjoint(WORD.findall(" ".join(handed)))


def _is_statement(body: str, bodies: Mapping[str, list[str]], depth: int = _DEEPEST_MACRO) -> bool:
    if _STATEMENT.match(body):
        return True
    first = re.match(r"\w*", body)
    inner = bodies.get(first[0], []) if first and depth else []
    return any(_is_statement(each, bodies, depth - 1) for each in inner)


def with_probes(source: str, roots: Mapping[str, AssertMacro], bodies: Mapping[str, list[str]]) -> str:
    """Returns a file's text with a probe at the start of each definition of the `roots`.

    `bodies` has all macros by name.
    """
    probe, pieces, position = f'{PROBE}("")', [], 0
    wrappers = as_wrappers(roots)
    for found in DEFINITION.finditer(without_comments(source, strings=False)):
        if not ((macro := roots.get(found["name"])) and macro.checks_itself):
            continue
        definition = macro.as_function(Definition.of(found))
        if not _needs_probe(definition, macro, wrappers):
            continue
        start, end = found.start("body"), found.start("body") + len(found["body"].rstrip(" \t\r\n\\"))
        if _is_statement(definition.body, bodies):
            before, after = f" if ({probe}, 0) {{}} else ", ""
        elif definition.body.startswith("(") and closing(definition.body, 0) == len(definition.body):
            before, after = f" ({probe}, ", ")"
        else:
            # Without parentheses, so that a message can still be streamed into it.
            before, after = f" {probe}, ", ""
        is_alias = found["parameters"] is None
        head, body = (f"({macro.parameter_list})", definition.body) if is_alias else ("", source[start:end])
        pieces += [source[position:start], head, before, body, after]
        position = end
    return "".join([*pieces, source[position:]])


def _shadows(index: AssertIndex, record: ReachRecord, build: Path) -> dict[str, str]:
    """Returns the text of each shadow, by the path that its file has for the tree `build`."""
    view, sources = index.view, index.sources
    bodies: dict[str, list[str]] = {}
    for definitions in sources.definitions.values():
        for definition in definitions:
            bodies.setdefault(definition.name, []).append(definition.body)
    shadows = {}
    for path in sorted(sources.read):
        if sources.name(path).name not in sources.definers:
            continue
        source = Path(path).read_text(encoding="utf-8-sig", errors="surrogateescape")
        if (changed := with_probes(source, sources.roots, bodies)) != source:
            there = path.replace(f"{view.workspace.build}/", f"{build}/")
            shadows[there] = f"{record.include_line()}\n{_QUIET}\n#line 1\n{changed}"
    return shadows


def _gcc_flags(view: CellView, folder: Path) -> list[str]:
    script, preload = folder / "wrapper", shlex.quote(preloaded_library(view.tools, folder, folder))
    write_atomically(script, f'#!/bin/sh\nLD_PRELOAD={preload}" $LD_PRELOAD" exec "$@"\n')
    script.chmod(0o755)
    return ["-wrapper", str(script)]


def shadow_flags(index: AssertIndex, record: ReachRecord, build: Path) -> list[str]:
    """Returns the flags that put probes into a cell's own macros, for another tree of it.

    Empty if there are none, or no way. A compiler cache cannot see through them.
    """
    view, shadows = index.view, _shadows(index, record, build)
    if not shadows or (families := {unit.compiler.family for unit in view.units}) not in ({"gcc"}, {"clang"}):
        return []
    folder = record.headers / f"shadows-{digest(shadows, 12)}"
    copies = {path: shadow_of(path, folder) for path in shadows}
    for path, copy in copies.items():
        # Its time stays, so that the next build has nothing to do.
        if size_of(copy) != len(content := shadows[path].encode(errors="surrogateescape")):
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
    return clang_flags(folder / "overlay.json", copies) if families == {"clang"} else _gcc_flags(view, folder)
