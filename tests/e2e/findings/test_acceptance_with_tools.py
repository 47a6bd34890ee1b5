"""The parts of accepting and recording that need git or nox."""

import os
import subprocess
import sys

from sample_reports import cell, finding, report

from orchestrator.history import records as history


def test_a_local_run_of_an_older_commit_goes_before_its_descendants(tmp_path, monkeypatch):
    def git(*args):
        argv = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *args]
        return subprocess.run(argv, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    def add(day, commit, outcome):
        findings = [finding("bug", {"A": ["t"]})] if outcome == "failed" else []
        run = report([cell("A", {"t": outcome})], findings, date=f"2026-03-0{day}T03:00:00+00:00", commit=commit)
        return history.add(tmp_path / "history", run, checkout=tmp_path)

    monkeypatch.delenv("GITHUB_RUN_ID", raising=False)
    git("init")
    for message in ("old", "new"):
        git("commit", "--allow-empty", "-m", message)
    new, old = git("rev-list", "HEAD").split()
    add(1, new, "failed")
    assert add(2, old, "passed").fixed == []
    after = add(3, new, "failed")
    assert ([run.commit for run in after.history], after.findings[0].status) == ([old, new, new], "persisting")


def test_a_cells_session_stops_at_its_own_gap_until_it_is_known(tmp_path):
    def session(known):
        macro = "{name: CHECK, header: a.h, backends: [cpu, {name: dsp, compiler: no-such-compiler}]}"
        (tmp_path / "matrix.yaml").write_text(f"tests: []\naudits: {{macros: [{macro}]}}\nknown: [{known}]\n")
        argv = [sys.executable, "-m", "nox", "-s", "cell(Debug)"]
        env = os.environ | {"COLUMNS": "400"}
        return subprocess.run(argv, cwd=tmp_path, env=env, capture_output=True, text=True, check=False)

    (tmp_path / "noxfile.py").write_text("from orchestrator.sessions import register\nregister()\n")
    (tmp_path / "CMakeLists.txt").write_text("cmake_minimum_required(VERSION 3.16)\nproject(a C)\nadd_library(a a.c)\n")
    (tmp_path / "a.h").write_text("#include <assert.h>\n#define CHECK(x) assert(x)\n")
    (tmp_path / "a.c").write_text('#include "a.h"\nint a;\n')
    stopped = session("")
    assert "exit code is 3" in stopped.stderr
    assert "macro-policy: not checked" in stopped.stdout
    assert session("{gap: macro-policy, reason: r}").returncode == 0
