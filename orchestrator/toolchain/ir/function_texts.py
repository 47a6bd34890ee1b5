"""The text of a unit's functions, in compressed blocks. A C++ unit may have 40 MB of it, and little is read."""

from __future__ import annotations

import base64
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

_BLOCK_CHARACTERS = 1 << 18

Block = tuple[list[str], str]
"""Some symbols, and the compressed list of their texts."""


def _block(texts: Mapping[str, str]) -> Block:
    return list(texts), base64.b64encode(zlib.compress(json.dumps(list(texts.values())).encode(), 1)).decode()


def in_blocks(functions: Iterable[tuple[str, str]]) -> Iterator[Block]:
    """Takes each function as its symbol and its text."""
    texts, size = {}, 0
    for symbol, text in functions:
        texts[symbol] = text
        size += len(text)
        if size >= _BLOCK_CHARACTERS:
            yield _block(texts)
            texts, size = {}, 0
    if texts:
        yield _block(texts)


class FunctionTexts(Mapping[str, str]):
    """By symbol. Only the block that was last asked for is held as text."""

    def __init__(self, blocks: Sequence[Block] = ()) -> None:
        self._blocks = {symbol: block for block in blocks for symbol in block[0]}
        self._open: tuple[Block | None, dict[str, str]] = None, {}

    def __getitem__(self, symbol: str) -> str:
        block, texts = self._open
        if block is not self._blocks[symbol]:
            block = self._blocks[symbol]
            texts = dict(zip(block[0], json.loads(zlib.decompress(base64.b64decode(block[1]))), strict=True))
            self._open = block, texts
        return texts[symbol]

    def __contains__(self, symbol: object) -> bool:
        return symbol in self._blocks

    def __iter__(self) -> Iterator[str]:
        return iter(self._blocks)

    def __len__(self) -> int:
        return len(self._blocks)
