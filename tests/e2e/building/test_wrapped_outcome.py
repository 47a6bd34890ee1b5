"""Behind the wrapper, a cell builds what a new checkout would, with its own flags, or says that it did not."""

import json
import shutil
import socket

import pytest

CC = shutil.which("cc")
SUITE = "tests: [{runner: command, name: check, args: [make, check]}]\n"
BOTH = "build_types: [Release, RelWithAsserts]\nreruns: 0\n"
ASSERTS = "build_types: [RelWithAsserts]\nreruns: 0\n"
FILES = {
    "lib.c": "#include <assert.h>\nint take(int size) {\n  assert(size > 0);\n  return 0;\n}\n",
    "test.c": "int take(int);\nint main(void) { return take(0); }\n",
}
PLAIN = "CFLAGS = -O2 -DNDEBUG\ntest: test.o lib.o\ncheck: test\n\t./test\n"


def made(project, makefile, matrix=ASSERTS + SUITE, builder="{build: make}", **files):
    return project.write(FILES | {"Makefile": makefile, "matrix.yaml": f"builder: {builder}\n{matrix}"} | files)


def blocking(run):
    return [gap["reason"] for gap in run.report["gaps"] if gap["blocks"]]


def flags_of(project, cell):
    """By source, the levels and NDEBUG flags that it was compiled with."""
    calls = sorted(project.out.glob(f"cells/{cell}/build/.buildparity-tree/wrapper/calls/*.call"))
    commands = [path.read_text().split("\0")[3:] for path in calls]
    return {
        source: " ".join(word for word in words if word.startswith("-O") or word.endswith(("NDEBUG", "fast-math")))
        for words in commands
        for source in words
        if source.endswith(".c")
    }


@pytest.mark.parametrize("state", ["ignored", "untracked", "outside git"])
@pytest.mark.parametrize(
    "suite", ["[make, check]", "[make, -C, '{source}', check]", "[./test]", "[make, check], cwd: '{source}'"]
)
def test_the_users_own_build_is_never_tested(project, state, suite):
    made(project, PLAIN, ASSERTS + SUITE.replace("[make, check]", suite))
    if state != "outside git":
        project.write({".gitignore": "*.o\ntest\n" * (state == "ignored")}).commit()
    assert project.call("make", "check").code == 0
    assert project("run").only()["location"] == {"file": "lib.c", "line": 3}


def test_a_library_of_the_users_build_that_make_would_not_remake_is_a_gap_unless_it_is_kept(project):
    makefile = "test: test.o libtake.a\nlibtake.a:\n\tcc -DNDEBUG -c lib.c\n\tar rc $@ lib.o\ncheck: test\n\t./test\n"
    assert made(project, makefile).call("make").code == 0
    assert blocking(project("run"))[0].startswith("lib.c did not get the cell's flags")
    assert made(project, makefile, ASSERTS + SUITE + "keep: [libtake.a]")("run").code == 0


def test_data_is_copied_whatever_its_name_and_ignored_data_is_not(project):
    made(project, "all: lib.o\ncheck:\n\tcat cube.obj .deps/list && ! test -e big\n")
    project.write({".gitignore": "big"}).commit()
    assert project.write({"cube.obj": "v 0 0 0", ".deps/list": "", "big/data": ""})("run").code == 0


@pytest.mark.parametrize("compiler", [CC, pytest.param(shutil.which("clang-16"), marks=pytest.mark.needs("clang-16"))])
@pytest.mark.parametrize("recipe", ["-MD -o test && ./test", "-s -o test && ./test && rm test"])
def test_a_compiler_that_the_suite_calls_by_its_path_is_a_gap(project, compiler, recipe):
    run = made(project, f"all: lib.o\ncheck:\n\t{compiler} -DNDEBUG test.c lib.c {recipe}\n")("run")
    assert run.code == 3 and "test.c did not get the cell's flags" in blocking(run)[0]


