"""Records how a wrapped build ended."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator import owned
from orchestrator.building.tree_record import FOLDER
from orchestrator.sources.files import read_text


class BuildRecord(BaseModel, defer_build=True):
    """The end of a build. It never leaves the tree."""

    ok: bool
    calls: list[str]
    """The names of its calls. Any others are those of tests."""
    compiled_by_configure: list[str] = Field([])
    """The names of the sources, without their folders."""
    read_by_scripts: list[str] = Field([])
    """The project's files that anything but a compiler read. Empty where that is not known."""
    unused: list[str] = Field([])


def load_record(build: Path) -> BuildRecord | None:
    try:
        return BuildRecord.model_validate_json(read_text(build / FOLDER / "build.json"))
    except ValidationError:
        return None


def save_record(build: Path, record: BuildRecord) -> None:
    owned.write_atomically(build / FOLDER / "build.json", record.model_dump_json())
