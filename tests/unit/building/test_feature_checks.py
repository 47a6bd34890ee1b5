import pytest

from orchestrator.building.cmake.checks.answers import is_answer
from orchestrator.building.cmake.checks.check import Check
from orchestrator.building.cmake.checks.inputs import read_inputs

LATER = 1 << 62


@pytest.mark.parametrize(
    ("exit_code", "output", "kept"),
    [
        (0, "", True),
        (1, "src.c:1:10: fatal error: extra.h: No such file or directory\n", True),
        (1, "cc: error: unrecognized command-line option '-Wfoo'\n", True),
        (1, "src.c:(.text+0x5): undefined reference to `f'\ncollect2: error: ld returned 1 exit status\n", True),
        (1, "cc: fatal error: Killed signal terminated program cc1\n", False),
        (1, "src.c:1:1: fatal error: error writing to /tmp/cc.s: No space left on device\n", False),
        (1, "cc: fatal error: cannot execute 'cc1': vfork: Resource temporarily unavailable\n", False),
        (1, "", False),
        (-9, "src.c:1:1: error: expected ';'\n", False),
    ],
)
def test_only_a_yes_or_a_no_is_kept(exit_code, output, kept):
    assert is_answer(exit_code, output) == kept


def prepared(tree, name, source="int x;", **env):
    folder = tree / f"CMakeFiles/CMakeScratch/TryCompile-{name}"
    folder.mkdir(parents=True)
    (folder / "src.c").write_text(source)
    (folder / "build.ninja").write_text(f"build cmTC_{name}: cc {str(folder).replace(' ', '$ ')}/src.c")
    return Check(folder, ["ninja", f"cmTC_{name}"], env)


def test_the_key_has_the_source_and_the_environment_but_no_random_name(tmp_path):
    key = prepared(tmp_path / "one tree", "a").key()
    assert key and key == prepared(tmp_path / "another tree", "b", NOX_CURRENT_SESSION="cell").key()
    assert key != prepared(tmp_path / "one tree", "c", "int y;").key()
    assert key != prepared(tmp_path / "one tree", "d", CPATH="/opt").key()
    assert prepared(tmp_path, "e", "char day[] = __DATE__;").key() is None


@pytest.mark.parametrize(
    ("record", "started", "kept"),
    [
        ("r{tree}/there.h", LATER, True),
        ("r{tree}/there.h", 0, False),  # changed while the check ran
        ("r{tree}/gone.h", LATER, False),
        ("-{tree}/there.h", LATER, False),
        ("w{tree}/there.h", LATER, False),
        ("!{tree}/there.h", LATER, False),
        ("x{tree}/ld", LATER, False),  # it was started, and never traced
        ("p{tree}/there.h", LATER, False),
        ("-{folder}/../../../config.h", LATER, False),
    ],
)
def test_a_trace_counts_only_if_it_tells_all(tmp_path, record, started, kept):
    check = prepared(tmp_path, "a")
    for name in ("there.h", "ninja", "ld"):
        (tmp_path / name).touch(0o755)
    trace = f"p{{tree}}/ninja\0{record}\0".format(tree=tmp_path, folder=check.folder)
    assert bool(read_inputs(check, trace.encode(), started)) == kept
