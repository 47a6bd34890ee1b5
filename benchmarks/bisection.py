"""Counts the builds that `bisect` takes to find one culprit among many files, and among many commits."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = (25, 200)
_CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(parts C)
enable_testing()
file(GLOB sources *.c)
add_executable(parts ${sources})
add_test(NAME parts COMMAND parts)
"""
_GIT = ("git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org")


def _call(folder: Path, *argv: str, expected: int = 0) -> str:
    done = subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode != expected:
        sys.exit(f"{' '.join(argv)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout.strip()


def _write_part(folder: Path, number: int, step: str) -> None:
    body = f"  assert(n >= 0);\n  {step};\n  return n;\n"
    (folder / f"part{number:03}.c").write_text(f"#include <assert.h>\nint part{number}(int n) {{\n{body}}}\n")


def _write_project(folder: Path, parts: int) -> None:
    (folder / "CMakeLists.txt").write_text(_CMAKE)
    (folder / "matrix.yaml").write_text("build_types: [RelWithDebInfo, RelWithAsserts]\n")
    calls = "".join(f"  int part{number}(int);\n  n = part{number}(n);\n" for number in range(parts))
    (folder / "main.c").write_text(f"int main(void) {{\n  int n = 0;\n{calls}  return n != {parts};\n}}\n")
    for number in range(parts):
        _write_part(folder, number, "++n")


def _builds(folder: Path, culprit: dict[str, object], *how: str) -> int:
    command = sys.executable, "-m", "orchestrator"
    _call(folder, *command, "run", expected=1)
    _call(folder, *command, "bisect", "parts", *how)
    found = json.loads((folder / ".buildparity" / "bisect.json").read_text())
    if not culprit.items() <= found.items():
        sys.exit(f"expected {culprit}, and got {found}")
    return int(found["builds"])


def among_files(folder: Path, size: int) -> int:
    guilty = size * 2 // 3
    _write_project(folder, size)
    _write_part(folder, guilty, "assert(++n)")
    return _builds(folder, {"file": f"part{guilty:03}.c", "line": 4}, "--files")


def among_commits(folder: Path, size: int) -> int:
    guilty, commits = size * 2 // 3, []
    _write_project(folder, 5)
    _call(folder, *_GIT, "init")
    for number in range(size + 1):
        _write_part(folder, 1 + number % 4, f"n += {number + 1} - {number}")
        if number == guilty:
            _write_part(folder, 0, "assert(++n)")
        _call(folder, *_GIT, "add", "--all")
        _call(folder, *_GIT, "commit", "-m", f"Step {number}")
        commits.append(_call(folder, *_GIT, "rev-parse", "HEAD"))
    return _builds(folder, {"commit": commits[guilty]}, "--good", commits[0])


def main() -> None:
    for noun, measure in (("files", among_files), ("commits", among_commits)):
        for size in SIZES:
            with tempfile.TemporaryDirectory() as folder:
                print(f"{size} {noun}: {measure(Path(folder), size)} builds", flush=True)


if __name__ == "__main__":
    main()
