"""Finds the project's line behind an error in a library's template, where clang does not print it.

Once a function with a deduced return type is instantiated, such as `llvm::cast`, clang forgets who asked for it. The
notes of an error further in then end inside that function.
"""

from __future__ import annotations

import re

from orchestrator.building.workspace import CellWorkspace
from orchestrator.diagnostics.locator import Place
from orchestrator.diagnostics.shapes import Message
from orchestrator.sources.file import source_file

_INCLUDED_FROM = re.compile(r"^In file included from (.+):(\d{1,9}):$", re.MULTILINE)
_FUNCTION_HEAD = re.compile(
    r"\b(?!(?:if|for|while|switch|catch|constexpr|noexcept|decltype)\b)(\w+) ?\([^;{}()]*\)[\w\s]*\{"
)
_LONGEST_FUNCTION = 60
_LONGEST_NOTES = 20_000


def _function_around(file: str, line: int) -> str | None:
    lines = source_file(file).code.split("\n")
    names = _FUNCTION_HEAD.findall("\n".join(lines[max(0, line - _LONGEST_FUNCTION) : line]))
    return names[-1] if names else None


def _quoted_names(message: Message, output: str) -> set[str]:
    """Returns the words in the template arguments that the error's notes name."""
    notes = output[message.offset : message.offset + _LONGEST_NOTES].partition("\n")[2].partition(" error: ")[0]
    arguments = re.findall(r"note: in instantiation of [^<\n]*<(.*)>", notes)
    return set(re.findall(r"\w+", " ".join(arguments))) - {"const"}


def _own_files(workspace: CellWorkspace, unit: str) -> list[str]:
    """Lists the unit, and the project's files that it includes by name."""
    names = tuple(f"/{name}" for name in source_file(workspace.build / unit).included_names)
    return [unit, *(str(workspace.root / file) for file in workspace.files if f"/{file}".endswith(names))]


def instantiation_site(workspace: CellWorkspace, message: Message, output: str) -> Place | None:
    """Finds the call that best fits the outermost note, or else the unit, for a message without an own frame."""
    included = _INCLUDED_FROM.search(output, 0, message.offset)
    names = _quoted_names(message, output)
    if not (message.frames and included and names):
        return None
    unit = workspace.locator.place(included[1], None, search=False)
    if not unit.own:
        return None
    file, line = message.frames[-1]
    function = _function_around(str(workspace.build / file), line)
    if not function:
        return unit
    call = re.compile(rf"\b{function}\s*(?:<([^;()]*)>\s*)?\(")
    fitting, inferred = [], []
    for path in _own_files(workspace, included[1]):
        code = source_file(workspace.build / path).code
        for number, text in enumerate(code.split("\n"), 1):
            for arguments in call.findall(text):
                if not arguments:
                    inferred.append((path, number))
                elif set(re.findall(r"\w+", arguments)) - {"const"} <= names:
                    fitting.append((path, number))
    # A template is instantiated for its first use. Without written arguments, only a sole call is certain.
    if fitting:
        return workspace.locator.first_own(fitting)
    return workspace.locator.first_own(inferred) if len(inferred) == 1 else unit
