"""The commands builder, and with it the compiler wrapper that the pip builder uses too."""

import json
import re
import shutil

import pytest

MAKEFILE = """
CC = gcc
CFLAGS = -O1 -DNDEBUG -Iinclude
all: pool_test
libpool.a: src/pool.o src/other.o
\tar rc $@ $^
pool_test: pool_test.o libpool.a
\tcc -o $@ $^
check: pool_test
\t./pool_test
install:
\tmkdir -p $(DESTDIR)/usr/lib && cp libpool.a $(DESTDIR)/usr/lib && cp -r include $(DESTDIR)/usr
"""
POOL = """
#include <assert.h>
#include "pool.h"
int take(int size) {
  assert(size > 0);
  return size;
}
"""
SUITE = 'tests: [{runner: command, name: check, args: [make, check], cwd: "{build}"}]\n'
BOTH = "build_types: [Release, Debug]\n"
DEBUG = "build_types: [Debug]\n"


def pool(project, matrix=BOTH + SUITE, size=1, builder="{build: make}"):
    return project.write(
        {
            "Makefile": MAKEFILE,
            "include/pool.h": "int take(int size);\n",
            "src/pool.c": POOL,
            "src/other.c": "int other(void) { return 1; }\n",
            "pool_test.c": f'#include "pool.h"\nint main(void) {{ take({size}); return 0; }}\n',
            "matrix.yaml": f"builder: {builder}\n{matrix}",
        }
    )


def counting_compiler(project):
    """Puts a gcc on PATH that notes each file which it really compiles."""
    log = project.folder.parent / "compiled"
    script = (
        f'#!/bin/sh\ncase " $* " in *" -E "*) ;; *" -c "*) echo "$*" >>{log};; esac\nexec {shutil.which("gcc")} "$@"\n'
    )
    project.write({"../bin/gcc": script})
    project.env["PATH"] = f"{project.folder.parent / 'bin'}:{project.env['PATH']}"

    def taken():
        names = re.findall(r"(\w+)\.c\b", log.read_text()) if log.exists() else []
        log.unlink(missing_ok=True)
        return sorted(set(names) & {"pool", "other", "pool_test"})

    return taken


def test_the_cell_wins_over_the_makefile_and_the_checkout_stays_as_it_was(project):
    pool(project, size=0).commit()
    run = project("run", env={"BUILDPARITY_CACHE_DIR": ""})
    finding = run.only()
    assert (run.code, finding["kind"], finding["when"]) == (1, "assertion", [{"asserts": "on"}])
    assert finding["location"] == {"file": "src/pool.c", "line": 4}
    # buildparity's own libraries, which this run had to compile, once showed up here.
    assert finding["flags"] == {"failing": ["-O0", "-g", "-UNDEBUG"], "passing": ["-O3", "-DNDEBUG"]}
    assert project.git("status", "--porcelain", "--ignored") == "!! .buildparity/"
    refused = project("bisect", "check", "--files")
    assert refused.code == 2 and "own scripts decide what is compiled" in refused.output, refused


@pytest.mark.needs("ccache")
def test_a_second_run_compiles_only_what_has_changed(project):
    compiled = counting_compiler(pool(project, DEBUG + SUITE))
    assert (project("run").code, compiled()) == (0, ["other", "pool", "pool_test"])
    assert (project("run").code, compiled()) == (0, [])
    project.write({"src/pool.c": POOL.replace("> 0", "> 1")})
    assert (project("run").only()["kind"], compiled()) == ("assertion", ["pool"])
    project.write({"src/pool.h": "#error hides the other\n"})
    assert project("run").only()["location"] == {"file": "src/pool.h", "line": 1}


def test_compile_and_link_errors_name_the_users_files(project):
    pool(project).write(
        {
            "src/pool.c": POOL.replace("size > 0", "count > 0"),
            "pool_test.c": "int gone(void);\nint main(void) {\n#ifdef NDEBUG\n  return gone();\n#endif\n}\n",
        }
    )
    run = project("run")
    assert run.only("compile")["location"] == {"file": "src/pool.c", "line": 4}
    assert (run.only("link")["location"]["file"], run.only("link")["failing"]) == ("pool_test.c", ["Release"])
    assert run.tests("Debug") == {"check": "not-built"}


def test_a_program_that_the_suite_compiles_gets_the_cells_flags(project):
    pool(project, builder="{build: make libpool.a}")
    project.write({"pool_test.c": "#include <assert.h>\nint main(void) { assert(missing); }\n"})
    run = project("run")
    assert (run.only()["kind"], run.only()["location"]) == ("compile", {"file": "pool_test.c", "line": 2})
    assert (run.tests("Debug"), run.tests("Release")) == ({"check": "not-built"}, {"check": "passed"})


def test_probes_are_left_out_of_the_record(project):
    probes = "echo 'int main(){return no;}' >try.c; cc -c try.c 2>/dev/null; "
    probes += "echo 'int main(){}' >try.c; cc try.c; rm try.* a.out"
    pool(project, DEBUG + SUITE, builder=json.dumps({"configure": probes, "build": f"{probes}; make"}))
    run = project("run")
    assert run.code == 0 and "asserts live in 3 of 3 files" in run.output, run


