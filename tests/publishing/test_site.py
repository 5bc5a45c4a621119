"""Every page of the built site, and its navigation, in a real browser."""

import functools
import json
import zipfile
from pathlib import Path
from urllib.parse import urldefrag, urljoin, urlparse
from urllib.request import url2pathname

import pytest
from axe_playwright_python.sync_playwright import Axe
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from publishing import downloads, group_pages_by_chapter, list_page_names

CHAPTER_1 = "chapters/01-update-rule"
each_page = pytest.mark.parametrize("name", list_page_names())


@functools.cache
def parse_page(path):
    return BeautifulSoup(Path(path).read_bytes(), "html.parser")


@functools.cache
def collect_ids(path):
    return {element["id"] for element in parse_page(path).find_all(id=True)}


def expand_details(page):
    page.evaluate(
        """async () => {
            for (const box of document.querySelectorAll("article details")) {
                box.open = true;
            }
            // Layout, then the ResizeObserver, then the scroll cues.
            for (let i = 0; i < 3; i++) await new Promise(requestAnimationFrame);
        }"""
    )


def remove_glyph_boxes(page):
    """Replace each formula's glyph boxes by one box of the same size.

    They are up to half of a page's elements, and axe's time follows the element count.
    No rule applies to them: they are aria-hidden and have no text nodes. The formula's
    MathML stays.
    """
    page.evaluate(
        """() => {
            const sizes = [...document.querySelectorAll("mjx-math[aria-hidden=true]")]
                .filter(math => !math.textContent && !math.hasAttribute("width"))
                .map(math => [math, math.getBoundingClientRect()]);
            for (const [math, { width, height }] of sizes) {
                math.replaceChildren();
                math.style.cssText = `box-sizing: border-box; vertical-align: middle;
                    width: ${width}px; height: ${height}px`;
            }
        }"""
    )


def unwrap_repeated_tokens(page):
    """Keep one element for each class of token in each block of highlighted code.

    The others have its colour and background, so axe would repeat its verdict. The
    leftmost stays, as axe skips what is scrolled out of view. Single characters, which
    it never fails, form their own group. All the text stays.
    """
    page.evaluate(
        """() => {
            const repeated = [...document.querySelectorAll(".highlight > pre")]
                .flatMap(pre => [...Map.groupBy(
                    pre.querySelectorAll(":scope > span[class]:not(:has(*))"),
                    token => `${token.className} ${token.textContent.length > 1}`,
                ).values()])
                .flatMap(tokens => {
                    const lefts = tokens.map(x => x.getBoundingClientRect().left);
                    return tokens.toSpliced(lefts.indexOf(Math.min(...lefts)), 1);
                });
            for (const token of repeated) token.replaceWith(token.textContent);
            document.querySelector("article").normalize();
        }"""
    )


def find_serious_violations(page):
    unwrap_repeated_tokens(page)
    remove_glyph_boxes(page)
    options = {"resultTypes": ["violations"], "preload": False}  # fails on file://
    return [
        (violation["id"], node["html"][:150], node["failureSummary"])
        for violation in Axe().run(page, "article", options).response["violations"]
        if violation["impact"] in ("serious", "critical")
        for node in violation["nodes"]
    ]


def assert_controls_select_frames(explorer):
    data = json.loads(explorer.get_attribute("data-explorer"))
    elements = explorer.query_selector_all("input, select")
    controls = list(zip(elements, data["names"], strict=True))
    get_frame = """async explorer => {
        const image = explorer.querySelector("img");
        await image.decode();
        const text = explorer.querySelector(".readout")?.textContent ?? "";
        return [image.getAttribute("src"), text];
    }"""

    def select_index(control, index):
        is_slider = control.get_attribute("type") == "range"
        (control.fill if is_slider else control.select_option)(str(index))

    for control, names in controls:
        assert control.evaluate("e => e.labels[0].textContent").strip()
        default, frames = control.input_value(), set()
        for index, label in enumerate(names):
            if control.get_attribute("type") == "range":
                control.press("ArrowRight" if index else "Home")
                assert control.get_attribute("aria-valuetext") == label
            else:  # which keys operate a menu depends on the platform
                control.select_option(label=label)
            frames.add(tuple(explorer.evaluate(get_frame)))
        assert len(frames) > 1, f"the control over {names} changes nothing"
        select_index(control, default)
    for control, names in controls:
        select_index(control, len(names) - 1)
    last_frame = data["frames"][-1]
    assert explorer.evaluate(get_frame) == [last_frame["src"], last_frame["text"]]


