"""Interrupts, hostile tests, odd machines. None may cost finished work or give a false verdict."""

import os
import pty
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import pytest

PASS = "int main(void) { return 0; }\n"
OVERDRAW = '#include <assert.h>\n#include <locale.h>\nint main(void) {\n  setlocale(LC_ALL, "");\n  assert(0);\n}\n'
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
# Stalls in the phase that the file `stall` names, deaf to polite signals, with a daemon beside it.
STALL = """
    #!/bin/sh
    here=$(dirname "$0")
    if [ "$(cat "$here/../stall")" = "$1 $2" ]; then
      trap '' INT TERM
      if [ "$1" = test ]; then (setsid sleep 600 >&- 2>&- & echo $! >> "$here/../pids"); fi
      echo $$ >> "$here/../pids"
      touch "$here/../stalled"
      exec sleep 600
    fi
"""
PHASES = """
    set(stall ${CMAKE_SOURCE_DIR}/stall.sh)
    execute_process(COMMAND ${stall} configure ${CMAKE_BUILD_TYPE})
    add_custom_target(slow ALL COMMAND ${stall} build ${CMAKE_BUILD_TYPE})
    add_test(NAME slow COMMAND ${stall} test ${CMAKE_BUILD_TYPE})
"""
root_only = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def start(project, *args):
    argv = [sys.executable, "-m", "orchestrator", *args]
    return subprocess.Popen(
        argv, cwd=project.folder, env=project.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )


def stalled(project, phase):
    project.write({"a.c": PASS, "stall.sh": STALL, "../stall": f"{phase} Debug"}).cmake(ONE_TEST + PHASES)
    assert project("run", "--cell", "Release").code == 0
    child = start(project, "run", "--cell", "Debug")
    wait_for_stall(project, child)
    return child


def wait_for_stall(project, child):
    while not (project.folder.parent / "stalled").exists():
        assert child.poll() is None
        time.sleep(0.05)


def alive(project):
    pids = map(int, (project.folder.parent / "pids").read_text().split())
    return [pid for pid in pids if psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE]


