import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator.results.model import CellResult, Failure
from orchestrator.results.secrets import UNMASKED_LOGS, Secrets
from orchestrator.text import clipped, ends

KEY = 'Zx9/"Qw7&Lp3=Vb5Nm1Ty'


def secrets(value, template="${{ secrets.KEY }}"):
    return Secrets({"KEY": template}, {"KEY": value})


@pytest.mark.parametrize("form", [KEY, json.dumps(KEY), quote(KEY, safe=""), base64.b64encode(KEY.encode()).decode()])
def test_the_usual_encodings_are_masked(form):
    assert secrets(KEY).in_excerpt(f"<{form}>").replace('"', "") == "<***>"


@given(st.integers(5, 80))
def test_a_cut_leaves_no_more_than_three_characters(limit):
    text = f"{KEY} and {KEY}"
    for cut in (ends(text, limit), clipped(text, limit), text[:limit], text[-limit:]):
        masked = secrets(KEY).in_excerpt(cut)
        assert not any(KEY[start : start + 4] in masked for start in range(len(KEY) - 3))


def test_only_what_an_expression_takes_from_secrets_counts():
    assert not secrets("abcdefgh", "${{ github.sha }}") and not secrets("secrets", "secrets")
    assert not secrets("Bearer ", "Bearer ${{ secrets.ABSENT_IN_A_FORK }}")
    url = secrets("https://me:hunter2@host/v1", "https://${{ vars.USER }}:${{ secrets['PW'] }}@host/v1")
    assert url.in_excerpt("me, hunter2, host") == "me, ***, host"


def test_each_line_of_a_key_is_masked():
    assert secrets("{\n  first-line\n  second-line\n}").in_excerpt("{ > second-line }") == "{ > *** }"


@pytest.mark.parametrize("word", ["on", "failed", "assertion"])
def test_a_secret_that_is_a_word_of_ours_leaves_the_result_whole(word):
    failure = Failure(kind="assertion", output=f"[{word}]")
    result = CellResult(id="a", settings={"asserts": "on"}, status="failed", tests={"t": "failed"}, failures=[failure])
    masked = secrets(word).in_result(result)
    assert (masked.settings, masked.tests, masked.failures[0].output) == (result.settings, result.tests, "[***]")


def test_logs_are_marked_until_they_are_masked_also_after_an_interrupt(tmp_path):
    (tmp_path / "logs").mkdir()
    with pytest.raises(KeyboardInterrupt), secrets(KEY).masking_logs(tmp_path):
        (tmp_path / "logs/a.log").write_bytes(b"\xff " + KEY.encode())
        assert (tmp_path / UNMASKED_LOGS).exists()
        raise KeyboardInterrupt
    assert ((tmp_path / "logs/a.log").read_bytes(), (tmp_path / UNMASKED_LOGS).exists()) == (b"\xff ***", False)
