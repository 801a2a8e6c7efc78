"""Power, temperature and irradiance, in the series database."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from sqlalchemy import Connection, Table, delete, func, select

from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.series.arrays import DAY_S, Intervals, Samples
from meterlens_shared.series.edits import Edit, SeriesKey, as_intervals, merge
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.series.extents import Kind, set_extent, widen_extent
from meterlens_shared.store.tables.series import irradiance, power, weather

MAINS = ""
OBSERVED = 0


def _read(connection: Connection, table: Table, key: Mapping[str, Any], since_s: int, until_s: int) -> Samples:
    days = table.c.day.between(int(since_s) // DAY_S, int(until_s) // DAY_S)
    rows = connection.execute(select(table).filter_by(**key).where(days).order_by(table.c.day)).all()
    if not rows:
        return Samples.empty()
    times = np.concatenate([np.frombuffer(row.seconds, "<i4") + np.int64(row.day * DAY_S) for row in rows])
    found = Samples(times, np.frombuffer(b"".join(row.value for row in rows), "<f8"))
    return found[slice(*np.searchsorted(times, [since_s, until_s]))]


def _latest_wins(parts: list[Samples]) -> Samples:
    """Keep one value for each time, from the last part that has one."""
    joined = Samples.joined(parts[::-1])
    return joined[np.unique(joined.time, return_index=True)[1]]


def _locate(key: SeriesKey) -> tuple[Table, dict[str, Any]]:
    """Return a series' table, and the columns that select it there."""
    if key.kind == "power":
        return power, {"meter_id": key.owner_id, "appliance": key.name}
    return weather if key.kind == "weather" else irradiance, {"site_id": key.owner_id, "issued_s": int(key.name)}


