"""The `workflows` command, what linters say of its files, and the scripts in them."""

import json
import os
import shutil
import subprocess
import sys
import textwrap
from importlib.resources import files
from pathlib import Path

import pytest
from stand_ins import github

NIGHTLY = ".github/workflows/buildparity-nightly.yml"
PULL_REQUEST = ".github/workflows/buildparity-pull-request.yml"
ODD = """it's "odd" ${{ github.head_ref }} }} $(false)"""
TEMPLATES = files("orchestrator.templates")


def test_check_follows_the_matrix_and_writes_nothing(project):
    project.cmake("", matrix="ci: {install: .}\n")
    assert project("workflows", "--check").code == 1
    assert not (project.folder / ".github").exists()
    assert project("workflows").code == 0
    nightly = project.folder / NIGHTLY
    with_crlf = nightly.read_bytes().replace(b"\n", b"\r\n")
    nightly.write_bytes(with_crlf)
    assert project("workflows", "--check").code == 0

    project.cmake("", matrix="ci: {install: ., schedule: 0 1 * * *}\n")
    run = project("workflows", "--check")
    assert run.code == 1
    assert f"{NIGHTLY} is out of date" in run.output
    assert nightly.read_bytes() == with_crlf
    assert project("workflows").code == 0
    assert "0 1 * * *" in nightly.read_text()


def test_somebody_elses_file_is_left_alone(project):
    run = project.cmake("").write({NIGHTLY: "name: mine\n"})("workflows")
    assert run.code == 2
    assert NIGHTLY in run.output
    assert (project.folder / NIGHTLY).read_text() == "name: mine\n"
    assert not (project.folder / PULL_REQUEST).exists()


def test_without_a_matrix_it_warns_and_installs_no_strangers_package(project):
    run = project.write({"CMakeLists.txt": ""})("workflows")
    assert run.code == 0
    assert "`ci.install` is not set" in run.output
    assert "pip install" not in (project.folder / NIGHTLY).read_text()


FROM_GIT = {"url": "https://me:secret@example.org/bp", "vcs_info": {"vcs": "git", "commit_id": "abc123"}}
FROM_A_WHEEL = {"url": "https://example.org/bp.whl", "archive_info": {"hashes": {"sha256": "ff"}}}


def workflows_as_installed_from(project, origin):
    record = "site/buildparity-1.dist-info"
    project.write({f"{record}/METADATA": "Name: buildparity\n", f"{record}/direct_url.json": json.dumps(origin)})
    return project.call("buildparity", "workflows", env={"PYTHONPATH": "site"})


def test_the_warning_offers_the_commit_that_is_installed_without_its_password(project):
    run = workflows_as_installed_from(project.cmake("", matrix="ci: {install: buildparity>=1}\n"), FROM_GIT)
    assert "not on PyPI" in run.output
    assert '"buildparity @ git+https://example.org/bp@abc123"' in run.output


@pytest.mark.parametrize(
    ("origin", "url"),
    [
        (FROM_GIT | {"subdirectory": "tool"}, "git+https://example.org/bp@abc123#subdirectory=tool"),
        (FROM_A_WHEEL, "https://example.org/bp.whl#sha256=ff"),
    ],
)
def test_the_jobs_install_from_where_this_copy_came(project, origin, url):
    assert "Warning" not in workflows_as_installed_from(project.cmake(""), origin).output
    assert f'REQUIREMENT: "buildparity @ {url}"' in (project.folder / NIGHTLY).read_text()


@pytest.mark.parametrize(
    ("keys", "jobs_with_setup"),
    [
        ("ci: {install: 'bp @ git+https://example.org/bp', setup: [fetch-it]}", 1),
        ("ci: {install: ., setup: [fetch-it]}", 1),
        ("ci: {install: 'bp @ git+https://example.org/bp', setup: [fetch-it > .netrc]}", 2),
        ("ci: {install: ./fetched, setup: [fetch-it]}", 2),
        ("ci: {install: ., setup: [fetch-it]}\nsource: fetched", 2),
    ],
)
def test_the_comparing_job_runs_the_set_up_only_for_what_a_checkout_lacks(project, keys, jobs_with_setup):
    project.cmake("", matrix=keys).commit()
    assert project.write({"fetched/CMakeLists.txt": ""})("workflows").code == 0
    assert (project.folder / NIGHTLY).read_text().count("fetch-it") == jobs_with_setup


