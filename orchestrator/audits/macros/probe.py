"""Compiles one assert macro for one backend, with a cell's real flags, and says what it does."""

from __future__ import annotations

import re
import shutil
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from orchestrator import process
from orchestrator.audits.answers import NotCheckedError, has_error_in_code, take_output
from orchestrator.audits.headers import Headers
from orchestrator.audits.macros import assembly, backends
from orchestrator.matrix.config import Backend
from orchestrator.owned import write_atomically
from orchestrator.results.model import Behavior, Location, Record
from orchestrator.sources.files import read_text
from orchestrator.sources.lexing import logical_lines
from orchestrator.toolchain.commands import CompileCommand, essential, optimization, with_asserts

_DIRECTIVE = re.compile(r"^[ \t]*#.*", re.MULTILINE)
_FIRST_DEFINITION = re.compile(r"^(.+?):(\d+):(?:\d+:)? note: .*previous definition", re.MULTILINE)


class Observation(Record):
    """What a macro did in one probe."""

    behavior: Behavior
    reason: str = ""
    """For `error` and `unknown`."""
    defined: bool = True
    header_compiles: bool = True
    trusts_handler: bool = False
    definition: Location | None = None


@dataclass(frozen=True)
class _Compiled:
    """The outcome of compiling a probe."""

    ok: bool
    messages: str
    code: str = ""


class _UncacheableError(Exception):
    """Carries an observation past the cache. What does not compile today may once a header is installed."""

    def __init__(self, observation: Observation) -> None:
        self.observation = observation


