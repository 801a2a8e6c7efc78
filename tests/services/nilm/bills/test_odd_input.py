import pytest

from meterlens_shared.series.arrays import DAY_S
from tests.services.nilm.accounts import add_home, day, put_tariff, steady
from tests.services.nilm.household import add_meter
from tests.support.stored import store_readings

QUERIES = [
    ("bill", {"to": "1971-01-01T00:00:00Z"}, 422),
    ("bill", {"from": "2199-12-31T23:59:59Z"}, 422),
    ("bill", {"from": "2025-03-02T10:00:01Z", "to": "2025-03-02T10:00:02Z"}, 200),
    ("bill", {"from": "2024-02-29T00:00:00Z", "to": "2025-03-01T00:00:00Z"}, 200),
    ("bill", {"from": day(-3), "to": day(90)}, 200),
    ("bill", {"from": day(-3), "to": day(900)}, 200),
    ("bill", {}, 200),
    ("tariff-comparison", {}, 200),
    ("similar-homes", {"month": "2199-12"}, 422),
    ("similar-homes", {}, 422),
]


@pytest.mark.parametrize(
    ("channel", "kw", "step_s"),
    [("export", 1, 3600), ("import", 0, 3600), ("import", -1, 3600), ("import", 1, 35 * DAY_S)],
    ids=["export alone", "zeros", "negative", "two long readings"],
)
def test_odd_readings_and_periods_get_an_answer_or_a_refusal(platform, client, channel, kw, step_s):
    add_meter(platform, timezone="America/Santiago", site_id="s")
    store_readings(platform, "m", steady(-70, kw=kw, step_s=step_s), channel)
    put_tariff(client, since="1971-01-01", tiers=[{"above_kwh": 1, "extra_per_kwh": 1}], tiers_reset="year")
    for route, query, status in QUERIES:
        assert client.get(f"/v1/nilm/customers/c/{route}", params=query).status_code == status, (route, query)


def test_the_first_hours_of_readings_make_a_bill(platform, client):
    add_home(platform, steady(-1)[3:6])
    reply = client.get("/v1/nilm/customers/c/bill").json()
    assert (reply["import_kwh"], reply["previous"], reply["projection"]) == (1.5, None, None)


def test_negative_readings_are_not_read_out_as_use(platform, client):
    add_home(platform, steady(-60, kw=-0.5))
    assert "you sent back 360 kWh more than you took" in client.get("/v1/nilm/customers/c/bill").json()["summary"]
