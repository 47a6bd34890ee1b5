import json
import re
import subprocess

import pytest

from orchestrator.building.cmake.tree import program
from orchestrator.matrix.presets import Presets

WIDE = "#include <assert.h>\nint main(void) {\n  assert(THREADS <= 8);\n  return 0;\n}\n"


def presets(*configure, **more):
    return json.dumps({"version": 6, "configurePresets": list(configure), **more})


def preset(name, build_type=None, variables=None, **fields):
    variables = ({"CMAKE_BUILD_TYPE": build_type} if build_type else {}) | (variables or {})
    return {"name": name, "binaryDir": "${sourceDir}/out/${presetName}", "cacheVariables": variables, **fields}


def settings(run):
    return {cell["id"]: (cell["settings"]["asserts"], cell["settings"]["optimized"]) for cell in run.report["cells"]}


@pytest.mark.parametrize("version", [9, 12])
def test_presets_are_read_as_cmake_reads_them(tmp_path, version):
    one = {
        "name": "one",
        "hidden": True,
        "generator": "Unix Makefiles",
        "toolchainFile": "${fileDir}/t.cmake",
        "cacheVariables": {"A": {"type": "BOOL", "value": True}, "B": "one", "GONE": "1", "G": "${generator}"},
        "environment": {"P": "/x${pathListSep}$penv{P}", "Q": "$env{P}/$env{OUTER}", "UNSET": "1"},
    }
    two = {"name": "two", "hidden": True, "installDir": "i", "cacheVariables": {"B": "two", "C": "${sourceDirName}"}}
    own = {"GONE": None, "D": "${dollar}{x} $ $env{Q} ${presetName} ${hostSystemName} ${sourceParentDir}", "E": False}
    mine = {"name": "mine", "inherits": ["one", "two"], "cacheVariables": own, "environment": {"UNSET": None}}
    (tmp_path / "more").mkdir()
    documents = {
        "more/base.json": {"configurePresets": [one, two]},
        "CMakePresets.json": {"include": ["$penv{MORE}/base.json"]},
        "CMakeUserPresets.json": {"configurePresets": [mine]},
    }
    for name, document in documents.items():
        text = json.dumps({"version": version} | document, indent=1).replace("\n", "\r\n")
        (tmp_path / name).write_text(text, encoding="utf-8-sig")
    env = {"P": "/y", "OUTER": "o", "MORE": "more", "PATH": "/usr/bin:/bin"}
    argv = [program("cmake"), "--preset", "mine", "-N", "--log-level=VERBOSE"]
    printed = subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, check=True).stdout
    found = Presets(tmp_path, env).configure["mine"]
    assert found.variables | found.environment == dict(re.findall(r'(?m)^  (\w+)(?::\w+)?="(.*)"$', printed))


def test_presets_are_cells_with_their_tests_and_their_own_folders_are_left_alone(project):
    output = {"CMAKE_RUNTIME_OUTPUT_DIRECTORY": "${sourceDir}/out/${presetName}/bin"}
    strict = {"warnings": {"uninitialized": True, "unusedCli": True}, "errors": {"dev": True, "deprecated": True}}
    ship = preset("ship", "Release", output | {"THREADS": "12"}, toolchainFile="board.cmake", **strict)
    dev = preset("dev", None, output | {"THREADS": "$env{FEW}"}, environment={"FEW": "4", "NINJA_STATUS": "% "})
    tests = {"environment": {"TOOL": "${sourceDir}/out/ship/bin/wide"}, "filter": {"exclude": {"label": "rig"}}}
    body = """
        add_definitions(-DNEWER_CMAKES_WARN_OF_THIS)
        add_executable(wide wide.c)
        target_compile_definitions(wide PRIVATE THREADS=${THREADS})
        add_test(NAME wide COMMAND wide)
        add_test(NAME tool COMMAND sh -c "test -x \\"$TOOL\\"")
        add_test(NAME rig COMMAND false)
        set_tests_properties(rig PROPERTIES LABELS rig)
    """
    test_presets = [
        {"name": "all", "configurePreset": "ship"},
        {"name": "ship", "configurePreset": "ship", **tests},
        {"name": "elsewhere", "configurePreset": "dev", "condition": False},
        {"name": "first", "configurePreset": "dev", "filter": {"include": {"index": {"start": 1, "end": 1}}}},
    ]
    files = {
        "CMakePresets.json": presets(ship, dev | {"generator": "Ninja Multi-Config"}, testPresets=test_presets),
        # As a package manager leaves it. A plain variable hides the one in the cache.
        "out/ship/board.cmake": 'set(CMAKE_C_FLAGS_RELEASE "-Os -DNDEBUG")\n',
        "wide.c": WIDE,
    }
    matrix = "build_types: [{preset: dev}, {preset: ship}, {name: checked, preset: ship, asserts: on}]\n"
    run = project.write(files).cmake(body, matrix=matrix)("run")
    assert (run.only()["failing"], run.only()["location"]["line"]) == (["checked"], 3)
    assert settings(run) == {"dev": ("on", "off"), "ship": ("off", "on"), "checked": ("on", "on")}
    assert (run.tests("dev"), run.tests("ship")) == ({"wide": "passed"}, {"wide": "passed", "tool": "passed"})
    assert "test preset 'ship', and not all" in run.output
    assert not run.report["gaps"]
    assert "buildparity-" not in (project.out / "cells/checked/logs/configure.log").read_text(encoding="utf-8")
    # A machine that only compares needs no preset.
    (project.folder / "CMakePresets.json").rename(project.folder / "elsewhere.json")
    assert "dev" in project("list").output


