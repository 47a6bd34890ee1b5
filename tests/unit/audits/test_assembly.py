import pytest

from orchestrator.audits.macros import assembly, backends


def arm(stop, effect="\tret"):
    bodies = {"stop": stop, "effect": effect, "empty": "\tret"}
    return "".join(f"bp_probe_{name}:\n{body}\n\t.size\tbp_probe_{name}, .\n" for name, body in bodies.items())


@pytest.mark.parametrize(
    ("code", "behavior"),
    [
        (arm("\tcmp\tw0, 0\n\tble\t.L2\n\tret\n.L2:\n\tbl\tabort"), "check"),
        (arm("\tcmp\tw0, 0\n\tble\t.L2\n\tret\n.L2:\n\tbrk\t#1000\n\tbl\tbp_went_on"), "check"),
        (arm("\tbl\tputs\n\tbl\tbp_went_on\n\tret", "\tbl\tbp_effect\n\tret"), "evaluates"),
        (arm("\tbl\tbp_went_on\n\tret"), "no-op"),
        (arm("\tret"), "assume"),
        ("", "unknown"),
    ],
)
def test_code_for_another_processor_is_read(code, behavior):
    assert assembly.behavior(code) == behavior


def test_the_condition_goes_where_the_parameter_names_point():
    assert assembly.argument_lists(["message", "ok"]) == [['"m"', assembly.CONDITION]]
    assert [assembly.CONDITION, '"m"'] in assembly.argument_lists(["..."])


def test_the_newest_versioned_compiler_stands_in_for_a_missing_name(tmp_path):
    for name in ("clang++-9", "clang++-16", "clang++-17.old"):
        (tmp_path / name).touch(mode=0o755)
    assert backends.find_program(["hipcc", "clang++"], str(tmp_path)) == str(tmp_path / "clang++-16")
    assert backends.find_program(["icpx"], str(tmp_path)) is None


def test_nvcc_gets_only_the_flags_that_it_understands():
    options = [("-DPAIR=1,2",), ("-fPIC",), ("-iquote", "src"), ("-std=gnu++23",)]
    assert backends.for_another_compiler(options, nvcc=True) == [("-DPAIR=1\\,2",), ("-Isrc",), ("-std=c++20",)]
