"""The shapes of the messages that programs and test frameworks print."""

# ruff: noqa: RUF001

from __future__ import annotations

from orchestrator.diagnostics.shapes import AT, FILE, LINE, PLACE, TEXT, Shape

_AT_OR_UNKNOWN = rf"(?:{PLACE}|unknown file:|<unknown>:) ?\Z"
_GLOG = rf"F\d{{4,8}} [\d:.]+ +\w+ (?P<file>[^:\n]{{1,200}}):{LINE}\] "
_WRAPPED = r"(?P<text>.*(?:(?<= )\n.+){0,9})"
_PYTEST_ERROR = rf" *(?! )(?:AssertionError: (?=assert ))?(?:assert )?{TEXT}"
_MACRO_CALL = r"[A-Z_]+\( (?P<text>.*) \)"
_DOCTEST_VERDICT = r"(?:is NOT correct|THREW|did NOT|threw)"
_CATCH2_END = rf"\n(?:(?!FAILED:).*\n){{0,60}}?at {FILE}[:(]{LINE}\)?$(?!\nat )"
_BOOST_CHECK = r"(?P<text>.*?)(?: has failed.*)?$"
_UNREACHABLE = "Unreachable code is reached"
_UNREACHABLE_AT = rf"(?: at (?P<file>.+):{LINE})?!"
# FileCheck's dump of its input numbers the lines, and puts marks such as `check:2'0  ~~~` between them.
_LINE_BEFORE = rf"\A(?:(?:<stdin>:.*|{TEXT})\n)?(?! +\d+: ).*\Z"
_DUMPED_LINE_BEFORE = rf"^(?: +\d+: {TEXT}\n(?:[a-z]+:\w.*\n)*)? +\d+: \Z"

# glibc translates its message once a program calls setlocale: the words before and after the expression.
_GLIBC_TRANSLATIONS = (
    ("Сцвярджэнне `", "' не"), ("за истина - '", "'"), ("asserció «", "» ha"),
    ("Předpoklad „", "“ ne"), ("Zusicherung »", "« nicht"), ("Kontrolo '", "' mal"),
    ("declaración `", "' no"), ("Väite ”", "” ei"), ("assertion «", "» a"),
    ("Kontrolni test „", "“ nije"), ("del assertion `", "'"), ('asserzione "', '" non'),
    ("アサーション `", "' に"), ("assertion `", "' 실패"), ("Controletest '", "' faalt"),
    ("Warunek zapewnienia `", "' nie"), ('asserção "', '" falhou'), ("Assertiva “", "” falhou"),
    ("утверждение «", "» не"), ("Predpostavka »", "« spodletela"), ("Тврдња „", "“ није"),
    ("Försäkran ”", "” falsk"), ("Sav `", "' ba"), ("перевірку «", "»"),
    ("Khẳng định “", "” gặp"), ("假设 ‘", "’ 失败"), ("假設『", "』失敗"),
)  # fmt: skip

