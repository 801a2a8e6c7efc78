"""The quick way to run a query must give what SQLAlchemy gives."""

from datetime import datetime, timedelta, timezone

import pytest
from sqlalchemy import bindparam, literal, select

from meterlens_shared.failures import status_of
from meterlens_shared.store.queries import fetch, fetch_dicts
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.tables.base import UtcTime
from meterlens_shared.store.tables.records import customers

TIME = datetime(2026, 1, 15, 1, tzinfo=timezone(timedelta(hours=8)))
QUERY = (
    select(*customers.c["id", "opted_out", "attributes"], bindparam("time", type_=UtcTime).label("time"))
    .where(customers.c.id.in_(bindparam("ids")), customers.c.id.not_in(["b", "c"]), literal(1) == 1)
    .where(customers.c.id.in_(bindparam("ids")))
    .order_by(customers.c.id)
)


def test_values_and_rows_are_converted_as_sqlalchemy_does(each_platform):
    with each_platform.records.write() as connection:
        upsert_customers(
            connection, [{"id": id_, "opted_out": True, "attributes": {"n": 1}} for id_ in ("a", "b", "'?")]
        )
        for ids in ([], ["a"], ("a", "b", "'?", "unknown")):
            expected = connection.execute(QUERY, {"ids": ids, "time": TIME}).all()
            assert list(map(tuple, fetch(connection, QUERY, ids=ids, time=TIME))) == expected
        (row,) = fetch_dicts(connection, QUERY, ids=["a", "b"], time=TIME)
    assert row == {"id": "a", "opted_out": True, "attributes": {"n": 1}, "time": TIME}
    assert row["opted_out"] is True


def test_a_database_that_cannot_answer_is_an_outage(platform):
    with platform.series.read() as connection, pytest.raises(Exception, match="no such table") as caught:
        fetch(connection, QUERY, ids=["a"], time=TIME)
    assert status_of(caught.value) == 503
