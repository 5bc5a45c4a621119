"""Which code the site collapses, and how it shows the lines that checks print."""

import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from publishing.code_folding import fold_code
from publishing.html_postprocessing import postprocess_html

PLOTTING = """series = {"a": result.error}
left, right = plot.panels("a", "b")
for ax in left, right:
    ax.plot(series["a"])"""


def fold_cells(*cells):
    notebook = new_notebook(cells=list(cells))
    fold_code(notebook)
    return [
        (cell.metadata.get("mystnb", {}).get("code_prompt_show"), cell.source)
        for cell in notebook.cells
    ]


def test_parameters_and_imports_are_merged_and_collapsed():
    seed = new_code_cell("SEED = 0", metadata={"tags": ["parameters"]})
    assert fold_cells(seed, new_code_cell("import qlib"), new_code_cell("x = 1")) == [
        ("Setup code", "SEED = 0\n\nimport qlib"),
        (None, "x = 1"),
    ]


@pytest.mark.parametrize(
    "source", [PLOTTING, '@qlib.explorer("A.", alt="B.")\ndef draw():\n    pass']
)
def test_plotting_cell_is_collapsed(source):
    assert fold_cells(new_code_cell(source)) == [("Plotting code", source)]


def test_mixed_cell_is_split_in_order():
    training, check = (
        "# Learn.\nresult = qlib.train(mdp)",
        "check.close('q', result.q, 1)",
    )
    figure = new_output("display_data", {"text/plain": "figure"})
    line = new_output("stream", text="✓ q")
    cell = new_code_cell(f"{training}\n\n{PLOTTING}\n{check}", outputs=[figure, line])
    notebook = new_notebook(cells=[cell])
    assert fold_cells(cell) == [
        (None, training),
        ("Plotting code", PLOTTING),
        (None, check),
    ]
    fold_code(notebook)
    assert [cell.outputs for cell in notebook.cells] == [[], [figure], [line]]


def test_assignment_that_visible_code_reads_stays_visible():
    source = f"{PLOTTING}\ncheck.that('a', series)"
    assert fold_cells(new_code_cell(source))[0] == (None, PLOTTING.split("\n")[0])


@pytest.mark.parametrize(
    ("source", "tags"),
    [
        ("room = qlib.gridworld(plan)\nplot.grid(room)", []),
        ("for s in states:\n    Q[s] += 1\n    plot.grid(Q)\n    plot.grid(Q)", []),
        ("%timeit f()", []),
        (PLOTTING, ["show-input"]),
        (PLOTTING, ["solution"]),
    ],
)
def test_other_code_is_unchanged(source, tags):
    assert fold_cells(new_code_cell(source, metadata={"tags": tags})) == [
        (None, source)
    ]


def test_check_lines_become_list_and_stay_text():
    text = "before\n✓ a &lt;b&gt;: 1 ± 2\n✓ c\nafter &lt;i&gt;\n"
    page = postprocess_html(f'<div class="output stream"><pre>{text}</pre></div>')
    assert [element.get_text().strip() for element in page.select("pre, li")] == [
        "before",
        "✓ a <b>: 1 ± 2",
        "✓ c",
        "after <i>",
    ]