_ASSERTIONS = (
    # glibc and CUDA; libstdc++; HIP; Android, newlib and the BSDs
    Shape("assertion", "Assertion `", rf"{TEXT}['`] failed", PLACE),
    Shape("assertion", "Assertion '", rf"{TEXT}' failed(?! at )", PLACE),
    Shape("assertion", "assertion `", rf"{TEXT}['`] failed", PLACE),
    Shape("assertion", 'assertion "', rf'{TEXT}" failed(?!: file ")', PLACE),
    Shape("assertion", 'assertion "', rf'{TEXT}" failed: file "(?P<file>[^"\n]+)", line {LINE}'),
    *(Shape("assertion", opening, TEXT + closing, PLACE) for opening, closing in _GLIBC_TRANSLATIONS),
    Shape("assertion", "Unexpected error: ", r".*\.$", rf"{PLACE} [^:\n]*(?:::[^:\n]*){{0,20}}: \Z", text=""),
    # musl; macOS and FreeBSD; MSVC's runtime, debug report and dialog
    Shape("assertion", "Assertion failed: ", rf"{TEXT} \((?P<file>[^:(\n]+): [^:\n]+: {LINE}\)"),
    Shape("assertion", "Assertion failed: (", rf"{TEXT}\), function [^,\n]*, file (?P<file>[^,\n]+), line {LINE}"),
    Shape("assertion", "Assertion failed: ", rf"(?!.*\), function ){TEXT}, file (?P<file>[^,\n]+), line {LINE}"),
    Shape("assertion", "Assertion failed: ", TEXT, AT),
    Shape(
        "assertion",
        "Assertion ",
        rf"[Ff]ailed!\n(?:.*\n){{0,4}}?File: (?P<file>.+)\nLine: {LINE}\n+(?:Expression: )?{TEXT}",
    ),
    # systemd and its like; GLib; Qt; Boost.uBLAS; LLVM
    Shape("assertion", "Assertion '", rf"{TEXT}' failed at (?P<file>[^:'\n]+):{LINE}"),
    Shape("assertion", "assertion failed", rf":? (?P<open>\()?{TEXT}(?(open)\))", rf"ERROR:{PLACE}"),
    Shape("assertion", 'ASSERT: "', rf'{TEXT}" in file (?P<file>[^,"\n]+), line {LINE}'),
    Shape("assertion", "Check failed in file ", rf"(?P<file>.+) at line {LINE}:\n{TEXT}"),
    Shape("assertion", "UNREACHABLE executed", _UNREACHABLE_AT, _LINE_BEFORE, lines_before=1, title=_UNREACHABLE),
    Shape(
        "assertion", "UNREACHABLE executed", _UNREACHABLE_AT, _DUMPED_LINE_BEFORE, lines_before=6, title=_UNREACHABLE
    ),
    # The contracts of C++26, as gcc's and clang's handlers print them
    Shape("assertion", "contract violation in function ", rf".*? at (?P<file>[^:\n]+):{LINE}: {TEXT}"),
    *(Shape("assertion", f"{word}(", rf"{TEXT}\) failed$", AT) for word in ("pre", "post", "contract_assert")),
    # glog and abseil
    Shape("assertion", "Check failed: ", r"(?P<text>.*?)(?: \((?=[^(\n]* vs\. ).*)?$", rf"{_GLOG}\Z"),
    Shape("assertion", "*** Check failure stack trace", "", rf"{_GLOG}(?!Check failed: ){TEXT}", lines_before=8),
    Shape("assertion", "RAW: Check ", r"(?P<text>.*?) failed: ", rf"\[(?P<file>[^:\[\n]+) : {LINE}\] \Z"),
    # libstdc++'s debug mode, new and old; libc++
    Shape("assertion", "In function:\n", rf"(?:.*\n){{1,60}}?Error: {_WRAPPED}", rf"{PLACE}\n\Z", lines_before=1),
    Shape("assertion", "Error: attempt to ", _WRAPPED, rf"{PLACE}\n\Z", "attempt to {text}", lines_before=1),
    Shape("assertion", "error: ", _WRAPPED, rf"^(?=.*/c\+\+/){FILE}:{LINE}:\Z"),
    Shape("assertion", "assertion ", r"(?![`\"])(?P<text>.*?) failed: ", AT),
    Shape("assertion", "Hardening assertion ", r"(?P<text>.*?) failed: ", PLACE),
)

_CRASHES = (
    Shape("crash", "LLVM ERROR: ", TEXT),
    Shape("crash", " ***: ", "", r"\*\*\* (?P<text>[a-z ]+ detected)\Z"),
    Shape(
        "crash", "(): ", TEXT, r"\b(?P<call>free|[mc]alloc|realloc|munmap_chunk|malloc_\w{1,20})\Z", "{call}(): {text}"
    ),
    Shape("crash", "double free or corruption", TEXT, text="double free or corruption{text}"),
    Shape("crash", "corrupted ", r"(?P<text>(?:size vs\.|double-linked).*)", r"\A\Z", "corrupted {text}"),
    Shape("crash", "malloc: *** error for object ", rf"\w+: {TEXT}"),
    Shape("crash", "Fatal glibc error: ", TEXT),
    Shape(
        "crash",
        "terminate called after throwing an instance of '",
        r"(?P<type>.*)'(?:\n +what\(\)(?P<colon>: ) *(?P<text>.*))?",
        text="{type}{colon}{text}",
    ),
    Shape(
        "crash",
        "terminate called ",
        r"(?P<text>without an active exception|recursively)",
        text="terminate called {text}",
    ),
    Shape("crash", "pure virtual method called", r"", text="pure virtual method called"),
    Shape("crash", "uncaught exception of type ", TEXT, r"terminating (?:due to|with) \Z"),
    Shape("crash", "Fatal Python error: ", TEXT, fallback=True),
    Shape("crash", "Windows fatal exception: ", TEXT, fallback=True),
    Shape("crash", "Traceback (most recent call last):\n", r"(?: .*\n){1,400}(?P<text>\w.*)", r"\A\Z", fallback=True),
    # Catch2, doctest and Boost.Test catch signals. They know only the last line that they saw.
    Shape("crash", "FAILED:\n", rf"(?:.*\n){{0,2}}?due to a fatal error condition:\n +{TEXT}", AT, fallback=True),
    Shape("crash", "FAILED:\n", rf"(?:  .*\n)?(?P<text>SIG[A-Z]+ - .*){_CATCH2_END}", r"\A\Z", fallback=True),
    Shape("crash", "FATAL ERROR: test case CRASHED: ", TEXT, AT, fallback=True),
    Shape("crash", "fatal error: in ", r'".*": (?:signal: |memory access)', r"location\(0\): \Z", "", fallback=True),
)


def _googletest(marker: str) -> tuple[Shape, ...]:
    equality = r"Expected equality of these values:\n  (?P<left>.*)\n(?:    .*\n){0,9}  (?P<right>.*)"
    return (
        Shape("check", marker, equality, AT, "{left} == {right}"),
        Shape("check", marker, rf"(?:Value of|Death test): {TEXT}", AT),
        Shape("check", marker, r"Expected: (?P<text>.*?), actual: ", AT),
        Shape("check", marker, rf'C\+\+ exception with description "{TEXT}" thrown', _AT_OR_UNKNOWN),
    )