class MacroProbe:
    """Tries one macro on one backend."""

    def __init__(self, headers: Headers, macro: str, header: str, backend: Backend) -> None:
        self.headers, self.context = headers, headers.context
        self.macro, self.header, self.backend = macro, header, backend
        self.kind = backends.dialect_name(backend.name, backend.compiler, backend.flags)
        self.dialect = backends.DIALECTS[self.kind]
        self.folder = headers.workspace.scratch / "macros"
        native = any(unit.language == self.kind for unit in self.context.units)
        self.unit: CompileCommand = headers.unit_for(header, [self.kind] if native else ("c", "c++"))
        self._own_compiler = not backend.compiler and (native or self.kind == "cpu")
        if native and self.kind == "cuda" and self._own_compiler and not self.unit.is_nvcc:
            self.kind, self.dialect = "clang-cuda", backends.DIALECTS["clang-cuda"]

    @cached_property
    def compiler(self) -> str | None:
        path = self.headers.workspace.env.get("PATH", "")
        if self.backend.compiler:
            return backends.find_program([self.headers.workspace.program(self.backend.compiler)], path)
        return self.unit.program if self._own_compiler else backends.find_program(self.dialect.programs, path)

    @property
    def _lacks_rocm(self) -> bool:
        plain_clang = Path(self.compiler or "").name.startswith("clang")
        path = self.headers.workspace.env.get("PATH")
        return self.kind == "hip" and plain_clang and not self._own_compiler and not shutil.which("hipcc", path=path)

    @cached_property
    def _flags(self) -> list[str]:
        options = self.unit.options
        if self.header not in self.headers.included:
            options = [*options, *((f"-I{folder}",) for folder in self.headers.parent_folders(self.header))]
        if not self._own_compiler:
            options = backends.for_another_compiler(options, nvcc=self.kind == "cuda")
        flags = essential(options if self.kind == "cpu" else backends.for_one_device(options))
        if not self.context.units:
            flags = with_asserts(flags, self.headers.workspace.cell.settings["asserts"])
        if self.kind == "hip" and not any(flag.startswith("--offload-arch") for flag in self.backend.flags):
            flags.append("--offload-arch=gfx900")
        return [*flags, *self.backend.flags]

    @cached_property
    def _seen_by_preprocessor(self) -> list[str]:
        """Flags that a header can test, but that would blur the code."""
        level = optimization(self.unit.flags)
        sanitizers = [flag for flag in self.unit.flags if flag.startswith(("-fsanitize=", "-fno-sanitize="))]
        return [level if level in ("-O0", "-Os") else "-O2", *(sanitizers if self.kind == "cpu" else [])]

    def _compile(self, text: str, flags: Sequence[str]) -> _Compiled:
        is_c = self.kind == "cpu" and self.unit.language == "c"
        source = self.folder / f"{uuid.uuid4().hex}{'.c' if is_c else '.cpp'}"
        write_atomically(source, text)
        start, seen, said = [self.compiler or "", *flags], self._seen_by_preprocessor, ""
        if self._own_compiler:
            start = self.unit.replay(flags, source.with_suffix(".gcm"))
        if self.kind == "cpu":
            language = "c" if is_c else "c++"
            expanded = source.with_suffix(".expanded")
            step = self._ask([*start, *seen, "-x", language, "-E", source, "-o", expanded])
            if not step.ok:
                return _Compiled(ok=False, messages=step.err)
            if not expanded.exists():
                raise NotCheckedError(f"{Path(start[0]).name} wrote no output")
            strict = ["-Werror=implicit-function-declaration", "-x", "cpp-output"] if is_c else ["-x", "c++-cpp-output"]
            source, said, rest = expanded, step.err, strict
        elif self.kind == "cuda":
            rest = [] if seen[0] == "-O0" else ["-O2"]
        else:
            rest = ["-U__OPTIMIZE__"] if seen[0] == "-O0" else []
        if self._lacks_rocm:
            runtime = self.folder / "rocm" / "hip" / "hip_runtime.h"
            write_atomically(runtime, backends.HIP_RUNTIME)
            rest += ["-nogpuinc", "-isystem", str(runtime.parents[1]), "-include", str(runtime)]
        made = source.with_suffix(".code")
        step = self._ask([*start, *self.dialect.flags, *rest, source, "-o", made])
        code = take_output(start[0], made) if step.ok else ""
        return _Compiled(step.ok, said + step.err, code)

    def _ask(self, argv: process.Argv) -> process.Step:
        step = self.context.tools.ask(argv, self.unit.directory)
        # An error that blames no line says nothing about the macro, unless it is about the probe's own functions.
        if not (step.ok or has_error_in_code(step.err) or "bp_" in step.err):
            raise self.context.tools.failure(argv[0], step)
        return step

    def _program(self, prelude: str, macro: str, arguments: Sequence[str]) -> str:
        return prelude + assembly.program(macro, arguments, self.dialect.external, self.dialect.internal)

    def _argument_lists(self) -> list[list[str]]:
        definition = re.compile(rf"#[ \t]*define[ \t]+{self.macro}\(([^)]*)\)")
        paths = [self.header, *sorted(self.headers.with_includes([self.header]))]
        found = [match for path in paths for match in definition.findall(logical_lines(read_text(path)))]
        # The definition that does nothing often takes `...`, so those with named parameters tell more.
        found.sort(key=lambda parameters: parameters.strip() == "...")
        signatures = [re.findall(r"\w*\.\.\.|\w+", parameters) for parameters in found]
        lists = [arguments for names in [*signatures, None][:3] for arguments in assembly.argument_lists(names)]
        return [list(arguments) for arguments in dict.fromkeys(map(tuple, lists))]

    def _preludes(self) -> list[str]:
        """The header alone and, as it may need others before it, after the includes of a unit that reads it."""
        own = f'#include "{self.header}"\n'
        if self.header not in self.headers.read_by.get(self.unit, ()):
            return [own]
        source = logical_lines(read_text(str(self.unit.file)))
        directives = "".join(f"{line}\n" for line in _DIRECTIVE.findall(source))

        def anchored(include: re.Match[str]) -> str:
            beside = self.unit.file.parent / include[2]
            return f'{include[1]}"{beside}"' if beside.is_file() else include[0]

        return [own, re.sub(r'(include\s*)"(.*?)"', anchored, directives)]

    def _observe(self, flags: Sequence[str]) -> Observation:
        errors, header_compiles = [], False
        for prelude in self._preludes():
            for arguments in self._argument_lists():
                compiled = self._compile(self._program(prelude, self.macro, arguments), flags)
                if compiled.ok:
                    behavior = assembly.behavior(compiled.code)
                    reason = "the compiler's code was not understood" if behavior == "unknown" else ""
                    return Observation(
                        behavior=behavior,
                        reason=reason,
                        trusts_handler=assembly.trusts_a_handler(compiled.code),
                        definition=self._definition(compiled.messages),
                    )
                errors.append(compiled.messages)
                if assembly.UNDEFINED in self.context.tools.first_error(compiled.messages):
                    reason = f"{self.headers.name(self.header)} does not define {self.macro}"
                    return Observation(behavior="error", reason=reason, defined=False)
            header_compiles |= self._compile(prelude, flags).ok
        control = self._program("#include <assert.h>\n", "assert", [assembly.CONDITION])
        compiled = self._compile(control, with_asserts(flags, "on"))
        if not compiled.ok:
            reason = f"its own assert does not compile here: {self.context.tools.first_error(compiled.messages)}"
            return Observation(behavior="unknown", reason=reason)
        return Observation(
            behavior="error",
            reason=self.context.tools.first_error(errors[0]),
            header_compiles=header_compiles,
            definition=self._definition(errors[0]),
        )

    def _definition(self, said: str) -> Location | None:
        definitions = _FIRST_DEFINITION.findall(said)
        if not definitions:
            return None
        file, line = definitions[-1]
        path = self.headers.real(str(self.unit.directory / file))
        return Location(file=self.headers.name(path), line=int(line))

    def observe(self, switches: dict[str, str]) -> Observation:
        if not self.compiler:
            names = [self.backend.compiler] if self.backend.compiler else self.dialect.programs
            return Observation(behavior="unknown", reason=f"no compiler is on PATH (looked for {', '.join(names)})")
        flags = list(self._flags)
        for name, value in switches.items():
            flags = [flag for flag in flags if not re.fullmatch(rf"-[DU]{name}(=.*)?", flag)]
            if value == "on":
                flags.append(f"-D{name}")
        portable = [flag.replace(str(self.headers.workspace.build), "") for flag in flags + self._seen_by_preprocessor]
        key = ["macro", self.macro, self.headers.name(self.header), self.kind, self.unit.language, portable]
        reads = self.headers.inputs(self.unit, self.header)

        def compute() -> dict[str, Any]:
            observation = self._observe(flags)
            if observation.behavior in ("error", "unknown"):
                raise _UncacheableError(observation)
            return observation.model_dump()

        try:
            return Observation.model_validate(self.context.tools.remember(key, self.compiler, reads, compute))
        except _UncacheableError as error:
            return error.observation
        except NotCheckedError as failure:
            return Observation(behavior="unknown", reason=str(failure))
