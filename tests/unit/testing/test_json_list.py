import json

import pytest

from orchestrator.errors import UserError
from orchestrator.testing.readers import json_list


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "out.json").write_bytes(data)
        return list(json_list.read_list(tmp_path / "out.json", "tests", "lit -o"))

    return read


@pytest.mark.parametrize("chunk", [1, 2, 7, 1000])
def test_the_items_are_the_same_wherever_a_chunk_ends(read, monkeypatch, chunk):
    monkeypatch.setattr(json_list, "_CHUNK", chunk)
    items = [{"tests": [1], "text": 'é€\n"]}'}, [], 12, None]
    text = json.dumps({"before": {"tests": [0]}, "tests": items, "after": ["tests", [0]]}, ensure_ascii=False)
    assert read(text.encode("utf-8-sig")) == items


def test_a_file_that_is_cut_anywhere_or_is_no_json_is_refused(read):
    text = '{"tests": [{"name": "é"}, 12], "elapsed": 1.5}'.encode()
    damaged = [text + b"{}", *(text.replace(b"12", word) for word in (b"12,", b"NaN", b"1e" + b"9" * 30))]
    for data in [*(text[:end] for end in range(1, len(text))), *damaged]:
        with pytest.raises(UserError, match="truncated or is not valid JSON"):
            read(data)


@pytest.mark.parametrize("data", [b"{}", b'{"tests": {"item": 1}}', b'{"a": {"tests": []}}', b'[{"tests": []}]'])
def test_a_missing_list_is_not_an_empty_one(read, data):
    assert read(b'{"tests": []}') == []
    with pytest.raises(UserError, match="no list of `tests`"):
        read(data)


@pytest.mark.parametrize("chunk", [1, 5, 1000])
def test_bad_characters_in_an_output_are_replaced(read, monkeypatch, chunk):
    monkeypatch.setattr(json_list, "_CHUNK", chunk)
    text = b"\xff " + rb"\ud800\u0041 \uDC80 \ud83d\ude00 \\ud800 \\\udc80 "
    assert read(b'{"tests": ["%s"]}' % (text * 9)) == ["\ufffd ?A ? \U0001f600 \\ud800 \\? " * 9]
