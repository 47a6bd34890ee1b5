import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.errors import UserError
from orchestrator.loader import load
from orchestrator.matrix.cells import DERIVED, drivers, settings_of_id
from orchestrator.matrix.config import Compiler, Spec
from orchestrator.matrix.expand import expand
from orchestrator.matrix.pairwise import pairwise


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("matrix")
    (folder / "CMakeLists.txt").touch()

    def read(text, **options):
        (folder / "matrix.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load(folder / "matrix.yaml", **options)

    return read


def ids(cells):
    return [cell.id for cell in cells]


@pytest.mark.parametrize("text", ["", "# nothing yet\n", "---\n", "cmake:\ntests:\nknown: ~\n"])
def test_defaults(read, text):
    project = read(text)
    assert ids(project.cells) == ["Release", "RelWithDebInfo", "RelWithAsserts", "Debug"]
    assert [suite.runner for suite in project.cells[0].suites] == ["ctest"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(read, encoding):
    assert ids(read("\r\nbuild_types:\r\n  - release\r\n\r\n  - NONE\r\n".encode(encoding)).cells) == [
        "Release",
        "None",
    ]


def test_values_stay_as_typed(read):
    cell = read("cmake: {A: ON, B: 3.10, C: 007, D: null, E: '', F: yes}").cells[0]
    assert cell.cmake == {"A": "ON", "B": "3.10", "C": "007", "D": "null", "E": "", "F": "yes"}


def test_ids_settings_exclude_and_include(read):
    project = read("""
        build_types: [Debug]
        abi_checks: {option: ABI, on: FORCE_ON, off: FORCE_OFF}
        compilers: [clang-16]
        sanitizers: [none, thread]
        axes: {backend: {serial: , threads: {}}}
        exclude: [{abi_checks: true}, {sanitizer: thread, backend: [serial]}]
        include: [{build_type: minsizerel, sanitizer: address}]
    """)
    assert ids(project.cells) == [
        "Debug-abi_off-compiler_clang-16-backend_serial",
        "Debug-abi_off-compiler_clang-16-backend_threads",
        "Debug-abi_off-compiler_clang-16-sanitizer_thread-backend_threads",
        "MinSizeRel-abi_on-compiler_clang-16-sanitizer_address-backend_serial",
    ]
    assert [cell.cmake["ABI"] for cell in project.cells] == ["FORCE_OFF"] * 3 + ["FORCE_ON"]
    assert settings_of_id(project.cells[3].id) == project.cells[3].settings


def test_later_overlays_win_and_lists_add_up(read):
    text = """
        cmake: {A: top, B: top, C: top, D: top, "E:STRING": top}
        flags: -Wall
        defines: [N=1]
        build_types: [{name: Mine, base: Release, asserts: on, cmake: {B: type, C: type}, flags: [-Wextra]}]
        axes: {x: {one: {cmake: {C: axis, D: axis}, defines: [N=2]}}}
        overrides: [{when: {asserts: on}, cmake: {D: override, E: override}}, {when: {asserts: off}, cmake: {A: no}}]
    """
    (cell,) = read(text, variables={"E": "option"}).cells
    assert cell.cmake == {"A": "top", "B": "type", "C": "axis", "D": "override", "E": "option"}
    assert (cell.flags, cell.defines) == (("-Wall", "-Wextra"), ("N=2",))
    assert (cell.base_type, cell.strips_ndebug) == ("Release", True)


def test_anchors_and_merges(read):
    cells = read("build_types: [Debug]\naxes: {x: {a: &a {flags: [-O1]}, b: {<<: *a, defines: [B]}}}").cells
    assert (cells[1].flags, cells[1].defines) == (("-O1",), ("B",))


def test_the_definition_follows_only_what_changes_a_result(read):
    def definition(text):
        project = read(text)
        return project.definition(project.cells[0])

    assert definition("") == definition("known: [{test: a, reason: b}]\nseverity: {absent: off}\nreruns: 2")
    assert len({definition(text) for text in ["", "defines: [A]", "tests: []", "env: {A: b}", "preset: ci"]}) == 5


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("source: .\nbuild_type: [Release]", 2, "Did you mean 'build_types'"),
        ("build_types:\n- Release\n- Degub", 3, "Did you mean 'Debug'"),
        ("build_types: [Debug, debug]", 1, "listed twice"),
        ("build_types: []", 1, "must not be empty"),
        ("build_types:\n- Debug\n- {name: Fast}", 3, "needs a `base`"),
        ("\ntests:\n- runner: ctest\n- runner: pytset", 4, "Did you mean 'pytest'"),
        ("tests:\n- runner: lit\n  arg: [x]", 3, "Did you mean 'args'"),
        ("tests:\n- {runner: gtest, args: [{build}]}", 2, "Quote text"),
        ("exclude:\n- {build_type: Debug}\n- {assert: on}", 3, "Did you mean 'asserts'"),
        ("sets:\n  quick:\n  - build_type:\n    - Debug\n    - Relase", 5, "Did you mean 'Release'"),
        ("sets:\n  weekly: pairwse", 2, "Did you mean 'pairwise'"),
        ("sets:\n  quick: {build_type: None}", 2, "selects no cell"),
        ("exclude: [{optimized: [on, off]}]", 1, "leaves no cell"),
        ("known:\n- {test: a}", 2, "`reason` is missing"),
        ("known:\n- {reason: a}", 2, "needs one of"),
        ("known:\n- reason: a\n  test: b\n  until: soon", 4, "date"),
        ("severity:\n  absnt: off", 2, "Did you mean 'absent'"),
        ("timeouts:\n  test: -1", 2, "greater than 0"),
        ("abi_checks: {}", 1, "either `option` or `define`"),
        ("axes:\n  x:\n    ../up: {}", 3, "letters, digits"),
        ("axes:\n  asserts: {a: {}}", 2, "built-in setting"),
        ("cmake: {A: 1}\ncmake: {B: 2}", 2, "given twice"),
        ("cmake:\n\tA: 1", 2, "not valid YAML"),
        ("reruns: 1\n---\nreruns: 2", 3, "second document"),
        ("- Release", 1, "expected a map"),
        ("\nsource: nowhere", 2, "does not exist"),
        ("version: 2", 1, "unknown version"),
        (b"# caf\xe9\n", 1, "UTF-8"),
    ],
)
def test_a_mistake_names_its_line_and_cause(read, text, line, words):
    with pytest.raises(UserError) as raised:
        read(text)
    assert f"matrix.yaml:{line}: " in str(raised.value)
    assert words in str(raised.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("#" * (2 << 20), "1 MiB"),
        ("flags: " + "[" * 5000, "nested deeper"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 60)), "aliases"),
        ("flags: &a [*a]", "no anchor"),
        ("axes: {" + ", ".join(f"x{n}: {{a: , b: }}" for n in range(64)) + "}", "limit is 4096"),
    ],
    ids=["size", "depth", "aliases", "cycle", "cells"],
)
def test_limits(read, text, words):
    with pytest.raises(UserError, match=words):
        read(text)


