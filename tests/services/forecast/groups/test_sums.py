"""Groups that are forecast from stored sums. Here any of over three meters is."""

from dataclasses import replace
from itertools import count

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from meterlens_forecast.app import create_app
from meterlens_forecast.groups import repository, sums
from meterlens_forecast.groups.repository import GroupId
from meterlens_gateway.app import create_app as create_gateway
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.series.local_time import resample
from meterlens_shared.store.series import group_sums
from meterlens_shared.store.series.readings import erase_readings, read_readings
from tests.services.forecast.buildings import WEEK, Office, add_meter, ask, column, fallbacks, get, seconds
from tests.support.in_process import admin_client, assert_problem, run_job
from tests.support.queries import recorded_queries

FEEDER = "/groups/feeder/F"
START = "2024-04-22"
NUMBERS = count()


@pytest.fixture(autouse=True)
def _small_groups_are_summed(monkeypatch):
    monkeypatch.setattr(sums, "MAX_DIRECT_METERS", 3)
    monkeypatch.setattr(sums, "METERS_PER_MOVE", 2)


def add_feeder(platform, meters):
    for number, readings in enumerate(meters):
        add_meter(platform, f"m{number}", readings, attributes={"feeder": "F"})


def offices(size, **options):
    return [Office(START, seed=seed, **options).readings() for seed in range(size)]


def times(factor, readings):
    return replace(readings, kwh=factor * readings.kwh)


def test_sums_give_the_same_answers_as_the_meters_and_follow_moves(each_platform, monkeypatch):
    add_feeder(each_platform, offices(5, step_s=1800))
    add_meter(each_platform, "m0", exported=times(0.5, offices(1, step_s=1800)[0]))
    questions = [("", {"step": "30min", "start": "2024-05-30", "actuals": True}), ("", {}), ("/peaks", {})]
    with admin_client(create_app(each_platform)) as client:
        summed = [ask(client, FEEDER + path, **query) for path, query in questions]
        add_meter(each_platform, "m4", attributes={"feeder": "other"})
        assert column(ask(client, FEEDER))[:7] == pytest.approx(3.5 * WEEK, rel=0.05)
        assert ask(client, "/portfolio")["items"] == summed[1]["items"]

        add_meter(each_platform, "m4", attributes={"feeder": "F"})
        monkeypatch.setattr(sums, "MAX_DIRECT_METERS", 100)
        direct = [ask(client, FEEDER + path, **query) for path, query in questions]
    assert GroupId("feeder", "F") not in repository.read_summed_groups(each_platform)
    for number, name in ((0, "kwh"), (0, "actual_kwh"), (1, "expected_kwh"), (2, "peak_kw")):
        assert column(summed[number], name) == pytest.approx(column(direct[number], name), rel=1e-4)
    assert (summed[2]["step_minutes"], summed[2]["meters"]) == (30, 5)


def test_a_request_reads_no_meter_s_readings_once_the_sums_are_there(platform, client):
    add_feeder(platform, offices(4))
    before = ask(client, "/portfolio")
    add_feeder(platform, [Office("2024-06-03", "2024-06-04").readings()] * 4)
    queries = recorded_queries(platform.series)
    assert ask(client, "/portfolio")["data_until"] > before["data_until"]
    assert queries
    assert not [query for query in queries if "FROM readings" in query]


def test_a_late_factory_counts_by_its_size_and_a_replaced_meter_once(platform, client):
    late_factory = times(20, Office(START, "2024-05-29").readings())
    old = [Office(START, "2024-05-15 20:00", seed=seed).readings() for seed in (1, 2)]
    new = [Office("2024-05-15", seed=seed).readings() for seed in (3, 4)]
    add_feeder(platform, [late_factory, *old, *new, *offices(2)])
    reply = ask(client, FEEDER)
    assert column(reply)[:7] == pytest.approx(24 * WEEK, rel=0.1)
    assert (reply["meters"], reply["data_until"][:10], "estimated_meters" in fallbacks(reply)) == (
        5,
        "2024-06-03",
        True,
    )


