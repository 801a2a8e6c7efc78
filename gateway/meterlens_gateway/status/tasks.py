"""Chores that keep the installation's gauges up to date. Every gateway reports the same, so queries take the max."""

from datetime import timedelta

from prometheus_client import Gauge

from meterlens_gateway.status import repository
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.jobs.queue import UNFINISHED
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.runs import FLEET_SERVICES

LATE_AFTER = timedelta(days=3)  # head-end systems deliver daily, and up to a day late
RETIRED_AFTER = timedelta(days=90)
FAILURES_SHOWN_FOR = timedelta(hours=1)

WORKERS = Gauge("meterlens_workers", "Workers that have just reported")
JOBS = Gauge("meterlens_jobs", "Jobs and shards that have not ended", ["status"])
OLDEST_WAIT = Gauge("meterlens_oldest_waiting_job_seconds", "Age of the oldest job that lacks only a worker")
FAILED_JOBS = Gauge("meterlens_failed_jobs", "Jobs that failed in the last hour", ["service", "kind"])
FAILED_CUSTOMERS = Gauge("meterlens_fleet_failed_customers", "Failures in runs of the last hour", ["service"])
METERS = Gauge("meterlens_meters", "Meters whose readings end within 3 days, 90 days, or before", ["readings"])
NEWEST_READING = Gauge("meterlens_newest_reading_timestamp_seconds", "End of the newest reading, or 0 with none")
MEASURED = Gauge("meterlens_measured_timestamp_seconds", "When the store and Redis last answered for these gauges")


def measure_jobs(platform: Platform) -> None:
    lately = now() - FAILURES_SHOWN_FOR
    with platform.records.read() as connection:
        unfinished = repository.count_unfinished_jobs(connection)
        waiting_since = repository.oldest_waiting_job_time(connection)
        failures = repository.count_failed_jobs(connection, lately)
        latest_runs = repository.latest_run_results(connection, lately)
    for status in UNFINISHED:
        JOBS.labels(status).set(unfinished.get(status, 0))
    OLDEST_WAIT.set((now() - waiting_since).total_seconds() if waiting_since else 0)
    FAILED_JOBS.clear()
    for (service, kind), count in failures.items():
        FAILED_JOBS.labels(service, kind).set(count)
    for service in FLEET_SERVICES:
        FAILED_CUSTOMERS.labels(service).set(latest_runs.get(service, {}).get("failed", 0))
    WORKERS.set(repository.count_workers(platform.redis))
    MEASURED.set_to_current_time()


def measure_readings(platform: Platform) -> None:
    """Count meters by the age of their latest reading. This reads a row for every meter, so it runs seldom."""
    with platform.series.read() as connection:
        meters = repository.count_series(connection, "readings", fresh_after=now() - LATE_AFTER)
        in_use = repository.count_series(connection, "readings", fresh_after=now() - RETIRED_AFTER).fresh
    METERS.labels("fresh").set(meters.fresh)
    METERS.labels("stale").set(in_use - meters.fresh)
    METERS.labels("retired").set(meters.sources - in_use)
    NEWEST_READING.set(to_seconds(meters.latest) if meters.latest else 0)
