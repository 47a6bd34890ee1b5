import json
import shutil

import pytest

from orchestrator.audits.layout import audit as layout

pytestmark = pytest.mark.needs("gcc", "g++", "readelf")

PUBLIC = "build_types: [Release]\naudits: {public_headers: [include]}\n"
CONFIG = """
#pragma once
#if !defined(NDEBUG)
#define LEVEL 1
#else
#define LEVEL 0
#endif
#if LEVEL > 0
#define DEBUG_ONLY(...) __VA_ARGS__
#else
#define DEBUG_ONLY(...)
#endif
"""
C_TYPES = """
#include "config.h"
#include <assert.h>
typedef struct { int a; DEBUG_ONLY(int tag;) } anonymous_t;
typedef struct { int a; DEBUG_ONLY(int tag;) } *handle_t;
union either { int a; DEBUG_ONLY(double wide;) };
struct bits { unsigned a : 3; DEBUG_ONLY(unsigned seen : 1;) unsigned b : 4; };
struct width { unsigned a : 3 + LEVEL; };
struct padded { long a; char b; DEBUG_ONLY(char seen;) };
struct inner_union { union { int a; DEBUG_ONLY(char raw[2];) }; struct { int x; } named; };
struct array { char bytes[8 + 8 * LEVEL]; };
struct callback { void (*run)(int); DEBUG_ONLY(void (*dump)(void);) };
struct outer { struct nested { int a; DEBUG_ONLY(int b;) } n; struct { int q; } z; };
struct holder { anonymous_t items[2]; int after; };
struct points_only { anonymous_t *item; };
enum kind { ONE, DEBUG_ONLY(TWO,) COUNT };
struct counted { int per_kind[COUNT]; };
struct swapped {
#ifdef NDEBUG
  int a, b;
#else
  int b, a;
#endif
};
#ifdef NDEBUG
#pragma pack(push, 1)
#endif
struct packed { char a; int b; };
#ifdef NDEBUG
#pragma pack(pop)
#endif
static inline struct bits *local(struct bits *p) {
  struct in_function { int a; DEBUG_ONLY(int b;) } x = {0};
  assert(p->seen + x.b); return p;
}
"""
CXX_TYPES = """
#pragma once
#include "private.hpp"
#include <array>
#include <optional>
#include <vector>
namespace n {
struct Virtual { virtual ~Virtual(); DEBUG_ONLY(virtual void dump(int) const;) virtual void run(); };
struct Derived : Virtual { DEBUG_ONLY(void dump(int) const override;) void run() override; };
struct Stable { virtual void dump() const; };
struct Overrides : Stable { DEBUG_ONLY(void dump() const override;) };
struct Epoch { int epoch; };
struct Based DEBUG_ONLY(: Epoch) { int a; };
struct Shared : virtual Epoch { DEBUG_ONLY(int a;) };
class Outer { public: struct Inner; struct In2 { DEBUG_ONLY(int a;) }; int a; };
struct Outer::Inner { int a; DEBUG_ONLY(int b;) };
struct Harmless { int a; DEBUG_ONLY(void dump() const; static int count; using Id = int; Harmless(int);) };
DEBUG_ONLY(struct OneSide { int a; };)
struct Leaks { Leaked leaked; Hidden *hidden; std::vector<Hidden> more; };
struct Wraps { std::optional<Based> based; };
struct alignas(8 + 8 * LEVEL) Aligned { char a[16]; };
template <class T> struct Storage { alignas(T) char bytes[sizeof(T)]; };
struct Stores { Storage<Based> based; };
template <class D> struct Crtp { std::conditional_t<LEVEL, long, int> a; };
struct Curious : Crtp<Curious> {};
template <class T> struct Span { T *data; DEBUG_ONLY(T *end;) };
template <class T> struct Unused { T *data; DEBUG_ONLY(T *end;) };
template <class T> struct Dumps { T *data; DEBUG_ONLY(void dump() const {}) };
#ifdef NDEBUG
inline namespace fast {
#else
inline namespace checked {
#endif
struct Renamed { int a; DEBUG_ONLY(int b;) };
struct Same { int a; };
}
struct HoldsSame { Same same; };
}
"""
SCOPE = "struct scope {\n#ifndef NDEBUG\n  long depth;\n#endif\n  long width;\n};\n"


def by_type(run):
    return {finding["title"].split()[0]: finding for finding in run.findings("layout")}


