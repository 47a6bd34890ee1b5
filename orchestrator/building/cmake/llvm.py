"""Checks a cell's ABI setting against the installed LLVM that the project is built with."""

from __future__ import annotations

import re
from pathlib import Path

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.matrix.cells import Cell
from orchestrator.matrix.config import AbiChecks
from orchestrator.results.model import Gap
from orchestrator.sources.files import read_text

_ABI_SWITCH = re.compile(r"LLVM_(ENABLE_)?ABI_BREAKING_CHECKS\b")


def _abi_checks_of(config: Path) -> str | None:
    """Returns `on` or `off`, from the header that LLVM's clients must agree with."""
    listed = re.search(r'set\(LLVM_INCLUDE_DIRS "(.*)"\)', read_text(config))
    if not listed:
        return None
    prefix = str(config.resolve().parents[3])
    for folder in listed[1].replace("${LLVM_INSTALL_PREFIX}", prefix).split(";"):
        header = read_text(Path(folder, "llvm/Config/abi-breaking.h"))
        if value := re.search(r"#define LLVM_ENABLE_ABI_BREAKING_CHECKS (\d)", header):
            return "on" if value[1] == "1" else "off"
    return None


def abi_limits(tree: CMakeTree, cell: Cell, axis: AbiChecks | None) -> list[Gap]:
    """Returns a gap if the cell claims other ABI checks than its LLVM was built with."""
    if not (axis and _ABI_SWITCH.match(axis.option or axis.define or "")):
        return []
    configs = (path for path in tree.inputs if path.name == "LLVMConfig.cmake")
    claimed, real = cell.settings.get("abi_checks"), next(filter(None, map(_abi_checks_of, configs)), None)
    if not real or real == claimed:
        return []
    reason = f"the installed LLVM has its ABI checks {real}, and no option of this project can change that"
    remedy = (
        f"The axis needs a second LLVM, built with LLVM_ABI_BREAKING_CHECKS=FORCE_{str(claimed).upper()}. "
        f"Name it under `overrides`: {{when: {{abi_checks: {claimed}}}, cmake: {{LLVM_DIR: PATH}}}}."
    )
    return [Gap(check="abi-guard", blocks=False, reason=reason, remedy=remedy)]
