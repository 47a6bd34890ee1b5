"""Makes Python import a cell's own copy of a package. It is installed as `sitecustomize`, beside `site-packages`.

PYTHONPATH alone would lose to the current folder, to pytest's changes of `sys.path`, and to editable installs.
It runs in the project's own Python, so it imports only the standard library.
"""

from __future__ import annotations

import os
import site
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from importlib.util import module_from_spec
from types import ModuleType

HERE = os.path.dirname(__file__)
PACKAGES = os.path.join(os.path.dirname(HERE), "site-packages")
LOADS = os.path.join(os.path.dirname(HERE), "loads")
# Some wheels hold these by mistake, without their data.
NOT_OWNED = ("bin", "test", "tests", "__pycache__")


def owned_modules(folder: str, prefix: str) -> Iterator[str]:
    """Yields the wheel's packages and modules. Of a namespace package, which others share, only the members count."""
    for entry in os.scandir(folder):
        name = entry.name.partition(".")[0]
        if name in NOT_OWNED or not name.isidentifier():
            continue
        if entry.name.endswith((".py", ".so")) or os.path.exists(os.path.join(entry.path, "__init__.py")):
            yield prefix + name
        elif entry.is_dir() and name == entry.name:
            yield from owned_modules(entry.path, prefix + name + ".")


class NotingLoader(ExtensionFileLoader):
    """Notes whether an extension loads, as its package may silently fall back on Python."""

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        try:
            return super().create_module(spec)
        except Exception as error:
            self.note(error)
            raise

    def exec_module(self, module: ModuleType) -> None:
        try:
            super().exec_module(module)
        except Exception as error:
            self.note(error)
            raise
        self.note(None)

    def note(self, error: Exception | None) -> None:
        said = "" if error is None else " ".join(str(error).split()) or type(error).__name__
        # A test may run as another user, or forbid to write.
        with suppress(OSError), open(LOADS, "a", encoding="utf-8", errors="replace") as log:
            log.write(f"{self.name}\t{said}\n")


class CellFinder:
    """The first finder, which answers for the package's modules and no others."""

    def __init__(self) -> None:
        self.owned = frozenset(owned_modules(PACKAGES, ""))
        self.prefixes = tuple(name + "." for name in self.owned)

    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        found = self.locate(name, path)
        if found and type(found.loader) is ExtensionFileLoader:
            found.loader = NotingLoader(found.loader.name, found.loader.path)
        return found

    def locate(self, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
        parents = name.split(".")[:-1]
        if name in self.owned:
            return PathFinder.find_spec(name, [os.path.join(PACKAGES, *parents)])
        if not name.startswith(self.prefixes):
            return None
        found = PathFinder.find_spec(name, path)
        if found or not any(part.startswith(("test", "conftest")) for part in name.split(".")[1:]):
            return found
        # Tests that lie inside the package, and that the wheel leaves out.
        return PathFinder.find_spec(name, [os.path.join(folder, *parents) for folder in sys.path])


def run_the_hidden_one() -> None:
    """Runs the interpreter's own `sitecustomize`, if it has one."""
    found = PathFinder.find_spec("sitecustomize", [folder for folder in sys.path if folder != HERE])
    if found and found.loader:
        found.loader.exec_module(module_from_spec(found))


if os.path.isdir(PACKAGES):
    site.addsitedir(PACKAGES)
    sys.meta_path.insert(0, CellFinder())
run_the_hidden_one()
