"""Calls one hook of a package's build backend, in the package's folder, and writes what came of it as JSON.

It runs in the package's build environment, so it imports only the standard library.
"""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path
from typing import Any


def main() -> None:
    request = json.loads(sys.argv[1])
    answer = Path(request["answer"])
    sys.path[:1] = [str(Path(folder).resolve()) for folder in request["backend_path"]]
    module, _, attributes = request["backend"].partition(":")
    try:
        backend: Any = importlib.import_module(module)
    except ImportError as error:
        if request["backend_path"]:  # the project's own code
            raise
        answer.write_text(json.dumps({"no_backend": str(error)}), encoding="utf-8")
        sys.exit(1)
    for attribute in filter(None, attributes.split(".")):
        backend = getattr(backend, attribute)

    if request["wheel_folder"]:
        value = [backend.build_wheel(request["wheel_folder"], request["settings"])]
    elif hasattr(backend, "get_requires_for_build_wheel"):
        value = backend.get_requires_for_build_wheel(request["settings"])
    else:
        value = []
    answer.write_text(json.dumps({"value": value}), encoding="utf-8")


if __name__ == "__main__":
    main()
