"""report.html in headless Chromium."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import Browser, Page, expect, sync_playwright
from sample_reports import HOSTILE, hostile, large, typical, with_asserts

from orchestrator.reports import FORMATS
from orchestrator.results.asserts import AssertRow
from orchestrator.results.model import Report
from orchestrator.text import one_line

Visit = Callable[..., Page]
PHONE = {"width": 360, "height": 740}
NO_BACKGROUND_TRAFFIC = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not program:
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", *NO_BACKGROUND_TRAFFIC])


@pytest.fixture
def visit(browser: Browser, tmp_path: Path) -> Iterator[Visit]:
    """Opens a report. Afterwards, the page must have asked for nothing else and logged no error."""
    file = tmp_path / "report.html"
    requests: list[str] = []
    errors: list[object] = []

    def open_page(report: Report, **options: Any) -> Page:
        file.write_text(FORMATS["report.html"](report), encoding="utf-8")
        page = browser.new_page(offline=True, permissions=["clipboard-read", "clipboard-write"], **options)
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(file.as_uri())
        return page

    yield open_page
    for context in browser.contexts:
        context.close()
    assert (set(requests), errors) == ({file.as_uri()}, [])


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 720}])
def test_the_first_screen_gives_the_verdict_and_the_news(visit: Visit, viewport: dict[str, int]) -> None:
    page = visit(typical(), viewport=viewport)
    expect(page.get_by_role("heading", name="No parity: 5 errors")).to_be_in_viewport()
    expect(page.get_by_role("heading", name="Since 2026-03-13: 1 new, 1 fixed")).to_be_in_viewport()
    page.locator("#news").get_by_role("link", name="Assertion").click()
    expect(page.locator("#f-9f2c41d7 .here")).to_be_in_viewport()


def test_every_link_leads_to_a_part_of_the_page(visit: Visit) -> None:
    found = visit(typical()).evaluate("[...document.links].map(link => !!document.getElementById(link.hash.slice(1)))")
    assert len(found) > 6
    assert all(found)


def test_the_filter_narrows_the_differing_tests(visit: Visit) -> None:
    page = visit(typical())
    names = page.locator("#test-rows th")
    expect(names).to_have_text(["blur.edges", "blur.rank3", "death.bounds"])
    for query, matches in (("RANK", ["blur.rank3"]), ("absent", ["death.bounds"]), ("crashed death", [])):
        page.get_by_label("Filter").fill(query)
        expect(names).to_have_text(matches)
    expect(page.locator("#matches")).to_have_text("0 of 3")


def test_a_long_table_comes_in_pages_and_is_filtered_as_a_whole(visit: Visit) -> None:
    page = visit(large(2000, findings=1000))
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#test-rows tr")).to_have_count(400)
    page.get_by_label("Filter").fill("-999.ll")
    expect(page.locator("#test-rows tr")).to_have_count(1)


def test_the_keyboard_reaches_copy_and_the_filter(visit: Visit) -> None:
    page = visit(typical())
    page.locator("#news a").first.press("Enter")
    for _ in range(3):  # The excerpt, the output, the button.
        page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator(":focus")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == typical().findings[0].reproduce
    page.keyboard.type("/edges")
    expect(page.locator("#test-rows th")).to_have_text(["blur.edges"])


@pytest.mark.parametrize("clipboard_api", [True, False])
def test_the_cheapest_set_is_copied_as_yaml(visit: Visit, clipboard_api: bool) -> None:
    page = visit(typical())
    if not clipboard_api:
        page.evaluate("delete Clipboard.prototype.writeText")
    page.get_by_role("button", name="Copy: matrix.yaml").click()
    expect(page.locator("#announcer")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()").splitlines() == [
        "sets:",
        "  pull_request:",
        "    - {build_type: Release, abi_checks: off}",
        "    - {build_type: Debug, abi_checks: off}",
    ]


@pytest.mark.parametrize("sample", [typical(), hostile(), large(1000, findings=1)], ids=["typical", "hostile", "large"])
def test_a_phone_needs_no_sideways_scrolling(visit: Visit, sample: Report) -> None:
    assert visit(sample, viewport=PHONE).evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_page_follows_the_color_scheme(visit: Visit) -> None:
    expect(visit(typical(), color_scheme="dark").locator("body")).to_have_css("background-color", "rgb(15, 18, 23)")
    expect(visit(typical(), color_scheme="light").locator("body")).to_have_css("background-color", "rgb(245, 246, 248)")


def test_hostile_names_stay_text(visit: Visit) -> None:
    page = visit(hostile())
    assert page.title().startswith("No verdict")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)
    assert set(page.locator("#test-rows th").all_text_contents()) == set(map(one_line, HOSTILE))
    assert page.locator(".card h3").all_text_contents()[:3] == HOSTILE[:3]


def test_asserts_are_shown_by_file_and_filtered_as_a_whole(visit: Visit) -> None:
    sample = with_asserts(2000)
    sample.asserts += [AssertRow(file=text, line=1, expression=f"hostile {text}") for text in HOSTILE]
    page = visit(sample, viewport=PHONE)
    files, rows = page.locator("#assert-files summary"), page.locator("#assert-files li")
    expect(files).to_have_count(50)
    page.get_by_text("lib/part0/file0.cpp").click()
    expect(rows).to_have_count(25)
    page.get_by_label("Show").select_option("changing")
    expect(rows.locator("code")).to_contain_text(["index7 <", "index1007 <"])
    page.get_by_label("Show").select_option("unreached")
    page.get_by_label("Search").press_sequentially("part19/file79.")
    expect(page.locator("#assert-matches")).to_have_text(f"4 of {len(sample.asserts)}, in 1 file")
    page.locator("#assert-cell").select_option("Release-abi_on")
    expect(files).to_have_count(0)
    page.locator("#assert-cell").select_option("")
    page.get_by_label("Show").select_option("dropped")
    page.get_by_label("Search").fill("hostile")
    assert set(files.locator("code").all_text_contents()) == set(map(one_line, HOSTILE))
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
