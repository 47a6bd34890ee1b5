"""How each backend's compiler turns a file into optimized code that can be read, with no device at hand."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.toolchain.commands import Option, forced_header, is_nvcc, is_search_path

# What a header may expect of ROCm's <hip/hip_runtime.h>, for a clang that has none.
HIP_RUNTIME = "#pragma once\n#define __forceinline__ inline __attribute__((always_inline))\n" + "".join(
    f"#define __{word}__ __attribute__(({word}))\n" for word in ("host", "device", "global", "shared", "constant")
)
_READABLE = ("-O2", "-S", "-fno-optimize-sibling-calls", "-fno-stack-protector")


@dataclass(frozen=True)
class Dialect:
    """How to compile a probe for one kind of backend."""

    programs: tuple[str, ...]
    """Looked for on PATH, in this order."""
    flags: tuple[str, ...]
    external: str = ""
    internal: str = ""


DIALECTS = {
    "cpu": Dialect(("c++", "g++", "clang++"), _READABLE),
    # Without -rdc, device functions can be neither left undefined nor kept unused.
    "cuda": Dialect(("nvcc",), ("-x", "cu", "-ptx", "-rdc=true"), "__device__", "__device__"),
    "clang-cuda": Dialect(
        (), ("-x", "cuda", "--cuda-device-only", "-fgpu-rdc", *_READABLE), "__device__", "__device__"
    ),
    "hip": Dialect(
        ("hipcc", "amdclang++", "clang++"),
        ("-x", "hip", "--cuda-device-only", "-fgpu-rdc", "-nogpulib", *_READABLE),
        "__attribute__((device))",
        "__attribute__((device))",
    ),
    "sycl": Dialect(
        ("icpx", "dpcpp"), ("-x", "c++", "-fsycl", "-fsycl-device-only", "-emit-llvm", *_READABLE), "SYCL_EXTERNAL"
    ),
}


def dialect_name(backend: str, compiler: str | None, flags: Sequence[str]) -> str:
    """Returns the key of a backend in `DIALECTS`.

    For a backend of the user's own, it follows from the compiler and the flags.
    """
    program, said = Path(compiler or "").name, f" {' '.join(flags)} "
    if is_nvcc(program):
        return "cuda"
    if re.search(r" -x ?cuda ", said) or (backend == "cuda" and compiler):
        return "clang-cuda"
    if program.startswith("hipcc") or re.search(r" -x ?hip ", said):
        return "hip"
    if " -fsycl " in said:
        return "sycl"
    return backend if backend in DIALECTS else "cpu"


def find_program(names: Sequence[str], path: str) -> str | None:
    """Finds the first of the names on PATH.

    Where a name is missing, its newest versioned form (`clang++-16`) will do.
    """
    for name in names:
        if found := shutil.which(name, path=path):
            return found
        versions = {
            int(version): str(file)
            for folder in reversed(path.split(os.pathsep))
            for file in Path(folder).glob(f"{name}-[0-9]*")
            if (version := file.name.removeprefix(f"{name}-")).isdigit() and os.access(file, os.X_OK)
        }
        if versions:
            return versions[max(versions)]
    return None


def _year_for_nvcc(year: str) -> str:
    """Returns the nearest standard that nvcc knows, which are those from C++03 to C++20."""
    return "03" if year == "98" else min(year, "20")


def for_another_compiler(options: Sequence[Option], nvcc: bool) -> list[Option]:
    """Returns one compiler's options that decide what the preprocessor does, as another compiler takes them."""
    kept: list[Option] = []
    for option in options:
        flag = option[0].removeprefix("-Wp,")
        if flag.startswith(("-D", "-U")):
            kept.append((flag.replace(",", "\\,") if nvcc else flag,))
        elif nvcc and flag in ("-iquote", "-idirafter"):
            kept.append((f"-I{option[1]}",))
        elif is_search_path(option) or flag == "-include":
            kept.append(option)
        elif header := forced_header(option):
            kept.append(("-include", header))
        elif standard := re.fullmatch(r"-std=(?:c|gnu)\+\+(\w\w)", flag):
            year = _year_for_nvcc(standard[1]) if nvcc else standard[1]
            kept.append((f"-std=c++{year}",))
    return kept


def for_one_device(options: Sequence[Option]) -> list[Option]:
    """Drops the options that make a device compiler build for several targets, or leave the optimizer out."""
    targets = re.compile(r"-x|-G|--device-debug|-gencode.*|--generate-code.*|-arch.*|--offload-arch.*|-rdc.*|-dc")
    return [option for option in options if not targets.fullmatch(option[0])]
