import io
import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orchestrator.testing.readers import json_stream
from orchestrator.testing.readers.json_stream import items_of

VALUES = st.recursive(
    st.none() | st.floats(allow_nan=False) | st.integers() | st.text('"\\]},é\n', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("tests"), inner),
    max_leaves=3,
)


@settings(max_examples=40)
@given(st.lists(VALUES, max_size=3), VALUES, st.sampled_from([None, 1]), st.integers(1, 9))
def test_the_items_are_the_same_wherever_a_chunk_ends(items, other, indent, chunk):
    text = json.dumps({"elapsed": 12.5e-7, "before": other, "tests": items, "after": other}, indent=indent)
    with mock.patch.object(json_stream, "CHUNK", chunk):
        assert list(items_of(io.StringIO(text), "tests")) == items


def test_a_file_that_is_cut_anywhere_or_goes_on_is_refused():
    text = '{"tests": [{"name": "a"}, 12], "elapsed": 1.5}'
    for damaged in [*(text[:end] for end in range(len(text))), text + "{}", text.replace("12", "12,")]:
        with pytest.raises(ValueError):
            list(items_of(io.StringIO(damaged), "tests"))


def test_an_item_is_given_before_the_rest_is_read(monkeypatch):
    monkeypatch.setattr(json_stream, "CHUNK", 100)
    stream = io.StringIO(json.dumps({"tests": ["x" * 50] * 100}))
    for number, _ in enumerate(items_of(stream, "tests")):
        assert stream.tell() <= 54 * number + 200
