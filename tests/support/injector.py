"""Spoils one of the processes that buildparity starts."""

import json
import threading
from pathlib import Path
from signal import SIGKILL

from orchestrator import process

FAULTS = ("fail", "killed", "nothing", "half")


def spoiled(fault, start, out, err):
    if fault == "fail":
        err.write(b"something went wrong\n")
        err.flush()
        return process.Step(1)
    if fault == "killed":
        return process.Step(-SIGKILL)
    step = start()
    for stream in {out, err}:
        size = stream.seek(0, 2)
        stream.truncate(size // 2 if fault == "half" else 0)
    return step


def inject(log, target, fault):
    """`log` gets one line for each process. They count from 1, so with a `target` of 0 none is spoiled."""
    spawn, lock, started = process._spawn, threading.Lock(), []

    def counting_spawn(argv, cwd, env, out, err, *rest, **named):
        with lock, Path(log).open("a") as lines:
            started.append(argv)
            number = len(started)
            print(json.dumps(list(map(str, argv))), file=lines)

        def start():
            return spawn(argv, cwd, env, out, err, *rest, **named)

        return spoiled(fault, start, out, err) if number == target else start()

    process._spawn = counting_spawn