@pytest.mark.needs("actionlint", "shellcheck", "zizmor", "git")
def test_linters_accept_every_variant_with_no_configuration(project):
    matrices = {
        "matrix.yaml": {},
        f"{ODD}/{ODD}.yaml": {
            "compilers": ["gcc", "clang-16"],
            "sanitizers": ["none", "address"],
            "sets": {"pull_request": "pairwise"},
            "audits": {"reach": "on"},
            "ci": {"install": ODD, "setup": [ODD, "a\nb"], "submodules": "true", "bisect_minutes": 30},
        },
        "boxed/matrix.yaml": {
            "axes": {"size": {str(number): {} for number in range(70)}},
            "ci": {"install": ".", "container": ODD, "setup": "sudo true", "branches": ["main", "v*"]},
        },
        "full/matrix.yaml": {
            "ci": {
                "install": ".",
                "python": "system",
                "issue": "on",
                "bisect_minutes": 5,
                "timeout_minutes": 300,
                "env": {"SDK_TOKEN": "${{ secrets.SDK_TOKEN }}"},
                "steps": [
                    {"uses": "actions/cache@v6", "id": "build", "with": {"path": "llvm", "key": "${{ matrix.name }}"}},
                    {"run": "echo a\necho b", "if": "steps.build.outputs.cache-hit != 'true'", "timeout-minutes": 5},
                ],
                "overrides": [{"when": {"asserts": "on"}, "runs_on": "self-hosted", "python": "3.12", "setup": ODD}],
            }
        },
    }
    project.commit()
    for name, matrix in matrices.items():
        project.write({name: json.dumps(matrix), Path(name).with_name("CMakeLists.txt"): ""})
        assert project("workflows", "--matrix", name).code == 0
    assert len(list(project.folder.glob(".github/workflows/*"))) == 8
    step = project("workflows", "--step", "--matrix", f"{ODD}/{ODD}.yaml", "--build-dir", ODD).output
    job = "name: mine\non: push\npermissions: {}\njobs:\n build:\n  runs-on: ubuntu-latest\n  steps:\n"
    project.write({".github/workflows/mine.yml": job + textwrap.indent(step, "  ")})
    for linter in (["actionlint"], ["zizmor", "--offline", "--no-config", ".github"]):
        run = project.call(*linter)
        assert run.code == 0, run


class Hub:
    """Stands in for GitHub: runs and their artifacts."""

    def __init__(self, folder):
        self.folder = folder

    def add(self, number, event="schedule", path=NIGHTLY, **more):
        github.add_run(self.folder, number, event, path, **more)
        (self.folder / "artifacts" / str(number) / "history").mkdir(parents=True)

    def find(self, ref="refs/heads/main"):
        """The outputs of the step in run 1000, or None if it fails."""
        outputs = self.folder / "outputs"
        env = {"GITHUB_REPOSITORY": "owner/tiny", "GITHUB_RUN_ID": "1000", "GITHUB_REF": ref, "GITHUB_OUTPUT": outputs}
        with github.api(self.folder) as url:
            env |= {"GITHUB_API_URL": url, "TOKEN": github.TOKEN, "ARTIFACT": "history", "NIGHTLY": NIGHTLY}
            env["LD_LIBRARY_PATH"] = os.environ.get("LD_LIBRARY_PATH", "")
            done = subprocess.run([sys.executable, TEMPLATES / "workflow_find.py"], env=env, capture_output=True)
        self.printed = done.stdout.decode()
        return None if done.returncode else dict(line.split("=") for line in outputs.read_text().split())


@pytest.fixture
def hub(tmp_path):
    return Hub(tmp_path)


