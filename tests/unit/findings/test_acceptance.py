"""`known` entries and baselines cover exactly what they name, and only what a run could see counts as fixed."""

import datetime
from dataclasses import replace
from types import SimpleNamespace

import pytest
from sample_results import at, cell

from orchestrator.audits.macros import audit as macros
from orchestrator.diagnostics.locator import Locator
from orchestrator.findings.compare import compare, fails
from orchestrator.findings.drafts import Draft, Judgement, Part
from orchestrator.findings.parts import as_baseline
from orchestrator.findings.reproduce import Invocation
from orchestrator.history import trend
from orchestrator.loader import load
from orchestrator.matrix.config import Spec
from orchestrator.pipeline.conclude import Past, judge, judge_project
from orchestrator.pipeline.session import judge_alone
from orchestrator.results.model import Failure, Gap, Location

TYPES = ["Release", "RelWithDebInfo", "RelWithAsserts", "Debug"]


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.project.Project.snapshot", lambda _: SimpleNamespace(files=["a.c"]))
    (tmp_path / "CMakeLists.txt").touch()
    (tmp_path / "a.c").write_text("assert(n);\n\n  assert(n);\n")

    def configured(matrix=""):
        (tmp_path / "matrix.yaml").write_text(f"version: 1\n{matrix}")
        return load(tmp_path / "matrix.yaml")

    return configured


def knowing(project, *entries):
    return replace(project, spec=Spec(known=[entry | {"reason": "r"} for entry in entries]))


def run(*results, baseline=None, **spec):
    past = Past(as_baseline(baseline) if baseline else None)
    report = judge(results, Spec(**spec), Invocation(), past)
    return trend.mark(report, [past.baseline]) if baseline else report


def passes_alone(project, result, baseline=None):
    return not fails(judge_alone(project, result, baseline).findings)


@pytest.mark.parametrize("symptom", ["failed", "timeout", at(1)])
def test_a_cell_alone_fails_despite_another_findings_id(project, symptom):
    assert not passes_alone(knowing(project(), {"id": "0badc0de"}, {"test": "b"}), cell("Debug", a=symptom))


@pytest.mark.parametrize(
    "symptoms",
    [
        ("passed", "passed", "failed", "failed"),
        ("failed", "passed", "passed", "failed"),
        ("failed", "timeout", "crashed", "passed"),
        ("failed", "failed", "failed", "failed"),
        ("site", "site", "site", "site"),
        ("crashed", "passed", "site", "site"),
    ],
)
def test_each_cell_alone_passes_on_the_id_that_the_matrix_gives(project, tmp_path, symptoms):
    place = Locator(tmp_path, tmp_path, tmp_path / "build").place("a.c", 3)
    stop = Failure(kind="assertion", location=place.location, excerpt=place.excerpt, exact=True)
    results = [cell(name, a=stop if each == "site" else each) for name, each in zip(TYPES, symptoms, strict=True)]
    whole = run(*results)
    (finding,) = whole.findings
    for result in results:
        assert passes_alone(knowing(project(), {"id": finding.id, "test": "a"}), result)
        is_enough = bool(finding.location) or not result.failures
        assert passes_alone(knowing(project(), {"id": finding.id}), result) == is_enough
        assert passes_alone(project(), result, whole)


def test_a_cell_with_no_other_leaves_nothing_to_parity(project):
    for matrix in ("severity: {fails-everywhere: warning}", "known: [{kind: fails-everywhere, reason: r}]"):
        assert passes_alone(project(matrix), cell("Debug", a="failed"))
        assert not passes_alone(project(f"{matrix}\nbuild_types: [Debug]"), cell("Debug", a="failed"))


def test_a_stand_in_is_left_to_parity_only_for_a_glob_that_may_cover_its_tests(project):
    broken = cell("Debug", {"stand_ins": {"test_a.py": "pytest/test_a.py/"}}, **{"test_a.py": at(1)})
    assert passes_alone(knowing(project(), {"test": "test_a.py::*"}), broken)
    for name in ("test_b.py::*", "test_a.py::one"):
        assert not passes_alone(knowing(project(), {"test": name}), broken)


def test_a_cell_alone_has_no_verdict_without_tests(project):
    assert judge_alone(project(), cell("Debug", {"suites": {"ctest": 0}}), None).problems
    assert not judge_alone(project(), cell("Debug", {"suites": {"ctest": 1, "pytest": 0}}), None).problems


@pytest.mark.parametrize(
    ("entry", "blocks"),
    [
        ({"gap": "tests"}, False),
        ({"gap": "tests", "when": {"asserts": "on"}}, False),
        ({"gap": "tests", "when": {"asserts": "off"}}, True),
        ({"gap": "tests", "until": "2020-01-01"}, True),
        ({"gap": "build"}, True),
        ({"when": {"asserts": "on"}}, True),
    ],
)
def test_only_a_valid_entry_for_the_gap_accepts_it(project, entry, blocks):
    result = cell("Debug", {"gaps": [Gap(check="tests", reason="cut short")]}, a="passed")
    assert [gap.prevents_pass for gap in judge_alone(knowing(project(), entry), result, None).gaps] == [blocks]


def probed(**behaviors):
    place = Location(file="c.h")
    rows = [macros.Row(settings={"backend": name}, behavior=does, location=place) for name, does in behaviors.items()]
    facts = macros.Facts(macros=[macros.Probed(name="CHECK", header="c.h", rows=rows)])
    return cell("Debug", {"audits": {"macro-policy": facts.model_dump()}})


