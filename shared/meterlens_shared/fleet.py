"""A fleet run: one service's answer for every customer, in shards, kept for export."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pydantic_core import to_jsonable_python
from sqlalchemy import select

from meterlens_shared.clock import now
from meterlens_shared.failures import as_problem
from meterlens_shared.job_runner import Handler, RunningJob, Shards
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.view import status_of
from meterlens_shared.store.database import upsert
from meterlens_shared.store.extents import Kind, get_extents
from meterlens_shared.store.meters import customer_tenures
from meterlens_shared.store.tables.operations import fleet_results
from meterlens_shared.store.tables.records import customers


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
        tenures = customer_tenures(connection, customer_id)
    meter_ids, site_ids = [t.meter.id for t in tenures], [t.meter.site_id for t in tenures if t.meter.site_id]
    with platform.series.read() as connection:
        extents = [get_extents(connection, kind, site_ids if kind == "weather" else meter_ids) for kind in kinds]
    return repr((tenures, [sorted(found.items()) for found in extents]))


def fleet_jobs(fleet: Fleet) -> dict[str, Handler]:
    """A service's handlers for the `fleet-run` job and its shards."""
    return {"fleet-run": _plan, "fleet-shard": lambda job: _run_shard(job, fleet)}


def _plan(job: RunningJob) -> Shards:
    size, after = job.platform.settings.shard_size, ""
    shards = []
    with job.platform.records.read() as connection:
        page = select(customers.c.id).order_by(customers.c.id).limit(size)
        while ids := connection.scalars(page.where(customers.c.id > after)).all():
            shards.append({"after": after, "last": ids[-1], "force": job.params.get("force", False)})
            after = ids[-1]
    return Shards("fleet-shard", shards)


def _run_shard(job: RunningJob, fleet: Fleet) -> dict[str, int]:
    platform, service = job.platform, job.row["service"]
    in_shard = (customers.c.id > job.params["after"]) & (customers.c.id <= job.params["last"])
    is_previous = (fleet_results.c.customer_id == customers.c.id) & (fleet_results.c.service == service)
    with platform.records.read() as connection:
        previous = select(customers.c.id, customers.c.opted_out, fleet_results.c.fingerprint)
        members = connection.execute(previous.outerjoin(fleet_results, is_previous).where(in_shard)).all()

    counts, results = Counter(customers=len(members)), []
    for number, member in enumerate(members):
        job.progress(number / len(members))
        if result := _result(platform, fleet, member.id, None if job.params["force"] else member.fingerprint):
            results.append(result | {"service": service, "customer_id": member.id, "computed_at": now()})
        counts[result["status"] if result else "unchanged"] += 1

    with platform.records.write() as connection:
        # Whoever was deleted or opted out while the shard ran must not get a profile back.
        current = select(customers.c.id, customers.c.opted_out).where(in_shard).with_for_update(read=True)
        still = {tuple(row) for row in connection.execute(current)}
        unchanged = {member.id for member in members if (member.id, member.opted_out) in still}
        upsert(connection, fleet_results, [result for result in results if result["customer_id"] in unchanged])
    return counts


def _result(platform: Platform, fleet: Fleet, customer_id: str, previous: str | None) -> dict[str, Any] | None:
    """None where nothing has changed since the previous result."""
    try:
        fingerprint = hashlib.blake2b(fleet.fingerprint(platform, customer_id).encode(), digest_size=12).hexdigest()
        if fingerprint == previous:
            return None
        rows = to_jsonable_python(fleet.rows(platform, customer_id))
        return {"status": "ok", "detail": None, "fingerprint": fingerprint, "rows": rows}
    except Exception as error:
        failure = as_problem(error)
        if failure.code in ("unavailable", "no_model"):
            raise  # not this customer's fault, and it would be the same for all
        return {"status": status_of(failure.code, "failed"), "detail": failure.detail, "fingerprint": None, "rows": []}
