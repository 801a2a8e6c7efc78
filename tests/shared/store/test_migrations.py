import pytest
from alembic import command
from alembic.script import ScriptDirectory
from sqlalchemy import text

from meterlens_shared.errors import IncompatibleStore, InvalidInput
from meterlens_shared.settings import Settings
from meterlens_shared.store.database import open_databases
from meterlens_shared.store.migrate import alembic_config, migrate
from meterlens_shared.store.records.erasures import erased_customers
from meterlens_shared.store.schema_version import REVISIONS, require_current_schema


@pytest.mark.parametrize("part", REVISIONS)
def test_migrations_give_the_tables_that_the_code_has(each_platform, part):
    with getattr(each_platform, part).read() as connection:
        config = alembic_config(part, connection)
        command.check(config)  # raises on any difference
        assert ScriptDirectory.from_config(config).get_current_head() == REVISIONS[part]


@pytest.mark.parametrize("start", [migrate, require_current_schema])
def test_a_store_from_a_newer_release_is_refused(each_platform, start):
    with each_platform.series.write() as connection:
        connection.execute(text("UPDATE series_version SET version_num = '9999'"))
    with pytest.raises(IncompatibleStore, match="newer release"):
        start(each_platform.records, each_platform.series)


def test_an_empty_store_asks_for_the_migration(tmp_path):
    databases = open_databases(Settings(data_dir=tmp_path))
    with pytest.raises(IncompatibleStore, match="meterlens migrate"):
        require_current_schema(*databases)
    for database in databases:
        database.engine.dispose()


def test_another_kind_of_database_is_refused():
    with pytest.raises(InvalidInput, match="postgresql://"):
        open_databases(Settings(database_url="mysql://db/meterlens"))


def test_a_failed_write_leaves_nothing(each_platform):
    def write_then_fail():
        with each_platform.records.write() as connection:
            connection.execute(text("UPDATE records_version SET version_num = 'half'"))
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        write_then_fail()
    with each_platform.records.read() as connection:
        assert connection.scalar(text("SELECT version_num FROM records_version")) == REVISIONS["records"]


def test_coordinates_that_were_attributes_become_fields(tmp_path):
    records, _ = open_databases(Settings(data_dir=tmp_path))
    with records.write() as connection:
        command.upgrade(alembic_config("records", connection), "0002")
        attributes = '{"Latitude": 51.5, "longitude": 0, "altitude": 20}'
        connection.execute(text("INSERT INTO meters (id, attributes) VALUES ('m', :a)"), {"a": attributes})
        command.upgrade(alembic_config("records", connection), "head")
        row = connection.execute(text("SELECT latitude, longitude, attributes FROM meters")).one()
    records.engine.dispose()
    assert row == (51.5, 0, '{"altitude":20}')


def test_first_dates_erasures_and_names_of_schema_0001_are_taken_up(tmp_path):
    records, _ = open_databases(Settings(data_dir=tmp_path))
    with records.write() as connection:
        command.upgrade(alembic_config("records", connection), "0001")
        for statement in (
            "meters (id, attributes) VALUES ('m', '{}')",
            "customers (id, name, opted_out, attributes) VALUES ('c', 'Émilie', 0, '{}')",
            "tenures (meter_id, since_s, until_s, stated_since_s, customer_id) VALUES ('m', 0, 900, 50, 'c')",
            "audit_log (time, key_id, method, route, status, subject, subject_id) VALUES "
            "('1970-01-01 00:01:00.000000', 'k', 'DELETE', '/v1/customers/{customer_id}', 204, 'customer', 'gone')",
        ):
            connection.exec_driver_sql(f"INSERT INTO {statement}")
        command.upgrade(alembic_config("records", connection), "head")
        held = connection.execute(text("SELECT customer_id, since_s, until_s FROM tenures ORDER BY since_s")).all()
        assert held == [(None, 0, 50), ("c", 50, 900)]
        assert erased_customers(connection, ["c", "gone"]) == {"gone": 60}
        assert "emilie" in connection.scalar(text("SELECT search_text FROM customers"))
    records.engine.dispose()


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_alerts_keep_their_deliveries_and_gain_a_history(request, tmp_path, kind):
    url = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
    records, series = open_databases(Settings(data_dir=tmp_path, database_url=url))
    time = "'2026-05-04 19:00:00.000000'"
    event = "INSERT INTO alert_events (alert_id, type, created_at, urgent, shadow, alert) VALUES"
    statements = [
        "INSERT INTO customers (id, opted_out, attributes) VALUES ('c', false, '{}')",
        "INSERT INTO meters (id, attributes) VALUES ('m', '{}')",
        "INSERT INTO tenures (meter_id, since_s, until_s, stated_since_s, customer_id) VALUES ('m', 0, 9e9, 0, 'c')",
        f"INSERT INTO exemptions (meter_id, reason, created_at, created_by) VALUES ('m', 'Shed', {time}, 'k')",
        "INSERT INTO alerts (id, meter_id, state, onset, data_until, power_step_w, energy_kwh, model, shadow, "
        "created_at, updated_at, evidence, detector, power) "
        f"VALUES ('a', 'm', 'ended', {time}, {time}, 1, 1, '{{}}', false, {time}, {time}, '{{}}', '{{}}', '[]')",
        f"{event} ('a', 'alert.confirmed', {time}, true, false, '{{}}')",
        f"""{event} ('a', 'alert.acknowledged', {time}, false, false, '{{"acknowledged_by": "k"}}')""",
        f"{event} ('a', 'erased', {time}, false, false, '{{}}')",
        "DELETE FROM alert_events WHERE type = 'erased'",
        f"INSERT INTO webhooks (id, url, events, paused, secret, created_at) VALUES ('w', '', '', false, '', {time})",
        "INSERT INTO deliveries (webhook_id, event_id, message_id, status, queued_at, tries, attempts) "
        f"VALUES ('w', 1, 'msg', 'pending', {time}, 0, '[]')",
    ]
    with records.write() as connection:
        command.upgrade(alembic_config("records", connection), "0001")
        for statement in statements:
            connection.exec_driver_sql(statement)
        command.upgrade(alembic_config("records", connection), "head")
        connection.exec_driver_sql(f"{event} (NULL, 'alert.cleared', {time}, true, false, '{{}}')")
        found = [
            connection.exec_driver_sql(query).all()
            for query in (
                "SELECT version, queued_at IS NOT NULL, handled_at FROM alerts",
                "SELECT id, key_id FROM alert_events ORDER BY id",
                "SELECT message_id, priority FROM deliveries",
                "SELECT customer_id FROM exemptions",
            )
        ]
    for database in (records, series):
        database.engine.dispose()
    assert found == [[(2, True, None)], [(1, None), (2, "k"), (4, None)], [("msg", True)], [("c",)]]