@pytest.mark.parametrize(
    ("build", "code", "said"),
    [
        ("true", 3, "no compilation was recorded"),
        (f"make src/pool.o && make CC={shutil.which('gcc')}", 3, "src/other.c did not get the cell's flags"),
        ("no-such-make", 2, "'no-such-make' was not found"),
        ("make && no-such-generator", 3, "needs the program 'no-such-generator'"),
        ("echo 'curl: (6) Could not resolve host: example.org'; false", 3, "could not download"),
    ],
)
def test_what_the_machine_or_the_wrapper_lacks_is_never_the_projects_fault(project, build, code, said):
    run = pool(project, DEBUG + "tests: []\n", builder=json.dumps({"build": build}))("run")
    assert run.code == code and said in " ".join(run.output.split()), run
    assert not run.report or not run.findings()


@pytest.mark.needs("clang-16")
def test_compilers_and_sanitizers_reach_a_makefile_that_names_gcc(project):
    pool(project, DEBUG + SUITE + "compilers: [gcc, clang-16]\nsanitizers: [undefined]\n")
    shift = "int take(int size) {\n#ifdef __clang__\n  return size << (size + 40);\n#endif\n  return 0;\n}\n"
    finding = project.write({"src/pool.c": shift})("run").only()
    assert (finding["kind"], finding["location"]["line"]) == ("sanitizer", 3)
    assert finding["when"] == [{"compiler": "clang-16"}]


def test_the_audits_see_the_build(project):
    audits = "audits: {public_headers: [include], consumer: client}\ntests: []\n"
    pool(project, BOTH + audits, builder="{build: make, install: make install}")
    header = "struct pool {\n#ifndef NDEBUG\n  int uses;\n#endif\n  int size;\n};\nint size_of(void);\nint take(int);\n"
    client = """
        cmake_minimum_required(VERSION 3.20)
        project(client C)
        enable_testing()
        find_library(POOL pool REQUIRED)
        find_path(HEADERS pool.h REQUIRED)
        add_executable(client client.c)
        target_include_directories(client PRIVATE ${HEADERS})
        target_link_libraries(client ${POOL})
        add_test(NAME client COMMAND client)
    """
    project.write(
        {
            "include/pool.h": header,
            "src/other.c": '#include "pool.h"\nint size_of(void) { return sizeof(struct pool); }\n',
            "client/CMakeLists.txt": client,
            "client/client.c": "#include <pool.h>\nint main(void) { return size_of() != sizeof(struct pool); }\n",
        }
    )
    run = project("run")
    assert {finding["kind"] for finding in run.findings()} == {"consumer", "layout"}, run
    assert run.only("layout")["location"]["file"] == "include/pool.h"


def test_check_and_bisect_find_a_commits_fault(project):
    good = pool(project).commit()
    project.write({"src/pool.c": POOL.replace("size > 0", "count > 0")})
    culprit = project.commit()
    project.write({"notes.txt": "more\n"}).commit()
    finding = project("check", "--since", good).only()
    assert (finding["kind"], finding["location"]) == ("compile", {"file": "src/pool.c", "line": 4})
    assert finding["flags"] == {"failing": [], "passing": []}
    assert project("run").only()["id"] == finding["id"]
    assert project("bisect", finding["id"], "--good", good).code == 0
    assert json.loads((project.out / "bisect.json").read_bytes())["commit"] == culprit


def test_the_copy_has_gits_version_and_none_of_the_users_own_objects(project):
    build = 'test "$(git describe --tags --dirty)" = v1.2 && make'
    pool(project, DEBUG + SUITE, size=0, builder=json.dumps({"build": build})).commit()
    project.git("tag", "v1.2")
    assert project.call("make").code == 0
    assert project("run").only()["kind"] == "assertion"


def test_placeholders_are_filled_in_and_paths_stay_text(project):
    build = 'test "$WHERE" = "Debug:$PWD" && test {source}/Makefile -ef "$TOP/Makefile" && make'
    project.folder = project.folder / "a b;$c"
    project.out = project.folder / ".buildparity"
    matrix = DEBUG + SUITE + 'env: {WHERE: "{cell}:{build}", TOP: "{source}"}\n'
    run = pool(project, matrix, builder=json.dumps({"build": build}))("run")
    assert (run.code, run.tests("Debug")) == (0, {"check": "passed"}), run


def test_commands_get_other_arguments_in_some_cells(project):
    matrix = """
        builder: {configure: "sh configure {configure_args} > seen", build: [make]}
        build_types: [Release, Debug]
        configure_args: ["two words;", "{cell}"]
        overrides: [{when: {asserts: on}, configure_args: --enable-debug, build_args: [SIZE=SMALL]}]
        tests: [{runner: command, args: [make, "{build_args}", check]}]
    """
    files = {
        "configure": 'printf "[%s]" "$@"',
        "Makefile": "SIZE = 1\na: a.c\n\tcc -o a a.c\n\techo $(SIZE) >> seen\ncheck:\n\techo $(SIZE) >> seen\n",
        "a.c": "int main(void) { return 0; }\n",
    }

    def seen(cell):
        return (project.out / "cells" / cell / "build/seen").read_text().split("\n")

    for size in ("0", "-1"):
        run = project.write(files | {"matrix.yaml": matrix.replace("SMALL", size)})("run")
        assert (run.code, run.tests("Debug").keys()) == (0, run.tests("Release").keys()), run
        assert seen("Release") == ["[two words;][Release]1", "1", ""]
        assert seen("Debug") == [f"[two words;][Debug][--enable-debug]{size}", size, ""]


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ("builder: {build: make}\nconfigure_args: [-x]\n", "needs a `configure` command"),
        ("build_args: [A=1]\n", "`build_args` works only with the builder commands"),
    ],
)
def test_arguments_that_no_command_would_get_are_refused(project, matrix, message):
    run = project.cmake("", matrix=matrix)("list")
    assert (run.code, message in run.output) == (2, True), run
