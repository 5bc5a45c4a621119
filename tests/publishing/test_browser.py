"""Finding a Chromium-based browser on each operating system."""

import os

import pytest

from publishing import BookError, browser


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A machine on which only executables under `tmp_path` can be found."""
    which = browser.shutil.which

    def find_in_home(name):
        path = which(name)
        return path if path and path.startswith(str(tmp_path)) else None

    monkeypatch.setattr(browser.shutil, "which", find_in_home)
    monkeypatch.delenv("CHROMIUM", raising=False)
    for variable in "HOME", "PATH", "LOCALAPPDATA":
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path


@pytest.mark.skipif(os.name == "nt", reason="needs executables without an extension")
@pytest.mark.parametrize(
    "relative_path",
    [
        "microsoft-edge",
        "microsoft-edge-stable",
        "Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
        "Google/Chrome/Application/chrome.exe",
    ],
)
def test_find_chromium_locates_installation(home, relative_path):
    executable = home / relative_path
    executable.parent.mkdir(parents=True, exist_ok=True)
    executable.touch(mode=0o755)
    assert browser.find_chromium() == str(executable)


def test_find_chromium_error_names_the_remedy(home, monkeypatch):
    with pytest.raises(BookError, match="install one, or set CHROMIUM"):
        browser.find_chromium()
    monkeypatch.setenv("CHROMIUM", "no-such-browser")
    with pytest.raises(BookError, match="CHROMIUM is set to no-such-browser"):
        browser.find_chromium()


def test_new_window_loads_no_omnibox_popup(chromium):
    session = chromium.new_browser_cdp_session()
    with chromium.new_context() as context:
        context.new_page().goto("data:text/html,example")
        targets = session.send("Target.getTargets", {"filter": [{}]})["targetInfos"]
    assert not [target for target in targets if "omnibox-popup" in target["url"]]
