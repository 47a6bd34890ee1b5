"""Starts lit in its own Python, with timers that cannot keep it from ending.

When a RUN line names a missing program, LLVM 16's lit leaves that test's timer running, and waits for it at the end.
"""

import os
import runpy
import sys
import threading


class DaemonTimer(threading.Timer):
    """A timer that its process does not wait for."""

    def start(self) -> None:
        self.daemon = True
        super().start()


if __name__ == "__main__":
    threading.Timer = DaemonTimer  # type: ignore[misc]
    del sys.argv[0]
    # As if Python had started the script itself.
    sys.path[:1] = [os.path.dirname(os.path.realpath(sys.argv[0]))]  # noqa: PTH120
    runpy.run_path(sys.argv[0], run_name="__main__")
