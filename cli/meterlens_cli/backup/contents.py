"""What a backup holds: every table as of one instant, the models included.

Redis is left out. Its part of the registry and the queues are rebuilt from the store, and a detector's state from the
next windows.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version

import orjson
from alembic import command
from sqlalchemy import Connection, MetaData, Table, inspect, select

from meterlens_cli.backup.format import FORMAT, Manifest, Part
from meterlens_cli.backup.tables import dump_table, finish_table, load_part
from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, IncompatibleStore
from meterlens_shared.platform import Platform
from meterlens_shared.registry.first_release import store_versions
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.migrate import alembic_config
from meterlens_shared.store.records.alert_events import pause_after_restore
from meterlens_shared.store.records.sources import pause_sources_after_restore
from meterlens_shared.store.schema_version import REVISIONS, outdated_parts, require_current_schema
from meterlens_shared.store.tables import complete_metadata

REGISTRY = "registry"  # the folder in which a backup of release 0.1 has its models

Connections = dict[str, Connection]  # to the records and to the series


def _existing_tables(connection: Connection, part: str) -> list[Table]:
    """Reflect those of this part's tables that exist, each after those that it refers to."""
    found = MetaData()
    ours = complete_metadata()[part].tables
    found.reflect(connection, only=lambda name, _: name in ours)
    return found.sorted_tables


@contextmanager
def snapshot(platform: Platform) -> Iterator[tuple[Manifest, Iterator[Part]]]:
    """Yield a manifest and the parts of a backup as of one instant. The product goes on working meanwhile."""
    require_current_schema(platform.records, platform.series)
    with platform.records.read() as records, platform.series.read() as series:
        if platform.records.is_sqlite:
            # The records stand still until both files' snapshots have begun, so the two show the same instant.
            with platform.records.write():
                for connection in (series, records):
                    connection.exec_driver_sql("BEGIN")
                    connection.exec_driver_sql("SELECT count(*) FROM sqlite_master").one()
            connections = {"records": records, "series": series}
        else:
            records.exec_driver_sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
            records.execute(select(1))
            connections = dict.fromkeys(REVISIONS, records)
        manifest = Manifest(format=FORMAT, release=version("meterlens"), created_at=now(), revisions=REVISIONS)
        yield manifest, _dump_parts(connections)


def _dump_parts(connections: Connections) -> Iterator[Part]:
    for part, connection in connections.items():
        for table in _existing_tables(connection, part):
            for number, data in enumerate(dump_table(connection, table)):
                yield f"{part}/{table.name}/{number:06}.parquet", data


def restore_parts(platform: Platform, manifest: Manifest, parts: Iterable[Part]) -> None:
    """Make the backup's schema, fill it, and migrate it to this release's. A failure leaves the target empty."""
    if any(manifest.revisions[part] > known for part, known in REVISIONS.items()):
        raise IncompatibleStore(f"A newer release ({manifest.release}) made this backup. Upgrade Meterlens first.")
    outdated_parts(platform.records, platform.series)  # refuses a store that a newer release made
    with _one_transaction(platform) as connections:
        schemas = {part: _create_schema(c, part, manifest.revisions[part]) for part, c in connections.items()}
        if any(platform.redis.scan_iter("models:*", count=10_000)):
            raise _not_empty("its Redis holds models")
        _load_and_migrate(connections, schemas, parts)
        pause_after_restore(connections["records"])
        pause_sources_after_restore(connections["records"])


def _not_empty(sign: str) -> Conflict:
    return Conflict(
        f"The target is not empty: {sign}. Restore into a new data folder, or a new database and Redis, "
        "before Meterlens first starts there."
    )


@contextmanager
def _one_transaction(platform: Platform) -> Iterator[Connections]:
    with platform.records.write() as records:
        if platform.records.is_sqlite:
            with platform.series.write() as series:
                yield {"records": records, "series": series}
        else:
            yield dict.fromkeys(REVISIONS, records)


def _create_schema(connection: Connection, part: str, revision: str) -> MetaData:
    """Create a part's schema at a revision, in place of any empty one that `meterlens migrate` has made."""
    for table in reversed(_existing_tables(connection, part)):
        if connection.scalar(select(1).select_from(table).limit(1)):
            raise _not_empty(f"its table {table.name} has rows")
        table.drop(connection)
    connection.exec_driver_sql(f"DROP TABLE IF EXISTS {part}_version")
    others = inspect(connection).get_table_names()
    schema = MetaData()
    command.upgrade(alembic_config(part, connection), revision)
    schema.reflect(connection, only=lambda name, _: name not in others)
    return schema


def _load_and_migrate(connections: Connections, schemas: dict[str, MetaData], parts: Iterable[Part]) -> None:
    old_models: dict[str, dict[str, bytes]] = {}
    for name, data in parts:
        part, owner, file = name.split("/")
        if part == REGISTRY:
            old_models.setdefault(owner, {})[file] = data
        else:
            load_part(connections[part], schemas[part].tables[owner], data)
    for part, connection in connections.items():
        for table in schemas[part].sorted_tables:
            finish_table(connection, table)
        command.upgrade(alembic_config(part, connection), "head")
    for service, files in old_models.items():
        _load_first_release_models(connections["records"], service, files)


def _load_first_release_models(connection: Connection, service: str, files: dict[str, bytes]) -> None:
    index = orjson.loads(files["index.json"])
    records = map(ModelVersion.model_validate, index["versions"])
    store_versions(connection, service, ((each, files[f"{each.version}.zip"]) for each in records), index["history"])
