"""Runs git without disturbing the user's checkout."""

from __future__ import annotations

import os
from pathlib import Path

from orchestrator import process


def git(folder: Path, *args: str | Path, timeout: float = 600) -> process.Step:
    # Inside a git hook, these would redirect every call to the user's index.
    env = {
        name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE")
    }
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
    return process.capture(["git", *args], cwd=folder, env=env, timeout=timeout)


def top_level(folder: Path) -> Path:
    """The top of the checkout that holds a folder, or else the folder."""
    return next((above for above in (folder, *folder.parents) if (above / ".git").exists()), folder)


def head(folder: Path) -> str | None:
    step = git(folder, "rev-parse", "--verify", "--quiet", "HEAD")
    return step.out.strip() if step.ok else None


def paths(folder: Path, command: str, *args: str) -> list[str]:
    """The paths that a git command lists."""
    return [name for name in git(folder, command, "-z", *args).out.split("\0") if name]
