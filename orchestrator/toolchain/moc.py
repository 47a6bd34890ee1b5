"""Qt's moc writes code for a class as it is on one side of QT_NO_DEBUG, and that code may not fit the other side."""

from __future__ import annotations

import re
from collections.abc import Sequence

from orchestrator.sources.file import source_file
from orchestrator.toolchain.unit import Unit

_OUTPUT = re.compile(r"/moc_[^/]*$|\.moc(\.\w+)?$")
_SWITCH = re.compile(r"-[DU]QT_(NO_)?DEBUG\b")


def _has_class_that_may_differ(path: str) -> bool:
    words = source_file(path).identifiers
    return not (words.isdisjoint(["Q_OBJECT", "Q_GADGET"]) or words.isdisjoint(["QT_NO_DEBUG", "QT_DEBUG"]))


def fitting_moc(unit: Unit, flags: Sequence[str]) -> list[str]:
    """Returns other flags for a unit, with its own Qt switches in them if it holds code from moc that needs those."""
    own = [flag for flag in unit.flags if _SWITCH.match(flag)]
    if own == [flag for flag in flags if _SWITCH.match(flag)] or not any(map(_OUTPUT.search, unit.includes)):
        return list(flags)
    if not any(_has_class_that_may_differ(path) for path in unit.includes if not path.startswith(unit.system_folders)):
        return list(flags)
    return [*(flag for flag in flags if not _SWITCH.match(flag)), *own]
