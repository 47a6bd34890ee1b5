"""When two failures are at one site, and how a site is named so that the name outlives moved lines."""

from __future__ import annotations

import re

from orchestrator.results.model import Failure

_TITLE_LENGTH = 200


def _steady_text(message: str) -> str:
    return re.sub(r"0x[0-9a-fA-F]+|\d+|[\s'\"`‘’]", "", message)  # noqa: RUF001 - gcc's quotes


def site(failure: Failure) -> tuple[object, ...] | None:
    """Returns a key that is equal for failures which are one finding."""
    if failure.symbol:
        return ("symbol", failure.symbol)
    if failure.location:
        return (failure.location.file, failure.location.line, failure.reached_from)
    announces_itself = failure.in_build or failure.kind in ("assertion", "sanitizer")
    return ("message", _steady_text(failure.message)) if announces_itself else None


def site_key(failure: Failure) -> tuple[str, ...]:
    if failure.symbol:
        return (failure.symbol,)
    file = failure.location.file if failure.location else ""
    caller = [failure.reached_from] if failure.reached_from else []
    if failure.excerpt:
        return (file, failure.excerpt.anchor, *caller)
    # The folders of a file that is not the project's own differ between machines.
    return (re.split(r"[/\\]", file)[-1], _steady_text(failure.message), *caller)


def title(failure: Failure) -> str:
    text = " ".join((failure.message or failure.reason).split())
    text = text if len(text) <= _TITLE_LENGTH else f"{text[:_TITLE_LENGTH]}..."
    if failure.title:
        return f"{failure.title}: {text}" if text else failure.title
    if failure.kind == "assertion":
        return f"Assertion `{text}' fails" if text else "An assertion fails"
    return text
