"""The PDF: the built site's pages, joined into one document and printed by Chromium."""

import functools
import json
import shutil
from html import escape
from pathlib import Path
from urllib.parse import urljoin

import matplotlib
import yaml
from bs4 import BeautifulSoup, Tag
from playwright.sync_api import Browser, Page
from pypdf import PdfReader

from publishing import ROOT, SITE, BookError, list_page_names

# Matplotlib's own fonts, so that every machine prints the same book.
FONTS = {
    "STIXGeneral": "font-family: Text",
    "STIXGeneralItalic": "font-family: Text; font-style: italic",
    "STIXGeneralBol": "font-family: Text; font-weight: bold",
    "STIXGeneralBolIta": "font-family: Text; font-weight: bold; font-style: italic",
    "DejaVuSansMono": "font-family: Code",
    "DejaVuSansMono-Bold": "font-family: Code; font-weight: bold",
}
MATHJAX = {"options": {"processHtmlClass": "math"}, "chtml": {"matchFontHeight": False}}
NOT_PRINTED = (
    "script, source, .headerlink, .viewcode-link, .toctree-wrapper, details.hide"
)
PLACEHOLDER = "<!-- `python book.py pdf` links the PDF here. -->"
TEXT_WIDTH = 627  # CSS pixels between the margins that print.css sets

# Shrink whatever is wider than the text and cannot wrap.
SHRINK_TO_FIT_SCRIPT = """() => {
  for (const box of document.querySelectorAll("[display] > mjx-math, table")) {
    const scale = box.parentElement.clientWidth / box.scrollWidth;
    if (scale < 1) box.style.zoom = scale;
  }
}"""
NUMBER_CONTENTS_SCRIPT = """pages => {
  for (const link of document.querySelectorAll("#contents > a")) {
    link.querySelector(".page").textContent = pages[link.getAttribute("href").slice(1)];
  }
}"""


def load_article(name: str, names: list[str]) -> Tag:
    """Return a page's content, expanded, with ids and links prefixed by its name."""
    path = SITE / f"{name}.html"
    page = BeautifulSoup(path.read_text(encoding="utf-8"), "html.parser")
    body = page.select("article.bd-article")[0]
    for element in body.select(NOT_PRINTED):
        element.decompose()
    for box in body.select("details"):
        box["open"] = ""
    for explorer in body.select("qlib-explorer"):
        controls = explorer.select(".controls")[0]
        controls.replace_with(
            BeautifulSoup(render_control_values(controls), "html.parser")
        )
    for element in body.select("[id]"):
        element["id"] = f"{path.stem}--{element['id']}"
    body["id"] = path.stem
    for heading in body.select("section[id] > :is(h1, h2, h3, h4, h5)"):
        # A section may begin on the page before its heading.
        heading["id"] = heading.find_parents("section")[0].attrs.pop("id")
    for image in body.select("img"):
        image["src"] = urljoin(path.as_uri(), str(image["src"]))
    stems = {(SITE / f"{each}.html").as_uri(): Path(each).name for each in names}
    for link in body.select("a[href]"):
        url, _, anchor = urljoin(path.as_uri(), str(link["href"])).partition("#")
        if url in stems:
            link["href"] = f"#{stems[url]}" + (f"--{anchor}" if anchor else "")
        elif url.startswith("file:"):  # a file that only the site has
            link.unwrap()
    if body.select_one("h1 .section-number") and "." in get_section_number(
        body.select("h1")[0]
    ):
        body["class"] = "bd-article continued"  # a later page of the same chapter
        for heading in body.select("h1, h2, h3, h4, h5"):
            heading.name = f"h{int(heading.name[1]) + 1}"
    return body


def get_section_number(heading: Tag) -> str:
    """Return a heading's number, such as "6.1"."""
    return heading.select(".section-number")[0].get_text().strip(". ")


def render_control_values(controls: Tag) -> str:
    """Return a paragraph with the default value of each of an explorer's controls."""
    values = [
        f"{label.get_text()}: {value.get_text()}"
        for label, value in zip(
            controls.select("label"),
            controls.select("input + span, option[selected]"),
            strict=True,
        )
    ]
    return f'<p class="settings">{escape("; ".join(values))}</p>'