@pytest.mark.parametrize("phase", ["configure", "build", "test"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda number: number.name)
def test_an_interrupted_run_loses_nothing_and_leaves_nothing(project, phase, number):
    child = stalled(project, phase)
    child.send_signal(number)
    child.communicate(timeout=60)
    if number != signal.SIGKILL:
        assert (child.returncode, alive(project)) == (130, [])
    assert [cell["status"] for cell in project("report").report["cells"]] == ["passed", "missing"]
    assert project.write({"../stall": ""})("run", "--cell", "Debug").code == 0
    assert alive(project) == []


def test_sigterm_to_parallel_nox_leaves_nothing(project):
    noxfile = "from orchestrator.sessions import register\nregister()"
    project.write({"stall.sh": STALL, "../stall": "test Debug", "noxfile.py": noxfile}).cmake(PHASES)
    child = subprocess.Popen(["nox", "-j", "2"], cwd=project.folder, env=project.env, stderr=subprocess.DEVNULL)
    wait_for_stall(project, child)
    child.terminate()
    assert child.wait(60) == 130
    assert psutil.wait_procs(list(map(psutil.Process, alive(project))), timeout=30)[1] == []


def test_a_second_run_says_whom_it_waits_for(project):
    first = stalled(project, "build")
    second = start(project, "run", "--cell", "Debug")
    assert second.stderr.readline() == f"Debug: waiting for process {first.pid}\n"
    project.write({"../stall": ""})
    first.terminate()
    assert [child.communicate(timeout=120) and child.returncode for child in (first, second)] == [130, 0]


def test_tests_that_fork_daemons_or_read_standard_input(project):
    daemon = '#!/bin/sh\nsetsid sleep 600 >/dev/null 2>&1 &\necho $! >> "$(dirname "$0")/../pids"\n'
    suites = "[{runner: ctest}, {runner: command, args: [./daemon.sh]}, {runner: command, args: [cat]}]"
    project.write({"daemon.sh": daemon}).cmake(
        "add_test(NAME daemon COMMAND ${CMAKE_SOURCE_DIR}/daemon.sh)\nadd_test(NAME reads COMMAND cat)",
        matrix=f"build_types: [Debug]\ntests: {suites}\ntimeouts: {{test: 5}}\n",
    )
    run = project("run")
    assert (list(run.tests("Debug").values()), alive(project)) == (["passed"] * 4, [])


@pytest.mark.slow
def test_an_endless_flood_is_stopped_and_a_script_that_cannot_start_fails(project):
    suites = "[{runner: command, args: ['yes']}, {runner: command, args: [./no-shebang]}]"
    project.write({"no-shebang": "true"}).cmake("", matrix=f"build_types: [Debug]\nreruns: 0\ntests: {suites}\n")
    (project.folder / "no-shebang").chmod(0o755)
    run = project("run")
    assert run.tests("Debug") == {"yes": "timeout", "./no-shebang": "failed"}
    assert "more than the limit" in run.only("timeout")["output"]


@pytest.mark.parametrize(("always", "code"), [(False, 0), (True, 3)])
def test_a_killed_compiler_is_no_finding(project, always, code):
    launcher = f'#!/bin/sh\ncase "$*" in *a.c) mkdir {"-p" * always} once 2>&- && kill -9 $$; esac\nexec "$@"\n'
    project.write({"a.c": PASS, "oom.sh": launcher})
    run = project.cmake("set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_SOURCE_DIR}/oom.sh)\n" + ONE_TEST)("run")
    assert (run.code, run.findings(), "memory" in run.output) == (code, [], always)


@root_only
@pytest.mark.needs("unshare")
@pytest.mark.parametrize("size", ["60k", "2m"])
@pytest.mark.slow
def test_a_full_disk_gives_no_verdict_and_the_next_run_is_right(project, size):
    project.write({"a.c": "char big[4 << 20] = {1};\n" + PASS}).cmake(ONE_TEST)
    project.out.mkdir()
    if project.call("unshare", "-m", "mount", "-t", "tmpfs", "none", ".buildparity").code:
        pytest.skip("needs to mount a small file system")
    script = (
        f"mount -t tmpfs -o size={size} none .buildparity; buildparity run; echo first=$?;"
        "mount -o remount,size=100m .buildparity; buildparity report; echo report=$?; buildparity run; echo second=$?"
    )
    run = project.call("unshare", "-m", "sh", "-c", script)
    assert [line for line in run.output.split("\n") if line[:-1].endswith("=")] == [
        "first=3",
        "report=3",
        "second=0",
    ], run


def test_odd_paths_symlinks_and_a_translated_locale(project, tmp_path):
    project.folder = project.folder.rename(tmp_path / "it's a prøject (1)")
    project.write({"sub dir/ä b.c": OVERDRAW}).cmake('add_executable(a "sub dir/ä b.c")\nadd_test(NAME ä COMMAND a)')
    (tmp_path / "link").symlink_to(project.folder)
    project.folder, project.out = tmp_path, tmp_path / "link/.buildparity"
    german = {"LC_ALL": "C.UTF-8", "LANGUAGE": "de"}
    finding = project("run", "--matrix", "link/matrix.yaml", env=german).only()
    assert (finding["location"], finding["title"]) == ({"file": "sub dir/ä b.c", "line": 5}, "Assertion `0' fails")
    assert (
        project.call("sh", "-c", finding["reproduce"], env={"PYTHONIOENCODING": "ascii"}).only()["id"] == finding["id"]
    )
    assert project("check", "--matrix", "link/matrix.yaml").code == 0


def test_a_dollar_sign_in_the_path_and_a_cell_id_too_long_for_a_file_name(project, tmp_path):
    project.folder = project.folder.rename(tmp_path / "a$b")
    project.out = project.folder / ".buildparity"
    axes = ", ".join(f"{letter * 60}: {{{letter * 60}: {{}}}}" for letter in "xyz")
    project.write({"a.c": OVERDRAW}).cmake(ONE_TEST, matrix=f"build_types: [Debug]\naxes: {{{axes}}}")
    run = project("run")
    assert (run.only()["location"], run.report["gaps"]) == ({"file": "a.c", "line": 5}, [])
    assert len(project("report").only()["failing"][0]) > 255
    assert "Removed 1" in project("clean").output


def test_a_folder_whose_name_is_not_utf8_is_refused(project, tmp_path):
    project.folder = project.cmake("").folder.rename(tmp_path / os.fsdecode(b"caf\xe9"))
    run = project("run")
    assert (run.code, "not UTF-8" in run.output) == (2, True)


@pytest.mark.parametrize("module", ["click", "pydantic"])
def test_an_interrupt_during_start_up_prints_no_traceback(project, module):
    project.cmake("").write({f"first/{module}.py": "import os, time\nos.kill(os.getpid(), 2)\ntime.sleep(60)"})
    run = project.call("buildparity", "run", env={"PYTHONPATH": "first", "PYTHONDONTWRITEBYTECODE": "1"})
    assert (run.code, "Traceback" in run.output) == (130, False)


@root_only
@pytest.mark.needs("setpriv")
def test_a_read_only_source_tree_and_a_user_who_is_not_root(project):
    del project.env["BUILDPARITY_CACHE_DIR"]  # which is root's
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        project.write({"a.c": OVERDRAW}).cmake(ONE_TEST).commit()
        project.folder, project.out = Path(shutil.copytree(project.folder, f"{name}/source")), Path(name, "out")
        # It may read anything, as Python may be installed in root's home, but it writes only as `nobody`.
        reader = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
        # Without this, access() ignores the capability, and finds no program in a folder that only root may enter.
        reader.append("--securebits=+no_setuid_fixup")
        nobody = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", *reader]
        if project.call(*nobody, "true").code:
            pytest.skip("needs to change user")
        command = [*nobody, sys.executable, "-m", "orchestrator", "run"]
        assert project.call(*command, "--out", project.out, env={"HOME": name}).only()["kind"] == "assertion"
        refused = project.call(*command)
        assert (refused.code, "Permission denied" in refused.output) == (2, True)


def test_clean_and_fresh_remove_only_what_buildparity_made(project):
    precious = {"cells/Release/build/mine.txt": "x", "cells/Debug/notes/mine.txt": "x", "cache/mine/a.txt": "x"}
    project.write({"a.c": PASS, "history/old.json": "{}"} | precious).cmake(ONE_TEST)
    refused = project("run", "--out", ".", "--fresh", "--cell", "Release")
    assert (refused.code, "not made by buildparity" in refused.output) == (2, True)
    assert project("run", "--out", ".", "--fresh", "--cell", "Debug").code == 0
    assert "Removed 1 build tree" in project("clean", "--out", ".", "--cache").output
    assert all((project.folder / name).exists() for name in [*precious, "history/old.json", "cells/Debug/result.json"])
    assert not (project.folder / "cells/Debug/build").exists()
    assert not (project.folder / ".gitignore").exists()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_live_progress_on_a_terminal(project, no_color):
    project.write({"a.c": PASS}).cmake(ONE_TEST + "add_test(NAME slow COMMAND sleep 1)", matrix="build_types: [Debug]")
    ours, theirs = pty.openpty()
    env = project.env | {"TERM": "xterm", "NO_COLOR": no_color}
    child = subprocess.Popen(["buildparity", "run"], cwd=project.folder, env=env, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError, match="Input/output"):
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert (child.wait(), b"  testing  " in shown, b"\x1b[32m" in shown) == (0, True, not no_color)
