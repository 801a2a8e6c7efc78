import threading
from types import SimpleNamespace

import pytest
from sqlalchemy import func, select

from meterlens_gateway.fleet.tasks import delete_ended_shards
from meterlens_shared.errors import NoModel, NotEnoughData, Unavailable
from meterlens_shared.jobs import fleet
from meterlens_shared.jobs import runner as job_runner
from meterlens_shared.store.tables.operations import jobs
from tests.support.data import intervals
from tests.support.faults import Killed, expire_leases
from tests.support.in_process import assert_problem
from tests.support.releases import empty_registry
from tests.support.stored import store_readings

EVERYONE = [(f"c{number}", number) for number in range(7)]


def raising(error):
    def fail():
        raise error

    return fail


def results(gateway):
    return [(row["customer_id"], row["kwh"]) for row in gateway.get("/v1/runs/traits/results").json()["items"]]


def test_a_run_covers_everyone_and_reports_progress_by_shard(gateway, totals):
    path = f"/v1/jobs/{gateway.post('/v1/runs/traits').json()['id']}"
    totals.work_once()
    totals.work_once()
    assert gateway.get(path).json()["message"] == "1 of 3 shards"
    totals.work()
    job = gateway.get(path).json()
    assert (job["status"], job["progress"], job["result"]) == ("succeeded", 1, {"shards": 3, "customers": 7, "ok": 7})
    assert results(gateway) == EVERYONE
    assert gateway.get("/v1/runs").json()["items"] == [job]


def test_one_call_runs_all_four_services(gateway, totals):
    reply = gateway.post("/v1/runs")
    totals.work()
    assert reply.status_code == 202
    assert {job["service"] for job in reply.json()["items"]} == {"traits", "recommender", "nilm", "load-forecast"}
    assert len(gateway.get("/v1/runs/nilm/results").json()["items"]) == 7
    assert_problem(gateway.post("/v1/runs/ebike-monitor"), 422, "invalid_input")


def test_a_queue_without_room_for_all_four_starts_none(gateway, each_platform):
    each_platform.settings.max_queued_jobs = 3
    assert_problem(gateway.post("/v1/runs"), 429, "rate_limited")
    assert gateway.get("/v1/runs").json()["items"] == []


def test_a_run_of_no_customers_succeeds(each_platform, totals):
    job = fleet.submit_run(each_platform, "traits", None)
    totals.work()
    assert each_platform.jobs.get(job.id).result == {"shards": 0}


def test_only_what_changed_is_computed_again(gateway, totals, run, monkeypatch):
    run()
    store_readings(totals.platform, "m4", intervals("2026-01-02T00:00:00Z", [10]))
    totals.computed.clear()
    assert run()["result"] == {"shards": 3, "customers": 7, "ok": 1, "unchanged": 6}
    assert totals.computed == ["c4"]
    assert ("c4", 14) in results(gateway)
    assert run(force=True)["result"]["ok"] == 7
    monkeypatch.setattr(fleet, "RELEASE", "a later one")
    assert run()["result"]["ok"] == 7


def test_a_bad_meter_is_reported_and_its_shard_goes_on(gateway, totals, run):
    run()
    totals.before = {"c1": raising(ZeroDivisionError("a reading")), "c4": raising(NotEnoughData("Import a week."))}
    job = run(force=True)
    assert job["status"] == "succeeded"
    assert job["result"] == {"shards": 3, "customers": 7, "ok": 5, "failed": 1, "no_data": 1}
    assert [customer for customer, _ in results(gateway)] == ["c0", "c2", "c3", "c5", "c6"]
    first = gateway.get("/v1/runs/traits/customers?limit=3").json()
    rest = gateway.get("/v1/runs/traits/customers", params={"cursor": first["next_cursor"]}).json()
    assert [one["customer_id"] for one in first["items"] + rest["items"]] == ["c0", "c2", "c3", "c5", "c6"]
    (failed,) = gateway.get("/v1/runs/traits/failures").json()["items"]
    assert failed["customer_id"] == "c1"
    assert "a reading" not in failed["detail"]
    (lacking,) = gateway.get("/v1/runs/traits/failures?status=no_data").json()["items"]
    assert (lacking["customer_id"], lacking["detail"]) == ("c4", "Import a week.")

    assert run()["result"]["ok"] == 2
    assert gateway.get("/v1/runs/traits/failures").json()["items"] == []


def test_a_run_without_a_model_fails_and_keeps_earlier_results(gateway, totals, run):
    run()
    totals.before = {"c0": raising(NoModel("Train one."))}
    assert run(force=True)["error"]["code"] == "no_model"
    assert results(gateway) == EVERYONE


def test_an_outage_is_retried_and_blames_no_customer(gateway, totals, run):
    totals.before = {"c4": raising(Unavailable("The database is away."))}
    job = run()
    assert job["status"] == "running"
    expire_leases(totals.platform)
    totals.work()
    assert totals.platform.jobs.get(job["id"]).result == {"shards": 3, "customers": 7, "ok": 7}