WORDS = [*Spec.model_fields, "name", "base", "runner", "when", "asserts", "on", "Debug", "reason", "option", "macros"]
TREES = st.recursive(
    st.sampled_from([*WORDS, "", "~", "1", "*a", "&a x", "!!int x", "'\\0'", "~nobody"]),
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.dictionaries(st.sampled_from([*WORDS, "<<"]), inner, max_size=3).map(
            lambda pairs: "{" + ", ".join(f"{key}: {value}" for key, value in pairs.items()) + "}"
        )
    ),
)


@given(st.binary(max_size=60) | st.builds("{}: {}".format, st.sampled_from(list(Spec.model_fields)), TREES))
def test_any_text_loads_or_is_refused_with_a_line(read, text):
    try:
        assert read(text).cells
    except UserError as error:
        assert "matrix.yaml:" in str(error)


@pytest.mark.parametrize(
    ("name", "c", "cxx"),
    [
        ("gcc", "gcc", "g++"),
        ("clang-16", "clang-16", "clang++-16"),
        ("g++-12", "gcc-12", "g++-12"),
        ("clang++", "clang", "clang++"),
        ("aarch64-linux-gnu-gcc", "aarch64-linux-gnu-gcc", "aarch64-linux-gnu-g++"),
        ("icx", "icx", "icpx"),
        ("amdclang", "amdclang", "amdclang++"),
        ("gcc13", "gcc13", "g++13"),
        ("mpicc", "mpicc", "mpicxx"),
        ("emcc", "emcc", "em++"),
        ("hipcc", "hipcc", "hipcc"),
        ("nvcc", "nvcc", "nvcc"),
    ],
)
def test_the_cxx_driver_follows_from_the_name(name, c, cxx):
    assert drivers(Compiler(name=name)) == {"C": c, "CXX": cxx}


@settings(max_examples=25)
@given(st.lists(st.integers(1, 3), max_size=2), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=3))
def test_pairwise_covers_every_feasible_pair_and_keeps_asserts_decidable(sizes, exclusions):
    axes = {f"x{axis}": {f"v{value}": {} for value in range(size)} for axis, size in enumerate([4, 4, *sizes])}
    cells = expand(Spec(axes=axes, exclude=[{"x0": [f"v{a}"], "x1": [f"v{b}"]} for a, b in exclusions]))

    def pairs(some):
        values = ([item for item in cell.settings.items() if item[0] not in DERIVED] for cell in some)
        return {pair for items in values for pair in itertools.combinations_with_replacement(items, 2)}

    chosen = pairwise(cells)
    assert pairs(chosen) == pairs(cells)
    differences = [dict(a.settings.items() ^ b.settings.items()).keys() for a, b in itertools.combinations(chosen, 2)]
    assert {"build_type", "asserts"} in differences
    assert len(chosen) <= 40
