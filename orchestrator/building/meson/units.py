"""Rewrites Meson's compile commands, so that the audits can run them again from anywhere."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from orchestrator.building.meson.introspection import Entry
from orchestrator.building.ninja import Graph
from orchestrator.toolchain.commands import CompileCommand, split_command

_SEARCH_PATH = re.compile(r"(-I|-isystem|-iquote|-idirafter)(.*)")
_DROPPED = re.compile(r"-fdiagnostics-color=always|-fcolor-diagnostics|-fpch-preprocess")


def _precompiled_headers(graph: Graph, output: str) -> dict[str, str]:
    """Returns a compilation's precompiled headers, by the words that name them for gcc and clang."""
    headers = {}
    for name in graph.producer[output].inputs if output in graph.producer else []:
        if name.endswith((".gch", ".pch")) and name in graph.producer:
            headers[name] = headers[Path(name).stem] = graph.producer[name].inputs[0]
    return headers


def _portable_words(build: Path, words: Sequence[str], file: str, precompiled: dict[str, str]) -> Iterator[str]:
    def absolute(path: str) -> str:
        return os.path.normpath(build / path)

    for previous, word in zip(["", *words], words, strict=False):
        search = _SEARCH_PATH.fullmatch(word)
        if word == file or (_SEARCH_PATH.fullmatch(previous) and not _SEARCH_PATH.sub(r"\2", previous)):
            yield absolute(word)
        elif previous in ("-include", "-include-pch") and word in precompiled:
            yield absolute(precompiled[word])
        elif word == "-include-pch" and precompiled:
            yield "-include"
        elif search and search[2]:
            yield search[1] + absolute(search[2])
        elif not _DROPPED.fullmatch(word):
            yield word


def read_units(build: Path, database: Sequence[Entry], graph: Graph) -> list[CompileCommand]:
    units = []
    for entry in database:
        file, output = entry["file"], entry["output"]
        words = _portable_words(build, split_command(entry["command"]), file, _precompiled_headers(graph, output))
        units.append(CompileCommand(Path(os.path.normpath(build / file)), build, shlex.join(words), output))
    # Meson also lists the steps that only preprocess.
    return [unit for unit in units if unit.language and unit.output.endswith((".o", ".obj"))]
