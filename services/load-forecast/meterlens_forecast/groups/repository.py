"""Groups' meters and ratings in the records, and the sums of large groups in the series."""

import math
import secrets
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, Text, cast, delete, exists, select, true, update

from meterlens_shared.clock import now
from meterlens_shared.errors import NotFound
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.schemas.forecast.groups import GroupRating
from meterlens_shared.store.database import conflict_insert, upsert
from meterlens_shared.store.records.changes import missing_ids
from meterlens_shared.store.records.meter_changes import (
    compact_meter_changes,
    get_meters_version,
    needs_compacting,
    note_meter_change,
)
from meterlens_shared.store.records.meters import METERS_WITH_CUSTOMER, get_meters
from meterlens_shared.store.series import group_sums as sums
from meterlens_shared.store.series.readings import CHANNELS, read_many_meters
from meterlens_shared.store.tables.forecast import group_members, group_ratings, group_sums, summed_groups
from meterlens_shared.store.tables.records import meters

PLACE_FIELDS = ("site_id", "country", "subdivision", "timezone")
ALL_TIME_S = (-(2**40), 2**40)

_IS_CUSTOMERS_METER = ~exists().where(group_ratings.c.own_meter_id == meters.c.id)


class GroupId(NamedTuple):
    attribute: str
    value: str

    @property
    def key(self) -> str:
        return fingerprint(*self)

    @property
    def name(self) -> str:
        return f"The group with {self.attribute} {self.value!r}" if self.attribute else "The portfolio"


PORTFOLIO = GroupId("", "")


def read_meters_version(platform: Platform) -> str:
    with platform.records.read() as connection:
        return get_meters_version(connection)


def compact_meters_version(platform: Platform) -> None:
    with platform.records.read() as connection:
        if not needs_compacting(connection):
            return
    with platform.records.write(repeatable=True) as connection:
        compact_meter_changes(connection)


def read_group(platform: Platform, group: GroupId) -> list[Row]:
    """Read the records of a group's meters, with their customers, in order of id. No group's own meter is in any."""
    query = METERS_WITH_CUSTOMER.where(_may_have(*group), _IS_CUSTOMERS_METER).order_by(meters.c.id)
    with platform.records.read() as connection:
        rows = connection.execute(query).all()
    if group == PORTFOLIO or group.attribute in PLACE_FIELDS:
        return list(rows)
    return [row for row in rows if group.value in _spellings(row.attributes.get(group.attribute))]


def read_meters(platform: Platform, meter_ids: Sequence[str]) -> list[Meter]:
    with platform.records.read() as connection:
        return [meter for _, meter in sorted(get_meters(connection, meter_ids).items())]


def read_groups(platform: Platform, attribute: str) -> dict[str, list[str]]:
    """List the meters' ids by their value of an attribute."""
    is_place = attribute in PLACE_FIELDS
    query = select(meters.c.id, meters.c[attribute if is_place else "attributes"]).where(_IS_CUSTOMERS_METER)
    found = defaultdict(list)
    with platform.records.read() as connection:
        for meter_id, stored in connection.execute(query):
            if (value := stored if is_place else stored.get(attribute)) is not None:
                found[min(_spellings(value), key=len)].append(meter_id)
    return found


def read_ratings(platform: Platform, attribute: str, value: str | None = None) -> list[Row]:
    query = select(group_ratings).filter_by(attribute=attribute, **({} if value is None else {"value": value}))
    with platform.records.read() as connection:
        return list(connection.execute(query.order_by(group_ratings.c.value)))


def read_rated_attributes(platform: Platform) -> list[str]:
    with platform.records.read() as connection:
        return sorted(connection.scalars(select(group_ratings.c.attribute).distinct()))


def save_ratings(platform: Platform, attribute: str, ratings: Sequence[GroupRating]) -> None:
    """Store ratings, and drop the assessments that were made with the old ones."""
    unassessed = {"attribute": attribute, "assessment": None, "fingerprint": None, "checked_at": None}
    with platform.records.write() as connection:
        if unknown := missing_ids(connection, meters, filter(None, (rating.own_meter_id for rating in ratings))):
            raise NotFound(f"There is no meter {unknown[0]!r}. Create it with PUT /v1/meters/{{id}}, or import it.")
        upsert(connection, group_ratings, list({one.value: one.model_dump() | unassessed for one in ratings}.values()))
        note_meter_change(connection)  # an own meter leaves its groups


def delete_rating(platform: Platform, group: GroupId) -> bool:
    with platform.records.write() as connection:
        note_meter_change(connection)
        return connection.execute(delete(group_ratings).filter_by(**group._asdict())).rowcount > 0


