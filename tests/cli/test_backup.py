import io
import os
import shutil
import tarfile
from contextlib import closing
from datetime import UTC, date, datetime

import pytest
from sqlalchemy import JSON, insert, inspect, select

from meterlens_cli.backup import contents as backup_contents
from meterlens_cli.backup import tables as backup_tables
from meterlens_cli.backup.contents import restore_parts, snapshot
from meterlens_cli.backup.format import read_parts, write_parts
from meterlens_gateway.app import create_app
from meterlens_gateway.imports.undo.service import start_undo
from meterlens_shared.errors import Conflict, IncompatibleStore, InvalidInput
from meterlens_shared.platform import Platform
from meterlens_shared.registry.archive import pack_model, unpack_model
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.settings import Settings
from meterlens_shared.store import migrate
from meterlens_shared.store.records.customers import get_customer, upsert_customers
from meterlens_shared.store.schema_version import REVISIONS
from meterlens_shared.store.series.files import replace_file
from meterlens_shared.store.tables import complete_metadata
from meterlens_shared.store.tables.base import UtcTime
from tests.support.data import intervals
from tests.support.in_process import admin_client, run_job, run_jobs
from tests.support.servers import redis_server
from tests.support.stored import store_readings

AWKWARD = {
    bool: True,
    bytes: bytes(range(256)),
    date: date(2024, 2, 29),
    float: 0.1 + 0.2,
    int: 7,
    str: "007\t\\N\n电表 'x'",
}
LATER_MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = "9999", "{head}"

def upgrade():
    op.add_column("customers", sa.Column("later", sa.Text()))
    op.execute("UPDATE customers SET later = name")
"""


def sample(column):
    if isinstance(column.type, UtcTime):
        return datetime(2026, 3, 29, 1, 30, 0, 123456, UTC)
    return {"a": [1.0, None, "电"]} if isinstance(column.type, JSON) else AWKWARD[column.type.python_type]


def tables_of(platform):
    for part, metadata in complete_metadata().items():
        for table in metadata.sorted_tables:
            yield getattr(platform, part), table


def contents(platform):
    found = {}
    for database, table in tables_of(platform):
        with database.read() as connection:
            found[table.name] = sorted(map(repr, connection.execute(select(table))))
    del found["source_messages"]  # a restore drops them
    versions = platform.registry.versions("traits")
    return found, versions, [platform.registry.archive(v) for v in versions], platform.registry.history("traits")


@pytest.fixture
def source(each_platform, monkeypatch):
    """A row of awkward values in every table, several parts of readings, and a registry with a history."""
    monkeypatch.setattr(backup_tables, "PART_BYTES", 20_000)
    for database, table in tables_of(each_platform):
        with database.write() as connection:
            connection.execute(insert(table), {column.name: sample(column) for column in table.c})
    with each_platform.records.write() as connection:
        upsert_customers(connection, [{"id": "bare"}])
    each_platform.jobs.submit("traits", "train", {}, key_id=None)
    store_readings(each_platform, "m", intervals("2026-01-01T00:00:00Z", range(48 * 60)))
    replace_file(each_platform.series, "upload", os.urandom(100_000))
    for number in (1, 2, 3):
        archive = pack_model("traits", "test", {"weights": bytes([number])}, {"auc": number / 7}, {})
        each_platform.registry.add(archive, unpack_model(archive).manifest, "trained")
    for number in (1, 3, 2):
        each_platform.registry.promote("traits", number)
    return each_platform


@pytest.fixture(scope="module")
def other_redis(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("other-redis")) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgresql"])
def target(request, tmp_path, other_redis):
    url = request.getfixturevalue("postgres").new_database() if request.param == "postgresql" else None
    with closing(Platform(Settings(data_dir=tmp_path, database_url=url, redis_url=other_redis))) as platform:
        platform.redis.flushall()
        yield platform


def backed_up(platform, meanwhile=lambda: None, **claims):
    file = io.BytesIO()
    with snapshot(platform) as (manifest, parts):
        meanwhile()
        write_parts(file, manifest.model_copy(update=claims), parts)
    return file.getvalue()


def restore(platform, data):
    restore_parts(platform, *read_parts(io.BytesIO(data)))


def test_every_table_and_the_registry_come_back_as_of_one_instant(source, target):
    def write_to_both_databases():
        with source.records.write() as connection:
            upsert_customers(connection, [{"id": "late"}])
        store_readings(source, "late", intervals("2026-01-01T00:00:00Z", [1]))

    before = contents(source)
    restore(target, backed_up(source, write_to_both_databases))
    assert contents(target) == before != contents(source)
    for _ in range(8):  # past the positions that the backup has
        target.jobs.submit("traits", "train", {}, key_id=None)


def test_a_damaged_backup_restores_nothing_and_a_whole_one_then_can(source, target):
    data = backed_up(source)
    with tarfile.open(fileobj=io.BytesIO(data)) as archive:
        *_, before_last, last, end = archive.getmembers()
    flipped = bytearray(data)
    flipped[last.offset_data + 10] ^= 1
    without_a_part = data[: before_last.offset] + data[last.offset :]
    for damaged in (b"", b"meter_id,kwh\n" * 99, data[: len(data) // 2], data[: end.offset], flipped, without_a_part):
        with pytest.raises(InvalidInput, match="not a whole, intact"):
            restore(target, damaged)
        assert not inspect(target.records.engine).has_table("model_versions")
    restore(target, data)
    assert contents(target) == contents(source)


def test_a_target_with_rows_or_models_is_refused_and_left_as_it_was(source, make_platform, other_redis, tmp_path):
    data = backed_up(source)
    before = contents(source)
    with_rows = make_platform(database_url=source.settings.database_url, redis_url=other_redis)
    for target, sign in ((with_rows, "has rows"), (make_platform(data_dir=tmp_path), "holds models")):
        with pytest.raises(Conflict, match=sign):
            restore(target, data)
    assert contents(source) == before


@pytest.mark.parametrize("claims", [{"format": 99}, {"revisions": REVISIONS | {"series": "9999"}}])
def test_a_newer_releases_backup_is_refused(platform, claims):
    with pytest.raises(IncompatibleStore, match="newer release"):
        restore(platform, backed_up(platform, **claims))


def test_a_later_release_migrates_what_it_restores(platform, target, tmp_path, monkeypatch):
    with platform.records.write() as connection:
        upsert_customers(connection, [{"id": "c", "name": "Ada"}])
    data = backed_up(platform)
    later = shutil.copytree(migrate.MIGRATIONS, tmp_path / "migrations")
    (later / "records" / "9999_later.py").write_text(LATER_MIGRATION.format(head=REVISIONS["records"]))
    monkeypatch.setattr(migrate, "MIGRATIONS", later)
    monkeypatch.setitem(backup_contents.REVISIONS, "records", "9999")
    migrate.migrate(target.records, target.series)
    restore(target, data)
    with target.records.read() as connection:
        assert connection.exec_driver_sql("SELECT id, later FROM customers").all() == [("c", "Ada")]


def test_an_import_can_be_undone_after_a_restore(platform, target):
    with admin_client(create_app(platform)) as client:
        for name in ("Right", "Wrong"):
            job = run_job(platform, client.post("/v1/imports?kind=customers", content=f"customer_id,name\nc,{name}"))
    restore(target, backed_up(platform))
    start_undo(target, Caller(key_id="test", scopes=["admin"]), job.id)
    run_jobs(target)
    with target.records.read() as connection:
        assert get_customer(connection, "c").name == "Right"
