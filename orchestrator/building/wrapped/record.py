"""What a wrapped build was made from, so that a later run can tell whether anything has changed."""

from __future__ import annotations

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator.building.tree_record import FOLDER
from orchestrator.results import files
from orchestrator.sources.files import read_text


class BuildRecord(BaseModel, defer_build=True):
    """The end of a build. It never leaves the tree."""

    recipe: str
    """A digest of the sources, the cell, the tools and the environment. Empty if the build failed."""
    calls: list[str]
    """The names of its calls. Any others are those of tests."""
    outside: dict[str, str] = Field({})
    """The stamps of the headers that it read outside the tree."""
    read_by_scripts: list[str] = Field([])
    """The project's files that anything but a compiler read. Empty where that is not known."""
    unseen: list[str] = Field([])
    """The project's files that a compiler read as its input without going through the wrapper."""
    unused: list[str] = Field([])


def load_record(build: Path) -> BuildRecord | None:
    try:
        return BuildRecord.model_validate_json(read_text(build / FOLDER / "build.json"))
    except ValidationError:
        return None


def save_record(build: Path, record: BuildRecord) -> None:
    files.write_atomically(build / FOLDER / "build.json", record.model_dump_json())


def discard_record(build: Path) -> None:
    (build / FOLDER / "build.json").unlink(missing_ok=True)