# Where several shapes fit one line, the first holds.
_CHECKS = (
    *_googletest("Failure\n"),
    *_googletest("error: "),
    Shape("check", "Failure\n", rf"(?:Failed\n(?!\[))?{TEXT}", _AT_OR_UNKNOWN),
    # Catch2; doctest
    Shape("check", "FAILED:\n", rf" +{_MACRO_CALL}", AT),
    Shape("check", "FAILED:\n", rf"(?:.*\n){{0,2}}?(?:due to unexpected|explicitly).* messages?:\n +{TEXT}", AT),
    Shape("check", "ERROR: ", rf"{_MACRO_CALL} {_DOCTEST_VERDICT}", rf"{PLACE} (?:FATAL )?\Z"),
    Shape("check", "ERROR: test case THREW exception: ", TEXT, AT),
    Shape("check", "FATAL ERROR: ", rf"(?!test case ){TEXT}", AT),
    # Catch2 and doctest, in their JUnit files
    Shape("check", "FAILED:\n", rf" +{_MACRO_CALL}{_CATCH2_END}", r"\A\Z"),
    Shape("check", "FAILED:\n", rf"{TEXT}{_CATCH2_END}", r"\A\Z"),
    Shape("check", ":\nCHECK", rf"\w*\( {TEXT} \) {_DOCTEST_VERDICT}", rf"\A{FILE}[:(]{LINE}\)?\Z"),
    Shape("check", ":\nREQUIRE", rf"\w*\( {TEXT} \) {_DOCTEST_VERDICT}", rf"\A{FILE}[:(]{LINE}\)?\Z"),
    # Boost.Test
    Shape("check", 'error: in "', r'[^"\n]*": (?:critical )?check (?P<text>.*?) (?:has )?failed', PLACE),
    Shape("check", 'error: in "', rf'[^"\n]*": (?!signal: |memory access){TEXT}', PLACE),
    Shape(
        "check",
        "ASSERTION FAILURE:\n",
        rf"- file +: {FILE}\n- line +: {LINE}\n- message: (?:(?:critical )?check )?{_BOOST_CHECK}",
    ),
    # Qt Test
    Shape(
        "check",
        "FAIL!  : ",
        rf"\S+?\(.*?\) {TEXT}\n(?:   (?!Loc: ).*\n){{0,20}}   Loc: \[(?!Unknown file){FILE}\({LINE}\)\]",
    ),
    # Test::More and libtap
    Shape("check", "Failed test ", rf"(?:'?(?P<text>.*?)'?\n# +)?at (?P<file>\S+) line {LINE}\.", r"\A# +\Z"),
    # Unity; cmocka; FileCheck; pytest
    Shape("check", ":FAIL", rf"(?:: ?|$){TEXT}", rf"^{FILE}:{LINE}:\w+\Z"),
    Shape(
        "check",
        "error: Failure!",
        "",
        rf"\A(?:\[  ERROR   \] --- )?{TEXT}\n(?:\[   LINE   \] --- )?{FILE}:{LINE}: \Z",
        "{text}",
        1,
    ),
    Shape("check", "error: ", r"(?P<text>[\w-]+: (?:expected string|excluded string|is not on|is on|found).*)", AT),
    Shape(
        "check",
        "E   ",
        rf"{_PYTEST_ERROR}\n(?:E.*\n){{0,60}}\n{FILE}:{LINE}: \w+$",
        r"\A(?!E   )(?:.*\n)?\Z",
        lines_before=1,
    ),
    Shape(
        "check",
        "E   ",
        _PYTEST_ERROR,
        rf"^{FILE}:{LINE}: in .*\n(?: .*\n)*\Z",
        lines_before=6,
    ),
)

TEST_SHAPES = (*_ASSERTIONS, *_CRASHES, *_CHECKS)

SANITIZER_SHAPES = (
    Shape(
        "sanitizer",
        "Sanitizer: ",
        r"(?!detected memory leaks\s*Direct leak|failed to intercept)"
        r"(?:attempting )?(?P<text>.*?)(?: on | \(|: | 0x|$)",
        r"(?:ERROR|WARNING): [A-Za-z]+\Z",
    ),
    Shape("sanitizer", "Direct leak of ", r"\d+ byte", text="detected memory leaks"),
    Shape("sanitizer", "runtime error: ", r"(?P<text>.*?)(?:: |$)", rf"(?:{PLACE}|<unknown>:) \Z"),
)

# An assert in device code prints for each thread, and the host goes on. These are CUDA's and SYCL's, and HIP's.
DEVICE_SHAPES = (
    Shape("assertion", "] Assertion `", rf"{TEXT}['`] failed", rf"{PLACE}.*(?:thread|local id): \[[\d, ]+\Z"),
    Shape("assertion", "Device-side assertion `", rf"{TEXT}['`] failed", PLACE),
)

REPORT_MARKERS = tuple(shape.marker for shape in (*SANITIZER_SHAPES, *DEVICE_SHAPES))
"""The output of a passing test is worth reading only if it holds one of these."""
