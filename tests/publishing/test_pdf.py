"""The PDF's layout, and the absence of coursework from everything published."""

import json
import re
import zipfile
from unicodedata import normalize

import pytest
from bs4 import BeautifulSoup
from pypdf import PdfReader

from publishing import ROOT, downloads, list_page_names, pdf
from qlib._wheel import get_wheel_name

MARKERS = {"BEGINSOLUTION", "HIDDENTESTS"}
SECRET = re.compile(
    r"BEGIN (SOLUTION|HIDDEN TESTS|MARK SCHEME)(.*?)[#= ]*END \1", re.DOTALL
)


def strip_non_alphanumeric(text):
    """Letters and digits only, so that no change of layout hides a match."""
    return re.sub(r"[\W_]+", "", text)


@pytest.fixture(scope="module")
def secrets():
    """The markers, and each fragment of a solution too long to recur by chance."""
    found = [
        strip_non_alphanumeric(fragment)
        for master in (ROOT / "coursework" / "sets").glob("*.md")
        for _, block in SECRET.findall(master.read_text(encoding="utf-8"))
        for fragment in re.split(r"<<.*?>>", block)
    ]
    long = [fragment for fragment in found if len(fragment) >= 80]
    assert len(long) > 10
    return [*MARKERS, *long]


def find_leaks(name, content, secrets):
    text = content.decode(errors="replace")
    if name.endswith(".html"):
        text = BeautifulSoup(text, "html.parser").get_text()
    elif name.endswith(".ipynb"):
        text = "".join("".join(cell["source"]) for cell in json.loads(text)["cells"])
    text = strip_non_alphanumeric(text)
    return [secret for secret in secrets if secret in text]


def test_site_and_downloads_contain_no_coursework(site, secrets):
    for path in site.rglob("*"):
        if path.suffix in (".whl", ".zip"):
            with zipfile.ZipFile(path) as archive:
                for name in archive.namelist():
                    assert "coursework" not in name
                    assert not find_leaks(name, archive.read(name), secrets), name
        elif path.is_file() and path.suffix != ".png" and "_static" not in path.parts:
            # The guide to adapting a problem set names the markers.
            allowed = MARKERS if path.parent.name == "docs" else set()
            leaks = find_leaks(path.name, path.read_bytes(), secrets)
            assert set(leaks) <= allowed, path
    index = (site / "searchindex.js").read_text(encoding="utf-8")
    entries = json.loads(index.partition("=")[2])
    indexed_pages = {entry["url"].partition(".html")[0] for entry in entries}
    assert indexed_pages == set(list_page_names())
    with zipfile.ZipFile(
        site / downloads.DOWNLOAD_DIRECTORY / get_wheel_name()
    ) as wheel:
        assert all(re.match(r"qlib(/|_.*-info/)", name) for name in wheel.namelist())


@pytest.fixture(scope="module")
def print_page(chromium):
    return pdf.create_print_page(chromium)


@pytest.fixture(scope="module")
def book(site, print_page, tmp_path_factory):
    return pdf.render_pdf(print_page, tmp_path_factory.mktemp("pdf"))


@pytest.fixture(scope="module")
def texts(book):
    pages = PdfReader(book).pages
    return [normalize("NFKC", page.extract_text()) for page in pages]  # no ligatures


@pytest.fixture(scope="module")
def source(book):
    html = book.with_suffix(".html").read_text(encoding="utf-8")
    return BeautifulSoup(html, "html.parser")


def get_leading_text(element):
    """An element's first words, up to any mathematics."""
    return strip_non_alphanumeric(re.split(r"\\[(\[]", element.get_text())[0])[:40]


def test_contents_page_numbers_match_headings(source, texts):
    entries = source.select("#contents a")
    assert len(entries) > 30
    first_page_index = int(entries[0].select_one(".page").get_text()) - 1
    contents = strip_non_alphanumeric("".join(texts[:first_page_index]))
    for entry in entries:
        title, number = entry.find_all("span", recursive=False)
        if not title.select(".math"):
            line = normalize("NFKC", entry.get_text())
            assert strip_non_alphanumeric(line) in contents
        page = texts[int(number.get_text()) - 1]
        assert get_leading_text(title) in strip_non_alphanumeric(page)
        head = (
            entry.find_previous("a", class_="h1") if entry["class"] != ["h1"] else entry
        )
        assert page.startswith(number.get_text() + head.span.get_text())  # its footer


def test_pdf_includes_collapsed_text_figures_and_typeset_math(source, texts):
    whole = strip_non_alphanumeric("".join(texts))
    folded = source.select("details > summary + p")
    assert folded and all(
        get_leading_text(paragraph)[:20] in whole for paragraph in folded
    )
    for number in source.select("figcaption .caption-number"):
        assert get_leading_text(number) in whole
    assert source.select("qlib-explorer img") and not source.select(
        "qlib-explorer :is(input, select, button)"
    )
    assert not re.search(r"\\[(\[]", "".join(texts))


def test_no_element_exceeds_text_width(book, print_page):
    assert print_page.url == book.with_suffix(".html").as_uri()
    too_wide = print_page.evaluate(
        """width => [...document.querySelectorAll("p, pre, img, table, mjx-math")]
            .filter(e => e.getBoundingClientRect().right > width + 2)
            .map(e => e.parentElement.textContent.slice(0, 80))""",
        pdf.TEXT_WIDTH,
    )
    assert not too_wide


def test_pdf_contains_no_coursework(texts, secrets):
    assert not find_leaks("book.pdf", "".join(texts).encode(), secrets)


def test_landing_page_links_pdf_only_when_it_exists(site, book, tmp_path):
    landing_page = tmp_path / "chapters" / "intro.html"
    landing_page.parent.mkdir()
    landing_page.write_bytes((site / "chapters" / "intro.html").read_bytes())

    def find_pdf_links():
        page = BeautifulSoup(landing_page.read_bytes(), "html.parser")
        return [link["href"] for link in page.select("article a[href$='book.pdf']")]

    assert not find_pdf_links()
    pdf.add_to_site(book, tmp_path)
    (href,) = find_pdf_links()
    assert (landing_page.parent / href).read_bytes() == book.read_bytes()
