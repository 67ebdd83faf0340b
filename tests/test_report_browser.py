"""The report in a real browser."""

import json
import re
import shutil

import pandas as pd
import pytest

from reports import EXAM_NAMES, ITEMS, get_analysis, get_report

VIEWPORTS = {"phone": {"width": 390, "height": 664}, "laptop": {"width": 1280, "height": 640}}
A4_TEXT_WIDTH = 680  # pixels


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_report(browser, tmp_path):
    """Open a report, and assert that it makes no request and logs no error."""
    path, errors, requests = tmp_path / "report.html", [], []
    page = browser.new_page(offline=True)
    page.on("console", lambda message: errors.append(message.text))
    page.on("pageerror", errors.append)
    page.on("request", lambda request: requests.append(request.url))

    def load(name):
        path.write_text(get_report(name), encoding="utf-8")
        page.goto(path.as_uri())
        return page

    yield load
    page.close()
    assert not errors
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def has_overflow(page, selector):
    return page.eval_on_selector_all(selector, "all => all.some(e => e.scrollWidth > e.clientWidth + 1)")


@pytest.mark.extended
@pytest.mark.parametrize("name", EXAM_NAMES)
def test_the_summary_fits_the_viewport_and_nothing_overflows(name, open_report):
    page = open_report(name)
    assert get_analysis(name).verdict in page.inner_text("h1")
    for viewport in VIEWPORTS.values():
        page.set_viewport_size(viewport)
        for selector in "h1", "#effect", "#picture img":
            box = page.locator(selector).bounding_box()
            assert box["y"] + box["height"] <= viewport["height"], selector
        assert not has_overflow(page, "html")
        # Each figure decodes, and its text (10.5 in a width of 324 units) is at least 11 pixels high.
        widths = page.eval_on_selector_all("img", "all => all.map(e => e.naturalWidth && e.clientWidth)")
        assert min(widths) * 10.5 / 324 >= 11
    for link in page.locator("nav a").all():
        assert page.locator(link.get_attribute("href")).count() == 1


@pytest.mark.extended
def test_a_wide_table_scrolls_on_a_phone_and_shows_names_as_typed(open_report):
    page = open_report("special_names")
    page.set_viewport_size(VIEWPORTS["phone"])
    assert page.eval_on_selector("#items .scroll", "e => { e.scrollLeft = 50; return e.scrollLeft }") == 50
    assert page.locator("#items tbody th").all_inner_texts() == ITEMS
    assert page.locator("b, i, script").count() == 0


@pytest.mark.extended
@pytest.mark.parametrize("name", ["special_names", "unordered"])
def test_print_layout_has_no_overflow(name, open_report):
    page = open_report(name)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert not has_overflow(page, "html, .scroll")
    assert page.eval_on_selector_all(".scroll", "all => all.every(e => e.scrollHeight <= e.clientHeight + 1)")
    assert not page.is_visible("nav")
    assert 4 <= len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) <= 12


@pytest.mark.extended
def test_the_links_download_the_tables_and_findings(open_report):
    page, result = open_report("special_names"), get_analysis("special_names")

    def download_file(name):
        with page.expect_download() as download:
            page.get_by_role("link", name=name, exact=True).click()
        assert download.value.suggested_filename == name
        return download.value.path()

    assert json.loads(download_file("findings.json").read_bytes()) == result.to_dict()
    examinees = pd.read_csv(download_file("examinees.csv"))
    assert examinees["id"].tolist() == [f"'{label}" for label in result.data.index]
    assert examinees["points_lost"].tolist() == pytest.approx(
        result.examinees["points_lost"].tolist(), abs=1e-4
    )
    assert "問題五" in pd.read_csv(download_file("items.csv"))["item"].tolist()
