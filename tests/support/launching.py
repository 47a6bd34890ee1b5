"""Runs `buildparity` through `launcher.py`, for tests and benchmarks that call it often and do not time it."""

import json
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_own = threading.local()


def _launcher() -> subprocess.Popen:
    """It runs one command at a time, so each thread has its own."""
    if not hasattr(_own, "launcher"):
        argv, pipe = [sys.executable, "-m", "tests.support.launcher"], subprocess.PIPE
        _own.launcher = subprocess.Popen(argv, cwd=Path(__file__).parents[2], stdin=pipe, stdout=pipe, text=True)
    return _own.launcher


def launch(args, folder: Path, env: dict[str, str], injection: dict | None = None) -> subprocess.CompletedProcess:
    """`injection` has the arguments of `injector.inject`."""
    with tempfile.NamedTemporaryFile() as stdout, tempfile.NamedTemporaryFile() as stderr:
        request = {"args": args, "cwd": folder, "env": env, "injection": injection}
        request |= {"stdout": stdout.name, "stderr": stderr.name}
        print(json.dumps(request, default=str), file=_launcher().stdin, flush=True)
        code = int(_launcher().stdout.readline())
        return subprocess.CompletedProcess(
            args, code, *(file.read().decode(errors="replace") for file in (stdout, stderr))
        )
