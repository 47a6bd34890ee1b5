from pathlib import Path

import pytest

from orchestrator.errors import UserError
from orchestrator.results import files


def test_a_folder_that_another_cell_claims_and_fills_meanwhile_is_ours(tmp_path, monkeypatch):
    listing = Path.iterdir

    def after_the_other_cell(folder):
        (folder / files.MARKER).touch()
        (folder / "library.so").touch()
        return listing(folder)

    monkeypatch.setattr(Path, "iterdir", after_the_other_cell)
    assert files.is_ours(files.claim(tmp_path / "cache"))


def test_a_folder_with_somebody_elses_files_is_refused(tmp_path):
    (tmp_path / "notes.txt").touch()
    with pytest.raises(UserError, match="not made by buildparity"):
        files.claim(tmp_path)
