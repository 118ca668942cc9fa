"""The page in a real Chromium, which must be on the PATH.

The tests of `any_warehouse` take the demo's retailer, or the folder that ENDCAP_TEST_WAREHOUSE names.
"""

import os
import shutil
from pathlib import Path
from urllib.parse import urlencode

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import endcap
from tests.report.chain import HOSTILE
from tests.report.pages import tables

pytestmark = pytest.mark.slow

DESKTOP, PHONE, PAPER = 1280, 390, 703
QUIET = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll("nav .bar, .panel, .grid")]
    .filter((box) => box.scrollWidth > box.clientWidth + 1).map((box) => box.textContent.slice(0, 80))"""
COLOURS = "(marks) => marks.map((mark) => [mark.dataset.name, mark.dataset.colour])"


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "install Chromium, and put it on the PATH"
    expect.set_options(timeout=60_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=[*QUIET.split(), "--disable-sync"])


@pytest.fixture
def visit(browser):
    """Opens a file, and afterwards fails if the page complained or asked for anything."""
    context, faults = browser.new_context(offline=True), []

    def opened(file, address="", width=DESKTOP):
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 844})
        page.set_default_timeout(120_000)
        page.on("console", lambda message: message.type in ("error", "warning") and faults.append(message.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda request: request.url.startswith(file.as_uri()) or faults.append(request.url))
        page.goto(file.as_uri() + address)
        if page.locator("script").count():
            page.wait_for_selector("body[data-drawn]")
        return page

    yield opened
    context.close()
    assert faults == []


def panel(page, title):
    return page.locator(".panel:visible").filter(has=page.get_by_role("heading", name=title, exact=True))


def column(table, heading):
    return [text.split("\n")[0] for text in table.locator(f'td[data-heading="{heading}"]').all_inner_texts()]


def search(page, text):
    page.get_by_role("combobox", name="Find a store").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#subject h1")).to_be_focused()


# The chain of chain.py


def test_a_store_is_found_by_keyboard_and_its_address_can_be_mailed(visit, report):
    page = visit(report)
    page.keyboard.press("Tab")
    page.keyboard.press("Tab")
    page.keyboard.type("town 2")
    expect(page.locator("#found [role=option]")).to_have_count(12)  # Towns 2, 12, and 20 to 29.
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.locator("#subject h1")).to_be_focused()
    assert page.url.endswith("#store=s20")

    mailed = visit(report, "#store=s20")
    assert mailed.locator("h1:visible").inner_text() == "Town 20"
    assert column(panel(mailed, "The work list"), "At stake a week") == [str(value) for value in range(120, 108, -1)]
    page.go_back()
    expect(page.get_by_role("heading", name="What to do this week")).to_be_visible()


@pytest.mark.parametrize(
    ("typed", "title", "shown"),
    [
        ("zurich", "Zürich Süd", "14:00 to 15:00"),
        ("CREME", "Crème fraîche", "The best sites without a store"),
        ("p6", "Article p6", "20% off from 23 Oct 2025, then 40% off from 6 Nov 2025"),
        ("sou", "South", "Change nothing"),
        ("dair", "Dairy", "Who is due to buy again"),
    ],
)
def test_part_of_a_name_or_an_id_leads_to_its_answers(visit, report, typed, title, shown):
    page = visit(report)
    search(page, typed)
    assert page.locator("h1:visible").inner_text() == title
    assert shown in page.locator("#subject").inner_text()


def test_an_unknown_name_or_address_says_so(visit, report):
    page = visit(report, "#store=gone")
    assert "This report has nothing about that store." in page.locator("#subject").inner_text()
    page.get_by_role("combobox", name="Find a store").fill("nowhere")
    expect(page.locator("#found")).to_contain_text("Nothing of that name")


def test_a_table_sorts_filters_shows_all_and_saves(visit, report):
    page = visit(report)
    work = panel(page, "The work list")
    assert "The first 10 of 360 rows" in work.inner_text()
    assert "Chance of trouble: how sure it is" in work.inner_text()
    assert (column(work, "Who does it")[0], column(work, "Since")[0]) == ("Store", "12 Oct 2025")

    work.get_by_role("button", name="At stake a week").focus()
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    assert column(work, "At stake a week")[:2] == ["1.00", "2.00"]
    work.get_by_role("button", name="Show all").click()
    assert work.locator("tbody tr").count() == 360
    work.get_by_label("Filter the rows").fill("zurich")
    assert work.locator("tbody tr").count() == 12

    with page.expect_download() as download:
        work.get_by_role("button", name="Save as CSV").click()
    saved = pd.read_csv(download.value.path())
    assert list(saved["At stake a week"]) == list(range(349, 361))
    assert set(saved.Store) == {"Zürich Süd"}
    assert saved.set_index("Product id").Product["p2"] == "'" + HOSTILE, "a spreadsheet must not run it"


def test_a_report_shows_on_its_own_day_alone_and_the_colours_have_a_legend(visit, report):
    page = visit(report)
    story = panel(page, "The story of a shelf")
    story.locator('[data-name="Report"] path').hover()
    tip = story.locator(".tip").first
    assert tip.inner_text().startswith("25 Sep 2025")
    assert f"Report: {HOSTILE}: “on shelf”" in tip.inner_text()

    story.locator("svg").first.focus()
    page.keyboard.press("ArrowRight")
    assert tip.inner_text().startswith("26 Sep 2025")
    assert "Report" not in tip.inner_text()
    legend = story.locator(".legend").last.locator("li").all_inner_texts()
    assert legend == ["Bare, with stock in the backroom", "Nothing wrong"]


def test_the_map_numbers_the_chosen_items_sites_and_their_table_follows(visit, report):
    page = visit(report)
    land = panel(page, "Where it would sell")
    assert land.locator(".site").all_text_contents() == column(land, "Site") == ["1", "2", "3"]
    land.get_by_label("Item").select_option("Crème fraîche (p1)")
    expect(land.locator(".site")).to_have_count(2)
    assert column(land, "Net gain a week") == ["40", "30"]

    mailed = visit(report, "#" + page.url.partition("#")[2])
    assert column(panel(mailed, "Where it would sell"), "Net gain a week") == ["40", "30"]


def test_one_choice_moves_the_whole_market_and_a_channel_keeps_its_colour(visit, report):
    page = visit(report)
    market = panel(page, "One market")
    assert page.locator("#marketing_mix select").count() == 1
    assert "by 125 (90% interval: 100 to 200)" in market.inner_text()
    assert "3.00 (2.75 to 3.50)" in market.inner_text()
    assert "Held: follows demand" in market.inner_text()
    marks = market.locator("g[data-name]").evaluate_all(COLOURS)

    market.get_by_label("Market", exact=True).select_option("South")
    expect(market).to_contain_text("Change nothing")
    assert sorted(column(market, "Advised")) == ["200", "300", "50"]
    marks += market.locator("g[data-name]").evaluate_all(COLOURS)
    colours = pd.DataFrame(marks, columns=["name", "colour"]).groupby("name").colour.agg(["size", "nunique", "first"])
    assert colours.loc["tv", ["size", "nunique"]].tolist() == [4, 1]
    assert colours["first"]["tv"] in market.locator(".bars li", has_text="tv").get_attribute("style")


def test_markup_in_names_neither_runs_nor_links(visit, report):
    page = visit(report, "#store=s1", PHONE)
    assert page.locator("h1:visible").inner_text() == HOSTILE
    page.get_by_role("link", name="The whole report").click()
    expect(page.locator("#marketing_mix .legend").first).to_contain_text("<a href=x>")
    assert page.evaluate("window.ran") is None
    assert page.locator("main a:not([href^='#'])").count() == 0
    assert page.evaluate(TOO_WIDE) == []


def test_a_stores_own_page_says_what_its_view_says_on_a_phone_and_on_paper(visit, write, chain, report):
    own = visit(write(chain, "stores", per_store=True, stores="s0").with_name("store-s0.html"), width=PHONE)
    view = visit(report, "#store=s0", PHONE)
    for title in ("The work list", "Markdown plans", "Sales under the area's potential"):
        assert panel(own, title).locator("td").all_inner_texts() == panel(view, title).locator("td").all_inner_texts()
    expect(own.get_by_text("Pack out from the backroom").first).to_be_in_viewport()
    assert own.evaluate(TOO_WIDE) == []
    own.set_viewport_size({"width": PAPER, "height": 1000})
    own.emulate_media(media="print")
    assert own.evaluate(TOO_WIDE) == []


# What the jobs really write


@pytest.fixture(scope="module")
def any_warehouse(request):
    return Path(os.getenv("ENDCAP_TEST_WAREHOUSE") or request.getfixturevalue("retailer"))


@pytest.fixture(scope="module")
def any_report(write, any_warehouse):
    return write(any_warehouse)


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_the_tasks_come_first_every_panel_is_drawn_and_nothing_is_too_wide(visit, any_report, width):
    page = visit(any_report, width=width)
    expect(page.locator(".task").first).to_be_in_viewport(ratio=1)
    assert page.locator("[data-panel]").count() == page.locator("[data-panel]:has(.parts > *)").count() > 0
    assert page.evaluate(TOO_WIDE) == []
    shown = set(page.locator("main").inner_text().replace(".", " ").replace(",", " ").split())
    assert not shown & {"NaN", "nan", "undefined", "null", "None"}


def test_print_has_tables_within_the_paper_and_no_controls(visit, any_report):
    page = visit(any_report)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": PAPER, "height": 1000})
    assert page.evaluate(TOO_WIDE) == []
    assert page.locator("nav:visible, .tools button:visible, input:visible").count() == 0
    assert page.locator(".grid table").first.evaluate("(table) => getComputedStyle(table).display") == "table"


def test_each_selector_shows_another_view(visit, any_report):
    page = visit(any_report)
    panels = page.locator(".panel:has(option:nth-child(2))").all()
    assert panels
    for one in panels:
        before = one.locator(".parts").inner_html()
        one.locator("select").select_option(index=one.locator("option:enabled").count() - 1)
        assert one.locator(".parts").inner_html() not in (before, "")


def test_the_least_of_each_kind_is_found_and_has_something_to_read(visit, any_report):
    page = visit(any_report)
    for subject in tables(any_report)["index"].groupby("kind").tail(1).itertuples():
        page.get_by_role("combobox", name="Find a store").fill(f"{subject.name} {subject.id}")
        page.locator("#found [role=option]").filter(has=page.locator("small", has_text=subject.kind)).first.click()
        expect(page.locator("#subject h1")).to_have_text(subject.name)
        expect(page.locator("#subject .parts > *").first).to_be_visible()


def test_a_stores_work_list_is_whole(visit, any_warehouse, any_report):
    lengths = endcap.show("shelf_actions", limit=None, warehouse=any_warehouse).groupby("store_id").size()
    page = visit(any_report, "#" + urlencode({"store": lengths.idxmax()}))
    assert panel(page, "The work list").locator("tbody tr").count() == lengths.max()
