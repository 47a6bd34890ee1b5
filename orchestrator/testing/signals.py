"""Names the signal of which a test died."""

from __future__ import annotations

import signal

# By name, as results may come from another system than this one.
_MEANINGS = {
    "SIGABRT": "abort",
    "SIGSEGV": "segmentation fault",
    "SIGBUS": "bus error",
    "SIGILL": "illegal instruction",
    "SIGFPE": "arithmetic error",
    "SIGTRAP": "trap",
    "SIGPIPE": "broken pipe",
}
_CTEST_WORDS = {
    "segfault": "SIGSEGV",
    "illegal": "SIGILL",
    "numerical": "SIGFPE",
    "interrupt": "SIGINT",
    "bus error": "SIGBUS",
    "subprocess aborted": "SIGABRT",
    "child aborted": "SIGABRT",
    "subprocess killed": "SIGKILL",
    "subprocess terminated": "SIGTERM",
}


def described(name: str) -> str:
    return f"{name} ({_MEANINGS[name]})" if name in _MEANINGS else name


def of_exit_code(code: int) -> str:
    """The signal behind a negative code, or behind a shell's 128 and more. Empty for any other code."""
    try:
        return described(signal.Signals(-code if code < 0 else code - 128).name)
    except ValueError:
        return ""


def of_ctest(words: str) -> str:
    """The signal behind ctest's words for it."""
    return described(_CTEST_WORDS.get(words.lower(), words))
