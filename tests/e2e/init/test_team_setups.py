import json

import pytest

from orchestrator.init import cost
from orchestrator.init.inspection import inspect
from orchestrator.loader import load, load_spec
from orchestrator.results.out import Out

HEAD = "cmake_minimum_required(VERSION 3.21)\nproject(tiny {})\n"
ONE_TEST = "enable_testing()\nadd_test(NAME one COMMAND ${CMAKE_COMMAND} -E true)\n"
LIBRARY = {"a.c": "int a;\n"}


def init(project, body, *args, languages="NONE", files=None):
    project.write({"CMakeLists.txt": HEAD.format(languages) + body} | (files or {}))
    run = project("init", *args)
    assert run.code == 0, run
    assert str(project.folder) not in (project.folder / "matrix.yaml").read_text(encoding="utf-8")
    return load_spec(project.folder / "matrix.yaml"), run


def types(spec):
    return [entry.model_dump(exclude_defaults=True) for entry in spec.build_types]


def presets(*configure, **more):
    return {"CMakePresets.json": json.dumps({"version": 3, "configurePresets": list(configure), **more})}


def preset(name, build_type=None, variables=None, **fields):
    variables = ({"CMAKE_BUILD_TYPE": build_type} if build_type else {}) | (variables or {})
    return {"name": name, "binaryDir": "${sourceDir}/out/${presetName}", "cacheVariables": variables, **fields}


def test_the_presets_that_work_here_become_cells_and_the_others_are_named(project):
    files = presets(
        preset("ship", "Release"),
        preset("leaks", "Release", {"CMAKE_EXE_LINKER_FLAGS": "-fsanitize=leak"}),
        preset("broken", "Release", {"MORE": "renamed.c"}),
        preset("dev", "Debug", warnings={"dev": True}, errors={"dev": True}),
        preset("again", "Release"),
        preset("arm", "Release", {"CMAKE_C_COMPILER": "no-such-gcc"}),
        preset("tidy", "Debug", {"CMAKE_C_CLANG_TIDY": "no-such-tidy;-p"}),
        preset("windows", condition=False),
        preset("dos", generator="Watcom WMake"),
        testPresets=[{"name": "t", "configurePreset": "dev"}],
    )
    # With its trace on, CMake warns of this, and `dev` makes that an error.
    body = f"cmake_policy(VERSION 3.16)\nmark_as_advanced(NO_SUCH)\nadd_executable(a a.c ${{MORE}})\n{ONE_TEST}"
    spec, run = init(project, body, languages="C", files=files | LIBRARY)
    twin = {"name": "ship-asserts", "preset": "ship", "asserts": "on"}
    assert [entry.name for entry in spec.build_types] == ["ship", "ship-asserts", "leaks", "dev", "broken"]
    assert types(spec)[1] == twin
    assert [suite.test_preset for suite in spec.tests] == ["on"]
    for reason in ("the same as ship", "no-such-gcc", "needs no-such-tidy", "other systems: the presets windows, dos"):
        assert reason in run.output


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (presets(preset("dev: 1", "Debug")), ["dev_1-Release", "dev_1-Release-asserts", "dev_1"]),
        (presets(preset("ci", "Release", {"CMAKE_C_CPPCHECK": "no-such-cppcheck"})), ["ci", "ci-asserts"]),
        (presets(preset("all", generator="Ninja Multi-Config")), ["all-Release", "all-Release-asserts", "all-Debug"]),
    ],
)
def test_one_preset_is_completed_to_both_sides(project, files, expected):
    init(project, "add_library(a a.c)", languages="C", files=files | LIBRARY)
    cells = load(project.folder / "matrix.yaml").cells
    assert [cell.id for cell in cells] == expected
    assert [(cell.settings["asserts"], cell.base_type) for cell in cells[:2]] == [("off", "Release"), ("on", "Release")]


def test_a_release_preset_without_ndebug_gets_a_twin_with_it(project):
    files = presets(preset("ship", "Release")) | LIBRARY
    spec, _ = init(project, 'set(CMAKE_C_FLAGS_RELEASE "-Os")\nadd_library(a a.c)', languages="C", files=files)
    assert [(entry.name, entry.asserts) for entry in spec.build_types] == [("ship-ndebug", "off"), ("ship", "on")]


