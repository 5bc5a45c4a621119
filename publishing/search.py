"""The search index: one entry per section, box, figure and export."""

import functools
import json
import re
from pathlib import Path
from typing import TypedDict

from bs4 import BeautifulSoup, Tag
from pylatexenc.latex2text import (
    LatexNodes2Text,
    MacroTextSpec,
    get_default_latex_context_db,
)

TARGETS = "section[id], .admonition[id], figure[id], dl.py > dt[id]"
EXCLUDED = (
    "script, style, template, div.math, pre, details.hide, .text_html, .headerlink, "
    ".viewcode-link, .toctree-wrapper, .controls, .readout, .solution"
)
TITLES = "h1, h2, h3, h4, h5, .admonition-title, .caption-number"
# Macros that pylatexenc would drop.
MACROS = {
    "lVert": "‖",
    "rVert": "‖",
    "lvert": "|",
    "rvert": "|",
    "mid": "|",
    "top": "ᵀ",
    "le": "≤",
    "ge": "≥",
    "ne": "≠",
    "max": "max ",
    "min": "min ",
    "Pr": "Pr",
}
SUBSCRIPTS = dict(zip("0123456789+-=aijkmnstx", "₀₁₂₃₄₅₆₇₈₉₊₋₌ₐᵢⱼₖₘₙₛₜₓ", strict=True))
SUPERSCRIPTS = dict(zip("0123456789+-*ABkntᵀ", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻*ᴬᴮᵏⁿᵗᵀ", strict=True))


class Entry(TypedDict):
    url: str
    page: str
    title: str
    terms: str  # the words in bold, which are being defined
    text: str


@functools.cache
def create_latex_converter() -> LatexNodes2Text:
    context = get_default_latex_context_db()
    macros = [MacroTextSpec(name, text) for name, text in MACROS.items()]
    context.add_context_category("book", macros=macros, prepend=True)
    return LatexNodes2Text(latex_context=context, strict_latex_spaces=False)


def convert_latex(latex: str) -> str:
    """Return inline LaTeX as Unicode text."""
    converter = create_latex_converter()

    def replace_script(match: re.Match[str]) -> str:
        marker, text = match[1], converter.latex_to_text(match[2]).replace(" ", "")
        characters = SUBSCRIPTS if marker == "_" else SUPERSCRIPTS
        if set(text) <= characters.keys():
            return "{" + "".join(characters[c] for c in text) + "}"
        text = f"({text})" if len(text) > 1 else text
        return "{" + ("" if marker == "_" else marker) + text + "}"

    latex = re.sub(r"([_^])(\{[^{}]*\}|\\[a-zA-Z]+|.)", replace_script, latex)
    return converter.latex_to_text(latex)


def get_plain_text(*elements: Tag) -> str:
    return " ".join(" ".join(element.get_text() for element in elements).split())


def extract_entries(body: BeautifulSoup, url: str) -> list[Entry]:
    """Move a page's text out of `body`, into an entry for its innermost target."""
    for element in body.select(EXCLUDED):
        element.extract()
    for math in body.select("span.math"):
        math.string = convert_latex(math.get_text()[2:-2])
    for block in body.select("p, li, td, th, dt, dd, div"):
        block.append(" ")
    page_title = get_plain_text(*body.select("h1")[:1])
    entries: list[Entry] = []
    for target in reversed(body.select(TARGETS)):
        if target.name == "dt":
            title = str(target["id"])
            content = list(target.find_next_siblings("dd", limit=1))
        else:
            title = get_plain_text(*[e.extract() for e in target.select(TITLES)[:1]])
            content = [target]
        bold = [strong for element in content for strong in element.select("strong")]
        entries.append(
            {
                "url": f"{url}#{target['id']}",
                "page": page_title,
                "title": title.replace(" )", ")"),
                "terms": "" if target.name == "dt" else get_plain_text(*bold),
                "text": get_plain_text(*content),
            }
        )
        for element in {target, *content}:
            element.extract()
    return entries[::-1]


def write_index(site: Path, entries: list[Entry]) -> None:
    """Write the index as a script, which unlike JSON also loads from file://."""
    data = json.dumps(entries, ensure_ascii=False, separators=(",", ":"))
    (site / "searchindex.js").write_text(f"window.searchEntries = {data}", "utf-8")
