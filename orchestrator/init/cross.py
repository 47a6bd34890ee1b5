"""Tells whether the tests of a cross build can start on this machine."""

from __future__ import annotations

import platform
import re
from collections.abc import Iterable

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.building.environment import find_program
from orchestrator.building.workspace import CellWorkspace
from orchestrator.errors import NotCheckedError
from orchestrator.testing.runners.ctest.declarations import DeclaredTest
from orchestrator.testing.runners.ctest.emulators import declared_emulators
from orchestrator.toolchain.compiler import compiler_of


def foreign_target(tree: CMakeTree, workspace: CellWorkspace) -> str:
    """Returns the triple of the machine that the tree builds for, unless that is this one."""
    try:
        target = compiler_of(tree.units[0], workspace.env).target if tree.units else platform.machine()
    except NotCheckedError:
        return ""
    machine, _, system = target.partition("-")
    is_same = re.sub("^i.86$", "x86_64", machine) == platform.machine()
    return "" if is_same and ("linux" in system or not system) else target


def why_tests_cannot_start(tree: CMakeTree, workspace: CellWorkspace, tests: Iterable[DeclaredTest]) -> str:
    """Returns why, or an empty string if they can. A test that brings a launcher of its own is taken to work."""
    if not (target := foreign_target(tree, workspace)):
        return ""
    programs = {str(tree.build / each.artifacts[0]) for each in tree.targets if each.is_linked}
    emulators = [words[0] for words in declared_emulators(tree).values()]
    first_words = {test.command[0] for test in tests if test.command}
    # A program whose tests are found by running it has a placeholder until then.
    if not emulators and any(word in programs or "_NOT_BUILT" in word for word in first_words):
        return f"its programs are for {target}, and CMAKE_CROSSCOMPILING_EMULATOR names no emulator"
    if missing := [name for name in emulators if not find_program(name, workspace.env)]:
        return f"its programs are for {target}, and the emulator {missing[0]} is not installed"
    return ""
