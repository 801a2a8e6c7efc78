"""A fleet run: one service's answer for every customer, in shards, kept for export."""

import time
from collections import ChainMap, Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, Generic, TypeVar

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, Row, func, select

from meterlens_shared.clock import now
from meterlens_shared.errors import MeterlensError, NoModel
from meterlens_shared.failures import as_problem
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.jobs.runner import Handler, RunningJob, Shards, Stopped
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live, Model, Models
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.common import Problem
from meterlens_shared.schemas.view import status_of
from meterlens_shared.store.database import IDS_PER_QUERY, batches, upsert
from meterlens_shared.store.tables.campaigns import campaign_members
from meterlens_shared.store.tables.operations import fleet_results
from meterlens_shared.store.tables.records import customers, tenures

RUN = "fleet-run"
SHARD = "fleet-shard"
SAVE_EVERY_S = 2  # the most work that a killed worker loses
RELEASE = version("meterlens")

Rows = list[dict[str, Any]]


Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Fleet(Generic[Model]):
    """A service's part in fleet runs. Each function takes customers' ids, and gives each an answer or an error."""

    models: Models[Model]
    # Cheap text that changes whenever a customer's data would change their rows. The run adds the model's identity.
    fingerprints: Callable[[Platform, list[str]], Mapping[str, str | Exception]]
    # Flat rows with the same columns for every customer, and nothing that needs another service's scope.
    rows: Callable[[Platform, Live[Model], list[str]], Mapping[str, Rows | Exception]]
    batch_size: int = 50


def each_customer(customer_ids: Iterable[str], compute: Callable[[str], Answer]) -> dict[str, Answer | Exception]:
    """Compute each customer's answer, keeping a named error as that customer's outcome."""
    outcomes: dict[str, Answer | Exception] = {}
    for customer_id in customer_ids:
        try:
            outcomes[customer_id] = compute(customer_id)
        except MeterlensError as error:
            outcomes[customer_id] = error
    return outcomes


def run_lane(service: str) -> str:
    return f"fleet:{service}"


def submit_runs(platform: Platform, services: Sequence[str], key_id: str | None, *, force: bool = False) -> list[Job]:
    """Submit a run of each service, all or none. A service's runs go one at a time."""
    rows = [new_job_row(service, RUN, {"force": force}, key_id=key_id, lane=run_lane(service)) for service in services]
    return platform.jobs.submit_all(rows)


def submit_run(platform: Platform, service: str, key_id: str | None, *, force: bool = False) -> Job:
    return submit_runs(platform, [service], key_id, force=force)[0]


def fleet_jobs(fleet: Fleet[Any]) -> dict[str, Handler]:
    """Make a service's handlers for the `fleet-run` job and its shards."""
    return {RUN: _plan_shards, SHARD: lambda job: _run_shard(job, fleet)}


def _plan_shards(job: RunningJob) -> Shards:
    """Cut the customers into ranges of ids, so that one who is added meanwhile falls in at most one shard."""
    size = job.platform.settings.shard_size
    numbered = select(customers.c.id, func.row_number().over(order_by=customers.c.id).label("number")).subquery()
    is_last = (numbered.c.number % size == 0) | (numbered.c.id == select(func.max(customers.c.id)).scalar_subquery())
    with job.platform.records.read() as connection:
        lasts = connection.scalars(select(numbered.c.id).where(is_last).order_by(numbered.c.id)).all()
    ranges = zip(["", *lasts], lasts, strict=False)
    force = job.params.get("force", False)
    return Shards(SHARD, [{"after": after, "last": last, "force": force} for after, last in ranges])


def _run_shard(job: RunningJob, fleet: Fleet[Any]) -> dict[str, int]:
    in_shard = (customers.c.id > job.params["after"]) & (customers.c.id <= job.params["last"])
    with job.platform.records.read() as connection:
        waiting = connection.scalars(select(customers.c.id).where(in_shard).order_by(customers.c.id)).all()
    statuses: dict[str, str] = {}
    while waiting:
        statuses |= _compute_and_save(job, fleet, waiting, len(statuses))
        waiting = [customer_id for customer_id in waiting if customer_id not in statuses]
    return {"customers": len(statuses), **Counter(statuses.values())}


