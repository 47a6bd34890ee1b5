"""Keeps the secrets of `ci.env` out of results, logs and reports. GitHub masks them only in a job's own log."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from orchestrator import owned
from orchestrator.results.masking import Masker
from orchestrator.results.model import CellResult

UNMASKED_LOGS = "logs-hold-secrets"
"""A file beside a cell's logs, for as long as they may hold secrets. The workflows then do not upload them."""

_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_NAMES_A_SECRET = re.compile(r"\bsecrets\b|\bgithub\.token\b", re.IGNORECASE)
# Names and flags may share a word with a secret, so it takes more to mask them than what programs print.
_SHORTEST_IN_NAMES = 6
_PIECE_IN_NAMES = 16
_LOG_CHUNK_BYTES = 1 << 16
_PRINTED = ("output", "message")
_STRUCTURE = {"id", "settings", "status", "definition", "source", "finished", "tests"}


def _values(templates: Mapping[str, str], env: Mapping[str, str]) -> Iterator[str]:
    """Yields the secrets in the variables, without the text around them in `Bearer ${{ secrets.KEY }}`."""
    for name, template in templates.items():
        parts = _EXPRESSION.split(template)
        is_secret = [bool(_NAMES_A_SECRET.search(expression)) for expression in parts[1::2]]
        if not (any(is_secret) and env.get(name)):
            continue
        found = re.fullmatch("(.*?)".join(map(re.escape, parts[::2])), env[name], re.DOTALL)
        if found:
            yield from (value for value, hidden in zip(found.groups(), is_secret, strict=True) if hidden)
        else:
            yield env[name]


def _masked(masker: Masker, text: str) -> str:
    return masker.mask(text.encode(errors="replace")).decode(errors="replace")


class Secrets:
    """The secrets that this process was given. It is false where there are none."""

    def __init__(self, templates: Mapping[str, str], env: Mapping[str, str]) -> None:
        """Takes `ci.env` as `templates`, and the values that GitHub made of it as `env`."""
        self._values = {value.strip() for value in _values(templates, env)} - {""}
        # The lines of a key count one by one, but a lone brace of a JSON file does not.
        lines = {line.strip() for value in self._values for line in value.splitlines()}
        long = {text for text in self._values | lines if len(text) >= _SHORTEST_IN_NAMES}
        self._in_output, self._in_names = Masker(self._values | long), Masker(long, _PIECE_IN_NAMES)

    def __bool__(self) -> bool:
        return bool(self._values)

    def in_excerpt(self, text: str) -> str:
        """Masks a program's output."""
        return _masked(self._in_output, text) if self else text

    def in_data(self, value: Any) -> Any:
        """Returns a JSON value with all its text masked."""
        if isinstance(value, str):
            return _masked(self._in_names, value) if self else value
        if isinstance(value, dict):
            return {self.in_data(key): self.in_data(entry) for key, entry in value.items()}
        return list(map(self.in_data, value)) if isinstance(value, list) else value

    def _in_facts(self, value: Any) -> Any:
        """Masks what programs printed among an audit's facts, which keep that under `output` and `message`."""
        if isinstance(value, dict):
            return {
                key: self.in_excerpt(entry) if key in _PRINTED and isinstance(entry, str) else self._in_facts(entry)
                for key, entry in value.items()
            }
        return list(map(self._in_facts, value)) if isinstance(value, list) else value

    def in_result(self, result: CellResult) -> CellResult:
        if not self:
            return result
        data = result.model_dump(mode="json")
        for failure in data["failures"]:
            failure |= {key: self.in_excerpt(failure[key]) for key in ("output", "message", "title", "reason")}
            for output in failure["test_outputs"]:
                output["text"] = self.in_excerpt(output["text"])
            failure["details"] = list(map(self.in_excerpt, failure["details"]))
        for produced in data["produced"]:
            produced["text"] = self.in_excerpt(produced["text"])
        data["audits"] = self._in_facts(data["audits"])
        for gap in data["gaps"]:
            gap["reason"] = self.in_excerpt(gap["reason"])
        data |= {key: list(map(self.in_excerpt, data[key])) for key in ("notes", "problems")}
        masked = {key: value if key in _STRUCTURE else self.in_data(value) for key, value in data.items()}
        for failure, original in zip(masked["failures"], result.failures, strict=True):
            failure["kind"] = original.kind
        masked["tests"] = {self.in_data(name): outcome for name, outcome in result.tests.items()}
        masked["unnamed"] = {self.in_data(name): outcome for name, outcome in result.unnamed.items()}
        return CellResult.model_validate(masked)

    def _in_file(self, path: Path) -> None:
        with owned.replacing(path) as partial, path.open("rb") as source, partial.open("wb") as target:
            while lines := source.readlines(_LOG_CHUNK_BYTES):
                target.write(self._in_output.mask(b"".join(lines)))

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
            owned.remove(cell_folder / UNMASKED_LOGS)
