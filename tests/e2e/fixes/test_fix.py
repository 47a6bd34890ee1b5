import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

DATA = Path(__file__).parents[2] / "data/fixes"
SKIPPED = {
    7: "part of an expression",
    8: "part of an expression",
    10: "drops the code around the assert",
    12: "in the macro's definition",
    13: "does not always evaluate",
    14: "more than once",
    15: "does not compile in Release",
    24: "part of an expression",
    25: "relies on that of the assert in line 24",
}
LOST = """\
#include <assert.h>
int count;
int put(int n) { count += n; return 0; }
int main(void) {
  assert(put(2) == 0);
  return count != 2;
}
"""
MENDED = LOST.replace("  assert(put(2) == 0);", "  int put_ok = put(2) == 0;\n  (void)put_ok;\n  assert(put_ok);")
BUILD_ONLY = "build_types: [Release, Debug]\ntests: []\n"


def apply_patch(project, *args, folder="."):
    """Gives git all that `fix` prints, byte for byte."""
    done = subprocess.run(
        ["buildparity", "fix", *args], cwd=project.folder / folder, env=project.env, capture_output=True
    )
    subprocess.run(["git", "apply"], cwd=project.folder / folder, input=done.stdout, check=True)
    return done


@pytest.mark.parametrize(
    "compiler", ["gcc", pytest.param("clang-16", marks=[pytest.mark.slow, pytest.mark.needs("clang-16")])]
)
@pytest.mark.slow
def test_mended_code_does_the_same_on_both_sides(project, compiler):
    shutil.copytree(DATA / "before", project.folder, dirs_exist_ok=True)
    project.env |= {"CC": compiler, "CXX": {"gcc": "g++", "clang-16": "clang++-16"}[compiler]}
    assert "This prints a patch that mends" in project("run").output

    project.may_write = ["*.c", "*.cpp", "*.h"]
    fixed = project("fix", "--apply")
    assert fixed.code == 0, fixed
    for expected in (DATA / "after").iterdir():
        assert (project.folder / expected.name).read_text() == expected.read_text()
    reasons = {int(line.split(":")[1]): line for line in fixed.output.splitlines() if "no fix for" in line}
    assert reasons.keys() == SKIPPED.keys()
    assert [line for line, why in SKIPPED.items() if why not in reasons[line]] == []

    if compiler != "gcc":  # the text is the same, so one run of it will do
        return
    project.may_write = []
    again = project("run")
    assert {(each["kind"], *each["location"].values()) for each in again.findings()} == {
        ("side-effect", "skipped.c", line + (line > 16) * 2 + (line > 24)) for line in SKIPPED
    }
    assert again.tests("Release") == again.tests("Debug") == {"prog": "passed"}


def test_files_keep_their_bytes_and_those_that_are_not_ours_to_change_are_left(project, tmp_path):
    def saved(text, name, encoding="utf-8", newline="\n"):
        return text.replace("main", name).replace("put(2)", "put(/* é */ 2)").replace("\n", newline).encode(encoding)

    styles = {
        "windows.c": ("utf-8-sig", "\r\n"),
        "latin.c": ("latin-1", "\n"),
        "odd näme.c": ("utf-8", "\n"),
        "real/linked.c": ("utf-8", "\n"),
        "edited.c": ("utf-8", "\n"),
    }
    (project.folder / "real").mkdir()
    for name, style in styles.items():
        (project.folder / name).write_bytes(saved(LOST.rstrip(), "start", *style))
    (project.folder / "latin.c").chmod(0o751)
    (project.folder / "link.c").symlink_to("real/linked.c")
    (tmp_path / "outside.c").write_text(LOST)
    (project.folder / "away.c").symlink_to(tmp_path / "outside.c")
    body = "configure_file(away.c made.c COPYONLY)\n"
    body += 'add_library(tiny OBJECT windows.c latin.c "odd näme.c" link.c edited.c away.c made.c)\n'
    project.cmake(body, matrix="build_types: [Debug]\n").commit()
    ids = {each["location"]["file"]: each["id"] for each in project("check").findings("side-effect")}
    (project.folder / "edited.c").write_text(f"/* new */\n{LOST}")

    assert apply_patch(project, ids["windows.c"], ids["odd näme.c"]).returncode == 0
    assert project.git("diff", "--name-only", "-z").split("\0") == ["edited.c", "odd näme.c", "windows.c", ""]
    project.may_write = ["latin.c", "real/linked.c"]
    fixed = project("fix", "--apply")
    assert fixed.code == 2, fixed
    for said in ("edited.c has changed since the report", "lies outside the project", "the build generates the file"):
        assert said in fixed.output
    for name in styles.keys() - {"edited.c"}:
        assert (project.folder / name).read_bytes() == saved(MENDED.rstrip(), "start", *styles[name]), name
    assert (project.folder / "latin.c").stat().st_mode & 0o777 == 0o751
    assert (project.folder / "link.c").is_symlink()
    assert (tmp_path / "outside.c").read_text() == LOST
    assert project("fix", "0badf00d").code == 2


