"""The shortcuts for large trees must notice every change."""

import os
import time

import pytest

from orchestrator.results.out import Out
from orchestrator.sources import hashing, relisting
from orchestrator.sources.listing import scan


def settle():
    time.sleep(0.04)


@pytest.fixture
def root(tmp_path, monkeypatch):
    for module in (relisting, hashing):
        monkeypatch.setattr(module, "SETTLED_NS", 10_000_000)
    monkeypatch.setattr(hashing, "MANY_FILES", 1)
    for name in ("root/sub/a.c", "root/b.c", "first/linked.h", "second/linked.h"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    (tmp_path / "current").symlink_to("first")
    (tmp_path / "root/link").symlink_to("../current")
    (tmp_path / "root/dangling").symlink_to("../later")
    settle()
    return tmp_path / "root"


def edit_and_keep_the_time(path):
    before = path.stat()
    path.write_text("2")
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def redirect(link):
    link.unlink()
    link.symlink_to("second")


CHANGES = {
    "edit": lambda root: edit_and_keep_the_time(root / "sub/a.c"),
    "add": lambda root: (root / "sub/new.c").touch(),
    "remove": lambda root: (root / "sub/a.c").unlink(),
    "rename": lambda root: (root / "sub").rename(root / "other"),
    "edit behind a link": lambda root: edit_and_keep_the_time(root.parent / "first/linked.h"),
    "redirect a link outside": lambda root: redirect(root.parent / "current"),
    "give a link its target": lambda root: (root.parent / "later").touch(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_listing_is_taken_again_only_after_a_change(root, monkeypatch, change):
    first = relisting.list_files([root])
    with monkeypatch.context() as patch:
        patch.setattr(relisting, "scan", None)
        assert relisting.list_files([root]) == first
    CHANGES[change](root)
    assert first != relisting.list_files([root]) == scan([root]).listing


def test_only_the_batch_of_a_changed_file_is_hashed_again(root, monkeypatch):
    def files_read(out, names):
        read = []

        def hasher(path):
            read.append(path.name)
            return "gone" if path.name == "unreadable" else path.read_text()

        settle()
        hashes = hashing.hash_files(root, scan([root]).listing, names, hasher, out)
        assert all(hashes[name] == (root / name).read_text() for name in many)
        return set(read)

    monkeypatch.setattr(hashing, "MANY_FILES", 4)
    many = [f"{number}.c" for number in range(40)]
    for name in [*many, "unreadable"]:
        (root / name).write_text("1")
    out = Out(root.parent / "out")
    out.prepare()
    assert files_read(out, many) == set(many)
    assert files_read(out, many) == set()
    edit_and_keep_the_time(root / "7.c")
    assert "7.c" in (again := files_read(out, many)) and len(again) < 8
    for _ in range(2):
        assert "unreadable" in files_read(out, [*many, "unreadable"])
    out.invalidate_caches()
    assert files_read(Out(out.path), many) == set(many)
