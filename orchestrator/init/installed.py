"""Finds the headers that a project installs, which are the ones that its clients see."""

from __future__ import annotations

import glob
import os
from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from orchestrator.building.cmake.tree import CMakeTree
from orchestrator.diagnostics.locator import BUILD
from orchestrator.init.base_trials import BaseTrial
from orchestrator.init.trials import Trial
from orchestrator.sources.files import HEADERS, suffix
from orchestrator.store.stamps import content_hash

_MOST_NAMES = 12  # of one folder; more become a glob


def _install_rules(tree: CMakeTree) -> Iterator[dict[str, Any]]:
    """Yields the rules that install files, and not targets or scripts."""
    if model := tree.reply("codemodel"):
        for directory in model["configurations"][0]["directories"]:
            if "jsonFile" in directory:
                rules = tree.reply_file(directory["jsonFile"]).get("installers", [])
                yield from (rule for rule in rules if rule["type"] in ("file", "directory", "fileSet"))


def installed_by_cmake(trial: Trial) -> set[Path]:
    found: set[Path] = set()
    for rule in _install_rules(trial.tree):
        if "share" not in Path(rule.get("destination", "")).parts:
            for entry in rule.get("paths", []):
                name = entry if isinstance(entry, str) else entry["from"]
                found |= headers_below(Path(os.path.normpath(trial.project.source / name)))
    return found


def headers_below(path: Path) -> set[Path]:
    return {file for file in (path.rglob("*") if path.is_dir() else [path]) if suffix(file.name) in HEADERS}


def _shortened(headers: Collection[Path], tops: Collection[Path]) -> Iterator[Path]:
    """Yields the headers, or their folder if all in it are installed, so that new ones are covered too."""
    by_folder = defaultdict(list)
    for header in headers:
        by_folder[header.parent].append(header)
    whole: list[Path] = []
    for folder, own in sorted(by_folder.items()):
        if any(folder.is_relative_to(other) for other in whole):
            continue
        endings = {header.suffix for header in own}
        if folder not in tops and headers_below(folder).issubset(headers):
            whole.append(folder)
            yield folder
        elif len(own) > _MOST_NAMES and all(file in headers for file in folder.iterdir() if file.suffix in endings):
            plain = glob.escape(str(folder)) == str(folder)
            yield from (folder / f"*{ending}" for ending in sorted(endings)) if plain else sorted(own)
        else:
            yield from sorted(own)


def _possible_originals(trial: BaseTrial, headers: Collection[Path]) -> dict[str, Path]:
    """Returns, by hash, the source files of which these headers may be mere copies."""
    names = {header.name for header in headers}
    sources = (trial.project.root / name for name in trial.workspace.files if name.rpartition("/")[2] in names)
    return {content_hash(path): path for path in sources}


def public_headers(installed: Collection[Path], trial: BaseTrial, other: BaseTrial) -> list[str]:
    """Lists the entries for `public_headers`.

    A generated header counts only if the `other` build type has it too, as an entry must match in every cell.
    """
    project, build = trial.project, trial.workspace.build
    # One that the build has yet to make would be missing under `check`.
    found = {header for header in installed if header.is_file()}
    generated = {header for header in found if header.is_relative_to(build)}
    own = {header for header in found - generated if header.is_relative_to(project.root)}
    originals = _possible_originals(trial, generated)
    entries = []
    for header in sorted(generated):
        inside = header.relative_to(build)
        if original := originals.get(content_hash(header)):
            own.add(original)
        elif trial.workspace.locator.name(header).own and (other.workspace.build / inside).is_file():
            entries.append(f"{BUILD}/{inside}")
    tops = {project.root, project.source, project.folder}
    entries[:0] = [os.path.relpath(path, project.folder) for path in _shortened(own, tops)]
    return [entry for entry in entries if entry.isprintable()]