@pytest.mark.parametrize(
    ("in_dev", "having"), [("ON", ["dev-Release", "dev-Release-asserts", "dev"]), (None, ["ship-asserts", "dev"])]
)
def test_a_release_preset_that_turns_its_tests_off_stays_as_it_is(project, in_dev, having):
    files = presets(preset("ship", "Release", {"TESTS": "OFF"}), preset("dev", "Debug", {"TESTS": in_dev}))
    spec, _ = init(project, f'option(TESTS "" OFF)\nif(TESTS)\n{ONE_TEST}endif()', files=files)
    cells = {cell.id: cell for cell in load(project.folder / "matrix.yaml").cells}
    assert (spec.cmake, cells["ship"].cmake) == ({}, {})
    assert [name for name, cell in cells.items() if cell.suites] == having


@pytest.mark.parametrize(
    ("files", "source", "args"),
    [
        ({"CMakeLists.txt": HEAD.format("NONE"), "test/CMakeLists.txt": HEAD.format("NONE") + ONE_TEST}, "test", []),
        ({"CMakeLists.txt": HEAD.format("NONE"), "t/unit/Makefile": "test:\n"}, "t/unit", ["make", "test"]),
        ({"Makefile": "all:\n", "src/t/Makefile": "check:\n"}, ".", ["make", "-C", "src/t", "check"]),
    ],
)
def test_tests_are_found_in_a_build_of_their_own(project, files, source, args):
    assert project.write(files)("init").code == 0
    spec = load_spec(project.folder / "matrix.yaml")
    assert (spec.source, [suite.args for suite in spec.tests]) == (source, [args])


def test_a_part_that_does_not_configure_is_turned_off_for_the_presets_too(project):
    body = 'option(BUILD_DOCS "" ON)\nif(BUILD_DOCS)\nfind_package(Absent REQUIRED)\nendif()\n'
    spec, _ = init(project, body, files=presets(preset("ship", "Release")))
    assert (spec.cmake, spec.preset, spec.build_types[0].preset) == ({"BUILD_DOCS": "OFF"}, None, "ship")


@pytest.mark.parametrize(
    ("accepted", "expected"),
    [
        ("Debug Release", [{"name": "Release"}, {"name": "RelWithAsserts", "base": "Release", "asserts": "on"}]),
        ("Debug RelWithDebInfo", [{"name": "RelWithDebInfo"}, {"name": "RelWithAsserts"}]),
    ],
)
def test_no_build_type_is_written_that_the_project_rejects(project, accepted, expected):
    body = f'set(OK {accepted})\nif(NOT CMAKE_BUILD_TYPE IN_LIST OK)\nmessage(FATAL_ERROR "No, sorry")\nendif()\n'
    assert types(init(project, body)[0]) == [*expected, {"name": "Debug"}]


def test_a_build_type_that_fails_for_another_reason_stays(project):
    body = 'if(CMAKE_BUILD_TYPE STREQUAL Debug)\nmessage(FATAL_ERROR "Debug needs valgrind")\nendif()\n'
    assert len(init(project, body)[0].build_types) == 4


@pytest.mark.parametrize(("name", "inside"), [("TINY_DEVELOPER_MODE", "include(dev.cmake)"), ("EXTRAS", ONE_TEST)])
def test_tests_are_found_behind_a_switch_of_any_name(project, name, inside):
    body = f'option(OTHER "" OFF)\noption({name} "" OFF)\nif({name})\n{inside}\nendif()\n'
    assert init(project, body, files={"dev.cmake": ONE_TEST})[0].cmake == {name: "ON"}


def test_mesons_tests_are_found_beside_cmake_and_behind_an_option_of_any_name(project):
    files = {
        "meson.build": "project('tiny')\nif get_option('extras')\n  subdir('t')\nendif\n",
        "meson_options.txt": "option('extras', type: 'boolean', value: false)\n",
        "t/meson.build": "test('one', find_program('true'))\n",
    }
    spec, _ = init(project, "", files=files)
    assert (spec.builder, spec.options) == ("meson", {"extras": "true"})


def test_the_tests_of_dependencies_are_not_the_projects(project):
    def dependency(name, default):
        return f'option({name}_BUILD_TESTS "" {default})\nif({name}_BUILD_TESTS)\n{ONE_TEST}endif()\n'

    body = f"""{ONE_TEST}
        include(FetchContent)
        FetchContent_Declare(kit SOURCE_DIR ${{CMAKE_SOURCE_DIR}}/kit)
        FetchContent_MakeAvailable(kit)
        FetchContent_Declare(core SOURCE_DIR ${{CMAKE_SOURCE_DIR}}/core)
        FetchContent_MakeAvailable(core)
        add_subdirectory(third_party/zip)
        add_subdirectory(third_party/backend)
    """
    files = {
        "kit/CMakeLists.txt": dependency("KIT", "OFF"),
        "core/CMakeLists.txt": dependency("CORE", "ON"),
        "third_party/zip/CMakeLists.txt": f"project(zip NONE)\n{dependency('ZIP', 'ON')}",
        "third_party/backend/CMakeLists.txt": dependency("BACKEND", "OFF"),
    }
    assert init(project, body, files=files)[0].cmake == {"BACKEND_BUILD_TESTS": "ON", "ZIP_BUILD_TESTS": "OFF"}


