"""The adjustments to each page's HTML."""

import pytest

from publishing.html_postprocessing import postprocess_html

MATH = '<span class="math">x</span>'


@pytest.mark.parametrize(
    ("template", "expected_groups"),
    [
        ("a $ b", []),
        ("a $, b", ["x,"]),
        ("a ($). &lt;b&gt;", ["(x)."]),
        ("the $th, and $-greedy", ["xth,", "x-"]),
        ("$/$.", ["x/", "x."]),
        ("$<em>.</em>", []),
    ],
)
def test_formula_is_grouped_with_adjacent_punctuation(template, expected_groups):
    page = postprocess_html(f"<p>{template.replace('$', MATH)}</p>")
    assert [span.get_text() for span in page.select(".no-wrap")] == expected_groups
    for span in page.select("span"):
        span.unwrap()
    assert str(page) == f"<p>{template.replace('$', 'x')}</p>"
