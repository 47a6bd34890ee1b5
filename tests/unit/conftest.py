import subprocess

import pytest


@pytest.fixture(autouse=True)
def no_processes(monkeypatch):
    def refuse(*args, **kwargs):
        raise AssertionError(f"a unit test started {args[0]}")

    monkeypatch.setattr(subprocess, "Popen", refuse)
