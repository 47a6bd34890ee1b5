"""The outcome of a feature check, as it is cached and replayed."""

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
# The ways in which a compiler or a linker says no. Any other failure may be the machine's, and is not cached.
_REFUSAL = re.compile(
    r":\d+: (fatal )?error: |\[-Werror|undefined (reference|symbol)|cannot find -l|unable to find library"
    r"|(unrecognized|unknown|unsupported) (command.line option|option|argument)"
)


class _File(BaseModel, defer_build=True):
    mode: int
    base64: str


class Answer(BaseModel, defer_build=True):
    """The exit code, the output and the files of a check. Names and output are as `Check.normalize` gives them."""

    exit_code: int
    output: str
    files: dict[str, _File]
    read: list[str]
    looked_at: list[str]
    listed: list[str]
    """These three are for the access log of each tree that takes the answer."""

    def replay(self, check: Check, output: Path) -> None:
        """Writes the check's files and its output, as if it had run."""
        for name, file in self.files.items():
            path = check.folder / check.denormalize(name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(base64.b64decode(file.base64))
            path.chmod(file.mode)
        output.write_bytes(check.denormalize(self.output).encode("latin-1"))


def is_answer(exit_code: int, output: str) -> bool:
    """Returns whether a check ended in a yes or a no, and did not break down."""
    if exit_code == 0:
        return True
    return exit_code == 1 and bool(_REFUSAL.search(output)) and not breakdown("", Step(exit_code, err=output))


def read_answer(check: Check, records: Path, wait_status: int, started_ns: int, inputs: Inputs) -> Answer | None:
    """Returns the answer of a check that was traced into `records`, or None if it may not hold for another run."""
    exit_code, output = os.waitstatus_to_exitcode(wait_status), as_text((records / "output").read_bytes())
    made = check.output_files()
    if not is_answer(exit_code, output) or any(size_of(path) > _LARGEST_FILE for path in made.values()):
        return None
    files = {}
    for name, path in made.items():
        data, mode = path.read_bytes(), path.stat().st_mode
        if os.access(path, os.X_OK) and check.embeds_folder_path(as_text(data)):
            return None
        files[check.normalize(name)] = _File(mode=mode, base64=base64.b64encode(data).decode())
    if not (used := read_inputs(check, (records / "trace").read_bytes(), started_ns)):
        return None
    inputs.stamps |= used.stamps
    inputs.listings |= used.listings
    return Answer(
        exit_code=exit_code,
        output=check.normalize(output),
        files=files,
        read=used.read,
        looked_at=list(used.stamps),
        listed=list(used.listings),
    )
