"""A call-centre agent's work, and a data steward's on one customer or meter."""

import json
import re

from playwright.sync_api import expect

from tests.support.browser import assert_sound, card, confirm, downloaded, press, settled, submit
from tests.support.product import DEMO_CUSTOMER

MARKUP = "<img src=x onerror=alert(1)><b>Mill"
FOR_PROGRAMMERS = re.compile(r"`|/v1/|AUC|[a-z]_[a-z]|\w=\w")


def open_tab(page, name):
    page.get_by_role("tab", name=name).press("Enter")
    settled(page)


def import_hours(demo, days_by_meter):
    """Import 1 kWh for each hour of these days of March 2025, in Tokyo."""
    rows = [
        f"{meter},2025-03-{day:02}T{hour:02}:00+09:00,1"
        for meter, days in days_by_meter.items()
        for day in days
        for hour in range(24)
    ]
    demo.run_job("/v1/imports", params={"kind": "readings"}, content="\n".join(["meter_id,start,kwh", *rows]))


def drawn(place):
    """Return the days and values of each trace in a chart, by its name."""
    traces = place.locator(".chart:has(svg)").evaluate("chart => chart.data")
    return {each["name"]: dict(zip((time[:10] for time in each["x"]), each["y"], strict=True)) for each in traces}


def test_an_agent_explains_a_bill_and_reads_no_jargon(signed_in, demo):
    page = signed_in("agent")
    page.get_by_role("searchbox").fill(DEMO_CUSTOMER)
    page.route("**/bill", lambda route: route.abort(), times=1)
    page.get_by_role("link", name=DEMO_CUSTOMER).press("Enter")
    expect(card(page, "Consumption").get_by_role("img", name="Energy by day")).to_be_visible()
    press(card(page, "The bill"), "Try again")
    bill = demo.call("GET", f"/v1/nilm/customers/{DEMO_CUSTOMER}/bill")
    for text in (f"£{bill['cost']['total']:.2f}", bill["summary"], "home nearby"):
        expect(card(page, "The bill")).to_contain_text(text)
    assert_sound(page)
    shows = {"Appliances": "Kettle", "Forecast": "net energy", "Tariffs": "Their tariff", "Traits": "Electric heating"}
    for tab, text in (shows | {"Offers": "Record", "Alerts": "Plugged in", "Record": "Opt out"}).items():
        open_tab(page, tab)
        expect(page.get_by_role("tabpanel")).to_contain_text(text)
        assert not FOR_PROGRAMMERS.search(page.inner_text("main"))
    expect(page.get_by_role("button", name=re.compile("Edit|Erase"))).to_have_count(0)

    open_tab(page, "Appliances")
    page.get_by_text("When each ran").press("Enter")
    expect(card(page, "Where the energy goes").locator("tbody tr")).to_have_count(10)

    page.goto("/#/customers/nobody")
    expect(page).to_have_title("No such customer · Meterlens")


def test_an_agent_records_an_answer_and_an_opt_out(signed_in, demo):
    demo.call("PUT", "/v1/customers/a%3Fb%23c", json={"name": MARKUP, "address": MARKUP})
    page = signed_in("agent", "customers/a%3Fb%23c?tab=offers")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    feedback = "/v1/recommender/customers/a%3Fb%23c/feedback"
    card(page, "Offers to suggest").get_by_role("button").first.press("Enter")
    page.get_by_label("Declined").press("Space")
    submit(page, "Record it")
    expect(card(page, "Their answers")).to_contain_text("Declined")
    assert [each["kind"] for each in demo.call("GET", feedback)["items"]] == ["declined"]
    assert_sound(page)
    assert not FOR_PROGRAMMERS.search(card(page, "The bill").inner_text())
    press(page, "Take back")
    submit(page, "Take it back")
    expect(card(page, "Their answers")).to_contain_text("Nothing is recorded")

    open_tab(page, "Record")
    press(page, "Opt out")
    submit(page, "Opt them out")
    expect(page.get_by_role("button", name="Opt back in")).to_be_focused()
    assert demo.call("GET", "/v1/customers/a%3Fb%23c")["opted_out"] is True
    assert page.locator("main img, main b").count() == 0


def test_a_customers_own_lists_are_paged_and_searched_and_keep_their_place(signed_in, demo):
    demo.call("PUT", "/v1/customers/keen", json={"class": "household"})
    offers = demo.call("GET", "/v1/recommender/offers")["items"][:12]
    said = [{"customer_id": "keen", "offer_id": offer["id"], "kind": "declined"} for offer in offers]
    demo.call("POST", "/v1/recommender/feedback", json={"items": said})
    page = signed_in("agent", "customers/keen?tab=offers")
    press(answers := card(page, "Their answers"), "Next")
    expect(answers).to_contain_text("11 to 12 of 12")
    page.reload()
    expect(answers).to_contain_text("11 to 12 of 12")
    answers.get_by_label("Find").fill(offers[0]["name"].upper())
    expect(answers.locator("tbody tr")).to_contain_text([offers[0]["name"]])
    press(answers, "Record another offer")
    page.get_by_label("Offer", exact=False).and_(page.locator("dialog select")).select_option(offers[0]["id"])
    page.get_by_label("Accepted").check()
    submit(page, "Record it")
    expect(answers.locator("tbody tr").first).to_contain_text("Accepted")
    expect(answers.get_by_label("Find")).to_have_value(offers[0]["name"].upper())


