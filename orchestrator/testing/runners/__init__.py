"""Test runners. Each launches one suite of one cell, and gives the outcomes and output of its outer tests."""

from orchestrator.testing.runners.base import Runner
from orchestrator.testing.runners.command import Command
from orchestrator.testing.runners.ctest.runner import CTest
from orchestrator.testing.runners.gtest import GoogleTest
from orchestrator.testing.runners.lit import Lit
from orchestrator.testing.runners.meson.runner import Meson
from orchestrator.testing.runners.pytest import Pytest

RUNNERS: dict[str, type[Runner]] = {
    "ctest": CTest,
    "meson": Meson,
    "gtest": GoogleTest,
    "lit": Lit,
    "pytest": Pytest,
    "command": Command,
}
