import os
import threading

import pytest

from orchestrator import jobs
from orchestrator.pipeline.shared_jobs import shared_pool
from orchestrator.results.out import Out


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "WAIT_SECONDS", 0.002)
    monkeypatch.setattr(jobs, "_TOP_UP_SECONDS", 0.002)
    return Out(tmp_path)


def test_sessions_draw_from_one_pool_and_leave_no_pipe_behind(out):
    def work(pool):
        with pool.slots():
            started.set()

    started = threading.Event()
    with shared_pool(out, 2) as first:
        with shared_pool(out, 2) as second:
            with first.slots(2) as held:
                (thread := threading.Thread(target=work, args=[second])).start()
                assert (held, started.wait(0.1)) == (2, False)
            thread.join()
        with shared_pool(out, 2) as third, third.slots(), first.slots(2) as held:
            assert held == 1
    assert not any(path.is_fifo() for path in out.path.rglob("*"))


def test_the_slots_of_a_session_that_was_killed_come_back(out):
    with shared_pool(out, 4) as killed, shared_pool(out, 4) as other:
        assert len(os.read(killed.fds[0], 9)) == 4
        with other.slots(4) as held:
            assert held == 4


def test_a_pipe_that_a_killed_run_left_starts_full(out):
    out.prepare()
    os.mkfifo(out.path / "locks/jobs-3")
    with shared_pool(out, 3) as pool:
        assert len(os.read(pool.fds[0], 9)) == 3


def test_a_runner_gets_the_slot_that_comes_free_just_after_it_has_half(monkeypatch):
    monkeypatch.setattr(jobs, "_TOP_UP_SECONDS", 60)
    pool = jobs.JobPool(2)
    threading.Timer(0.05, os.write, [pool.fds[1], os.read(pool.fds[0], 1)]).start()
    with pool.slots(2) as held:
        assert held == 2
