"""Runs `buildparity` in forks of a process that has already imported it, which saves a second on each call.

It reads one request from each line of its input, and answers with the exit code.
"""

import importlib
import json
import os
import pkgutil
import signal
import sys

import orchestrator
from orchestrator import cli
from orchestrator.reports import html
from orchestrator.results.model import Report

SECONDS = 600


def warm_up():
    for module in pkgutil.walk_packages(orchestrator.__path__, "orchestrator."):
        if module.name != "orchestrator.sessions":
            importlib.import_module(module.name)
    finding = {"id": "0", "kind": "test", "severity": "error", "title": ""}
    cell = {"id": "Debug", "settings": {}, "status": "failed", "seconds": 1}
    html.render(Report(verdict="fail", cells=[cell], findings=[finding]))


def become(request):
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        os.dup2(os.open(request[name], os.O_WRONLY), descriptor)
    signal.alarm(SECONDS)
    sys.argv = ["buildparity", *request["args"]]
    cli.main()


def serve():
    for line in sys.stdin:
        if child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
        else:
            become(json.loads(line))


if __name__ == "__main__":
    warm_up()
    serve()
