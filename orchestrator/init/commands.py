"""Proposes the matrix of a Make or Autotools project. It reads the project's files, and runs none of them."""

from __future__ import annotations

import os
import re
from pathlib import Path

from orchestrator.init.proposal import Entry, Proposal
from orchestrator.project import Project
from orchestrator.sources.files import read_text

_MAKEFILES = ("GNUmakefile", "makefile", "Makefile", "Makefile.in")
_TEST_TARGETS = ("check", "test", "tests")
_AUTOMAKE_TESTS = re.compile(r"(?m)^\s*(TESTS|check_PROGRAMS)\s*\+?=|^check-local\s*:")


def _configure_command(source: Path) -> str | None:
    if (source / "configure").is_file():
        return "./configure" if os.access(source / "configure", os.X_OK) else "sh configure"
    if (source / "configure.ac").is_file() or (source / "configure.in").is_file():
        return "autoreconf --install --force && ./configure"
    return None


def _test_target(source: Path) -> str | None:
    if (source / "Makefile.am").is_file():
        return "check" if any(_AUTOMAKE_TESTS.search(read_text(path)) for path in source.rglob("*.am")) else None
    text = "\n".join(read_text(source / name) for name in _MAKEFILES)
    rules = re.findall(r"(?m)^([\w .$()-]+?)\s*::?(?!=)", text)
    targets = {target for rule in rules for target in rule.split()}
    return next((target for target in _TEST_TARGETS if target in targets), None)


def inspect_makefiles(project: Project, proposal: Proposal) -> None:
    source = project.source
    configure = _configure_command(source)
    commands = {"configure": configure, "build": "make"} if configure else {"build": "make"}
    remark = "They run in each cell's own copy of the sources, where its flags reach every compiler call."
    proposal.keys["builder"] = Entry(commands, remark)
    if target := _test_target(source):
        suite: dict[str, object] = {"runner": "command", "name": target, "args": ["make", target], "cwd": "{build}"}
        if (source / "Makefile.am").is_file():
            # Otherwise the output of a failed test stays in its log file.
            suite["env"] = {"VERBOSE": "1"}
        proposal.suites = [Entry(suite, f"`make {target}` counts as one test.")]
