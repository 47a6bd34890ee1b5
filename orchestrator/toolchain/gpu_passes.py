"""The passes in which a CUDA or HIP file is compiled: one for the host, and one for each architecture.

Each pass sees other code. The compiler's driver says which there are, so no flag has to be understood here.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from orchestrator.toolchain.breakdowns import incomplete_output
from orchestrator.toolchain.commands import CompileCommand
from orchestrator.toolchain.tools import Tools

HOST_ONLY, DEVICE_ONLY = "--cuda-host-only", "--cuda-device-only"
_CHOOSES_PASSES = re.compile(
    r"--(?:no-)?(?:offload-arch|cuda-gpu-arch|amdgpu-target)=.*|--(?:cuda|offload)-(?:host|device)-only"
    r"|--cuda-compile-host-device|--offload-host-device|--genco|--gpu-bundle-output"
)
_CLANG_JOB = re.compile(r'^ ".*" "-cc1" .*"-x" "(cuda|hip)" .*', re.MULTILINE)


@dataclass(frozen=True)
class Pass:
    """One pass, as a command of gcc or clang."""

    program: str
    flags: tuple[str, ...]
    device: str
    """The architecture, or empty for the host."""
    dialect: Literal["nvcc", "cuda", "hip", "plain"]
    """With `nvcc` the program is the host compiler, which can only preprocess. `cuda` and `hip` are clang's."""
    toolkit: tuple[str, ...] = ()
    """The folder of nvcc's installation, whose headers are the compiler's own."""

    @property
    def is_clangs(self) -> bool:
        return self.dialect in ("cuda", "hip")


def may_have_passes(command: CompileCommand) -> bool:
    """Tells whether a command is a GPU compiler's. hipcc compiles any C++ file as HIP."""
    return command.language in ("cuda", "hip") or command.is_nvcc or Path(command.program).name.startswith("hipcc")


def _of_nvcc(plan: str, command: CompileCommand) -> Iterator[Pass]:
    """Reads what `nvcc --dryrun` prints. A file that is not CUDA goes straight to the host compiler."""
    source, toolkit = str(command.file), tuple(re.findall(r"^#\$ TOP=(/.*)", plan, re.MULTILINE))
    for line in re.findall(r"^#\$ (?!\w+=)(.* -x c.*)", plan, re.MULTILINE):
        try:
            words = shlex.split(line.replace("\\$", "$").replace("\\`", "`"))
        except ValueError:  # it is cut short
            return
        if source in words:
            flags = tuple(word for word in words[1 : words.index(source)] if word not in ("-E", "-c"))
            # With several architectures the output's name has the whole of each, such as `compute_90a`.
            device = re.search(r"\.compute_(\w+)\.cpp1\.ii", line) or re.search(r" -D__CUDA_ARCH__=(\d+)0", line)
            name = f"compute_{device[1]}" if device else ""
            yield Pass(words[0], flags, name, "nvcc" if "-D__CUDACC__" in flags else "plain", toolkit)


def _flags_for(flags: Sequence[str], side: str) -> Iterator[str]:
    """Yields those of clang's flags that hold on the `host` or the `device` side."""
    rest = iter(flags)
    for flag in rest:
        if flag in ("-Xarch_host", "-Xarch_device"):
            value = next(rest, "")
            yield from [value] if flag.endswith(side) else []
        elif not _CHOOSES_PASSES.fullmatch(flag):
            yield flag


def _of_clang(plan: str, command: CompileCommand) -> Iterator[Pass]:
    """Reads what `clang -###` prints."""
    jobs = list(_CLANG_JOB.finditer(plan))
    on_device = (job[0] for job in jobs if '"-fcuda-is-device"' in job[0])
    devices = [found[1] for job in on_device if (found := re.search(r'"-target-cpu" "([^"]+)"', job))]
    if not jobs and '"-cc1"' in plan:
        yield Pass(command.program, tuple(command.flags), "", "plain")
    for job in jobs:
        dialect: Literal["cuda", "hip"] = "hip" if job[1] == "hip" else "cuda"
        if '"-fcuda-is-device"' not in job[0]:
            # hipcc looks for a GPU unless it is told of one.
            chosen = [HOST_ONLY, *(f"--offload-arch={device}" for device in devices[:1])]
            yield Pass(command.program, (*_flags_for(command.flags, "host"), "-x", dialect, *chosen), "", dialect)
        elif device := re.search(r'"-target-cpu" "([^"]+)"', job[0]):
            flags = (*_flags_for(command.flags, "device"), "-x", dialect, DEVICE_ONLY, f"--offload-arch={device[1]}")
            yield Pass(command.program, flags, device[1], dialect)


def ask_driver(command: CompileCommand, is_nvcc: bool, tools: Tools) -> list[Pass]:
    """Returns the passes of a command, the host's first. Nothing is compiled for this."""
    output = tools.scratch_file(".o")
    argv = [command.program, *command.flags, "--dryrun" if is_nvcc else "-###", "-c", command.file, "-o", output]
    step = tools.run(argv, command.directory)
    if not step.ok:
        raise tools.failure(command.program, step.err)
    plan = step.err + step.out
    passes = {each.device: each for each in (_of_nvcc if is_nvcc else _of_clang)(plan, command)}
    # The last step writes the output, so a plan that names it is whole.
    if not (passes and output.name in plan):
        raise incomplete_output(command.program)
    return sorted(passes.values(), key=lambda each: bool(each.device))
