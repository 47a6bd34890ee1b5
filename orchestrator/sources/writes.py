"""What builds and tests have been seen to write among the sources. All cells and runs of one output folder share it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from orchestrator.results import files
from orchestrator.results.out import Out
from orchestrator.sources.files import read_text


class Writes(BaseModel, defer_build=True):
    """Files by their real, absolute paths."""

    by_builds: set[str] | None = None
    """The files that builds have changed for good. None until any build writes there, even for a moment."""
    added: set[str] = Field(set())
    """The files and folders that builds have added. They are there only while such a cell works."""
    by_tests: set[str] = Field(set())
    leftovers: dict[str, str] = Field({})
    """Those of the tests that a new checkout would not have, each with its stamp."""


def _file(out: Out) -> Path:
    return out.path / "cache" / "writes" / "writes.json"


def load_writes(out: Out) -> Writes:
    """A record that is lost is learned again."""
    try:
        return Writes.model_validate_json(read_text(_file(out)))
    except ValidationError:
        return Writes()


@contextmanager
def updating_writes(out: Out) -> Iterator[Writes]:
    with out.lock("writes"):
        out.cache("writes")
        writes = load_writes(out)
        yield writes
        files.write_atomically(_file(out), writes.model_dump_json())
