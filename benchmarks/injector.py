"""python injector.py LOG N FAULT ARGUMENT...: runs buildparity, and spoils the n-th process that it starts.

LOG gets one line for each process. With N = 0, none is spoiled.
"""

import json
import sys
import threading
from pathlib import Path
from signal import SIGKILL

from orchestrator import cli, process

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
    spawn, lock, started = process._spawn, threading.Lock(), []

    def counting_spawn(argv, cwd, env, out, err, *rest, **named):
        with lock, log.open("a") as lines:
            started.append(argv)
            number = len(started)
            print(json.dumps(list(map(str, argv))), file=lines)

        def start():
            return spawn(argv, cwd, env, out, err, *rest, **named)

        return spoiled(fault, start, out, err) if number == target else start()

    process._spawn = counting_spawn


if __name__ == "__main__":
    inject(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
    del sys.argv[1:4]
    cli.main()
