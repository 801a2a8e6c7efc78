"""A safety operator's work, and the admin's for them."""

import time
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from meterlens_cli.client import Client
from meterlens_cli.commands.sender import post_window
from meterlens_ebike.ml.simulator.scenes import plug_in_scene
from tests.services.ebike.alerts.receiver import Receiver
from tests.support.browser import assert_sound, card, confirm, press, submit
from tests.support.product import DEMO_CUSTOMER
from tests.support.sign_in import name_of

ALERTS = "/v1/ebike-monitor/alerts"


@pytest.fixture
def raise_alert(demo):
    def at(meter):
        demo.call("PUT", f"/v1/meters/{meter}", json={"timezone": "UTC", "attributes": {"building": "Test House"}})
        with (client := Client(demo.url, demo.key)).http:
            for window in plug_in_scene(time.time() - 60, duration_s=30):
                post_window(client, meter, window)
        (alert,) = demo.call("GET", ALERTS, params={"meter_id": meter})["items"]
        return alert["id"]

    return at


def test_two_desks_do_not_overwrite_each_other(signed_in, demo, raise_alert):
    one, other = (signed_in(person, "alerts?view=all&meter=desk") for person in ("safety", "safety-2"))
    expect(one.get_by_text("Live", exact=True)).to_be_visible()
    alert_id = raise_alert("desk")
    expect(card(one, "Meter desk").locator(".chart:has(svg)")).to_have_count(3)
    assert_sound(one)

    other.get_by_role("button", name="False alarm").dblclick()
    other.get_by_role("dialog").get_by_label("Note").fill("A drill")
    press(one, "It is an e-bike")
    confirm(one, "Record an e-bike", {"Note": "Seen in the hall"})
    expect(other.locator("ol")).to_contain_text("Seen in the hall")  # the page behind the form has been refreshed
    submit(other, "Record a false alarm")
    expect(other.get_by_role("alert")).to_contain_text(f"{name_of('safety')}: Judged an e-bike (Seen in the hall)")
    expect(other.get_by_label("Note", exact=True)).to_have_value("A drill")
    assert demo.call("GET", f"{ALERTS}/{alert_id}")["verdict"] is True

    confirm(other, "Record a false alarm")
    expect(card(one, "Queue")).to_contain_text("Cleared")
    expect(one.locator("ol")).to_contain_text("A drill")
    press(one, "Take the verdict back")
    confirm(one, "Take it back")
    expect(card(other, "Queue")).to_contain_text("Being checked")
    history = demo.call("GET", f"{ALERTS}/{alert_id}/history")["items"]
    assert [entry["key_name"] for entry in history if entry["type"] == "alert.judged"] == [
        name_of("safety"),
        name_of("safety-2"),
    ]


def test_on_a_slow_link_only_the_chosen_alert_can_be_pressed(signed_in, demo, raise_alert):
    first, second = map(raise_alert, ("slow-1", "slow-2"))
    page = signed_in("safety", f"alerts?view=all&building=test+house&alert={first}")
    expect(card(page, "Meter slow-1")).to_be_visible()
    held = []
    page.route(f"**/alerts/{second}", lambda route: held.append(route))
    with page.expect_request(f"**/alerts/{second}"):
        card(page, "Queue").get_by_role("button", name="Meter slow-2").press("Enter")
    expect(page.get_by_role("button", name="Acknowledge", exact=True)).to_have_count(0)
    page.unroute(f"**/alerts/{second}")

    page.route("**/acknowledge", lambda route: route.fulfill(status=503, json={"detail": "It is down."}), times=1)
    press(page, "Acknowledge")
    expect(page.locator("#toasts")).to_contain_text("It is down.")
    press(page, "Acknowledge")
    expect(page.locator("#toasts")).to_contain_text("Meter slow-2: acknowledged.")
    expect(page.locator("#toasts")).to_contain_text("It is down.")
    assert [bool(demo.call("GET", f"{ALERTS}/{id_}")["acknowledged_at"]) for id_ in (first, second)] == [False, True]


