"""Test runners. Each turns one suite of one cell into outcomes and output."""

from orchestrator.runners.base import Runner
from orchestrator.runners.command import Command
from orchestrator.runners.ctest import CTest
from orchestrator.runners.gtest import GoogleTest
from orchestrator.runners.lit import Lit
from orchestrator.runners.pytest import Pytest

RUNNERS: dict[str, type[Runner]] = {
    "ctest": CTest,
    "gtest": GoogleTest,
    "lit": Lit,
    "pytest": Pytest,
    "command": Command,
}
