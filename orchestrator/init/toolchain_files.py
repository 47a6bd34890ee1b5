"""Finds the toolchain file of a project that builds only for another machine, as firmware does."""

from __future__ import annotations

import re

from orchestrator.building.cmake.presets import TOOLCHAIN
from orchestrator.init.cross import foreign_target
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.trials import Trial, Trials
from orchestrator.matrix.reach import SMALL_BUILD
from orchestrator.sources.files import read_text
from orchestrator.stages import Plan

_MOST_TRIALS = 3
_FOR_BARE_METAL = re.compile(r'(?im)^\s*set\s*\(\s*CMAKE_SYSTEM_NAME\s+"?Generic')


def _builds(trials: Trials, trial: Trial) -> bool:
    trials.build(trial, Plan("build"))
    return trial.stages.built.ok


def find_toolchain_file(trials: Trials, proposal: Proposal) -> None:
    """Adopts a file for bare metal if the project builds with it and not without. Otherwise it is a comment."""
    native, root = trials.adopted, trials.project.root
    if proposal.presets or TOOLCHAIN in native.tree.variables or foreign_target(native.tree, native.workspace):
        return
    scripts = sorted(root / name for name in trials.project.snapshot().names if name.endswith(".cmake"))
    for file in [path for path in scripts if _FOR_BARE_METAL.search(read_text(path))][:_MOST_TRIALS]:
        proposal.cmake.setdefault(TOOLCHAIN, Entry(str(file), "This would build for bare metal.", verified=False))
        trial = trials.first(trials.release_type, {TOOLCHAIN: str(file)})
        if trial.error or len(native.tree.units) > SMALL_BUILD:
            continue
        if _builds(trials, native):
            return
        if _builds(trials, trial):
            proposal.cmake[TOOLCHAIN] = Entry(str(file), "The project builds with this, and not for this machine.")
            trials.adopt(trial)
            return
