"""Figures and explorers on the built site, in a real browser."""

import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from publishing.html_postprocessing import postprocess_html

LANDING_PAGE = "chapters/intro"


def capture_pixels(locator):
    return np.asarray(Image.open(io.BytesIO(locator.screenshot())).convert("RGB"), int)


@pytest.mark.parametrize("has_scripts", [True, False])
def test_figures_are_not_shrunk_on_a_phone(open_page, has_scripts):
    page = open_page(
        "chapters/01-update-rule", width=390, java_script_enabled=has_scripts
    )
    images = page.locator(".qlib-figure img:visible").all()
    assert len(images) > 3
    for image in images:
        natural_width, width = image.evaluate("e => [e.naturalWidth, e.clientWidth]")
        # Images have 200 pixels per inch, and their labels are 10 points.
        assert 10 / 72 * 200 * width / natural_width >= 11


def test_dark_theme_blends_figure_into_page(open_page):
    page = open_page(LANDING_PAGE, color_scheme="dark")
    pixels = capture_pixels(page.locator("qlib-explorer img"))
    background = capture_pixels(page.locator("article h1"))[1, -2]
    assert abs(pixels[2, 2] - background).max() <= 2
    assert pixels.min(axis=2).max() > 220  # the black text is now white


def test_black_is_wrapped_only_where_it_describes_a_figure():
    html = (
        "<p>A black line &lt;b&gt;, in black; this black box. <code>in black</code></p>"
    )
    result = str(postprocess_html(html))
    assert result.count("foreground-colour") == 2 and "&lt;b&gt;" in result


def test_enlarge_button_opens_dialog(open_page):
    page = open_page(LANDING_PAGE, width=390)
    button = page.get_by_role("button", name="Enlarge").first
    button.press("Enter")
    assert page.locator("dialog[open] img").bounding_box()["width"] > 600
    page.keyboard.press("Escape")
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(button).to_be_focused()


def test_step_and_play_buttons_move_slider(open_page):
    page = open_page(LANDING_PAGE)
    page.clock.install()
    page.clock.pause_at("2100-01-01")
    explorer, slider = page.locator("qlib-explorer"), page.get_by_role("slider")
    last_index = int(slider.get_attribute("max"))
    slider.fill("0")
    for name, expected in [("Next", 1), ("Next", 2), ("Previous", 1), ("Play", 2)]:
        explorer.get_by_role("button", name=name).click()
        assert slider.input_value() == str(expected)
    explorer.get_by_role("button", name="Pause").click()
    page.clock.run_for(5000)
    assert slider.input_value() == "2"

    slider.fill(str(last_index))
    explorer.get_by_role("button", name="Play").click()  # starts again from the first
    for expected in range(last_index + 1):
        assert slider.input_value() == str(expected)
        expect(explorer).to_have_attribute("data-state", "ready", timeout=60_000)
        page.clock.run_for(900)
    assert slider.input_value() == str(last_index)
    expect(explorer.get_by_role("button", name="Play")).to_be_visible()


def test_old_frame_is_hidden_while_next_frame_loads(open_page):
    page = open_page(LANDING_PAGE, color_scheme="light")
    pending_routes = []
    page.route("**/_frames/*", lambda route: pending_routes.append(route))
    explorer = page.locator("qlib-explorer")

    def count_coloured_pixels():
        return (np.ptp(capture_pixels(explorer.locator("picture")), axis=2) > 50).sum()

    assert count_coloured_pixels() > 1000
    page.get_by_role("slider").press("End")
    assert count_coloured_pixels() == 0
    page.route("**/_frames/*", lambda route: route.continue_())
    for route in pending_routes:
        route.continue_()
    expect(explorer).to_have_attribute("data-state", "ready", timeout=60_000)
    assert count_coloured_pixels() > 1000


def test_explorer_shows_default_frame_without_scripts(open_page):
    scripted = open_page(LANDING_PAGE)
    plain = open_page(LANDING_PAGE, java_script_enabled=False)
    image = plain.locator("qlib-explorer img")
    expect(image).to_be_visible()
    expect(plain.locator("qlib-explorer input")).to_be_hidden()
    expected = scripted.locator("qlib-explorer img").get_attribute("src")
    assert image.get_attribute("src") == expected
