"""A data steward's work."""

import re

from playwright.sync_api import expect

from tests.support.browser import assert_sound, card, press


def write_file(path, header, cells):
    rows = [f"2025-01-{day:02} {hour:02}:00,{cells}" for day in range(1, 15) for hour in range(24)]
    path.write_text("\n".join([header, *rows]))
    return path


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def answer(place, answers):
    while answers:
        (question := place.locator("input[required]")).fill(answers.pop(question.get_attribute("name")))
        press(place, "Continue")


def first_kwh(demo, meter):
    return demo.call("GET", f"/v1/meters/{meter}/readings?limit=1")["items"][0]["import_kwh"]


def test_files_are_corrected_mapped_imported_and_undone(signed_in, demo, tmp_path):
    page = signed_in("steward", "import")
    usage = write_file(tmp_path / "usage.csv", "Time,Usage (kWh),Check (kWh)", "1,2")
    flats = write_file(tmp_path / "flats.csv", "Time,steward-a,steward-b", "300,400")
    page.locator("input[type=file]").set_input_files([usage, flats])

    one = card(page, "usage.csv")
    one.get_by_label("Column Check (kWh) holds").select_option("Energy used")
    press(one, "Continue")
    answer(one, {"timezone": "UTC", "meter_id": "steward"})
    expect(one).to_contain_text("672.0 kWh")
    page.locator("input[type=file]").set_input_files(write_file(usage, "Time,Usage (kWh),Check (kWh)", "1,0.5"))
    expect(one).to_contain_text("168.0 kWh")

    other = card(page, "flats.csv")
    other.get_by_label("There is a column for each meter").check()
    other.get_by_text("Read it differently").press("Enter")
    other.get_by_label("Time zone").fill("UTC")
    other.get_by_role("combobox", name="Unit").select_option("W")
    press(other, "Continue")
    expect(other).to_contain_text("235.2 kWh")
    other.get_by_text("Read it differently").press("Enter")
    other.get_by_role("combobox", name="Unit").select_option("kWh")
    expect(other.get_by_role("button", name="Import", exact=True)).to_have_count(0)
    press(other, "Check again")
    press(other, "Save as a profile")
    page.get_by_role("dialog").get_by_label("Name", exact=True).fill("flats")
    confirm(page, "Save")
    assert_sound(page)
    press(page, "Import the 2 files that are ready")
    expect(page.get_by_role("link", name="Open the receipt")).to_have_count(2)
    assert (first_kwh(demo, "steward"), first_kwh(demo, "steward-b")) == (0.5, 400)

    page.goto("/#/reporting?search=steward")
    expect(page.locator("tbody a")).to_have_text(["steward", "steward-a", "steward-b"])
    page.goto("/#/imports?imports.search=flats")
    page.get_by_role("link", name="flats.csv").press("Enter")  # one, since its previews are not listed
    press(page, "Undo")
    confirm(page, "Undo the import")
    expect(card(page, "What the undo did")).to_contain_text("Values removed672")
    assert_sound(page)
    assert demo.http.get("/v1/meters/steward-b").status_code == 404

    page.goto("/#/imports?tab=profiles")
    page.get_by_role("link", name="Import with it").press("Enter")
    page.locator("input[type=file]").set_input_files(flats)
    expect(other).to_contain_text("235,200.0 kWh")
    page.goto("/#/models?tab=jobs&status=failed")
    expect(page.locator("tbody tr").first).to_contain_text("Preview of a fileAsked a question")


def test_a_training_ends_while_the_steward_is_elsewhere(signed_in, demo):
    page = signed_in("steward", "models")
    offers = card(page, "Offers")
    expect(offers).to_contain_text(re.compile(r"Rating error [\d.]+ lower is better"))
    versions = demo.call("GET", "/v1/models/recommender")["items"]
    press(offers, "Train")
    page.get_by_label("It goes live").select_option("never")
    confirm(page, "Start training")
    page.goto("/#/overview")
    card(page, "E-bike alerts").get_by_role("link", name="no waveform windows").press("Enter")
    expect(page.locator("tbody a").first).to_be_visible()
    page.goto("/#/models")
    expect(offers.get_by_role("status")).to_contain_text("did not go live")
    expect(offers.locator("tbody tr")).to_have_count(len(versions) + 1)

    newest = offers.locator("tbody tr").first
    demo.call("POST", f"/v1/models/recommender/versions/{versions[0]['version'] + 1}/promote")
    expect(newest).to_contain_text("Live")
    press(offers, "Roll back")
    confirm(page, "Roll back")
    expect(newest).to_contain_text("Promote")
    assert demo.call("GET", "/v1/models/recommender")["items"][1:] == versions

    page.goto("/#/fleet?tab=schedules")
    press(row := page.get_by_role("row", name="Run: traits"), "Schedule")
    page.get_by_label("Days between turns").fill("7")
    confirm(page, "Save")
    assert [schedule["every_days"] for schedule in demo.call("GET", "/v1/schedules")["items"]] == [7]
    press(row, "End")
    confirm(page, "End it")
    expect(row).to_contain_text("Not scheduled")


def test_a_tariff_is_not_lost_while_its_service_fails(signed_in, demo):
    page = signed_in("steward", "tariffs?search=steward")
    press(page, "Add a tariff")
    form = page.get_by_role("dialog")
    press(form, "Add a rate")
    terms = {"Code": "steward", "Name": "Nights", "Currency": "eur", "Price per kWh": "0.3", "Its price": "0.1"}
    for label, value in (terms | {"From": "22:00"}).items():
        form.get_by_label(label).first.fill(value)
    form.get_by_label("Sat", exact=True).check()
    page.route("**/tariffs/steward", lambda route: route.fulfill(status=503, json={"detail": "It is down."}), times=1)
    press(form, "Add the tariff")
    expect(form.get_by_role("alert")).to_have_text("It is down.")
    assert_sound(page)
    confirm(page, "Add the tariff")
    expect(page.locator("tbody")).to_contain_text("0.1 EUR from 22:00 to 24:00, Sat")

    before = demo.call("GET", "/v1/nilm/tariffs/steward")
    press(page, "Edit")
    form.get_by_label("Closed to new customers").check()
    confirm(page, "Save")
    assert demo.call("GET", "/v1/nilm/tariffs/steward") == before | {"closed": True}


def test_the_reference_needs_no_key_and_tries_a_call_with_one(new_page, page):
    stranger = new_page()
    stranger.goto("/docs")
    stranger.get_by_label("Find a route").fill("opt out")
    stranger.get_by_text("put_customer", exact=True).click()
    expect(stranger.locator("pre").first).to_contain_text('"class": "household"')

    page.goto("/#/reference?search=list_data_sources")
    page.get_by_text("list_data_sources").click()
    page.get_by_text("Try it").press("Enter")
    page.get_by_label("search", exact=True).fill("synthetic-001")
    press(page, "Send")
    expect(page.locator("form pre")).to_contain_text('"id": "synthetic-001"')
    assert_sound(page)
