"""The main job, with the real cmake, ninja, compiler and ctest."""

import json
import shutil

import pytest

PASS = "int main(void) { return 0; }\n"
OVERDRAW = "#include <assert.h>\nint main(int argc, char **argv) {\n  assert(argc < 2);\n  return 0;\n}\n"
NEEDS_NDEBUG = "#include <assert.h>\nint main(void) {\n  assert(nowhere);\n  return 0;\n}\n"
ONE_TEST = "add_executable(a a.c)\nadd_test(NAME a COMMAND a)\n"
DEBUG = "build_types: [Debug]\n"


def test_one_assertion_is_one_finding_with_a_command_that_shows_it_again(project):
    project.write({"a.c": OVERDRAW}).cmake(
        """
        add_executable(a EXCLUDE_FROM_ALL a.c)
        add_test(NAME fine COMMAND a)
        add_test(NAME "it's (1.0)" COMMAND a x)
        add_test(old_style a y)
        """,
        matrix="build_types: [RelWithDebInfo, RelWithAsserts]\n",
    )
    run = project("run")
    finding = run.only("assertion")
    assert (run.code, finding["location"], finding["when"]) == (1, {"file": "a.c", "line": 3}, [{"asserts": "on"}])
    assert finding["tests"] == ["it's (1.0)", "old_style"]
    assert finding["flags"] == {"failing": [], "passing": ["-DNDEBUG"]}
    assert "assert(argc < 2);" in run.output
    assert "\x1b" not in run.output

    stored = (project.out / "cells/RelWithAsserts/result.json").read_text()
    again = project.call("sh", "-c", finding["reproduce"])
    assert (again.code, again.only()["id"], sorted(again.tests("RelWithAsserts"))) == (
        1,
        finding["id"],
        finding["tests"],
    )
    assert (project.out / "cells/RelWithAsserts/result.json").read_text() == stored
    assert project("run", "--tests", "nothing").code == 3


def test_a_broken_file_hides_nothing_and_old_binaries_do_not_pass(project):
    project.write({"lib.c": "int f(void) { return 0; }\n", "a.c": PASS, "b.c": PASS, "c.c": PASS})
    project.write({"quiet.sh": "#!/bin/sh\n./a >/dev/null 2>&1\nexit 0\n", "any.sh": '#!/bin/sh\nexec "./$1" 2>&-\n'})
    project.cmake("""
        add_library(lib SHARED lib.c)
        foreach(name a b c)
          add_executable(${name} ${name}.c)
          add_test(NAME ${name} COMMAND ${name})
        endforeach()
        target_link_libraries(a lib)
        add_test(NAME quiet COMMAND ${CMAKE_SOURCE_DIR}/quiet.sh)
        add_test(NAME by_name COMMAND ${CMAKE_SOURCE_DIR}/any.sh a)
        add_test(NAME healthy COMMAND ${CMAKE_SOURCE_DIR}/any.sh c)
    """)
    assert project("run").code == 0
    project.write({"lib.c": "#ifdef NDEBUG\n#error no\n#endif\nint f(void) { return 0; }\n", "b.c": NEEDS_NDEBUG})
    run = project("run")
    assert [(f["location"]["file"], f["failing"], f["tests"]) for f in run.findings()] == [
        ("b.c", ["Debug"], ["b"]),
        ("lib.c", ["Release"], ["a", "by_name", "quiet"]),
    ]
    assert {run.tests("Release")[name] for name in ("b", "c", "healthy")} == {"passed"}
    assert run.tests("Release")["quiet"] == "not-built"


def test_a_target_that_a_test_expects_to_fail_is_not_built(project):
    project.write({"bad.c": "#error on purpose", "try.sh": '#!/bin/sh\n! "$1" --build . --target "$2"\n'})
    body = "add_executable(bad EXCLUDE_FROM_ALL bad.c)\nadd_test(bad ${CMAKE_SOURCE_DIR}/try.sh ${CMAKE_COMMAND} bad)"
    assert project.cmake(body, matrix=DEBUG)("run", env={"CCACHE_DISABLE": "1"}).code == 0


