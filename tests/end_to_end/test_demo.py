import ipaddress
import re
import shutil
from datetime import datetime

import pytest

from meterlens_cli.demo import plug_ins
from meterlens_shared.errors import Unavailable
from tests.support.product import DEMO_CUSTOMER, SECTIONS
from tests.support.servers import skip_outside_ci

VIEW = f"/v1/customers/{DEMO_CUSTOMER}/view"


def test_it_prints_the_address_the_key_and_a_view(demo):
    printed = demo.log.read_text()
    for expected in (demo.url, demo.key, DEMO_CUSTOMER, "synthetic", *SECTIONS):
        assert expected in printed


def test_every_section_of_the_view_has_data(demo):
    view = demo.call("GET", VIEW)
    assert {section: (view[section]["status"], view[section]["stale"]) for section in SECTIONS} == dict.fromkeys(
        SECTIONS, ("ok", False)
    )
    assert view["synthetic"]


def test_the_view_speaks_of_one_period_and_one_weather(demo):
    view = demo.call("GET", "/v1/customers/synthetic-002/view")
    bill, forecast = view["bill"]["data"], view["forecast"]["data"]
    assert [bill[name] for name in ("start", "end")] == [forecast["last_30_days"][name] for name in ("start", "end")]
    weather_kwh = sum(cause["kwh"] for cause in bill["causes"] if cause["name"] in ("heating", "cooling"))
    assert weather_kwh == pytest.approx(forecast["against_previous_30_days"]["weather_kwh"], rel=0.02, abs=0.1)
    appliances = demo.call("GET", "/v1/customers/synthetic-010/view")["appliances"]["data"]
    assert datetime.fromisoformat(appliances["start"]) == datetime.fromisoformat(bill["start"])


def test_the_homes_have_panels_tariffs_and_similar_homes(demo):
    route = "/v1/nilm/customers/synthetic-004"
    bill = demo.call("GET", f"{route}/bill")
    assert min(bill["cost"]["export_credit"], bill["last_year"]["export_kwh"]) > 0
    assert "exports" in demo.call("GET", f"{route}/similar-homes")["alike_in"]
    assert len(demo.call("GET", f"{route}/tariff-comparison")["items"]) == 3


@pytest.mark.parametrize(("number", "name"), [(4, "solar"), (5, "air_conditioning"), (6, "ebike")])
def test_the_homes_equipment_is_found(demo, number, name):
    items = demo.call("GET", f"/v1/nilm/customers/synthetic-{number:03}/equipment")["items"]
    assert name in [item["name"] for item in items if item["probability"] > 0.5]


def test_the_plug_in_was_confirmed(demo):
    (alert,) = demo.call("GET", "/v1/ebike-monitor/alerts", params={"meter_id": DEMO_CUSTOMER})["items"]
    assert alert["confirmed_at"]


def test_an_outage_holds_the_demo_up_for_one_window_at_a_time(monkeypatch):
    tried = []

    def unavailable(client, meter, window):
        tried.append(window.start_s)
        raise Unavailable("Nothing answers.")

    monkeypatch.setattr(plug_ins, "post_window", unavailable)
    player = plug_ins.PlugIns(client=None)
    assert [(player.send_next(), len(tried)) for _ in range(3)] == [(True, 1), (True, 2), (True, 3)]
    assert tried == sorted(set(tried))


def test_a_view_shows_only_what_the_key_may_see(demo):
    key = demo.call("POST", "/v1/keys", json={"name": "CRM", "scopes": ["records:read", "offers:read"]})["key"]
    with demo.client(key) as crm:
        reply = crm.get(VIEW)
    assert [reply.json()[section]["status"] for section in SECTIONS] == ["forbidden", "ok", *["forbidden"] * 3]
    assert not re.search(
        "children|retired|electric.(heating|vehicle)",
        str([i["reasons"] for i in reply.json()["offers"]["data"]["items"]]),
    )


def test_many_views_come_in_the_order_asked(demo):
    views = demo.call("POST", "/v1/views", json={"customer_ids": ["synthetic-009", "nobody", "synthetic-008"]})
    assert [view["customer"]["id"] for view in views["items"]] == ["synthetic-009", "synthetic-008"]
    assert (views["not_found"], views["items"][0]["ebike"]["status"]) == (["nobody"], "no_data")


def test_opting_out_stops_profiling_and_nothing_else(demo):
    demo.call("PUT", "/v1/customers/synthetic-050", json={"opted_out": True})
    view = demo.call("GET", "/v1/customers/synthetic-050/view")
    assert [view[section]["status"] for section in ("traits", "appliances", "forecast")] == [
        "opted_out",
        "opted_out",
        "ok",
    ]
    assert view["offers"]["status"] == "opted_out" or view["offers"]["data"]["basis"] == "popularity"


def test_the_product_contacts_nothing_but_its_own_parts(demo):
    if not shutil.which("strace"):
        skip_outside_ci("strace is not installed")
    contacts = re.findall(r'port=htons\((\d+)\).*?"([\d.:a-f]+)"', (demo.folder / "contacts").read_text())
    assert len(set(contacts)) >= 7, "the trace should have seen the gateway, the five services and Redis"
    assert {host for port, host in contacts if port == "53" or not ipaddress.ip_address(host).is_loopback} == set()
