"""What campaigns saved, on simulated homes whose saving is planted."""

from datetime import date

import numpy as np
import pytest

from meterlens_gateway.privacy.service import erase_customer
from meterlens_recommender.campaigns.service import results
from meterlens_shared.clock import to_time
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals, Samples
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.series.readings import write_readings
from meterlens_shared.store.series.samples import write_weather
from meterlens_shared.store.tables.tariffs import tariff_assignments, tariffs
from tests.services.recommender.town import add_customers, settle
from tests.support.in_process import assert_problem, run_job

FIRST_DAY = (date(2025, 1, 1) - date(1970, 1, 1)).days
DAYS = 120  # to the end of April
START = 59  # 1 March
TEMP_C = 4 + np.arange(DAYS) / 12 + np.random.default_rng(0).normal(0, 3, DAYS)


def at(day):
    return to_time((FIRST_DAY + day) * DAY_S).isoformat()


def hourly_kwh(number):
    """Days × 24. Homes differ threefold in size, and every other one heats."""
    random = np.random.default_rng(number)
    kw = random.uniform(0.2, 0.6) + 0.04 * (number % 2) * np.maximum(15 - TEMP_C, 0)
    return kw[:, None] * random.lognormal(0, 0.1, (DAYS, 24))


def store(platform, kwh_by_meter, first_day=0):
    with platform.series.write() as connection:
        for meter_id, kwh in kwh_by_meter.items():
            start = (FIRST_DAY + first_day) * DAY_S + HOUR_S * np.arange(kwh.size)
            readings = Intervals(start, start + HOUR_S, kwh.ravel(), np.zeros(kwh.size, np.uint8))
            write_readings(connection, meter_id, "import", readings[np.isfinite(readings.kwh)])


@pytest.fixture
def homes(api):
    """Each home's true use without any campaign. The store has it up to the start."""
    ids, _ = settle(api.platform, 50, rated=False)
    with api.platform.records.write() as connection:
        upsert_meters(connection, [{"id": id_, "customer_id": id_, "timezone": "UTC", "site_id": "s"} for id_ in ids])
    with api.platform.series.write() as connection:
        write_weather(connection, "s", Samples((FIRST_DAY + np.arange(DAYS)) * DAY_S + 12 * HOUR_S, TEMP_C))
    use = {id_: hourly_kwh(number) for number, id_ in enumerate(ids)}
    store(api.platform, {id_: kwh[:START] for id_, kwh in use.items()})
    return use


def create(api, ids, **fields):
    body = {"offer_id": "audit", "customer_ids": list(ids), "control_share": 0.5, "seed": 0, "start": at(START)}
    campaign = api.call("POST", "/campaigns", json=body | fields)
    path = f"/campaigns/{campaign['id']}"
    targets = [one["customer_id"] for one in api.get(f"{path}/members", group="target")["items"]]
    return campaign, f"{path}/results", targets


def assert_finds(estimate, truth, rel):
    assert estimate["value"] == pytest.approx(truth, rel=rel)
    assert estimate["lower"] < estimate["value"] < estimate["upper"]


def test_energy_money_and_peak_are_found_month_by_month(api, homes):
    rates = [{"start": "16:00", "end": "20:00", "price_per_kwh": 0.5}]
    terms = {"name": "Dear evenings", "currency": "EUR", "price_per_kwh": 0.1, "rates": rates}
    with api.platform.records.write() as connection:
        upsert(connection, tariffs, [{"id": "t", "terms": terms}])
        rows = [{"customer_id": id_, "since": "2025-03-01", "tariff_id": "t"} for id_ in homes]
        upsert(connection, tariff_assignments, rows)
    campaign, path, targets = create(api, homes)
    earlier = [np.mean([homes[id_][:START].sum() for id_ in homes if (id_ in targets) == side]) for side in (0, 1)]
    assert earlier[0] == pytest.approx(earlier[1], rel=0.02)
    assert 0 < campaign["detectable"]["savings_pct"] < 5
    assert api.get(path)["verdict"] == "too_few_readings"

    # From April, the targets halve their use from 16:00 to 20:00.
    april_evenings = np.s_[90:, 16:20]
    without = sum(homes[id_][START:].sum() for id_ in targets)
    saved = sum(homes[id_][april_evenings].sum() / 2 for id_ in targets)
    for id_ in targets:
        homes[id_][april_evenings] /= 2
    store(api.platform, {id_: kwh[START:] for id_, kwh in homes.items()}, START)

    found = api.get(path)
    march, april = found["months"]
    assert (found["verdict"], found["days"], found["currency"], found["warnings"]) == ("saved", 61, "EUR", [])
    assert found["savings_pct"] == pytest.approx(100 * saved / without, abs=0.5)
    assert found["baseline"]["others_savings_pct"] == pytest.approx(0, abs=2)
    assert (march["start"], march["days"], march["verdict"]) == ("2025-03-01T00:00:00Z", 31, "not_clear")
    assert_finds(april["saved_kwh"], saved, rel=0.1)
    assert_finds(april["saved_money"], 0.5 * saved, rel=0.1)
    assert_finds(april["saved_peak_kw"], saved / 30 / 4, rel=0.1)
    assert "not clear yet" in api.get(path, to=at(90))["summary"]


