"""A reused tree keeps what its audits found, and must drop it after any change that they could see."""

import sys
from pathlib import Path

import pytest

PURE = "static inline int next(int *n) { return *n + 1; }\n"
COUNTS = "static inline int next(int *n) { return ++*n; }\n"
MAIN = """
    #include <assert.h>
    #ifndef NDEBUG
    #include <checks.h>
    #endif
    int calls;
    int main(void) { assert(next(&calls)); return calls; }
"""


@pytest.fixture
def release(project):
    """One cell, whose build never reads checks.h."""
    body = """
        add_executable(main main.c)
        target_include_directories(main PRIVATE . ../outside)
    """
    (project.folder.parent / "outside").mkdir()
    return project.cmake(body, matrix="build_types: [Release]\ntests: []\n").write({"main.c": MAIN})


def kept_files(project):
    files = project.out.glob("cells/Release/build/.buildparity-tree/kept-*.json")
    return {file: file.stat().st_mtime_ns for file in files}


def test_facts_stand_while_nothing_changes_and_are_made_again_if_damaged(release):
    release.write({"checks.h": COUNTS})
    first = release("run")
    kept = kept_files(release)
    assert {"kept-audit-asserts.json", "kept-audit-side-effect.json"} <= {file.name for file in kept}
    again = release("run")
    assert kept_files(release) == kept
    for file in kept:
        file.write_bytes(file.read_bytes()[:-9])
    for run in (again, release("run")):
        assert run.only("side-effect")["id"] == first.only("side-effect")["id"]
        assert run.report["asserts"] == first.report["asserts"]


def test_an_edit_that_the_build_does_not_read_is_seen(release):
    release.write({"checks.h": PURE, "windows.c": "int unused;\n"})
    assert not release("run").findings("side-effect")
    release.write({"checks.h": COUNTS, "windows.c": "void f(int n) { assert(n); }\n"})
    run = release("run")
    assert run.only("side-effect")["location"] == {"file": "main.c", "line": 6}
    assert [row["file"] for row in run.report["asserts"]] == ["main.c", "windows.c"]


def test_a_header_that_was_missing_is_looked_for_again(release):
    assert "side-effect" in [gap["check"] for gap in release("run").report["gaps"]]
    release.write({"../outside/checks.h": PURE})
    assert "side-effect" not in [gap["check"] for gap in release("run").report["gaps"]]


def test_a_macro_that_the_matrix_names_later_joins_the_list(release):
    macro = "#include <stdlib.h>\n#define MUST(c) do { if (!(c)) abort(); } while (0)\n"
    release.write({"must.h": macro, "main.c": '#include "must.h"\nint main(int n, char **v) { MUST(n); return 0; }\n'})
    assert release("run").report["asserts"] == []
    audits = "audits: {macros: [{name: MUST, header: must.h}]}\n"
    release.write({"matrix.yaml": f"build_types: [Release]\ntests: []\n{audits}"})
    assert [row["expression"] for row in release("run").report["asserts"]] == ["n"]


FOLLOWS_NDEBUG = "struct box {\n  int size;\n#ifndef NDEBUG\n  int checked;\n#endif\n};\n"


def with_public_header(project, path):
    matrix = f"build_types: [Release]\ntests: []\naudits: {{public_headers: [{path}]}}\n"
    return project.write({"matrix.yaml": matrix, "checks.h": PURE})


def test_layouts_stand_until_a_header_that_a_public_one_missed_is_installed(release):
    with_public_header(release, "box.h").write({"box.h": f"#include <platform.h>\n{FOLLOWS_NDEBUG}"})
    first = release("run")
    kept = kept_files(release)
    assert "kept-audit-layout.json" in {file.name for file in kept}
    for run in (first, release("run")):
        assert "layout" in [gap["check"] for gap in run.report["gaps"]]
    assert kept_files(release) == kept
    release.write({"../outside/platform.h": "\n"})
    run = release("run")
    assert run.only("layout")["location"]["file"] == "box.h"
    assert "layout" not in [gap["check"] for gap in run.report["gaps"]]


def test_an_edit_to_a_public_header_outside_the_project_is_seen(release):
    with_public_header(release, "../outside/box.h").write({"../outside/box.h": "struct box { int size; };\n"})
    assert not release("run").findings("layout")
    release.write({"../outside/box.h": FOLLOWS_NDEBUG})
    assert "box" in release("run").only("layout")["title"]


def test_answers_are_shared_by_whichever_name_python_is_started(release):
    release.write({"checks.h": COUNTS})
    answers = []
    for name in ("python", "python3"):
        release.call(Path(sys.executable).with_name(name), "-m", "orchestrator", "check")
        answers.append(sorted(release.out.glob("cache/audits/*.json")))
    assert answers[0]
    assert answers[0] == answers[1]
