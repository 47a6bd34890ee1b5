"""The store gives an answer again only while every file that it read is unchanged."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator import owned
from orchestrator.errors import NotCheckedError
from orchestrator.store.cache import Store
from orchestrator.store.stamps import CLOCK_TICK_NS, dependency_stamp


def settle():
    time.sleep(CLOCK_TICK_NS / 1e9 + 0.005)


def save(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    settle()
    return path


class Reader:
    """Computes the text of a file, and counts how often it had to."""

    def __init__(self, path, how="add"):
        self.path, self.how, self.runs = path, how, 0

    def __call__(self, inputs):
        self.runs += 1
        getattr(inputs, self.how)([self.path])
        return self.path.read_text() if self.path.exists() else "absent"

    def ask(self, store, key="key"):
        return store.get(key, str, self), self.runs


@pytest.fixture
def folder(tmp_path):
    return owned.claim(tmp_path / "store")


@pytest.fixture
def store(folder):
    return Store(folder)


@pytest.fixture(params=["add", "add_stamps"])
def reader(request, tmp_path):
    return Reader(save(tmp_path / "a.h", "1"), request.param)


def test_an_edit_invalidates_an_answer_even_if_size_and_time_stay(store, folder, reader):
    assert reader.ask(store) == reader.ask(Store(folder)) == ("1", 1)
    before = reader.path.stat()
    reader.path.write_text("2")
    os.utime(reader.path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert reader.ask(store) == ("2", 2)


def test_another_key_or_generation_has_its_own_answer(store, folder, reader):
    reader.ask(store)
    assert reader.ask(store, "other") == ("1", 2)
    assert reader.ask(Store(folder, "fresh")) == ("1", 3)


def test_a_hashed_file_that_gets_its_old_content_back_gets_its_old_answer(store, tmp_path):
    reader = Reader(tmp_path / "a.h")
    for text, runs in [("1", 1), ("2", 2), ("1", 2)]:
        save(reader.path, text)
        assert reader.ask(store) == (text, runs)


def test_a_file_that_appears_or_goes_invalidates_an_answer(store, reader):
    reader.ask(store)
    reader.path.unlink()
    settle()
    assert reader.ask(store) == reader.ask(store) == ("absent", 2)
    save(reader.path, "2")
    assert reader.ask(store) == ("2", 3)


def test_only_a_view_for_settled_files_checks_a_file_once(store, tmp_path):
    reader, settled = Reader(save(tmp_path / "settled.h", "1")), store.for_settled_files()
    assert reader.ask(settled) == reader.ask(settled) == ("1", 1)
    save(reader.path, "2")
    assert reader.ask(settled) == ("1", 1)
    assert reader.ask(store) == reader.ask(store.for_settled_files()) == ("2", 2)


def test_a_new_entry_in_a_folder_counts_only_if_the_folder_was_listed(store, tmp_path):
    include = save(tmp_path / "include/a.h", "").parent

    def listed(inputs):
        inputs.listings[str(include)] = dependency_stamp(str(include), listed=True)
        return len(list(include.iterdir()))

    def looked_at(inputs):
        inputs.add_stamps([include])
        return len(list(include.iterdir()))

    assert (store.get("listed", int, listed), store.get("looked at", int, looked_at)) == (1, 1)
    assert store.get("listed", int, lambda _: -1) == 1
    save(include / "b.h", "")
    assert (store.get("listed", int, listed), store.get("looked at", int, looked_at)) == (2, 1)


def test_an_answer_with_a_gap_or_an_error_is_not_stored(store):
    def with_gap(inputs):
        inputs.has_gap = True
        return "half"

    def failing(inputs):
        raise NotCheckedError("gcc crashed", "")

    assert store.get("key", str, with_gap) == "half"
    with pytest.raises(NotCheckedError):
        store.get("key", str, failing)
    assert store.get("key", str, lambda _: "all") == "all"


def test_an_answer_is_not_stored_if_its_file_was_saved_meanwhile(store, reader):
    def racing(inputs):
        text = reader(inputs)
        reader.path.write_text("2")
        return text

    assert store.get("key", str, racing) == "1"
    assert reader.ask(store) == ("2", 2)


def test_an_answer_is_not_stored_if_its_file_was_removed_meanwhile(store, reader):
    def racing(inputs):
        text = reader(inputs)
        reader.path.unlink()
        return text

    assert store.get("key", str, racing) == "1"
    assert store.get("key", str, lambda inputs: "new") == "new"


@pytest.mark.parametrize("damage", [b"", b"\xff\n", b"7\n", b"[{}]\n", b'[{},{},{}]\n"cut', b"[{},{},{}]\n7"])
def test_a_damaged_entry_is_computed_and_stored_again(store, folder, reader, damage):
    reader.ask(store)
    (entry,) = folder.glob("*/*.json")
    entry.write_bytes(damage)
    assert reader.ask(store) == reader.ask(store) == ("1", 2)


def test_names_need_not_be_utf8(store, tmp_path):
    reader = Reader(save(tmp_path / os.fsdecode(b"\xff.h"), "1"))
    assert reader.ask(store) == reader.ask(store) == ("1", 1)
    assert store.get("name", str, lambda _: reader.path.name) == reader.path.name


def test_the_keys_that_were_used_least_recently_are_evicted_at_the_limit(folder):
    store, large = Store(folder, max_bytes=350_000), "x" * 100_000
    for key in ["a", "b", "c", "a", "d"]:
        store.get(key, str, lambda _: large)
        settle()
    assert sum(path.stat().st_size for path in folder.glob("*/*")) <= 350_000
    assert [key for key in "acdb" if store.get(key, str, lambda _: "") == large] == ["a", "c", "d"]
    assert owned.is_marked(folder)


def test_two_cells_share_an_answer_only_while_their_own_files_are_equal(store, tmp_path):
    def ask(cell, text):
        reader = Reader(save(tmp_path / cell / "config.h", text))
        return reader.ask(store.relative_to({"{root}": tmp_path, "{build}": tmp_path / cell}))

    assert ask("debug", "1") == ("1", 1)
    assert ask("release", "1") == ("1", 0)
    assert ask("release", "2") == ("2", 1)
    assert ask("debug", "1") == ("1", 0)


def test_threads_that_ask_at_once_compute_once(store, reader):
    start = threading.Barrier(4)

    def ask(_):
        start.wait()
        return store.get("key", str, lambda inputs: time.sleep(0.05) or reader(inputs))

    with ThreadPoolExecutor(4) as pool:
        assert (set(pool.map(ask, range(4))), reader.runs) == ({"1"}, 1)
