"""A lint rule: only orchestrator/owned.py deletes or renames files. ruff cannot ban the methods of Path."""

import ast
import sys
from collections.abc import Iterator
from pathlib import Path

ALLOWED = Path("orchestrator/owned.py")
METHODS = {"unlink", "rmdir", "rename", "rmtree", "move", "move_into", "removedirs", "renames"}
FUNCTIONS = {"os.remove", "os.replace"}


def offences(code: str) -> Iterator[int]:
    """The lines that delete or rename."""
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "owned":
            if node.attr in METHODS or ast.unparse(node) in FUNCTIONS:
                yield node.lineno
        elif isinstance(node, ast.ImportFrom) and node.module in ("os", "shutil"):
            if any(name.name in METHODS or f"{node.module}.{name.name}" in FUNCTIONS for name in node.names):
                yield node.lineno
        # That of a string takes two arguments.
        elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "replace" and len(node.args) == 1:
            yield node.lineno


if __name__ == "__main__":
    paths = sorted(path for top in ("orchestrator", "templates") for path in Path(top).rglob("*.py") if path != ALLOWED)
    found = [f"{path}:{line}" for path in paths for line in offences(path.read_text(encoding="utf-8"))]
    sys.exit("\n".join(f"{place}: use orchestrator.owned to delete or rename" for place in found) or 0)
