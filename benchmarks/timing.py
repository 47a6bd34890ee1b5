"""Times commands."""

import os
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from orchestrator.jobs import usable_cores

CORES = usable_cores()
PAIRS = int(os.environ.get("PAIRS", "3"))
BUILDPARITY = [sys.executable, "-m", "orchestrator"]
ENV = {name: value for name, value in os.environ.items() if not name.startswith(("GITHUB_", "CCACHE_", "BUILDPARITY_"))}
ENV["CMAKE_POLICY_VERSION_MINIMUM"] = "3.5"


class Cost(NamedTuple):
    """Wall and CPU time, in seconds."""

    wall: float
    cpu: float


def timed(commands: list[list], cwd: Path, env: dict[str, str] | None = None, exits: tuple[int, ...] = (0,)) -> Cost:
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    for command in commands:
        done = subprocess.run(command, cwd=cwd, env=ENV | (env or {}), capture_output=True, text=True, errors="replace")
        if done.returncode not in exits:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout[-3000:]}{done.stderr[-3000:]}")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return Cost(time.perf_counter() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)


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


def own_peak_megabytes(arguments: list[str], cwd: Path) -> float:
    """Of buildparity's own process, without the tools that it starts."""
    code = (
        "import atexit, re; from orchestrator.cli import main;"
        "atexit.register(lambda: print(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1])); main()"
    )
    done = subprocess.run([sys.executable, "-c", code, *arguments], cwd=cwd, env=ENV, capture_output=True, text=True)
    return int(done.stdout.split()[-1]) / 1024
