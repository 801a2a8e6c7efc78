"""Reads the households of a site that may be compared."""

from collections.abc import Sequence

from sqlalchemy import or_, select

from meterlens_nilm.similar_homes.groups import Features
from meterlens_shared.consumption.periods import Period
from meterlens_shared.consumption.repository import customer_subjects
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.platform import Platform
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.customers import get_profiled_household
from meterlens_shared.store.records.equipment import known_equipment
from meterlens_shared.store.tables.records import customers, meters, tenures


def read_household(platform: Platform, customer_id: str) -> Subject:
    """Read a customer's meters. Raise if they may not be profiled."""
    with platform.records.read() as connection:
        get_profiled_household(connection, customer_id)
    return customer_subjects(platform, [customer_id])[customer_id]


def list_households(platform: Platform, site_id: str, period: Period) -> list[str]:
    """List the households that had a meter at a site in a period, less those who opted out."""
    query = (
        select(customers.c.id)
        .distinct()
        .select_from(meters.join(tenures).join(customers))
        .where(meters.c.site_id == site_id, tenures.c.since_s < period.end_s, tenures.c.until_s > period.start_s)
        .where(~customers.c.opted_out)
        .where(or_(customers.c.customer_class.is_(None), customers.c.customer_class != "business"))
    )
    with platform.records.read() as connection:
        return list(connection.scalars(query))


def read_features(platform: Platform, customer_ids: Sequence[str]) -> dict[str, Features]:
    """Read what is known of each home: its customer's attributes, and its equipment as of the last fleet run."""
    features: dict[str, Features] = {}
    with platform.records.read() as connection:
        for ids in batches(customer_ids):
            rows = connection.execute(select(customers.c.id, customers.c.attributes).where(customers.c.id.in_(ids)))
            features |= {row.id: row.attributes for row in rows}
        equipment = known_equipment(connection, customer_ids)
    return {
        id_: {**attributes, **{name: chance >= 0.5 for name, chance in equipment.get(id_, {}).items()}}
        for id_, attributes in features.items()
    }
