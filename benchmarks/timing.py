"""Times commands."""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE, STDOUT
from typing import NamedTuple

from orchestrator.jobs import usable_cores

CORES = usable_cores()
PAIRS = int(os.environ.get("PAIRS", "3"))
BUILDPARITY = [sys.executable, "-m", "orchestrator"]
RELEASES = {"this one": BUILDPARITY}
"""The commands to measure. `AGAINST` names the Python of an environment that has another release."""
if "AGAINST" in os.environ:
    RELEASES["the other release"] = [os.environ["AGAINST"], "-m", "orchestrator"]
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "CCACHE_", "BUILDPARITY_"))}
ENV["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"


class Cost(NamedTuple):
    """Wall and CPU time, in seconds."""

    wall: float
    cpu: float
    own: float = 0
    """The CPU time of the commands' own processes, without the tools that they start."""


def _own_seconds(pid: int) -> float:
    """Waits for a child to end. Until it is reaped, the kernel keeps its time apart from that of its children."""
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def timed(commands: list[list], cwd: Path, env: dict[str, str] | None = None, exits: tuple[int, ...] = (0,)) -> Cost:
    before, started, own = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter(), 0.0
    for command in commands:
        with subprocess.Popen(command, cwd=cwd, env=ENV | (env or {}), stdout=PIPE, stderr=STDOUT) as child:
            output = child.stdout.read()
            own += _own_seconds(child.pid)
        if child.returncode not in exits:
            sys.exit(f"{command} exited with {child.returncode}:\n{output[-6000:].decode(errors='replace')}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return Cost(time.perf_counter() - started, cpu, own)


def show(label: str, cost: Cost, base: Cost | None = None) -> Cost:
    ratio = f"  ratio {cost.wall / base.wall:.3f}" if base else ""
    print(f"  {label:<46}{cost.wall:8.2f} s wall {cost.cpu:8.2f} s CPU{ratio}", flush=True)
    return cost


def show_pairs(label: str, pairs: list[tuple[Cost, Cost]]) -> None:
    """The median of the ratios of some costs to their bases, as single pairs differ by a quarter."""
    ratios = sorted(cost.wall / base.wall for cost, base in pairs)
    ours, base = (statistics.median(cost.wall for cost in side) for side in zip(*pairs, strict=True))
    spread = f"{ratios[0]:.3f} to {ratios[-1]:.3f}"
    print(f"  {label:<50}{ours:7.2f} s against {base:6.2f} s: {statistics.median(ratios):.3f} ({spread})", flush=True)


def show_floor(pairs: list[tuple[Cost, Cost]]) -> None:
    """What the ratio would be if buildparity's own process took no time, and its tools kept all cores busy."""
    floor = statistics.median((cost.cpu - cost.own) / CORES / base.wall for cost, base in pairs)
    own = statistics.median(cost.own for cost, _ in pairs)
    print(f"    the tools alone: {floor:.3f}; buildparity's own process: {own:.1f} s of CPU", flush=True)


class Progress(NamedTuple):
    """What one run printed when, and the memory of buildparity's own process."""

    lines: list[tuple[float, str]]
    megabytes: float

    def times(self, words: str) -> list[float]:
        return [time for time, line in self.lines if words in line]


def watched(python: str, arguments: list[str], cwd: Path) -> Progress:
    """Runs buildparity with this Python, and notes the time of each line."""
    code = (
        "import atexit, re; from orchestrator.__main__ import main;"
        "atexit.register(lambda: print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])); main()"
    )
    with subprocess.Popen([python, "-c", code, *arguments], cwd=cwd, env=ENV, stdout=PIPE, stderr=STDOUT) as child:
        lines = [(time.perf_counter(), line.decode(errors="replace")) for line in child.stdout]
    return Progress(lines, int(lines[-1][1]) / 1024)
