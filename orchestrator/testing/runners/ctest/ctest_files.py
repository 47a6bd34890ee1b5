"""The former home of these names."""

from orchestrator.testing.runners.ctest.declarations import declared_tests
from orchestrator.testing.runners.ctest.last_log import sections

__all__ = ["declared_tests", "sections"]
