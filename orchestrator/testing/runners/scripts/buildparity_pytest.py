"""A pytest plug-in that records each event at once, so that a crash loses nothing.

It runs in the project's own Python, so it imports only pytest and the standard library, and needs only Python 3.7.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TextIO

import pytest
from _pytest.reports import CollectReport  # public only since pytest 7

with open(os.environ.pop("BUILDPARITY_PYTEST_PLAN"), encoding="utf-8") as _stream:  # noqa: PTH123
    PLAN = json.load(_stream)
DONE = set(PLAN["done"])
EVENTS = os.open(PLAN["events"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
LOG = os.dup(2)
PID = os.getpid()
LONGEST_TEXT = 100000
CAPTURING = {"capsys", "capsysbinary", "capfd", "capfdbinary"}
names: dict[int, str] = {}
collector_names: dict[str, str] = {}
counts: dict[str, int] = {}
current = [""]


def record(event: str, name: str, **fields: object) -> None:
    if os.getpid() == PID:
        fields.update(event=event, name=name, offset=os.lseek(LOG, 0, os.SEEK_CUR))
        os.write(EVENTS, (json.dumps(fields) + "\n").encode())


record("loaded", "")


def name_of(node: pytest.Collector | pytest.Item) -> str:
    """Returns its node id. For a file of the cell's own, that would hold the cell's name, or lack the file's."""
    # `path` came with pytest 7, and `fspath` is gone where the plug-in `legacypath` is off.
    path, root = str(getattr(node, "path", None) or node.fspath), str(node.config.rootpath) + "/"
    for folder in PLAN["cell_folders"]:
        if path.startswith(folder) and not root.startswith(folder):
            _, colons, rest = node.nodeid.partition("::")
            return path[len(folder) :] + colons + rest
    return node.nodeid


def text_of(report: pytest.CollectReport | pytest.TestReport) -> str:
    return report.capstderr[-LONGEST_TEXT:] + "\n" + report.longreprtext[-LONGEST_TEXT:]


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> None:
    workers, mode = getattr(config.option, "numprocesses", None), getattr(config.option, "dist", "no")
    if PLAN.get("asks_for_workers") and workers not in (None, 0, 1):
        record("workers", str(workers))
        os._exit(0)
    PLAN.update(mode=mode, is_worker=bool(workers) or PLAN["shards"] > 1)
    if PLAN["shards"] > 1 and config.option.basetemp:  # pytest empties it as it starts
        os.makedirs(config.option.basetemp, exist_ok=True)  # noqa: PTH103
        config.option.basetemp = f"{config.option.basetemp}/gw{PLAN['shard']}"
    # Whatever the project's settings say: one process, and every test.
    for option, value in [("numprocesses", 0), ("dist", "no"), ("maxfail", 0)]:
        if hasattr(config.option, option):
            setattr(config.option, option, value)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    """Sets what xdist gives its workers, as tests keep apart by it. Plug-ins are set up by now."""
    if PLAN["is_worker"]:
        name, run = f"gw{PLAN['shard']}", str(os.getppid())
        os.environ.update(
            PYTEST_XDIST_WORKER=name, PYTEST_XDIST_WORKER_COUNT=str(PLAN["shards"]), PYTEST_XDIST_TESTRUNUID=run
        )
        given = {"workerid": name, "workercount": PLAN["shards"], "testrunuid": run}
        vars(session.config).update(workerinput=given, workeroutput={})


def shard_of(item: pytest.Item, name: str) -> int:
    """Returns a test's shard, by its name, as the order may differ between processes. `--dist` keeps some together."""
    group = item.get_closest_marker("xdist_group") if PLAN["mode"] == "loadgroup" else None
    keys = {"loadfile": name.split("::")[0], "loadscope": name.partition("[")[0].rpartition("::")[0]}
    key = str([*group.args, *group.kwargs.values()]) if group else keys.get(PLAN["mode"], name)
    return int(hashlib.sha256(key.encode("utf-8", "replace")).hexdigest()[:8], 16) % int(PLAN["shards"])