def test_a_wrong_file_that_is_corrected_leaves_no_trace(platform, client):
    meters = [*offices(4), Office(START, "2024-05-29").readings()]
    add_feeder(platform, [*meters[:4], None])
    ask(client, FEEDER)
    add_meter(platform, "m4", times(1000, meters[4]))
    add_meter(platform, "m4", meters[4])
    add_meter(platform, "m0", Office("2026-01-01", "2026-01-01 01:00").readings())
    assert column(ask(client, FEEDER))[:7] == pytest.approx(5 * WEEK, rel=0.05)


def test_an_undone_import_and_a_deleted_meter_leave_the_sums_as_if_they_had_never_been(platform, client):
    add_feeder(platform, offices(4))
    before = ask(client, FEEDER)
    add_meter(platform, "gone", offices(1)[0], attributes={"feeder": "F"})
    assert ask(client, FEEDER)["meters"] == 5
    wrong = "meter_id,timestamp,kwh\n" + "".join(f"m0,2024-06-02T{hour:02}:00Z,{hour % 5 + 7}\n" for hour in range(24))
    with admin_client(create_gateway(platform)) as gateway:
        assert gateway.delete("/v1/meters/gone").is_success
        assert "gone" not in repository.read_members(platform, GroupId("feeder", "F"))
        job = run_job(platform, gateway.post("/v1/imports?kind=readings", content=wrong))
        assert job.status == "succeeded", job.error
        assert ask(client, FEEDER)["items"] != before["items"]
        assert run_job(platform, gateway.post(f"/v1/imports/{job.id}/undo")).status == "succeeded"
    assert ask(client, FEEDER) == before


def test_a_group_that_takes_too_long_to_sum_says_so_and_is_finished_meanwhile(platform, client, monkeypatch):
    add_feeder(platform, offices(5))
    monkeypatch.setattr(sums, "REQUEST_BUDGET_S", -1)
    assert_problem(get(client, FEEDER), 409, "still_summing", "3 of its 5 meters")
    sums.keep_sums(platform)
    assert ask(client, FEEDER)["meters"] == 5
    assert_problem(get(client, FEEDER, start="2024-04-25"), 422, "not_enough_data", "3 days")
    assert_problem(get(client, FEEDER, start="2020-01-01"), 422, "not_enough_data", "0 days")


CHANGES = st.tuples(
    st.sampled_from(["write", "write", "erase", "move"]),
    st.integers(0, 5),
    st.integers(0, 3 * 288),
    st.integers(1, 30),
    st.sampled_from([300, 900, 2700, 3600, DAY_S]),
)


@settings(max_examples=12)
@given(st.lists(CHANGES, min_size=3, max_size=10))
def test_after_any_changes_the_sums_are_those_of_the_members_readings(platform, changes):
    group = GroupId("feeder", f"F{next(NUMBERS)}")
    ids = [f"{group.value}-{number}" for number in range(6)]
    members = set(ids[:5])
    for meter_id in ids:
        add_meter(platform, meter_id, attributes={"feeder": group.value if meter_id in members else "none"})
    sums._synchronise(platform, group, np.inf)
    for kind, number, offset, length, step_s in changes:
        start = seconds(START) + 300 * offset + step_s * np.arange(length)
        if kind == "write":
            quality = (3 * (start % 7 == 0)).astype(np.uint8)
            add_meter(platform, ids[number], Intervals(start, start + step_s, np.sin(start) + 1, quality))
        elif kind == "erase":
            with platform.series.write() as connection:
                erase_readings(connection, ids[number], int(start[0]), int(start[-1]) + 1)
        elif number > 3:
            members ^= {ids[number]}
            add_meter(platform, ids[number], attributes={"feeder": group.value if ids[number] in members else "none"})
            sums._synchronise(platform, group, np.inf)

    edges = (seconds(START) // DAY_S * 96 + np.arange(40 * 96 + 1)) * 900
    with platform.series.read() as connection:
        binned = [resample(read_readings(connection, meter_id).plausible(), edges) for meter_id in members]
    stored = np.zeros((40, group_sums.WIDTH))
    days, rows = repository.read_sums(platform, group)[0]
    stored[days - edges[0] // DAY_S] = rows
    assert stored[:, group_sums.ENERGY].ravel() / 1e6 == pytest.approx(np.nansum([b.kwh for b in binned], 0), abs=1e-4)
    assert stored[:, group_sums.SECONDS].ravel() / 900 == pytest.approx(np.sum([b.coverage for b in binned], 0))
    assert rows[:, group_sums.SECONDS].any(axis=1).all()