def test_link_configure_and_timeout_findings(project):
    project.write({"a.c": "inline int half(int n) { return n / 2; }\nint main(int n, char **v) { return half(n); }\n"})
    project.cmake(
        """
        if(CMAKE_BUILD_TYPE STREQUAL MinSizeRel)
          message(FATAL_ERROR "no small builds")
        endif()
        add_executable(a a.c)
        add_test(NAME a COMMAND a)
        add_test(NAME wait COMMAND sleep $<IF:$<CONFIG:Release>,60,0>)
        """,
        matrix="build_types: [Release, Debug, MinSizeRel]\ntimeouts: {test: 2}\nreruns: 0\n",
    )
    run = project("run")
    assert [(f["kind"], f["failing"]) for f in run.findings()] == [
        ("configure", ["MinSizeRel"]),
        ("link", ["Debug"]),
        ("timeout", ["Release"]),
    ]
    assert run.only("configure")["location"] == {"file": "CMakeLists.txt", "line": 5}
    assert run.only("link")["tests"] == ["a"]


def test_a_reused_tree_follows_the_matrix_the_environment_and_the_cmake_code(project):
    body = """
        option(BREAK "" OFF)
        file(GLOB sources *.c)
        add_executable(a ${sources})
        if(BREAK OR "$ENV{TINY_BREAK}")
          target_compile_definitions(a PRIVATE BROKEN)
        endif()
        add_test(NAME a COMMAND a)
    """
    project.write({"a.c": f"#ifdef BROKEN\n#error broken\n#endif\n{PASS}"}).cmake(body, matrix=DEBUG)
    assert project("run", "-D", "BREAK=ON").code == 1
    assert project("run").code == 0
    assert project("run", env={"UNRELATED": "1"}).code == 0
    assert "no work to do" in (project.out / "cells/Debug/logs/build.log").read_text()
    assert project("run", env={"TINY_BREAK": "1"}).code == 1
    stray = project("run", env={"CFLAGS": "-DBROKEN", "CMAKE_BUILD_TYPE": "Release"})
    assert (stray.code, "Ignored from the environment: CFLAGS" in stray.output) == (0, True)
    assert project.write({"new.c": "#error new\n"})("run").code == 1
    (project.folder / "new.c").unlink()
    assert project("run").code == 0
    assert project.cmake(body.replace("OFF", "ON"), matrix=DEBUG)("run").code == 1


def test_a_root_below_the_source_folder(project):
    project.write({"src/a.c": NEEDS_NDEBUG}).cmake(ONE_TEST.replace("a.c", "src/a.c"), matrix=DEBUG + "root: src")
    project.commit()
    run = project("run", env={"GITHUB_ACTIONS": "true"})
    assert (run.only()["location"]["file"], "file=src/a.c," in run.output) == ("a.c", True)
    assert '"src/a.c"' in (project.out / "report.sarif").read_text()
    assert project.write({"CMakeLists.txt": "# changed"})("report").code == 3


def test_overlays_presets_and_own_build_types_reach_the_compiler(project):
    preset = {"name": "ci", "cacheVariables": {"CMAKE_C_FLAGS_RELEASE": "-O1 -DNDEBUG -DFROM_PRESET"}}
    project.write({"CMakePresets.json": json.dumps({"version": 3, "configurePresets": [preset]})})
    project.write(
        {
            "a.c": """
            #include <stdlib.h>
            #include <string.h>
            #if defined NDEBUG || !defined FROM_PRESET || !defined __FAST_MATH__
            #error flags
            #endif
            int main(void) { return strcmp(TEXT, "a b;c,$<d>'") || strcmp(getenv("WORD"), "007"); }
        """
        }
    )
    matrix = """
        preset: ci
        build_types: [{name: Hardened, base: Release, asserts: on, flags: [-ffast-math]}]
        defines: ['TEXT="a b;c,$<d>''"']
        link_flags: ["-Wl,-Map,a.map"]
        env: {WORD: 007}
    """
    run = project.cmake('set(CMAKE_C_FLAGS "-Wall")\n' + ONE_TEST, matrix=matrix)("run")
    assert (run.code, run.report["cells"][0]["compiled"]["optimization"]) == (0, "-O1"), run
    assert (project.out / "cells/Hardened/build/a.map").exists()
    assert "Did you mean 'ci'" in project.write({"matrix.yaml": "preset: cli"})("run").output