def library(project, matrix=PUBLIC):
    project.cmake("add_library(scope scope.c)\ntarget_include_directories(scope PUBLIC include)", matrix=matrix)
    return project.write({"include/scope.h": SCOPE, "scope.c": '#include "scope.h"\nstruct scope global;\n'})


def facts(project):
    return json.loads((project.out / "cells/Release/result.json").read_bytes())["audits"]["layout"]


@pytest.mark.parametrize("compiler", ["gcc", pytest.param("clang-16", marks=pytest.mark.slow)])
def test_every_kind_of_change_is_found_once_and_nothing_else(project, compiler):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    body = """
        set(CMAKE_CXX_STANDARD 17)
        add_library(kinds c.c cxx.cpp instances.cpp stamped.cpp)
        target_include_directories(kinds PUBLIC include src)
    """
    project.cmake(body, "C CXX", f"{PUBLIC}compilers: [{compiler}]\n").write(
        {
            "include/config.h": CONFIG,
            "include/c.h": C_TYPES,
            "include/cxx.hpp": CXX_TYPES,
            "include/flag.hpp": '#pragma once\n#include "config.h"\nconstexpr bool debug() { return LEVEL; }\n',
            "include/stamp.hpp": '#include "flag.hpp"\nusing Stamp = char[debug() ? 8 : 1];\n',
            "include/stamped.hpp": '#include "stamp.hpp"\nstruct Stamped { Stamp stamp; };\n',
            "include/unread.hpp": '#include "config.h"\nstruct Unread { int a; DEBUG_ONLY(int b;) };\n',
            "include/broken.hpp": "#include <nowhere.h>\n#ifndef NDEBUG\nstruct Broken {};\n#endif\n",
            "src/private.hpp": """
                #include "config.h"
                struct Leaked { int a; DEBUG_ONLY(int b;) };
                struct Hidden { int a; DEBUG_ONLY(int b;) };
            """,
            "c.c": '#include "c.h"\nstruct in_source { int a; DEBUG_ONLY(int b;) } in_source;\n',
            "cxx.cpp": '#include "cxx.hpp"\n#include "flag.hpp"\n',
            "instances.cpp": '#include "cxx.hpp"\nn::Span<int> numbers;\nn::Span<n::Epoch> epochs;\n',
            "stamped.cpp": '#include "stamped.hpp"\n',
        }
    )
    run = project("check")
    found = by_type(run)
    in_c = "anonymous_t handle_t either bits width padded inner_union array callback nested counted swapped packed"
    in_cxx = "Virtual Based Shared Outer::In2 Outer::Inner Aligned Crtp Span Unused"
    assert set(found) == {*in_c.split(), *(f"n::{name}" for name in in_cxx.split()), "Leaked", "Stamped", "Unread"}
    assert len(run.findings("layout")) == len(found)

    def holders(name):
        return found[name]["details"][-1].removeprefix("Types that contain it, and change with it: ")

    assert holders("anonymous_t") == "holder"
    assert holders("Leaked") == "n::Leaks"
    assert holders("n::Virtual") == "n::Derived"
    assert holders("n::Based") == "n::Storage<n::Based>, n::Stores, n::Wraps"
    assert "Instances: n::Span<int>, n::Span<n::Epoch>" in found["n::Span"]["details"]
    assert "Only with asserts: virtual dump(int) const" in found["n::Virtual"]["details"]
    shifted = ["b", "at 0, bit 4: unsigned int, 4 bits", "at 0, bit 3: unsigned int, 4 bits"]
    assert shifted in found["bits"]["tables"][0]["rows"]
    reasons = "\n".join(gap["reason"] for gap in run.report["gaps"])
    assert "Only with asserts: end" in found["n::Unused"]["details"]
    assert "template" not in reasons
    assert "include/broken.hpp could not be compiled" in reasons
    assert str(project.folder) not in json.dumps(run.findings("layout"))


def test_a_finding_keeps_its_id_across_cells_and_moved_lines(project):
    library(project, "build_types: [Release, Debug]\ntests: []\n")
    first = project("run", "--cell", "Release").only()
    assert (first["severity"], first["location"]) == ("warning", {"file": "include/scope.h", "line": 1})
    assert first["tables"][0]["rows"][0] == ["(size)", "16 bytes", "8 bytes"]
    assert layout.differing_types(facts(project)) == ["scope"]

    project.write({"include/scope.h": "/* moved */\n" + SCOPE})
    second = project("run", "--cell", "Debug").only()
    assert (second["id"], second["location"]["line"]) == (first["id"], 2)

    project.write({"include/scope.h": "struct scope { long depth, width; };\n"})
    assert project("run", "--cell", "Debug").findings() == []