def test_losses_gaps_and_second_meters_are_counted_and_save_nothing(api, homes, monkeypatch):
    _, path, targets = create(api, homes, end=at(DAYS))
    erased, opted_out, mover, silent, replaced, gappy, taker, *_ = targets
    add_customers(api.platform, {"next": {}})
    homes[gappy][START:100] = np.nan  # so that only mild days are read
    later = {id_: kwh[START:] for id_, kwh in homes.items() if id_ != silent}
    later[opted_out] = later[opted_out] * 100
    later[mover][20:] *= 100  # the next tenant's
    store(api.platform, later | {replaced: later[replaced][:30]}, START)
    with api.platform.records.write() as connection:
        handover = {"id": mover, "customer_id": "next", "customer_since": to_time((FIRST_DAY + START + 20) * DAY_S)}
        upsert_meters(connection, [handover, {"id": "new", "customer_id": replaced, "timezone": "UTC", "site_id": "s"}])
    store(api.platform, {"new": later[replaced][30:]}, START + 30)
    erase_customer(api.platform, erased)
    add_customers(api.platform, {opted_out: {}}, opted_out=True)
    for customer_id, day in ((taker, 70), (opted_out, 70), (gappy, 10)):
        api.tell(customer_id, "audit", "accepted", time=at(day))

    found = api.get(path)
    counts = {"drawn": 25, "erased": 1, "opted_out": 1, "without_readings": 1, "compared": 22, "left": 1, "accepted": 1}
    assert {name: found["targets"][name] for name in counts} == counts
    assert found["take_up_rise_pct"]["value"] == pytest.approx(100 / 23)
    assert (found["verdict"], found["saved_money"]) == ("not_clear", None)
    assert abs(found["savings_pct"]) < 1

    monkeypatch.setattr(results, "MAX_MEMBERS_IN_REQUEST", 10)
    assert_problem(api.request("GET", path), 413, "too_large", "POST")
    assert run_job(api.platform, api.request("POST", path)).result == found


def test_a_retrofit_is_measured_against_baselines_and_matched_homes(api, homes):
    chosen = list(homes)[1:24:2]  # homes that heat, and whose use falls in spring anyway
    starts = {id_: START + 2 * number for number, id_ in enumerate(chosen)}
    dates = {id_: at(day) for id_, day in starts.items()}
    saved = sum(homes[id_][day:].sum() / 10 for id_, day in starts.items())
    for id_, day in starts.items():
        homes[id_][day:] *= 0.9
    store(api.platform, {id_: kwh[START:] for id_, kwh in homes.items()}, START)
    campaign, path, _ = create(api, chosen, control_share=0, starts=dates)

    found = api.get(path)
    assert (campaign["design"], found["verdict"], found["take_up_rise_pct"]) == ("matched", "saved", None)
    assert "weaker evidence" in found["summary"]
    assert found["savings_pct"] == pytest.approx(10, abs=1.5)
    assert found["baseline"]["savings_pct"] == pytest.approx(10, abs=2)
    assert_finds(found["saved_kwh"], saved, rel=0.15)
    assert all("audit" in api.scores(id_) for id_ in homes)
