"""A fleet run: one service's answer for every customer, in shards, kept for export."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import orjson
from pydantic_core import to_jsonable_python
from sqlalchemy import Connection, bindparam, func, select

from meterlens_shared.clock import now
from meterlens_shared.errors import MeterlensError
from meterlens_shared.failures import as_problem
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.isolation import isolate_errors, raise_if_shared
from meterlens_shared.jobs.queue import new_job_row
from meterlens_shared.jobs.runner import Handler, RunningJob, Shards, Stopped
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live, Model, Models
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.view import status_of
from meterlens_shared.store.database import IDS_PER_QUERY, batches, upsert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.campaigns import campaign_members
from meterlens_shared.store.tables.operations import fleet_results
from meterlens_shared.store.tables.records import customers, tenures

RUN = "fleet-run"
SHARD = "fleet-shard"
SAVE_EVERY_S = 2  # the most work that a killed worker loses
RELEASE = version("meterlens")


class _Stored(NamedTuple):
    fingerprint: str | None
    status: str
    detail: str | None
    computed_at: datetime


_ROWS_AS_JSON = orjson.OPT_SERIALIZE_NUMPY | orjson.OPT_UTC_Z
_CONSENTS = (
    select(customers.c.id, customers.c.opted_out)
    .where(customers.c.id.in_(bindparam("ids")))
    .order_by("id")
    .with_for_update(read=True)
)
_TENURES = (
    select(*tenures.c["customer_id", "meter_id", "since_s", "until_s"])
    .where(tenures.c.customer_id.in_(bindparam("ids")))
    .with_for_update(read=True)
)
_CAMPAIGNS = select(*campaign_members.c["customer_id", "campaign_id"]).where(
    campaign_members.c.customer_id.in_(bindparam("ids"))
)
_RESULTS = select(fleet_results.c.customer_id, *fleet_results.c[_Stored._fields]).where(
    fleet_results.c.service == bindparam("name"), fleet_results.c.customer_id.in_(bindparam("ids"))
)

Rows = list[dict[str, Any]]


class Versioned(Protocol):
    @property
    def version(self) -> str:
        """Text that changes whenever the customer's data would change their rows. The run adds the model's identity."""


Answer = TypeVar("Answer")
Inputs = TypeVar("Inputs", bound=Versioned)


@dataclass(frozen=True)
class Fleet(Generic[Model, Inputs]):
    """A service's part in fleet runs. Each function gives each of a batch of customers an answer or an error."""

    models: Models[Model]
    # What is cheap to read of each customer, by id. Those whose `version` is new are passed on to `rows`.
    read: Callable[[Platform, list[str]], Mapping[str, Inputs | Exception]]
    # Flat rows with the same columns for every customer, and nothing that needs another service's scope.
    rows: Callable[[Platform, Live[Model], dict[str, Inputs]], Mapping[str, Rows | Exception]]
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


def fleet_jobs(fleet: Fleet[Any, Any]) -> dict[str, Handler]:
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


def _run_shard(job: RunningJob, fleet: Fleet[Any, Any]) -> dict[str, int]:
    in_shard = (customers.c.id > job.params["after"]) & (customers.c.id <= job.params["last"])
    with job.platform.records.read() as connection:
        waiting = connection.scalars(select(customers.c.id).where(in_shard).order_by(customers.c.id)).all()
    statuses: dict[str, str] = {}
    while waiting:
        statuses |= _compute_and_save(job, fleet, waiting, len(statuses))
        waiting = [customer_id for customer_id in waiting if customer_id not in statuses]
    return {"customers": len(statuses), **Counter(statuses.values())}


def _compute_and_save(job: RunningJob, fleet: Fleet[Any, Any], waiting: Sequence[str], done: int) -> dict[str, str]:
    """Compute results for about `SAVE_EVERY_S`, save them, and return the status of each customer who is done."""
    ids = waiting[:IDS_PER_QUERY]
    service = job.row["service"]
    with job.platform.records.read() as connection:
        before = _consents_and_tenures(connection, ids)
        previous = {id_: _Stored(*stored) for id_, *stored in fetch(connection, _RESULTS, name=service, ids=ids)}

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
    job: RunningJob, fleet: Fleet[Any, Any], ids: Sequence[str], previous: Mapping[str, _Stored]
) -> Iterator[tuple[str, str, dict[str, Any] | None]]:
    """Yield each customer's id, status and new result. The result is None where the stored one still holds."""
    known = {customer_id: previous[customer_id] for customer_id in ids if customer_id in previous}
    if job.row["attempts"] > 1:  # an attempt that was cut off may have saved some
        saved = {customer_id for customer_id, row in known.items() if row.computed_at >= job.row["created_at"]}
        yield from ((customer_id, known[customer_id].status, None) for customer_id in saved)
        ids = [customer_id for customer_id in ids if customer_id not in saved]

    live = fleet.models.live(job.platform)
    inputs, errors = _split(isolate_errors(partial(fleet.read, job.platform), ids))
    changed = {}
    for customer_id, own in inputs.items():
        digest = fingerprint(RELEASE, live.identity, own.version)
        if customer_id in known and known[customer_id].fingerprint == digest and not job.params["force"]:
            yield customer_id, "unchanged", None
        else:
            changed[customer_id] = digest

    def rows_as_json(some: list[str]) -> dict[str, orjson.Fragment | Exception]:
        found = fleet.rows(job.platform, live, {id_: inputs[id_] for id_ in some})
        return {id_: rows if isinstance(rows := found[id_], Exception) else _as_json(rows) for id_ in some}

    answers, more_errors = _split(isolate_errors(rows_as_json, list(changed)))
    for customer_id, rows in answers.items():
        result: dict[str, Any] = {"status": "ok", "detail": None, "fingerprint": changed[customer_id], "rows": rows}
        yield customer_id, "ok", result | {"model": live.identity}
    for customer_id, error in (errors | more_errors).items():
        problem = as_problem(error)
        status = status_of(problem.code, "failed")
        old = known.get(customer_id)
        is_same = old is not None and (old.status, old.detail) == (status, problem.detail)
        result = {"status": status, "detail": problem.detail, "fingerprint": None, "rows": [], "model": None}
        yield customer_id, status, None if is_same else result


def _as_json(rows: Rows) -> orjson.Fragment:
    """Write rows as they are stored, so that one which cannot be fails its own customer and not the shard's save."""
    return orjson.Fragment(orjson.dumps(rows, to_jsonable_python, _ROWS_AS_JSON))


def _split(outcomes: Mapping[str, Answer | Exception]) -> tuple[dict[str, Answer], dict[str, Exception]]:
    """Part answers from errors, and raise an error that is nobody's own."""
    errors = {id_: one for id_, one in outcomes.items() if isinstance(one, Exception)}
    for error in errors.values():
        raise_if_shared(error)
    return {id_: one for id_, one in outcomes.items() if not isinstance(one, Exception)}, errors


def _consents_and_tenures(connection: Connection, customer_ids: Sequence[str]) -> dict[str, set[tuple[Any, ...]]]:
    """Read the consent, tenures and campaigns of the customers who exist. A write locks the first two to its end."""
    consents = fetch(connection, _CONSENTS, ids=customer_ids)
    found: dict[str, set[tuple[Any, ...]]] = {row[0]: {tuple(row)} for row in consents}
    for query in (_TENURES, _CAMPAIGNS):
        for row in fetch(connection, query, ids=customer_ids):
            if row[0] in found:
                found[row[0]].add(tuple(row))
    return found
