"""What the search for side effects finds, beside two linters."""

import json
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import BUILDPARITY, timed
from tests.support.labelled_asserts import LABELLED, Line, labelled

_WARNING = re.compile(
    r"^(?:.*/)?([\w.]+):(\d+):.*\[(?:bugprone-assert-side-effect|ass\w+(?:SideEffect|InAssert))", re.MULTILINE
)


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
    return {(file, int(line)) for file, line in _WARNING.findall(output)}


def _newest(program: str) -> str | None:
    return next(filter(shutil.which, [program, *(f"{program}-{major}" for major in range(30, 13, -1))]), None)


def _version(program: str) -> str:
    said = subprocess.run([program, "--version"], capture_output=True, text=True, check=True).stdout
    return re.findall(r"\d+\.\d+", said)[0]


def _contenders(source: Path) -> Iterator[tuple[str, set[Line]]]:
    units = sorted(path.name for path in source.glob("*.c*"))
    yield f"buildparity with gcc {_version('gcc')}", _ours(source, "gcc", "g++")
    if clang := _newest("clang"):
        yield f"buildparity with clang {_version(clang)}", _ours(source, clang, clang.replace("clang", "clang++"))
    if tidy := _newest("clang-tidy"):
        # It passes over the macros of system headers unless it is told otherwise.
        for calls in ("false", "true"):
            options = {"bugprone-assert-side-effect.CheckFunctionCalls": calls}
            config = json.dumps({"Checks": "-*,bugprone-assert-side-effect", "CheckOptions": options})
            commands = [[tidy, f"--config={config}", "--system-headers", unit, "--"] for unit in units]
            yield f"clang-tidy {_version(tidy)}, CheckFunctionCalls {calls}", _warnings(source, commands)
    if shutil.which("cppcheck"):
        command = ["cppcheck", "-q", "--enable=warning", "--library=posix", "--template={file}:{line}: [{id}]", *units]
        yield f"cppcheck {_version('cppcheck')}", _warnings(source, [command])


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
