"""An audit that gets no answer says so, and a healthy project gives it no reason to."""

import io
import shutil
from contextlib import suppress

import pytest

from orchestrator.errors import NotCheckedError
from orchestrator.toolchain import dwarf, elf

MATRIX = "build_types: [Debug]\ntests: []\naudits: {public_headers: [include]}\n"
POOL = "struct pool { count used;\n#ifndef NDEBUG\nlong audit;\n#endif\n};\n"
COUNT = "typedef int count;\n"
# Exits 0 and does nothing, when it is given the word in SPOILED.
IDLE_COMPILER = '#!/bin/sh\nfor word; do [ "$word" = "$SPOILED" ] && exit 0; done\nexec cc "$@"\n'


def gaps(run):
    return sorted((gap["check"], gap["blocks"]) for gap in run.report["gaps"] if gap["check"] != "tests")


def library(project, files):
    project.cmake("add_library(pool pool.c)\ntarget_include_directories(pool PUBLIC include)", matrix=MATRIX)
    return project.write({"pool.c": "int unrelated;\n", **files})


def test_a_compiler_that_succeeds_without_an_answer_gives_a_gap(project):
    library(project, {"include/pool.h": COUNT + POOL, "pool.c": '#include "pool.h"\n', "../cc": IDLE_COMPILER})
    env = {"CC": str(project.folder.parent / "cc")}
    # Each run gets one query further, so that no cached answer stands in for the next.
    for word, checks in (("-E", ["layout", "ndebug"]), ("-gdwarf-4", ["layout"])):
        run = project("check", env=env | {"SPOILED": word})
        assert (run.code, gaps(run)) == (3, [(check, True) for check in checks])
    assert gaps(project("check", env=env | {"SPOILED": "-M"})) == [("layout", True)]
    run = project("check", env=env | {"SPOILED": "nothing"})
    assert (run.only()["kind"], gaps(run)) == ("layout", [])


def test_a_header_that_cannot_stand_alone_blocks_only_where_it_could_hide_a_type(project):
    library(project, {"include/win.h": "#include <windows.h>\n#ifndef NDEBUG\nvoid trace(HANDLE);\n#endif\n"})
    run = project("check")
    assert (run.code, gaps(run)) == (0, [("layout", False)])
    run = project.write({"include/pool.h": POOL})("check")
    assert run.code == 3
    assert [gap["files"] for gap in run.report["gaps"] if gap["blocks"]] == [["include/pool.h"]]
    run = project.write({"include/all.h": COUNT + '#include "pool.h"\n'})("check")
    assert run.only("layout")["location"]["file"] == "include/pool.h"
    assert ("layout", True) not in gaps(run)


@pytest.mark.parametrize("fault", ['#include "gone.h"\n', "int broken = gone;\n"])
def test_a_file_that_does_not_compile_gives_a_finding_and_no_gap(project, fault):
    library(project, {"include/pool.h": fault + COUNT + POOL, "pool.c": '#include "pool.h"\n'})
    project.write({"client/CMakeLists.txt": "", "matrix.yaml": MATRIX.replace("]}", "], consumer: client}")})
    run = project("run")
    assert (run.only()["kind"], gaps(run)) == ("compile", [])


@pytest.mark.needs("gcc")
def test_the_symbols_of_an_object_for_link_time_optimization_are_read(project):
    assert project.write({"a.c": "int one;\n"}).call("gcc", "-flto", "-c", "a.c").code == 0
    assert elf.read_symbols(project.call(*elf.symbols_command("nm", [project.folder / "a.o"])).output).defined == {
        "one"
    }


@pytest.mark.parametrize("program", ["cc", "clang-16"])
def test_no_start_of_a_listing_passes_for_the_whole(project, program):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    project.write({"a.c": dwarf.WITNESS_HEADER + COUNT + POOL + "int one, two;\n"})
    assert project.call(program, *dwarf.type_info_flags(program.removesuffix("-16")), "-c", "a.c").code == 0
    made = project.folder / "a.o"
    symbols = project.call(*elf.symbols_command("nm", [made])).output
    assert elf.read_symbols(symbols).defined == {"one", "two"}
    for end in range(len(symbols)):
        with pytest.raises(NotCheckedError):
            elf.read_symbols(symbols[:end])
    types = project.call(*dwarf.listing_command("readelf", made)).output
    whole = dwarf.read_layouts(io.StringIO(types), str)
    assert set(whole) == {"pool"}
    for end in range(0, len(types), 10):
        with suppress(NotCheckedError):
            assert dwarf.read_layouts(io.StringIO(types[:end]), str) == whole
