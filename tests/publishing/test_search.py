"""The search index, and the search page in a real browser."""

import re

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect

from publishing import search


def list_result_urls(page):
    links = page.locator("#search-results a").all()
    return [re.sub(r"\?.*#", "#", link.get_attribute("href")) for link in links]


@pytest.mark.parametrize(
    ("latex", "expected"),
    [
        (r"Q_{t+1}(s, a)", "Qₜ₊₁(s, a)"),
        (r"\alpha = 1/n^\omega", "α=1/n^ω"),
        (r"\lVert Q - q_* \rVert \le \gamma^{k}", "‖Q-q*‖≤γᵏ"),
    ],
)
def test_convert_latex_returns_unicode(latex, expected):
    assert search.convert_latex(latex).replace(" ", "") == expected.replace(" ", "")


def test_entries_hold_innermost_text_and_no_answers():
    html = """<section id="top"><h1>Page</h1><p>Outer.</p>
        <div class="admonition" id="box"><p class="admonition-title">Theorem</p>
        <p>A <strong>term</strong>.</p><template><p>Answer.</p></template></div>
        <details class="admonition solution" id="x">Answer.</details></section>"""
    entries = search.extract_entries(BeautifulSoup(html, "html.parser"), "a.html")
    assert [list(entry.values()) for entry in entries] == [
        ["a.html#top", "Page", "Page", "", "Outer."],
        ["a.html#box", "Page", "Theorem", "term", "A term."],
    ]


def test_index_contains_no_latex(site):
    index = (site / "searchindex.js").read_text(encoding="utf-8")
    assert "Bellman" in index
    assert not re.findall(r".{0,30}(?:\\\\[a-zA-Z(\[]|[_^]\{).{0,30}", index)


@pytest.mark.parametrize("from_file", [False, True])
def test_result_scrolls_to_highlighted_definition(open_page, from_file):
    page = open_page("search", from_file=from_file)
    box = page.locator("#main-content input[type=search]")
    box.fill("Robbins-Monro")
    box.press("Enter")
    page.locator("#search-results a[href*='02-convergence']").first.click()
    mark = page.locator("article :target mark", has_text="Robbins").first
    expect(mark).to_be_in_viewport(timeout=120_000)
    assert page.evaluate("scrollY") > 900


@pytest.mark.parametrize(
    "queries", [("behavior", "behaviour"), ("maximization", "maximisation")]
)
def test_british_and_american_spellings_match(open_page, queries):
    american, british = (
        list_result_urls(open_page("search", f"?q={query}")) for query in queries
    )
    assert len(american) > 3 and american == british


def test_export_name_finds_its_reference_entry(open_page):
    page = open_page("search", "?q=qlib.train_gymnasium")
    assert list_result_urls(page)[0] == "chapters/reference.html#qlib.train_gymnasium"


def test_query_stays_text(open_page):
    page = open_page("search", "?q=<img src=x>(zzz")
    expect(page.locator("#search-status")).to_have_text(
        "No results for “<img src=x>(zzz”."
    )
