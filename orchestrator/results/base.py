"""The two bases of all stored models."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """A stored value that never changes."""

    # Validators are built on first use, which keeps start-up short.
    model_config = ConfigDict(frozen=True, defer_build=True)


class MutableRecord(BaseModel):
    """A stored object that later steps amend by assignment, which mypy checks.

    Assign only to an object that you have just made or copied. `model_copy()` shares the lists and dicts of the
    original, so replace them (`copy.notes = [*copy.notes, note]`) and never extend them in place (`+=`, `append`).
    """

    model_config = ConfigDict(defer_build=True)
