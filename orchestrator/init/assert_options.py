"""Guesses the options of a build system that turn a family of asserts on."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from orchestrator.building.meson.options import DeclaredOption, declared_options
from orchestrator.init import names
from orchestrator.init.assert_defines import levels
from orchestrator.init.assert_survey import Family, Survey
from orchestrator.init.base_trials import BaseTrial
from orchestrator.init.meson_trials import MesonTrial
from orchestrator.init.trials import Trial
from orchestrator.matrix.builders import Commands
from orchestrator.matrix.config import Overlay
from orchestrator.sources.files import CODE, read_text, suffix

_LINES_BEFORE = 8
_CONFIGURE_OPTION = re.compile(r"--(enable|disable|with|without)-([a-z][\w-]*)|AC_ARG_(ENABLE|WITH)\(\[?([\w-]+)")
_PLAIN_OPTION = re.compile(r"(?m)^[ \t]*(?:-\w\s*\|\s*)?(--(?!enable|disable|with)[a-z][\w-]*)\s*[|)]")
_MAKE_CONDITION = re.compile(r"""(?m)^\s*(?:else\s+)?if(?:n?def\s+(\w+)|n?eq\s*\(?["']?\$[({](\w+)[)}]["', ]*(\w*))""")
_MAKE_DEFAULT = re.compile(r"(?m)^(\w+)\s*[?:]?=\s*(?:0|no|off|false)\s*$")
_ENVIRONMENT = re.compile(r"""(?:environ(?:\.get)?|getenv|\w*env_flag)\s*[(\[]\s*["'](\w+)["']""")
_CMAKE_OPTION = re.compile(r"(?im)^\s*option\s*\(\s*(\w+)")


class Option(NamedTuple):
    """An option, and the ways to set it that are worth a trial."""

    name: str
    overlays: Sequence[Overlay]


def _cmake_options(trial: Trial, numbers: Sequence[str], in_headers: Sequence[str]) -> Iterator[Option]:
    for name, value in trial.options.items():
        if value.isdecimal():
            values = [number for number in numbers if int(number) > int(value)] or ["0"]
        elif name in trial.switches:
            values = ["OFF" if trial.switches[name] else "ON"]
        else:
            continue
        yield Option(name, [Overlay(cmake={name: each}) for each in values])
    # A condition or a `#cmakedefine` may read a variable that nothing declares.
    for name in sorted(trial.trace.conditions.union(in_headers) - trial.tree.variables.keys()):
        if re.fullmatch(r"(?!CMAKE_|NDEBUG)[A-Z][A-Z0-9]*_[A-Z0-9_]+|DEBUG|ASSERTS", name):
            yield Option(name, [Overlay(cmake={name: "1"})])


def _meson_values(option: DeclaredOption, current: str, numbers: Sequence[str]) -> list[str]:
    values = numbers if option.kind == "integer" else option.choices
    return [value for value in values if value not in (current, "auto")]


def _meson_options(trial: MesonTrial, numbers: Sequence[str]) -> Iterator[Option]:
    for name, option in trial.declared.items():
        values = _meson_values(option, trial.values[name], numbers)
        yield Option(name, [Overlay(options={name: value}) for value in values])


def _configure_options(script: str, numbers: Sequence[str]) -> Iterator[Option]:
    spelled: dict[str, list[str]] = {}
    for verb, name, declared_verb, declared in _CONFIGURE_OPTION.findall(script):
        name = (name or declared).replace("_", "-")
        on, off = ("with", "without") if (verb or declared_verb).lower().startswith("with") else ("enable", "disable")
        if "level" in name:
            spelled[name] = [f"--{on}-{name}={number}" for number in numbers]
        elif names.distance_from_asserts(name) == names.UNRELATED:
            spelled[name] = [f"--{on}-{name}", f"--{off}-{name}"]
        else:
            spelled[name] = [f"--{on if names.is_active(name, True) else off}-{name}"]
    if "ac_option" not in script:  # Autoconf's plain options are its own
        spelled = {word[2:]: [word] for word in _PLAIN_OPTION.findall(script)} | spelled
    for name, words in spelled.items():
        yield Option(name, [Overlay(configure_args=[word]) for word in words])


def _make_options(makefiles: str, numbers: Sequence[str]) -> Iterator[Option]:
    values: dict[str, list[str]] = {}
    for defined, compared, value in _MAKE_CONDITION.findall(makefiles):
        values.setdefault(defined or compared, []).append(value if value not in ("", "0", "no") else "1")
    for name in _MAKE_DEFAULT.findall(makefiles):
        values.setdefault(name, list(numbers))
    for name, found in values.items():
        yield Option(name, [Overlay(build_args=[f"{name}={value}"]) for value in dict.fromkeys(found)])


def _pip_options(trial: BaseTrial, numbers: Sequence[str]) -> Iterator[Option]:
    source = trial.project.source
    for name in dict.fromkeys(_ENVIRONMENT.findall(read_text(source / "setup.py"))):
        yield Option(name, [Overlay(env={name: "1"})])
    for name in _CMAKE_OPTION.findall(read_text(source / "CMakeLists.txt")):
        yield Option(name, [Overlay(cmake={name: names.value_for(name, True)})])
    for name, option in declared_options(source).items():
        values = _meson_values(option, option.default, numbers)
        yield Option(name, [Overlay(options={"setup-args": f"-D{name}={value}"}) for value in values])


def _scripts(trial: BaseTrial) -> dict[str, str]:
    """Returns the text of the project's files that configuring and building have read, apart from its code."""
    workspace = trial.workspace
    tops = [workspace.source / name for name in ("configure.ac", "configure", "Makefile", "setup.py")]
    paths = (path for path in [*tops, *trial.tree.inputs] if path.is_relative_to(workspace.root))
    return {str(path): read_text(path) for path in paths if suffix(path.name) not in CODE}


def _all_options(family: Family, survey: Survey, scripts: dict[str, str]) -> Iterator[Option]:
    trial = survey.trial
    higher = {int(level) for name in family.switches for level in levels(name, survey) if level.isdecimal()}
    numbers = [str(number) for number in sorted({1, *higher})]
    if isinstance(trial, Trial):
        yield from _cmake_options(trial, numbers, survey.generated_names(family.switches))
    elif isinstance(trial, MesonTrial):
        yield from _meson_options(trial, numbers)
    elif isinstance(commands := trial.project.spec.builder, Commands):
        if commands.configure:
            yield from _configure_options(_joined(scripts, r"/configure(\.\w+)?$"), numbers)
        yield from _make_options(_joined(scripts, r"(?i)makefile[^/]*$|\.(mk|mak|make|inc)$"), numbers)
    else:
        yield from _pip_options(trial, numbers)


def _joined(scripts: dict[str, str], pattern: str) -> str:
    return "\n".join(text for path, text in scripts.items() if re.search(pattern, path))


def _words_near(switches: Sequence[str], scripts: dict[str, str]) -> set[str]:
    """Returns the words on the lines that lead up to a mention of a switch, each as `_plain` spells it."""
    mention = re.compile(rf"(\b|-D)({'|'.join(switches)})\b")
    words: set[str] = set()
    for lines in (text.splitlines() for text in scripts.values() if switches and mention.search(text)):
        for number in (number for number, line in enumerate(lines) if mention.search(line)):
            words.update(re.findall(r"[\w-]+", " ".join(lines[max(number - _LINES_BEFORE, 0) : number + 1])))
    return set(map(_plain, words))


def _plain(name: str) -> str:
    return re.sub(r"^_*x?((en|dis)able|with(out)?)_", "", name.lower().replace("-", "_"))


def guessed_options(family: Family, survey: Survey) -> list[Option]:
    """Lists the options that speak of asserts or of debugging, or stand near one of the family's switches."""
    scripts = _scripts(survey.trial)
    near = _words_near(family.switches, scripts)

    def distance(option: Option) -> tuple[bool, int]:
        return _plain(option.name) not in near, names.distance_from_asserts(option.name)

    def rank(option: Option) -> tuple[bool, bool, int, int]:
        is_far, by_name = distance(option)
        return by_name == names.UNRELATED, is_far, by_name, len(option.name)

    options = _all_options(family, survey, scripts)
    return sorted((option for option in options if distance(option) != (True, names.UNRELATED)), key=rank)
