"""Reads the labels of the model-labelled asserts in tests/data/labelled_asserts."""

import re
from pathlib import Path

LABELLED = Path(__file__).parents[1] / "data/labelled_asserts"
_LABEL = re.compile(r"// (changes|harmless)$")

Line = tuple[str, int]


def labelled(label: str) -> set[Line]:
    """Returns the file name and line of each assert with this label."""
    return {
        (path.name, number)
        for path in LABELLED.iterdir()
        for number, text in enumerate(path.read_text(encoding="utf-8").splitlines(), 1)
        if (found := _LABEL.search(text)) and found[1] == label
    }
