"""Finds pieces of secrets in a text, however the text quotes, encodes or wraps them."""

from __future__ import annotations

import base64
import html
import os
import re
from collections.abc import Iterable, Iterator

MASK = b"***"
PIECE = 8
"""So many characters in a row count as a piece of a secret. A shorter secret is found only as a whole."""

_BLOCK = 4
# Wrapping and quoting add these, and a form's URL quoting turns a space into a plus sign.
_IGNORED = b" \t\r\n+\\\"'"
_ESCAPE = re.compile(
    rb"%(?:25)*(?P<byte>[0-9a-fA-F]{2})|\\x(?P<escaped_byte>[0-9a-fA-F]{2})|\\u(?P<character>[0-9a-fA-F]{4})"
    rb"|&(?:amp;)*(?P<entity>#\w{1,8}|amp|lt|gt|quot|apos);|\\+[nrt]"
)
_TOKEN = re.compile(_ESCAPE.pattern + rb"|(?s:.)")


def _decoded(token: re.Match[bytes]) -> bytes:
    if digits := token["byte"] or token["escaped_byte"]:
        return bytes([int(digits, 16)])
    if token["character"]:
        return chr(int(token["character"], 16)).encode(errors="replace")
    if token["entity"]:
        return html.unescape(f"&{token['entity'].decode()};").encode()
    return token[0] if len(token[0]) == 1 else b""


def _normalized(text: bytes) -> bytes:
    """Undoes URL, JSON and XML escapes, and drops white space and quotes."""
    return _ESCAPE.sub(_decoded, text).translate(None, _IGNORED)


def _spans(text: bytes) -> list[tuple[int, int]]:
    """Returns, for each byte of the normalized text, where it stands in this one."""
    return [token.span() for token in _TOKEN.finditer(text) for _ in _decoded(token).translate(None, _IGNORED)]


def _encodings(secret: bytes) -> Iterator[bytes]:
    """Yields the secret in hexadecimal, and in base64 at each of the three offsets that other data can give it."""
    yield secret.hex().encode()
    yield secret.hex().upper().encode()
    for offset in range(3):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            # A character at either end also holds bits of the neighboring data.
            yield encode(bytes(offset) + secret)[(offset * 8 + 5) // 6 : (offset + len(secret)) * 8 // 6]


def _windows(text: bytes, length: int) -> set[bytes]:
    return {text[start : start + length] for start in range(len(text) - length + 1)}


class Masker:
    """Replaces each run of `piece` or more characters of these secrets."""

    def __init__(self, secrets: Iterable[str], piece: int = PIECE) -> None:
        self._piece = piece
        self._pieces: set[bytes] = set()
        self._short: set[bytes] = set()
        for secret in map(os.fsencode, secrets):
            encoded = [form for form in _encodings(secret) if len(form) >= PIECE - 1]
            for form in filter(None, map(_normalized, [secret, *encoded])):
                if len(form) < piece:
                    self._short.add(form)
                self._pieces |= _windows(form, piece)
        self._blocks = {memoryview(block).cast("I")[0] for each in self._pieces for block in _windows(each, _BLOCK)}

    def _candidates(self, text: bytes) -> set[bytes]:
        """Returns the pieces and the short secrets in a normalized text."""
        # Every piece covers a whole block of the text, and blocks can be looked up without a loop of ours.
        blocks = memoryview(text[: len(text) // _BLOCK * _BLOCK]).cast("I")
        found = {short for short in self._short if short in text}
        if not self._blocks.isdisjoint(blocks):
            for start in (index * _BLOCK for index, block in enumerate(blocks) if block in self._blocks):
                around = text[max(0, start + _BLOCK - self._piece) : start + self._piece]
                found |= _windows(around, self._piece) & self._pieces
        return found

    def mask(self, text: bytes) -> bytes:
        plain = _normalized(text)
        if not (candidates := self._candidates(plain)):
            return text
        hidden = bytearray(len(plain))
        for candidate in candidates:
            for found in re.finditer(b"(?=%b)" % re.escape(candidate), plain):
                hidden[found.start() : found.start() + len(candidate)] = b"x" * len(candidate)
        spans, parts, position = _spans(text), [], 0
        for run in re.finditer(b"x+", hidden):
            start, end = spans[run.start()][0], spans[run.end() - 1][1]
            parts += [text[position:start], MASK, b"\n" * text.count(b"\n", start, end)]
            position = end
        return b"".join([*parts, text[position:]])
