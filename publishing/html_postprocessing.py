"""Post-process the HTML that Sphinx writes for each page."""

import re
from html import escape
from typing import Any

from bs4 import BeautifulSoup, NavigableString
from sphinx.application import Sphinx

# Jupyter Book always adds these. Thebe's script throws errors when it is not in use.
UNUSED_ASSET_KEYWORDS = ("thebe", "toggle", "design", "sphinx_highlight")
# The dark theme inverts figures, so what the text calls black is white there.
BLACK_PATTERN = re.compile(
    r"\b(?:(?<=\bi[ns] )black|black(?= (?:line|curve|dot|star|dash)))\b"
)
# What must stay on the line of an inline formula: "(" before it, "," or "th" after it.
MATH_PREFIX_PATTERN = re.compile(r"[(\[“‘]+\Z")
MATH_SUFFIX_PATTERN = re.compile(r"\A(?:\w{1,2}\b)?[^\w\s]*")


def remove_unused_assets(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: Any
) -> None:
    for files in context["script_files"], context["css_files"]:
        files[:] = [
            file
            for file in files
            if not any(
                keyword in f"{file.filename} {file.attributes.get('body')}".lower()
                for keyword in UNUSED_ASSET_KEYWORDS
            )
        ]


def postprocess_html(body: str) -> BeautifulSoup:
    """Parse the body of a page, and return its tree with every adjustment made."""
    soup = BeautifulSoup(body, "html.parser")
    convert_dropdowns(soup)
    format_check_lines(soup)
    wrap_colour_words(soup)
    wrap_math_with_punctuation(soup)
    for link in soup.select("a.headerlink"):  # one for each heading and equation
        link["tabindex"] = "-1"
    return soup


def convert_dropdowns(soup: BeautifulSoup) -> None:
    """Fold boxes with <details>, which needs no script and opens for find-in-page."""
    for box in soup.select(".admonition.dropdown"):
        box.name = "details"
        box["class"] = " ".join(c for c in box["class"] if c != "dropdown")
        box.select(".admonition-title")[0].name = "summary"
    for content in soup.select(".admonition > section"):  # all have the same id
        content.unwrap()
    for toggle in soup.select("summary[aria-label]"):  # voice control needs its text
        del toggle["aria-label"]


def format_check_lines(soup: BeautifulSoup) -> None:
    """Turn each run of printed `✓ claim: evidence` lines into a list."""
    for output in soup.select(".output.stream"):
        parts = re.split(r"(?m)((?:^✓ .*\n?)+)", output.get_text())
        if len(parts) == 1:
            continue
        html = ""
        for part in filter(str.strip, parts):
            if not part.startswith("✓ "):
                html += f'<div class="highlight"><pre>{escape(part)}</pre></div>'
                continue
            items = ""
            for line in part.strip().split("\n"):
                claim, colon, evidence = escape(line[2:]).partition(": ")
                items += f"<li><span>✓</span> <b>{claim}</b>{colon}{evidence}</li>"
            html += f'<ul class="checks" aria-label="Checks that passed">{items}</ul>'
        output.clear()
        output.append(BeautifulSoup(html, "html.parser"))


def wrap_colour_words(soup: BeautifulSoup) -> None:
    """Wrap "black" in a span, which `book.css` shows as "white" in the dark theme."""
    for text in soup.find_all(string=BLACK_PATTERN):
        if text.parent and text.parent.name in ("p", "li", "td", "span"):
            if text.find_parent(["pre", "code"]) or text.find_parent(class_="math"):
                continue
            span = '<span class="foreground-colour"><span>black</span></span>'
            html = BLACK_PATTERN.sub(span, escape(text))
            text.replace_with(BeautifulSoup(html, "html.parser"))


def wrap_math_with_punctuation(soup: BeautifulSoup) -> None:
    """Put each inline formula and its adjacent punctuation in one unbreakable span.

    A formula is an inline box, and a browser may break the line on either side of one.
    """
    for math in soup.select("span.math"):
        prefix = extract_match(math.previous_sibling, MATH_PREFIX_PATTERN)
        suffix = extract_match(math.next_sibling, MATH_SUFFIX_PATTERN)
        if prefix or suffix:
            math.wrap(soup.new_tag("span", attrs={"class": "no-wrap"}))
            math.insert_before(prefix)
            math.insert_after(suffix)


def extract_match(node: object, pattern: re.Pattern[str]) -> str:
    """Remove and return the first match of `pattern`, if `node` is a text node."""
    if isinstance(node, NavigableString) and (match := pattern.search(node)):
        node.replace_with(node[: match.start()] + node[match.end() :])
        return match[0]
    return ""
