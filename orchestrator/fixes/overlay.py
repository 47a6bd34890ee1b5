"""Makes compilers read other text in place of some of the user's files, which stay as they are."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from orchestrator import owned
from orchestrator.digests import digest
from orchestrator.toolchain.shadows import clang_flags, preloaded_library, shadow_of
from orchestrator.toolchain.tools import Tools
from orchestrator.toolchain.unit import Unit


class Overlay:
    """Other text for some files, in any cell."""

    def __init__(self, folder: Path, tools: Tools) -> None:
        self._folder, self._tools = owned.claim(folder), tools
        self._shadows = self._folder / "shadows"
        self._texts: Mapping[str, bytes] = {}

    def show(self, texts: Mapping[str, bytes]) -> None:
        """Sets the text of each file, by its name in reports. It holds for the units that `over` gives from now on."""
        owned.empty(self._shadows)
        self._texts = texts

    def over(self, unit: Unit, root: Path) -> Unit:
        """Returns the unit that reads the other text. Its cell has the project at `root`. It is not for threads."""
        texts = {os.path.realpath(root / name): text for name, text in self._texts.items()}
        own = (path for path in {str(unit.file), *unit.includes} if not path.startswith(unit.system_folders))
        # A file may be known by several paths.
        read = {path: real for path in sorted(own) if (real := os.path.realpath(path)) in texts}
        copies = {path: shadow_of(path, self._shadows) for path in read}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(texts[read[path]])
        # The flags are part of the key under which the unit's answers are stored.
        key = digest([[unit.tools.portable(path), digest(texts[real])] for path, real in read.items()])
        flags = [*unit.flags, f"-DBUILDPARITY_EDITS=0x{key}"]
        if unit.compiler.family == "clang":
            return unit.variant([*flags, *clang_flags(unit.tools.scratch / f"overlay-{key}.json", copies)])
        library = preloaded_library(self._tools, self._folder, self._shadows)
        preloads = f"{library} {unit.tools.env.get('LD_PRELOAD', '')}".strip()
        # A compiler cache would read the user's file.
        env = {**unit.tools.env, "LD_PRELOAD": preloads, "CCACHE_DISABLE": "1"}
        return replace(unit.variant(flags), tools=replace(unit.tools, env=env))
