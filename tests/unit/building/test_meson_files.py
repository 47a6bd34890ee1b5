"""Meson's options, messages and manifest, as text."""

from pathlib import Path

import pytest

from orchestrator import owned
from orchestrator.building.meson import arguments, manifest
from orchestrator.building.meson.ndebug_lines import overriding_lines
from orchestrator.building.meson.options import parse_options, spelled_for_meson
from orchestrator.building.meson.setup_errors import download_gaps, unknown_options
from orchestrator.building.staged import relocate_package_files
from orchestrator.diagnostics.locator import Locator
from orchestrator.errors import UserError
from orchestrator.matrix.config import Overlay, Spec
from orchestrator.matrix.expand import expand

OPTIONS = """
# option('gone', type: 'boolean')
option('tests', description: 'type: \\'string\\' (really) # not a comment', type: 'boolean', value: false)
option('checks',
       type : 'feature')
option('mode', type: 'combo', choices: ['auto', 'yes', 'no'])
option('title', type: 'string', value: 'on')
"""
MANIFEST = """\
rule c_COMPILER
 command = cc $ARGS -MD -MQ $out -MF $DEPFILE -o $out -c $in

rule cpp_COMPILER
 command = /usr/bin/sccache c++ $ARGS -o $out -c $in

rule fortran_COMPILER
 command = gfortran $ARGS -o $out -c $in

rule c_LINKER_RSP
 command = cc @$out.rsp
 rspfile_content = $ARGS -o $out $in $LINK_ARGS

build t.o: c_COMPILER ../t.c
 ARGS = -DLEVEL=1

build build.ninja: REGENERATE_BUILD ../meson.build
 pool = console
"""


def test_options_are_read_past_comments_and_descriptions():
    defaults = {name: (option.kind, option.default) for name, option in parse_options(OPTIONS).items()}
    assert defaults == {
        "tests": ("boolean", "false"),
        "checks": ("feature", "auto"),
        "mode": ("combo", "auto"),
        "title": ("string", "on"),
    }


@pytest.mark.parametrize(
    ("key", "value", "spelled"),
    [
        ("tests", "ON", "true"),
        ("checks", "OFF", "disabled"),
        ("checks", "auto", "auto"),
        ("mode", "true", "yes"),
        ("title", "ON", "ON"),
        ("werror", "off", "false"),
        ("dep:checks", "ON", "enabled"),
    ],
)
def test_a_switch_gets_the_words_of_its_option(tmp_path, key, value, spelled):
    (tmp_path / "subprojects/dep").mkdir(parents=True)
    (tmp_path / "meson.options").write_text(OPTIONS)
    (tmp_path / "subprojects/dep/meson_options.txt").write_text(OPTIONS)
    assert spelled_for_meson(tmp_path, key, value) == spelled


@pytest.mark.parametrize(
    ("build_type", "expected"),
    [
        ("Release", ("release", "true")),
        ("RelWithDebInfo", ("debugoptimized", "true")),
        ("RelWithAsserts", ("debugoptimized", "false")),
        ("Debug", ("debug", "false")),
        ("MinSizeRel", ("minsize", "true")),
        ("None", ("plain", "false")),
        ({"name": "Hardened", "base": "Release", "asserts": "on"}, ("release", "false")),
        ({"name": "Bare", "base": "Debug", "asserts": "off"}, ("debug", "true")),
        ({"name": "minsize", "asserts": "on", "optimized": "on"}, ("minsize", "false")),
        ({"name": "Own", "asserts": "on", "optimized": "on"}, ()),
    ],
)
def test_a_build_type_becomes_buildtype_and_b_ndebug(tmp_path, build_type, expected):
    (cell,) = expand(Spec.model_validate({"build_types": [build_type]}))
    options = arguments.cell_options(tmp_path, cell)
    assert [options[name] for name in ("buildtype", "b_ndebug") if name in options] == list(expected)
    assert ("optimization" in options) == bool(expected)


def test_the_command_line_wins_and_keeps_a_subprojects_other_options(tmp_path):
    spec = Spec.model_validate({"options": {"a": "1"}, "abi_checks": {"option": "dep:abi"}})
    cell = expand(spec, Overlay(cmake={"a": "2", "dep:b": "3"}))[0]
    assert arguments.users_options(tmp_path, cell) == {"a": "2", "dep:abi": "true", "dep:b": "3"}


def test_a_missing_meson_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", str(tmp_path / "python"))
    with pytest.raises(UserError, match=r"buildparity\[meson\]"):
        arguments.meson_program({"PATH": str(tmp_path)})


def test_a_cells_flags_come_last_in_the_rules_of_c_and_cxx():
    additions = manifest.Additions(["LEVEL=2", "COST=$5 a"], ["-O1"], ["-lm"], "/bin/ccache")
    lines = manifest.amended(MANIFEST, additions).split("\n")
    flags = "-ULEVEL -DLEVEL=2 '-DCOST=$$5 a' -O1"
    assert f" command = /bin/ccache cc $ARGS {flags} -MD -MQ $out -MF $DEPFILE -o $out -c $in" in lines
    assert f" command = /usr/bin/sccache c++ $ARGS {flags} -o $out -c $in" in lines
    assert " command = gfortran $ARGS -o $out -c $in" in lines
    assert " rspfile_content = $ARGS -o $out $in $LINK_ARGS -O1 -lm" in lines
    assert lines[-2:] == ["build build.ninja: phony", ""]


@pytest.mark.parametrize(
    "error", ['Unknown options: "b, dep:c"', 'In subproject dep: Unknown options: "dep:c"', 'Unknown option: "dep:c".']
)
def test_only_the_users_own_unknown_options_are_left_out(error):
    assert unknown_options(f"meson.build:1:0: ERROR: {error}\n", {"a": "1", "dep:c": "1"}) == {"dep:c"}


def test_an_optional_subproject_that_was_not_downloaded_is_a_gap():
    (gap,) = download_gaps(
        "Subproject dep is buildable: NO (disabling)\ncould not get file:///a is the internet available?"
    )
    assert not gap.blocks


def test_only_a_single_line_that_may_override_ndebug_is_given_as_the_place(tmp_path):
    top = tmp_path / "meson.build"
    top.write_text("project('a', default_options: [\n'b_ndebug=true'])\n# -DNDEBUG\nargs = ['-DNDEBUG']\n")
    assert [setting.line for setting in overriding_lines(True, [top], [top])] == [4]
    top.write_text("args = ['-DNDEBUG']\nlibrary('a', override_options: ['b_ndebug=true'])\n")
    assert [setting.line for setting in overriding_lines(True, [top], [top])] == [None, None]


def test_a_path_from_the_tree_to_the_sources_is_made_portable():
    locator = Locator(Path("/p"), Path("/p"), Path("/p/.buildparity/cells/Debug/build"))
    system = "/usr/lib/gcc/x/12/../../../../include/vector"
    assert locator.portable(f"../../../../src/a.c:3: {system}") == f"src/a.c:3: {system}"


def test_a_staged_package_file_survives_a_space_in_the_path(tmp_path):
    stage = owned.claim(tmp_path / "a b")
    (stage / "opt").mkdir(parents=True)
    (stage / "pool.pc").write_text("prefix=/opt\n")
    relocate_package_files(stage)
    assert (stage / "pool.pc").read_text() == f"prefix={tmp_path}/a\\ b/opt\n"
