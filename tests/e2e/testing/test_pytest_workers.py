"""pytest in several processes, and its reruns."""

from collections import Counter

import pytest

MANY = """
import os, pytest
@pytest.mark.parametrize("number", range(30))
def test_many(number, worker_id, request):
    assert worker_id == getattr(request.config, "workerinput", {"workerid": "master"})["workerid"]
    with open(os.environ["SEEN"], "a") as seen:
        print(worker_id, file=seen)
"""


def with_pytest(project, tmp_path, files, args=""):
    suite = f"{{runner: pytest, args: [{args}], env: {{SEEN: '{tmp_path}/seen', PYTHONDONTWRITEBYTECODE: '1'}}}}"
    library = "#include <assert.h>\nint half(int n) {\n  assert(n % 2 == 0);\n  return n / 2;\n}\n"
    matrix = f"build_types: [Debug]\nenv: {{LIB: '{{build}}/libhalf.so'}}\ntests: [{suite}]\n"
    return project.write({"half.c": library, **files}).cmake("add_library(half MODULE half.c)\n", matrix=matrix)


@pytest.mark.parametrize(("args", "workers"), [("-n, '2'", 2), ("-n, '2', --dist, loadfile", 1), ("", 1)])
def test_the_users_n_divides_one_file_by_test(project, tmp_path, args, workers):
    run = with_pytest(project, tmp_path, {"test_many.py": MANY}, args)("run", "-j", "2")
    seen = Counter((tmp_path / "seen").read_text().split())
    assert (run.code, len(run.tests("Debug")), seen.total(), len(seen)) == (0, 30, 30, workers)


def test_each_further_crash_at_one_assertion_costs_one_start(project, tmp_path):
    tests = """
    import ctypes, os, pytest
    with open(os.environ["SEEN"], "a") as seen:
        print("start", file=seen)
    @pytest.mark.parametrize("number", range(9))
    def test_half(number):
        ctypes.CDLL(os.environ["LIB"]).half(number)
    """
    run = with_pytest(project, tmp_path, {"test_half.py": tests})("run")
    assert len(run.only("assertion")["tests"]) == 4
    assert (tmp_path / "seen").read_text().count("start") == 1 + 4 + 2


def test_a_test_below_a_nested_collector_is_rerun(project, tmp_path):
    conftest = """
    import pytest
    class Listing(pytest.File):
        def collect(self):
            yield pytest.Module.from_parent(self, path=self.path.parent / self.path.read_text().strip())
    def pytest_collect_file(parent, file_path):
        return Listing.from_parent(parent, path=file_path) if file_path.suffix == ".list" else None
    """
    once = "import os\ndef test_once():\n    seen = os.path.exists(os.environ['SEEN'])\n"
    once += "    open(os.environ['SEEN'], 'w').close()\n    assert seen\n"
    run = with_pytest(project, tmp_path, {"conftest.py": conftest, "all.list": "cases.py", "cases.py": once})("run")
    assert run.tests("Debug") == {"cases.py::test_once": "flaky"}


def test_workers_stay_within_the_users_basetemp(project, tmp_path):
    (tmp_path / "temp-0").mkdir()
    (tmp_path / "temp-0/notes").touch()
    files = {"test_many.py": MANY.replace("worker_id, request", "worker_id, request, tmp_path")}
    run = with_pytest(project, tmp_path, files, f"-n, '2', '--basetemp={tmp_path}/temp'")("run", "-j", "2")
    assert (run.code, (tmp_path / "temp-0/notes").exists()) == (0, True)
    assert sorted(path.name for path in (tmp_path / "temp").iterdir()) == ["gw0", "gw1"]
