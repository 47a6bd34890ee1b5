"""The program that probes an assert macro, and what its optimized code says about the macro.

The code may be a CPU's assembly, PTX or LLVM IR. Nothing is run, so no device is needed.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from orchestrator.results.model import Behavior

CONDITION = "bp_condition"
UNDEFINED = "bp_macro_is_not_defined"

# The inner functions take a `return` in the macro, so that it does not look like a stop.
_PROGRAM = """\
#ifndef {macro}
#error {undefined}
#endif
#ifdef __cplusplus
extern "C" {{
#endif
{external} void bp_went_on(void);
{external} int bp_effect(void);
{inner} void bp_on_value(int bp_value) {{ {on_value}; }}
{inner} void bp_on_effect(void) {{ {on_effect}; }}
{outer} void bp_probe_stop(int value) {{ bp_on_value(value); if (!(value > 0)) bp_went_on(); }}
{outer} void bp_probe_effect(void) {{ bp_on_effect(); }}
{outer} void bp_probe_empty(int value) {{ (void)value; }}
#ifdef __cplusplus
}}
#endif
#define {macro} bp_redefined_so_that_the_compiler_names_the_first_definition
"""
_MESSAGE_PARAMETER = re.compile(r"msg|message|fmt|format|text|str|why|what|reason|desc|name", re.IGNORECASE)
_CONDITION_PARAMETER = re.compile(r"cond|exp|pred|test|^ok$", re.IGNORECASE)
_FUNCTION_END = re.compile(r"^\s*\.size\s|^\.?Lfunc_end|^\}\s*$|^_?bp_probe_\w+:", re.MULTILINE)
_INSTRUCTION = re.compile(r"^[ \t]+(?![./#;])[@%a-z].*", re.MULTILINE)
_TRAP = re.compile(
    r"^\s*(?:@!?%p\d+\s+)?(?:ud[12]\w*|int3|int\s+\$3|hlt|brk|bkpt|udf|ebreak|unimp|trap|brkpt)\b"
    r"|^\s*mov\w\s+\S+, 0$|@llvm\.(?:debug)?trap",
    re.MULTILINE,
)
_CALL = re.compile(
    r"call\.uni\s+(?:\(\w+\),\s*)?([\w$%]+)"  # PTX
    r"|\b(?:call|invoke) [^@\n]* @([\w$.]+)\("  # LLVM IR
    r"|^\s*(?:callq?|blr?|blx|jalr?)\s+(?!.* @[\w$.]+\()\*?([\w$.%(-]+)",
    re.MULTILINE,
)
# All that nvcc leaves of __builtin_unreachable.
_RUNS_OFF_THE_END = re.compile(r"^\$L__\w+:\s*\Z", re.MULTILINE)
_STREAM = re.compile(r"_ZNSo|_ZSt.*ostream|_ZNSt.*ostream")
# These return to their caller. Any other call on failure is taken for a handler that stops the program.
_RETURNS = re.compile(
    r"bp_\w+|_*(?:v?(?:f|s|sn|d)?printf|f?puts|f?putc|putchar|f?write|fflush|perror|v?syslog|mem\w+|str\w+)(?:_chk)?"
    r"|_ZNK?S[tso].*|_ZSt(?!9terminate).*|_Z(?:nw|na|dl|da).*|_Unwind_Resume|__errno_location|__tls_get_addr"
    r"|__cxa_guard_\w+|__ockl_printf\w+|llvm\..*"
)
_STOPS = re.compile(
    r"_*(?:abort|exit|Exit|quick_exit|raise|kill|pthread_kill|assert_?fail|(?:sig)?longjmp(?:_chk)?|cxa_throw)"
    r"|_ZSt9terminatev"
)


def _condition_parameter(names: Sequence[str]) -> str:
    likely = [name for name in names if _CONDITION_PARAMETER.search(name)]
    possible = [name for name in names if not _MESSAGE_PARAMETER.search(name)]
    return (likely or possible or names)[0]


def argument_lists(parameters: Sequence[str] | None, checked: Sequence[int] = ()) -> list[list[str]]:
    """Ways to call a macro, the likeliest first. None stands for a macro whose parameters are not known.

    `checked` has the positions of the parameters that the macro is known to check.
    """
    named = [name for name in parameters or () if not name.endswith("...")] or ["condition"]
    condition = _condition_parameter([name for at, name in enumerate(named) if at in checked] or named)

    def argument(name: str, default: str) -> str:
        if name == condition:
            return CONDITION
        return '"m"' if _MESSAGE_PARAMETER.search(name) else default

    lists = [[argument(name, default) for name in named] for default in ('"m"', "1")]
    if not parameters or parameters[-1].endswith("..."):
        lists += [[*lists[0], '"m"'], [*lists[0], "1"]]
    return [list(arguments) for arguments in dict.fromkeys(map(tuple, lists))]


def program(macro: str, arguments: Sequence[str], external: str, internal: str) -> str:
    """Returns the source of the probe.

    `external` and `internal` make a function one of the backend's, with and without linkage.
    """
    call = f"{macro}({', '.join(arguments)})"
    return _PROGRAM.format(
        macro=macro,
        undefined=UNDEFINED,
        external=external,
        inner=f"static __inline__ __attribute__((always_inline)) {internal}",
        outer=f"{external} __attribute__((flatten))",
        on_value=call.replace(CONDITION, "bp_value > 0"),
        on_effect=call.replace(CONDITION, "bp_effect() > 0"),
    )


def _body(code: str, name: str) -> str | None:
    label = re.escape(name)
    start = re.search(
        rf"^_?{label}:.*|^(?:\.\w+ )*\.func\b.*\b{label}\([^;{{]*\{{|^define .*@{label}\(.*", code, re.MULTILINE
    )
    if not start:
        return None
    end = _FUNCTION_END.search(code, start.end())
    return code[start.end() : end.start() if end else None]


def _ways_out(code: str, body: str, seen: set[str]) -> set[str]:
    """Returns what may stop the program: the called functions that have no code here, and `abort` for a trap."""
    callees = {next(filter(None, groups)) for groups in _CALL.findall(body)} - seen
    if any(map(_STREAM.match, callees)):
        # std::endl makes a virtual call.
        callees = {name for name in callees if not re.match(r"[%(\d-]|x\d+$", name)}
    seen |= callees
    found = {"abort"} if _TRAP.search(body) else set()
    for name in (name for name in callees if not _RETURNS.fullmatch(name)):
        inner = _body(code, name)
        found |= {name} if inner is None else _ways_out(code, inner, seen)
    return found


def trusts_a_handler(code: str) -> bool:
    """Tells whether the macro stops the program only if a handler does, which is defined elsewhere and may return."""
    stop = _body(code, "bp_probe_stop") or ""
    ways = _ways_out(code, stop, set())
    return "bp_went_on" in stop and bool(ways) and not any(map(_STOPS.fullmatch, ways))


def behavior(code: str) -> Behavior:
    stop, effect, empty = (_body(code, f"bp_probe_{name}") for name in ("stop", "effect", "empty"))
    if stop is None or effect is None or empty is None:
        return "unknown"
    if _ways_out(code, stop, set()):
        return "check"
    if "bp_went_on" not in stop:
        # Nothing goes on after a false condition. If no code is left to see to that, the optimizer took it on trust.
        trusted = "@llvm.assume" in stop or len(_INSTRUCTION.findall(stop)) <= len(_INSTRUCTION.findall(empty))
        return "assume" if trusted else "check"
    if _RUNS_OFF_THE_END.search(effect):
        return "assume"
    return "evaluates" if "bp_effect" in effect else "no-op"
