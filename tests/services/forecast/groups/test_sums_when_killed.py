"""A large group's sums stay those of its meters' readings, wherever the work on them is cut off."""

from contextlib import suppress
from itertools import count

import numpy as np
import pytest

from meterlens_forecast.groups import sums
from meterlens_forecast.groups.repository import GroupId
from meterlens_gateway.app import create_app as create_gateway
from meterlens_gateway.imports.undo import tasks as undo
from meterlens_shared.store.series.readings import read_readings
from tests.services.forecast.buildings import Office, add_meter
from tests.support.faults import Killed, expire_leases, killed_before_commit
from tests.support.in_process import admin_client, run_jobs

METERS = [f"m{number}" for number in range(6)]
WRONG_FILE = "meter_id,timestamp,kwh\n" + "".join(
    f"{meter_id},2024-06-02T{hour:02}:00Z,{hour % 5 + 70}\n" for meter_id in METERS for hour in range(24)
)


@pytest.fixture(autouse=True)
def _work_comes_in_small_pieces(monkeypatch):
    monkeypatch.setattr(sums, "MAX_DIRECT_METERS", 3)
    monkeypatch.setattr(sums, "METERS_PER_MOVE", 2)
    monkeypatch.setattr(undo, "SERIES_PER_WRITE", 2)


def add_meters(platform, feeder):
    for seed, meter_id in enumerate(METERS):
        add_meter(platform, meter_id, Office("2024-06-01", seed=seed).readings(), attributes={"feeder": feeder})


def summed_kwh(platform, feeder, meter_ids):
    """Return the group's total, which must be that of these meters' readings."""
    with platform.series.read() as connection:
        read = sum(read_readings(connection, meter_id).kwh.sum() for meter_id in meter_ids)
    assert np.sum(sums.find_members(platform, GroupId("feeder", feeder)).imported.kwh) == pytest.approx(read)
    return read


def is_killed(platform, commits, work):
    with suppress(Killed), killed_before_commit(platform, commits):
        work()
        return False
    return True


def test_while_meters_join_and_leave(each_platform):
    platform = each_platform
    for commits in count():
        feeder = f"F{commits}"

        def follow(feeder=feeder):
            sums.find_members(platform, GroupId("feeder", feeder))

        add_meters(platform, feeder)
        was_killed = is_killed(platform, commits, follow)
        summed_kwh(platform, feeder, METERS)
        for meter_id in METERS[4:]:
            add_meter(platform, meter_id, attributes={"feeder": "other"})
        is_killed(platform, commits, follow)
        summed_kwh(platform, feeder, METERS[:4])
        if not was_killed:
            break
    assert commits > 3


def test_while_a_file_is_imported_and_undone(platform):
    add_meters(platform, "F")
    before = summed_kwh(platform, "F", METERS)

    def finish(commits):
        was_killed = is_killed(platform, commits, lambda: run_jobs(platform))
        summed_kwh(platform, "F", METERS)
        expire_leases(platform)
        run_jobs(platform)
        return was_killed

    with admin_client(create_gateway(platform)) as gateway:
        for commits in count(1):
            job_id = gateway.post("/v1/imports?kind=readings", content=WRONG_FILE).json()["id"]
            import_was_killed = finish(commits)
            assert summed_kwh(platform, "F", METERS) > before
            gateway.post(f"/v1/imports/{job_id}/undo").raise_for_status()
            undo_was_killed = finish(commits)
            assert summed_kwh(platform, "F", METERS) == pytest.approx(before)
            if not import_was_killed and not undo_was_killed:
                break
    assert commits > 3
