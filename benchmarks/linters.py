"""What the search for side effects finds, beside two linters."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import BUILDPARITY, timed
from tests.support.labelled_asserts import LABELLED, Line, labelled

CPPCHECK = ["cppcheck", "-q", "--enable=warning", "--library=posix", "--template={file}:{line}: [{id}]"]
WARNING = re.compile(r"^(.+?):(\d+):.*\[(?:bugprone-assert-side-effect|ass\w+(?:SideEffect|InAssert))", re.MULTILINE)


def _ours(source: Path, c: str, cxx: str) -> set[Line]:
    command = [*BUILDPARITY, "check", "--out", source / c]
    timed([command], source, {"CC": c, "CXX": cxx}, exits=(1,))
    findings = json.loads((source / c / "report.json").read_bytes())["findings"]
    return {(each["location"]["file"], each["location"]["line"]) for each in findings if each["kind"] == "side-effect"}


def _warnings(source: Path, commands: list[list[str]]) -> set[Line]:
    output = ""
    for command in commands:
        done = subprocess.run(command, cwd=source, capture_output=True, text=True, check=True)
        output += done.stdout + done.stderr
    return {(Path(file).name, int(line)) for file, line in WARNING.findall(output)}


def newest(program: str) -> str | None:
    return next(filter(shutil.which, [program, *(f"{program}-{major}" for major in range(30, 13, -1))]), None)


def version(program: str) -> str:
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout
    return re.findall(r"\d+\.\d+", said)[0]


def tidy_command(tidy: str, checks_calls: bool) -> list[str]:
    """The start of a command for clang-tidy, which passes over the macros of system headers by default."""
    options = {"bugprone-assert-side-effect.CheckFunctionCalls": str(checks_calls).lower()}
    config = json.dumps({"Checks": "-*,bugprone-assert-side-effect", "CheckOptions": options})
    return [tidy, f"--config={config}", "--system-headers"]


def _contenders(source: Path) -> Iterator[tuple[str, set[Line]]]:
    units = sorted(path.name for path in source.glob("*.c*"))
    yield f"buildparity with gcc {version('gcc')}", _ours(source, "gcc", "g++")
    if clang := newest("clang"):
        yield f"buildparity with clang {version(clang)}", _ours(source, clang, clang.replace("clang", "clang++"))
    if tidy := newest("clang-tidy"):
        for calls in (False, True):
            commands = [[*tidy_command(tidy, calls), unit, "--"] for unit in units]
            yield f"clang-tidy {version(tidy)}, CheckFunctionCalls {calls}", _warnings(source, commands)
    if shutil.which("cppcheck"):
        yield f"cppcheck {version('cppcheck')}", _warnings(source, [[*CPPCHECK, *units]])


def accuracy(scratch: Path) -> None:
    """Counts true and false reports on the model-labelled asserts. A tool that is not installed is left out."""
    source = Path(shutil.copytree(LABELLED, scratch / "source"))
    (source / "matrix.yaml").write_text("build_types: [RelWithAsserts]\n", encoding="utf-8")
    changes, harmless = labelled("changes"), labelled("harmless")
    print(f"  {len(changes)} asserts change state, and {len(harmless)} do not")
    for name, reported in _contenders(source):
        print(f"  {name:<46}{len(reported & changes):4} found{len(reported & harmless):4} false alarms", flush=True)
        if name.startswith("buildparity"):
            print(f"    missed: {sorted(changes - reported)}\n    false: {sorted(reported - changes)}")