def test_only_the_default_branchs_nightly_is_trusted(hub):
    hub.add(1)
    for number in range(2, 120):
        hub.add(number, "pull_request", repository=2)
    hub.add(200, "workflow_dispatch")
    hub.add(201, repository=2)
    hub.add(202, "pull_request")
    hub.add(203, "pull_request_target")
    hub.add(204, "workflow_dispatch", branch="topic")
    hub.add(205, path=".github/workflows/other.yml")
    hub.add(1000)
    assert hub.find() == {"on_default_branch": "true", "run": "200"}


def test_a_run_on_another_branch_reads_the_history_but_keeps_none(hub):
    hub.add(1)
    assert hub.find("refs/heads/topic") == {"on_default_branch": "false", "run": "1"}


def test_an_expired_history_is_not_dropped_in_silence(hub):
    hub.add(1, expired=True)
    assert "run" not in hub.find()
    assert hub.printed.startswith("::warning::")


def test_a_rerun_of_an_old_night_is_no_baseline_though_its_copy_is_the_last_one_left(hub):
    hub.add(1)
    hub.add(2, expired=True)
    assert "run" not in hub.find()


def test_a_failing_api_is_not_taken_for_a_first_night(hub):
    (hub.folder / "faults").mkdir()
    (hub.folder / "faults/api").touch()
    assert hub.find() is None


def apt_calls(project, script, programs, **env):
    """Runs a step's script where PATH has only `programs`, which are shell scripts, and an apt-get that takes notes."""
    programs = {"apt-get": 'echo "$*" >> calls', **programs}
    project.write({"calls": "", **{f"bin/{name}": f"#!/bin/sh\n{body}\n" for name, body in programs.items()}})
    (project.folder / "bin/env").symlink_to(shutil.which("env"))
    env |= {"PATH": str(project.folder / "bin"), "RUNNER_TEMP": ".", "GITHUB_PATH": "path"}
    text = (TEMPLATES / "workflow-apt.sh").read_text() + (TEMPLATES / script).read_text()
    run = project.call(shutil.which("bash"), "-eo", "pipefail", "-c", text, env=env)
    assert run.code == 0, run
    return [
        call.partition("recommends ")[2] or "update" for call in (project.folder / "calls").read_text().splitlines()
    ]


def parts(clang):
    return f"{clang}:modules {clang}:sanitizers {clang}:libc++"


@pytest.mark.parametrize("user", [{"id": "echo 0"}, {"id": "echo 1001", "sudo": 'shift; exec "$@"'}])
def test_missing_tools_are_installed_as_root_and_through_sudo(project, user):
    programs = user | {"ccache": "", "clang-16": '[ "$1" = -dumpversion ] && echo 16.0.6'}
    tools = "ccache=ccache gdb=gdb clang-16=clang-16 g++-13=g++-13"
    calls = apt_calls(project, "workflow-tools.sh", programs, TOOLS=tools, CLANG_PARTS=parts("clang-16"))
    assert calls[:4] == ["update", "gdb", "g++-13", "clang-tools-16"]
    assert calls[4:] == ["libclang-rt-16-dev", "llvm-16", "libc++-16-dev libc++abi-16-dev"]


def test_a_machine_that_has_everything_is_left_alone(project):
    programs = {"gdb": "", "clang": '[ "$1" = -dumpversion ] && echo 18.1.3 || echo "$0"', "llvm-symbolizer-18": ""}
    assert apt_calls(project, "workflow-tools.sh", programs, TOOLS="gdb=gdb", CLANG_PARTS=parts("clang")) == []


@pytest.mark.needs("clang-19", "clang-scan-deps-19")
def test_the_real_clang_tells_that_it_has_its_module_scanner(project):
    programs = {"clang-19": f'exec {shutil.which("clang-19")} "$@"'}
    assert apt_calls(project, "workflow-tools.sh", programs, TOOLS="", CLANG_PARTS="clang-19:modules") == []


def test_a_container_gets_what_it_lacks(project):
    programs = {"id": "echo 0", "git": "", "python3": '[ "$2" != "import ensurepip" ]'}
    calls = apt_calls(
        project, "workflow-python.sh", programs, FOR_SETUP="cc=build-essential sudo=sudo", IN_CONTAINER="true"
    )
    assert calls == ["update", "python3-venv ca-certificates", "build-essential", "sudo"]
    assert (project.folder / "path").read_text() == "./venv/bin\n"
