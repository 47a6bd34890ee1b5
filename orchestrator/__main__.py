"""The `buildparity` program."""

import gc
import os
import signal


def main() -> None:
    # Nothing has been started yet, and an interrupt in the middle of an import would print a traceback.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    # Imports and results make many objects and few cycles, so most collections would find nothing.
    gc.set_threshold(100_000)
    from orchestrator import cli

    try:
        cli.main()
    finally:
        gc.freeze()  # spares the collections at exit


if __name__ == "__main__":
    main()
