"""Chores that start scheduled tasks and tidy up after runs."""

from typing import Any

from meterlens_gateway.fleet import repository
from meterlens_gateway.fleet.schedules import next_due_time
from meterlens_shared.clock import now
from meterlens_shared.jobs.fleet import RUN, run_lane
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.jobs.training import model_lane
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.runs import Schedule

SCHEDULER = "schedule"  # in place of a key's id


def start_due_tasks(platform: Platform) -> None:
    """Submit a job for each schedule that is due.

    Times that were missed while nothing ran count as one, and a task that is slower than its schedule has at most one
    job waiting behind it.
    """
    with platform.records.read() as connection:
        schedules = repository.list_schedules(connection, due_by=now())
    for due in schedules:
        following = next_due_time(due.at, due.timezone, due.every_days, due.next_run_at, now())
        with platform.records.write() as connection:
            # Only one gateway finds the row as it was, and the job is written with the change.
            if repository.advance_schedule(connection, due, following):
                repository.add_job_unless_waiting(connection, _job_for(due))
    if schedules:
        platform.jobs.announce_overdue()


def _job_for(schedule: Schedule) -> dict[str, Any]:
    if schedule.task == "run":
        return new_job_row(schedule.service, RUN, {}, key_id=SCHEDULER, lane=run_lane(schedule.service))
    return new_job_row(schedule.service, "train", {}, key_id=SCHEDULER, lane=model_lane(schedule.service))


def delete_ended_shards(platform: Platform) -> None:
    """Delete the shards of runs that have ended. A run holds their counts, and a large fleet adds thousands a night."""
    with platform.records.read() as connection:
        positions = repository.find_ended_shards(connection)
    if positions:
        with platform.records.write() as connection:
            repository.delete_jobs(connection, positions)
