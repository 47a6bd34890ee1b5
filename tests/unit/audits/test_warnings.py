import datetime

import pytest
from sample_results import at, cell

from orchestrator.audits.warnings import audit
from orchestrator.audits.warnings.anchors import Anchors
from orchestrator.audits.warnings.facts import KIND
from orchestrator.audits.warnings.options import fewer_flags, is_also_on, warning_options
from orchestrator.building.ninja import finished_steps
from orchestrator.diagnostics.build_warnings import read_warnings
from orchestrator.findings.compare import compare
from orchestrator.findings.reproduce import Invocation
from orchestrator.history import trend
from orchestrator.matrix.config import Spec
from orchestrator.results.model import Compiled
from orchestrator.results.secrets import Secrets
from orchestrator.sources.file import SourceFile

GCC = """In file included from /usr/include/string.h:535,
                 from a.c:1:
In function 'memcpy',
    inlined from 'f' at a.c:5:3:
/usr/include/bits/string_fortified.h:29:10: warning: 'memcpy' writing 9 bytes [-Wstringop-overflow=]
   29 |   return __builtin___memcpy_chk (__dest, __src, __len,
a.c:3:6: note: destination object 'two' of size 2
a.c:2:1: note: in expansion of macro 'DECLARE'
a.c: In function 'g':
/odd (1): x/lib.h:4:9: \x1b[01;35m\x1b[Kwarning: \x1b[m\x1b[Kunused variable 'n' [\x1b[35m-Wunused-variable\x1b[m]
    4 |   puts("b.c:1:1: warning: quoted");
a.c:9:3: note: in expansion of macro 'CHECK'
cc1: warning: command-line option '-Wreorder' is valid for C++ but not for C
k.cu(12): warning #177-D: variable "x" was declared but never referenced
a.c:20:1: warning: a[0] is odd
"""


def test_warnings_are_read_with_the_lines_that_led_to_them():
    found = list(read_warnings(GCC))
    assert [(each.option, each.places) for each in found] == [
        ("-Wstringop-overflow", [("/usr/include/bits/string_fortified.h", 29), ("a.c", 5)]),
        ("-Wunused-variable", [("/odd (1): x/lib.h", 4), ("a.c", 9)]),
        ("#177-D", [("k.cu", 12)]),
        ("", [("a.c", 20)]),
    ]
    assert found[0].lines == GCC.split("\n")[:8]


def test_a_step_at_which_the_log_was_cut_is_not_finished():
    log = ["[1/3] a\n", "said\n", "[2/3] b\n", "FAILED: [code=1] b\n", "[3/3] c\n"]
    steps = [(step.description, step.failed) for step in finished_steps(log)]
    assert steps == [("a", False), ("b", True), ("c", False)]
    assert [step.output for step in finished_steps(log[:4])] == ["said\n"]


@pytest.mark.parametrize(
    ("warning", "quiet", "expected"),
    [
        ("-Wall -O3 -Wl,-s", "-Wall -Werror -Wp,-DX", True),
        ("-Wall", "-Wall -Wextra -Wformat=2", True),
        ("-Wall -Wno-unused", "-Wall", True),
        ("-W -Wshadow", "-Werror=shadow -Wextra", True),
        ("-Xcompiler=-Wall,-Wextra", "-Xcompiler=-Wall", False),
        ("-Wall -Wextra", "-Wall", False),
        ("-Wall", "-Wall -Wno-unused", False),
        ("-Wall", "-Wall -w", False),
        ("-Wall", "-Wall -Wno-most", False),
        ("-Wall", "-Wall -Wno-psabi -Wno-maybe-uninitialized", True),
        ("-Wall", "-Wall -Wunused-const-variable=1", False),
        ("-Wall", "-Wall -fdiagnostics-format=json", False),
        ("-Wno-unused -Wall", "-Wall -Wno-unused", False),
        ("-Wall -Wno-unused", "-Wno-unused -Wall", True),
    ],
)
def test_the_flags_tell_whether_a_warning_is_on_in_the_quiet_cell(warning, quiet, expected):
    sides = (warning_options([(word,) for word in flags.split()]) for flags in (warning, quiet))
    assert is_also_on("-Wunused-const-variable", *sides) is expected


def warning(line, option="-Wx", **more):
    excerpt = {
        "first_line": line,
        "lines": ["x"],
    }
    return {
        "file": "a.c",
        "line": line,
        "option": option,
        "sources": ["a.c"],
        "anchor": f"line {line}",
        "message": "m",
        "excerpt": excerpt,
    } | more


def built(name, *warnings, family="gcc", release="12", sources=("a.c",), read=("a.c", "a.h"), options=(), **more):
    group = {"family": family, "release": release, "options": options, "sources": sources, "warnings": warnings}
    return cell(name, {"audits": {KIND: {"groups": [group], "read": read}}} | more)


def report(*results, baseline=None, **spec):
    facts = {result.id: result.audits[KIND] for result in results if result.audits}
    judged = audit.judge(facts, results, Spec(**spec))
    return compare(results, judged, Spec(**spec), Invocation(), datetime.date(2026, 1, 1), baseline)


def sides(found):
    return [(each.failing, each.passing) for each in found.findings if each.kind == KIND]


