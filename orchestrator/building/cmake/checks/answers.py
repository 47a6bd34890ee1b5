"""The outcome of a feature check, as it is stored and given again."""

from __future__ import annotations

import base64
import os
import re
from pathlib import Path

from pydantic import BaseModel

from orchestrator.building.cmake.checks.check import Check, as_text
from orchestrator.building.cmake.checks.inputs import read_inputs
from orchestrator.process import Step
from orchestrator.sources.files import size_of
from orchestrator.store.cache import Inputs
from orchestrator.toolchain.breakdowns import breakdown

_LARGEST_FILE = 1 << 22
# The ways in which a compiler or a linker says no. Any other failure may be the machine's, and is not kept.
_REFUSAL = re.compile(
    r":\d+: (fatal )?error: |\[-Werror|undefined (reference|symbol)|cannot find -l|unable to find library"
    r"|(unrecognized|unknown|unsupported) (command.line option|option|argument)"
)


class _File(BaseModel, defer_build=True):
    mode: int
    base64: str


class Answer(BaseModel, defer_build=True):
    """All that a check gave, and what that rests on. Names and output are as `Check.general` gives them."""

    exit_code: int
    output: str
    files: dict[str, _File]
    read: list[str]
    looked_at: list[str]
    listed: list[str]
    """These three are for the access log of each tree that takes the answer."""

    def give(self, check: Check, output: Path) -> None:
        """Leaves all as if the check had run."""
        for name, file in self.files.items():
            path = check.folder / check.specific(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(file.base64))
            path.chmod(file.mode)
        output.write_bytes(check.specific(self.output).encode("latin-1"))


def is_answer(exit_code: int, output: str) -> bool:
    """Whether a check got to a yes or a no."""
    if exit_code == 0:
        return True
    return exit_code == 1 and bool(_REFUSAL.search(output)) and not breakdown("", Step(exit_code, err=output))


def observe(check: Check, records: Path, wait_status: int, started_ns: int, inputs: Inputs) -> Answer | None:
    """The answer of a check that has just been traced into `records`. None if it would not hold for another run."""
    exit_code, output = os.waitstatus_to_exitcode(wait_status), as_text((records / "output").read_bytes())
    made = check.made()
    if not is_answer(exit_code, output) or any(size_of(path) > _LARGEST_FILE for path in made.values()):
        return None
    files = {}
    for name, path in made.items():
        data, mode = path.read_bytes(), path.stat().st_mode
        if os.access(path, os.X_OK) and check.knows_its_folder(as_text(data)):
            return None
        files[check.general(name)] = _File(mode=mode, base64=base64.b64encode(data).decode())
    if not (used := read_inputs(check, (records / "trace").read_bytes(), started_ns)):
        return None
    inputs.stamps |= used.stamps
    inputs.listings |= used.listings
    return Answer(
        exit_code=exit_code,
        output=check.general(output),
        files=files,
        read=used.read,
        looked_at=list(used.stamps),
        listed=list(used.listings),
    )
