"""A data steward sets up a source and follows it: in the console, on the command line and from Python."""

import json
import os
import subprocess

import pytest
from playwright.sync_api import expect

import meterlens
from tests.support.browser import assert_sound, card, confirm, press, submit
from tests.support.product import PROGRAM

READINGS = "meter_id,time,kwh\nfetched,2025-01-01T00:00Z,{0}\nfetched,2025-01-01T01:00Z,{0}\n"


@pytest.fixture
def folder(demo, request):
    (made := demo.folder / "incoming" / request.node.name).mkdir(parents=True)
    yield made
    demo.http.delete("/v1/sources/head-end")
    demo.http.delete("/v1/meters/fetched")


def test_a_source_is_added_tested_and_started_and_its_refused_file_is_corrected(signed_in, demo, folder):
    (folder / "usage.csv").write_text(READINGS.format(1.5))
    page = signed_in("steward", "sources")
    press(page, "Add a source")
    page.locator("[name=folder]").fill(str(demo.folder))
    submit(page, "Save", {"Name": "head-end", "seconds to stay unchanged": "0"})
    expect(page.get_by_role("alert")).to_contain_text("METERLENS_SOURCE_FOLDERS")
    assert_sound(page)
    page.locator("[name=folder]").fill(str(folder))
    confirm(page, "Save")
    press(page, "Test")
    expect(card(page, "Test")).to_contain_text("3.0 kWh")
    assert demo.http.get("/v1/meters/fetched").status_code == 404

    (folder / "<b>wrong.csv").write_text("name,phone\nSmith,07700\n")
    press(page, "Start")
    expect(card(page, "Files").get_by_role("row", name="usage.csv")).to_contain_text("Imported")
    expect(card(page, "Alarms")).to_contain_text("<b>wrong.csv")
    assert_sound(page)
    page.get_by_role("navigation").get_by_role("link", name="Overview").press("Enter")
    page.get_by_role("link", name="head-end").press("Enter")
    (folder / "<b>wrong.csv").write_text(READINGS.format(2))
    press(page, "Fetch now")
    expect(page.get_by_text("Working")).to_be_visible()
    assert demo.call("GET", "/v1/meters/fetched/readings")["items"][0]["import_kwh"] == 2

    press(page, "Pause")
    expect(page.get_by_role("button", name="Start")).to_be_visible()
    press(page, "Edit")
    page.get_by_label("Where").select_option("URL")
    page.locator("[name=url]").fill("https://weather.invalid/hourly.csv?key=the-key")
    confirm(page, "Save")
    press(page, "Edit")
    confirm(page, "Save", {"Minutes between looks": "30"})
    saved = demo.call("GET", "/v1/sources/head-end")
    assert (saved["credentials_set"], saved["schedule"]["every_minutes"], saved["paused"]) == (["path"], 30, True)
    assert "the-key" not in page.content()
    press(page, "Delete")
    confirm(page, "Delete")
    expect(page.get_by_text("There are no sources yet.")).to_be_visible()


def test_python_and_the_command_line_wait_for_a_sources_imports(demo, folder):
    def command(*arguments, **options):
        env = os.environ | {"METERLENS_URL": demo.url, "METERLENS_KEY": demo.key}
        return subprocess.run([*PROGRAM, "sources", *arguments], env=env, capture_output=True, text=True, **options)

    definition = {"place": {"type": "folder", "folder": str(folder)}, "kind": "readings", "settle_s": 0}
    definition |= {"schedule": {"timezone": "UTC"}, "paused": True}
    (folder / "usage.csv").write_text(READINGS.format(1))
    with meterlens.Client(demo.url, demo.key) as client:
        saved = client.save_source("head-end", **definition)
        assert client.test_source("head-end")["dry_run"]["receipt"]["import_kwh"] == 2
        assert [each["receipt"]["new"] for each in client.fetch_source("head-end")["imports"]] == [2]
    assert json.loads(command("save", "head-end", "-", input=json.dumps(definition)).stdout)["place"] == saved["place"]
    (folder / "wrong.csv").write_text("name,phone\nSmith,07700\n")
    fetched = command("fetch", "head-end")
    assert (fetched.returncode, "Taken: 1." in fetched.stdout, "of wrong.csv: " in fetched.stdout) == (1, True, True)