@each_page
def test_page_is_typeset_and_accessible_at_1366px(open_page, name):
    page = open_page(name, width=1366, color_scheme="light")
    count_bytes = (
        "performance.getEntries().reduce((n, e) => n + (e.decodedBodySize ?? 0), 0)"
    )
    assert 1e5 < page.evaluate(count_bytes) <= 5e6
    expand_details(page)
    assert not page.locator(".math:not(:has(mjx-container))").all_text_contents()
    assert not page.locator("mjx-merror, mjx-mtext[style*=red]").all_text_contents()
    # Unlike an element handle, a locator searches the whole page at every use.
    for image in page.locator("article img").element_handles():
        assert image.evaluate("image => image.naturalWidth") > 0
        assert len(image.get_attribute("alt").split()) >= 4
    assert not find_serious_violations(page)
    for explorer in page.locator("qlib-explorer").element_handles():
        assert_controls_select_frames(explorer)


@each_page
def test_page_has_no_overflow_at_390px_in_dark_mode(open_page, name):
    page = open_page(name, from_file=True, width=390, color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expand_details(page)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.locator("article").evaluate("a => a.scrollWidth - a.clientWidth") <= 1
    assert not find_serious_violations(page)


def test_tab_skips_formulas_and_heading_links(open_page):
    page = open_page(CHAPTER_1, width=1366)
    page.locator("article h1").click()
    get_focus = """() => ["qlib-explorer", "mjx-container", ".headerlink"]
        .find(selector => document.activeElement.closest(selector))"""
    for _ in range(40):
        page.keyboard.press("Tab")
        if selector := page.evaluate(get_focus):
            break
    assert selector == "qlib-explorer"


@pytest.mark.parametrize("name", [CHAPTER_1, "chapters/reference"])
def test_contents_column_is_wide_and_unclipped_at_1366px(open_page, name):
    page = open_page(name, width=1366)
    assert page.locator(".sidebar-secondary-items").bounding_box()["width"] >= 200
    clipped = page.locator("#pst-page-toc-nav").evaluate(
        """nav => {
            for (const list of nav.querySelectorAll("ul")) list.style.display = "block";
            const sidebar = nav.closest(".bd-sidebar-secondary");
            const { right } = sidebar.getBoundingClientRect();
            return [...nav.querySelectorAll("a, code")]
                .filter(e => e.getBoundingClientRect().right > right)
                .map(e => e.textContent);
        }"""
    )
    assert not clipped
    assert not page.locator(".cell_input pre.overflows-right").all_text_contents()


@pytest.mark.parametrize(
    ("name", "selector"),
    [
        ("chapters/notation", ".pst-scrollable-table-container"),
        ("chapters/02-convergence", "div.math > mjx-container"),
    ],
)
def test_overflowing_element_has_scroll_cues(open_page, name, selector):
    page = open_page(name, width=390)
    box = page.locator(f"{selector}.overflows-right").first.element_handle()
    expect(page.locator(".scroll-hint:visible").first).to_be_visible()
    assert box.get_attribute("tabindex") == "0"
    box.evaluate("box => { box.scrollLeft = box.scrollWidth }")
    page.wait_for_function(
        "box => box.matches('.overflows-left:not(.overflows-right)')", arg=box
    )
    page.set_viewport_size({"width": 1366, "height": 900})
    page.wait_for_function("box => !box.matches('.overflows-left')", arg=box)


def test_drawer_closes_and_back_to_top_stays_in_header(open_page):
    page = open_page(CHAPTER_1, width=390)
    page.locator(".secondary-toggle").click()
    page.locator("dialog[open] a", has_text="Summary").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("h2", has_text="Summary").last).to_be_in_viewport(
        timeout=60_000
    )
    page.evaluate("scrollBy({top: -300, behavior: 'instant'})")
    button = page.locator("#pst-back-to-top")
    expect(button).to_be_visible(timeout=60_000)
    box, header = (
        button.bounding_box(),
        page.locator(".bd-header-article").bounding_box(),
    )
    assert box["y"] + box["height"] <= header["y"] + header["height"]


