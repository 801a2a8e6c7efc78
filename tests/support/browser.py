"""Headless Chromium, from the PATH."""

import re
import shutil
from contextlib import contextmanager

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import skip_outside_ci

# Only loopback resolves, so a page that needed the internet would fail here.
OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
PHONE_WIDTH = 375


@contextmanager
def chromium():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")):
        skip_outside_ci("Chromium is not installed")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=OFFLINE) as browser:
        yield browser


def settled(page):
    """Wait until nothing is loading and every chart is drawn."""
    page.locator("main > *").first.wait_for()
    page.locator("[aria-busy], .chart:not(:has(svg))").first.wait_for(state="detached")


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


def press(place, name):
    """Press a button from the keyboard, so that each test also shows that its path needs no mouse."""
    place.get_by_role("button", name=name, exact=True).press("Enter")


def assert_sound(page):
    """Check that the page passes axe's accessibility rules, shows no script's leavings, and fits a phone."""
    settled(page)
    violations = Axe().run(page).response["violations"]
    assert [(each["id"], each["nodes"][0]["html"]) for each in violations] == [], page.url
    assert not re.search(r"undefined|NaN|\[object", page.inner_text("main")), page.url
    desk = page.viewport_size
    page.set_viewport_size({"width": PHONE_WIDTH, "height": 700})
    page.wait_for_function(f"() => document.documentElement.scrollWidth <= {PHONE_WIDTH}", timeout=5000)
    page.set_viewport_size(desk)


def confirm(page, button, typed=None):
    """Fill in the open dialog by its labels, press its button, and wait until it has closed."""
    submit(page, button, typed)
    expect(page.get_by_role("dialog").get_by_role("button", name=button, exact=True)).to_have_count(0)


def submit(page, button, typed=None):
    """As `confirm`, for a dialog that may stay open."""
    dialog = page.get_by_role("dialog")
    for label, text in (typed or {}).items():
        dialog.get_by_label(label).first.fill(text)
    press(dialog, button)


def downloaded(page, button, place=None):
    """Press a button, and return the path of the file that it saves."""
    with page.expect_download() as download:
        press(place or page, button)
    return download.value.path()
