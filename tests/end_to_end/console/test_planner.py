"""A planner's work."""

from datetime import date, timedelta

from playwright.sync_api import expect

from tests.support.browser import assert_sound, card, confirm, downloaded, press, submit

FEEDER = "synthetic-feeder-2"


def test_a_feeder_is_rated_ranked_and_looked_into(signed_in, demo):
    page = signed_in("planner")
    page.get_by_role("tab", name="At risk").press("ArrowRight")
    press(page.get_by_role("row", name=FEEDER), "Set rating")
    page.get_by_label("Rating in kW").fill("2")
    page.keyboard.press("Enter")
    expect(page.get_by_role("row", name=FEEDER)).to_contain_text("2.0 kW")
    groups = demo.call("GET", "/v1/load-forecast/groups/feeder")["items"]
    assert {group["value"]: group["rating_kw"] for group in groups}[FEEDER] == 2

    page.get_by_role("tab", name="All groups").press("ArrowLeft")
    expect(page.get_by_role("row", name=FEEDER)).to_contain_text("100%")
    assert_sound(page)
    page.route("**/backtest", lambda route: route.fulfill(status=503, json={"detail": "It is down."}), times=1)
    summing = {"code": "still_summing", "meters_left": 1200}
    page.route("**/peaks?*", lambda route: route.fulfill(status=409, json=summing), times=1)
    page.get_by_role("link", name=FEEDER).press("Enter")
    expect(card(page, "Daily peaks")).to_contain_text("1,200 meters to go")
    expect(card(page, "Daily peaks")).to_contain_text("Chance of passing 2.0 kW")
    press(accuracy := card(page, "How good the forecast has been"), "Try again")
    expect(accuracy).to_contain_text("Daily error")
    assert_sound(page)
    assert "exceed_probability" in downloaded(page, "Download the peaks").read_text()
    assert "_" not in page.inner_text("main")

    energy = card(page, "Energy")
    energy.get_by_label("Last day").fill(energy.get_by_label("First day").input_value())
    with page.expect_request_finished(lambda request: "to=" in request.url):
        press(energy, "Show")
    press(energy, "Hours")
    expect(energy.get_by_role("img", name="by hour")).to_be_visible()
    assert len(downloaded(page, "Download the forecast").read_text().splitlines()) in (24, 25, 26)

    past = date.fromisoformat(energy.get_by_label("First day").input_value()) - timedelta(days=5)
    for part, shows in ((energy, "Read in full"), (card(page, "Daily peaks"), f"{past.day} {past:%b}")):
        part.get_by_label("First day").fill(str(past))
        press(part, "Show")
        expect(part).to_contain_text(shows)


def test_ratings_are_pasted_and_a_count_leads_to_its_meters(signed_in, demo):
    page = signed_in("planner", "network?tab=groups")
    press(page, "Paste many ratings")
    submit(page, "Save", {"On each line": "feeder, kW\nsynthetic-feeder-3, 61"})
    expect(page.get_by_role("alert")).to_contain_text("“feeder, kW” is not")
    confirm(page, "Save", {"On each line": "synthetic-feeder-3\t61\n"})
    expect(row := page.get_by_role("row", name="synthetic-feeder-3")).to_contain_text("61.0 kW")
    row.get_by_role("link", name="40").press("Enter")
    press(page, "Next")
    expect(page.get_by_text("26 to 40 of 40")).to_be_visible()

    page.goto("/#/network/synthetic-town?by=site_id&tab=meters")
    for days in ("2031-12-24", ""):
        press(page, "Closure days")
        confirm(page, "Save", {"Dates": days})
        assert demo.call("GET", "/v1/load-forecast/sites/synthetic-town/closures")["days"] == days.split()
