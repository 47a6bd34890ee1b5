import json
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

DEBUG = "build_types: [Debug]\nreruns: 0\n"
PROGRAM = "add_executable(t main.c value.c)\nadd_test(NAME t COMMAND t)\n"
MAIN = "#include <assert.h>\nint value(void);\nint main(void) { assert(value() == 1); return 0; }\n"


@pytest.fixture(autouse=True)
def without_ccache(project):
    """For files this small it only costs time."""
    project.env["CCACHE_DISABLE"] = "1"


def value(expression):
    return {"value.c": f"#include <stdlib.h>\nint value(void) {{ return {expression}; }}\n"}


def history(project, *expressions, cmake=PROGRAM):
    project.cmake(cmake, matrix=DEBUG).write({"main.c": MAIN})
    return [project.write(value(text)).commit(f"step {index}") for index, text in enumerate(expressions)]


def script(text):
    return {"t.sh": f"{text}\n"}


def script_history(project, *texts, cmake=""):
    """Where the compiler is beside the point, a project without one takes a fraction of the time."""
    project.cmake(f"add_test(NAME t COMMAND sh ${{CMAKE_SOURCE_DIR}}/t.sh)\n{cmake}", "NONE", DEBUG)
    return [project.write(script(text)).commit(f"step {index}") for index, text in enumerate(texts)]


def bisect(project, *args, code=0):
    run = project("bisect", *args)
    assert run.code == code, run
    return json.loads((project.out / "bisect.json").read_text()), run


def users_files(project):
    paths = (path for path in project.folder.rglob("*") if path.is_file() and project.out not in path.parents)
    return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def test_commits_that_do_not_build_or_fail_otherwise_are_skipped_and_the_checkout_stays(project):
    project.write({"idle.c": "int idle;\n"})
    commits = history(
        project, "1", "+1", "oops", "(abort(), 1)", "1 + 0", "2", "3", cmake=f"{PROGRAM}add_library(idle idle.c)\n"
    )
    finding = project("run").only()
    project.git("bisect", "start")
    project.write({"notes.txt": "staged\n"}).git("add", "notes.txt")
    before = users_files(project)
    found, run = bisect(project, finding["id"], "--good", commits[0])
    assert (found["commit"], found["subject"]) == (commits[5], "step 5")
    assert re.search(r"step [23]: skip, ", run.output)
    assert run.only()["introduced_by"] == commits[5]
    assert users_files(project) == before
    assert not list(project.out.glob("bisect/**/idle.c.o"))
    assert project("clean").code == 0
    assert not (project.out / "bisect").exists()


def test_skips_leave_a_range(project):
    commits = history(project, "1", "oops", "(abort(), 1)", "2")
    project("run")
    found, run = bisect(project, "t", "--good", commits[0], code=3)
    assert [each["commit"] for each in found["candidates"]] == commits[:0:-1]
    assert "commit" not in found
    assert "does not build" in run.output
    assert "fails in another way" in run.output


def test_a_flaky_commit_is_never_blamed(project):
    commits = script_history(project, "true", "rm turn 2>/dev/null || ! touch turn", "false")
    project("run")
    found, _ = bisect(project, "t", "--good", commits[0], code=3)
    assert [each["commit"] for each in found["candidates"]] == commits[:0:-1]
    assert "the test is flaky" in found["undecided"]


@pytest.mark.slow
def test_a_commit_that_only_starts_to_use_a_helper_is_not_blamed(project):
    project.write({"helper.c": "int main(void) { return 0; }\n"})
    commits = history(project, "1", '!system("./helper")', cmake=f"{PROGRAM}add_executable(helper helper.c)\n")
    culprit = project.write({"helper.c": "int main(void) { return 1; }\n"}).commit()
    project("run")
    assert bisect(project, "t", "--good", commits[0])[0]["commit"] == culprit


def test_both_ends_are_checked_and_bad_input_is_named(project):
    commits = script_history(project, "false", "! true", "true")
    assert "Bisecting starts from the report" in project("bisect", "t", "--files").output
    project.write(script("exit 1"))("run")
    _, run = bisect(project, "t", "--good", "HEAD~1", code=3)
    assert "not committed: t.sh" in run.output
    _, run = bisect(project, "t", "--good", commits[0], "--bad", commits[1], code=3)
    assert "already there" in run.output
    for args, words in (
        (["tt", "--files"], "Did you mean 't'"),
        (["t", "--good", "v9"], "not a commit"),
        (["t"], "Say what to look for"),
    ):
        run = project("bisect", *args)
        assert (run.code, words in run.output) == (2, True), run


