"""A campaign manager's work."""

import csv

from playwright.sync_api import expect

from tests.support.browser import assert_sound, card, confirm, downloaded, press


def fill_in(page, button, **fields):
    for name, value in fields.items():
        page.get_by_role("dialog").locator(f"[name={name}]").fill(value)
    press(page.get_by_role("dialog"), button)


def rows_of(file):
    return list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))


def test_from_a_new_offer_to_a_campaigns_results(signed_in, demo):
    page = signed_in("campaigns")
    page.get_by_role("link", name="Start from an offer").press("Enter")
    press(page, "New offer")
    fill_in(page, "Save", id="lamps", name="Free lamps", category="advice")
    press(page, "Narrow the audience")
    page.get_by_label("Which").select_option("Electric heating")
    page.get_by_label("Test").select_option("Is at least")
    fill_in(page, "Add the condition", value="7")
    expect(page.get_by_role("alert")).to_contain_text("from 0 to 1")
    page.get_by_label("does not hold").check()
    fill_in(page, "Add the condition", value="0.5")
    expect(card(page, "Audience")).to_contain_text("Not: Electric heating")
    page.get_by_label("Customers to take").fill("40")
    expect(card(page, "Audience")).to_contain_text("The best 40 of")
    assert_sound(page)

    press(page, "Start a campaign")
    fill_in(page, "See what it could show", name="Spring lamps", controls="50")
    expect(page.get_by_role("dialog", name="Start Spring lamps?")).to_contain_text("20 customers get the offer")
    assert demo.call("GET", "/v1/recommender/campaigns?offer_id=lamps")["items"] == []
    press(page, "Start the campaign")
    expect(card(page, "Results")).to_contain_text("Too few readings")
    assert_sound(page)
    last = demo.call("GET", f"/v1/recommender/campaigns/{page.url.rpartition('/')[2]}/members")["items"][-1]
    card(page, "Results").get_by_role("link", name="20").last.press("Enter")
    expect(card(page, "Members").locator("tbody td:nth-child(2)")).to_have_text(["Held back"] * 20)
    page.get_by_label("Group").select_option("All")
    page.get_by_label("Find").fill(last["customer_id"])  # it is on the second page
    expect(card(page, "Members")).to_contain_text("1 in all")
    mailed = rows_of(downloaded(page, "Download the mailing list"))
    assert [(row["group"], row["offer"]) for row in mailed] == [("target", "Free lamps")] * 20

    press(page, "End")
    press(page, "End the campaign")
    expect(page.locator(".heading")).to_contain_text("Ended")
    (campaign,) = demo.call("GET", "/v1/recommender/campaigns?offer_id=lamps")["items"]
    assert (campaign["name"], campaign["controls"], bool(campaign["end"])) == ("Spring lamps", 20, True)

    press(page, "Delete")
    confirm(page, "Delete the campaign")
    page.goto("/#/offers/lamps")
    press(page, "Add a rule")
    page.get_by_label("About").select_option("Customer's attribute")
    page.get_by_label("Test").select_option("Is one of")
    confirm(page, "Add the condition", {"Which": "class", "Value": "business"})
    expect(rules := card(page, "Who may be offered it")).to_contain_text("Class is business")
    press(rules, "Remove")
    assert demo.call("GET", "/v1/recommender/offers/lamps")["eligibility"]
    confirm(page, "Remove it")
    expect(rules).to_contain_text("Everyone")
    press(page, "Delete")
    confirm(page, "Delete the offer")
    assert demo.http.get("/v1/recommender/offers/lamps").status_code == 404


def test_an_audience_by_trait_is_downloaded_and_segments_are_read(signed_in, demo):
    page = signed_in("campaigns", "audiences")
    card(page, "By trait").get_by_role("link", name="Retired").press("Enter")
    expect(card(page, "Audience")).to_contain_text("The best")
    best = demo.call("GET", "/v1/traits/catalogue/retired/audience")["items"]
    assert [row["customer_id"] for row in rows_of(downloaded(page, "Download"))] == [one["customer_id"] for one in best]
    page.goto("/#/audiences?tab=segments")
    expect(page.get_by_role("region")).to_have_count(len(demo.call("GET", "/v1/recommender/segments")["items"]))
    assert_sound(page)
    page.get_by_role("link", name="of all").first.press("Enter")
    member = demo.call("GET", "/v1/recommender/segments/1/customers")["items"][0]["customer_id"]
    expect(card(page, "Its customers today").get_by_role("link").first).to_have_text(member)
    assert_sound(page)
