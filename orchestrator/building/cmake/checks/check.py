"""A feature check that is about to run: its cache key, and the files that it leaves in its folder."""

from __future__ import annotations

import os
import re
import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator.building.environment import without_shell_state
from orchestrator.digests import digest

_FOLDER = re.compile(r".*/CMakeFiles/(CMakeScratch/[^/]+|CMakeTmp|[^/]+/CompilerId\w+)", re.DOTALL)
_TARGET = re.compile(r"cmTC_\w+")
# These name the cell's own tree, and only CMake reads them.
_NOT_FOR_THE_BUILD = ("CMakeCache.txt", "CMakeLists.txt", "cmake_install.cmake")
# No compiler reads these, and they differ between cells, nox sessions and the trials of `init`.
_UNREAD_VARIABLE = re.compile(r"(BUILDPARITY|NOX|CCACHE|SCCACHE|GIT|PIP)_\w+|LD_PRELOAD|\w+_(proxy|PROXY)")
_CLOCK = re.compile(r"__(DATE|TIME|TIMESTAMP)__")
_ELF64, _LOADED_SEGMENT = "\x7fELF\x02", 1


def as_text(data: bytes) -> str:
    """Decodes bytes as one character each."""
    return data.decode("latin-1")


@dataclass(frozen=True)
class Check:
    """A command in a folder that CMake has made for it: the ninja of a `try_compile`, or a compiler to identify."""

    folder: Path
    argv: Sequence[str]
    env: Mapping[str, str]

    @classmethod
    def of_process(cls, pid: int) -> Check:
        folder = Path(f"/proc/{pid}")
        argv, variables = (
            os.fsdecode((folder / name).read_bytes()).split("\0")[:-1] for name in ("cmdline", "environ")
        )
        return cls((folder / "cwd").readlink(), argv, dict(entry.partition("=")[::2] for entry in variables))

    @cached_property
    def _own_names(self) -> dict[str, str]:
        """The names that CMake chose at random, by their placeholders."""
        folder = as_text(os.fsencode(self.folder))
        names = {"<check:folder>": folder, "<check:escaped>": re.sub("([$ :])", r"$\1", folder)}
        if _TARGET.fullmatch(self.argv[-1]):
            names["<check:target>"] = self.argv[-1]
        return names

    def normalize(self, text: str) -> str:
        """Replaces the random names in a text with placeholders."""
        for mark, name in self._own_names.items():
            text = text.replace(name, mark)
        return text

    def denormalize(self, text: str) -> str:
        """Replaces the placeholders in a text with this run's names."""
        for mark, name in self._own_names.items():
            text = text.replace(mark, name)
        return text

    def _files(self) -> dict[str, Path]:
        walk = os.walk(self.folder)
        paths = (f"{folder}/{name}" for folder, _, names in walk for name in names if not name.startswith(".ninja_"))
        return {path.removeprefix(f"{self.folder}/"): Path(path) for path in paths}

    @cached_property
    def input_files(self) -> dict[str, str]:
        """The content of the files that CMake has prepared: the source, and the commands."""
        return {name: as_text(path.read_bytes()) for name, path in self._files().items()}

    def key(self) -> str | None:
        """Returns a hash of the check's source, commands and environment, or None if it must not be cached."""
        if not _FOLDER.fullmatch(str(self.folder)):
            return None
        files = (entry for entry in self.input_files.items() if entry[0] not in _NOT_FOR_THE_BUILD)
        texts = {self.normalize(name): self.normalize(text) for name, text in files}
        if any(_CLOCK.search(text) or "TryCompile-" in text for text in texts.values()):
            return None
        env = {name: value for name, value in self.env.items() if not _UNREAD_VARIABLE.fullmatch(name)}
        return digest([list(map(self.normalize, self.argv)), texts, without_shell_state(env)], 32)

    def output_files(self) -> dict[str, Path]:
        """Returns the files that the check has added to its folder."""
        return {name: path for name, path in self._files().items() if name not in self.input_files}

    def embeds_folder_path(self, made: str) -> bool:
        """Returns whether a program could use the folder's path when CMake runs it, as through `__FILE__`."""
        folder = self._own_names["<check:folder>"]
        if folder not in made:
            return False
        if not made.startswith(_ELF64):
            return True
        # Debug information names the folder too, but is not loaded.
        data = made.encode("latin-1")
        table, entry_size, entries = struct.unpack_from("=Q14xHH", data, 32)
        segments = (struct.unpack_from("=I4xQ16xQ", data, table + index * entry_size) for index in range(entries))
        return any(kind == _LOADED_SEGMENT and folder in made[start : start + size] for kind, start, size in segments)