@pytest.hookimpl(tryfirst=True)
def pytest_make_collect_report(collector: pytest.Collector) -> pytest.CollectReport | None:
    name = collector_names[collector.nodeid] = name_of(collector)
    elsewhere = PLAN.get("skips_files") and isinstance(collector, pytest.File) and not PLAN["only"].startswith(name)
    if name in DONE or elsewhere:
        return CollectReport(collector.nodeid, "passed", None, [])
    record("collect", name)
    return None


def pytest_collectreport(report: pytest.CollectReport) -> None:
    if not report.passed:
        name = collector_names.get(report.nodeid, report.nodeid)
        record("uncollected", name, outcome=report.outcome, text=text_of(report))


def pytest_itemcollected(item: pytest.Item) -> None:
    name = re.sub(r"0x[0-9a-f]{9,12}\b", "0x...", name_of(item))
    counts[name] = counts.get(name, 0) + 1
    names[id(item)] = name if counts[name] == 1 else name + " #" + str(counts[name])


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    def wanted(item: pytest.Item, name: str) -> object:
        if PLAN["only"]:
            return name == PLAN["only"]
        mine = PLAN["shards"] == 1 or shard_of(item, name) == PLAN["shard"]
        return mine and name not in DONE and re.search(PLAN["pattern"], PLAN["prefix"] + name)

    items[:] = [item for item in items if wanted(item, names.setdefault(id(item), item.nodeid))]
    record("planned", "", tests=[names[id(item)] for item in items])


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_protocol(item: pytest.Item) -> Iterator[None]:
    current[0] = names.get(id(item), item.nodeid)
    record("start", current[0])
    yield
    record("finish", current[0])


@contextmanager
def redirected(file: TextIO, with_sys: bool) -> Iterator[None]:
    """Sends the file descriptor of standard output to a file, and if asked, `sys.stdout` too."""
    usual, stream = os.dup(1), sys.stdout
    os.dup2(file.fileno(), 1)
    if with_sys:
        sys.stdout = file
    yield
    os.dup2(usual, 1)
    os.close(usual)
    sys.stdout = stream


@contextmanager
def copied(file: TextIO, fixture: Any) -> Iterator[None]:
    """Copies to a file the standard output that a fixture such as `capsys` captures."""
    read = fixture.readouterr

    def text(output: str | bytes) -> str:
        return output.decode("utf-8", "replace") if isinstance(output, bytes) else output

    def read_and_copy() -> Any:
        captured = read()
        file.write(text(captured.out))
        return captured

    fixture.readouterr = read_and_copy
    yield
    del fixture.readouterr
    # What the test left unread goes back, for its other fixtures.
    unread = read_and_copy()
    sys.stdout.write(text(unread.out))
    sys.stderr.write(text(unread.err))


@pytest.hookimpl(hookwrapper=True, trylast=True)
def pytest_runtest_call(item: pytest.Item) -> Iterator[None]:
    """For `compare`, sends what the test prints, in Python or in C, to a file."""
    if not PLAN.get("stdout"):
        yield
        return
    import ctypes

    path = os.path.join(PLAN["stdout"], hashlib.sha256(current[0].encode("utf-8", "replace")).hexdigest())  # noqa: PTH118
    fixtures = {name: value for name, value in getattr(item, "funcargs", {}).items() if name in CAPTURING}
    ctypes.CDLL(None).fflush(None)
    with open(path, "w", buffering=1, encoding="utf-8") as file, ExitStack() as stack:  # noqa: PTH123
        if not any(name.startswith("capfd") for name in fixtures):
            stack.enter_context(redirected(file, with_sys=not fixtures))
        for fixture in fixtures.values():
            stack.enter_context(copied(file, fixture))
        yield
        ctypes.CDLL(None).fflush(None)


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    if report.failed:
        record("outcome", current[0], outcome="failed", text=text_of(report))
    elif str(report.outcome) == "rerun":
        record("outcome", current[0], outcome="flaky", text=text_of(report))
    elif report.skipped and not hasattr(report, "wasxfail"):
        record("outcome", current[0], outcome="skipped", text="")


# Between these two, pytest repeats what the tests printed.
@pytest.hookimpl(trylast=True)
def pytest_sessionfinish() -> None:
    record("summary", "")


@pytest.hookimpl(tryfirst=True)
def pytest_unconfigure() -> None:
    if not sys.stdout.closed:
        sys.stdout.flush()
    record("end", "")