@pytest.mark.parametrize(
    ("kind", "change"),
    [
        ("compile", value("missing")),
        ("link", value("({ extern int missing; missing; })")),
        ("layout", {"box.h": "struct box {\n#ifndef NDEBUG\n  int owner;\n#endif\n  int size;\n};\n"}),
    ],
)
def test_findings_that_come_from_no_test(project, kind, change):
    project.cmake(PROGRAM, matrix=DEBUG)
    project.write({"box.h": "struct box { int size; };\n", "main.c": f'#include "box.h"\n{MAIN}'} | value("1"))
    good = project.commit()
    culprit = project.write(change).commit()
    project.write({name: f"/* moves the lines */\n{text}" for name, text in change.items()}).commit()
    found, _ = bisect(project, project("run").only(kind)["id"], "--good", good)
    assert found["commit"] == culprit


@pytest.mark.slow
def test_a_submodule_needs_no_remote_and_new_sources_are_globbed(project, tmp_path):
    library = type(project)(tmp_path / "library")
    versions = [library.write(value(text)).commit() for text in ("1", "2")]
    project.cmake("file(GLOB all *.c lib/*.c)\nadd_executable(t ${all})\nadd_test(NAME t COMMAND t)\n", matrix=DEBUG)
    good = project.write({"main.c": MAIN} | value("1")).commit()
    project.git("rm", "-q", "value.c")
    project.git("submodule", "add", "-q", str(library.folder), "lib")
    commits = []
    for version in versions:
        project.git("-C", "lib", "checkout", "-q", version)
        commits.append(project.commit())
    library.folder.rename(tmp_path / "unreachable")
    project("run")
    before = users_files(project)
    found, _ = bisect(project, "t", "--good", good)
    assert found["commit"] == commits[1]
    assert users_files(project) == before


def test_the_nightly_records_the_commit_of_each_new_error(project, tmp_path):
    past = ["--history", str(tmp_path / "history")]
    script_history(project, "true")
    project("run", *past)
    commits = script_history(project, ":", "false", "! true")
    project("run", *past)
    found, run = bisect(project, "--new", *past, "--minutes", "5")
    assert [answer["commit"] for answer in found["answers"]] == [commits[1]]
    assert run.only()["introduced_by"] == commits[1]
    assert commits[1] in (project.out / "report.md").read_text()
    project.commit()
    assert project("run", *past).only()["introduced_by"] == commits[1]


def test_the_time_budget_and_an_interrupt_stop_a_running_build(project, tmp_path):
    past = ["--history", str(tmp_path / "history")]
    slow = "add_custom_target(slow ALL COMMAND sh ${CMAKE_SOURCE_DIR}/wait.sh)\n"
    project.write({"wait.sh": 'if [ -n "$PID_FILE" ]; then echo $$ > "$PID_FILE"; exec sleep 1000; fi\n'})
    script_history(project, "true", cmake=slow)
    project("run", *past)
    project.write(script("false")).commit()
    project("run", *past)
    before, pid_file = users_files(project), tmp_path / "pid"
    project.env["PID_FILE"] = str(pid_file)

    found, _ = bisect(project, "--new", *past, "--minutes", "0.02")
    assert "time budget" in found["answers"][0]["undecided"]

    pid_file.unlink(missing_ok=True)
    argv = [sys.executable, "-m", "orchestrator", "bisect", "t", *past]
    with subprocess.Popen(argv, cwd=project.folder, env=project.env) as command:
        while command.poll() is None and not (pid_file.exists() and pid_file.read_text()):
            time.sleep(0.05)
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130
    assert not is_running(int(pid_file.read_text()))
    assert users_files(project) == before


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_symbol_that_only_a_shared_library_leaves_undefined_is_followed(project):
    project.cmake("add_library(price SHARED price.c)\n", matrix=f"{DEBUG}tests: []\n")
    source = "%s int tax(int n) { return n / 5; }\nint price(int n) { return tax(n); }\n"
    commits = [project.write({"price.c": source % words}).commit() for words in ("static", "", "inline", "inline ")]
    found, _ = bisect(project, project("run").only("link")["id"], "--good", commits[0])
    assert found["commit"] == commits[2]
