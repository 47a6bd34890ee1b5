"""A cell: one combination of axis values, with all that the matrix says about it."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from orchestrator.matrix.config import BUILT_IN_TYPES, SANITIZERS, Compiler, Overlay, Suite
from orchestrator.results.model import Settings

DERIVED = ("asserts", "optimized")
_PLACEHOLDER = re.compile(r"(?<!\$)\{(source|build|cell|build_type)\}")
_FROM_ENVIRONMENT = re.compile(r"\$env\{(\w+)\}")
# C drivers, each with its C++ driver.
_DRIVERS = {"clang": "clang++", "gcc": "g++", "cc": "c++", "icx": "icpx", "icc": "icpc", "nvc": "nvc++", "xlc": "xlc++"}
_DRIVERS |= {"mpicc": "mpicxx", "mpigcc": "mpigxx", "mpiicc": "mpiicpc", "mpiicx": "mpiicpx"}
_DRIVERS |= {"emcc": "em++", "craycc": "crayCC"}


@dataclass(frozen=True)
class FromPreset:
    """What the matrix says of a build type that is a preset. Only configuring shows the rest."""

    base: str | None = None
    asserts: str | None = None
    optimized: str | None = None


@dataclass(frozen=True)
class Cell:
    """One combination of axis values, with its overlays applied."""

    id: str
    settings: Settings
    base_type: str
    """The build type as the build system is told it, such as RelWithDebInfo for RelWithAsserts."""
    strips_ndebug: bool = False
    preset: str = ""
    """The CMake configure preset that it starts from."""
    from_preset: FromPreset | None = None
    """Set if its build type is that preset."""
    cmake: dict[str, str] = field(default_factory=dict)
    options: dict[str, str] = field(default_factory=dict)
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    link_flags: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    configure_args: tuple[str, ...] = ()
    after_configure: tuple[str, ...] = ()
    build_args: tuple[str, ...] = ()
    compilers: dict[str, str] = field(default_factory=dict)
    """By CMake's name for the language. Empty where the matrix names no compiler."""
    suites: tuple[Suite, ...] = ()

    @property
    def sanitizer(self) -> str | None:
        name = self.settings.get("sanitizer", "none")
        return None if name == "none" else name

    @property
    def sanitizer_flags(self) -> list[str]:
        """For the compiler and the linker."""
        return [f"-fsanitize={self.sanitizer}", "-fno-omit-frame-pointer", "-g"] if self.sanitizer else []

    @property
    def flag_words(self) -> list[str]:
        return _words(self.flags)

    @property
    def link_words(self) -> list[str]:
        return _words(self.link_flags)

    def fill(self, text: str, source: Path, build: Path, quote: Callable[[str], str] = str) -> str:
        """The text with its placeholders filled in. `${build}` is a shell's or CMake's own."""
        values = {"source": source, "build": build, "cell": self.id, "build_type": self.base_type}
        return _PLACEHOLDER.sub(lambda match: quote(str(values[match[1]])), text)

    def with_arguments(self, words: Iterable[str]) -> list[str]:
        """The words, with the cell's arguments in place of a `{configure_args}` or a `{build_args}`."""
        arguments = {"{configure_args}": self.configure_args, "{build_args}": self.build_args}
        return [each for word in words for each in arguments.get(word, [word])]

    def filled(self, source: Path, build: Path, env: Mapping[str, str]) -> Cell:
        """The cell as it is built in these folders, by a user with this environment."""
        cell = self._rewritten(lambda value: self.fill(value, source, build))
        return cell._rewritten(lambda value: _FROM_ENVIRONMENT.sub(lambda match: env.get(match[1], ""), value))

    @property
    def variables_needed(self) -> list[str]:
        """The variables of the environment that its values name."""
        values = [*self.cmake.values(), *self.options.values(), *self.env.values()]
        return _FROM_ENVIRONMENT.findall("\0".join([*values, *self.configure_args, *self.build_args]))

    def detached(self, build: Path) -> Cell:
        """A cell that was filled in for one build tree, ready for another."""
        return self._rewritten(lambda value: value.replace(str(build), "{build}"))

    def _rewritten(self, rewrite: Callable[[str], str]) -> Cell:
        return replace(
            self,
            cmake={name: rewrite(value) for name, value in self.cmake.items()},
            options={name: rewrite(value) for name, value in self.options.items()},
            env={name: rewrite(value) for name, value in self.env.items()},
            configure_args=tuple(map(rewrite, self.configure_args)),
            build_args=tuple(map(rewrite, self.build_args)),
        )

    def overlaid(self, *overlays: Overlay) -> Cell:
        cell = self
        for overlay in overlays:
            cell = replace(
                cell,
                cmake=_merge_variables(cell.cmake, overlay.cmake),
                options=cell.options | overlay.options,
                defines=_last_of_each_macro([*cell.defines, *overlay.defines]),
                flags=(*cell.flags, *overlay.flags),
                link_flags=(*cell.link_flags, *overlay.link_flags),
                env=cell.env | overlay.env,
                configure_args=(*cell.configure_args, *overlay.configure_args),
                after_configure=(*cell.after_configure, *overlay.after_configure),
                build_args=(*cell.build_args, *overlay.build_args),
            )
        return cell


