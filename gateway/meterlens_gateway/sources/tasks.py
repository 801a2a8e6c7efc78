"""The workers' jobs, which alone touch a source's place, and the gateway's chores, which start them and keep watch."""

from datetime import timedelta
from typing import get_args

from prometheus_client import Gauge

from meterlens_gateway.sources import repository
from meterlens_gateway.sources.alarms import repository as alarms
from meterlens_gateway.sources.alarms import rules
from meterlens_gateway.sources.fetching import Look
from meterlens_gateway.sources.repository import StoredSource
from meterlens_gateway.sources.schedule import next_look
from meterlens_gateway.sources.service import look_job
from meterlens_gateway.sources.trial import try_source
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.failures import as_problem
from meterlens_shared.jobs.runner import RunningJob, Stopped
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.sources import AlarmKind, FetchOutcome, SourceTrial
from meterlens_shared.store.records.sources import FETCH, SOURCE_TEST

LOOKS_KEPT_FOR = timedelta(hours=1)  # there are many, and a test's result has the names of files

ALARMS = Gauge("meterlens_source_alarms", "Open alarms of sources", ["source", "kind"])
LAST_FILE = Gauge("meterlens_source_last_file_timestamp_seconds", "When a file was last taken, or 0", ["source"])
OLDEST_MESSAGE = Gauge("meterlens_oldest_unsent_source_alarm_seconds", "How long the oldest message has waited")


def _source_of(job: RunningJob) -> StoredSource:
    with job.platform.records.read() as connection:
        return repository.get_source(connection, job.params["source"])


def run_fetch(job: RunningJob) -> FetchOutcome:
    source = _source_of(job)
    is_scheduled = job.row["key_id"] == repository.own_id(source.name)
    if is_scheduled and source.paused:
        raise Stopped
    look = Look(job, source)
    try:
        look.run()
    except Exception as error:
        look.outcome.error = as_problem(error).detail
        look.record_failure(look.outcome.error)
        if not is_scheduled:
            raise
    return look.outcome


def run_test(job: RunningJob) -> SourceTrial:
    return try_source(job, _source_of(job))


JOBS = {FETCH: run_fetch, SOURCE_TEST: run_test}


def tend_sources(platform: Platform) -> None:
    """Queue the looks that are due, and raise or end alarms. Looks that were missed while nothing ran count as one."""
    with platform.records.read() as connection:
        names = repository.sources_to_tend(connection, now())
    for name in names:
        with platform.records.write() as connection:
            if (source := repository.find_source(connection, name, lock=True)) is None or source.paused:
                continue
            if source.next_look_at <= now() and repository.unfinished_look_time(connection, name) is None:
                repository.add_job(connection, look_job(name, repository.own_id(name)))
                repository.update_source(connection, name, next_look_at=next_look(source.definition.schedule, now()))
            rules.review_files(connection, source)
            rules.review_deadline(connection, repository.get_source(connection, name))
    if names:
        platform.jobs.announce_overdue()


def tidy_sources(platform: Platform) -> None:
    with platform.records.write() as connection:
        repository.delete_looks(connection, now() - LOOKS_KEPT_FOR)
        repository.expire_file_names(connection, now() - timedelta(days=platform.settings.undo_days))


def measure_sources(platform: Platform) -> None:
    with platform.records.read() as connection:
        sources = repository.list_sources(connection)
        counts = alarms.count_alarms(connection)
        queued_at = alarms.oldest_message_time(connection)
    ALARMS.clear()
    LAST_FILE.clear()
    for source in sources:
        for kind in get_args(AlarmKind):
            ALARMS.labels(source.name, kind).set(counts.get((source.name, kind), 0))
        LAST_FILE.labels(source.name).set(to_seconds(source.last_file_at) if source.last_file_at else 0)
    OLDEST_MESSAGE.set((now() - queued_at).total_seconds() if queued_at else 0)