def test_make_in_a_folder_of_a_checkout_with_its_trees_and_its_report_gone(project):
    matrix = f"builder: {{build: make}}\n{BUILD_ONLY}"
    project.write({"sub/prog.c": LOST, "sub/Makefile": "prog: prog.c\n", "sub/matrix.yaml": matrix}).commit()
    assert project("fix", "--matrix", "sub/matrix.yaml").code == 2
    assert project("run", "--matrix", "sub/matrix.yaml").code == 1
    assert project("clean", "--matrix", "sub/matrix.yaml").code == 0
    (project.folder / "sub/.buildparity/report.json").rename(project.folder / "baseline.json")
    apply_patch(project, folder="sub")
    assert (project.folder / "sub/prog.c").read_text() == MENDED


@pytest.mark.needs("cmake", "ninja")
def test_a_tree_of_the_users_and_more_files_than_a_run_tries(project):
    project.write({"prog.c": LOST}).cmake("add_executable(prog prog.c)\n")
    assert project.call("cmake", "-G", "Ninja", "-B", "build", "-DCMAKE_BUILD_TYPE=Release").code == 0
    assert project.call("ninja", "-C", "build").code == 0
    report = project("check", "--build-dir", "build").report
    (fix,) = [each["fix"] for each in report["findings"] if each["fix"]]
    assert fix["edits"]

    fix |= {"edits": [], "preview": ""}  # as past the limit
    (project.out / "report.json").write_text(json.dumps(report))
    (project.out / "report.sarif").unlink()
    project.may_write = ["prog.c"]
    assert project("fix", "--apply").code == 0
    assert (project.folder / "prog.c").read_text() == MENDED
    assert "put_ok" in (project.out / "report.sarif").read_text()


def test_nothing_is_offered_if_the_compiler_does_not_read_the_edited_text(project):
    deaf = '#!/bin/sh\nunset LD_PRELOAD\nexec gcc "$@"\n'
    project.write({"prog.c": LOST, "deaf": deaf}).cmake("add_executable(prog prog.c)\n", matrix=BUILD_ONLY)
    fix = project("check", env={"CC": os.fspath(project.folder / "deaf")}).only("side-effect")["fix"]
    assert not fix["edits"]
    assert "could not be made to read the edited file" in fix["skipped"]


@pytest.mark.slow
@pytest.mark.needs("meson")
def test_meson_with_one_cell(project):
    build = "project('tiny', 'c')\nexecutable('prog', 'prog.c')\n"
    project.write({"prog.c": LOST, "meson.build": build, "matrix.yaml": "build_types: [Release]\ntests: []\n"})
    assert project("run").only("side-effect")["fix"]["edits"]
    apply_patch(project)
    assert (project.folder / "prog.c").read_text() == MENDED
