"""Puts series straight into the store."""

from meterlens_shared.store.series.readings import write_readings


def store_readings(platform, meter_id, series, channel="import"):
    with platform.series.write() as connection:
        write_readings(connection, meter_id, channel, series)
