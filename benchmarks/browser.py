"""Headless Chromium, for the page's benchmark and tests."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Browser, Page, sync_playwright

CHROMIUM = shutil.which(os.environ.get("DOD_CHROMIUM", "chromium"))
ABSENT = "Chromium is not on the PATH; install it, or set DOD_CHROMIUM to it or to Chrome"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
BUSY = ".spinner, [aria-busy=true], button[aria-disabled=true], .plot:not(.js-plotly-plot):visible"


@contextmanager
def chromium() -> Iterator[Browser]:
    if not CHROMIUM:
        raise SystemExit(ABSENT)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)


def settle(page: Page) -> None:
    """Wait until nothing is loading and every chart is drawn."""
    page.evaluate("new Promise(requestAnimationFrame)")
    page.locator(BUSY).first.wait_for(state="detached")
