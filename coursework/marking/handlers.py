"""The routes that replace the formgrader's page for one submission, and its saving."""

import contextlib
import hashlib
import mimetypes
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import nbformat
from jupyter_server.base.handlers import APIHandler, JupyterHandler
from nbgrader.api import MissingEntry, SubmittedAssignment, SubmittedNotebook
from sqlalchemy import select
from sqlalchemy.exc import OperationalError
from sqlalchemy.orm import joinedload, undefer
from tornado import web

from coursework import CourseworkError
from coursework.course import Course
from coursework.grading.gradebook import Gradebook
from coursework.marking.page import IMAGE_SUFFIXES, render_submission_page
from coursework.marking.scores import parse_score
from coursework.rendering import render_markdown

PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; frame-ancestors 'none'"
)


def list_siblings(
    gradebook: Gradebook, submission: SubmittedNotebook
) -> list[SubmittedNotebook]:
    """Return all submissions of the same set, by id, loaded in a single query."""
    query = (
        select(SubmittedNotebook)
        .filter_by(notebook_id=submission.notebook_id)
        .order_by(SubmittedNotebook.id)
        .options(
            undefer(SubmittedNotebook.needs_manual_grade),
            joinedload(SubmittedNotebook.assignment).joinedload(
                SubmittedAssignment.student
            ),
        )
    )
    return list(gradebook.db.scalars(query))


class CourseHandler(JupyterHandler):
    """A request about the course in the server's settings."""

    @property
    def course(self) -> Course:
        return self.settings["course"]

    @contextlib.contextmanager
    def open_gradebook(self) -> Iterator[Gradebook]:
        """Yield a new connection, so that changes made by `grade` are visible."""
        try:
            with Gradebook(self.course) as gradebook:
                yield gradebook
        except MissingEntry as error:
            raise web.HTTPError(404, "The gradebook has no such entry.") from error
        except OperationalError as error:
            raise web.HTTPError(503, f"gradebook.db: {error.orig}.") from error
        except CourseworkError as error:  # HTTPError would double a "%" that was typed.
            self.set_status(400)
            raise web.Finish({"message": str(error)}) from error

    def get_notebook_path(self, submission: SubmittedNotebook) -> Path:
        """Return the path of the notebook that `grade` prepared for the marker."""
        return self.course.get_path(
            "autograded", submission.notebook.name, submission.student.id
        )

    def hash_notebook(self, submission: SubmittedNotebook) -> str:
        """Return a hash that changes when `grade` replaces the notebook."""
        data = self.get_notebook_path(submission).read_bytes()
        return hashlib.sha256(data).hexdigest()[:16]

    def list_attachments(self, submission: SubmittedNotebook) -> list[Path]:
        """Return the files that were uploaded beside the notebook."""
        return self.course.list_attachments(
            submission.notebook.name, submission.student.id
        )


class SubmissionHandler(CourseHandler):
    """The page on which a marker scores one submission."""

    @property
    def content_security_policy(self) -> str:
        return PAGE_POLICY

    def needs_score(self, submission: SubmittedNotebook) -> bool:
        """A blank proof scores 0 automatically, but it may be in an attachment."""
        if submission.needs_manual_grade:
            return True
        return bool(self.list_attachments(submission)) and any(
            grade.cell_type == "markdown" and grade.manual_score is None
            for grade in submission.grades
        )

    @web.authenticated
    def get(self, submission_id: str) -> None:
        with self.open_gradebook() as gradebook:
            submission = gradebook.find_submission_notebook_by_id(submission_id)
            siblings = [
                sibling
                for sibling in list_siblings(gradebook, submission)
                if self.get_notebook_path(sibling).exists()
            ]
            if submission not in siblings:
                raise web.HTTPError(404, "The notebook is missing. Run `grade`.")
            page = render_submission_page(
                nbformat.read(self.get_notebook_path(submission), as_version=4),
                submission,
                siblings=siblings,
                unscored=set(filter(self.needs_score, siblings)),
                attachments=self.list_attachments(submission),
                root_url=f"{self.base_url}formgrader",
                xsrf_token=self.xsrf_token.decode(),
                notebook_hash=self.hash_notebook(submission),
            )
        self.set_header("Cache-Control", "no-store")
        self.finish(page)