def macro_run(cpu, hip, baseline=None, checks_when="always"):
    macro = {"name": "CHECK", "header": "c.h", "backends": ["cpu", "hip"], "checks_when": checks_when}
    return run(probed(cpu=cpu, hip=hip), baseline=baseline, audits={"macros": [macro]})


def without_parts(report):
    for finding in report.findings:
        finding.parts = {}
    return report


@pytest.mark.parametrize("stored", [lambda report: report, without_parts])
def test_a_baseline_does_not_cover_what_got_worse(stored):
    baseline = stored(macro_run("no-op", "check"))
    assert macro_run("no-op", "check", baseline).verdict == "pass"
    assert macro_run("assume", "check", baseline).verdict == "fail"
    assert macro_run("no-op", "no-op", baseline).findings[0].details[0] == "Partly known. New: Debug (hip: no-op)"
    assert macro_run("no-op", "check", stored(macro_run("no-op", "no-op"))).verdict == "pass"
    baseline = stored(run(cell("Debug", a="failed")))
    assert run(cell("Debug", a="failed"), baseline=baseline).verdict == "pass"
    assert run(cell("Debug", a="crashed"), baseline=baseline).verdict == "fail"


def test_a_baseline_covers_no_higher_severity_and_holds_all_parts_where_it_names_none():
    def audited(severity, *names, baseline=None):
        draft = Draft("layout", ("T",), "T", {"Debug": []}, [], severity=severity)
        draft.parts = [Part("Debug", name) for name in names]
        return compare([cell("Debug")], Judgement([draft]), Spec(), Invocation(), datetime.date.today(), baseline)

    assert audited("error", "x", baseline=audited("warning", "x")).verdict == "fail"
    assert audited("error", "x", baseline=audited("error")).verdict == "pass"


def test_a_gap_keeps_open_only_the_parts_that_it_hides():
    mended = macro_run("check", "unknown", macro_run("no-op", "unknown"))
    assert (len(mended.fixed), mended.unverified) == (1, [])
    assert macro_run("no-op", "unknown", mended).findings[0].status == "new"
    blind = macro_run("check", "unknown", macro_run("no-op", "no-op"))
    assert blind.fixed == []
    assert macro_run("check", "no-op", blind).verdict == "pass"
    assert macro_run("no-op", "check", blind).verdict == "fail"
    assert macro_run("no-op", "unknown", macro_run("no-op", "check", checks_when=None), checks_when=None).fixed == []


HEADERS = "audits: {public_headers: [a, b]}"
MACRO = "audits: {macros: [{name: CHECK, header: c.h, backends: [cpu, hip]}]}"


@pytest.mark.parametrize(
    ("kind", "before", "after", "is_fixed"),
    [
        ("layout", HEADERS, HEADERS, True),
        ("layout", HEADERS, "audits: {public_headers: [a, b, c]}\nreruns: 0", True),
        ("layout", HEADERS, "audits: {public_headers: [a]}", False),
        ("layout", "", "severity: {layout: off}", False),
        ("layout", "", "cmake: {V: 1}", False),
        ("consumer", "audits: {consumer: client}", "", False),
        ("macro-policy", MACRO, MACRO, True),
        ("macro-policy", MACRO, MACRO.replace(", hip", ""), False),
        ("macro-policy", MACRO, "", False),
        ("assertion", "", "", True),
        ("assertion", "", "tests: []", False),
        ("assertion", "", "tests: [{runner: ctest, args: [-E, a]}]", False),
    ],
)
def test_what_the_matrix_no_longer_looks_for_is_neither_fixed_nor_covered(project, kind, before, after, is_fixed):
    def healthy(matrix):
        return judge_project(project(matrix), [cell("Debug", other="passed")], "run", Past())

    def faulty(baseline=None):
        draft = Draft(kind, ("CHECK",), "t", {"Debug": ["a"] if kind == "assertion" else []}, [])
        return compare([cell("Debug")], Judgement([draft]), Spec(), Invocation(), datetime.date.today(), baseline)

    first = healthy(before)
    first.findings = faulty().findings
    marked = [first, trend.mark(healthy(after), [first])]
    assert (len(marked[1].fixed), len(marked[1].unverified)) == (int(is_fixed), int(not is_fixed))
    assert faulty(as_baseline(marked[1])).verdict == "fail"
    assert trend.mark(first, marked).findings[0].status == ("new" if is_fixed else "persisting")
    last = trend.mark(marked[1], [first] + [healthy(after)] * trend.FORGOTTEN_AFTER_RUNS)
    assert last.fixed == last.unverified == []


def test_a_baseline_with_a_finding_for_each_symbol_covers_those_symbols_alone():
    def linked(*symbols, family):
        result = cell("Debug", a="passed")
        for name in symbols:
            text = f"undefined reference to `{name}'"
            result.failures.append(Failure(kind="link", in_build=True, message=text, symbol=name, family=family))
        return cell("Release", a="passed"), result

    stored = run(*linked("open", "shut", family=""))
    for finding in stored.findings:
        finding.parts = {}
    assert len(stored.findings) == 2
    assert not fails(run(*linked("open", "shut", family="door.h"), baseline=stored).findings)
    assert fails(run(*linked("open", "shut", "slam", family="door.h"), baseline=stored).findings)
