"""Listens, during a configure, to the hook that `check_hook.c` puts into each feature check."""

from __future__ import annotations

import itertools
import os
import socket
import struct
import threading
import time
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from orchestrator import owned
from orchestrator.building import access_log, preloads, tree_record
from orchestrator.building.cmake.checks import answers
from orchestrator.building.cmake.checks.check import Check
from orchestrator.building.failures import disk_is_full
from orchestrator.building.workspace import CellWorkspace
from orchestrator.digests import digest, package_digest
from orchestrator.project import Project
from orchestrator.results.out import Out
from orchestrator.store.locks import locked

SWITCH = "BUILDPARITY_SHARE_CHECKS"
_CREDENTIALS, _STATUS = struct.Struct("3i"), struct.Struct("i")


class _Server:
    """Takes one check at a time, as CMake does. A check that gets no reply just runs."""

    def __init__(self, out: Out, workspace: CellWorkspace) -> None:
        self._workspace, self._generation = workspace, out.generation
        self._cache = preloads.machine_cache(out, "feature-checks")
        self._numbers = itertools.count()

    def serve(self, listener: socket.socket) -> None:
        # Closing the listener also releases the checks that are waiting.
        with listener, suppress(OSError, KeyboardInterrupt):
            while True:
                with listener.accept()[0] as hook, suppress(OSError):
                    self._reply(hook)

    def _reply(self, hook: socket.socket) -> None:
        pid, user, _ = _CREDENTIALS.unpack(hook.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        if user != os.geteuid():
            return
        access_log.add_process(tree_record.log_file(self._workspace.build), pid)
        check = Check.of_process(pid)
        # The hook has one file for both streams.
        if not Path(f"/proc/{pid}/fd/1").samefile(f"/proc/{pid}/fd/2") or not (key := check.key()):
            return
        stored = self._cache / f"{digest([package_digest(), self._generation, key], 32)}.json"
        records = self._workspace.scratch / "checks" / str(next(self._numbers))
        records.mkdir(parents=True)
        # Cells configure side by side, and would otherwise all run each check at the same moment.
        with locked(stored.with_suffix(".lock")):
            if not (answer := answers.load(stored)):
                self._trace(hook, check, records, stored)
                return
        answer.give(check, records / "output")
        # The tree depends on what the check would have read.
        inputs = answer.inputs
        access_log.add(tree_record.log_file(self._workspace.build), inputs.read, inputs.paths, inputs.listed)
        hook.send(b"%d%b" % (answer.exit_code, os.fsencode(records)))

    def _trace(self, hook: socket.socket, check: Check, records: Path, stored: Path) -> None:
        (records / "output").touch()
        (records / "trace").touch()
        started_ns = time.time_ns()
        hook.send(b"t" + os.fsencode(records))
        status = hook.recv(_STATUS.size)
        if len(status) != _STATUS.size or disk_is_full(self._workspace):
            return
        if answer := answers.observe(check, records, _STATUS.unpack(status)[0], started_ns):
            owned.write_atomically(stored, answer.model_dump_json())


def _hook(project: Project, env: Mapping[str, str]) -> Path | None:
    # The access log is on only where a library can be preloaded. One of the user's own could change any check.
    if project.fresh or env.get(SWITCH) == "off" or not access_log.is_only_preload(env):
        return None
    return preloads.compiled(project.out, Path(__file__).with_name("check_hook.c"), env)


@contextmanager
def sharing_checks(project: Project, workspace: CellWorkspace, env: Mapping[str, str]) -> Iterator[Mapping[str, str]]:
    """Gives the environment for a CMake that takes the answers of earlier checks, and adds its own."""
    if not (hook := _hook(project, env)):
        yield env
        return
    name, server = f"buildparity-{uuid.uuid4().hex}", _Server(project.out, workspace)
    owned.remove(workspace.scratch / "checks")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(f"\0{name}")
        listener.listen()
        thread = threading.Thread(target=server.serve, args=[listener], daemon=True)
        thread.start()
        try:
            yield {**env, "BUILDPARITY_CHECK_SERVER": name, "LD_PRELOAD": preloads.preload_list(hook, env)}
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            thread.join()
    owned.remove(workspace.scratch / "checks")
