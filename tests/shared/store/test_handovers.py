from datetime import UTC, datetime

from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.consumption.tenures import meter_tenures
from meterlens_shared.store.records.changes import create_missing
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.tables.records import customers

MARCH, JUNE = (datetime(2025, month, 1, tzinfo=UTC) for month in (3, 6))


def test_a_file_of_past_customers_can_be_sent_again(each_platform):
    rows = [
        {"id": "m", "customer_id": "a"},
        {"id": "m", "customer_id": "b", "customer_since": MARCH},
        {"id": "m", "customer_id": "a", "customer_since": JUNE},
    ]
    for _ in range(2):
        with each_platform.records.write() as connection:
            create_missing(connection, customers, "ab")
            upsert_meters(connection, rows)
            found = [(t.meter.customer_id, t.since_s, t.until_s) for t in meter_tenures(connection, "m")]
        march = MARCH.timestamp()
        june = JUNE.timestamp()
        assert found == [("a", BEGINNING_S, march), ("b", march, june), ("a", june, FOREVER_S)]
