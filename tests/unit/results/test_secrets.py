import base64
import html
import json
import re
import shlex
import string
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import owned
from orchestrator.results.masking import PIECE
from orchestrator.results.model import CellResult, Failure
from orchestrator.results.secrets import UNMASKED_LOGS, Secrets
from orchestrator.text import clipped, ends

KEY = 'Zx9/"Qw7&Lp3=Vb5Nm1Ty'


def secrets(value, template="${{ secrets.KEY }}"):
    return Secrets({"KEY": template}, {"KEY": value})


QUOTINGS = [
    str,
    json.dumps,
    html.escape,
    shlex.quote,
    quote,
    quote_plus,
    lambda text: quote(quote(text, safe="")),
    lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
    lambda text: text.replace("/", "\\/"),
    lambda text: text.encode().hex(),
]
SECRETS = st.text(string.ascii_letters + string.digits + "/+=&_-@ \u00e9", min_size=12, max_size=60).filter(
    lambda text: sum(map(str.isalnum, text)) >= 12
)


@pytest.mark.parametrize("quoted", QUOTINGS)
@given(value=SECRETS.map(str.strip))
def test_every_quoting_is_masked(quoted, value):
    assert re.fullmatch(r"<[^*]{0,20}\*\*\*[^*]{0,20}>", secrets(value).in_excerpt(f"<{quoted(value)}>"))


@given(
    SECRETS, st.integers(0, 8), st.integers(1, 80), st.sampled_from(["\n", "\r\n", "\\n", "\n  ", "%0A"]), st.booleans()
)
def test_base64_is_masked_in_every_alignment_and_wrapping(value, offset, width, line_break, for_urls):
    encode, secret = base64.urlsafe_b64encode if for_urls else base64.b64encode, value.strip().encode()
    encoded = encode(b"u" * offset + secret).decode()
    wrapped = line_break.join(encoded[start : start + width] for start in range(0, len(encoded), width))
    left = secrets(value).in_excerpt(wrapped).replace(line_break, "").replace("\n", "")
    assert len(left.replace("***", "").replace("+", "").rstrip("=")) <= offset * 8 // 6 + 2


@given(st.integers(5, 80))
def test_a_cut_leaves_no_piece(limit):
    key = KEY.replace('"', "")
    text = f"{key} and {key}"
    for cut in (ends(text, limit), clipped(text, limit), text[:limit], text[-limit:]):
        masked = secrets(key).in_excerpt(cut)
        assert not any(key[start : start + PIECE] in masked for start in range(len(key) - PIECE + 1))


@given(st.text())
def test_other_text_stays_as_it_is(text):
    assert secrets(KEY).in_excerpt(text) == text


def test_a_title_is_the_same_whatever_the_secret():
    def message(value):
        failure = Failure(kind="assertion", message=f"GET /feed?key={quote(value)} failed")
        result = CellResult(id="a", settings={}, status="failed", failures=[failure])
        return secrets(value).in_result(result).failures[0].message

    assert message("first/made-up+value") == message("another one/for a test") == "GET /feed?key=*** failed"


def test_only_what_an_expression_takes_from_secrets_counts():
    assert not secrets("abcdefgh", "${{ github.sha }}") and not secrets("secrets", "secrets")
    assert not secrets("Bearer ", "Bearer ${{ secrets.ABSENT_IN_A_FORK }}")
    url = secrets("https://me:hunter2@host/v1", "https://${{ vars.USER }}:${{ secrets['PW'] }}@host/v1")
    assert url.in_excerpt("me, hunter2, host") == "me, ***, host"


def test_each_line_of_a_key_is_masked():
    assert secrets("{\n  first-line\n  second-line\n}").in_excerpt("{ > second-line; }") == "{ > ***; }"


@pytest.mark.parametrize("word", ["on", "failed", "assertion"])
def test_a_secret_that_is_a_word_of_ours_leaves_the_result_whole(word):
    failure = Failure(kind="assertion", output=f"[{word}]")
    result = CellResult(id="a", settings={"asserts": "on"}, status="failed", tests={"t": "failed"}, failures=[failure])
    masked = secrets(word).in_result(result)
    assert (masked.settings, masked.tests, masked.failures[0].output) == (result.settings, result.tests, "[***]")


def test_logs_are_marked_until_they_are_masked_also_after_an_interrupt(tmp_path):
    (owned.claim(tmp_path) / "logs").mkdir()
    with pytest.raises(KeyboardInterrupt), secrets(KEY).masking_logs(tmp_path):
        (tmp_path / "logs/a.log").write_bytes(b"\xff " + KEY.encode())
        assert (tmp_path / UNMASKED_LOGS).exists()
        raise KeyboardInterrupt
    assert ((tmp_path / "logs/a.log").read_bytes(), (tmp_path / UNMASKED_LOGS).exists()) == (b"\xff ***", False)
