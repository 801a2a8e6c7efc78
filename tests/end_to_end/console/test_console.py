"""The console's main paths, in a real browser."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import press


def test_signing_in_and_out_by_keyboard(page, demo):
    assert demo.key not in page.url
    press(page, "Sign out")
    page.get_by_text("Use a key instead").press("Enter")
    for key, outcome in [("ml_wrong", "unknown, revoked"), (demo.key, "synthetic, unless")]:
        page.get_by_label("Key", exact=True).fill(key)
        page.keyboard.press("Enter")
        expect(page.get_by_text(outcome)).to_be_visible()


def test_a_late_queue_of_alerts_leaves_the_next_pages_address_alone(page):
    held = []
    page.route("**/alerts?*", lambda route: held.append(route))
    with page.expect_request("**/alerts?*"):
        page.get_by_role("link", name="Alerts", exact=True).click()
    page.get_by_role("link", name="Meters", exact=True).click()
    expect(page.get_by_role("heading", name="Meters")).to_be_visible()
    with page.expect_request_finished(lambda request: "/alerts?" in request.url):
        for route in held:
            route.continue_()
    page.wait_for_timeout(200)
    assert page.url.endswith("#/meters")


def test_a_page_that_loads_just_as_a_link_is_followed_does_not_keep_the_user(page):
    page.evaluate("""async () => {
        const { visit } = await import("./console/visit.js");
        location.hash = "/meters";
        visit.set({ tab: "late" });
    }""")
    expect(page.get_by_role("heading", name="Meters")).to_be_visible()


@pytest.mark.parametrize("path", ["/console/../api.py", "/console/%2e%2e/api.py", "/console/"])
def test_only_the_consoles_own_files_are_served(demo, path):
    assert demo.http.get(path).status_code == 404
