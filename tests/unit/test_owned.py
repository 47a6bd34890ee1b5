import re
import runpy
from pathlib import Path

import pytest

from orchestrator import owned
from orchestrator.results import recovery
from orchestrator.results.out import Out

offences = runpy.run_path(str(Path(__file__).parents[2] / ".ci/only_owned_removes.py"))["offences"]


def write(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def test_a_folder_that_another_cell_claims_and_fills_meanwhile_is_ours(tmp_path, monkeypatch):
    listing = Path.iterdir

    def after_the_other_cell(folder):
        (folder / owned.MARKER).touch()
        (folder / "library.so").touch()
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", after_the_other_cell)
    assert owned.is_marked(owned.claim(tmp_path / "cache"))


ATTEMPTS = {
    "claim": lambda users, ours: owned.claim(users),
    "empty": lambda users, ours: owned.empty(users),
    "remove a file": lambda users, ours: owned.remove(users / "notes.txt"),
    "remove a folder": lambda users, ours: owned.remove(users),
    "remove through a link": lambda users, ours: owned.remove(ours / "link/notes.txt"),
    "remove the parent": lambda users, ours: owned.remove(ours / ".."),
    "move away": lambda users, ours: owned.rename(users / "notes.txt", ours / "notes.txt"),
    "move over": lambda users, ours: owned.rename(write(ours / "made"), users / "notes.txt"),
    "write over": lambda users, ours: owned.write_atomically(users / "notes.txt", "", re.compile(b"ours")),
}


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_somebody_elses_files_are_refused(tmp_path, attempt):
    notes, ours = write(tmp_path / "users/notes.txt"), owned.claim(tmp_path / "ours")
    (ours / "link").symlink_to(notes.parent)
    with pytest.raises(owned.NotOursError):
        ATTEMPTS[attempt](notes.parent, ours)
    owned.remove(ours)
    assert (notes.read_text(), ours.exists()) == ("mine", False)


@pytest.mark.parametrize("name", ["report.md", "junit.xml", "report.json", "locks/a"])
def test_an_output_folder_in_which_a_name_is_taken_is_refused_and_left_as_it_was(tmp_path, name):
    write(tmp_path / name)
    before = set(tmp_path.rglob("*"))
    with pytest.raises(owned.NotOursError):
        Out(tmp_path).prepare()
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("first", [Out.prepare, lambda out: out.clean(True, print)], ids=["prepare", "clean"])
def test_files_that_an_earlier_release_hid_outlast_clean_and_are_named(tmp_path, first):
    out = Out(tmp_path)
    out.prepare()
    write(out.cache("hidden") / "work/notes.md")
    write(owned.claim(out.cell("Debug") / "build") / ".buildparity-tree/written/work/results/measured.csv")
    first(out)
    out.clean(True, print)
    assert sorted(path.name for path in tmp_path.glob("recovered/**/*.*")) == ["measured.csv", "notes.md"]
    assert "/work/notes.md, /work/results/measured.csv" in recovery.notes(tmp_path)[0]


@pytest.mark.parametrize(
    "code", ["a.unlink()", "map(Path.rmdir, a)", "a.replace(b)", "os.remove(a)", "from shutil import move"]
)
def test_the_lint_rule_sees_each_way_to_delete(code):
    assert list(offences(code)) == [1]
    assert not list(offences("text.replace(a, b); names.remove(a); owned.rename(a, b)"))