def render_contents(articles: list[Tag], pages: dict[str, int]) -> str:
    entries = []
    for body in articles:
        numbered = body.select_one(".section-number")
        depth = "h1, h2, h3" if "continued" in body["class"] else "h1, h2"
        for heading in body.select(depth if numbered else "h1"):
            target = str(heading["id"])
            entries.append(
                f'<a class="{heading.name}" href="#{target}">'
                f"<span>{heading.decode_contents()}</span>"
                f'<span class="page">{pages.get(target, 0)}</span></a>'
            )
    return f'<nav id="contents"><h1>Contents</h1>{"".join(entries)}</nav>'


def render_document(articles: list[Tag], pages: dict[str, int]) -> str:
    title = yaml.safe_load((ROOT / "_config.yml").read_text(encoding="utf-8"))["title"]
    static, fonts = SITE / "_static", Path(matplotlib.get_data_path(), "fonts", "ttf")
    sheets = (
        static / "pygments.css",
        static / "book.css",
        static / "exercises.css",
        Path(__file__).with_name("print.css"),
    )
    links = "".join(f'<link rel="stylesheet" href="{s.as_uri()}">' for s in sheets)
    rules = [
        f'@font-face {{ {face}; src: url("{(fonts / file).as_uri()}.ttf") }}'
        for file, face in FONTS.items()
    ]
    for index, body in enumerate(articles):  # running heads
        if "continued" not in body["class"]:
            head, page = (
                body.select("h1")[0].get_text().replace('"', '\\"'),
                f"p{index}",
            )
            rules.append(f'@page {page} {{ @bottom-left {{ content: "{head}" }} }}')
        body["style"] = f"page: {page}"
    return f"""<!DOCTYPE html>
<html lang="en" data-theme="light"><meta charset="utf-8"><title>{escape(title)}</title>
{links}<style>{" ".join(rules)}</style>
<script>MathJax = {json.dumps(MATHJAX)}</script>
<script src="{(static / "mathjax" / "tex-chtml.js").as_uri()}"></script>
<body class="mathjax_ignore"><header id="cover">{escape(title)}</header>
{render_contents(articles, pages)}{"".join(map(str, articles))}</body></html>"""


def create_print_page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": TEXT_WIDTH, "height": 900})
    page.set_default_timeout(300_000)
    page.emulate_media(media="print")
    return page


def load_and_typeset(page: Page, source: Path) -> None:
    page.goto(source.as_uri())
    page.evaluate("MathJax.startup.promise.then(() => document.fonts.ready)")
    page.evaluate(SHRINK_TO_FIT_SCRIPT)


def render_pdf(page: Page, output_directory: Path) -> Path:
    """Typeset the book in `page`, from `create_print_page`, and write `book.pdf`.

    It prints twice: the first pass gives the contents' page numbers.
    """
    output_directory.mkdir(parents=True, exist_ok=True)
    source, book = output_directory / "book.html", output_directory / "book.pdf"
    names = list_page_names()
    articles = [load_article(name, names) for name in names]
    source.write_text(render_document(articles, {}), encoding="utf-8")
    load_and_typeset(page, source)
    print_pdf = functools.partial(
        page.pdf, path=book, prefer_css_page_size=True, print_background=True
    )
    print_pdf()
    if not (pages := read_page_numbers(book)):
        raise BookError("This browser is too old to number the contents' pages.")
    page.evaluate(NUMBER_CONTENTS_SCRIPT, pages)  # quicker than typesetting again
    print_pdf(outline=True, tagged=True)
    source.write_text(render_document(articles, pages), encoding="utf-8")
    return book


def add_to_site(book: Path, site: Path) -> None:
    """Copy the PDF to the root of `site`, and link it from the landing page."""
    shutil.copy(book, site)
    landing_page = site / f"{list_page_names()[0]}.html"
    link = (
        f'<p>The book is also <a href="../{book.name}">one PDF</a>, for printing.</p>'
    )
    html = landing_page.read_text(encoding="utf-8")
    landing_page.write_text(html.replace(PLACEHOLDER, link), encoding="utf-8")


def read_page_numbers(book: Path) -> dict[str, int]:
    """Return the 1-based page number of each named destination."""
    reader = PdfReader(book)
    return {
        name.lstrip("/"): (reader.get_destination_page_number(target) or 0) + 1
        for name, target in reader.named_destinations.items()
    }