def _words(entries: Iterable[str]) -> list[str]:
    """An entry such as `-include x.h` is two words. A define's value stays as typed, quotes and all."""
    words = []
    for entry in entries:
        try:
            words += shlex.split(entry) if " " in entry and not re.fullmatch(r'-D\w+=".*"', entry) else [entry]
        except ValueError:
            words.append(entry)
    return words


def variable_name(key: str) -> str:
    """Without the type of `NAME:BOOL`. Meson's `subproject:option` stays whole."""
    return re.sub(r":(BOOL|STRING|PATH|FILEPATH|INTERNAL|STATIC|UNINITIALIZED)$", "", key, flags=re.IGNORECASE)


def _merge_variables(earlier: dict[str, str], later: dict[str, str]) -> dict[str, str]:
    replaced = set(map(variable_name, later))
    return {key: value for key, value in earlier.items() if variable_name(key) not in replaced} | later


def _last_of_each_macro(defines: Iterable[str]) -> tuple[str, ...]:
    return tuple({re.split(r"[=(]", define)[0]: define for define in defines}.values())


def drivers(compiler: Compiler) -> dict[str, str]:
    """The C and C++ programs: `clang-16` gives `clang++-16`, and `g++` gives `gcc`."""
    given = compiler.c or compiler.name
    folder, slash, name = given.rpartition("/")
    for c, cxx in _DRIVERS.items():
        # Vendors put their name in front of clang's, as in `amdclang`.
        start = "" if c == "clang" else "(?<![A-Za-z])"
        if found := re.search(rf"{start}(?:{re.escape(cxx)}|{c})(?![A-Za-z+]|-cl$)", name):
            before, after = folder + slash + name[: found.start()], name[found.end() :]
            return {"C": before + c + after, "CXX": compiler.cxx or before + cxx + after}
    return {"C": given, "CXX": compiler.cxx or given}


def cell_id(values: Settings) -> str:
    parts = [values["build_type"]]
    for axis, value in values.items():
        if axis == "abi_checks":
            parts.append(f"abi_{value}")
        elif axis != "build_type" and (axis, value) != ("sanitizer", "none"):
            parts.append(f"{axis}_{value}")
    return "-".join(parts)


def settings_of_id(name: str) -> Settings:
    """The settings that a name spells out, or none if it is no cell id."""
    first, *parts = re.split(r"-(?=[A-Za-z]\w*_[^-])", name)
    build_type = next((known for known in BUILT_IN_TYPES if known.lower() == first.lower()), None)
    if not build_type and not parts:
        return {}
    settings = {"build_type": build_type or first}
    if build_type:
        settings |= zip(DERIVED, BUILT_IN_TYPES[build_type], strict=True)
    for part in parts:
        fixed = part.startswith("compiler_") or part.removeprefix("sanitizer_") in SANITIZERS
        axis, _, value = part.partition("_") if fixed else part.rpartition("_")
        settings["abi_checks" if axis == "abi" else axis] = value
    return settings
