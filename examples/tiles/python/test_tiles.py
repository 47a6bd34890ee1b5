import tiles


def test_gray():
    assert tiles.total(bytes([1, 2, 3])) == 6


def test_rgb():
    assert tiles.total(bytes([1, 2, 3]), channels=3) == 6


def test_empty():
    assert tiles.total(b"") == 0
