import json

import pytest

from orchestrator.errors import UserError
from orchestrator.matrix.config import Overlay, Spec
from orchestrator.matrix.expand import as_release, expand
from orchestrator.matrix.presets import Presets


def presets_of(folder, *configure, **more):
    document = {"version": 6, "configurePresets": list(configure), **more}
    (folder / "CMakePresets.json").write_text(json.dumps(document), encoding="utf-8")
    return Presets(folder, {"HOME": "/home/me"})


def cell_of(folder, entry, **fields):
    presets = presets_of(folder, {"name": "p", **fields}).configure
    return expand(Spec.model_validate({"build_types": [{"preset": "p", **entry}]}), presets=presets)[0]


@pytest.mark.parametrize(
    ("variables", "entry", "expected"),
    [
        ({"CMAKE_BUILD_TYPE": "release"}, {}, ("release", "off", "on")),
        ({"CMAKE_BUILD_TYPE": "Debug"}, {}, ("Debug", "on", "off")),
        ({}, {}, ("None", "on", "off")),
        ({"CMAKE_BUILD_TYPE": "Release", "CMAKE_CXX_FLAGS_RELEASE": "-O2"}, {}, ("Release", "on", "on")),
        ({"CMAKE_BUILD_TYPE": "Fast", "CMAKE_C_FLAGS_FAST": "-Ofast -D NDEBUG"}, {}, ("Fast", "off", "on")),
        ({"CMAKE_BUILD_TYPE": "Debug", "CMAKE_C_FLAGS": "-O1"}, {}, ("Debug", "on", "on")),
        ({"CMAKE_BUILD_TYPE": "Release"}, {"asserts": "on"}, ("Release", "on", "on")),
        ({"CMAKE_BUILD_TYPE": "Debug"}, {"base": "RelWithAsserts"}, ("RelWithDebInfo", "on", "on")),
    ],
)
def test_a_presets_variables_give_its_expected_settings(tmp_path, variables, entry, expected):
    cell = cell_of(tmp_path, entry, cacheVariables=variables)
    assert (cell.id, (cell.base_type, cell.settings["asserts"], cell.settings["optimized"])) == ("p", expected)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, "Debug"),
        ({"CMAKE_CONFIGURATION_TYPES": "Release;Debug", "CMAKE_BUILD_TYPE": "Debug"}, "Release"),
        ({"CMAKE_DEFAULT_BUILD_TYPE": "MinSizeRel"}, "MinSizeRel"),
    ],
)
def test_a_multi_config_preset_has_the_type_that_a_plain_build_makes(tmp_path, variables, expected):
    assert cell_of(tmp_path, {}, generator="Ninja Multi-Config", cacheVariables=variables).base_type == expected


def test_a_cell_keeps_its_presets_spelling_beside_the_built_in_types():
    matrix = {"build_types": [{"preset": "debug"}, {"preset": "x64 (ci)"}], "include": [{"build_type": "Debug"}]}
    spec = Spec.model_validate(matrix)
    cells = expand(spec)
    assert [(cell.id, cell.preset) for cell in cells] == [("debug", "debug"), ("x64_ci_", "x64 (ci)")]
    assert as_release(spec, cells[0].settings, Overlay()).preset == "debug"


def test_a_test_preset_inherits_its_filter_and_the_environment_of_its_configure_preset(tmp_path):
    configure = {"name": "p", "environment": {"A": "$penv{HOME}/a", "B": "1"}}
    common = {"name": "common", "hidden": True, "configurePreset": "p", "filter": {"exclude": {"label": "slow"}}}
    own = {"name": "t", "inherits": "common", "environment": {"B": None, "C": "$env{A}/${presetName}"}}
    presets = presets_of(tmp_path, configure, testPresets=[common, own | {"filter": {"exclude": {"name": "$env{C}"}}}])
    (found,) = presets.of(presets.configure["p"], "test")
    assert found.environment == {"A": "/home/me/a", "C": "/home/me/a/t"}
    assert [found.get("filter", "exclude", key) for key in ("label", "name")] == ["slow", "/home/me/a/t"]


def test_circles_in_a_file_that_cmake_would_refuse_come_to_an_end(tmp_path):
    first = {"name": "a", "inherits": "b", "environment": {"X": "$env{Y}", "Y": "$env{X}!"}}
    presets = presets_of(tmp_path, first, {"name": "b", "inherits": "a"}, include=["CMakePresets.json"])
    assert presets.configure["b"].environment["X"].endswith("!")


@pytest.mark.parametrize(
    "text",
    ["", "[]", '{"version": 3,}', '{"version": 3, "configurePresets": [{}]}', '{"version": 4, "include": ["no.json"]}'],
)
def test_a_damaged_file_is_named(tmp_path, text):
    (tmp_path / "CMakePresets.json").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=r"\.json: "):
        Presets(tmp_path, {})


def test_a_multi_config_preset_has_the_type_that_its_build_presets_name(tmp_path):
    builds = [{"name": "b", "configurePreset": "p", "configuration": "Release"}]
    presets = presets_of(tmp_path, {"name": "p", "generator": "Ninja Multi-Config"}, buildPresets=builds)
    assert presets.configure["p"].build_type == "Release"
