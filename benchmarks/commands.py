"""Time and peak memory of the course's commands, at ten times the sets or students.

The memory is that of the command's own process, without its workers and sandboxes.
For `mark`, whose server is another process, it is only that of the client.
"""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.grading import create_submissions
from benchmarks.scaling import Case, measure_case
from coursework.__main__ import main
from coursework.authoring.assign import MASTERS_DIRECTORY, assign
from coursework.course import Course
from coursework.grading.gradebook import GRADES, Gradebook

TOKEN = secrets.token_hex()


def create_masters(root: Path, set_count: int) -> Path:
    """Return a new directory whose `masters` holds copies of the first problem set."""
    masters = Path(tempfile.mkdtemp(dir=root), "masters")
    masters.mkdir()
    shutil.copy(MASTERS_DIRECTORY / "mistakes.toml", masters)
    for index in range(set_count):
        shutil.copy(MASTERS_DIRECTORY / "ps1.md", masters / f"ps{index + 1}.md")
    return masters.parent


def assign_course(directory: Path) -> None:
    assign(directory / "course", 0, directory / "masters")


def create_class(root: Path, student_count: int) -> Path:
    """Return a new directory with a `course` of one set, and its `submissions`."""
    assign_course(directory := create_masters(root, 1))
    course = Course(directory / "course")
    create_submissions(course, directory / "submissions", student_count)
    return directory


def grade_course(directory: Path) -> None:
    # The submissions are the book's own solutions, so they need no sandbox.
    paths = directory / "course", directory / "submissions"
    main(["grade", *map(str, paths), "--unconfined"])


@cache
def get_graded_class(root: Path, student_count: int) -> Path:
    grade_course(directory := create_class(root, student_count))
    return directory


def create_marked_copy(root: Path, student_count: int) -> list[str]:
    """Return the paths of a course, and of a copy with a manual score in every cell."""
    directory = Path(tempfile.mkdtemp(dir=root))
    for name in "course", "copy":
        shutil.copytree(
            get_graded_class(root, student_count) / "course", directory / name
        )
    with Gradebook(Course(directory / "copy")) as gradebook:
        for rows in gradebook.get_grades().values():
            for row in rows.values():
                gradebook.update_row(
                    GRADES, row.id, manual_score=0, needs_manual_grade=False
                )
        gradebook.db.commit()
    return [str(directory / "course"), str(directory / "copy")]


@contextlib.contextmanager
def serve_course(course: Path) -> Iterator[str]:
    """Run `mark` on loopback, and yield the formgrader's URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["--no-browser", f"--port={port}", "--port-retries=0", "--ip=127.0.0.1"]
    env = os.environ | {
        "JUPYTER_TOKEN": TOKEN,
        "JUPYTER_RUNTIME_DIR": str(course.parent),
    }
    command = [sys.executable, "-m", "coursework", "mark", str(course), *options]
    server = subprocess.Popen(command, env=env, stderr=subprocess.PIPE)
    try:
        assert server.stderr is not None
        if not any(b"is running at" in line for line in server.stderr):
            raise RuntimeError(f"mark did not start for {course}")
        threading.Thread(target=server.stderr.read, daemon=True).start()
        yield f"http://127.0.0.1:{port}/formgrader"
    finally:
        server.kill()
        server.wait()


@cache
def get_marking_urls(
    servers: contextlib.ExitStack, root: Path, student_count: int
) -> tuple[str, ...]:
    """Serve a class, and return the URLs of its list and of each submission."""
    course = get_graded_class(root, student_count) / "course"
    url = servers.enter_context(serve_course(course))
    with Gradebook(Course(course)) as gradebook:
        submissions = gradebook.notebook_submissions("ps1", "ps1")
        pages = [f"{url}/submissions/{submission.id}" for submission in submissions]
    return f"{url}/api/submitted_notebooks/ps1/ps1", *pages


def fetch_pages(urls: tuple[str, ...]) -> None:
    opener = build_opener(ProxyHandler({}))
    for url in urls:
        with opener.open(f"{url}?token={TOKEN}") as response:
            response.read()


def measure(tiny: bool) -> list[dict]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory,
        contextlib.ExitStack() as servers,
    ):
        cases = [
            Case(name, size, unit, partial(prepare, Path(directory)), function)
            for name, size, unit, prepare, function in (
                ("assign", 1, "sets", create_masters, assign_course),
                ("grade", 3, "students", create_class, grade_course),
                ("grade, unchanged", 3, "students", get_graded_class, grade_course),
                (
                    "mark, every page",
                    3,
                    "students",
                    partial(get_marking_urls, servers),
                    fetch_pages,
                ),
                (
                    "merge",
                    3,
                    "students",
                    create_marked_copy,
                    lambda x: main(["merge", *x]),
                ),
            )
        ]
        return [measure_case(case, tiny) for case in cases]
