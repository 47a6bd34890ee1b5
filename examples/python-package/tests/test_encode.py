from runs import encode


def test_each_run_has_a_count():
    assert encode(b"aaab") == b"\x03a\x01b"


def test_nothing_stays_nothing():
    assert encode(b"") == b""


def test_a_long_run_is_split():
    assert encode(b"a" * 256) == b"\xffa\x01a"
