import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.errors import UserError
from orchestrator.init import names
from orchestrator.init.choice import find_source
from orchestrator.init.proposal import Entry, Proposal
from orchestrator.init.writing import matrix_text, noxfile_text
from orchestrator.loader import load_spec

AWKWARD = st.text("a #:-{}[],&*!|>'\"\\%@`~\n\r\t\x1b\x7f\x85\xa0é\u2028\ufeff😀")
AWKWARD |= st.sampled_from(["null", "ON", "007", "---", "{{ 1 }}", "a\nreruns: 9"])


@given(AWKWARD)
def test_text_from_the_project_stays_text(tmp_path_factory, word):
    proposal = Proposal(
        error=word,
        keys={"preset": Entry(word, word), "cmake_program": Entry(word, word, verified=False)},
        cmake={"A": Entry(word, word), "B": Entry(word, word, verified=False)},
        suites=[Entry({"runner": "lit", "args": [word]}, word)],
        public_headers=[word],
    )
    file = tmp_path_factory.getbasetemp() / "proposed.yaml"
    file.write_text(matrix_text(proposal), encoding="utf-8")
    assert load_spec(file).model_dump(exclude_defaults=True, exclude={"build_types", "ci", "pip", "timeouts"}) == {
        "preset": word,
        "cmake": {"A": word},
        "tests": [{"runner": "lit", "args": [word]}],
        "audits": {"public_headers": [word]},
    }


@given(AWKWARD)
def test_the_noxfile_registers_the_matrix_by_its_name(name):
    registered = []
    exec(noxfile_text(name).partition("\n")[2], {"register": registered.append})
    assert registered == [name]


def test_test_switches_are_ranked_and_look_alikes_left_out():
    idle = ["X_BUILD_CUDA_TESTS", "X_BUILD_TESTS", "X_FUZZ_TESTS", "USE_LATEST", "INSTALL_GTEST", "X_NETWORK_TESTS"]
    switches = dict.fromkeys(idle, False) | {"ENABLE_TESTS": True, "SkipUnitTests": True}
    found = names.test_switches(switches, ["BUILD_TESTING", "tests", "CMAKE_TESTING_ENABLED"])
    assert found == ["SkipUnitTests", "X_BUILD_TESTS", "BUILD_TESTING", "X_BUILD_CUDA_TESTS"]


def test_assertion_and_abi_switches():
    options = ["LLVM_ENABLE_ASSERTIONS", "X_NO_ASSERTS", "X_STATIC_ASSERT", "X_ASSERT_HANDLER", "X_ABI_CHECKS", "X_ABI"]
    assert names.assertion_switches(options) == ["X_NO_ASSERTS", "LLVM_ENABLE_ASSERTIONS"]
    assert names.abi_switches([*options, "STABILITY_CHECKS"]) == ["X_ABI_CHECKS"]
    assert names.value_for("X_NO_ASSERTS", True) == "OFF"


def test_several_projects_below_a_folder_are_named(tmp_path):
    for name in ("examples", "one", "two"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "CMakeLists.txt").write_text(f"project({name})\n")
    with pytest.raises(UserError, match=r": one, two\. Name one with --source"):
        find_source(tmp_path, None)