def test_an_old_project_runs_with_defaults_and_leaves_no_trace(project, tmp_path):
    text = f"cmake_minimum_required(VERSION 2.8)\nproject(old C)\nenable_testing()\nexport(PACKAGE old)\n{ONE_TEST}"
    project.write({"a.c": PASS, "CMakeLists.txt": text}).commit()
    (home := tmp_path / "home").mkdir()
    run = project("run", env={"HOME": str(home)})
    assert (run.code, len(run.report["cells"])) == (0, 4)
    assert "CMAKE_POLICY_VERSION_MINIMUM" in run.output
    assert (project.git("status", "--short"), list(home.iterdir())) == ("", [])


def test_results_travel_and_go_out_of_date(project, tmp_path):
    project.may_write = ["data.txt"]
    project.write({"a.c": OVERDRAW, "data.txt": "old"}).cmake(
        "add_executable(a a.c)\nadd_test(NAME a COMMAND a x)\n"
        'add_test(NAME writes COMMAND sh -c "echo $<CONFIG> > ${CMAKE_SOURCE_DIR}/data.txt")'
    )
    project.commit()
    for cell in ("Release", "Debug"):
        project("run", "--cell", cell, "--out", str(tmp_path / cell), env={"SECRET": "hunter2"})
        shutil.rmtree(tmp_path / cell / "cells" / cell / "build")
        assert "hunter2" not in (tmp_path / cell / "cells" / cell / "result.json").read_text()
    shards = str(tmp_path / "Release"), str(tmp_path / "Debug")
    project.git("checkout", "data.txt")
    project.folder = project.folder.rename(tmp_path / "elsewhere")
    project.out = project.folder / ".buildparity"
    assert project("report", *shards).only()["excerpt"]["lines"][2] == "  assert(argc < 2);"
    assert project("report", shards[0]).code == 3
    assert project("report", *shards, "-D", "OTHER=1").code == 3
    project.write({"matrix.yaml": "build_types: [Release, Debug]\nknown: [{test: a, reason: later}]\n"})
    assert project("report", *shards).code == 0
    stale = project.write({"a.c": PASS})("report", *shards)
    assert (stale.code, "a.c has changed" in stale.output) == (3, True)


def test_a_project_that_changes_its_sources_while_configuring_keeps_its_results(project):
    project.may_write = ["new.h", "old.h"]
    project.write({"a.c": PASS, "old.h": ""}).cmake(
        "file(REMOVE old.h)\nconfigure_file(a.c ${CMAKE_SOURCE_DIR}/new.h)\n" + ONE_TEST
    )
    assert (project("run").code, project("report").code) == (0, 0)


@pytest.mark.slow
def test_nox_reaches_the_same_findings(project):
    project.write(
        {"a.c": OVERDRAW, "noxfile.py": 'from orchestrator.sessions import register\n\nregister("matrix.yaml")\n'}
    )
    matrix = "build_types: [Release, Debug]\nsets: {quick: {asserts: off}}\n"
    # The second test fails if the other cell is testing too.
    project.cmake(
        "add_executable(a a.c)\nadd_test(NAME a COMMAND a x)\n"
        'add_test(NAME alone COMMAND sh -c "mkdir ../../../held && sleep 1 && rmdir ../../../held")',
        matrix=matrix,
    )
    listed = json.loads(project.call("nox", "--list", "--json").output)
    assert [(entry["session"], sorted(entry["tags"])) for entry in listed] == [
        ("cell(Release)", ["ndebug", "quick", "release"]),
        ("cell(Debug)", ["asserts", "debug"]),
        ("parity", []),
    ]
    parallel = project.call("nox", "-j", "2")
    assert (parallel.code, parallel.findings()) == (1, project("run").findings())
    assert parallel.only()["tests"] == ["a"]
    assert project.call("nox", "--", "--set", "quick").code == 0
    narrowed = project.call("nox", "--", "--tests", "^alone$")
    assert (narrowed.code, list(narrowed.tests("Debug"))) == (0, ["alone"])
    project.write({"matrix.yaml": "build_type: [Debug]\n"})
    broken = project.call("nox")
    assert (broken.code, "matrix.yaml:1" in broken.output, "Traceback" in broken.output) == (2, True, False)


