"""Stored equipment."""

from collections.abc import Mapping, Sequence
from typing import Any

from sqlalchemy import Row, delete, func, insert, select

from meterlens_shared.audiences.repository import profiled_among
from meterlens_shared.consumption.spans import Tenure
from meterlens_shared.consumption.tenures import tenures_by_customer
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.nilm.equipment import EquipmentRecord
from meterlens_shared.store.records import equipment
from meterlens_shared.store.records.traits import IS_PROFILED_HOUSEHOLD
from meterlens_shared.store.tables.equipment import equipment_inferences as inferences
from meterlens_shared.store.tables.records import customers

_SCREENED = select(inferences).join(customers).where(IS_PROFILED_HOUSEHOLD, inferences.c.name == "ebike")


def replace_inferences(
    platform: Platform, tenures: Mapping[str, Sequence[Tenure]], rows: Sequence[Mapping[str, Any]]
) -> None:
    """Replace all that is stored for these customers, given with the tenures that the rows were inferred from."""
    profiled = select(customers.c.id).where(IS_PROFILED_HOUSEHOLD, customers.c.id.in_(tenures)).order_by("id")
    with platform.records.write() as connection:
        # Whoever was deleted, opted out or lost a meter meanwhile must not get a profile back.
        current = tenures_by_customer(connection, connection.scalars(profiled.with_for_update(read=True)).all())
        same = {id_ for id_, own in current.items() if _bounds(own) == _bounds(tenures[id_])}
        connection.execute(delete(inferences).where(inferences.c.customer_id.in_(tenures)))
        if kept := [row for row in rows if row["customer_id"] in same]:
            connection.execute(insert(inferences), kept)


def _bounds(tenures: Sequence[Tenure]) -> list[tuple[str, int, int]]:
    return [(tenure.meter.id, tenure.since_s, tenure.until_s) for tenure in tenures]


def read_probabilities(platform: Platform, name: str) -> dict[str, float]:
    """Read each household's chance of having some equipment, with records in the place of inferences."""
    with platform.records.read() as connection:
        return {id_: own[name] for id_, own in equipment.known_equipment(connection).items() if name in own}


def keep_profiled(platform: Platform, customer_ids: list[str]) -> set[str]:
    with platform.records.read() as connection:
        return profiled_among(connection, customer_ids)


def read_records(platform: Platform) -> dict[str, dict[str, EquipmentRecord]]:
    with platform.records.read() as connection:
        return equipment.read_equipment_records(connection)


def read_ebike_scores(
    platform: Platform, min_probability: float, after: tuple[float, str] | None, limit: int
) -> tuple[Sequence[Row[Any]], int]:
    """Read the likeliest homes that come after a probability and an id, and count all that were screened."""
    probability = inferences.c.probability
    query = _SCREENED.where(probability >= min_probability).order_by(probability.desc(), inferences.c.customer_id)
    if after:
        query = query.where((probability < after[0]) | ((probability == after[0]) & (customers.c.id > after[1])))
    with platform.records.read() as connection:
        screened = connection.scalar(select(func.count()).select_from(_SCREENED.subquery()))
        return connection.execute(query.limit(limit)).all(), screened or 0
