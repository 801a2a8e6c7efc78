"""What only PostgreSQL's concurrency and poolers bring out."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import delete

from meterlens_gateway.app import create_app
from meterlens_shared.errors import Conflict
from meterlens_shared.store.records import changes
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.tables.records import customers
from tests.support.in_process import admin_client
from tests.support.servers import pgbouncer


def test_pgbouncer_in_transaction_mode_works(make_platform, postgres):
    def put_and_get(number):
        gateway.put(f"/v1/customers/c{number}", json={"name": str(number)})
        return gateway.get(f"/v1/customers/c{number}").json().get("name")

    with (
        pgbouncer(postgres, postgres.new_database()) as url,
        admin_client(create_app(make_platform(database_url=url))) as gateway,
        ThreadPoolExecutor(3) as pool,
    ):
        assert list(pool.map(put_and_get, range(30))) == list(map(str, range(30)))


def test_a_change_that_a_deletion_overtakes_is_a_conflict(make_platform, postgres, monkeypatch):
    records = make_platform(database_url=postgres.new_database()).records
    with records.write() as connection:
        upsert_customers(connection, [{"id": "c"}])

    def find_it_and_lose_it(*_):
        with records.write() as other:
            other.execute(delete(customers))
        return 0

    monkeypatch.setattr(changes, "create_missing", find_it_and_lose_it)
    with pytest.raises(Conflict, match="deleted"), records.write() as connection:
        upsert_customers(connection, [{"id": "c", "name": "A"}])
