"""Takes the address spaces out of clang's intermediate code for a GPU, so that it reads like code for the host."""

from __future__ import annotations

import re

_NAME = r'(?:[-\w$.]+|"[^"]*")'
_FUNCTION = re.compile(r"^define .*?^\}$", re.MULTILINE | re.DOTALL)
_LOCAL_CAST = re.compile(rf"^  (%{_NAME}) = addrspacecast [^\n]*addrspace\(5\)\*? (%{_NAME}) to .*\n", re.MULTILINE)
_GLOBAL_CAST = re.compile(rf"addrspacecast \([^@()]*\(\d+\)\*? (@{_NAME}) to [^()]*\)")
# It has no place in the source, as it makes the function's own copy of a parameter.
_COPY = re.compile(rf"^  call void @llvm\.memcpy\S*\(ptr [^%,]*(%{_NAME}), ptr [^%,]*%(\d+), [^!\n]*$", re.MULTILINE)


def _without_casts(function: re.Match[str]) -> str:
    """Gives each local variable and the cast through which it is used one name, which is that of the source."""
    names: dict[str, str] = {}
    for cast, variable in _LOCAL_CAST.findall(function[0]):
        names |= {cast: variable} if ".ascast" in cast else {variable: cast}
    return re.sub(rf"%{_NAME}", lambda found: names.get(found[0], found[0]), _LOCAL_CAST.sub("", function[0]))


def as_host_code(llvm_ir: str) -> str:
    text = _GLOBAL_CAST.sub(r"\1", _FUNCTION.sub(_without_casts, llvm_ir))
    text = re.sub(r" addrspace\(\d+\)", "", text)
    return _COPY.sub(r"  %copy.\2 = load { i8 }, ptr %\2\n  store { i8 } %copy.\2, ptr \1", text)