@pytest.mark.parametrize(("files", "expected"), [({"part.h": ""}, "true"), ({"theme.css": ""}, "false"), ({}, "true")])
def test_workflows_check_out_the_submodules_that_the_build_needs(project, files, expected):
    modules = {".gitmodules": '[submodule "a"]\n\tpath = more/a1\n\turl = ../a\n'}
    spec, _ = init(project, "", files=modules | {f"more/a1/{name}": text for name, text in files.items()})
    assert spec.ci.submodules == expected


def test_a_configure_script_of_another_name_is_run(project):
    project.write({"configure.sh": "#!/bin/sh\n", "Makefile": "all:\n"})("init")
    assert load_spec(project.folder / "matrix.yaml").builder.configure == "./configure.sh"


def test_python_tests_are_mentioned_and_a_project_that_does_not_configure_is_not_sent_on_to_run(project):
    _, run = init(project, ONE_TEST, files={"python/test_it.py": "def test_it(): pass\n"})
    assert "runner: pytest" in run.output
    (project.folder / "matrix.yaml").unlink()
    _, run = init(project, "find_package(Absent REQUIRED)", files={"conanfile.txt": "", "vcpkg.json": "{}"})
    assert "buildparity run" not in run.output.splitlines()[-1]


def test_a_large_build_gets_two_cells_for_pull_requests(project, monkeypatch):
    project.write({"CMakeLists.txt": HEAD.format("C") + "add_library(a a.c b.c)", "b.c": ""} | LIBRARY)
    monkeypatch.setattr(cost, "SMALL_BUILD", 1)
    found = inspect(project.folder / "matrix.yaml", project.folder, "cmake", Out(project.out), {}, lambda _: None)
    assert found.keys["sets"].value == {"pull_request": [{"build_type": ["RelWithDebInfo", "RelWithAsserts"]}]}
    assert "4 builds of about 2 files, or 8 compilations" in found.remarks[0]


@pytest.mark.parametrize("default", ["ON", "OFF"])
def test_vcpkgs_toolchain_is_named_through_the_environment(project, tmp_path, default):
    toolchain = tmp_path / "vcpkg/scripts/buildsystems/vcpkg.cmake"
    toolchain.parent.mkdir(parents=True)
    toolchain.write_text("set(Spool_DIR ${CMAKE_CURRENT_LIST_DIR})\n")
    toolchain.with_name("SpoolConfig.cmake").touch()
    project.env["VCPKG_ROOT"] = str(tmp_path / "vcpkg")
    body = f'option(my-lib_TESTS "" {default})\nif(my-lib_TESTS)\nfind_package(Spool REQUIRED)\n{ONE_TEST}endif()'
    spec, _ = init(project, body, files={"vcpkg.json": "{}"})
    assert spec.cmake["CMAKE_TOOLCHAIN_FILE"] == "$env{VCPKG_ROOT}/scripts/buildsystems/vcpkg.cmake"
    assert [suite.runner for suite in spec.tests] == ["ctest"]


RECIPE = """
from conan import ConanFile
from conan.tools.files import save


class Spool(ConanFile):
    name, version, settings = "spool", "1.0", "build_type"

    def package(self):
        turns = 3 if self.settings.build_type == "Debug" else 30
        save(self, f"{self.package_folder}/include/spool.h", f"#define TURNS {turns}\\n")

    def package_info(self):
        self.runenv_info.define("SPOOL", "wound")
"""


