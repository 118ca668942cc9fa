"""The page in a real Chromium, which must be on the PATH."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

import endcap

pytestmark = pytest.mark.slow

QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
UNDRAWN = """[...document.querySelectorAll(".chart")]
    .filter((chart) => !chart.querySelector(".js-line[d], .point[d], .point path, .hm image")).length"""
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll("nav div, .panel, .grid")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.textContent.slice(0, 80))"""


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "install Chromium, and put it on the PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards fails if the page complained or asked for anything."""
    context, faults = browser.new_context(offline=True), []

    def opened(file, width):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url == file.as_uri() or faults.append(request.url))
        page.goto(file.as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.mark.parametrize("width", [1280, 375])
def test_every_chart_is_drawn_and_nothing_is_wider_than_the_screen(visit, report, width):
    page = visit(report, width)
    assert page.locator(".chart").count() == 12
    assert page.evaluate(UNDRAWN) == 0
    assert page.evaluate(TOO_WIDE) == []


def test_each_selector_shows_another_view_and_the_first_again(visit, report):
    page = visit(report, 1280)
    panels = page.locator(".panel:has(select)").all()
    assert len(panels) == 9
    for panel in panels:
        selector, view = panel.locator("select"), panel.locator(".view")
        first = view.text_content()
        selector.select_option(index=selector.locator("option").count() - 1)
        assert view.text_content() != first
        assert page.evaluate(UNDRAWN) == 0
        selector.select_option(index=0)
        assert view.text_content() == first


def test_markup_in_names_neither_runs_nor_links(visit, hostile, tmp_path):
    page = visit(endcap.report(warehouse=hostile, out=tmp_path / "report.html"), 375)
    assert page.evaluate("window.ran") is None
    assert page.locator("main a:not([href^='#'])").count() == 0
    assert "<a href=x>" in page.locator("#marketing_mix .legend").first.text_content()
    assert page.evaluate(UNDRAWN) == 0