def test_setup_and_solution_code_is_collapsed_and_checks_are_listed(open_page):
    page = open_page(CHAPTER_1)
    for selector in ".tag_parameters details", "details.solution:has(.cell_input)":
        box = page.locator(selector).first
        expect(box.locator(".cell_input").first).to_be_hidden()
        box.locator("summary").first.press("Enter")
        expect(box.locator(".cell_input").first).to_be_visible()
    expect(page.locator("ul.checks li").first).to_contain_text("✓")
    assert not page.locator(".output pre", has_text="✓").count()


def test_index_redirects_to_introduction(open_page):
    page = open_page("chapters/bibliography", from_file=True)
    page.goto(urljoin(page.url, "../index.html"))
    page.wait_for_url("**/chapters/intro.html")


def test_landing_page_links_every_chapter_and_names_the_wheel(site):
    article = parse_page(site / "chapters/intro.html").select_one("article")
    table_links = {link["href"] for link in article.select("table a")}
    for number, paths in group_pages_by_chapter().items():
        assert number is None or f"{paths[0].stem}.html" in table_links
    assert article.select("qlib-explorer")
    assert article.select("a[href='../docs/instructors.html']")
    directory = site / downloads.DOWNLOAD_DIRECTORY
    (wheel,) = directory.glob("*.whl")
    assert f"pip install {wheel.name}" in article.get_text()
    with zipfile.ZipFile(directory / downloads.ARCHIVE_NAME) as archive:
        readme = archive.read("q-learning-checked/README.md").decode()
        assert (
            "### `qlib.train`"
            in archive.read("q-learning-checked/reference.md").decode()
        )
    assert f"pip install {wheel.name}" in readme


def test_internal_links_have_targets(site):
    paths = [site / f"{name}.html" for name in list_page_names()]
    for path in [*paths, *site.glob("docs/*.html")]:
        for link in parse_page(path).select("article a[href]"):
            url, anchor = urldefrag(urljoin(path.as_uri(), link["href"]))
            if url.startswith("file:"):
                target = Path(url2pathname(urlparse(url).path))
                assert target.is_file(), f"{path.name}: {link}"
                assert not anchor or anchor in collect_ids(target), link


def test_inline_formula_scrolls_only_if_wider_than_its_line(open_page):
    page = open_page("chapters/01b-prediction", width=390)
    expand_details(page)
    formulas = page.locator("article span.math").evaluate_all(
        """spans => spans.map(span => ({
            width: span.querySelector("mjx-math").getBoundingClientRect().width,
            visible: span.clientWidth,
            scrolls: span.matches(".overflows-right[tabindex='0']"),
        }))"""
    )
    clipped = [x for x in formulas if x["width"] > x["visible"] + 2]
    assert clipped and all(x["scrolls"] and x["visible"] > 250 for x in clipped)
    assert not [x for x in formulas if x["scrolls"] and x["width"] < 250]


def test_punctuation_stays_on_the_line_of_its_formula(open_page):
    page = open_page("chapters/probability", width=390)
    expand_details(page)
    measure_offsets = """() => {
        const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
        return [...document.querySelectorAll("article span.math")].flatMap(math => {
            walker.currentNode = math;
            let text;
            do text = walker.nextNode(); while (math.contains(text) || !text.data);
            if (!/^[.,;:)]/.test(text.data)) return [];
            const range = new Range();
            range.setStart(text, 0);
            range.setEnd(text, 1);
            const { left } = range.getBoundingClientRect();
            return left - math.getBoundingClientRect().right;
        });
    }"""
    for width in range(320, 400, 10):
        page.set_viewport_size({"width": width, "height": 900})
        offsets = page.evaluate(measure_offsets)
        assert len(offsets) > 20 and max(map(abs, offsets)) < 1