def test_a_live_update_leaves_the_queues_page_scroll_and_focus_alone(signed_in, demo, raise_alert):
    alert_id = raise_alert("busy")
    alert = demo.call("GET", f"{ALERTS}/{alert_id}")
    page = signed_in("safety", "customers")

    def fifty_more(route):
        """Stand in for a long history, which would take minutes to play."""
        first = int(parse_qs(urlsplit(route.request.url).query).get("cursor", [0])[0])
        items = [alert | {"id": f"old-{at}", "address": f"{at} Old Road"} for at in range(first, first + 50)]
        route.fulfill(json={"items": items, "next_cursor": str(first + 50)})

    page.route("**/alerts?*limit=50*", fifty_more)
    page.goto(f"/#/alerts?view=all&after=50,100,150&alert={alert_id}")
    press(queue := card(page, "Queue"), "Next")
    expect(queue).to_contain_text("201 to 250, and there are more")
    (entry := queue.get_by_role("button", name="240 Old Road")).focus()
    before = entry.element_handle()
    top = queue.locator("ul").evaluate("list => list.scrollTop")
    demo.call("POST", f"{ALERTS}/{alert_id}/notes", json={"note": "On my way"})
    expect(page.locator("ol")).to_contain_text("On my way")
    page.wait_for_function("old => !old.isConnected", arg=before)
    expect(entry).to_be_focused()
    assert queue.locator("ul").evaluate("list => list.scrollTop") == top > 0


def test_the_tab_counts_new_alerts_and_a_meter_is_exempted(signed_in, demo):
    demo.call("PUT", "/v1/meters/garage", json={"timezone": "UTC"})
    page = signed_in("safety")
    expect(card(page, "Queue")).to_contain_text("Charging")
    page.wait_for_function("() => /^\\(\\d+\\) New alerts/.test(document.title)")
    page.get_by_label("Show").select_option("Charging now")
    expect(card(page, "Queue")).to_contain_text("Charging")
    page.get_by_role("link", name="Safety report").press("Enter")
    page.get_by_role("row", name="In no building").get_by_role("link").first.press("Enter")
    expect(
        card(page, "Queue")
        .get_by_role("button", name=demo.call("GET", f"/v1/customers/{DEMO_CUSTOMER}")["address"])
        .first
    ).to_be_visible()

    page.get_by_role("link", name="Exemptions").press("Enter")
    press(page, "Exempt a meter")
    page.get_by_role("dialog").get_by_label("Meter").fill("garage")
    page.get_by_label("Reason").fill("An outdoor locker")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name="garage")).to_contain_text("In force")
    assert demo.call("GET", "/v1/ebike-monitor/meters/garage/exemption")["reason"] == "An outdoor locker"
    press(page.get_by_role("row", name="garage"), "End")
    confirm(page, "End the exemption")
    expect(page.get_by_role("row", name="garage")).to_have_count(0)


def test_a_key_is_made_and_revoked(page, demo):
    page.goto("/#/access")
    press(page, "New key")
    page.get_by_role("dialog").get_by_label("Name").fill("From the console")
    page.get_by_label("forecasts:read").check()
    confirm(page, "Create key")
    with demo.client(page.get_by_role("dialog").locator("code").inner_text()) as holder:
        press(page, "I have copied it")
        assert holder.get("/v1/me").json()["scopes"] == ["forecasts:read"]
        press(row := page.get_by_role("row", name="From the console"), "Revoke")
        confirm(page, "Revoke the key")
        expect(row).to_contain_text("Revoked")
        assert holder.get("/v1/me").status_code == 401


def test_a_contact_keeps_its_secret_on_screen_and_says_when_it_fails(page, demo, raise_alert):
    page.goto("/#/contacts")
    press(page, "Add a contact")
    submit(page, "Add the contact", {"Name": "Desk", "Address": "the desk"})
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    with Receiver() as receiver:
        page.get_by_role("dialog").get_by_label("Send").select_option("Every event")
        confirm(page, "Add the contact", {"Address": receiver.url})
        row = page.locator("tbody tr")
        row.get_by_text("Test", exact=True).dispatch_event("click")  # from behind the dialog, which must outlast it
        expect(page.locator("#toasts")).to_contain_text("Desk accepted a test message")
        expect(page.get_by_role("dialog").locator("code")).to_contain_text("whsec_")
        press(page, "I have copied it")

        receiver.replies += [(500, {})] * 100
        raise_alert("hooked")
        expect(row).to_contain_text("FailingThe receiver answered 500.")
        assert_sound(page)
        receiver.replies.clear()
        row.get_by_role("link", name="waiting").press("Enter")
        press(page, "Send all that are undelivered")
        expect(page.get_by_text("Nothing matches")).to_be_visible()
        page.go_back()
        press(row, "Pause")
        confirm(page, "Pause")
        expect(row).to_contain_text("Paused")
        press(row, "Delete")
        confirm(page, "Delete")
    assert demo.call("GET", "/v1/ebike-monitor/webhooks")["items"] == []
