"""The generated workflows in act, for a repository whose test `one` fails in Debug."""

import json
import shutil

import pytest
from stand_ins import github
from stand_ins.hosted import NEEDS_ACT, Site

pytestmark = NEEDS_ACT

ODD = """it's "odd" ${{ github.sha }} $(false) `false`"""
FOLDER, FILE = "my lib", "it's.yaml"
MATRIX = f"""
build_types: [Release, Debug]
reruns: 0
sets: {{pull_request: {{build_type: Debug}}}}
ci:
  install: {json.dumps(ODD)}
  setup: {json.dumps(['cat > "$HUB/setup" << "END"', ODD, "END", 'test ! -e "$HUB/faults/setup-$GITHUB_JOB"'])}
  bisect_minutes: 1
"""
CMAKE = """
cmake_minimum_required(VERSION 3.20)
project(tiny C)
enable_testing()
add_executable(tiny main.c)
add_test(one tiny)
add_test(two tiny again)
"""
MAIN = "#include <assert.h>\nint main(int argc, char **argv) {{\n  assert(argc != 1);\n  assert({});\n}}\n"


def break_second_test(site):
    return site.project.write({f"{FOLDER}/main.c": MAIN.format("argc != 2")}).commit()


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    sources = {FILE: MATRIX, "CMakeLists.txt": CMAKE, "main.c": MAIN.format("argv")}
    sources["noxfile.py"] = "raise SystemExit('the project has its own use for this file')"
    site = Site(tmp_path_factory.mktemp("first-night"))
    site.create({f"{FOLDER}/{name}": text for name, text in sources.items()}, f"{FOLDER}/{FILE}")
    site.results = site.act(1, "schedule")
    return site


@pytest.fixture
def site(first_night, tmp_path):
    """As it is on the day after the first night."""
    for name in ("hub", "project"):
        shutil.copytree(first_night.folder / name, tmp_path / name)
    return Site(tmp_path)


def errors(report):
    return {finding["tests"][0]: finding for finding in report["findings"] if finding["severity"] == "error"}


def test_a_failing_cell_fails_the_night_and_is_reported(first_night):
    assert first_night.results == {"cell": "failure", "parity": "failure"}
    report = first_night.report(1, "nightly-report")
    assert {cell["id"]: cell["status"] for cell in report["cells"]} == {"Release": "passed", "Debug": "failed"}
    assert errors(report)["one"]["status"] == "new"
    assert f"file={FOLDER}/main.c,line=3" in first_night.log
    assert (first_night.artifact(1, "nightly-report") / "report.html").is_file()
    assert (first_night.artifact(1, "cell-Debug") / "Debug/logs.tar.gz").is_file()
    assert len(list(first_night.artifact(1, "history").iterdir())) == 1


def test_the_users_text_arrives_as_typed(first_night):
    assert (first_night.hub / "setup").read_text() == f"{ODD}\n"
    assert (first_night.hub / "python-arguments").read_text().splitlines()[-2:] == ["--", ODD]


def test_the_second_night_builds_on_the_first_and_names_the_commit(site):
    culprit = break_second_test(site)
    site.project.commit("harmless")
    site.act(2, "schedule")
    found = errors(site.report(2, "nightly-report"))
    assert {test: finding["status"] for test, finding in found.items()} == {"one": "persisting", "two": "new"}
    assert len(list(site.artifact(2, "history").iterdir())) == 2
    assert culprit in json.dumps(found["two"]["introduced_by"])


def test_a_night_that_cannot_download_the_history_leaves_it_alone(site):
    site.fault(f"download-{site.name('history')}")
    site.project.write({f"{FOLDER}/main.c": "int main(void) { return 0; }\n"}).commit()
    assert site.act(2, "workflow_dispatch") == {"cell": "success", "parity": "failure"}
    assert site.report(2, "nightly-report")["verdict"] == "pass"
    assert not site.artifact(2, "history").exists()


def test_a_pull_request_passes_on_what_the_baseline_has(site):
    assert site.act(2, "pull_request") == {"baseline": "success", "cell": "success", "parity": "success"}
    report = site.report(2, "report")
    assert [cell["id"] for cell in report["cells"]] == ["Debug"]
    assert errors(report)["one"]["known"]
    # act moves the workspace for each job, so the night's objects are carried along but cannot be hits.
    night, day = (
        {file.name for file in cache.glob("?/?/*")} - {"stats"} for cache in sorted(site.hub.glob("caches/*Debug*"))
    )
    assert night and night <= day


def test_a_pull_request_fails_without_a_baseline_and_takes_none_from_a_fork(site):
    github.add_run(site.hub, 1, "pull_request", f".github/workflows/{site.workflow('nightly').name}", repository=2)
    assert site.act(2, "pull_request") == {"baseline": "success", "cell": "failure", "parity": "failure"}
    assert not errors(site.report(2, "report"))["one"]["known"]


@pytest.mark.parametrize(("fault", "cell_job"), [("upload-{}", "success"), ("setup-cell", "failure")])
def test_a_cell_that_never_reports_makes_the_run_incomplete(site, fault, cell_job):
    site.fault(fault.format(site.name("cell-Debug")))
    assert site.act(2, "pull_request") == {"baseline": "success", "cell": cell_job, "parity": "failure"}
    report = site.report(2, "report")
    assert (report["verdict"], report["cells"][0]["status"]) == ("incomplete", "missing")
