import json

import pytest

pytestmark = pytest.mark.needs("gcc")

MATRIX = "build_types: [Release, Debug]\ntests: []\naudits: {consumer: client}\nseverity: {layout: off}\n"
INSTALL = """
    install(TARGETS ring EXPORT ring)
    install(FILES ring.h DESTINATION include)
    install(EXPORT ring FILE ring-config.cmake DESTINATION lib/cmake/ring)
"""
CLIENT = """
    cmake_minimum_required(VERSION 3.20)
    project(client C)
    find_package(ring REQUIRED)
    add_executable(client main.c)
    target_link_libraries(client ring)
"""
WITH_TEST = CLIENT + "enable_testing()\nadd_test(NAME uses_ring COMMAND client)\n"


def ring(project, header, source, install=INSTALL, client=CLIENT):
    body = "add_library(ring SHARED ring.c)\ntarget_include_directories(ring INTERFACE $<INSTALL_INTERFACE:include>)\n"
    return project.cmake(body + install, matrix=MATRIX).write(
        {
            "ring.h": header,
            "ring.c": '#include "ring.h"\n' + source,
            "client/CMakeLists.txt": client,
            "client/main.c": "#include <ring.h>\nint main(void) { return ring_use(); }\n",
        }
    )


def test_a_symbol_that_exists_only_with_asserts(project):
    header = """
        #include <assert.h>
        int ring_is_valid(void);
        static inline int ring_use(void) { assert(ring_is_valid()); return 0; }
    """
    run = ring(project, header, "#ifndef NDEBUG\nint ring_is_valid(void) { return 1; }\n#endif\n")("run")
    finding = run.only()
    assert (run.code, finding["kind"], finding["failing"], finding["passing"]) == (
        1,
        "consumer",
        ["Release"],
        ["Debug"],
    )
    assert "with asserts does not link against the library built with NDEBUG" in finding["title"]
    assert "ring_is_valid" in finding["title"]
    assert ".buildparity" not in json.dumps([finding["output"], finding["location"]])


@pytest.mark.parametrize(("client", "name"), [(CLIENT, "client"), (WITH_TEST, "uses_ring")], ids=["program", "ctest"])
def test_a_client_that_fails_when_it_runs(project, client, name):
    header = """
        #ifdef NDEBUG
        #define RING_SIZE 8
        #else
        #define RING_SIZE 16
        #endif
        int ring_size(void);
        static inline int ring_use(void) { return ring_size() > RING_SIZE; }
    """
    finding = ring(project, header, "int ring_size(void) { return RING_SIZE; }\n", client=client)("run").only()
    assert finding["failing"] == ["Debug"]
    assert finding["title"].endswith(f"fails when it runs against the library built with asserts: {name}")


def test_a_sound_library_passes_and_absolute_destinations_stay_untouched(project):
    outside = project.folder.parent / "outside"
    install = INSTALL.replace("EXPORT ring)", f"EXPORT ring DESTINATION {outside}/lib)")
    run = ring(project, "int ring_use(void);\n", "int ring_use(void) { return 0; }\n", install)("run")
    assert (run.code, run.findings()) == (0, [])
    assert not outside.exists()


def test_a_client_that_always_fails_is_not_blamed_on_ndebug(project):
    ring(project, "int ring_use(void);\n", "int ring_use(void) { return 1; }\n")
    assert "even with the same NDEBUG setting" in project("run", "--cell", "Debug").only()["title"]


def test_a_library_that_installs_nothing(project):
    ring(project, "int ring_use(void);\n", "", install="")
    assert "no install() rules" in project("run", "--cell", "Debug").only()["title"]


def test_a_missing_client_is_refused(project):
    ring(project, "int ring_use(void);\n", "")
    (project.folder / "client/CMakeLists.txt").unlink()
    run = project("run", "--cell", "Debug")
    assert run.code == 2
    assert "`audits.consumer`" in run.output