def test_a_killed_workers_shard_is_redone_from_where_it_had_saved(gateway, totals, monkeypatch):
    monkeypatch.setattr(fleet, "SAVE_EVERY_S", 0)
    totals.before = {"c4": raising(Killed())}
    job_id = gateway.post("/v1/runs/traits").json()["id"]
    with pytest.raises(Killed):
        totals.work()
    totals.work()
    assert totals.platform.jobs.get(job_id).status == "running"
    expire_leases(totals.platform)
    totals.work()
    assert totals.platform.jobs.get(job_id).result == {"shards": 3, "customers": 7, "ok": 7}
    assert totals.computed == ["c0", "c1", "c2", "c3", "c4", "c6", "c4", "c5"]
    assert results(gateway) == EVERYONE


def test_a_worker_that_lost_its_lease_cannot_overwrite_a_newer_result(gateway, totals, run):
    def stall_while_another_worker_takes_over():
        store_readings(totals.platform, "m0", intervals("2026-01-02T00:00:00Z", [10]))
        expire_leases(totals.platform)
        totals.work()

    totals.before = {"c2": stall_while_another_worker_takes_over}
    assert run()["result"] == {"shards": 3, "customers": 7, "ok": 7}
    assert results(gateway) == [("c0", 10), *EVERYONE[1:]]


def test_cancelling_stops_the_running_shard_and_the_waiting_ones(gateway, totals, run, monkeypatch):
    monkeypatch.setattr(job_runner, "PROGRESS_EVERY_S", 0)
    job_id = gateway.post("/v1/runs/traits").json()["id"]
    totals.before = {"c3": lambda: gateway.post(f"/v1/jobs/{job_id}/cancel")}
    totals.work()
    assert totals.platform.jobs.get(job_id).status == "cancelled"
    assert totals.computed == ["c0", "c1", "c2", "c3"]
    assert run()["result"] == {"shards": 3, "customers": 7, "unchanged": 3, "ok": 4}


def test_racing_workers_never_run_a_customer_or_two_runs_at_once(gateway, totals):
    first, second = (gateway.post("/v1/runs/traits").json()["id"] for _ in range(2))
    totals.work_once()
    workers = [threading.Thread(target=totals.work) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    totals.work()
    assert sorted(totals.computed) == [customer for customer, _ in EVERYONE]
    assert totals.platform.jobs.get(first).result["ok"] == 7
    assert totals.platform.jobs.get(second).result["unchanged"] == 7


def test_another_job_goes_ahead_of_waiting_shards(gateway, totals):
    gateway.post("/v1/runs/traits")
    totals.work_once()
    later = gateway.post("/v1/runs/nilm").json()["id"]
    totals.work_once()
    assert (totals.platform.jobs.get(later).status, totals.computed) == ("running", [])


def test_a_customer_deleted_or_moved_out_meanwhile_does_not_get_the_old_result(gateway, totals, run):
    def change_two_who_are_computed_but_not_saved():
        gateway.delete("/v1/customers/c0")
        gateway.put("/v1/meters/m1", json={"customer_id": "newcomer", "customer_since": "2025-01-01T00:00:00Z"})

    totals.before = {"c2": change_two_who_are_computed_but_not_saved}
    assert run()["result"] == {"shards": 3, "customers": 7, "ok": 6, "deleted": 1}
    assert results(gateway) == [("c1", 0), *EVERYONE[2:]]


def test_shards_are_forgotten_only_after_their_run(gateway, totals, run):
    done = run()
    gateway.post("/v1/runs/traits")
    totals.work_once()
    totals.work_once()
    delete_ended_shards(totals.platform)
    with totals.platform.records.read() as connection:
        assert connection.scalar(select(func.count()).where(jobs.c.parent_id.is_not(None))) == 3
    assert gateway.get(f"/v1/jobs/{done['id']}").json() == done


def test_a_bad_meter_in_a_batch_costs_the_others_nothing(gateway, each_platform, totals):
    def rows(_platform, _live, ids):
        batches.append(list(ids))
        return {id_: NotEnoughData("Import more.") if id_ == "c5" else [{"kwh": 6 // (int(id_[1]) - 1)}] for id_ in ids}

    batches = []
    same = SimpleNamespace(version="same")
    handlers = fleet.fleet_jobs(fleet.Fleet(totals.fleet().models, lambda _, ids: dict.fromkeys(ids, same), rows))
    job_id = gateway.post("/v1/runs/traits").json()["id"]
    while job_runner.run_next_job(each_platform, lambda _, kind: handlers[kind]):
        pass
    assert each_platform.jobs.get(job_id).result == {"shards": 3, "customers": 7, "ok": 5, "failed": 1, "no_data": 1}
    assert results(gateway) == [("c0", -6), ("c2", 6), ("c3", 3), ("c4", 2), ("c6", 1)]
    assert batches == [["c0", "c1", "c2"], ["c0"], ["c1", "c2"], ["c1"], ["c2"], ["c3", "c4", "c5"], ["c6"]]


def test_a_new_model_with_an_old_number_is_run_again(totals, run):
    run()
    empty_registry(totals.platform)
    totals.enter_model(b"second")
    assert totals.platform.registry.live("traits").version == 1
    assert run()["result"]["ok"] == 7
