"""The chapters in JupyterLab, started as `python book.py lab` starts it."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from bs4 import BeautifulSoup
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook
from playwright.sync_api import expect

from publishing import CHAPTERS, ROOT, distribution, execution, list_notebook_paths

TIMEOUT_MS = 180_000
# Reloading the application for each document would take longer than rendering it.
REPLACE_DOCUMENT_SCRIPT = """async path => {
    await jupyterapp.restored;
    for (const widget of [...jupyterapp.shell.widgets("main")]) widget.dispose();
    await jupyterapp.serviceManager.sessions.shutdownAll();
    await jupyterapp.commands.execute("docmanager:open", { path });
}"""
EXPLORER = """import qlib
@qlib.explorer("A line.", alt="A line.", slope=qlib.Slider("slope", [1, 2]))
def draw(slope):
    qlib.plot.axes(ylim=(0, 2)).plot([0, slope])"""


@pytest.fixture(scope="module")
def notebook_directory(site, tmp_path_factory):
    """The Markdown pages' sources, and the notebooks as `refresh` writes them."""
    directory = shutil.copytree(CHAPTERS, tmp_path_factory.mktemp("lab") / "chapters")
    for path in (site / "_sources" / "chapters").glob("*.ipynb"):
        shutil.copy(path, directory)
    return directory


@pytest.fixture(scope="module")
def open_document(chromium, notebook_directory):
    home = notebook_directory.parent
    settings = home / "lab" / "user-settings" / "@jupyterlab" / "notebook-extension"
    settings.mkdir(parents=True)  # render the cells that are off the screen too
    (settings / "tracker.jupyterlab-settings").write_text('{"windowingMode": "none"}')
    directories = {
        f"JUPYTER_{kind}_DIR": str(home) for kind in ("CONFIG", "DATA", "RUNTIME")
    }
    token = secrets.token_hex()
    options = ["--no-browser", "--port=0", f"--notebook-dir={notebook_directory}"]
    options.append("--expose-app-in-browser")
    server = subprocess.Popen(
        [sys.executable, "-m", "publishing", "lab", *options],
        cwd=ROOT,
        env=os.environ
        | directories
        | {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)},
    )
    try:
        while not list(home.glob("jpserver-*-open.html")):
            assert server.poll() is None, "JupyterLab did not start"
            time.sleep(0.2)
        base = json.loads(next(home.glob("jpserver-*.json")).read_text())["url"]
        page = chromium.new_page()
        page.set_default_timeout(TIMEOUT_MS)
        page.route(lambda url: not url.startswith(base), lambda route: route.abort())
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{base}doc/tree/intro.md?token={token}")
        page.locator(".myst h1").first.wait_for()

        def open_in_page(name):
            page.evaluate(REPLACE_DOCUMENT_SCRIPT, name)
            page.locator(".myst h1").first.wait_for()
            return page

        yield open_in_page
    finally:
        server.terminate()
        server.wait()


@pytest.mark.parametrize("name", [path.name for path in list_notebook_paths()])
def test_notebook_renders_with_the_sites_numbers(
    open_document, notebook_directory, site, name
):
    page = open_document(name)
    cells = nbformat.read(notebook_directory / name, as_version=4).cells
    rendered = page.locator(".jp-MarkdownCell .myst")
    count = sum(cell.cell_type == "markdown" for cell in cells)
    expect(rendered).to_have_count(count, timeout=TIMEOUT_MS)

    html = (site / "chapters" / name).with_suffix(".html").read_bytes()
    article = BeautifulSoup(html, "html.parser").select_one("article")
    equation_numbers = [number.contents[0] for number in article.select(".eqno")]
    expect(rendered.locator("div:has(> .katex-display) + div")).to_have_text(
        equation_numbers, timeout=TIMEOUT_MS
    )
    text = "\n".join(rendered.all_text_contents())
    for number in article.select(".admonition-title > .caption-number"):
        assert re.search(r"\s".join(number.get_text().split()), text), number
    for raw in ":::", "{prf:", "Unknown Directive", "Unknown Role", "numbering:", "$$":
        assert raw not in text
    red = ".myst :is(.katex-error, .text-red-500, [style*='#cc0000'])"
    assert not page.locator(red).all_text_contents()


def test_link_to_another_chapter_scrolls_to_its_target(open_document):
    page = open_document("notation.md")
    link = page.locator(".myst a[href*='/01-update-rule'][href*='#cell-id=ch1-def']")
    label = link.first.get_attribute("href").rpartition("#cell-id=")[2]
    link.first.click()
    expect(page.locator(f".myst [id='{label}']")).to_be_in_viewport(timeout=TIMEOUT_MS)


def test_reference_has_generated_content(open_document):
    page = open_document("reference.md")
    expect(page.locator(".myst h3", has_text="qlib.train").first).to_be_visible()


def test_run_all_starts_explorer_and_keeps_solution_collapsed(
    open_document, notebook_directory
):
    solution = {"tags": ["solution"]}
    cells = [
        new_markdown_cell("# Example"),
        new_code_cell(EXPLORER),
        new_code_cell("# Solution\nprint('answer', 6 * 7)", metadata=solution),
        new_code_cell("# Solution\n1 / 0", metadata=solution),
    ]
    path = notebook_directory / "example.ipynb"
    notebook = new_notebook(cells=cells, metadata=execution.METADATA)
    nbformat.write(distribution.prepare_for_distribution(notebook, path), path)
    page = open_document(path.name)
    page.get_by_text("Python 3 (ipykernel) | Idle").wait_for()
    page.locator(".lm-MenuBar-itemLabel").get_by_text("Run", exact=True).click()
    page.locator(".lm-Menu-item[data-command='runmenu:run-all']").click()

    error = page.locator(".jp-OutputArea-output", has_text="ZeroDivisionError")
    expect(error).to_be_visible(timeout=TIMEOUT_MS)
    answer = page.locator(".jp-OutputArea-output", has_text="answer 42")
    expect(answer).to_have_count(1)
    expect(answer).to_be_hidden()
    page.locator(".qlib-collapse summary").first.click()
    expect(answer).to_be_visible()

    image = page.locator(".widget-vbox img")
    initial_source = image.get_attribute("src")
    page.locator(".noUi-handle").press("End")
    expect(image).not_to_have_attribute("src", initial_source, timeout=TIMEOUT_MS)
