"""Proposes the matrix of a Make or Autotools project. It reads the project's files, and runs none of them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.subprojects import OF_OTHERS
from orchestrator.matrix.config import name_for
from orchestrator.project import Project
from orchestrator.sources.files import read_text

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "Makefile.in")
_GENERATORS = ("autogen.sh", "bootstrap", "bootstrap.sh", "buildconf")
_SCRIPTS = ("configure", "configure.sh", "Configure")
_CONFIGURE_FILES = (*_SCRIPTS, "configure.ac", "configure.in", *_GENERATORS)
_TEST_TARGETS = ("check", "test", "tests")
_AUTOMAKE_TESTS = re.compile(r"(?m)^\s*(TESTS|check_PROGRAMS)\s*\+?=|^check-local\s*:")


def _script(source: Path, name: str) -> str:
    return f"./{name}" if os.access(source / name, os.X_OK) else f"sh {name}"


def _configure_command(project: Project) -> str | None:
    """Returns the configure command, if any. It first makes a `configure` that git ignores, as copies lack it."""
    source, names = project.source, project.snapshot().names
    present = {name for name in _CONFIGURE_FILES if os.path.relpath(source / name, project.root) in names}
    if script := next((name for name in _SCRIPTS if name in present), None):
        return _script(source, script)
    if present.isdisjoint(["configure.ac", "configure.in"]):
        return None
    if generator := next((name for name in _GENERATORS if name in present), None):
        # By convention, such a script runs configure unless this variable is set.
        return f"NOCONFIGURE=1 {_script(source, generator)} && ./configure"
    return "autoreconf --install --force && ./configure"


def _makefile(source: Path) -> str:
    return "\n".join(read_text(source / name) for name in _MAKEFILES).replace("\\\n", " ")


def _build_command(source: Path, test_target: str | None) -> str:
    """Returns the build command.

    Where plain `make` runs the tests, their failures would count as the build's, so it names their programs.
    """
    text = _makefile(source)
    first = re.search(r"(?m)^(\w[\w.-]*)[ \t]*:(?![:=])([^#;\n]*)", text)
    if first and first[1] == test_target and ".DEFAULT_GOAL" not in text and re.fullmatch(r"[\w./\s-]+", first[2]):
        return " ".join(["make", *first[2].split()])
    return "make"


def find_test_target(source: Path) -> str | None:
    """Returns the target of make that runs the tests."""
    if (source / "Makefile.am").is_file():
        return "check" if any(_AUTOMAKE_TESTS.search(read_text(path)) for path in source.rglob("*.am")) else None
    rules = re.findall(r"(?m)^([\w .$()-]+?)\s*::?(?!=)", _makefile(source))
    targets = {target for rule in rules for target in rule.split()}
    return next((target for target in _TEST_TARGETS if target in targets), None)


def tests_further_down(source: Path) -> dict[str, str]:
    """Returns the test target of each Makefile one or two folders down, by folder, unless a tool has written it."""
    folders = {file.parent for depth in ("[!.]*", "[!.]*/[!.]*") for file in source.glob(f"{depth}/*akefile")}
    own = (folder for folder in sorted(folders) if not re.search(r"(?i)generated (file|by)", _makefile(folder)[:400]))
    targets = {str(folder.relative_to(source)): find_test_target(folder) for folder in own}
    found = {name: target for name, target in targets.items() if target and not OF_OTHERS.search(name)}
    return {name: target for name, target in found.items() if name.rpartition("/")[0] not in found}


def _suite(name: str, *args: str) -> Entry:
    suite: dict[str, object] = {"runner": "command", "name": name, "args": ["make", *args], "cwd": "{build}"}
    return Entry(suite, f"The tests that `make {' '.join(args)}` reports on count one by one.")


def inspect_makefiles(project: Project, proposal: Proposal) -> None:
    source = project.source
    configure, target = _configure_command(project), find_test_target(source)
    build = _build_command(source, target)
    commands = {"configure": configure, "build": build} if configure else {"build": build}
    remark = "They run in each cell's own copy of the sources, where its flags reach every compiler call."
    proposal.keys["builder"] = Entry(commands, remark)
    if target:
        proposal.suites = [_suite(target, target)]
    else:
        below = tests_further_down(source).items()
        proposal.suites = [_suite(name_for(folder), "-C", folder, target) for folder, target in below]
