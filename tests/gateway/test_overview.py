from tests.support.data import intervals
from tests.support.stored import store_readings


def test_each_customer_is_counted_under_what_they_lack(gateway, each_platform):
    for name, days in {"long": 30, "short": 20, "moved-out": 30}.items():
        gateway.put(f"/v1/meters/{name}", json={"timezone": "UTC", "customer_id": name})
        store_readings(each_platform, name, intervals("2025-01-01T00:00Z", [1] * 48 * days))
    gateway.put("/v1/meters/moved-out", json={"customer_id": "moved-in", "customer_since": "2025-01-30T00:00:00Z"})
    gateway.put("/v1/customers/shop", json={"class": "business"})

    overview = gateway.get("/v1/overview").json()

    reach = {
        s["service"]: (s["customers"], {k["reason"]: k["customers"] for k in s["lacking"]})
        for s in overview["services"]
    }
    assert reach["load-forecast"] == (2, {"under two weeks of readings": 1, "no meter": 2})
    assert reach["traits"] == (
        0,
        {"no trained model": 1, "no meter": 1, "under four weeks of readings": 2, "a business, not a household": 1},
    )
    assert (overview["customers"], overview["meters"]) == (5, 3)
    assert overview["data"][0] == {"kind": "readings", "sources": 3, "fresh": 0, "latest": "2025-01-31T00:00:00Z"}