def read_sample_days(connection: Connection, key: SeriesKey, first_s: int, last_s: int) -> Intervals:
    """Read the whole UTC days from that of `first_s` to that of `last_s`, in the form that edits take."""
    return as_intervals(_read(connection, *_locate(key), first_s // DAY_S * DAY_S, (last_s // DAY_S + 1) * DAY_S))


def plan_sample_merge(connection: Connection, key: SeriesKey, new: Samples) -> Edit:
    """Work out what storing these samples would change."""
    return merge(read_sample_days(connection, key, int(new.time[0]), int(new.time[-1])), as_intervals(new))


def apply_sample_edit(connection: Connection, key: SeriesKey, edit: Edit) -> None:
    """Store an edit, whose `after` has whole UTC days."""
    if not edit.changes_anything:
        return
    table, columns = _locate(key)
    changed_days = np.union1d(edit.added.start // DAY_S, edit.removed.start // DAY_S)
    written = edit.after[np.isin(edit.after.start // DAY_S, changed_days)]
    days, seconds = np.divmod(written.start, DAY_S)
    cuts = [*np.flatnonzero(np.diff(days, prepend=-1)).tolist(), len(days)]
    rows = [
        {
            **columns,
            "day": int(days[first]),
            "seconds": seconds[first:end].astype("<i4").tobytes(),
            "value": written.kwh[first:end].astype("<f8").tobytes(),
        }
        for first, end in pairwise(cuts)
    ]
    upsert(connection, table, rows)
    for emptied in batches(np.setdiff1d(changed_days, days[cuts[:-1]]).tolist()):
        connection.execute(delete(table).filter_by(**columns).where(table.c.day.in_(emptied)))
    if key.kind == "power" and key.name != MAINS:
        return  # a meter's extent is that of its mains
    kind: Kind = "power" if key.kind == "power" else "weather"
    if np.isin(edit.removed.start, edit.added.start).all():
        widen_extent(connection, kind, key.owner_id, int(edit.added.start[0]), int(edit.added.start[-1]))
    else:
        _measure_extent(connection, kind, key.owner_id)


def _measure_extent(connection: Connection, kind: Kind, owner_id: str) -> None:
    """Set the extent of a meter's mains, or of all a site's weather, from the first and last days that are stored."""
    columns = {"meter_id": owner_id, "appliance": MAINS} if kind == "power" else {"site_id": owner_id}
    times: list[int] = []
    for table in (power,) if kind == "power" else (weather, irradiance):
        edge_days = connection.execute(select(func.min(table.c.day), func.max(table.c.day)).filter_by(**columns)).one()
        edges = select(table.c.day, table.c.seconds).filter_by(**columns).where(table.c.day.in_(edge_days))
        for day, seconds in connection.execute(edges):
            times += [day * DAY_S + int(second) for second in np.frombuffer(seconds, "<i4")[[0, -1]]]
    set_extent(connection, kind, owner_id, (min(times), max(times)) if times else None)


def _write(connection: Connection, key: SeriesKey, new: Samples) -> None:
    """Store samples, with no record for undoing it."""
    if len(new):
        apply_sample_edit(connection, key, plan_sample_merge(connection, key, new))


def read_power(
    connection: Connection, meter_id: str, since_s: int = BEGINNING_S, until_s: int = FOREVER_S, appliance: str = MAINS
) -> Samples:
    return _read(connection, power, {"meter_id": meter_id, "appliance": appliance}, since_s, until_s)


def write_power(connection: Connection, meter_id: str, new: Samples, appliance: str = MAINS) -> None:
    _write(connection, SeriesKey("power", meter_id, appliance), new)


def submetered_appliances(connection: Connection, meter_id: str | None = None) -> list[tuple[str, str]]:
    """List each (meter id, appliance) that has power of its own."""
    query = select(power.c.meter_id, power.c.appliance).where(power.c.appliance != MAINS).distinct()
    if meter_id is not None:
        query = query.where(power.c.meter_id == meter_id)
    return sorted((row.meter_id, row.appliance) for row in connection.execute(query))


def erase_power(connection: Connection, meter_id: str, since_s: int = BEGINNING_S, until_s: int = FOREVER_S) -> None:
    """Delete the mains' and the appliances' samples in [since, until)."""
    first_day = since_s // DAY_S
    last_day = until_s // DAY_S
    for appliance in [MAINS, *(name for _, name in submetered_appliances(connection, meter_id))]:
        key = {"meter_id": meter_id, "appliance": appliance}
        before = _read(connection, power, key, first_day * DAY_S, since_s)
        after = _read(connection, power, key, until_s, (last_day + 1) * DAY_S)
        connection.execute(delete(power).filter_by(**key).where(power.c.day.between(first_day, last_day)))
        for kept in (before, after):
            write_power(connection, meter_id, kept, appliance)
    _measure_extent(connection, "power", meter_id)


def read_observed_weather(
    connection: Connection, site_id: str, since_s: int = BEGINNING_S, until_s: int = FOREVER_S
) -> Samples:
    return _read(connection, weather, {"site_id": site_id, "issued_s": OBSERVED}, since_s, until_s)


def read_observed_irradiance(
    connection: Connection, site_id: str, since_s: int = BEGINNING_S, until_s: int = FOREVER_S
) -> Samples:
    """Read global horizontal irradiance, in W/m². It is empty for a site whose weather came without any."""
    return _read(connection, irradiance, {"site_id": site_id, "issued_s": OBSERVED}, since_s, until_s)


def read_weather_forecast(
    connection: Connection, site_id: str, since_s: int, until_s: int, issued_by_s: int = FOREVER_S
) -> Samples:
    """Read, for each time, the latest forecast of temperature that had been issued by then."""
    return _read_forecast(connection, weather, site_id, since_s, until_s, issued_by_s)


def read_irradiance_forecast(
    connection: Connection, site_id: str, since_s: int, until_s: int, issued_by_s: int = FOREVER_S
) -> Samples:
    """Read, for each time, the latest forecast of irradiance that had been issued by then."""
    return _read_forecast(connection, irradiance, site_id, since_s, until_s, issued_by_s)


def _read_forecast(
    connection: Connection, table: Table, site_id: str, since_s: int, until_s: int, issued_by_s: int
) -> Samples:
    issues = select(table.c.issued_s).distinct().order_by(table.c.issued_s)
    issues = issues.where(
        table.c.site_id == site_id,
        table.c.issued_s.between(OBSERVED + 1, int(issued_by_s)),
        table.c.day.between(int(since_s) // DAY_S, int(until_s) // DAY_S),
    )
    keys = [{"site_id": site_id, "issued_s": issued_s} for issued_s in connection.scalars(issues)]
    return _latest_wins([Samples.empty(), *(_read(connection, table, key, since_s, until_s) for key in keys)])


def write_weather(connection: Connection, site_id: str, new: Samples, issued_s: int = OBSERVED) -> None:
    _write(connection, SeriesKey("weather", site_id, str(issued_s)), new)


def write_irradiance(connection: Connection, site_id: str, new: Samples, issued_s: int = OBSERVED) -> None:
    """Store irradiance, which renews the version of the site's weather."""
    _write(connection, SeriesKey("irradiance", site_id, str(issued_s)), new)
