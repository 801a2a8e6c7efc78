"""A data steward's work."""

import re

from playwright.sync_api import expect

from tests.gateway.imports.files import workbook
from tests.services.ebike.test_recordings import cff
from tests.support.browser import assert_sound, card, confirm, downloaded, press, submit


def write_file(path, header, cells):
    rows = [f"2025-01-{day:02} {hour:02}:00,{cells}" for day in range(1, 15) for hour in range(24)]
    path.write_text("\n".join([header, *rows]))
    return path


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
    expect(card(page, "What it wrote to").get_by_role("link")).to_have_text(["steward-a", "steward-b"])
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
    expect(page.locator("tbody tr").first).to_contain_text(re.compile("Preview of a file.*By youAsked a question"))


def test_the_columns_of_a_workbook_of_customers_are_pointed_at(signed_in, demo, tmp_path):
    (file := tmp_path / "crm.xlsx").write_bytes(workbook({"CRM": [["Our list"], ["Ref", "Who"], ["0042", "Ada Mill"]]}))
    page = signed_in("steward", "import?kind=customers")
    page.locator("input[type=file]").set_input_files(file)
    expect(crm := card(page, "crm.xlsx")).to_contain_text("Customers need “Customer ID”")
    expect(crm.locator("tbody td")).to_have_text(["0042", "Ada Mill"])
    crm.get_by_label("Column Ref holds").select_option("Customer ID")
    crm.get_by_label("Column Who holds").select_option("Name")
    assert_sound(page)
    press(crm, "Check again")
    press(crm, "Import")
    expect(crm).to_contain_text("crm.xlsx is imported")
    assert demo.call("GET", "/v1/customers/0042")["name"] == "Ada Mill"


def test_stopping_an_import_asks_first_and_says_what_was_stored(signed_in, tmp_path):
    page = signed_in("steward", "import")
    (file := tmp_path / "long.csv").write_text("meter_id,start,kwh\nlong,2025-01-01T00:00Z,1\nlong,2025-01-01T01:00Z,1")
    page.locator("input[type=file]").set_input_files(file)
    expect(long := card(page, "long.csv")).to_contain_text("Nothing is stored yet")

    # A file that is slow enough to stop would slow the tests, so this import's replies are made up.
    job = {"id": "slow", "kind": "import", "status": "running", "progress": 0.5}
    page.route("**/v1/imports?*", lambda route: route.fulfill(json=job))
    page.route("**/v1/jobs/slow", lambda route: route.fulfill(json=job))
    page.route("**/v1/jobs/slow/cancel?*", lambda route: (job.update(status="cancelled"), route.fulfill(json=job)))
    page.route("**/v1/imports/slow", lambda route: route.fulfill(json={"stored": {"series": 750, "records": 0}}))
    press(long, "Import")
    press(long, "Stop")
    expect(page.get_by_role("dialog").get_by_role("button", name="Cancel")).to_be_focused()
    assert job["status"] == "running"
    confirm(page, "Stop it")
    expect(long).to_contain_text("Before it stopped, it stored data for 750 meters")


def test_a_model_is_exported_and_imported_and_the_steward_sees_whose_job_it_was(signed_in, page, demo):
    page.goto("/#/models")
    file = downloaded(page, "Export", card(page, "Forecasts").locator("tbody tr").last)
    press(card(page, "Forecasts"), "Import")
    (chooser := page.get_by_label("A file that Meterlens exported")).set_input_files(__file__)
    submit(page, "Import the model")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    chooser.set_input_files(file)
    confirm(page, "Import the model")
    newest = demo.call("GET", "/v1/models/load-forecast")["items"][0]
    assert (newest["origin"], newest["live"]) == ("imported", False)
    expect(card(page, "Forecasts").locator("tbody tr").first).to_contain_text("Imported")

    steward = signed_in("steward", "models?tab=jobs&kind=model-import")
    expect(steward.locator("tbody tr").first).to_contain_text("By the admin keySucceeded")
    steward.get_by_role("tab", name="Models").press("Enter")
    expect(card(steward, "Forecasts")).to_contain_text("Promote")
    expect(steward.get_by_role("button", name="Export")).to_have_count(0)


def test_what_the_models_learn_from_is_kept_on_screen(signed_in, demo):
    page = signed_in("steward", "models?tab=traits")
    press(page, "Add a rule")
    confirm(page, "Save the rule", {"name": "Big home", "column": "rooms", "Value": "5"})
    (rule,) = (rule for rule in demo.call("GET", "/v1/traits/rules")["items"] if rule["trait"] == "big_home")
    assert (rule["question"], rule["kind"], rule["threshold"]) == ("rooms", "at_least", 5)
    assert_sound(page)
    press(page.get_by_role("row", name="Big home"), "Delete")
    confirm(page, "Delete the rule")

    page.get_by_role("tab", name="Recordings").press("Enter")
    press(page, "Add a recording")
    page.get_by_label("A COMTRADE file").set_input_files({"name": "a.cff", "mimeType": "text/plain", "buffer": cff()})
    page.get_by_label("It is").select_option("An e-bike's charger")
    confirm(page, "Add the recording", {"name": "Bench charger"})
    assert [one["is_charger"] for one in demo.call("GET", "/v1/ebike-monitor/recordings")["items"]] == [True]
    press(page.get_by_role("row", name="Bench charger"), "Delete")
    confirm(page, "Delete the recording")
    expect(page.get_by_text("There are none")).to_be_visible()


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
    expect(newest).not_to_contain_text("Live")
    assert demo.call("GET", "/v1/models/recommender")["items"][1:] == versions

    page.goto("/#/fleet?tab=schedules")
    press(row := page.get_by_role("row", name="Run: traits"), "Schedule")
    page.get_by_label("Days between turns").fill("7")
    confirm(page, "Save")
    assert [schedule["every_days"] for schedule in demo.call("GET", "/v1/schedules")["items"]] == [7]
    press(row, "End")
    confirm(page, "End it")
    expect(row).to_contain_text("Not scheduled")


def test_a_fleet_run_fills_an_audience_that_asked_for_one(signed_in):
    page = signed_in("steward", "audiences/ev?by=equipment")
    expect(card(page, "Audience")).to_contain_text("A data steward can start a fleet run of appliances.")
    page.get_by_role("link", name="Fleet runs").press("Enter")
    press(row := page.get_by_role("row", name="Appliances"), "Run now")
    confirm(page, "Start the run")
    expect(row).to_contain_text("have a result", timeout=120_000)
    assert "synthetic-001" in downloaded(page, "Download results", row).read_text()
    row.get_by_role("link", name="have a result").press("Enter")
    expect(page.get_by_role("row", name="synthetic-001")).to_contain_text("Has a result")
    page.go_back()
    page.go_back()
    expect(card(page, "Audience")).to_contain_text("The best")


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
    expect(page.locator("tbody")).to_contain_text("€0.10 from 22:00 to 24:00, Sat")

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
