import re
from pathlib import PurePosixPath

import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML

from orchestrator import workflows
from orchestrator.matrix.config import Spec
from orchestrator.matrix.expand import expand
from orchestrator.workflows.jobs import LONGEST_NAME, MOST_JOBS, jobs


def rendered(path="matrix.yaml", **matrix):
    spec = Spec.model_validate(matrix)
    return workflows.render(spec, expand(spec), PurePosixPath(path), ".buildparity", ["report.json", "report.md"])


def both(**matrix):
    """The pull-request workflow and the nightly."""
    return [YAML(typ="safe", pure=True).load(text) for text in rendered(**matrix).values()]


def planned(**matrix):
    spec = Spec.model_validate(matrix)
    return jobs(spec, expand(spec))


def cells(workflow):
    return [entry["cells"] for entry in workflow["jobs"]["cell"]["strategy"]["matrix"]["include"]]


def steps(workflow):
    return [step for job in workflow["jobs"].values() for step in job["steps"]]


def test_pull_requests_run_their_set_and_the_nightly_runs_all():
    pull_request, nightly = both(sets={"pull_request": {"asserts": "on"}})
    assert cells(pull_request) == ["RelWithAsserts", "Debug"]
    assert cells(nightly) == ["Release", "RelWithDebInfo", "RelWithAsserts", "Debug"]


def test_without_a_set_pull_requests_run_all():
    pull_request, nightly = both()
    assert cells(pull_request) == cells(nightly)
    assert not any("--set" in step.get("run", "") for step in steps(pull_request))


@pytest.mark.parametrize("values", [64, 65, 250])
def test_every_cell_is_in_one_of_at_most_256_jobs(values):
    found = planned(axes={"size": {str(number): {} for number in range(values)}})
    ids = [cell for job in found for cell in job.cells]
    assert len({job.name for job in found}) == len(found) == MOST_JOBS
    assert len(set(ids)) == len(ids) == 4 * values
    assert max(len(job.cells) for job in found) - min(len(job.cells) for job in found) <= 1


def test_long_ids_give_short_names_that_differ():
    first, second = planned(build_types=["Debug"], axes={"a" * 64: {"v" * 63 + end: {} for end in "12"}})
    assert first.name != second.name
    assert len(first.name) == LONGEST_NAME


@pytest.mark.parametrize(
    ("compiler", "tools"),
    [
        ("gcc-13", ["gcc-13=gcc-13", "g++-13=g++-13"]),
        ("clang++-16", ["clang-16=clang-16", "clang++-16=clang-16"]),
        (
            "x86_64-linux-gnu-gcc-12",
            ["x86_64-linux-gnu-gcc-12=gcc-12-x86-64-linux-gnu", "x86_64-linux-gnu-g++-12=g++-12-x86-64-linux-gnu"],
        ),
        ({"name": "own", "c": "/opt/my tools/gcc"}, []),
        ("icx", []),
    ],
)
def test_a_job_installs_the_compilers_that_its_cell_names(compiler, tools):
    (job,) = planned(build_types=["Debug"], compilers=[compiler])
    assert job.tools == ["ccache=ccache", "gdb=gdb", *tools]


def test_a_job_installs_meson_for_a_meson_project():
    (job,) = planned(build_types=["Debug"], tests=[{"runner": "meson"}])
    assert "meson=meson" in job.tools


def test_a_job_installs_what_make_autotools_and_pip_need():
    (job,) = planned(build_types=["Debug"], builder={"build": "make"})
    assert "make=make" in job.tools and "autoconf=autoconf" not in job.tools
    (job,) = planned(build_types=["Debug"], builder={"configure": "autoreconf -i && ./configure", "build": "make"})
    assert "libtoolize=libtool" in job.tools
    (job,) = planned(build_types=["Debug"], builder="pip", ci={"container": "debian:12"})
    assert "python3-config=python3-dev" in job.tools


def test_compilers_named_in_an_overlay_are_installed_too():
    (job,) = planned(build_types=["Debug"], env={"CC": "gcc-14"}, cmake={"CMAKE_CXX_COMPILER:STRING": "clang++-18"})
    assert job.tools[2:] == ["gcc-14=gcc-14", "clang++-18=clang-18"]


def test_only_sanitized_clang_cells_need_a_runtime():
    found = planned(build_types=["Debug"], compilers=["gcc", "clang-16"], sanitizers=["none", "address"])
    assert [job.sanitizing_clangs for job in found] == [[], [], [], ["clang-16"]]


