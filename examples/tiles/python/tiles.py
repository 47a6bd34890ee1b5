import ctypes
import os

_library = ctypes.CDLL(os.environ["TILES_LIBRARY"])


def total(row: bytes, channels: int = 1) -> int:
    """The sum of all samples in one row of pixels."""
    return _library.tiles_sum(row, 1, len(row) // channels, channels)
