"""Prepares a library that was installed below DESTDIR, for a client to use there."""

from __future__ import annotations

import re
from functools import partial
from pathlib import Path

from orchestrator import owned
from orchestrator.sources.files import read_text

_ABSOLUTE_PATH = re.compile(r'(?:(?<=["=;])|(?<=-[IL]))/\w[^\s";]*')


def relocate_package_files(stage: Path) -> None:
    """Rewrites the absolute paths in the installed package files, so that they lead to the staged files."""

    def staged(prefix: str, path: re.Match[str]) -> str:
        return f"{prefix}{path[0]}" if Path(f"{stage}{path[0]}").exists() else path[0]

    for file in [*stage.rglob("*.cmake"), *stage.rglob("*.pc")]:
        if file.is_file() and not file.is_symlink():
            prefix = str(stage).replace(" ", "\\ ") if file.suffix == ".pc" else str(stage)
            text = read_text(file)
            if (moved := _ABSOLUTE_PATH.sub(partial(staged, prefix), text)) != text:
                owned.remove(file)  # it may be read-only
                file.write_text(moved, encoding="utf-8")


def prefixes(stage: Path) -> str:
    """Returns a CMAKE_PREFIX_PATH with each folder that has headers or libraries below it."""
    found = {
        path.parent for name in ("include", "lib", "lib64", "cmake") for path in stage.rglob(name) if path.is_dir()
    }
    return ";".join(map(str, sorted(found | {stage})))
