"""A cell's headers: which are the project's, which are public, and which compilations read them."""

from __future__ import annotations

import glob
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from orchestrator.audits.context import AuditContext
from orchestrator.audits.layout.comparison import Origin
from orchestrator.diagnostics.locator import BUILD
from orchestrator.errors import UserError
from orchestrator.sources.files import COMPILED, HEADERS, read_text, suffix
from orchestrator.toolchain.commands import CompileCommand, is_search_path
from orchestrator.toolchain.source_text import included_names

_SYSTEM = ("/usr/include/", "/usr/lib/")
_TEST_PATH = re.compile(r"test|bench|example|sample", re.IGNORECASE)


class Headers:
    """Paths are absolute, with symbolic links resolved."""

    def __init__(self, context: AuditContext) -> None:
        self.context, self.workspace = context, context.workspace
        self._root, self._build = f"{self.workspace.root}/", f"{self.workspace.build}/"
        self._real: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._origins: dict[str, Origin] = {}

    def real(self, path: str) -> str:
        if path not in self._real:
            plain = os.path.normpath(path)
            real = plain if plain.startswith(_SYSTEM) else os.path.realpath(path)
            leaves_project = plain.startswith(self._root) and not real.startswith(self._root)
            self._real[path] = plain if leaves_project else real
        return self._real[path]

    def name(self, path: str) -> str:
        """The same in every cell and on every machine."""
        generated = path.startswith(self._build)
        return f"{BUILD}/{path.removeprefix(self._build)}" if generated else path.removeprefix(self._root)

    def path(self, name: str) -> str:
        return str(self.workspace.root / name.replace(f"{BUILD}/", self._build))

    def text(self, path: str) -> str:
        if path not in self._texts:
            self._texts[path] = read_text(path)
        return self._texts[path]

    @cached_property
    def declared_public(self) -> set[str] | None:
        entries = self.context.spec.audits.public_headers
        return None if entries is None else {path for entry in entries for path in self._matching(entry)}

    def _matching(self, entry: str) -> list[str]:
        folder = self.workspace.matrix_folder
        literal = folder / entry.replace(BUILD, str(self.workspace.build))
        pattern = entry.replace(BUILD, glob.escape(str(self.workspace.build)))
        globbed = glob.iglob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 - it may be absolute
        found = [literal] if literal.exists() else [folder / name for name in globbed]
        files = [str(path) for path in found if path.is_file() and (path == literal or _may_be_header(path.name))]
        for top in filter(Path.is_dir, found):
            for parent, folders, names in os.walk(top):
                folders[:] = [name for name in folders if name[0] != "." and not _is_build_tree(Path(parent, name))]
                files += [f"{parent}/{name}" for name in names if _may_be_header(name)]
        if not files and not any(path.is_dir() and any(path.rglob("*.in")) for path in found):
            raise UserError(f"`audits.public_headers`: '{entry}' matches no header. Paths start at {folder}.")
        return list(map(self.real, files))

    def origin(self, path: str) -> Origin:
        if path not in self._origins:
            inside = path.startswith((self._root, self._build)) and self.workspace.locator.name(Path(path))[1]
            own: Origin = "source" if suffix(path) in COMPILED else "header"
            self._origins[path] = "header" if path in (self.declared_public or ()) else own if inside else "foreign"
        return self._origins[path]

    def is_public(self, path: str) -> bool:
        if self.declared_public is not None:
            return path in self.declared_public
        return self.origin(path) == "header" and not path.startswith(self._build)

    @cached_property
    def read_by(self) -> dict[CompileCommand, set[str]]:
        includes = self.context.includes
        return {unit: set(map(self.real, includes[unit.output])) for unit in self.context.units}

    @cached_property
    def included(self) -> set[str]:
        """The headers that some unit reads, whoever they belong to."""
        return {path for path in set().union(*self.read_by.values()) if suffix(path) not in COMPILED}

    @cached_property
    def ours(self) -> set[str]:
        """The project's headers and the public ones, whether or not a unit reads them."""
        listed = {self._root + name for name in self.workspace.files if suffix(name) in HEADERS}
        read = {path for path in self.included if not path.startswith(_SYSTEM) and self.origin(path) == "header"}
        return listed | read | (self.declared_public or set())

    @cached_property
    def in_use(self) -> set[str]:
        """Those of `ours` that a unit or a client can read."""
        public = self.declared_public
        return self.ours if public is None else self.ours & self.included | self.below(public)

    @cached_property
    def generated(self) -> set[str]:
        return {str(path) for path in self.context.tree.generated_files() if suffix(path.name) in HEADERS}

    @cached_property
    def _by_file_name(self) -> dict[str, list[str]]:
        paths = defaultdict(list)
        for path in self.ours | self.generated:
            paths[path.rpartition("/")[2]].append(path)
        return paths

    def resolve(self, included: str) -> list[str]:
        """The project's headers that an #include may mean."""
        tail = "/" + re.sub(r"^(\.\.?/)+", "", included)
        return [path for path in self._by_file_name.get(tail.rpartition("/")[2], []) if path.endswith(tail)]

    def below(self, paths: Iterable[str]) -> set[str]:
        """These files, and the project's headers that they may include under any setting."""
        found, queue = set(), list(paths)
        while queue:
            if (path := queue.pop()) not in found:
                found.add(path)
                queue += (file for name in included_names(self.text(path)) for file in self.resolve(name))
        return found

    def above(self, paths: Collection[str]) -> set[str]:
        """These files, and the project's headers that may include them."""
        includers = defaultdict(list)
        for header in self.in_use:
            for name in included_names(self.text(header)):
                for file in self.resolve(name):
                    includers[file].append(header)
        found, queue = set(), list(paths)
        while queue:
            if (path := queue.pop()) not in found:
                found.add(path)
                queue += includers[path]
        return found

    def inputs(self, unit: CompileCommand, top: str) -> set[str]:
        """What compiling `top` with the unit's flags may read, whichever way a switch stands."""
        return lasting(self.read_by.get(unit, ())) | self.below([top])

    def within_reach_of_change(self) -> set[str] | None:
        """With `--since`, the headers whose meaning may have changed. None stands for all."""
        changed = self.context.changed
        if changed is None:
            return None
        touched = {self.real(path) for path in changed if suffix(path) not in COMPILED}
        return self.below(self.above(touched)) if touched else set()

    def lender(self, header: str, languages: Collection[str] = ("c", "c++")) -> CompileCommand:
        """The unit whose flags suit a header best: one of the product's own that reads it, or else one near it."""
        if suffix(header) != ".h" and "c++" in languages:
            languages = [language for language in languages if language != "c"]
        folders = {str(folder) for folder in Path(header).parents}

        def fitness(unit: CompileCommand) -> tuple[bool, bool, bool, bool, int]:
            reads = header in self.read_by.get(unit, ())
            searched = {option[-1].removeprefix("-I") for option in unit.options if is_search_path(option)}
            return (
                reads,
                reads or not folders.isdisjoint(searched),
                not _TEST_PATH.search(self.name(str(unit.file))),
                reads or unit.language != "c",
                len(os.path.commonpath([header, unit.file])),
            )

        units = self.context.units or self.context.tree.units
        fitting = sorted((unit for unit in units if unit.language in languages), key=lambda unit: unit.output)
        return max(fitting, key=fitness) if fitting else self._plain_unit(languages)

    def _plain_unit(self, languages: Collection[str]) -> CompileCommand:
        """For a project that compiles nothing in the header's language, as a header-only library may."""
        cell, build = self.workspace.cell, self.workspace.build
        compiler = self.context.tree.default_compiler(cell, allow_c="c" in languages)
        defines = [*cell.defines, "NDEBUG"] if cell.settings["asserts"] == "off" else cell.defines
        words = [shlex.quote(compiler.program), compiler.flags, *(shlex.quote(f"-D{name}") for name in defines)]
        file = "none.c" if compiler.language == "c" else "none.cpp"
        return CompileCommand(build / file, build, " ".join([*words, *cell.flags]), "")

    def last_resort_paths(self, header: str) -> list[str]:
        """Lets a header that no unit reads find its neighbours, by whichever path it names them."""
        folders = [folder for folder in Path(header).parents if f"{folder}/".startswith(self._root)]
        return [word for folder in folders for word in ("-idirafter", str(folder))]


def lasting(paths: Iterable[str]) -> set[str]:
    """Without the C library's inner headers, which come and go with -O and would keep cells from sharing answers."""
    return {path for path in paths if not (path.startswith(_SYSTEM) and "/bits/" in path)}


def _may_be_header(name: str) -> bool:
    return suffix(name) in HEADERS or ("." not in name and not name.isupper() and name != "Makefile")


def _is_build_tree(folder: Path) -> bool:
    return (folder / "CMakeCache.txt").exists()
