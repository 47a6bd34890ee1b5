"""Answers, during a configure, the hook that `check_hook.c` puts into each feature check."""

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
from typing import cast

from orchestrator import owned
from orchestrator.building import access_log, preloads, tree_record
from orchestrator.building.cmake.checks.answers import Answer, read_answer
from orchestrator.building.cmake.checks.check import Check
from orchestrator.building.failures import disk_is_full
from orchestrator.building.workspace import CellWorkspace
from orchestrator.project import Project
from orchestrator.results.out import Out
from orchestrator.sources.files import read_text
from orchestrator.store.cache import Inputs, Store

SWITCH = "BUILDPARITY_SHARE_CHECKS"
_CREDENTIALS, _STATUS = struct.Struct("3i"), struct.Struct("i")


class _Server:
    """Serves one check at a time, as CMake runs them. A check that gets no reply just runs."""

    def __init__(self, out: Out, workspace: CellWorkspace) -> None:
        self._workspace = workspace
        self._store = Store(preloads.machine_cache(out, "answers"), out.generation)
        # The processor and the kernel may decide a check too.
        self._boot = read_text("/proc/sys/kernel/random/boot_id")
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
        records = self._workspace.scratch / "checks" / str(next(self._numbers))
        records.mkdir(parents=True)
        has_run = False

        def run(inputs: Inputs) -> Answer | None:
            nonlocal has_run
            has_run, answer = True, self._trace(hook, check, records, inputs)
            inputs.has_gap = answer is None
            return answer

        answer = self._store.get(["feature check", self._boot, key], cast("type[Answer | None]", Answer), run)
        if answer and not has_run:
            answer.replay(check, records / "output")
            # The tree depends on what the check would have read.
            access_log.add(tree_record.log_file(self._workspace.build), answer.read, answer.looked_at, answer.listed)
            hook.send(b"%d%b" % (answer.exit_code, os.fsencode(records)))

    def _trace(self, hook: socket.socket, check: Check, records: Path, inputs: Inputs) -> Answer | None:
        """Lets a check run under the hook's trace. Returns its answer if that can be cached."""
        (records / "output").touch()
        (records / "trace").touch()
        started_ns = time.time_ns()
        hook.send(b"t" + os.fsencode(records))
        status = hook.recv(_STATUS.size)
        if len(status) != _STATUS.size or disk_is_full(self._workspace):
            return None
        return read_answer(check, records, _STATUS.unpack(status)[0], started_ns, inputs)


def _hook(project: Project, env: Mapping[str, str]) -> Path | None:
    # The access log is on only where a library can be preloaded. One of the user's own could change any check.
    if project.fresh or env.get(SWITCH) == "off" or not access_log.is_only_preload(env):
        return None
    return preloads.compiled(project.out, Path(__file__).with_name("check_hook.c"), env)


@contextmanager
def sharing_checks(project: Project, workspace: CellWorkspace, env: Mapping[str, str]) -> Iterator[Mapping[str, str]]:
    """Yields the environment for a CMake whose feature checks are cached."""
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
            yield {**env, "BUILDPARITY_CHECK_SERVER": name, **preloads.variables(hook, env)}
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            thread.join()
    owned.remove(workspace.scratch / "checks")
