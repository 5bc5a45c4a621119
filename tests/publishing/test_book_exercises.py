"""Every exercise of the built book, in a browser with one runtime for each page."""

import base64
import pickle

import pytest
from exercise_driver import (
    assert_message,
    assert_status,
    check_choice,
    check_number,
    open_page,
    run_source,
    serve_under_subpath,
)

from publishing import execution, exercises, list_notebook_paths
from qlib.notebook.exercises.jupyter import EXERCISE_DATA


def load_exercises(path):
    """Return a notebook's exercises, from the build's cache of outputs."""
    cells = execution.execute_with_cache(path).cells
    outputs = filter(None, map(exercises.get_exercise_output, cells))
    return [
        pickle.loads(base64.b64decode(output.data[EXERCISE_DATA]["pickle"]))
        for output in outputs
    ]


def submit_choices(element, exercise):
    for index, (choice, reason) in enumerate(exercise.choices.items()):
        status = check_choice(element, index)
        assert_status(status, "correct" if choice == exercise.answer else "incorrect")
        assert_message(status, reason)


def submit_numbers(element, exercise):
    for message, value in exercise.mistake_values.items():
        assert_message(check_number(element, f"{value:.{exercise.decimals}f}"), message)
    status = check_number(element, f"{exercise.answer:.{exercise.decimals}f}")
    assert_status(status, "correct")


def submit_code(element, exercise):
    starter_status = run_source(element).get_attribute("data-status")
    assert starter_status == exercise.check(exercise.starter).status != "correct"
    # A learner takes seconds, and the build has verified the rest on the same seeds.
    count = 1 if exercise.kind == "learner" else None
    for message, source in list(exercise.mistakes.items())[:count]:
        assert_message(run_source(element, source), message)
    for source in exercise.solution, *exercise.alternatives[:count]:
        assert_status(run_source(element, source), "correct")
    assert element.get_by_role("img").count() >= (exercise.kind == "learner")


@pytest.mark.parametrize("path", list_notebook_paths(), ids=lambda path: path.stem)
def test_every_answer_gets_its_verdict(needs_node, site, chromium, path):
    definitions = load_exercises(path)
    submitters = {"prediction": submit_choices, "calculation": submit_numbers}
    with (
        serve_under_subpath(site) as url,
        open_page(chromium, url, f"chapters/{path.stem}") as page,
    ):
        assert page.locator("qlib-exercise").count() == len(definitions)
        for exercise in definitions:
            # A CSS locator would search the whole page at every use.
            element = page.locator(
                f"xpath=id('exercise-{exercise.name}')/qlib-exercise"
            )
            submitters.get(exercise.kind, submit_code)(element, exercise)


def test_exercise_names_are_unique(site):
    names = [x.name for path in list_notebook_paths() for x in load_exercises(path)]
    assert sorted(names) == sorted(set(names))
