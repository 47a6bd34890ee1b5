import json

import pytest

pytestmark = pytest.mark.needs("gcc")

MATRIX = "build_types: [Release, RelWithAsserts]\nreruns: 0\n"


def with_trail(name, members=""):
    return f"struct {name} {{\n#ifndef NDEBUG\nlong trail[4];\n#endif\nint value; {members}\n}};\n"


def notes(run):
    found = run.findings("layout")
    assert all(finding["severity"] == "note" for finding in found)
    return {finding["title"].partition(",")[0]: " ".join(finding["details"]) for finding in found}


def pointers(run):
    """Returns for each failing test the details that point to a prebuilt library."""
    return {
        test: [line for line in finding["details"] if "prebuilt" in line]
        for finding in run.findings()
        for test in finding["tests"]
    }


def prebuild(project, files, script):
    """Builds a dependency outside the project."""
    project.write({f"../sdk/{name}": text for name, text in files.items()})
    assert project.call("sh", "-ec", f"cd ../sdk; {script}").code == 0


def test_only_the_types_shared_with_a_prebuilt_library_are_noted_and_pointed_to(project):
    one_sided = "\n#ifdef NDEBUG\nTimer();\n#else\nTimer(int line = 0);\n#endif\n"
    header = "".join(
        [
            with_trail("Ledger", "Ledger();"),
            "struct Bank { Ledger ledger; };\n",
            with_trail("Timer", one_sided),
            with_trail("Unused", "Unused();"),
            with_trail("HeaderOnly"),
            with_trail("Compiled", "Compiled();"),
        ]
    )
    sdk = {
        "sdk.h": header,
        "ledger.cpp": '#include "sdk.h"\nLedger::Ledger() : value(42) {}\nUnused::Unused() {}\n',
        "timer.cpp": '#include "sdk.h"\nTimer::Timer(int) : value(7) {}\n',
        "bundled.c": "#include <assert.h>\nvoid bundled(int size) { assert(size); }\n",
        "compiled.cpp": '#include "sdk.h"\nCompiled::Compiled() : value(1) {}\n',
    }
    prebuild(
        project,
        sdk,
        "c++ -c timer.cpp; c++ -DNDEBUG -c ledger.cpp; cc -c bundled.c; "
        "ar rc libledger.a bundled.o ledger.o; ar rc libtimer.a timer.o",
    )
    build = """
        set(sdk ${CMAKE_SOURCE_DIR}/../sdk)
        include_directories(SYSTEM ${sdk})
        add_library(compiled ${sdk}/compiled.cpp)
        add_executable(bank bank.cpp)
        target_link_directories(bank PRIVATE ${sdk})
        target_link_libraries(bank ledger compiled ${sdk}/libtimer.a)
        add_executable(other other.cpp fake.cpp)
        add_test(NAME bank COMMAND bank)
        add_test(NAME other COMMAND other)
    """
    files = {
        "bank.cpp": """
            #include <cassert>
            #include <sdk.h>
            static Bank bank;
            static HeaderOnly plain;
            static Compiled compiled;
            #ifndef NDEBUG
            static Timer timer;
            #endif
            int main() { assert(bank.ledger.value == 42); }
        """,
        "fake.cpp": "#include <sdk.h>\nLedger::Ledger() : value(0) {}\n",
        "other.cpp": "#include <cassert>\n#include <sdk.h>\nstatic Bank bank;\nint main() { assert(1 > 2); }\n",
    }
    run = project.cmake(build, "CXX", MATRIX).write(files)("run")
    found, pointed = notes(run), pointers(run)
    assert set(found) == {"Ledger", "Timer"}
    assert "It is not known how libledger.a was built, but it calls `__assert_fail`" in found["Ledger"]
    assert "libtimer.a was built with asserts: it defines `Timer::Timer(int)`" in found["Timer"]
    assert (len(pointed["bank"]), pointed["other"], run.report["gaps"]) == (1, [], [])
    assert "Ledger, at sdk.h:1," in pointed["bank"][0]
    assert "bank.cpp:3 uses it with asserts" in pointed["bank"][0]
    assert "/sdk/" not in json.dumps(run.findings("layout"))


C_SDK = {
    "sdk.h": f"{with_trail('cleat')}typedef struct cleat cleat_t;\ncleat_t *cleat_get(void);\n"
    f"{with_trail('winch')}void winch_wind(struct winch *winch);\n",
    "cleat.c": '#include "sdk.h"\nstatic cleat_t one[9] = {{.value = 4}};\ncleat_t *cleat_get(void) { return one; }\n',
    "winch.c": '#include <assert.h>\n#include "sdk.h"\nvoid winch_wind(struct winch *winch) { assert(winch); }\n',
}
C_SCRIPT = "cc -g -DNDEBUG -shared -fPIC cleat.c -o libcleat.so; cc -c winch.c; ar rc libwinch.a winch.o"
C_MAIN = """
    #include <sdk.h>
    static struct winch winches[9];
    int main(void) { winch_wind(winches); return cleat_get()->value != 4; }
"""
C_BUILD = """
    set(sdk ${CMAKE_SOURCE_DIR}/../sdk)
    add_executable(sloop sloop.c)
    target_include_directories(sloop PRIVATE ${sdk})
    target_link_libraries(sloop ${sdk}/libcleat.so ${sdk}/libwinch.a)
    add_test(NAME sloop COMMAND sloop)
"""


def test_debug_info_and_asserts_show_the_side_of_a_library(project):
    prebuild(project, C_SDK, C_SCRIPT)
    run = project.cmake(C_BUILD, matrix=MATRIX).write({"sloop.c": C_MAIN})("run")
    found = notes(run)
    assert "libcleat.so was built with NDEBUG: its debug info" in found["cleat"]
    assert "mixed in RelWithAsserts." in found["cleat"]
    assert "libwinch.a was built with asserts: it calls `__assert_fail`" in found["winch"]
    assert "mixed in Release." in found["winch"]
    cleat, winch = pointers(run)["sloop"]
    assert "cleat, at sdk.h:1," in cleat
    assert "libwinch.a was built with asserts" in winch


@pytest.mark.slow
def test_check_finds_it_without_a_build_in_a_file_that_sets_ndebug(project):
    prebuild(project, C_SDK, C_SCRIPT)
    project.cmake(C_BUILD, matrix="build_types: [Debug]\n").write({"sloop.c": "#undef NDEBUG\n" + C_MAIN})
    run = project("check")
    assert (run.code, set(notes(run))) == (0, {"cleat", "winch"})


@pytest.mark.slow
def test_a_plug_in_leaves_the_library_to_its_host(project):
    project.write(
        {"../sdk/sdk.h": C_SDK["sdk.h"], "plug.c": "#include <sdk.h>\nint f(void) { return cleat_get()->value; }\n"}
    )
    build = "add_library(plug MODULE plug.c)\ntarget_include_directories(plug PRIVATE ../sdk)\n"
    found = notes(project.cmake(build, matrix="build_types: [Release]\ntests: []\n")("run"))
    assert set(found) == {"cleat"}
    assert "not known which library" in found["cleat"]
