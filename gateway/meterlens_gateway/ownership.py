"""Which rows of the records are a customer's. `store.tables.base` states the convention that tables follow."""

from collections.abc import Iterator

from sqlalchemy import ColumnElement, Table, false, or_

from meterlens_shared.clock import to_time
from meterlens_shared.store.meters import Tenure
from meterlens_shared.store.tables import complete_metadata
from meterlens_shared.store.tables.base import UtcTime


def _during(table: Table, tenure: Tenure) -> ColumnElement[bool]:
    time, bounds = table.c[table.info["owned_at"]], (tenure.since_s, tenure.until_s)
    since, until = map(to_time, bounds) if isinstance(time.type, UtcTime) else bounds
    return (table.c.meter_id == tenure.meter.id) & (time >= since) & (time < until)


def owned_rows(customer_id: str, tenures: list[Tenure]) -> Iterator[tuple[Table, ColumnElement[bool]]]:
    for table in complete_metadata()["records"].sorted_tables:
        if "owned_at" in table.info:
            yield table, or_(false(), *(_during(table, tenure) for tenure in tenures))
        elif "customer_id" in table.c:
            yield table, table.c.customer_id == customer_id
