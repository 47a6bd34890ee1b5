import pytest

from orchestrator.toolchain.commands import CompileCommand, with_asserts
from orchestrator.toolchain.modules import has_module_directive

GCC = "g++ -O2 -fmodules-ts -fmodule-mapper=a.o.modmap -MD -fdeps-format=p1689r5"


@pytest.fixture
def unit(tmp_path):
    def make(start, files):
        for name, text in files.items():
            (tmp_path / name).write_text(text)
        return CompileCommand(tmp_path / "a.cpp", tmp_path, f"{start} -o a.o -c a.cpp", "a.o")

    return make


def test_response_files_are_read(unit):
    files = {"outer": '-DA="b c" @inner -MD', "inner": "-DNDEBUG\n", "loop": "@loop"}
    assert unit("cc @outer", files).flags == ["-DA=b c", "-DNDEBUG"]
    assert unit("nvcc --options-file inner", files).flags == ["-DNDEBUG"]
    assert unit("cc @gone @loop", files).unread_response_files == ["gone", "loop"]


@pytest.mark.parametrize(("start", "flags"), [(GCC, ["-O2", "-fmodules-ts"]), ("clang++ -O2 @a.o.modmap", ["-O2"])])
def test_a_map_that_the_build_has_yet_to_make_is_left_out(unit, start, flags):
    found = unit(start, {})
    assert (found.flags, found.modules.is_missing) == (flags, True)


def test_clang_reads_interfaces_and_writes_none(unit):
    modmap = '-x c++-module\n-fmodule-output="a.pcm"\n-fmodule-file="b=b.pcm"\n'
    found = unit("clang++ @a.o.modmap", {"a.o.modmap": modmap, "a.cpp": "export module a;"})
    assert (found.flags, found.language, found.modules.provides) == (["-x", "c++", "-fmodule-file=b=b.pcm"], "c++", "a")


@pytest.mark.parametrize("start", [GCC, "g++ -O2 -fmodules-ts"])
def test_gcc_writes_an_interface_only_where_it_is_told_to(unit, tmp_path, start):
    found = unit(start, {"a.o.modmap": "$root .\na:part a.gcm\n", "a.cpp": "module;\nmodule a : part;\n"})
    assert found.flags == ["-O2"]
    mapper = found.replay(found.flags, tmp_path / "private.gcm")[-1].removeprefix("-fmodule-mapper=")
    assert (tmp_path / mapper).read_text() == f"$root .\na:part {tmp_path}/private.gcm\n"


def test_only_directives_count_as_uses_of_modules():
    assert all(map(has_module_directive, ["import std;", "export import :part;", "import <vector>;", "module;"]))
    assert not any(map(has_module_directive, ["module = 1;", "import(x);", "// import a;", "module->dump();"]))


@pytest.mark.parametrize(
    ("flags", "on", "off"),
    [
        ("-O2 -DNDEBUG", "-O2", "-O2 -DNDEBUG"),
        ("-DQT_CORE_LIB", "-DQT_CORE_LIB", "-DQT_CORE_LIB -DQT_NO_DEBUG -DNDEBUG"),
        ("-DQT_NO_DEBUG -DQT_NO_DEBUG_OUTPUT", "-DQT_NO_DEBUG_OUTPUT", "-DQT_NO_DEBUG_OUTPUT -DQT_NO_DEBUG -DNDEBUG"),
        ("-DQT_DEBUG", "-DQT_DEBUG", "-DQT_NO_DEBUG -DNDEBUG"),
    ],
)
def test_qts_switch_follows_ndebug(flags, on, off):
    assert [with_asserts(flags.split(), side) for side in ("on", "off")] == [on.split(), off.split()]