def test_a_replaced_meters_silence_is_no_gap(signed_in, demo):
    for meter in ("swap-old", "swap-new"):
        demo.call("PUT", f"/v1/meters/{meter}", json={"timezone": "Asia/Tokyo", "customer_id": "swap"})
    import_hours(demo, {"swap-old": range(1, 11), "swap-new": range(11, 21)})
    page = signed_in("planner", "customers/swap")
    assert {name: len(bars) for name, bars in drawn(card(page, "Consumption")).items()} == {"Imported": 20}
    open_tab(page, "Record")
    expect(card(page, "Meters")).to_contain_text("Replaced by swap-new")


def test_a_planner_sees_a_silent_meter_and_a_gap_as_such(signed_in, demo):
    for meter in ("pair-1", "pair-2"):
        demo.call("PUT", f"/v1/meters/{meter}", json={"timezone": "Asia/Tokyo", "customer_id": "pair"})
    import_hours(demo, {"pair-1": [day for day in range(1, 21) if day != 10], "pair-2": range(1, 19)})
    page = signed_in("planner")
    refused = []
    page.on("response", lambda reply: reply.status == 403 and refused.append(reply.url))
    page.goto("/#/customers/pair")
    expect(page.get_by_role("tab")).to_have_text(["Consumption", "Forecast", "Tariffs", "Record"])
    bars = drawn(card(page, "Consumption"))
    assert bars["Imported, readings missing"] == {"2025-03-10": 24, "2025-03-19": 24, "2025-03-20": 24}
    assert list(bars["Imported"].values()) == [48] * 17
    open_tab(page, "Tariffs")
    page.goto("/#/meters/pair-1")
    expect(page.get_by_role("heading", name="Meter pair-1")).to_be_visible()
    line = drawn(card(page, "Forecast"))["Read in full"]
    assert [line[f"2025-03-{day:02}"] for day in (9, 10, 11)] == [24, None, 24]
    assert refused == []


def test_a_steward_keeps_a_customer_and_a_meter_from_creation_to_erasure(signed_in, demo):
    page = signed_in("steward", "customers")
    press(page, "New customer")
    submit(page, "Create", {"Customer id": DEMO_CUSTOMER, "Name": "Moving in"})
    expect(page.get_by_role("alert")).to_contain_text("already a customer")
    submit(page, "Create", {"Customer id": "mover"})
    expect(page.get_by_role("heading", name="Moving in")).to_be_visible()
    page.goto("/#/meters")
    press(page, "New meter")
    submit(page, "Create", {"Meter id": "moved", "Time zone": "Asia/Tokyo"})
    expect(card(page, "Consumption")).to_contain_text("Import a meter file")
    import_hours(demo, {"moved": range(1, 11)})

    press(page, "Hand over")
    submit(page, "Hand it over", {"New customer": "movr", "From": "2025-03-05"})
    expect(page.get_by_role("alert")).to_contain_text("There is no customer movr")
    submit(page, "Hand it over", {"New customer": "mover"})
    press(page, "Correct")
    submit(page, "Correct it", {"From": "2025-03-04"})
    expect(card(page, "Whose it is")).to_contain_text("4 Mar 2025, 00:00")
    press(page, "Delete readings")
    submit(page, "Delete for good", {"First day": "2025-03-09", "Last day": "2025-03-10"})
    expect(page.get_by_text("Deleted 48 readings")).to_be_visible()
    assert_sound(page)
    press(page, "Correct the time zone")
    submit(page, "Move the readings", {"The right zone": "Asia/Shanghai"})
    expect(page.get_by_text("Moved 192 readings")).to_be_visible()

    page.goto("/#/customers/mover?tab=appliances")
    press(page, "Put on record")
    confirm(page, "Save", {"Size": "7"})
    assert demo.call("GET", "/v1/customers/mover")["attributes"] == {"has_ev": True, "ev_kw": 7}

    page.goto("/#/customers/mover?tab=record")
    readings = json.loads(downloaded(page, "Export their data").read_text())["readings"]
    assert (readings[0]["start"], len(readings)) == ("2025-03-03T23:00:00+08:00", 5 * 24 + 1)
    press(page, "Erase")
    submit(page, "Erase for good", {"Type mover": "mover"})
    expect(page.get_by_role("heading", name="Customers")).to_be_visible()
    assert demo.call("GET", "/v1/customers", params={"search": "mover"})["items"] == []
