import threading
import weakref

import pytest

from orchestrator.memory import collect_garbage, one_at_a_time
from orchestrator.sources.files import FileTexts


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


def test_the_texts_of_files_are_not_held(tmp_path):
    header = tmp_path / "a.h"
    header.write_text("int before;")
    texts = FileTexts({"a.h": str(header)})
    assert dict(texts) == {"a.h": "int before;"}
    header.write_text("int after;")
    assert texts["a.h"] == "int after;"
    assert texts.get("b.h") is None


def test_garbage_in_a_cycle_is_freed():
    def cycle():
        pass

    cycle.itself, alive = cycle, weakref.ref(cycle)
    del cycle
    collect_garbage()
    assert alive() is None