class AttachmentHandler(CourseHandler):
    """A file uploaded beside a notebook. Only images and PDFs open in the browser."""

    @web.authenticated
    def get(self, submission_id: str, name: str) -> None:
        with self.open_gradebook() as gradebook:
            submission = gradebook.find_submission_notebook_by_id(submission_id)
            paths = {path.name: path for path in self.list_attachments(submission)}
        if name not in paths:
            raise web.HTTPError(404, "The submission has no such attachment.")
        if paths[name].suffix.lower() in (*IMAGE_SUFFIXES, ".pdf"):
            self.set_header("Content-Type", str(mimetypes.guess_file_type(name)[0]))
        else:
            self.set_header("Content-Type", "application/octet-stream")
            self.set_header("Content-Disposition", "attachment")
        self.finish(paths[name].read_bytes())


class SaveHandler(CourseHandler, APIHandler):
    """A change to the gradebook, given as JSON."""

    def read_changes(self, submission: SubmittedNotebook) -> dict[str, Any]:
        """Return the request's body, unless its page shows an outdated notebook."""
        changes = self.get_json_body() or {}
        if changes.get("notebook_hash") != self.hash_notebook(submission):
            raise web.HTTPError(
                409, "This submission has been graded again. Reload the page."
            )
        return changes


class GradeHandler(SaveHandler):
    """Stores a manual score and extra credit exactly as typed, or rejects both."""

    @web.authenticated
    def put(self, grade_id: str) -> None:
        with self.open_gradebook() as gradebook:
            grade = gradebook.find_grade_by_id(grade_id)
            changes = self.read_changes(grade.notebook)
            scores = {
                column: parse_score(str(changes[column]), grade.max_score)
                for column in ("manual_score", "extra_credit")
                if column in changes
            }
            for column, score in scores.items():
                setattr(grade, column, score)
            is_unscored = grade.manual_score is None and grade.auto_score is None
            grade.needs_manual_grade = is_unscored
            gradebook.db.commit()
        self.finish({"stored": scores, "needs_manual_grade": is_unscored})


class CommentHandler(SaveHandler):
    """Stores a comment, and returns it as the feedback will show it."""

    @web.authenticated
    def put(self, comment_id: str) -> None:
        with self.open_gradebook() as gradebook:
            comment = gradebook.find_comment_by_id(comment_id)
            text = str(self.read_changes(comment.notebook)["manual_comment"])
            comment.manual_comment = text
            gradebook.db.commit()
        preview = render_markdown(text, keep_line_breaks=True) if text else ""
        self.finish({"stored": {"manual_comment": text}, "preview": preview})


class FlagHandler(SaveHandler):
    """Stores whether a submission is flagged in the formgrader's list."""

    @web.authenticated
    def put(self, submission_id: str) -> None:
        with self.open_gradebook() as gradebook:
            submission = gradebook.find_submission_notebook_by_id(submission_id)
            submission.flagged = flagged = bool(
                self.read_changes(submission)["flagged"]
            )
            gradebook.db.commit()
        self.finish({"stored": {"flagged": flagged}})


class DisabledActionHandler(APIHandler):
    """nbgrader's own actions run students' code unconfined, or overwrite our files."""

    @web.authenticated
    def post(self) -> None:
        advice = "This action is disabled. Use `python book.py assign` and `grade`."
        self.finish({"success": False, "log": advice, "error": advice})


ROUTES: list[tuple[Any, ...]] = [
    (r"/formgrader/submissions/(\w+)/?", SubmissionHandler),
    (r"/formgrader/marking/attachments/(\w+)/([^/]+)", AttachmentHandler),
    (r"/formgrader/marking/grades/(\w+)", GradeHandler),
    (r"/formgrader/marking/comments/(\w+)", CommentHandler),
    (r"/formgrader/marking/flags/(\w+)", FlagHandler),
    (
        r"/formgrader/marking/static/(.*)",
        web.StaticFileHandler,
        {"path": str(Path(__file__).with_name("static"))},
    ),
    (
        r"/formgrader/api/.+/(?:assign|autograde|generate_feedback)",
        DisabledActionHandler,
    ),
]
