import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from meterlens_nilm.similar_homes.groups import MAX_POOL, blurred_quartiles, group_of, pool_of
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.store.tables.equipment import equipment_inferences
from tests.services.nilm.accounts import TODAY, add_home, steady
from tests.services.nilm.household import change_customer
from tests.support.in_process import assert_problem


def add_street(platform, count, first=0, base_kwh=200, site_id="s", **attributes):
    """Store homes that use 10 kWh more in February than the one before."""
    for number in range(count):
        id_ = f"h{first + number}"
        readings = steady(-35, kw=(base_kwh + 10 * number) / 672, step_s=DAY_S)
        add_home(platform, readings, meter_id=id_, customer_id=id_, site_id=site_id)
        change_customer(platform, id_, attributes=attributes)


def ask(client, customer_id="h0", **query):
    return client.get(f"/v1/nilm/customers/{customer_id}/similar-homes", params=query)


def test_a_home_stands_among_those_like_it(platform, client):
    add_street(platform, 21, dwelling="flat")
    add_street(platform, 21, first=21, base_kwh=600, dwelling="house")
    low, high = (ask(client, id_).json() for id_ in ("h0", "h20"))
    assert (low["start"], low["import_kwh"], low["min_homes"]) == ("2025-02-01T00:00:00Z", 200, 20)
    assert (low["standing"], high["standing"], low["alike_in"]) == ("lowest_quarter", "highest_quarter", ["dwelling"])
    assert 290 <= low["median_kwh"] == high["median_kwh"] <= 310
    assert 690 <= ask(client, "h21", month="2025-02").json()["median_kwh"] <= 710
    assert_problem(ask(client, month="2025-01"), 422, "not_enough_data", "January 2025")


def test_homes_with_an_ev_are_compared_with_each_other(platform, client):
    add_street(platform, 21)
    add_street(platform, 21, first=21, base_kwh=600)
    found = {"name": "ev", "data_until": TODAY, "model": "test"}
    rows = [found | {"customer_id": f"h{number}", "probability": 0.9 if number > 20 else 0.1} for number in range(42)]
    with platform.records.write() as connection:
        connection.execute(equipment_inferences.insert(), rows)
    reply = ask(client, "h21").json()
    assert (reply["alike_in"], reply["standing"]) == (["ev"], "lowest_quarter")


def test_those_who_opt_out_businesses_and_other_sites_do_not_count(platform, client):
    add_street(platform, 21)
    add_street(platform, 2, first=21, site_id="elsewhere")
    for change, undo in [({"opted_out": True}, {"opted_out": False}), ({"customer_class": "business"}, {})]:
        assert ask(client).status_code == 200
        change_customer(platform, "h5", **change)
        assert_problem(ask(client), 422, "not_enough_data", "Fewer than 20")
        assert ask(client, "h5").json()["code"] in ("opted_out", "not_applicable")
        change_customer(platform, "h5", **undo)


@given(st.integers(21, 150), st.integers(0, 100))
def test_groups_are_large_and_never_overlap(count, seed):
    rng = np.random.default_rng(seed)
    values = [{"kind": "abbcc"[rng.integers(5)], "area": int(rng.integers(5))} for _ in range(count)]
    homes = {f"h{n}": {name: v for name, v in own.items() if rng.random() < 0.9} for n, own in enumerate(values)}
    groups = {frozenset(group_of(id_, homes, ["kind", "area"])[0]) for id_ in homes}
    assert min(map(len, groups)) > 20
    assert sum(map(len, groups)) == count


def test_a_home_that_leaves_cannot_be_worked_out_from_before_and_after():
    others = np.random.default_rng(0).lognormal(5.7, 0.4, 21).tolist()
    lowest, highest = min(others), max(others)
    for kwh in (np.linspace(1, lowest, 60), np.linspace(highest, 100 * highest, 60)):
        # However extreme the home is, the figures stay among the others', and do not follow its use.
        medians = [blurred_quartiles([*others, own])[1] for own in kwh]
        assert np.quantile(others, 0.35) < min(medians) <= max(medians) < np.quantile(others, 0.65)
        assert blurred_quartiles(others)[1] in medians


def test_a_large_site_is_dealt_into_pools_that_never_overlap():
    ids = [f"h{number}" for number in range(1800)]
    pools = {frozenset(pool_of(id_, ids)) for id_ in ids[:30]}
    assert sum(map(len, pools)) == len(ids)
    assert max(map(len, pools)) < 1.2 * MAX_POOL
