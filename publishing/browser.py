"""Find and launch the browser that prints the PDF and tests the site."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from publishing import BookError

COMMAND_NAMES = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
    "microsoft-edge",
    "microsoft-edge-stable",
)
MACOS_APP_NAMES = ("Chromium", "Google Chrome", "Microsoft Edge")
WINDOWS_ROOT_VARIABLES = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
WINDOWS_RELATIVE_PATHS = (
    "Chromium/Application/chrome.exe",
    "Google/Chrome/Application/chrome.exe",
    "Microsoft/Edge/Application/msedge.exe",
)
DISABLED_FEATURES = (
    # Each window would load its address bar's popups, in a second of CPU time.
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxPopup",
    # Playwright's own list, since Chromium reads only the last --disable-features.
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "SuppressFullscreenFromUnfocusedView",
    "TcpPortRandomizationWin",
    "ThirdPartyStoragePartitioning",
    "msEdgeUpdateLaunchServicesPreferredVersion",
    "msForceBrowserSignIn",
)


def list_candidates() -> Iterator[str | Path]:
    """Yield command names, then system-wide and per-user installation paths."""
    yield from COMMAND_NAMES
    for root in Path("/Applications"), Path.home() / "Applications":
        for name in MACOS_APP_NAMES:
            yield root / f"{name}.app/Contents/MacOS/{name}"
    for variable in WINDOWS_ROOT_VARIABLES:
        if directory := os.environ.get(variable):
            yield from (Path(directory, path) for path in WINDOWS_RELATIVE_PATHS)


def find_chromium() -> str:
    """Return the path in `CHROMIUM`, or else that of Chromium, Chrome or Edge."""
    if override := os.environ.get("CHROMIUM"):
        if path := shutil.which(override):
            return path
        raise BookError(f"CHROMIUM is set to {override}, which is not a program.")
    for candidate in list_candidates():
        if path := shutil.which(str(candidate)):
            return path
    raise BookError(
        "No Chromium, Chrome or Edge: install one, or set CHROMIUM to its path."
    )


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    path = find_chromium()
    with sync_playwright() as playwright:
        args = [f"--disable-features={','.join(DISABLED_FEATURES)}"]
        yield playwright.chromium.launch(executable_path=path, args=args)
