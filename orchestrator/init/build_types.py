"""Leaves out the built-in build types that a project rejects."""

from __future__ import annotations

from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.trials import Trial, Trials
from orchestrator.matrix.config import Spec
from orchestrator.sources.files import read_text
from orchestrator.text import clipped

_NONSENSE = "NoSuchType"


def _is_rejected(trials: Trials, trial: Trial) -> bool:
    """Tells whether a trial failed for the name of its build type. Any other error is for `run` to report."""
    if trial.failed_command != "message":
        return False
    failure = trial.stages.configured.failures[0]
    trials.build_types[_NONSENSE] = {"name": _NONSENSE, "asserts": "on", "optimized": "off"}
    return any(other.location == failure.location for other in trials.attempt({}, _NONSENSE).stages.configured.failures)


def adopt_accepted_release(trials: Trials) -> bool:
    """Starts from another type without asserts, if the project rejects Release. Returns whether it found one."""
    if not _is_rejected(trials, trials.adopted):
        return False
    for name in ("RelWithDebInfo", "MinSizeRel"):
        if not (trial := trials.first(name)).error:
            trials.release_type = name
            trials.adopt(trial)
            return True
    return False


def leave_out_rejected(trials: Trials, proposal: Proposal) -> None:
    """Gives the proposal build types of its own if the project rejects one of the default four."""
    cells = {cell.id: cell for cell in proposal.cells()}
    # To CMake, RelWithAsserts is RelWithDebInfo.
    doubted = ["RelWithAsserts", "Debug"]
    # A list of accepted types would name it, and a large project is slow to try.
    if trials.is_large and any("relwithdebinfo" in read_text(path).lower() for path in trials.adopted.tree.inputs):
        doubted.remove("RelWithAsserts")
    tried = {name: trials.any_of(cells[name]) for name in doubted}
    errors = {cells[name].base_type: trial.error for name, trial in tried.items() if _is_rejected(trials, trial)}
    if trials.release_type != "Release":
        errors["Release"] = trials.first("Release").error
    if not errors:
        return
    names = dict.fromkeys([trials.release_type, *(entry.name for entry in Spec().build_types)])
    for name in names:
        if name in errors:
            reason = f"The project rejects it: {clipped(errors[name], 300)}"
            proposal.left_out.append(Entry(name, reason, verified=False))
        elif name == "RelWithAsserts" and "RelWithDebInfo" in errors:
            trials.build_types[name] = {"name": name, "base": trials.release_type, "asserts": "on"}
            remark = f"{trials.release_type} without NDEBUG, so that its asserts are live."
            proposal.build_types.append(Entry(trials.build_types[name], remark))
        else:
            proposal.build_types.append(Entry(name, ""))
    if "Debug" in errors:
        trials.debug_type = trials.type_with_asserts