def test_list_schema_and_version(project):
    project.cmake("", matrix="build_types: [Debug]\nabi_checks: {option: ABI}\n")
    listed = json.loads(project("list", "--json").output)
    assert [cell["id"] for cell in listed] == ["Debug-abi_on", "Debug-abi_off"]
    assert "-DABI=OFF" in listed[1]["cmake_args"]
    assert "-DABI=ON" in project("list").output
    assert "build_types" in json.loads(project("schema").output)["properties"]
    assert project("--version").output.startswith("buildparity 1.")
    assert not project.out.exists()


@pytest.mark.parametrize(
    ("matrix", "args", "named"),
    [
        ("compilers: [gcc, gcc-1]", [], "gcc-1"),
        ("tests: [{runner: lit, program: no-such-lit, args: [x]}]", [], "no-such-lit"),
        ("cmake_program: /no/cmake", [], "/no/cmake"),
        ("preset: ci", [], "CMakePresets.json"),
        ("", ["--out", "a.c/out"], "a.c"),
        ("", ["--cell", "Fast"], "Fast"),
        ("", ["--tests", "("], "regular expression"),
        ("", ["--baseline", "a.c"], "a.c"),
    ],
)
def test_bad_input_is_named_before_any_build(project, matrix, args, named):
    run = project.write({"a.c": PASS}).cmake(ONE_TEST, matrix=matrix)("run", *args)
    assert (run.code, named in run.output, list(project.out.glob("cells/*/build"))) == (2, True, [])


def test_diff_needs_no_project(project):
    def suite(*cases):
        return f"<testsuite>{''.join(cases)}</testsuite>"

    failure = "<failure>p: src/a.c:8: f: Assertion `n' failed.</failure>"
    project.write({"r.xml": suite('<testcase name="t"/>'), "d.xml": suite(f'<testcase name="t">{failure}</testcase>')})
    project.write({"cut.xml": "<testsuite><testcase", "none.xml": suite()})
    finding = project("diff", "Release=r.xml", "debug=d.xml").only()
    assert (finding["location"], finding["when"]) == ({"file": "src/a.c", "line": 8}, [{"asserts": "on"}])
    assert project("diff", "linux=r.xml", "mac=d.xml").only()["when"] == [{"cell": "mac"}]
    assert project("diff", "a=r.xml", "b=r.xml").code == 0
    assert project("diff", "a=r.xml", "b=none.xml").code == 3
    cut = project("diff", "a=r.xml", "b=cut.xml")
    assert (cut.code, "cut.xml" in cut.output) == (2, True)


def test_a_pattern_that_matches_nowhere_stops_before_the_audits(project):
    project.write({"t.c": PASS}).cmake("""
        add_executable(t t.c)
        add_test(NAME always COMMAND t)
        add_test(NAME slow CONFIGURATIONS Debug COMMAND t)
        """)
    typo = project("run", "--tests", "slwo")
    assert (typo.code, "auditing" in typo.output) == (3, False)
    assert typo.report["problems"] == ["Release, Debug: no test matches 'slwo'"]
    some = project("run", "--tests", "slow")
    assert (some.code, some.tests("Release"), some.tests("Debug")) == (0, {}, {"slow": "passed"})
    assert "ndebug" in json.loads((project.out / "cells/Release/narrowed.json").read_text())["audits"]
