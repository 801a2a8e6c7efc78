"""A worker is killed before each commit of a job in turn. The next must leave what an unbroken run does."""

from itertools import count

import pytest

from meterlens_gateway.imports.undo import tasks
from tests.gateway.imports.undo.test_undo import at, hours
from tests.support.faults import Killed, expire_leases, killed_before_commit
from tests.support.in_process import run_jobs


def registers(*kwh, first=0):
    return "\n".join(["meter_id,time,kwh", *(f"r,{at(24 * day)},{value}" for day, value in enumerate(kwh, first))])


def send(kind, content, **options):
    return {"url": "/v1/imports", "params": {"kind": kind, **options}, "content": content.replace(" // ", "\n")}


CHANGES = {
    "readings": send("readings", hours([7, 8, 9], first=1) + "\n" + hours([5], meter_id="new").split("\n")[1]),
    "registers": send("readings", registers(8030, 8045, first=2), values="register"),
    "handover": send("meters", f"meter_id,timezone,customer_id,customer_since // m,UTC,b,{at(2)} // new,UTC,a,{at(0)}"),
    "customers": send("customers", "customer_id,name // a,Changed // b,New"),
    "zone": {"url": "/v1/meters/m/timezone-corrections", "json": {"timezone": "Europe/Paris"}},
}


def everything(gateway):
    found = {}
    for kind in ("meters", "customers"):
        for record in gateway.get(kind)["items"]:
            fields = {name: value for name, value in record.items() if not name.endswith("_at")}
            found[kind, record["id"]] = fields, gateway.client.get(f"/v1/{kind}/{record['id']}/readings").json()
    return found


def run_with_a_kill(gateway, request, commits):
    """Return the job once it has ended, and whether it made enough commits to meet the kill."""
    platform, was_killed = gateway.platform, False
    job_id = gateway.client.post(**request).raise_for_status().json()["id"]
    try:
        with killed_before_commit(platform, commits):
            run_jobs(platform)
    except Killed:
        was_killed = True
    expire_leases(platform)
    run_jobs(platform)
    job = platform.jobs.get(job_id)
    assert job.status == "succeeded", (commits, job.error)
    return job, was_killed


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_and_its_undo_each_act_once_wherever_they_are_cut_off(each_gateway, monkeypatch, change):
    gateway = each_gateway
    monkeypatch.setattr(tasks, "SERIES_PER_WRITE", 1)
    monkeypatch.setattr(tasks, "OWNERS_PER_WRITE", 1)
    gateway.send("meters", "meter_id,timezone,customer_id // m,UTC,a // r,UTC,a")
    gateway.send("readings", hours([1, 2, 3]))
    gateway.send("readings", registers(8000, 8010), values="register")
    before = everything(gateway)
    job, _ = run_with_a_kill(gateway, CHANGES[change], commits=10**6)
    after = everything(gateway)
    gateway.undo(job)
    assert after != before

    for commits in count(1):
        job, change_was_killed = run_with_a_kill(gateway, CHANGES[change], commits)
        assert everything(gateway) == after, commits
        _, undo_was_killed = run_with_a_kill(gateway, {"url": f"/v1/imports/{job.id}/undo"}, commits)
        assert everything(gateway) == before, commits
        if not change_was_killed and not undo_was_killed:
            break
    assert commits > 3
