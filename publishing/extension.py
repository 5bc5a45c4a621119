"""The book's Sphinx extension. It runs however the book is built."""

import re
from pathlib import Path
from typing import Any

import nbformat
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.errors import SphinxError

from publishing import (
    CHAPTERS,
    BookError,
    admonitions,
    code_folding,
    distribution,
    downloads,
    execution,
    exercises,
    figures,
    guides,
    html_postprocessing,
    links,
    placeholders,
    search,
    sources,
)
from qlib.notebook.captions import FIGURE_DATA

executed_notebooks: dict[str, nbformat.NotebookNode] = {}
search_entries: dict[str, list[search.Entry]] = {}


def execute_chapters(app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
    """Bring every notebook's outputs up to date, and have every page read again."""
    docnames[:] = sorted(env.found_docs)
    paths = {name: Path(env.doc2path(name)) for name in docnames}
    paths = {name: path for name, path in paths.items() if path.suffix == ".ipynb"}
    try:
        results = execution.map_in_parallel(
            execution.execute_with_cache, list(paths.values())
        )
    except BookError as error:
        raise SphinxError(str(error)) from None
    executed_notebooks.clear()
    executed_notebooks.update(zip(paths, results, strict=True))


def substitute_executed_notebook(app: Sphinx, docname: str, source: list[str]) -> None:
    """Give Sphinx the executed notebook, never the outputs stored in the file."""
    if docname in executed_notebooks:
        notebook = nbformat.from_dict(executed_notebooks[docname])
        exercises.convert_cells_to_directives(notebook, Path(app.outdir))
        figures.convert_outputs_to_directives(notebook, docname, Path(app.outdir))
        code_folding.fold_code(notebook)
        notebook.nbformat_minor = 5  # the new cells have ids
        source[0] = nbformat.writes(notebook)


def expand_markdown_page(app: Sphinx, docname: str, source: list[str]) -> None:
    """Fill in a Markdown page's generated content, and the figures of its scripts."""

    def create_directive(match: re.Match[str]) -> str:
        (cell,) = execution.execute_with_cache(CHAPTERS / match[1]).cells
        figure = cell.outputs[0].data[FIGURE_DATA]
        return figures.create_directive(figure, docname, Path(app.outdir))

    if docname not in executed_notebooks:
        text = placeholders.expand_for_site(sources.restore_markdown(source[0]))
        source[0] = sources.SCRIPT_FIGURE.sub(create_directive, text)


def postprocess_page(
    app: Sphinx, page: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """Post-process the body of a page of the book, and index it for search."""
    if doctree is not None:
        body = html_postprocessing.postprocess_html(context["body"])
        context["body"] = str(body)
        search_entries[page] = search.extract_entries(body, f"{page}.html")


def write_search_index(app: Sphinx, error: Exception | None) -> None:
    """Replace Sphinx's index, whose entries are whole pages."""
    if not error and app.builder.name == "html":
        pages = app.env.collect_relations()  # in reading order
        entries = [e for page in pages for e in search_entries[page]]
        search.write_index(Path(app.outdir), entries)


def write_downloads(app: Sphinx, error: Exception | None) -> None:
    """Offer the notebooks, singly and zipped, with the outputs that the site shows."""
    if error or app.builder.name != "html":
        return
    site, files = Path(app.outdir), {}
    for docname in sorted(app.env.found_docs):
        path = Path(app.env.doc2path(docname))
        if docname in executed_notebooks:
            notebook = distribution.prepare_for_distribution(
                executed_notebooks[docname], path
            )
            files[path.name] = nbformat.writes(notebook).encode()
            (site / "_sources" / f"{docname}.ipynb").write_bytes(files[path.name])
        else:
            files[path.name] = distribution.prepare_markdown_page(path).encode()
    for image in app.env.images:
        name = Path(image).relative_to("chapters").as_posix()
        files[name] = Path(app.srcdir, image).read_bytes()
    downloads.write_downloads(site, files)


def add_static_files(app: Sphinx, config: Any) -> None:
    static = Path(__file__).parent / "static"
    config.html_static_path.append(str(static))
    config.templates_path.append(str(static.with_name("templates")))
    config.html_favicon = str(static / "favicon.svg")


def setup(app: Sphinx) -> dict[str, Any]:
    app.add_directive("qlib-exercise", exercises.ExerciseDirective)
    app.setup_extension("publishing.autodoc")
    app.add_directive("qlib-figure", figures.FigureDirective)
    app.add_directive_to_domain(
        "prf", "proof", admonitions.ProofDirective, override=True
    )
    app.add_transform(admonitions.FoldSolutionCells)
    app.add_post_transform(links.ResolveChapterLinks)
    app.add_post_transform(links.ResolveSiteLinks)
    app.add_css_file("book.css", priority=900)
    app.add_js_file("explorer.js", loading_method="defer")
    app.add_js_file("figures.js", loading_method="defer")
    app.add_js_file("page.js", loading_method="defer")
    app.connect("config-inited", add_static_files)
    app.connect("env-before-read-docs", execute_chapters)
    app.connect("source-read", substitute_executed_notebook)
    app.connect("source-read", expand_markdown_page)
    app.connect(
        "html-page-context", html_postprocessing.remove_unused_assets, priority=900
    )
    app.connect("html-page-context", exercises.add_page_assets)
    app.connect("html-page-context", postprocess_page)
    app.connect("html-collect-pages", guides.collect_pages)
    app.connect("build-finished", write_search_index)
    app.connect("build-finished", write_downloads)
    return {"parallel_read_safe": False}
