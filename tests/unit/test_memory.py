import threading

import pytest

from orchestrator.memory import one_at_a_time


@pytest.mark.parametrize(("source_files", "overlaps"), [(100, True), (100_000, False)])
def test_only_on_a_large_project_does_work_wait_for_its_turn(source_files, overlaps):
    entered = threading.Event()

    def work():
        with one_at_a_time(source_files):
            entered.set()

    other = threading.Thread(target=work)
    with one_at_a_time(source_files):
        other.start()
        assert entered.wait(30 if overlaps else 0.1) == overlaps
    other.join()
    assert entered.is_set()
