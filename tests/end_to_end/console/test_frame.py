"""Signing in, the menu and the lists, which every role meets."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import assert_sound, press, settled
from tests.support.sign_in import name_of

HOMES = {
    "agent": "Customers",
    "safety": "Alerts",
    "planner": "Network",
    "campaigns": "Campaigns",
    "steward": "Overview",
    "admin": "Overview",
}


@pytest.fixture(scope="module")
def summed_portfolio(demo):
    """Its first forecast adds up every reading, which on a busy machine outlasts a browser test's patience."""
    while (reply := demo.http.get("/v1/load-forecast/portfolio")).status_code == 409:
        assert reply.json()["code"] == "still_summing"


@pytest.mark.usefixtures("summed_portfolio")
@pytest.mark.parametrize("role", HOMES)
def test_a_role_lands_on_its_page_and_can_open_all_of_its_menu(signed_in, role):
    page = signed_in(role)
    menu = page.get_by_role("navigation")
    expect(menu.locator("[aria-current]")).to_have_text(HOMES[role])
    expect(page.locator("header")).to_contain_text(name_of(role))
    refused = []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    for title in menu.get_by_role("link").all_inner_texts():
        menu.get_by_role("link", name=title, exact=True).click()
        expect(menu.locator("[aria-current]")).to_have_text(title)
        settled(page)
        if role == "admin":
            assert_sound(page)
    assert refused == []


def test_an_ended_session_leads_back_to_the_same_page(signed_in, demo):
    page = signed_in("planner", "meters?search=synthetic-00")
    expect(page.get_by_role("searchbox")).to_have_value("synthetic-00")
    (person,) = demo.call("GET", "/v1/staff?search=planner")["items"]
    demo.call("DELETE", f"/v1/staff/{person['id']}/sessions")
    page.get_by_role("searchbox").press("End")
    page.keyboard.type("1")
    expect(page.get_by_role("alert")).to_contain_text("session has ended")
    assert_sound(page)
    page.get_by_role("link", name="Sign in with your account").click()
    page.get_by_role("button", name="planner", exact=True).first.click()
    expect(page.get_by_role("searchbox")).to_have_value("synthetic-001")

    page.goto("/#/access")
    expect(page.get_by_text("Your role does not include this page.")).to_be_visible()
    with page.expect_request("**/end_session?*"):
        press(page, "Sign out")
    page.goto("/")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_a_list_keeps_its_place_through_back_and_a_reload(page):
    page.goto("/#/customers")
    page.get_by_role("searchbox").fill("synthetic")
    press(page, "Next")
    expect(page.get_by_text("26 to 50, and there are more")).to_be_visible()
    link = page.locator("tbody a").first
    name = link.inner_text()
    link.click()
    expect(page.get_by_role("searchbox")).to_have_count(0)
    for come_back in (page.go_back, page.reload):
        come_back()
        expect(link).to_have_text(name)
        expect(page.get_by_role("searchbox")).to_have_value("synthetic")
