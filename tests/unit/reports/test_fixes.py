import io
import json

from rich.console import Console
from sample_reports import cell, finding, report

from orchestrator.fixes.source import Source
from orchestrator.reports import FORMATS, terminal
from orchestrator.results.fixes import Fix
from orchestrator.results.model import Location


def at(file, line, kind="side-effect", **more):
    location = Location(file=file, line=line)
    return finding(f"{kind[0]}{len(file)}-{line}", {"Release": []}, kind=kind, location=location, **more)


def screen(*findings):
    file = io.StringIO()
    terminal.show(report([cell("Release", {})], list(findings)), Console(file=file, width=140))
    return file.getvalue()


def test_the_lost_calls_of_a_test_are_one_entry():
    lost = [at("copy.c", line, title=f"The assert `f({line})` changes state") for line in range(1, 8)]
    text = screen(*lost, at("copy.c", 1, "vacuous-test", severity="note"), at("src/pool.c", 9))
    assert text.count("error  side-effect") == 2
    assert "copy.c checks nothing in Release: it checks only with asserts, and 7 of them also do its work" in text
    assert "also lines 4, 5, 6, 7" in text
    assert "includes   note vacuous-test  v6-1" in text
    assert text.count("vacuous-test") == 1


def test_a_test_with_other_checks_is_not_said_to_check_nothing_and_product_code_is_not_gathered():
    files = ("tests/io.c", "tests/pool.c", "source/latest.c")
    text = screen(*(at(file, line, title=f"The assert `f({line})`") for file in files for line in (1, 2, 3)))
    assert "The asserts of tests/io.c check nothing in a release build" in text
    assert "The asserts of tests/pool.c check nothing in a release build" in text
    assert text.count("error  side-effect") == 5


def test_a_possible_side_effect_gets_one_line_unless_it_is_more_than_a_note():
    text = screen(
        at("squeeze.c", 7, "possible-side-effect", severity="note", title="maybe"),
        at("squeeze.c", 9, "possible-side-effect", severity="warning"),
    )
    assert "  p9-7  squeeze.c:7  maybe\n" in text
    assert "warning  possible-side-effect  p9-9" in text


def test_sarif_and_the_page_have_the_edits():
    source = Source("a.c", b"{\n  if (a) assert(f());\n}\n")
    edits = [source.insertion(11, "{ ", 1), source.insertion(11, "int ok = f(); ", 2), source.edit(18, 21, "ok")]
    fix = Fix(file="a.c", summary="Move it", edits=edits, preview="-a<b\n+ok\n")
    findings = [at("a.c", 2, fix=fix), at("b.c", 2, fix=Fix(file="b.c", skipped="it is <odd>"), title="other")]
    shown = report([cell("Release", {})], findings, root="lib", fix_command="buildparity fix")

    mended, skipped = json.loads(FORMATS["report.sarif"](shown))["runs"][0]["results"]
    (change,) = mended["fixes"][0]["artifactChanges"]
    assert change["artifactLocation"]["uri"] == "lib/a.c"
    assert [(*each["deletedRegion"].values(), each["insertedContent"]["text"]) for each in change["replacements"]] == [
        (2, 10, 2, 10, "{ int ok = f(); "),
        (2, 17, 2, 20, "ok"),
    ]
    assert "fixes" not in skipped
    page = FORMATS["report.html"](shown)
    for part in ("<del>-a&lt;b\n</del>", "<ins>+ok\n</ins>", "buildparity fix s3-2", "because it is &lt;odd&gt;."):
        assert part in page
