"""A unit's intermediate code is read in pieces and held in blocks, and no function may be lost at a seam."""

import io
import json
import random

import pytest

from orchestrator.toolchain.ir import gimple
from orchestrator.toolchain.ir.function_texts import FunctionTexts, in_blocks


def dump_of(functions):
    return "\n" + "".join(f";; Function f ({symbol}, funcdef_no=1)\n{text}" for symbol, text in functions.items())


@pytest.mark.parametrize("seed", range(3))
def test_each_function_of_a_large_dump_comes_back_whole(seed):
    chance = random.Random(seed)
    lines = [chance.choice([1, 3, 50]) for _ in range(20_000)] + [200_000]
    chance.shuffle(lines)
    functions = {f"f{index}": "{\n" + f"  é = {index};\n" * count + "}\n\n" for index, count in enumerate(lines)}
    blocks = json.loads(json.dumps(list(in_blocks(gimple.split(io.StringIO(dump_of(functions)))))))
    texts = FunctionTexts(blocks)
    assert len(blocks) > 10
    assert list(texts.items()) == list(functions.items())
    assert all(texts[symbol] == functions[symbol] for symbol in chance.sample(sorted(functions), 30))
    assert "other" not in texts


@pytest.mark.parametrize("dump", ["", "\n", dump_of({"f": "{\n}\n", "g": "{\n  x = 1;"}), dump_of({"f": ""})])
def test_a_dump_that_is_cut_short_is_refused(dump):
    with pytest.raises(EOFError):
        list(gimple.split(io.StringIO(dump)))