def save_assessments(platform: Platform, assessed: Sequence[tuple[Row, str | None, dict[str, Any]]]) -> None:
    """Store each rating's fingerprint and assessment, unless the rating has been changed meanwhile."""
    with platform.records.write(repeatable=True) as connection:
        for rating, digest, assessment in assessed:
            same = {name: getattr(rating, name) for name in ("attribute", "value", "rating_kw", "own_meter_id")}
            values = {"assessment": assessment, "fingerprint": digest, "checked_at": now()}
            connection.execute(update(group_ratings).filter_by(**same).values(values))


def read_summed_group(platform: Platform, group: GroupId) -> Row | None:
    """Read a summed group's state, with `has_stale`: whether any of its meters is to be weighed anew."""
    has_stale = exists().where(group_members.c.group_key == group.key, group_members.c.is_stale == true())
    with platform.series.read() as connection:
        return connection.execute(select(summed_groups, has_stale.label("has_stale")).filter_by(key=group.key)).first()


def read_summed_groups(platform: Platform) -> list[GroupId]:
    with platform.series.read() as connection:
        return [GroupId(*row) for row in connection.execute(select(*summed_groups.c["attribute", "value"]))]


def read_sums(platform: Platform, group: GroupId) -> list[sums.DaySums]:
    """Read a group's import and export."""
    with platform.series.read() as connection:
        return [sums.read_sums(connection, group.key, channel) for channel in CHANNELS]


def read_members(platform: Platform, group: GroupId) -> dict[str, bool]:
    """List the meters that are in a group's sums, and whether each is to be weighed anew."""
    with platform.series.read() as connection:
        return _members(connection, group)


def move_members(platform: Platform, group: GroupId, meter_ids: Sequence[str], wanted: Collection[str]) -> None:
    """Take these meters' readings out of a group's sums, and put those of the wanted ones in, newly weighed."""
    these = (group_members.c.group_key == group.key) & group_members.c.meter_id.in_(meter_ids)
    with platform.series.write() as connection:
        _set_state(connection, group, None, None)
        stored = {channel: read_many_meters(connection, meter_ids, channel, *ALL_TIME_S) for channel in CHANNELS}
        readings = [(id_, channel, own) for channel, by_id in stored.items() for id_, own in by_id.items() if len(own)]
        old = {row.meter_id: row.weight_w for row in connection.execute(select(group_members).where(these))}
        # A meter without readings is weighed when its first arrive.
        new = {id_: 0 for id_ in meter_ids if id_ in wanted}
        new |= {id_: sums.usual_watts(own) for id_, _, own in reversed(readings) if id_ in wanted}
        if old:
            sums.apply_readings(connection, {group.key: old}, readings, [])
        sums.apply_readings(connection, {group.key: new}, [], readings)
        connection.execute(delete(group_members).where(these))
        common = {"group_key": group.key, "is_stale": False}
        upsert(connection, group_members, [common | {"meter_id": id_, "weight_w": w} for id_, w in new.items()])


def finish_summing(
    platform: Platform, group: GroupId, wanted: Collection[str], meters_version: str, profile: dict[str, Any]
) -> None:
    """Mark the sums as those of this version of the meters, unless another process has moved members meanwhile."""
    with platform.series.write() as connection:
        if _members(connection, group).keys() == set(wanted):
            _set_state(connection, group, meters_version, profile)


def drop_sums(platform: Platform, group: GroupId) -> None:
    with platform.series.write() as connection:
        connection.execute(delete(summed_groups).filter_by(key=group.key))
        for table in (group_members, group_sums):
            connection.execute(delete(table).filter_by(group_key=group.key))


def _members(connection: Connection, group: GroupId) -> dict[str, bool]:
    query = select(group_members.c.meter_id, group_members.c.is_stale).filter_by(group_key=group.key)
    return {row.meter_id: row.is_stale for row in connection.execute(query)}


def _set_state(connection: Connection, group: GroupId, meters_version: str | None, profile: Any) -> None:
    state = {"meters_version": meters_version, "profile": profile}
    insert = conflict_insert(connection, summed_groups)
    insert = insert.values(key=group.key, version=secrets.token_hex(8), **group._asdict(), **state)
    connection.execute(insert.on_conflict_do_update(index_elements=["key"], set_=state))


def _may_have(attribute: str, value: str) -> ColumnElement[bool]:
    """Select the group's meters, and perhaps others: the two databases spell numbers and booleans differently."""
    if not attribute:
        return true()
    if attribute in PLACE_FIELDS:
        return meters.c[attribute] == value
    stored = {value, f"{value}.0", value.removesuffix(".0"), {"true": "1", "false": "0"}.get(value, value)}
    return cast(meters.c.attributes[attribute].as_string(), Text).in_(stored)


def _spellings(value: Any) -> set[str]:
    """List the ways in which a URL may write an attribute's value."""
    if isinstance(value, bool):
        return {str(value).lower()}
    if isinstance(value, float | int) and math.isfinite(value):
        return {str(value), str(float(value))} | ({str(int(value))} if value == int(value) else set())
    return {str(value)}
