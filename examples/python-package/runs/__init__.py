"""Run-length encoding of bytes."""

from runs._core import encode

__all__ = ["encode"]