def test_a_unit_that_compiles_one_way_only_does_not_hide_the_type(project):
    library(project).write({"scope.c": '#include "scope.h"\n#ifndef NDEBUG\nint broken = ;\n#endif\n'})
    assert set(by_type(project("check"))) == {"scope"}


def test_a_unit_that_sets_ndebug_itself_does_not_hide_the_type(project):
    library(project).write({"scope.c": '#undef NDEBUG\n#include "scope.h"\n'})
    assert set(by_type(project("check"))) == {"scope"}


def test_a_header_that_only_the_other_side_includes_is_watched(project):
    chooser = '#ifdef NDEBUG\n#include "fast.h"\n#else\n#include "checked.h"\n#endif\n'
    same = "struct scope { long width; };\n"
    library(project).write({"include/scope.h": chooser, "include/fast.h": same, "include/checked.h": same})
    assert project("check").code == 0
    project.write({"include/checked.h": "struct scope { long width, depth; };\n"})
    assert set(by_type(project("check"))) == {"scope"}


def test_a_type_of_a_dependency_is_blamed_on_the_type_that_holds_it(project):
    (project.folder.parent / "dependency.h").write_text(SCOPE)
    library(project).write({"include/scope.h": '#include "../../dependency.h"\nstruct own { struct scope s; };\n'})
    assert set(by_type(project("check"))) == {"own"}


def test_a_template_in_a_precompiled_header_is_checked(project):
    body = "add_library(scope scope.cpp)\ntarget_precompile_headers(scope PRIVATE include/scope.hpp)"
    project.cmake(body, "CXX", PUBLIC + "tests: []\n")
    project.write({"include/scope.hpp": "template <class T>\n" + SCOPE, "scope.cpp": "scope<int> global;\n"})
    assert set(by_type(project("run"))) == {"scope"}


def test_a_library_of_headers_alone_is_checked(project):
    project.cmake("add_library(scope INTERFACE)", "CXX", PUBLIC).write({"include/scope.hpp": SCOPE})
    assert set(by_type(project("check"))) == {"scope"}


def test_since_looks_only_at_headers_that_the_change_can_reach(project):
    library(project).write({"include/scope.h": '#include "base.h"\n' + SCOPE, "include/base.h": ""}).commit()
    project.write({"scope.c": '#include "scope.h"\nstruct scope renamed;\n'})
    assert project("check", "--since", "HEAD").code == 0
    project.write({"include/base.h": "typedef int count;\n"})
    assert set(by_type(project("check", "--since", "HEAD"))) == {"scope"}


def test_a_broken_readelf_gives_a_gap_and_is_not_remembered(project):
    library(project).write({"../bin/readelf": "#!/bin/sh\necho 'error: out of order' >&2\nexit 1\n"})
    run = project("check", env={"PATH": f"{project.folder.parent}/bin:{project.env['PATH']}"})
    assert run.code == 3
    assert [gap["reason"] for gap in run.report["gaps"]] == ["readelf failed: error: out of order"]
    assert set(by_type(project("check"))) == {"scope"}


def test_public_headers_that_match_nothing_are_refused(project):
    run = library(project, "audits: {public_headers: [inclde]}\n")("check")
    assert run.code == 2
    assert "'inclde' matches no header" in run.output


@pytest.mark.parametrize("source", ['#include "spool.hpp"\n', "int unrelated;\n"])
def test_an_included_file_is_a_header_whatever_its_suffix(project, source):
    matrix = "build_types: [Release]\ntests: []\naudits: {public_headers: [include]}\n"
    project.cmake("add_library(spool spool.cpp)\ntarget_include_directories(spool PUBLIC include)", "CXX", matrix)
    files = {
        "include/spool.hpp": '#include "spool.body"\n',
        "include/spool.body": "struct Reel {\n#ifndef NDEBUG\nlong owner;\n#endif\nint turns;\n};\n",
        "include/notes.txt": "#ifndef NDEBUG\nstruct Prose { no code };\n#endif\n",
        "spool.cpp": source,
    }
    run = project.write(files)("check")
    assert run.only("layout")["location"]["file"] == "include/spool.body"
    assert "layout" not in [gap["check"] for gap in run.report["gaps"]]
