"""What `check --since` takes a change to reach, in a tree that the user has built."""

import os

import pytest

GENERATOR = """
    cat "$(dirname "$1")/attrs.td" > "$2"
    echo "$2: $(dirname "$1")/attrs.td" > "$2.d"
"""
BODY = """
    add_custom_command(OUTPUT ops.inc COMMAND sh ${CMAKE_SOURCE_DIR}/gen.sh ${CMAKE_SOURCE_DIR}/ops.td
      ${CMAKE_BINARY_DIR}/ops.inc DEPENDS ops.td DEPFILE ${CMAKE_BINARY_DIR}/ops.inc.d)
    file(COPY api/ring.h DESTINATION include)
    configure_file(api/template.h include/made.h)
    add_library(all_three ops.c ring.c made.c ops.inc)
    target_include_directories(all_three PRIVATE ${CMAKE_BINARY_DIR} ${CMAKE_BINARY_DIR}/include)
"""
CHECKED = "#include <assert.h>\nstatic inline void check(int width) { assert(width > 0); }\n"


def build(project, generator):
    query = project.folder / "build/.cmake/api/v1/query"
    query.mkdir(parents=True, exist_ok=True)
    (query / "cmakeFiles-v1").touch()
    options = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    assert project.call("cmake", "-B", "build", "-G", generator, *options).code == 0
    assert project.call("cmake", "--build", "build").code == 0


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
@pytest.mark.slow
def test_a_change_is_followed_through_depfiles_and_copies_and_an_old_tree_is_a_gap(project, generator):
    edited = ["attrs.td", "api/ring.h", "api/template.h"]
    sources = {"ops.c": '#include "ops.inc"\n', "ring.c": "#include <ring.h>\n", "made.c": "#include <made.h>\n"}
    files = {"gen.sh": GENERATOR, "ops.td": "", ".gitignore": "build\n"} | dict.fromkeys(edited, CHECKED)
    project.write(files | sources).cmake(BODY).commit()
    for name, made in zip(edited, ("ops.inc", "ring.h", "made.h"), strict=True):
        project.write({name: CHECKED.replace("(width >", "(breadth >")})
        # file(COPY) goes by whole seconds.
        (project.folder / "build/include/ring.h").unlink(missing_ok=True)
        build(project, generator)
        run = project("check", "--build-dir", "build", "--since", "HEAD")
        assert [found["location"]["file"].rpartition("/")[2] for found in run.findings()] == [made]
        project.write({name: CHECKED})
    build(project, generator)
    os.utime(project.folder / "CMakeLists.txt")
    run = project("check", "--build-dir", "build")
    assert (run.code, run.report["gaps"][0]["reason"]) == (3, "the tree is older than CMakeLists.txt")
