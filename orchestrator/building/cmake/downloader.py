"""The program that `downloads.cmake` starts for each download. It leaves a receipt for each in the build tree."""

from __future__ import annotations

import json
import os
import re
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from orchestrator import owned, process
from orchestrator.building.cmake.download_cache import Cache, Entry
from orchestrator.building.cmake.download_request import Request, split

UNCHANGED = "unchanged"
_FOLDER = ".buildparity-tree/downloads"
_AT_ONCE = 8


@dataclass(frozen=True)
class Receipt:
    """Which content a tree was given for one dependency."""

    name: str
    request: Request
    entry: Entry

    def save(self, build: Path) -> None:
        owned.write_atomically(build / _FOLDER / f"{self.request.key}.json", json.dumps(asdict(self)))


def receipts(build: Path) -> list[Receipt]:
    stored = (json.loads(path.read_bytes()) for path in sorted((build / _FOLDER).glob("*.json")))
    return [Receipt(each["name"], Request(**each["request"]), Entry(**each["entry"])) for each in stored]


def _local_arguments(cache: Cache, build: Path, name: str, source: Path, settings: dict[str, str]) -> list[str]:
    """Returns FetchContent's arguments with a file of the tree in place of the download, or none to leave them."""
    found = split(os.environ.pop("BUILDPARITY_DOWNLOAD"), settings)
    # With other arguments, CMake would empty a folder that the user's own builds have filled.
    if not (found and owned.is_ours(source) and owned.is_ours(build)):
        return []
    request, rest = found
    folder = build / _FOLDER / request.key
    # If CMake runs again in this tree, it must find the same arguments.
    receipt = next((each for each in receipts(build) if each.request.key == request.key), None)
    if not receipt:
        receipt = Receipt(name, request, cache.current(request, folder))
        receipt.save(build)
    if not receipt.entry.sha256:
        return []
    local = ["URL", str(folder / receipt.entry.name), "URL_HASH", f"SHA256={receipt.entry.sha256}"]
    if request.repository and tuple(map(int, re.findall(r"\d+", settings["CMAKE_VERSION"]))) >= (3, 24):
        local += ["DOWNLOAD_EXTRACT_TIMESTAMP", "TRUE"]  # git's index has these times
    return [*rest, *local]


def _is_unchanged(cache: Cache, build: Path) -> bool:
    """Returns whether a new tree would get the same content as this one did."""

    def check(receipt: Receipt) -> bool:
        entry = cache.current(receipt.request)
        if not entry.sha256 or entry.sha256 != receipt.entry.sha256:
            return False
        replace(receipt, entry=entry).save(build)
        return True

    return all(process.in_threads(check, [each for each in receipts(build) if not each.request.is_pinned], _AT_ONCE))


def main(folder: str, generation: str, began_ns: str, build: str, *download: str) -> None:
    """Prints the arguments for one download. Without one, it prints whether the tree's downloads are unchanged."""
    cache = Cache(Path(folder), generation.removeprefix("-"), int(began_ns))
    if download:
        name, source, *words = download
        settings = {name: value for name, _, value in (word.partition("=") for word in words)}
        answer = ";".join(_local_arguments(cache, Path(build), name, Path(source), settings))
    else:
        answer = UNCHANGED if _is_unchanged(cache, Path(build)) else ""
    sys.stdout.buffer.write(os.fsencode(answer))
