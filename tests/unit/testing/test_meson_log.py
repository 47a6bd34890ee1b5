"""The names of Meson's tests, its log, and the arguments that select tests."""

import json

from orchestrator.testing.runners.meson.declarations import DeclaredTest, report_names
from orchestrator.testing.runners.meson.log import assign, read_log
from orchestrator.testing.runners.meson.selection import selecting, without_test_names


def declared(name, *command, suites=()):
    return DeclaredTest(name, name, "pool", suites, command)


def line(name, result, *command, started=0):
    entry = {"name": name, "result": result, "command": command, "starttime": started, "returncode": 1, "stdout": ""}
    return json.dumps(entry | {"env": {"TOKEN": "secret"}})


def test_a_name_has_its_suites_and_its_subproject():
    suites = [["my_pool"], ["my_pool"], ["my_pool:a", "my_pool:b"], ["dep"], ["dep:a"]]
    names = report_names([{"name": "t", "suite": each} for each in suites], "my pool")
    assert names == ["t", "t #2", "a+b / t", "dep / t", "dep:a / t"]


def test_the_names_of_old_and_new_versions_are_known():
    tests = [declared("t", "x", suites=("a",)), declared("t", "x")]
    for printed in (["pool:a / t", "pool / t"], ["a - pool:t", "pool:t"]):
        found = assign(read_log([line(printed[1], "OK", "x"), line(printed[0], "FAIL", "x")]), tests)
        assert [found[test].outcome for test in tests] == ["failed", "passed"]


def test_namesakes_with_one_command_go_by_their_start():
    tests = [declared("t", "x"), declared("t", "x")]
    found = assign(read_log([line("t", "OK", "x", started=2), line("t", "FAIL", "x", started=1)]), tests)
    assert [found[test].outcome for test in tests] == ["failed", "passed"]


def test_a_log_that_is_cut_short_gives_no_result_for_the_rest():
    tests = [declared("t", "x", "1"), declared("t", "x", "2"), declared("u", "y")]
    lines = [line("t", "OK", "valgrind", "x", "2"), line("u", "INTERRUPT", "y"), line("t", "OK", "x", "1")[:-9]]
    found = assign(read_log(lines), tests)
    assert list(found) == [tests[1]]
    assert "secret" not in repr(found)


def test_one_failure_among_repeats_stands():
    test = declared("t", "x")
    runs = read_log([line("t", result, "x", started=index) for index, result in enumerate(["OK", "FAIL", "OK"])])
    assert assign(runs, [test])[test].outcome == "failed"


def test_a_test_is_selected_without_its_namesakes_in_other_suites():
    tests = [declared("t[1]", suites=("a",)), declared("t[1]", suites=("b",)), declared("t[1]")]
    assert selecting(tests[:1], tests, (1, 0)) == ["--no-suite=pool:b", ":t[1]"]
    assert selecting(tests[:1], tests, (1, 2)) == ["--no-suite=pool:b", ":t[[]1]"]


def test_a_suites_own_names_give_way_to_ours():
    args = ["--suite", "a", "name", "--slice", "1/2", "--setup=b", "-t", "2", "dep:"]
    assert without_test_names(args) == ["--suite", "a", "--setup=b", "-t", "2"]
