"""Keeps the secrets of `ci.env` out of results, logs and reports. GitHub masks them only in a job's own log."""

from __future__ import annotations

import base64
import html
import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from orchestrator.results.model import CellResult

MASK = "***"
UNMASKED_LOGS = "logs-hold-secrets"
"""A file beside a cell's logs, for as long as they may hold secrets. The workflows then do not upload them."""

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_NAMES_A_SECRET = re.compile(r"\bsecrets\b|\bgithub\.token\b", re.IGNORECASE)
_CUT = re.compile(r"(\s?\[?\.\.\.\]?\s?)")
# A shorter secret may well be a word in a name or a flag, so it is masked only in what programs print.
_SHORTEST_IN_NAMES = 6
_SHORTEST_FRAGMENT = 4
_STRUCTURE = {"id", "settings", "status", "definition", "source", "finished", "tests"}


def _values(templates: Mapping[str, str], env: Mapping[str, str]) -> Iterator[str]:
    """The variables that hold a secret, and the secrets in them, as in `Bearer ${{ secrets.KEY }}`."""
    for name, template in templates.items():
        parts = _EXPRESSION.split(template)
        is_secret = [bool(_NAMES_A_SECRET.search(expression)) for expression in parts[1::2]]
        if not (any(is_secret) and env.get(name)):
            continue
        found = re.fullmatch("(.*?)".join(map(re.escape, parts[::2])), env[name], re.DOTALL)
        inner = [value for value, hidden in zip(found.groups(), is_secret, strict=True) if hidden] if found else []
        if not found or any(inner):
            yield from [env[name], *inner]


def _spellings(secret: str) -> set[str]:
    lines = [line.strip() for line in secret.splitlines()]
    # The lines of a key count one by one, but a lone brace of a JSON file does not.
    plain = {secret.strip(), *(line for line in lines if len(line) >= _SHORTEST_IN_NAMES)} - {""}
    forms = set(plain)
    for text in plain:
        data = os.fsencode(text)
        forms |= {json.dumps(text)[1:-1], quote(data, safe=""), html.escape(text), html.escape(text, quote=False)}
        forms |= {shlex.quote(text).strip("'") or text, " ".join(text.split())}
        if len(text) >= _SHORTEST_IN_NAMES:
            forms.add(base64.b64encode(data[: len(data) // 3 * 3]).decode())
    return forms


def _replaced(text: str, secrets: Iterable[str]) -> str:
    for secret in secrets:
        text = text.replace(secret, MASK)
    return text


class Secrets:
    """The secrets that this process was given. It is false where there are none."""

    def __init__(self, templates: Mapping[str, str], env: Mapping[str, str]) -> None:
        """`templates` is `ci.env`, and `env` has the values that GitHub made of it."""
        self._all = sorted(set().union(*map(_spellings, _values(templates, env))), key=lambda text: (-len(text), text))
        self._long = [secret for secret in self._all if len(secret) >= _SHORTEST_IN_NAMES]

    def __bool__(self) -> bool:
        return bool(self._all)

    def in_excerpt(self, text: str) -> str:
        """A program's output, masked. Where it was cut short, a part of a secret may be left at the cut."""
        pieces = _CUT.split(_replaced(text, self._all))
        pieces[::2] = map(self._without_fragments, pieces[::2])
        return "".join(pieces)

    def _without_fragments(self, piece: str) -> str:
        for secret in self._long:
            for length in range(min(len(secret), len(piece)), _SHORTEST_FRAGMENT - 1, -1):
                if piece.endswith(secret[:length]):
                    piece = piece[:-length] + MASK
                if piece.startswith(secret[-length:]):
                    piece = MASK + piece[length:]
        return piece

    def in_data(self, value: Any) -> Any:
        """A JSON value with all its text masked."""
        if isinstance(value, str):
            return _replaced(value, self._long)
        if isinstance(value, dict):
            return {self.in_data(key): self.in_data(entry) for key, entry in value.items()}
        return list(map(self.in_data, value)) if isinstance(value, list) else value

    def in_result(self, result: CellResult) -> CellResult:
        if not self:
            return result
        data = result.model_dump(mode="json")
        for failure in data["failures"]:
            failure |= {key: self.in_excerpt(failure[key]) for key in ("output", "message", "title", "reason")}
            for output in failure["test_outputs"]:
                output["text"] = self.in_excerpt(output["text"])
            failure["details"] = list(map(self.in_excerpt, failure["details"]))
        masked = {key: value if key in _STRUCTURE else self.in_data(value) for key, value in data.items()}
        for failure, original in zip(masked["failures"], result.failures, strict=True):
            failure["kind"] = original.kind
        masked["tests"] = {self.in_data(name): outcome for name, outcome in result.tests.items()}
        return CellResult.model_validate(masked)

    def _in_file(self, path: Path) -> None:
        secrets = [os.fsencode(secret) for secret in self._all]
        partial = path.with_name(f".{path.name}.partial")
        with path.open("rb") as source, partial.open("wb") as target:
            for line in source:
                for secret in secrets:
                    line = line.replace(secret, MASK.encode())
                target.write(line)
        partial.replace(path)

    @contextmanager
    def masking_logs(self, cell_folder: Path) -> Iterator[None]:
        """Masks a cell's logs when its work ends, however it ends."""
        if not self:
            yield
            return
        (cell_folder / UNMASKED_LOGS).touch()
        try:
            yield
        finally:
            for path in filter(Path.is_file, list(cell_folder.glob("logs/**/*"))):
                self._in_file(path)
            (cell_folder / UNMASKED_LOGS).unlink()