def test_a_response_file_gets_the_cells_flags(project):
    rule = "test: test.o\n\tcc @flags\n\tcc -o test test.o 'l b.o'\ncheck:\n\t./test\n"
    run = made(project, rule, flags='-O1 -D NDEBUG\n-c lib.c -o "l b.o"')("run")
    assert (run.only()["kind"], flags_of(project, "RelWithAsserts")["lib.c"]) == ("assertion", "-O2 -UNDEBUG")


@pytest.mark.needs("clang-16")
def test_device_code_by_full_path_blocks_nothing(project):
    device = f"{shutil.which('clang-16')} -x cuda -S -emit-llvm --cuda-device-only -nocudainc -nocudalib kernel.cu"
    run = made(project, f"all: lib.o\n\t{device}\ncheck:\n", **{"kernel.cu": "int unused;\n"})("run")
    assert run.code == 0, run


@pytest.mark.needs("sccache")
def test_sccache_by_its_path_gives_each_cell_its_own_object(project, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        project.env |= {"SCCACHE_SERVER_PORT": str(free.getsockname()[1]), "SCCACHE_DIR": str(tmp_path / "sccache")}
    makefile = f"{PLAIN}lib.o: lib.c\n\t{shutil.which('sccache')} cc -c lib.c -o lib.o\n"
    shift = "int take(int size) { volatile int by = 40; return (1 << by) * size; }\n"
    made(project, makefile, ASSERTS + SUITE + "sanitizers: [none, undefined]", **{"lib.c": shift})
    project.call("sh", "-c", "sccache --start-server > /dev/null 2>&1")
    try:
        run = project("run", "-j", "1")
    finally:
        project.call("sccache", "--stop-server")
    assert (run.only()["kind"], blocking(run)) == ("sanitizer", [])


def test_flags_for_some_files_stay_and_general_ones_are_replaced(project):
    makefile = """
        CFLAGS = -Ofast
        all: lib.o other.o more.o fragile.o hot.o test.o
        fragile.o: CFLAGS += -O0
        hot.o: CFLAGS += -DNDEBUG
        test.o: CFLAGS += -UNDEBUG
    """
    files = {f"{name}.c": f"int {name};\n" for name in ("other", "more", "fragile", "hot")}
    made(project, makefile, "build_types: [Release, Debug]\ntests: []\n", **files)("run")
    release, debug = flags_of(project, "Release"), flags_of(project, "Debug")
    assert [release[name] for name in ("lib.c", "fragile.c", "test.c")] == [
        "-ffast-math -O3 -DNDEBUG",
        "-O3 -DNDEBUG -O0",
        "-ffast-math -O3 -DNDEBUG -UNDEBUG",
    ]
    assert [debug[name] for name in ("lib.c", "hot.c")] == ["-O0 -UNDEBUG", "-O0 -UNDEBUG -DNDEBUG"]


def test_an_undebug_for_every_file_is_replaced(project):
    run = made(project, PLAIN.replace("-DNDEBUG", "-UNDEBUG"), BOTH + SUITE)("run")
    assert run.only()["failing"] == ["RelWithAsserts"]


@pytest.mark.parametrize(
    "recipe", ["for goal in tool lib.o; do $(MAKE) $$goal; done", "cc tool.c 2> /dev/null; cc -c lib.c"]
)
def test_an_error_that_the_build_goes_on_from_is_a_finding_and_a_failed_probe_is_not(project, recipe):
    tool = "#include <assert.h>\nint main(void) {\n  assert(gone);\n}\n"
    files = {"tool.c": tool, "probe.c": "#include <absent.h>\nint main(void) {}\n"}
    run = made(project, f"all:\n\tcc probe.c -o probe || true\n\t{recipe}\n", BOTH + "tests: []", **files)("run")
    assert (run.only()["location"], run.only()["failing"]) == ({"file": "tool.c", "line": 3}, ["RelWithAsserts"])


def test_an_ignored_configure_is_made_by_the_command_that_init_writes(project):
    generator = "#!/bin/sh\nprintf '#!/bin/sh\\ncp Makefile.in Makefile\\n' > configure\nchmod +x configure\n"
    project.write(FILES | {"configure.ac": "", "autogen.sh": generator, "Makefile.in": PLAIN})
    project.write({".gitignore": "/configure\n"}).commit()
    project.call("./autogen.sh")
    older = json.dumps({"configure": "./configure", "build": "make"})
    run = project.write({"matrix.yaml": f"builder: {older}\n{ASSERTS}"})("run")
    assert "Git ignores configure" in run.only("configure")["details"][0] and "autoreconf" in run.output
    (project.folder / "matrix.yaml").unlink()
    project("init")
    assert project("run", "--cell", "Debug").only()["kind"] == "assertion"


def test_pwd_leads_into_the_copy(project):
    makefile = "test: test.o lib.o\ncheck:\n\trm -rf $(PWD)/out\n\t$(PWD)/test\n"
    made(project, makefile, **{"out/results.txt": "mine"})
    assert project("run", env={"PWD": str(project.folder)}).only()["kind"] == "assertion"


def test_a_recipe_that_fails_after_it_wrote_its_target_stays_failed(project):
    run = made(project, "all: table lib.o\ntable:\n\ttouch $@; false\n", ASSERTS + "tests: []")("run", "-j", "2")
    assert "the recipe for table failed" in run.only()["title"]


def test_the_level_of_a_library_is_replaced_although_its_tests_outnumber_it(project):
    makefile = "CFLAGS = -O2\nall: lib.o a.o b.o\na.o b.o: CFLAGS = -O0\n"
    made(project, makefile, "build_types: [Debug]\ntests: []\n", **{"a.c": "int a;", "b.c": "int b;"})("run")
    assert flags_of(project, "Debug")["lib.c"] == "-O0 -UNDEBUG"


@pytest.mark.parametrize(("targets", "last"), [("test.o", "-O0"), ("test.o lib.o other.o", "-DNDEBUG")])
def test_an_added_o0_stays_also_in_the_suites_build_unless_it_is_general(project, targets, last):
    makefile = f"CFLAGS = -O2\nall: lib.o other.o\ncheck: test.o\n{targets}: CFLAGS += -O0\n"
    made(project, makefile, "build_types: [Release]\n" + SUITE, **{"other.c": "int other;"})("run")
    assert flags_of(project, "Release")["test.c"].split()[-1] == last


def test_a_failed_probe_whose_source_stays_is_not_audited(project):
    makefile = "HAVE := $(shell cc probe.c -o probe 2> /dev/null)\nall: lib.o\ncheck:\n\ttrue\n"
    assert made(project, makefile, **{"probe.c": "#include <absent.h>\nint main(void) {}\n"})("run").code == 0


def test_a_compile_error_that_the_suite_goes_on_from_is_a_finding(project):
    tool = "#include <assert.h>\nint main(void) {\n  assert(gone);\n}\n"
    run = made(project, "all: lib.o\ncheck:\n\tcc tool.c && ./a.out; true\n", BOTH + SUITE, **{"tool.c": tool})("run")
    assert (run.only()["location"], run.only()["failing"]) == ({"file": "tool.c", "line": 3}, ["RelWithAsserts"])


def test_the_users_build_tree_in_a_kept_folder_stays_out_of_the_copy(project):
    files = {"deps/build/CMakeCache.txt": "", "deps/dep.h": "", ".gitignore": "deps"}
    makefile = "all: lib.o\n\tcat deps/dep.h && mkdir -p deps/build && touch deps/build/made\n"
    made(project, makefile, ASSERTS + "tests: []\nkeep: [deps]", **files).commit()
    assert project("run").code == 0


def test_an_object_that_another_cell_left_behind_a_link_is_a_gap(project):
    made(project, "test: test.o common/lib.o\ncheck:\n\t./test\n", BOTH + SUITE, **{"../common/lib.c": FILES["lib.c"]})
    (project.folder / "common").symlink_to("../common")
    project("run", "--cell", "Release")
    assert "another cell builds ../common/lib.o" in " ".join(blocking(project("run", "--cell", "RelWithAsserts")))
