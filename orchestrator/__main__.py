"""The `buildparity` program."""

import os
import signal


def main() -> None:
    # Nothing has been started yet, and an interrupt in the middle of an import would print a traceback.
    signal.signal(signal.SIGINT, lambda *_: os._exit(130))
    from orchestrator import cli

    cli.main()


if __name__ == "__main__":
    main()