def _compute_and_save(job: RunningJob, fleet: Fleet[Any], waiting: Sequence[str], done: int) -> dict[str, str]:
    """Compute results for about `SAVE_EVERY_S`, save them, and return the status of each customer who is done."""
    ids = waiting[:IDS_PER_QUERY]
    service = job.row["service"]
    with job.platform.records.read() as connection:
        before = _consents_and_tenures(connection, ids)
        known = select(*fleet_results.c["customer_id", "fingerprint", "status", "detail", "computed_at"])
        known = known.where(fleet_results.c.service == service, fleet_results.c.customer_id.in_(ids))
        previous = {row.customer_id: row for row in connection.execute(known)}

    statuses = {customer_id: "deleted" for customer_id in ids if customer_id not in before}
    results = {}
    save_at = time.monotonic() + SAVE_EVERY_S
    for batch in batches(list(before), fleet.batch_size):
        job.progress((done + len(statuses)) / (done + len(waiting)))
        for customer_id, status, result in _outcomes(job, fleet, batch, previous):
            statuses[customer_id] = status
            if result:
                results[customer_id] = result | {"service": service, "customer_id": customer_id, "computed_at": now()}
        if time.monotonic() > save_at:
            break

    with job.platform.records.write() as connection:
        if job.change(connection, message=None) is None:
            raise Stopped  # the lease ran out, and what another worker has saved since is newer
        # Whoever was deleted, opted out, lost a meter or joined a campaign meanwhile goes round again.
        after = _consents_and_tenures(connection, list(results))
        overtaken = {customer_id for customer_id in results if after.get(customer_id) != before[customer_id]}
        upsert(connection, fleet_results, [row for key, row in results.items() if key not in overtaken])
    return {customer_id: status for customer_id, status in statuses.items() if customer_id not in overtaken}


def _outcomes(
    job: RunningJob, fleet: Fleet[Any], ids: Sequence[str], previous: Mapping[str, Row[Any]]
) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    """Yield each customer's id, status and new result. The result is None where the stored one still holds."""
    known = {customer_id: previous[customer_id] for customer_id in ids if customer_id in previous}
    if job.row["attempts"] > 1:  # an attempt that was cut off may have saved some
        saved = {customer_id for customer_id, row in known.items() if row.computed_at >= job.row["created_at"]}
        yield from ((customer_id, known[customer_id].status, None) for customer_id in saved)
        ids = [customer_id for customer_id in ids if customer_id not in saved]

    live = fleet.models.live(job.platform)
    inputs, problems = _run_isolated(partial(fleet.fingerprints, job.platform), list(ids))
    changed = {}
    for customer_id, text in inputs.items():
        digest = fingerprint(RELEASE, live.identity, text)
        if customer_id in known and known[customer_id].fingerprint == digest and not job.params["force"]:
            yield customer_id, "unchanged", None
        else:
            changed[customer_id] = digest

    answers, more_problems = _run_isolated(partial(fleet.rows, job.platform, live), list(changed))
    for customer_id, rows in answers.items():
        result = {"status": "ok", "detail": None, "fingerprint": changed[customer_id], "rows": rows}
        yield customer_id, "ok", result | {"model": live.identity}
    for customer_id, problem in (problems | more_problems).items():
        status = status_of(problem.code, "failed")
        old = known.get(customer_id)
        is_same = old is not None and (old.status, old.detail) == (status, problem.detail)
        result = {"status": status, "detail": problem.detail, "fingerprint": None, "rows": [], "model": None}
        yield customer_id, status, None if is_same else result


def _run_isolated(
    step: Callable[[list[str]], Mapping[str, Any]], ids: list[str]
) -> tuple[dict[str, Any], dict[str, Problem]]:
    """Run a step for some customers, and return their answers, as JSON values, and their problems.

    A batch that raises is tried again one by one, to find whose fault it was.
    """
    try:
        found = step(ids) if ids else {}
        errors = {id_: found[id_] for id_ in ids if isinstance(found[id_], Exception)}
        answers = to_jsonable_python({id_: found[id_] for id_ in ids if id_ not in errors})
    except Exception as error:
        if len(ids) > 1:
            answers, problems = zip(*(_run_isolated(step, [id_]) for id_ in ids), strict=True)
            return dict(ChainMap(*answers)), dict(ChainMap(*problems))
        answers = {}
        errors = {ids[0]: error}
    return answers, {id_: _customer_problem(error) for id_, error in errors.items()}


def _customer_problem(error: Exception) -> Problem:
    """Describe one customer's error, or raise one that would be the same for all."""
    problem = as_problem(error)
    if problem.status == 503 or isinstance(error, NoModel):
        raise error
    return problem


def _consents_and_tenures(connection: Connection, customer_ids: Sequence[str]) -> dict[str, set[tuple[Any, ...]]]:
    """Read the consent, tenures and campaigns of the customers who exist. A write locks the first two to its end."""
    consents = select(customers.c.id, customers.c.opted_out).where(customers.c.id.in_(customer_ids))
    found = {row.id: {tuple(row)} for row in connection.execute(consents.order_by("id").with_for_update(read=True))}
    for row in connection.execute(select(tenures).where(tenures.c.customer_id.in_(found)).with_for_update(read=True)):
        found[row.customer_id].add((row.meter_id, row.since_s, row.until_s))
    for row in connection.execute(select(campaign_members).where(campaign_members.c.customer_id.in_(found))):
        found[row.customer_id].add((row.campaign_id,))
    return found
