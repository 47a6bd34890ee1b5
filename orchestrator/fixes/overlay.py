"""Makes compilers read other text in place of some of the user's files, which stay as they are."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

from orchestrator import owned
from orchestrator.audits.reach.record import c_string
from orchestrator.digests import digest
from orchestrator.results.files import plain_path
from orchestrator.toolchain.tools import Tools
from orchestrator.toolchain.unit import Unit


class Overlay:
    """Other text for some files, in any cell. clang takes it through its virtual file system.

    Other compilers get the library that the reach build preloads into them.
    """

    def __init__(self, folder: Path, tools: Tools) -> None:
        self._folder, self._tools = owned.claim(folder), tools
        self._shadows = self._folder / "shadows"
        self._texts: Mapping[str, bytes] = {}

    def show(self, texts: Mapping[str, bytes]) -> None:
        """Sets the text of each file, by its name in reports. It holds for the units that `over` gives from now on."""
        owned.empty(self._shadows)
        self._texts = texts

    def _preload(self) -> str:
        source, library = self._folder / "shadow_files.c", self._folder / "shadow_files.so"
        if not library.exists():
            source.write_bytes(files("orchestrator.audits.reach").joinpath(source.name).read_bytes())
            folder = f"-DSHADOWS={c_string(self._shadows)}"
            step = self._tools.run(["cc", "-shared", "-fPIC", "-w", folder, source, "-o", library])
            if not (step.ok and library.exists()):
                raise self._tools.failure("cc", step.err)
        return f"{plain_path(self._folder)}/{library.name}"

    def over(self, unit: Unit, root: Path) -> Unit:
        """Returns the unit that reads the other text. Its cell has the project at `root`. It is not for threads."""
        texts = {os.path.realpath(root / name): text for name, text in self._texts.items()}
        own = (path for path in {str(unit.file), *unit.includes} if not path.startswith(unit.system_folders))
        # A file may be known by several paths.
        read = {path: real for path in sorted(own) if (real := os.path.realpath(path)) in texts}
        copies = {path: Path(f"{self._shadows}{real}.shadow") for path, real in read.items()}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(texts[read[path]])
        # The flags are part of the key under which the unit's answers are stored.
        key = digest([[unit.tools.portable(path), digest(texts[real])] for path, real in read.items()])
        flags = [*unit.flags, f"-DBUILDPARITY_EDITS=0x{key}"]
        if unit.compiler.family == "clang":
            roots = [{"type": "file", "name": path, "external-contents": str(copy)} for path, copy in copies.items()]
            listing = unit.tools.scratch / f"overlay-{key}.json"
            overlay = {"version": 0, "use-external-names": False, "roots": roots}
            owned.write_atomically(listing, json.dumps(overlay, ensure_ascii=False))
            return unit.variant([*flags, "-ivfsoverlay", str(listing)])
        preloads = f"{self._preload()} {unit.tools.env.get('LD_PRELOAD', '')}".strip()
        # A compiler cache would read the user's file.
        env = {**unit.tools.env, "LD_PRELOAD": preloads, "CCACHE_DISABLE": "1"}
        return replace(unit.variant(flags), tools=replace(unit.tools, env=env))
