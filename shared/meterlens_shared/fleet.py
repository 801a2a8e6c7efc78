"""A fleet run: one service's answer for every customer, in shards, kept for export."""

import hashlib
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, Row, func, select

from meterlens_shared.clock import now
from meterlens_shared.errors import NoModel
from meterlens_shared.failures import as_problem
from meterlens_shared.job_runner import Handler, RunningJob, Shards, Stopped
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.jobs import Job
from meterlens_shared.schemas.view import status_of
from meterlens_shared.store.database import IDS_PER_QUERY, upsert
from meterlens_shared.store.extents import Kind, get_extents
from meterlens_shared.store.meters import customer_tenures
from meterlens_shared.store.tables.operations import fleet_results
from meterlens_shared.store.tables.records import customers, tenures

RUN, SHARD = "fleet-run", "fleet-shard"
SAVE_EVERY_S = 2  # the most work that a killed worker loses
RELEASE = version("meterlens")


@dataclass(frozen=True)
class Fleet:
    """Both take a customer's id, and raise as a request would where there is no answer."""

    # Cheap text that changes whenever the rows would: the versions of the model and of the data.
    fingerprint: Callable[[Platform, str], str]
    # Flat rows with the same columns for every customer, and nothing that needs another service's scope.
    rows: Callable[[Platform, str], list[dict[str, Any]]]


def data_fingerprint(platform: Platform, customer_id: str, *kinds: Kind) -> str:
    """Changes with the customer's meters, their tenures, and their series of these kinds."""
    with platform.records.read() as connection:
        held = customer_tenures(connection, customer_id)
    meter_ids, site_ids = [t.meter.id for t in held], [t.meter.site_id for t in held if t.meter.site_id]
    with platform.series.read() as connection:
        extents = [get_extents(connection, kind, site_ids if kind == "weather" else meter_ids) for kind in kinds]
    return repr((held, [sorted(found.items()) for found in extents]))


def run_lane(service: str) -> str:
    return f"fleet:{service}"


def submit_run(platform: Platform, service: str, key_id: str | None, *, force: bool = False) -> Job:
    """A service's runs go one at a time."""
    return platform.jobs.submit(service, RUN, {"force": force}, key_id=key_id, lane=run_lane(service))


def fleet_jobs(fleet: Fleet) -> dict[str, Handler]:
    """A service's handlers for the `fleet-run` job and its shards."""
    return {RUN: _plan, SHARD: lambda job: _run_shard(job, fleet)}


def _plan(job: RunningJob) -> Shards:
    """Shards are ranges of ids, so a customer who is added meanwhile falls in exactly one, or after the last."""
    size = job.platform.settings.shard_size
    numbered = select(customers.c.id, func.row_number().over(order_by=customers.c.id).label("number")).subquery()
    is_last = (numbered.c.number % size == 0) | (numbered.c.id == select(func.max(customers.c.id)).scalar_subquery())
    with job.platform.records.read() as connection:
        lasts = connection.scalars(select(numbered.c.id).where(is_last).order_by(numbered.c.id)).all()
    ranges = zip(["", *lasts], lasts, strict=False)
    force = job.params.get("force", False)
    return Shards(SHARD, [{"after": after, "last": last, "force": force} for after, last in ranges])


def _run_shard(job: RunningJob, fleet: Fleet) -> dict[str, int]:
    in_shard = (customers.c.id > job.params["after"]) & (customers.c.id <= job.params["last"])
    with job.platform.records.read() as connection:
        waiting = connection.scalars(select(customers.c.id).where(in_shard).order_by(customers.c.id)).all()
    statuses: dict[str, str] = {}
    while waiting:
        statuses |= _work_a_while(job, fleet, waiting, len(statuses))
        waiting = [customer_id for customer_id in waiting if customer_id not in statuses]
    return {"customers": len(statuses), **Counter(statuses.values())}


def _work_a_while(job: RunningJob, fleet: Fleet, waiting: Sequence[str], done: int) -> dict[str, str]:
    """Computes and saves the results of the first few customers, and returns how each is counted."""
    ids, service = waiting[:IDS_PER_QUERY], job.row["service"]
    with job.platform.records.read() as connection:
        before = _standings(connection, ids)
        known = select(*fleet_results.c["customer_id", "fingerprint", "status", "detail", "computed_at"])
        known = known.where(fleet_results.c.service == service, fleet_results.c.customer_id.in_(ids))
        previous = {row.customer_id: row for row in connection.execute(known)}

    statuses = {customer_id: "deleted" for customer_id in ids if customer_id not in before}
    results, save_at = {}, time.monotonic() + SAVE_EVERY_S
    for customer_id in before:
        job.progress((done + len(statuses)) / (done + len(waiting)))
        statuses[customer_id], result = _outcome(job, fleet, customer_id, previous.get(customer_id))
        if result:
            results[customer_id] = result | {"service": service, "customer_id": customer_id, "computed_at": now()}
        if time.monotonic() > save_at:
            break

    with job.platform.records.write() as connection:
        if job.change(connection, message=None) is None:
            raise Stopped  # the lease ran out, and what another worker has saved since is newer
        # Whoever was deleted, opted out or lost a meter meanwhile must not get that result. They go round again.
        after = _standings(connection, list(results))
        overtaken = {customer_id for customer_id in results if after.get(customer_id) != before[customer_id]}
        upsert(connection, fleet_results, [row for key, row in results.items() if key not in overtaken])
    return {customer_id: status for customer_id, status in statuses.items() if customer_id not in overtaken}


def _outcome(
    job: RunningJob, fleet: Fleet, customer_id: str, previous: Row[Any] | None
) -> tuple[str, dict[str, Any] | None]:
    """How the customer is counted, and their new result, unless the stored one still holds."""
    if previous and job.row["attempts"] > 1 and previous.computed_at >= job.row["created_at"]:
        return previous.status, None  # an attempt that was cut off got this far
    try:
        inputs = RELEASE + fleet.fingerprint(job.platform, customer_id)
        fingerprint = hashlib.blake2b(inputs.encode(), digest_size=12).hexdigest()
        if previous and previous.fingerprint == fingerprint and not job.params["force"]:
            return "unchanged", None
        rows = to_jsonable_python(fleet.rows(job.platform, customer_id))
        return "ok", {"status": "ok", "detail": None, "fingerprint": fingerprint, "rows": rows}
    except Exception as error:
        failure = as_problem(error)
        if failure.status == 503 or isinstance(error, NoModel):
            raise  # not this customer's fault, and it would be the same for all
        status = status_of(failure.code, "failed")
        if previous and (previous.status, previous.detail) == (status, failure.detail):
            return status, None
        return status, {"status": status, "detail": failure.detail, "fingerprint": None, "rows": []}


def _standings(connection: Connection, customer_ids: Sequence[str]) -> dict[str, set[tuple[Any, ...]]]:
    """The consent and the meters of those customers who exist. Within a write, neither can change until its end."""
    consents = select(customers.c.id, customers.c.opted_out).where(customers.c.id.in_(customer_ids))
    found = {row.id: {tuple(row)} for row in connection.execute(consents.order_by("id").with_for_update(read=True))}
    for row in connection.execute(select(tenures).where(tenures.c.customer_id.in_(found)).with_for_update(read=True)):
        found[row.customer_id].add(tuple(row))
    return found