@pytest.mark.parametrize("text", ['it\'s "so": #1', "a\nb\r\n- c", "\x7f\x85\u2028 é 😀", "<{ header }> <% if %>"])
def test_the_users_text_stays_out_of_scripts(text):
    for plain, odd in zip(
        both(path="a/b.yaml", ci={"install": "x", "setup": ["x"]}),
        both(path=f"{text}/{text}.yaml", ci={"install": text, "setup": [text]}),
        strict=True,
    ):
        assert [step.get("run") for step in steps(odd)] == [step.get("run") for step in steps(plain)]
        assert not any("${{" in step.get("run", "") for step in steps(odd))
        given = {name: value for step in steps(odd) for name, value in step.get("env", {}).items()}
        assert (given["REQUIREMENT"], given["PARITY_SETUP"], given["PARITY_MATRIX"]) == (text, text, f"{text}.yaml")


def test_the_users_expressions_are_not_evaluated():
    secret = "${{ secrets.KEY }}"
    ci = {"install": secret, "setup": secret, "container": secret, "runs_on": secret}
    for text in rendered(f"{secret}/{secret}", ci=ci).values():
        assert secret not in text.partition("\n")[2]


def test_no_job_may_write_or_keeps_credentials():
    for workflow in both():
        assert workflow["permissions"] == {}
        assert {level for job in workflow["jobs"].values() for level in job["permissions"].values()} == {"read"}
        assert workflow["jobs"]["cell"]["permissions"] == {"contents": "read"}
        checkouts = [step["with"] for step in steps(workflow) if "checkout" in step.get("uses", "")]
        assert checkouts == [{"persist-credentials": False}] * 2


def test_the_required_check_is_never_skipped_and_has_a_name_of_its_own():
    pull_request, nightly = both()
    assert pull_request["jobs"]["parity"]["if"] == "always()"
    assert pull_request["concurrency"]["cancel-in-progress"]
    others = [nightly, *both(path="lib/matrix.yaml")]
    assert pull_request["jobs"]["parity"]["name"] not in [other["jobs"]["parity"]["name"] for other in others]


def test_each_matrix_has_files_of_its_own():
    paths = [
        "matrix.yaml",
        "a/matrix.yaml",
        "a/b/matrix.yaml",
        "a-b/matrix.yaml",
        "a b/matrix.yaml",
        "é.yaml",
        "x" * 200,
    ]
    names = [name for path in paths for name in rendered(path)]
    assert len(set(names)) == 2 * len(paths)
    assert all(re.fullmatch(r"\.github/workflows/[\w-]{1,80}\.yml", name, re.ASCII) for name in names)


def test_settings_reach_the_workflows():
    commit = "1" * 40
    ci = {"branches": ["main", "release/**"], "schedule": "5 4 * * MON", "runs_on": ["self-hosted", "gpu"]}
    pull_request, nightly = both(ci=ci | {"submodules": "recursive", "python": "3.10", "actions": {"checkout": commit}})
    assert pull_request["on"]["pull_request"] == {"branches": ["main", "release/**"]}
    assert nightly["on"]["schedule"] == [{"cron": "5 4 * * MON"}]
    assert all(job["runs-on"] == ["self-hosted", "gpu"] for job in pull_request["jobs"].values())
    checkout, python, *_ = nightly["jobs"]["cell"]["steps"]
    assert (checkout["uses"], checkout["with"]["submodules"]) == (f"actions/checkout@{commit}", "recursive")
    assert python["with"] == {"python-version": "3.10"}


def test_only_a_nightly_that_bisects_fetches_all_commits():
    assert not any("fetch-depth" in text or "bisect" in text for text in rendered().values())
    last_job = both(ci={"bisect_minutes": 20})[1]["jobs"]["parity"]["steps"]
    assert last_job[0]["with"]["fetch-depth"] == 0
    assert sum("--minutes 20" in step.get("run", "") for step in last_job) == 1


@pytest.mark.parametrize(
    "ci",
    [
        {"schedule": "daily"},
        {"schedule": "0 3 * *"},
        {"branches": "two words"},
        {"branches": "${{x}}"},
        {"runs_on": []},
        {"python": "3.9"},
        {"actions": {"chekout": "v7"}},
        {"actions": {"checkout": "v7 # x"}},
    ],
)
def test_what_github_would_reject_is_refused(ci):
    with pytest.raises(ValidationError):
        Spec.model_validate({"ci": ci})
