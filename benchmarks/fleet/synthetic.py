"""A synthetic fleet: the demo's homes, which come in through the API, and copies of them made inside PostgreSQL."""

import struct

from benchmarks.fleet.cluster import Cluster
from meterlens_cli.demo.filling import HOMES
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.stretches import HOURLY_S
from meterlens_shared.store.tables.records import customers, meters, tenures
from meterlens_shared.store.tables.series import extents, reading_stretches, readings

DAYS = 35  # of half-hourly readings, in each copy
COPY_ID = "'copy-' || lpad(number::text, 8, '0')"


def copy_id(number: int) -> str:
    return f"copy-{number:08}"


def grow(cluster: Cluster, size: int) -> None:
    first_day = cluster.sql("SELECT max(day) FROM readings")[0][0] - DAYS + 1
    (last_s,) = cluster.sql("SELECT max(last_s) FROM extents WHERE kind = 'readings'")[0]
    stretch = struct.pack("<3q", first_day * DAY_S, last_s, HOURLY_S)  # the demo's readings have no gap
    for table, owner, kept in (
        (customers, "id", "true"),
        (meters, "id", "true"),
        (tenures, "meter_id", "true"),
        (readings, "meter_id", f"day >= {first_day}"),
        (reading_stretches, "meter_id", "channel = 'import'"),
        (extents, "owner_id", "kind = 'readings'"),
    ):
        changed = {owner: COPY_ID, "customer_id": COPY_ID, "first_s": str(first_day * DAY_S)}
        changed["stretches"] = f"decode('{stretch.hex()}', 'hex')"
        names = table.c.keys()
        values = ", ".join(changed.get(name, f"home.{name}") for name in names)
        cluster.sql(f"""
            INSERT INTO {table.name} ({", ".join(names)}) SELECT {values}
            FROM generate_series({HOMES}, {size - 1}) AS number
            JOIN (SELECT *, dense_rank() OVER (ORDER BY {owner}) - 1 AS rank FROM {table.name} WHERE {kept}) AS home
            ON home.rank = mod(number, {HOMES})""")
    cluster.sql("VACUUM ANALYZE")
    cluster.sql("CHECKPOINT")


def touch_every_meter(cluster: Cluster) -> None:
    """Renew every data version, as a night's readings do, so that no cached feature or earlier result holds."""
    cluster.sql("UPDATE extents SET version = substr(md5(version), 1, 16)")
