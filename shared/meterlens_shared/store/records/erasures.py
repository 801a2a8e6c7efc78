"""What is remembered of an erased customer, so that a routine feed does not bring them back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from hashlib import sha256

from sqlalchemy import Connection, delete, select, update

from meterlens_shared.clock import now, to_seconds
from meterlens_shared.store.database import batches, conflict_insert
from meterlens_shared.store.tables.records import erasures, tenures

Period = tuple[int, int]  # from, and up to but without, in seconds


def _digest(customer_id: str) -> str:
    return sha256(customer_id.encode()).hexdigest()


def mark_erased(connection: Connection, customer_id: str) -> None:
    """Remember that a customer is erased, and which time at their meters was theirs."""
    row = {"digest": _digest(customer_id), "erased_s": to_seconds(now())}
    connection.execute(conflict_insert(connection, erasures).on_conflict_do_nothing(), row)
    erased_s = erased_customers(connection, [customer_id])[customer_id]
    connection.execute(update(tenures).filter_by(customer_id=customer_id).values(erased_s=erased_s))


def reinstate(connection: Connection, customer_id: str) -> None:
    """Let an erased id be used again. The erased time stays erased."""
    connection.execute(delete(erasures).filter_by(digest=_digest(customer_id)))


def erased_customers(connection: Connection, customer_ids: Iterable[str]) -> dict[str, int]:
    """Find those of the ids that were erased, each with the time of its erasure in seconds."""
    ids = {_digest(customer_id): customer_id for customer_id in customer_ids}
    queries = (select(erasures).where(erasures.c.digest.in_(digests)) for digests in batches(list(ids)))
    return {ids[row.digest]: row.erased_s for query in queries for row in connection.execute(query)}


def erased_periods(connection: Connection, meter_ids: Sequence[str]) -> dict[str, list[Period]]:
    """Find the erased time of these meters: an erased customer's tenure, up to the erasure."""
    periods = defaultdict(list)
    for ids in batches(meter_ids):
        query = select(tenures).where(tenures.c.meter_id.in_(ids), tenures.c.erased_s > tenures.c.since_s)
        for row in connection.execute(query):
            periods[row.meter_id].append((row.since_s, min(row.until_s, row.erased_s)))
    return dict(periods)
