"""C++20 modules: which interfaces a compilation reads and writes, and how gcc and clang are told of them."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from orchestrator.sources.files import read_text
from orchestrator.sources.lexing import logical_lines

GCC_SWITCHES = ("-fmodules-ts", "-fmodules")
_MAPPER = "-fmodule-mapper="
_GCC_DEFAULT_FOLDER = "gcm.cache"
_CLANG_IMPORT = re.compile(r"-fmodule-file=([\w.:]+)=(.+)")
_MAP_FLAG = re.compile(
    rf"{_MAPPER}.*|-fdeps-.*|-fmodule-only|-fmodule-output(=.*)?|--precompile|@.*\.modmap|{_CLANG_IMPORT.pattern}"
)
_DIRECTIVE = re.compile(r'^[ \t]*(?:export[ \t]+)?(?:module|import)\b[ \t]*(?:[\w.: \t]*;|["<].*;)', re.MULTILINE)
_DECLARATION = re.compile(r"^[ \t]*(export[ \t]+)?module[ \t]+([\w.]+(?:[ \t]*:[ \t]*[\w.]+)?)", re.MULTILINE)


def has_module_directive(text: str) -> bool:
    """Tells whether a file declares or imports a module."""
    return ("module" in text or "import" in text) and bool(_DIRECTIVE.search(logical_lines(text)))


def is_module_unit(text: str) -> bool:
    """Tells whether a file is part of a module."""
    return "module" in text and bool(_DECLARATION.search(logical_lines(text)))


def is_map_flag(flag: str) -> bool:
    """Tells whether a flag is one of those that a `ModuleMap` takes the place of."""
    return bool(_MAP_FLAG.fullmatch(flag))


def is_module_file(path: str) -> bool:
    """Tells whether a file is a compiled interface or a module map."""
    return path.endswith((".gcm", ".pcm", ".bmi", ".modmap"))


def provided_modules(source: Path) -> list[str]:
    """Returns the modules and partitions whose interface a file may be. Only `#if` can make that more than one."""
    declarations = _DECLARATION.findall(logical_lines(read_text(source)))
    return ["".join(name.split()) for exported, name in declarations if exported or ":" in name]


@dataclass(frozen=True)
class ModuleMap:
    """The compiled interfaces of one compilation. Paths start at its folder."""

    is_gcc: bool = False
    imports: Mapping[str, str] = field(default_factory=dict)
    """By the module's name."""
    provides: str | None = None
    """The module whose interface this compilation makes."""
    interface: str = ""
    """Where the build writes that interface."""
    mapper: str | None = None
    """A file that tells gcc of the imports, and lets it write nothing."""
    is_missing: bool = False
    """The command names a map that cannot be read, such as one that the build has yet to make."""

    @property
    def is_used(self) -> bool:
        return bool(self.imports or self.provides)

    def import_flags(self) -> list[str]:
        """Returns the flags that let the compiler read the imports, as far as that takes no new file."""
        if self.is_gcc:
            return [_MAPPER + self.mapper] if self.mapper else []
        return [f"-fmodule-file={name}={path}" for name, path in self.imports.items()]

    def write_gcc_mapper(self, interface: Path) -> list[str]:
        """Writes a map beside `interface`, and returns the flags that make gcc use both."""
        paths = {**self.imports, self.provides: str(interface)} if self.provides else self.imports
        mapper = interface.with_suffix(".modmap")
        lines = ["$root .", *(f"{name} {path}" for name, path in paths.items())]
        mapper.write_text("\n".join(lines) + "\n", encoding="utf-8", errors="surrogateescape")
        return [GCC_SWITCHES[0], f"{_MAPPER}{mapper}"]


def _read_mapper(text: str) -> dict[str, str]:
    paths = dict(re.findall(r"^(\S+)[ \t]+(.+)", text, re.MULTILINE))
    root = Path(paths.pop("$root", _GCC_DEFAULT_FOLDER))
    return {name: str(root / path) for name, path in paths.items()}


def _gcc_map(mapper: str, source: Path, directory: Path) -> ModuleMap:
    # A mapper may also be a program or a socket. Those belong to a running build.
    text = read_text(directory / mapper)
    if not text:
        return ModuleMap(is_gcc=True, is_missing=True)
    paths = _read_mapper(text)
    if not paths:
        return ModuleMap(is_gcc=True)
    if provides := next((name for name in provided_modules(source) if name in paths), None):
        interface = paths.pop(provides)
        return ModuleMap(is_gcc=True, imports=paths, provides=provides, interface=interface)
    return ModuleMap(is_gcc=True, imports=paths, mapper=mapper)


def _gcc_default_map(source: Path, directory: Path) -> ModuleMap:
    """Returns the map that gcc assumes without a mapper, where all interfaces lie in one folder."""
    if not has_module_directive(read_text(source)):
        return ModuleMap(is_gcc=True)
    provides = next(iter(provided_modules(source)), None)
    paths = {path.stem.replace("-", ":"): str(path) for path in sorted(directory.glob(f"{_GCC_DEFAULT_FOLDER}/*.gcm"))}
    imports = {name: path for name, path in paths.items() if name != provides}
    return ModuleMap(is_gcc=True, imports=imports, provides=provides, is_missing=not paths)


def _clang_map(flags: Sequence[str], source: Path) -> ModuleMap:
    outputs = [flag.partition("=")[2] for flag in flags if flag.startswith("-fmodule-output")]
    return ModuleMap(
        imports={found[1]: found[2] for found in map(_CLANG_IMPORT.fullmatch, flags) if found},
        provides=next(iter(provided_modules(source)), None) if outputs else None,
        interface=outputs[-1] if outputs else "",
        is_missing=any(flag.startswith("@") and is_map_flag(flag) for flag in flags),
    )


def _is_gcc(program: str) -> bool:
    """Goes by the name, as a command is taken apart without running anything. clang's `-fmodules` is another thing."""
    return "clang" not in Path(program).name


def read_module_map(argv: Sequence[str], source: Path, directory: Path) -> ModuleMap:
    """Returns the map of a command whose response files are already expanded."""
    flags = [word for word in argv if word.startswith(("-fmodule", "@"))]
    if mappers := [flag.removeprefix(_MAPPER) for flag in flags if flag.startswith(_MAPPER)]:
        return _gcc_map(mappers[-1], source, directory)
    if any(flag in GCC_SWITCHES for flag in flags) and _is_gcc(argv[0]):
        return _gcc_default_map(source, directory)
    return _clang_map(flags, source)
