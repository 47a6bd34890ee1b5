"""What the text of a project says about its asserts, before anything is compiled. It only decides what is tried."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

from orchestrator.audits.asserts.discovery import AssertMacro, Defined, Discovery, guards_in
from orchestrator.audits.asserts.text import definitions
from orchestrator.init import shortcuts
from orchestrator.project import Project
from orchestrator.sources.file import source_file
from orchestrator.sources.files import CODE, read_text, suffix

_NOT_THE_PRODUCT = re.compile(
    r"(^|/)(\w*tests?(ing)?|\w*fuzz\w*|bench\w*|examples?|samples?|docs?|third.?party|3rd.?party|vendor|extern(al)?|deps"
    r"|subprojects|\.[^./][^/]*)/",
    re.IGNORECASE,
)
_TEMPLATE = re.compile(r"\.h(h|pp|xx)?[._-]?(in|cmake)(\.in)?$")
_BUILD_FILE = re.compile(r"(?i)((gnu)?makefile.*|configure(\.\w+)?|setup\.py|cmakelists\.txt|meson\.build|.*\.(mk|m4))")
_NAMES_A_CHECK = re.compile(r"define[ \t]+\w*(assert|check|verify|ensure|require|expect)", re.IGNORECASE)
_NO_SWITCH = re.compile(
    r"(?i)_H(H|PP|XX)?_*$|INCLUDED|^WIN(32|64)$|^HAVE_|DOXYGEN|COVERITY|ANALY[SZ]|FUZZ|(^|_)(LINT|(UNIT_?)?TEST)"
)
_TURNS_OFF = re.compile(
    r"""(define[ \t]+|AC_DEFINE\w*\(\[?|\.set\w*\(\s*')NDEBUG\b|define[ \t]+assert\(|(DISABLE|NO)_?ASSERT"""
)


def is_product(name: str) -> bool:
    """Tells whether a path, from the project's top, is no test, example or copy of another project."""
    return not _NOT_THE_PRODUCT.search(name)


class Hints:
    """The assert macros in a project's own files, whether or not a build reads those."""

    def __init__(self, project: Project) -> None:
        self._project = project

    @cached_property
    def _files(self) -> list[Path]:
        project = self._project
        top = project.folder if project.source.is_relative_to(project.folder) else project.source
        paths = (Path(path) for path in project.list_files().files if path.startswith(f"{top}/"))
        own = (path for path in paths if is_product(os.path.relpath(path, project.source)))
        return sorted(own, key=lambda path: (len(path.parts), path))

    @cached_property
    def _code(self) -> Sequence[Path]:
        paths = [path for path in self._files if suffix(path.name) in CODE or _TEMPLATE.search(path.name)]
        if len(paths) < shortcuts.LARGE:
            return paths
        return [path for path in paths if _NAMES_A_CHECK.search(read_text(path))]

    @cached_property
    def macros(self) -> dict[str, AssertMacro]:
        """The assert macros, and the other names for `assert`. Their `files` are absolute paths."""
        table: dict[str, list[Defined]] = {}
        for path in self._code:
            for definition in definitions(source_file(path)):
                table.setdefault(definition.name, []).append(Defined(str(path), definition))
        aliases = [name for name, found in table.items() if any(map(_only_calls_assert, found))]
        discovery = Discovery(table, cache(lambda path: guards_in(source_file(path))), lambda _: True, aliases)
        for name, found in table.items():
            if len(found) > 1 or name in aliases or _NAMES_A_CHECK.match(f"define {name}"):
                discovery.visit(name)
        return {name: discovery.found[name] for name in table if name in discovery.found and name != "assert"}

    @cached_property
    def may_have_switch(self) -> bool:
        """Whether something other than NDEBUG on the command line seems to decide about asserts."""
        scripts = (path for path in self._files if _BUILD_FILE.fullmatch(path.name))
        if any(_TURNS_OFF.search(read_text(path)) for path in [*scripts, *self._code]):
            return True
        switched = (macro for macro in self.macros.values() if macro.can_be_off)
        return any(name != "NDEBUG" and may_be_switch(name) for macro in switched for name in macro.switches)


def _only_calls_assert(defined: Defined) -> bool:
    parameters, body = defined.definition.parameters, defined.definition.body
    return re.sub(r"[\s()]", "", body) == "assert" + "".join((parameters or [])[:1])


def may_be_switch(name: str) -> bool:
    """Tells whether a build may set a macro. It is not for us to claim another compiler, system or kind of build."""
    is_reserved = name.startswith("_") and name not in ("_DEBUG", "__DEBUG__")
    return not (is_reserved or _NO_SWITCH.search(name))
