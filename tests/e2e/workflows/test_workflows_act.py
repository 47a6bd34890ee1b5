"""Runs the generated workflows with act, on this machine, in a namespace that has no network but the loopback."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import TOOLS, Project
from stand_ins import github

pytestmark = [pytest.mark.delivery, pytest.mark.needs("act", "unshare", "ip", "git", "cc", "ccache")]

STAND_INS = Path(github.__file__).parent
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


class Site:
    """A repository whose test `one` fails in Debug, and the GitHub that hosts it."""

    def __init__(self, folder):
        self.folder, self.hub, self.project = folder, folder / "hub", Project(folder / "project")

    def create(self):
        (self.hub / "faults").mkdir(parents=True)
        sources = {FILE: MATRIX, "CMakeLists.txt": CMAKE, "main.c": MAIN.format("argv")}
        sources["noxfile.py"] = "raise SystemExit('the project has its own use for this file')"
        self.project.write({f"{FOLDER}/{name}": text for name, text in sources.items()}).commit()
        assert self.project("workflows", "--matrix", f"{FOLDER}/{FILE}").code == 0
        self.project.commit()

    def workflow(self, kind):
        (path,) = self.project.folder.glob(f".github/workflows/*-{kind}.yml")
        return path

    def name(self, artifact):
        return self.workflow("nightly").stem.removesuffix("nightly") + artifact

    def artifact(self, run, name):
        return self.hub / "artifacts" / str(run) / self.name(name)

    def report(self, run, name):
        return json.loads((self.artifact(run, name) / "report.json").read_text())

    def fault(self, name):
        (self.hub / "faults" / name).touch()

    def break_second_test(self):
        return self.project.write({f"{FOLDER}/main.c": MAIN.format("argc != 2")}).commit()

    def act(self, run, event):
        """Each job's result, by its id. act's own word on a matrix's jobs is not to be trusted one by one."""
        workflow = self.workflow("pull-request" if event == "pull_request" else "nightly")
        github.add_run(self.hub, run, event, str(workflow.relative_to(self.project.folder)))
        ref = "refs/pull/1/merge" if event == "pull_request" else "refs/heads/main"
        actions = set(re.findall(r"uses: actions/([\w-]+)\S*@(\S+)", workflow.read_text()))
        inside = {"HUB": self.hub, "STAND_INS": STAND_INS, "GITHUB_RUN_ID": run, "GITHUB_REF": ref}
        inside["GITHUB_REPOSITORY"] = "owner/tiny"
        argv = [
            *("unshare", "-n", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"),
            *(sys.executable, STAND_INS / "github.py", "with_api", shutil.which("act") or TOOLS / "act", event),
            *("-W", workflow, "-P", "ubuntu-latest=-self-hosted", "-s", f"GITHUB_TOKEN={github.TOKEN}", "--json"),
            *("--container-daemon-socket", "-", "--action-offline-mode", "--no-cache-server"),
            *("--artifact-server-addr", "127.0.0.1"),
            *(f"--env={name}={value}" for name, value in inside.items()),
            *(
                f"--local-repository=actions/{name}@{tag}={STAND_INS / name}"
                for name, tag in actions
                if name != "checkout"
            ),
        ]
        env = {
            "PATH": self.project.env["PATH"],
            "LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", ""),
            "HOME": str(self.folder / "home"),
            "HUB": str(self.hub),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{self.folder}/none.sock",
        }
        done = subprocess.run(argv, cwd=self.project.folder, env=env, capture_output=True, text=True, timeout=600)
        events = [json.loads(line) for line in done.stdout.splitlines() if line.startswith("{")]
        told = [each for each in events if not re.match(r"LocalRepo|\W*(Success|Run Pre|Run Post)", each["msg"])]
        self.log = "".join(f"[{each.get('jobID')}] {each['msg'].rstrip()}\n" for each in told) + done.stderr
        print(self.log)
        results = {}
        for each in events:
            if "jobResult" in each and results.get(each["jobID"]) != "failure":
                results[each["jobID"]] = each["jobResult"]
        return results


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    if os.geteuid() != 0 or subprocess.run(["unshare", "-n", "true"], capture_output=True).returncode:
        pytest.skip("needs root and a network namespace, which keeps act off the network")
    site = Site(tmp_path_factory.mktemp("first-night"))
    site.create()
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
    culprit = site.break_second_test()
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
