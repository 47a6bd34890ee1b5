"""Reuse against new: after each random edit, a reused tree must give the findings that a new checkout gives."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.launching import launch
from benchmarks.timing import ENV

CMAKE = """\
cmake_minimum_required(VERSION 3.20)
project(edits C)
enable_testing()
include(options.cmake)
file(COPY copied data DESTINATION .)
file(STRINGS version.h version REGEX "define VERSION")
string(REGEX MATCH "[0-9]" version "${version}")
execute_process(COMMAND sh probe.sh WORKING_DIRECTORY ${CMAKE_SOURCE_DIR} OUTPUT_VARIABLE probed)
configure_file(config.h.in config.h)
add_custom_command(OUTPUT table.h COMMAND sh ${CMAKE_SOURCE_DIR}/table.sh ${CMAKE_SOURCE_DIR} > table.h)
file(GLOB more more/*.c)
add_executable(t main.c lib.c table.h ${more})
add_custom_command(TARGET t POST_BUILD COMMAND cp t t-copy)
target_include_directories(t PRIVATE first second ${CMAKE_BINARY_DIR})
target_compile_definitions(t PRIVATE OPTION=${OPTION} READ_VERSION=${version} PROBED=${probed})
foreach(name lib plain inner hidden copied version probed config table option data direct write leftover)
  add_test(NAME ${name} COMMAND t ${name} ${CMAKE_SOURCE_DIR}/direct.txt)
endforeach()
set_tests_properties(leftover PROPERTIES DEPENDS write)
add_test(NAME copy COMMAND ${CMAKE_BINARY_DIR}/t-copy plain)
file(GLOB inputs inputs/*)
foreach(input ${inputs})
  get_filename_component(name ${input} NAME_WE)
  add_test(NAME input-${name} COMMAND t direct ${input})
endforeach()
"""
MAIN = """\
#include <stdio.h>
#include <string.h>
#include "plain.h"
#include "hidden.h"
#include "copied/copied.h"
#include "version.h"
#include "probed.h"
#include "row.h"
#include "config.h"
#include "table.h"
int lib(void);
static int first(const char *name) { FILE *file = fopen(name, "r"); return file ? fgetc(file) - '0' : 0; }
#define CASE(name, value) if (!strcmp(argv[1], name)) return (value) != 1;
int main(int argc, char **argv) {
  CASE("lib", lib()) CASE("plain", PLAIN) CASE("inner", INNER) CASE("hidden", HIDDEN) CASE("copied", COPIED)
  CASE("version", READ_VERSION) CASE("probed", PROBED) CASE("config", CONFIG) CASE("table", TABLE)
  CASE("option", OPTION) CASE("data", first("data/value.txt")) CASE("direct", first(argv[argc - 1]))
  CASE("write", PLAIN != 1 || fputs("1", fopen("left.txt", "w")) >= 0) CASE("leftover", first("left.txt"))
  return 0;
}
"""
FIXED = {
    "matrix.yaml": "build_types: [Debug]\nreruns: 0\n",
    "CMakeLists.txt": CMAKE,
    "main.c": MAIN,
    "probe.sh": "cat probed.* | tr -cd 0-9\n",
    "table.sh": 'echo "#define TABLE $(cat "$1"/row.* | tr -cd 0-9)"\n',
}
# Each file reaches one test, in a way of its own. A test passes while its file holds 1.
EDITED = {
    "lib.c": "int lib(void) { return %s; }\n",
    "plain.h": '#include "inner.tpp"\n#define PLAIN %s\n',
    "inner.tpp": "#define INNER %s\n",
    "second/hidden.h": "#define HIDDEN %s\n",
    "copied/copied.h": "#define COPIED %s\n",
    "version.h": "#define VERSION %s\n",
    "probed.h": "enum { probed = %s };\n",
    "row.h": "enum { row = %s };\n",
    "config.h.in": "#define CONFIG %s\n",
    "options.cmake": 'set(OPTION %s CACHE STRING "")\n',
    "data/value.txt": "%s\n",
    "direct.txt": "%s\n",
}
OPTIONAL = {
    "first/hidden.h": "#define HIDDEN %s\n",
    "inputs/new.json": "%s\n",
    "more/extra.c": "#error %s\n",
}


class Tally(NamedTuple):
    """How many edits were tried, how many kept the tree, and where it differed from a new one."""

    edits: int
    reused: int
    mismatches: list[str]


def _git(folder: Path, *args: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.org"]
    subprocess.run(["git", *identity, *args], cwd=folder, check=True, capture_output=True)


def _write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _flipped(path: Path, template: str) -> str:
    return template % ("2" if path.read_text(encoding="utf-8") == template % "1" else "1")


def _edit(folder: Path, chance: random.Random, branches: list[str]) -> str:
    """Makes one change, and says which."""
    kind = chance.choice(["edit", "edit", "backdate", "keep the time", "touch", "break", "add or remove", "switch"])
    if kind == "switch":
        _git(folder, "checkout", "-qb", f"left-{len(branches)}")
        _git(folder, "add", "-A")
        _git(folder, "commit", "-qm", "work", "--allow-empty")
        _git(folder, "checkout", "-q", target := chance.choice(branches))
        branches.append(f"left-{len(branches)}")
        return f"switch to {target}"
    if kind == "add or remove":
        name = chance.choice(list(OPTIONAL))
        if (folder / name).exists():
            (folder / name).unlink()
        else:
            _write(folder / name, OPTIONAL[name] % "2")
        return f"{kind} {name}"
    if kind == "break":
        is_broken = "oops" in (folder / "lib.c").read_text(encoding="utf-8")
        _write(folder / "lib.c", EDITED["lib.c"] % ("1" if is_broken else "oops"))
        return "break or mend lib.c"
    name = chance.choice([*EDITED, "plain.h", "inner.tpp", "lib.c"])
    path = folder / name
    before = path.stat().st_mtime_ns
    if kind == "touch":
        path.touch()
    else:
        _write(path, _flipped(path, EDITED[name]))
    if kind == "backdate":
        os.utime(path, (1e9, 1e9))
    if kind == "keep the time":
        os.utime(path, ns=(before, before))
    return f"{kind} {name}"


def _outcome(folder: Path, env: dict[str, str]) -> object:
    done = launch(["run"], folder, env)
    if done.returncode not in (0, 1):
        sys.exit(f"exit {done.returncode} in {folder}:\n{done.stdout}{done.stderr}")
    report = json.loads((folder / ".buildparity/report.json").read_bytes())
    findings = [(finding["id"], finding["tests"]) for finding in report["findings"]]
    return done.returncode, findings, report["cells"][0]["tests"], report["gaps"]


def _outcome_when_new(folder: Path, env: dict[str, str]) -> object:
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, Path(scratch, "copy"), ignore=shutil.ignore_patterns(".buildparity"))
        return _outcome(copy, env | {"CCACHE_DISABLE": "1", "BUILDPARITY_SHARE_CHECKS": "off"})


def compare(folder: Path, seed: int, edits: int, env: dict[str, str]) -> Tally:
    for name, text in (FIXED | {name: text % "1" for name, text in EDITED.items()}).items():
        _write(folder / name, text)
    for command in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "start"]):
        _git(folder, *command)
    _outcome(folder, env)
    chance, branches, reused, mismatches = random.Random(seed), ["main"], 0, []
    log = folder / ".buildparity/cells/Debug/logs/configure.log"
    for number in range(edits):
        what, configured = _edit(folder, chance, branches), log.stat().st_mtime_ns
        old, new = _outcome(folder, env), _outcome_when_new(folder, env)
        reused += log.stat().st_mtime_ns == configured
        if old != new:
            mismatches.append(f"seed {seed}, edit {number} ({what}): {old} in the old tree, {new} in a new one")
    return Tally(edits, reused, mismatches)


def main() -> None:
    tallies = []
    for seed in range(4):
        with tempfile.TemporaryDirectory() as scratch:
            tallies.append(compare(Path(scratch), seed, 40, ENV))
    mismatches = [line for tally in tallies for line in tally.mismatches]
    edits, reused = sum(tally.edits for tally in tallies), sum(tally.reused for tally in tallies)
    print(*mismatches, f"  {edits} edits, {reused} in a reused tree, {len(mismatches)} mismatches", sep="\n")
    if mismatches:
        sys.exit(1)