def test_real_flags_give_the_settings_and_a_selector_that_they_contradict_is_a_gap(project):
    body = 'if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)\nendif()\nadd_library(a a.c)'
    matrix = "build_types: [{preset: plain}]\ntests: []\n"
    files = {"CMakePresets.json": presets(preset("plain")), "a.c": "#include <assert.h>\nint a;\n"}
    project.write(files).cmake(body, matrix=matrix)
    for _ in ("new", "reused"):
        run = project("run")
        assert (run.code, settings(run), run.findings()) == (0, {"plain": ("off", "on")}, [])
    assert list(settings(project("check"))) == ["plain", "plain+asserts"]
    run = project.write({"matrix.yaml": f"{matrix}overrides: [{{when: {{asserts: on}}, defines: [X]}}]\n"})("run")
    assert run.code == 3
    assert any("Add `asserts: off, optimized: on`" in gap["remedy"] for gap in run.report["gaps"])


@pytest.mark.parametrize(
    ("name", "says"), [("shop", "Did you mean"), ("base", "is hidden"), ("windows", "not for this machine")]
)
def test_a_preset_that_cannot_be_used_is_bad_input(project, name, says):
    windows = preset("windows", condition={"type": "equals", "lhs": "${hostSystemName}", "rhs": "Windows"})
    project.write({"CMakePresets.json": presets(preset("ship"), preset("base", hidden=True), windows)})
    run = project.cmake("", matrix=f"build_types: [{{preset: ship}}, {{preset: {name}}}]\n")("run")
    assert run.code == 2
    assert says in run.output


def test_no_spelling_of_a_path_leads_into_the_presets_own_folder(project):
    own = "${sourceDir}/sub/../out/p"
    paths = {"STAGE_ROOT": f"{own}/stage", "CMAKE_PREFIX_PATH": "${sourceDir}/out/p/installed;${sourceDir}/out/p/deps"}
    p = preset("p", "Debug", paths, installDir="out/p/installed") | {"binaryDir": own}
    parts = [{"name": name, "configurePreset": "p", "filter": {"include": {"name": name}}} for name in ("one", "two")]
    body = """
        file(WRITE ${STAGE_ROOT}/made.txt "")
        find_package(Dep REQUIRED)
        find_package(Stale QUIET)
        foreach(name one two three)
          add_test(NAME ${name} COMMAND test ${Stale_FOUND} = 0)
        endforeach()
    """
    files = {"out/p/deps/DepConfig.cmake": "", "out/p/installed/StaleConfig.cmake": ""}
    project.write(files | {"CMakePresets.json": presets(p, testPresets=parts)})
    run = project.cmake(body, "NONE", matrix="build_types: [{preset: p}]\n")("run")
    assert run.tests("p") == {"one": "passed", "two": "passed"}
    assert (project.out / "cells/p/build/stage/made.txt").exists()


def test_a_file_that_only_makes_order_provides_is_built_first(project):
    body = """
        add_custom_target(outside COMMAND ar rc ${CMAKE_BINARY_DIR}/liboutside.a)
        add_executable(wide wide.c)
        target_compile_definitions(wide PRIVATE THREADS=1)
        target_link_libraries(wide ${CMAKE_BINARY_DIR}/liboutside.a)
        add_dependencies(wide outside)
        add_test(NAME wide COMMAND wide)
    """
    project.write({"CMakePresets.json": presets(preset("p", "Debug", generator="Unix Makefiles")), "wide.c": WIDE})
    run = project.cmake(body, matrix="build_types: [{preset: p}]\n")("run")
    assert (run.code, run.tests("p")) == (0, {"wide": "passed"})
