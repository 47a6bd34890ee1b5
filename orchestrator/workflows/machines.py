"""Where jobs run, and which cells go to which machine."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from orchestrator.matrix.cells import Cell
from orchestrator.matrix.ci import Ci
from orchestrator.matrix.selectors import selects

_SYSTEM = "system"


@dataclass(frozen=True)
class Machine:
    """A runner, with its image and the commands that set it up."""

    runs_on: tuple[str, ...]
    container: str
    python: str
    is_python_chosen: bool
    setup: tuple[str, ...]

    @property
    def sets_up_python(self) -> bool:
        return not self.container and self.python != _SYSTEM

    @property
    def tools_for_setup(self) -> list[str]:
        """What the commands may take for granted and a bare image lacks, each as `program=package`."""
        tools = ["cc=build-essential"] if self.setup else []
        return [*tools, "sudo=sudo"] if "sudo" in " ".join(self.setup) else tools

    @property
    def may_use_own_python(self) -> bool:
        """setup-python has builds for Ubuntu alone, so another runner may have to do without the default version."""
        is_githubs = len(self.runs_on) == 1 and re.match(r"ubuntu-(latest|slim|\d\d\.04)", self.runs_on[0].lower())
        return not self.sets_up_python or not (is_githubs or self.is_python_chosen)


def usual_machine(ci: Ci) -> Machine:
    return Machine(tuple(ci.runs_on), ci.container or "", ci.python, "python" in ci.model_fields_set, tuple(ci.setup))


def _machine_of(ci: Ci, cell: Cell) -> Machine:
    machine = usual_machine(ci)
    for override in ci.overrides:
        if selects(override.when, cell.settings):
            machine = replace(
                machine,
                runs_on=tuple(override.runs_on or machine.runs_on),
                container=machine.container if override.container is None else override.container,
                python=override.python or machine.python,
                is_python_chosen=machine.is_python_chosen or bool(override.python),
                setup=(*machine.setup, *override.setup),
            )
    return machine


def by_machine(ci: Ci, cells: Sequence[Cell]) -> dict[Machine, list[Cell]]:
    """The usual machine comes first, if any cell has it."""
    groups: dict[Machine, list[Cell]] = {usual_machine(ci): []}
    for cell in cells:
        groups.setdefault(_machine_of(ci, cell), []).append(cell)
    return {machine: own for machine, own in groups.items() if own}