@pytest.mark.slow
@pytest.mark.needs("conan")
@pytest.mark.parametrize("with_presets", [False, True])
def test_conan_installs_the_dependencies_for_each_build_type(project, tmp_path, with_presets):
    project.env["CONAN_HOME"] = str(tmp_path / "conan")
    (tmp_path / "conanfile.py").write_text(RECIPE)
    for command in (["remote", "remove", "*"], ["profile", "detect"], ["export", str(tmp_path)]):
        assert project.call("conan", *command).code == 0
    body = """
        find_package(spool REQUIRED)
        add_executable(reel reel.c)
        target_link_libraries(reel spool::spool)
        enable_testing()
        add_test(NAME reel COMMAND reel)
        if(NOT OWN_PRESET)
          add_test(NAME environment COMMAND printenv SPOOL)
        endif()
    """
    layout = "" if with_presets else "[layout]\ncmake_layout\n"
    files = {
        "conanfile.txt": f"[requires]\nspool/1.0\n[generators]\nCMakeDeps\nCMakeToolchain\n{layout}",
        "reel.c": "#include <assert.h>\n#include <spool.h>\nint main(void) {\n  assert(TURNS < 20);\n}\n",
    }
    if with_presets:
        own = {"variables": {"OWN_PRESET": "ON"}, "toolchainFile": "${sourceDir}/conan/conan_toolchain.cmake"}
        files |= presets(
            preset("odd", "Coverage", **own), preset("dev", "Debug", **own), preset("ship", "Release", **own)
        )
    spec, _ = init(project, body, languages="C", files=files)
    assert spec.prepare.startswith("conan install")
    run = project("run", "--cell", "*asserts", "--cell", "de*")
    assert (run.only()["location"], len(run.only()["passing"])) == ({"file": "reel.c", "line": 4}, 1)
    assert not run.report["gaps"]
    if not with_presets:
        (tmp_path / "conanfile.py").write_text(RECIPE.replace("turns = 3 ", "turns = 40 "))
        assert project.call("conan", "export", str(tmp_path)).code == 0
        assert project("run", "--cell", "Debug").tests("Debug") == {"reel": "crashed", "environment": "passed"}


@pytest.mark.needs("aarch64-linux-gnu-gcc")
@pytest.mark.parametrize(
    ("emulator", "default", "says"),
    [("", "ON", "names no emulator"), ("no-such-qemu", "OFF", "no-such-qemu is not installed"), ("env", "OFF", "")],
)
def test_the_tests_of_a_cross_build_need_an_emulator(project, emulator, default, says):
    toolchain = "set(CMAKE_SYSTEM_NAME Linux)\nset(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)\n"
    files = {"arm.cmake": f"{toolchain}set(CMAKE_CROSSCOMPILING_EMULATOR {emulator})\n", "a.c": "int main(void) {}\n"}
    tests = "enable_testing()\nadd_executable(a a.c)\nadd_test(NAME a COMMAND a)"
    body = f'option(BUILD_TESTS "" {default})\nif(BUILD_TESTS)\n{tests}\nendif()\nadd_library(b a.c)\n'
    spec, run = init(project, body, "-DCMAKE_TOOLCHAIN_FILE=arm.cmake", languages="C", files=files)
    assert (bool(spec.tests), "BUILD_TESTS" in spec.cmake) == (not says, not says)
    assert says in run.output


def test_tests_that_the_build_writes_into_an_included_file_are_found(project):
    body = "enable_testing()\nset_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_BINARY_DIR}/later.cmake)\n"
    assert [suite.runner for suite in init(project, body)[0].tests] == ["ctest"]


@pytest.mark.slow
@pytest.mark.needs("arm-none-eabi-gcc")
def test_firmware_gets_the_toolchain_file_without_which_it_does_not_build(project):
    toolchain = """
        set(CMAKE_SYSTEM_NAME Generic)
        set(CMAKE_C_COMPILER arm-none-eabi-gcc)
        set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
    """
    files = {"cmake/arm.cmake": toolchain, "a.c": 'void sleep(void) { __asm__("mcr p15, 0, r0, c7, c0, 4"); }\n'}
    spec, _ = init(project, "add_library(a a.c)", languages="C", files=files)
    assert spec.cmake == {"CMAKE_TOOLCHAIN_FILE": "{source}/cmake/arm.cmake"}


def test_a_lone_preset_that_the_project_has_broken_is_still_a_cell(project):
    files = presets(preset("release", "Release", {"FILE": "renamed.in"}))
    spec, _ = init(project, "if(FILE)\nconfigure_file(${FILE} made)\nendif()", files=files)
    assert [entry.name for entry in spec.build_types] == ["RelWithDebInfo", "RelWithAsserts", "Debug", "release"]


def test_an_added_cell_takes_no_name_of_the_teams(project):
    spec, _ = init(project, "", files=presets(preset("ship", "Release"), preset("ship-asserts", "Debug")))
    assert [(entry.name, entry.preset) for entry in spec.build_types][1:] == [
        ("ship-asserts1", "ship"),
        ("ship-asserts",) * 2,
    ]
