"""What a reader waits for: the build, a page, a Run in it, and a live explorer.

Explorers use the kernels that are on disk, so build the book first.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit
from urllib.request import url2pathname

import nbformat

from benchmarks import make_row, page_runs
from publishing import CHAPTERS, ROOT, browser, execution

# Runs first in the kernel, and moves each control of each explorer to both its ends.
TIMING_CELL = """
import json, time, qlib.notebook.explorers
durations, make_widget = [], qlib.notebook.explorers._create_widget
def timed_widget(*arguments):
    widget = make_widget(*arguments)
    for control in widget.children[:-1]:
        for end in {0, len(control.options) - 1} - {control.index}:
            start = time.perf_counter()
            control.index = end
            durations.append(time.perf_counter() - start)
    return widget
qlib.notebook.explorers._create_widget = timed_widget
"""


def time_explorer_moves(path: Path) -> list[float]:
    notebook, code = execution.read_notebook(path), nbformat.v4.new_code_cell
    notebook.cells = [code(TIMING_CELL), *notebook.cells, code("print(durations)")]
    execution.execute_notebook(notebook, path.name, figure_mode="live")
    return json.loads(notebook.cells[-1].outputs[0].text)


def time_build(copy: Path) -> float:
    start = time.perf_counter()
    env = os.environ | {"PYTHONPATH": str(copy)}
    command = [sys.executable, "-m", "publishing"]
    subprocess.run(command, cwd=copy, env=env, check=True, stdout=sys.stderr)
    return time.perf_counter() - start


def measure_page_bytes(page: Path) -> int:
    """The bytes of all that a browser asks for, to show a page."""
    urls: set[str] = set()
    with browser.launch_chromium() as chromium:
        tab = chromium.new_page()
        tab.on("request", lambda request: urls.add(request.url))
        tab.goto(page.as_uri(), wait_until="networkidle")
    paths = [
        Path(url2pathname(urlsplit(url).path)) for url in urls if url[:5] == "file:"
    ]
    return sum(path.stat().st_size for path in paths)


def measure(tiny: bool) -> list[dict]:
    chapters = sorted(CHAPTERS.glob("0*.ipynb"))[: 1 if tiny else None]
    durations = [each for path in chapters for each in time_explorer_moves(path)]
    rows = [
        make_row(
            "live explorer, median",
            median(durations),
            0.3,
            "s",
            "≤ 1",
            f"{len(durations)} moves",
        ),
        make_row("live explorer, slowest", max(durations), 0.3, "s", "≤ 1"),
    ]
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory) / "book"
        ignored = [".*", "__pycache__"] + ([] if tiny else ["_build"])
        shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns(*ignored))
        rows.append(make_row("the book from clean", time_build(copy), 300, "s", "≤ 1"))
        edited = copy / "chapters" / chapters[0].name
        notebook = nbformat.read(edited, 4)
        execution.get_code_cells(notebook)[0].source += "\n# edited"
        nbformat.write(notebook, edited)
        rows.append(
            make_row("after an edit to chapter 1", time_build(copy), 60, "s", "≤ 1")
        )
        pages = [
            copy / "_build/html/chapters" / f"{path.stem}.html" for path in chapters
        ]
        rows.append(
            make_row(
                "heaviest chapter",
                max(map(measure_page_bytes, pages)) / 1e6,
                5,
                "MB",
                "≤ 1",
            )
        )
        rows += page_runs.measure_runs(pages[0])
    return rows
