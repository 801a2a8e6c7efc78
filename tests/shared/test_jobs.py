import threading
import time

import pytest

from meterlens_shared.errors import Conflict, InvalidInput, RateLimited, Unavailable
from meterlens_shared.jobs.queue import QUEUE
from meterlens_shared.jobs.runner import MAX_ATTEMPTS, run_next_job
from meterlens_shared.store.series.files import read_chunks, replace_file
from meterlens_shared.store.tables.operations import jobs
from tests.support.faults import Killed, expire_leases


def submit(platform, name="", **options):
    return platform.jobs.submit("traits", "test", {"name": name}, key_id="k", **options).id


def work(platform, handler):
    return run_next_job(platform, lambda *_: handler)


def raising(error):
    def handler(_):
        raise error

    return handler


def test_a_job_reports_progress_and_its_upload_goes_with_it(each_platform):
    replace_file(each_platform.series, "file", b"rows")
    job_id = submit(each_platform, file_id="file")
    seen = []

    def handler(job):
        job.progress(0.25, "Reading")
        seen.append(each_platform.jobs.get(job.id))
        return {"read": b"".join(read_chunks(each_platform.series, job.upload_id)).decode()}

    work(each_platform, handler)
    assert (seen[0].status, seen[0].progress, seen[0].message) == ("running", 0.25, "Reading")
    done = each_platform.jobs.get(job_id)
    assert (done.status, done.progress, done.result) == ("succeeded", 1, {"read": "rows"})
    assert list(read_chunks(each_platform.series, "file")) == []
    with pytest.raises(Conflict, match="already succeeded"):
        each_platform.jobs.cancel(job_id)


@pytest.mark.parametrize(
    ("error", "status", "detail"),
    [(InvalidInput("Line 3 is short."), 422, "Line 3 is short."), (KeyError("a reading"), 500, "error of its own")],
)
def test_a_failure_is_a_problem(each_platform, error, status, detail):
    job_id = submit(each_platform)
    work(each_platform, raising(error))
    job = each_platform.jobs.get(job_id)
    assert (job.status, job.error.status) == ("failed", status)
    assert detail in job.error.detail


def test_cancelling_stops_a_waiting_and_a_running_job(each_platform):
    waiting = submit(each_platform)
    running = submit(each_platform)
    assert each_platform.jobs.cancel(waiting).status == "cancelled"

    def handler(job):
        each_platform.jobs.cancel(job.id)
        job.progress(0.5)
        return {"went": "on"}

    work(each_platform, handler)
    assert (each_platform.jobs.get(running).status, each_platform.jobs.get(running).result) == ("cancelled", None)
    assert not work(each_platform, handler)


def test_a_dead_workers_job_is_redone_once_its_lease_runs_out(each_platform):
    job_id = submit(each_platform)
    with pytest.raises(Killed):
        work(each_platform, raising(Killed()))
    assert not work(each_platform, lambda _: {})

    expire_leases(each_platform)
    each_platform.redis.delete(QUEUE)
    each_platform.jobs.announce_overdue()
    each_platform.jobs.announce_overdue()
    assert each_platform.redis.llen(QUEUE) == 1
    work(each_platform, lambda _: {"attempt": 2})
    assert each_platform.jobs.get(job_id).result == {"attempt": 2}


def test_a_job_that_keeps_killing_its_worker_fails(platform):
    job_id = submit(platform)
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(Killed):
            work(platform, raising(Killed()))
        expire_leases(platform)
    work(platform, raising(Killed()))
    assert platform.jobs.get(job_id).error.code == "worker_lost"


def test_a_worker_that_lost_its_lease_cannot_write_the_result(each_platform):
    job_id = submit(each_platform)

    def overtaken(_):
        expire_leases(each_platform)
        work(each_platform, lambda _: {"by": "second"})
        return {"by": "first"}

    work(each_platform, overtaken)
    assert each_platform.jobs.get(job_id).result == {"by": "second"}


def test_a_long_job_renews_its_lease(platform, make_platform):
    platform = make_platform(job_lease_s=1)
    submit(platform)

    def wait_for_renewal(job):
        for _ in range(600):
            with platform.records.read() as connection:
                if connection.execute(jobs.select()).one().leased_until > job.row["leased_until"]:
                    return {"renewed": True}
            time.sleep(0.05)
        return {"renewed": False}

    work(platform, wait_for_renewal)
    assert platform.jobs.latest(None, 1)[0][1].result == {"renewed": True}


def test_an_outage_puts_the_job_back(each_platform):
    job_id = submit(each_platform)
    work(each_platform, raising(Unavailable("Redis is down.")))
    assert each_platform.jobs.get(job_id).status == "queued"
    expire_leases(each_platform)
    work(each_platform, lambda _: {})
    assert each_platform.jobs.get(job_id).status == "succeeded"


def test_a_lane_runs_one_at_a_time_in_order(each_platform):
    for name, lane in [("first", "imports"), ("second", "imports"), ("free", None)]:
        submit(each_platform, name, lane=lane)
    ended = []

    def handler(job):
        while work(each_platform, handler):
            pass
        ended.append(job.params["name"])
        return {}

    work(each_platform, handler)
    work(each_platform, handler)
    assert ended == ["free", "first", "second"]


def test_racing_workers_run_each_job_once(each_platform):
    submitted = [submit(each_platform) for _ in range(20)]
    ran = []

    def drain():
        while work(each_platform, lambda job: ran.append(job.id) or {}):
            pass

    workers = [threading.Thread(target=drain) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert sorted(ran) == sorted(submitted)


def test_a_full_queue_refuses(make_platform):
    platform = make_platform(max_queued_jobs=1)
    submit(platform)
    with pytest.raises(RateLimited, match="Too many jobs"):
        submit(platform)
