"""The commands of `book.py`, run inside the book's virtual environment."""

import argparse
import contextlib
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

lazy from jupyterlab import labapp

from publishing import BUILD, CHAPTERS, ROOT, SITE, BookError, list_notebook_paths
lazy from publishing import (
    browser,
    browser_runtime,
    distribution,
    execution,
    pdf,
    serving,
    sources,
)

EPILOG = """other commands (each has its own --help):
  assign COURSE              create an nbgrader course directory
  grade COURSE SUBMISSIONS   grade a directory or zip of submissions
  mark COURSE                open a course for manual grading
  merge COURSE COPY          bring in the manual scores of a marker's copy
  bench                      time qlib beside its peers
"""
FAST_MARKER_EXPRESSION = "not slow and not browser and not network"
# A notebook's cells share a kernel, so each file stays on one worker.
XDIST_OPTIONS = [
    "--numprocesses=auto",
    "--maxprocesses=4",
    "--dist=loadfile",
    "--no-loadscope-reorder",  # conftest.py orders the files
]


def run_module(*arguments: str, stdin: bytes | None = None) -> bool:
    """Run `python -m` with `arguments` in `ROOT`. Return whether it exited with 0."""
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=ROOT, input=stdin).returncode == 0


def resolve_notebook_paths(paths: list[Path]) -> list[Path]:
    """Validate and return `paths`. If it is empty, return all the book's notebooks."""
    for path in paths:
        if path.suffix != ".ipynb" or not path.is_file():
            raise BookError(f"{path} is not a notebook.")
    return paths or list_notebook_paths()


def build_site() -> None:
    """execute the notebooks and build the website (the default)"""
    print("Executing the notebooks that have changed ...", flush=True)
    scripts = sources.find_figure_scripts(CHAPTERS.glob("*.md"))
    execution.map_in_parallel(execution.update_cache, list_notebook_paths() + scripts)
    print("Building the site ...", flush=True)
    for directory in SITE, BUILD / ".doctrees":
        shutil.rmtree(directory, ignore_errors=True)
    jupyter_book = "from jupyter_book.cli.main import main; main()"
    command = [sys.executable, "-c", jupyter_book, "build", ".", "-qW", "--keep-going"]
    process = subprocess.run(
        command, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
    )
    if process.returncode:
        stderr = process.stderr.decode(errors="replace")
        warnings, _, traceback = stderr.rpartition("Traceback")
        raise BookError(f"{warnings or traceback}The site did not build cleanly.")
    print(f"Open {(SITE / 'index.html').as_uri()}")
    if browser_runtime.has_node():
        print("To run the Python exercises too, use `python book.py serve`.")
    else:
        print(browser_runtime.MISSING_NODE_MESSAGE)


def serve_site(port: int) -> None:
    """serve the website on this machine only, building it if there is none"""
    with serving.create_server(SITE, port) as server:
        if not (SITE / "index.html").exists():
            build_site()
        address = f"http://{serving.HOST}:{server.server_port}/"
        print(f"Serving the book at {address} (Ctrl-C stops it)", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


def run_checks(fast: bool, options: list[str]) -> None:
    """run ruff, mypy and every test; further arguments go to pytest"""
    selection = ["-m", FAST_MARKER_EXPRESSION] if fast else []
    checks = {
        "ruff check": ["ruff", "check"],
        "ruff format": ["ruff", "format", "--check"],
        "mypy": ["mypy"],
        "pytest": ["pytest", *XDIST_OPTIONS, *selection, *options],
    }
    # mypy uses one core, so pytest starts beside it.
    with ThreadPoolExecutor(2) as pool:
        results = {name: pool.submit(run_module, *x) for name, x in checks.items()}
    if failed := [name for name, result in results.items() if not result.result()]:
        raise BookError(f"Failed: {', '.join(failed)}")


def start_jupyterlab(options: list[str]) -> None:
    """open the chapters in JupyterLab; further arguments go to it"""
    settings = [
        f"--LabApp.app_settings_dir={Path(__file__).parent / 'lab'}",
        "--ServerApp.contents_manager_class="
        "publishing.contents_manager.BookContentsManager",
        f"--LabApp.default_url=/lab/tree/{list_notebook_paths()[0].name}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # as in a container
        settings.append("--allow-root")
    os.chdir(CHAPTERS)
    labapp.main(argv=[*settings, *options])


def build_pdf() -> None:
    """print the book to _build/pdf/book.pdf, with Chromium"""
    browser.find_chromium()  # fail before the build, which takes minutes
    build_site()
    with browser.launch_chromium() as chromium:
        path = pdf.render_pdf(pdf.create_print_page(chromium), BUILD / "pdf")
    pdf.add_to_site(path, SITE)
    print(f"Wrote {path}")


def refresh_notebooks(paths: list[Path]) -> None:
    """execute notebooks and store their outputs"""
    paths = resolve_notebook_paths(paths)
    execution.map_in_parallel(execution.update_cache, paths)
    for path in paths:  # one at a time, since each reads the others
        distribution.refresh_notebook(path)


def check_seeds(paths: list[Path], seeds: list[int]) -> None:
    """run the chapters' assertions with other values of SEED"""
    jobs = [
        functools.partial(execution.execute_with_seed, path, seed)
        for path in resolve_notebook_paths(paths)
        for seed in seeds
    ]
    execution.run_in_parallel(jobs)


def pin_requirements(options: list[str]) -> None:
    """resolve pyproject.toml into requirements.txt; further arguments go to uv"""
    command = "uv pip compile - --quiet --universal --python-version 3.15 --no-annotate"
    command += " --group book --group test --output-file requirements.txt"
    header = "--custom-compile-command=python book.py pin"
    if not run_module(*command.split(), header, *options, stdin=b"-e ."):
        raise BookError("The dependencies could not be resolved.")


def create_parser() -> argparse.ArgumentParser:
    """Return the parser. Its `command` is a function of the other parsed arguments.

    A command with an `options` default receives the unrecognized arguments in it.
    """
    parser = argparse.ArgumentParser(
        prog="python book.py",
        epilog=EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.set_defaults(command=build_site)
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")

    def add_command(
        name: str, command: Callable[..., None], **defaults: object
    ) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            name, help=command.__doc__, description=command.__doc__, allow_abbrev=False
        )
        subparser.set_defaults(command=command, **defaults)
        return subparser

    add_command("build", build_site)
    add_command("test", run_checks, options=[]).add_argument(
        "--fast",
        action="store_true",
        help="skip nbval and the tests marked slow, browser or network",
    )
    add_command("lab", start_jupyterlab, options=[])
    add_command("serve", serve_site).add_argument(
        "--port", type=int, default=8000, help="8000 by default; 0 picks a free one"
    )
    add_command("pdf", build_pdf)
    refresh = add_command("refresh", refresh_notebooks)
    seeds = add_command("seeds", check_seeds)
    for subparser in refresh, seeds:
        subparser.add_argument("paths", nargs="*", type=Path, metavar="NOTEBOOK")
    seeds.add_argument("--seeds", nargs="+", type=int, default=range(1, 11))
    add_command("pin", pin_requirements, options=[])
    return parser


def main() -> None:
    parser = create_parser()
    namespace, options = parser.parse_known_args()
    arguments = vars(namespace)
    command = arguments.pop("command")
    if "options" in arguments:
        arguments["options"] = options
    elif options:
        parser.error(f"unrecognized arguments: {' '.join(options)}")
    try:
        command(**arguments)
    except BookError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("Interrupted.")


if __name__ == "__main__":
    main()
