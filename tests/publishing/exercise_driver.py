"""Drives the exercises of a built site, as a reader would."""

import contextlib
import json
import pickle
import threading

from publishing.serving import HOST, create_server

TIMEOUT_MS = 180_000  # for a busy machine
POLL_INTERVAL_MS = 20


@contextlib.contextmanager
def serve_under_subpath(site):
    """Yield the site's URL, which has a path as on GitHub Pages."""
    with create_server(site.parent, 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://{HOST}:{server.server_port}/{site.name}/"
        finally:
            server.shutdown()


@contextlib.contextmanager
def open_page(browser, base_url, name, **options):
    """Yield a page. An exception in it, or a request outside `base_url`, fails."""
    failures = []

    def block(route):
        failures.append(f"requested {route.request.url}")
        route.abort()

    # Every click would otherwise wait for a smooth scroll to end.
    with browser.new_context(reduced_motion="reduce", **options) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.route(lambda url: not url.startswith(base_url), block)
        page = context.new_page()
        page.on("pageerror", lambda error: failures.append(str(error)))
        page.goto(f"{base_url}{name}.html")
        yield page
    assert not failures


def load_definition(site, name, element):
    """Return the `Exercise` that a Python exercise's element refers to."""
    url = json.loads(element.get_attribute("data-configuration"))["url"]
    return pickle.loads(((site / name).parent / url).read_bytes())


def get_button(element, name):
    return element.get_by_role("button", name=name, exact=True)


def get_source(element):
    return "\n".join(element.locator(".cm-line").all_text_contents())


def set_source(element, source):
    element.locator(".cm-content").focus()
    element.page.keyboard.press("ControlOrMeta+a")
    element.page.keyboard.insert_text(source)


def run_source(element, source=None):
    """Run `source`, or else the editor's code, and return the status element."""
    if source is not None:
        set_source(element, source)
    button = get_button(element, "Run").element_handle()
    button.click()
    # `expect` would back off to one poll a second.
    is_enabled = "button => button.ariaDisabled !== 'true'"
    element.page.wait_for_function(is_enabled, arg=button, polling=POLL_INTERVAL_MS)
    return element.get_by_role("status")


def check_number(element, text):
    element.get_by_role("textbox").fill(text)
    get_button(element, "Check").click()
    return element.get_by_role("status")


def check_choice(element, index):
    element.get_by_role("radio").nth(index).check()
    get_button(element, "Check").click()
    return element.get_by_role("status")


def assert_status(status, expected):
    assert status.get_attribute("data-status") == expected, status.inner_text()


def assert_message(status, message):
    """Assert that `status` shows the rendering of the Markdown `message`."""
    shown = status.locator(".message > [data-key]").evaluate_all(
        "elements => elements.map(element => element.dataset.key)"
    )
    assert shown == [message], status.inner_text()
