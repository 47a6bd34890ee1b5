"""The step that `workflows --step` prints, run in a shallow clone as a runner would run it."""

import pytest
from conftest import Project
from ruamel.yaml import YAML

BROKEN = "#include <assert.h>\nvoid {}(void) {{\n  assert(undeclared);\n}}\n"


@pytest.fixture
def origin(project):
    project.write({"old.c": BROKEN.format("old"), "new.c": "int new;\n"}).cmake("add_library(a old.c new.c)\n").commit()
    return project


def run_step(origin, base):
    """The step's run, and the summary that it wrote."""
    clone = Project(origin.folder.with_name("clone"))
    origin.git("clone", "-q", "--depth=1", origin.folder.as_uri(), str(clone.folder))
    assert clone.call("sh", "-c", "cmake -B out -G Ninja -DCMAKE_BUILD_TYPE=Release && ninja -C out").code == 0
    printed = origin.call("sh", "-c", "buildparity workflows --step --build-dir out 2> /dev/null").output
    (step,) = YAML(typ="safe", pure=True).load(printed)
    summary = origin.folder.with_name("summary")
    env = step["env"] | {"PARITY_BASE": base, "GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    return clone.call("bash", "-eo", "pipefail", "-c", step["run"], env=env), summary.read_text()


def test_it_fetches_enough_history_and_checks_only_the_change(origin):
    origin.git("checkout", "-qb", "base")
    base = origin.commit("on the base")
    origin.git("checkout", "-q", "main")
    origin.write({"new.c": BROKEN.format("new")})
    for _ in range(4):
        origin.commit()
    run, summary = run_step(origin, base)
    assert (run.code, run.only()["location"]) == (1, {"file": "new.c", "line": 3})
    assert "::error file=new.c,line=3" in run.output and "new.c:3" in summary
    assert not (origin.folder / ".github").exists()


@pytest.mark.parametrize(("base", "warns"), [("0" * 40, False), ("1" * 40, True)])
def test_without_a_base_it_checks_everything(origin, base, warns):
    run, _ = run_step(origin, base)
    assert (run.only()["location"]["file"], "::warning::The history" in run.output) == ("old.c", warns)


def test_a_builder_that_check_cannot_follow_is_refused(project):
    run = project.write({"matrix.yaml": "builder: {build: make}"})("workflows", "--step")
    assert (run.code, "only CMake and Meson" in run.output) == (2, True)