def test_cells_are_compared_within_one_compiler():
    gcc = [
        built("Release-compiler_gcc", warning(1, "-Wmaybe-uninitialized"), warning(2)),
        built("Debug-compiler_gcc", warning(2)),
    ]
    clang = [
        built("Release-compiler_clang", warning(1, "-Wsometimes-uninitialized"), family="clang"),
        built("Debug-compiler_clang", family="clang"),
    ]
    both = report(*gcc, *clang)
    assert sides(both) == [([gcc[0].id, clang[0].id], [gcc[1].id, clang[1].id])]
    assert (both.findings[0].id, both.gaps) == (report(*gcc).findings[0].id, [])


@pytest.mark.parametrize(
    ("quiet", "gap"),
    [
        (built("Debug", release="13"), "another release"),
        (cell("Debug", {"compiled": Compiled(files=1)}), "no record"),
        (built("Debug", sources=[], status="build-failed"), None),
    ],
)
def test_a_cell_that_could_not_have_warned_neither_passes_nor_shows_a_fix(quiet, gap):
    release = built("Release", warning(1))
    now = report(release, quiet)
    assert not now.findings
    assert [gap in each.reason for each in now.gaps] == ([True] if gap else [])
    marked = trend.mark(now, [report(release, built("Debug"))])
    assert (len(marked.fixed), len(marked.unverified)) == (0, 1)


@pytest.mark.parametrize(
    ("release", "debug", "faults"),
    [
        (warning(1, "-Wunused-parameter"), warning(1, "-Wsign-compare"), 2),
        (warning(1, "-Wunused-parameter", column=5), warning(1, "-Wunused-parameter", column=9), 2),
        (warning(1, "-Wmaybe-uninitialized"), warning(1, "-Wuninitialized"), 0),
        (warning(1, "-Warray-bounds"), warning(1, "-Wstringop-overflow"), 0),
    ],
)
def test_only_warnings_of_one_fault_cancel_each_other(release, debug, faults):
    found = report(built("Release", release), built("Debug", debug))
    assert sorted(sides(found)) == [(["Debug"], ["Release"]), (["Release"], ["Debug"])][:faults]
    assert not found.gaps


@pytest.mark.parametrize(("needs", "found"), [(["-Wall"], 1), ([], 1), (["-Wall", "-Wextra"], 0), (None, 0)])
def test_the_quiet_cell_needs_only_the_flags_that_the_warning_needs(needs, found):
    release = built("Release", warning(1, needs=needs), options=["-Wall", "-Wextra", "-Winline"])
    now = report(release, built("Debug", options=["-Wall"]))
    assert (len(now.findings), len(now.gaps)) == (found, 1 - found)


def test_fewer_flags_keep_those_that_limit_a_warning():
    limits = ["-Warray-bounds=2", "-Wno-unused"]
    assert fewer_flags("-Warray-bounds", ["-Wall", "-Winline", *limits]) == [limits, ["-Wall", *limits]]
    assert fewer_flags("-Wshadow", ["-Wshadow", "-Winline"]) == [[], ["-Wshadow"]]


def test_a_line_is_named_by_its_function():
    def end(*functions):
        text = "\n".join(f"int {name}(int x)\n{{\n{body}  assert(0);\n}}" for name, body in functions)
        return Anchors(SourceFile(text)).of(text.count("\n") + 1)

    assert end(("a", "")) == end(("b", ""), ("a", "")) == end(("a", "  if (x) {\n  }\n"))
    assert len({end(("a", "")), end(("b", "")), end(("a", ""), ("a", ""))}) == 3


def test_a_header_must_have_been_read():
    release = built("Release", warning(1, file="a.h"))
    assert sides(report(release, built("Debug"), built("None", read=["a.c"]))) == [(["Release"], ["Debug"])]


def test_a_line_that_is_an_error_somewhere_is_reported_once():
    strict = built("MinSizeRel", sources=[], status="build-failed", failures=[at(1, "compile", in_build=True)])
    assert [each.kind for each in report(built("Release", warning(1)), built("Debug"), strict).findings] == ["compile"]


def test_a_baseline_covers_only_the_options_that_it_holds():
    old, new = warning(1, "-Warray-bounds"), warning(1, "-Wstringop-overflow")
    before = report(built("Release", old), built("Debug"))
    for warnings, known in (([old], True), ([old, new], False)):
        assert report(built("Release", *warnings), built("Debug"), baseline=before).findings[0].known is known


def test_a_flood_is_cut_short_unless_warnings_are_errors():
    last = audit.MOST_FINDINGS + 5
    results = built("Release", *map(warning, range(1, last)), warning(last, "-Wrare")), built("Debug")
    cut, whole = report(*results), report(*results, severity={KIND: "error"})
    assert (len(cut.findings), cut.findings[-1].location.line) == (audit.MOST_FINDINGS, last)
    assert "5 lines were left out" in cut.gaps[0].reason
    assert (len(whole.findings), whole.gaps) == (last, [])
    assert not trend.mark(cut, [whole]).fixed


def test_a_secret_in_a_warning_is_masked():
    result = built("Release", warning(1, message="key Qw7Lp3Vb5...", output="Qw7Lp3Vb5"))
    masked = Secrets({"KEY": "${{ secrets.KEY }}"}, {"KEY": "Qw7Lp3Vb5Nm1TyZx9Ab4"}).in_result(result)
    assert "Qw7" not in masked.model_dump_json()
