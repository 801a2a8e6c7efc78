"""Deleting a customer or a meter. The record goes last, so that a deletion that is cut off can be sent again."""

from sqlalchemy import delete

from meterlens_gateway.ownership import owned_rows
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.platform import Platform, meter_state_key
from meterlens_shared.store.customers import forget_profiles, get_customer
from meterlens_shared.store.meters import customer_tenures, get_meter, meter_tenures
from meterlens_shared.store.readings import erase_readings
from meterlens_shared.store.samples import erase_power
from meterlens_shared.store.tables.records import customers, meters, tenures


def _erase_series(platform: Platform, meter_id: str, since_s: int, until_s: int) -> None:
    with platform.series.write() as connection:
        erase_readings(connection, meter_id, since_s, until_s)
        erase_power(connection, meter_id, since_s, until_s)
    if until_s == FOREVER_S:  # the state in Redis is the present customer's
        platform.redis.delete(meter_state_key(meter_id))


def erase_customer(platform: Platform, customer_id: str) -> None:
    with platform.records.read() as connection:
        get_customer(connection, customer_id)
        held = customer_tenures(connection, customer_id)
    for tenure in held:
        _erase_series(platform, tenure.meter.id, tenure.since_s, tenure.until_s)
    with platform.records.write() as connection:
        for table, is_theirs in owned_rows(customer_id, held):
            # Their tenures stay, nameless, so that the next customer does not inherit that time.
            if table is not tenures:
                connection.execute(delete(table).where(is_theirs))
        connection.execute(delete(customers).filter_by(id=customer_id))


def erase_meter(platform: Platform, meter_id: str) -> None:
    with platform.records.read() as connection:
        get_meter(connection, meter_id)
    _erase_series(platform, meter_id, BEGINNING_S, FOREVER_S)
    with platform.records.write() as connection:
        owners = [tenure.meter.customer_id for tenure in meter_tenures(connection, meter_id)]
        forget_profiles(connection, [owner for owner in owners if owner])
        connection.execute(delete(meters).filter_by(id=meter_id))
