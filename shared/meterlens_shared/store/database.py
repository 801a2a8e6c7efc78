"""Connections to SQLite or PostgreSQL."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from sqlite3 import Connection as SqliteConnection
from typing import Any, TypeVar

import orjson
from sqlalchemy import URL, Connection, Table, create_engine, event, make_url
from sqlalchemy.dialects import postgresql, sqlite

from meterlens_shared.errors import InvalidInput
from meterlens_shared.settings import Settings
from meterlens_shared.write_tracking import mark_write

T = TypeVar("T")

IDS_PER_QUERY = 5000  # SQLite takes 32,766 parameters in a statement, and PostgreSQL 65,535
CHECKPOINT_WAIT_MS = 200  # writers, such as an alert, wait as long
# No prepared statements: behind PgBouncer, the next transaction may run on a server that never saw them.
POSTGRES_OPTIONS = {"connect_timeout": 3, "tcp_user_timeout": 10_000, "prepare_threshold": None}
WRITER_LOCK = 0x736572696573  # any number that every Meterlens agrees on
_INSERTS: dict[str, Callable[[Table], sqlite.Insert | postgresql.Insert]] = {
    "sqlite": sqlite.insert,
    "postgresql": postgresql.insert,
}


class Database:
    """Statements commit one by one, except inside `write`."""

    def __init__(self, url: URL, one_writer: bool = False, repeatable: bool = False) -> None:
        """Make the engine, which connects when it is first used.

        `one_writer` makes PostgreSQL's writes take turns. A `repeatable` write does the same when it is made twice, so
        a request that fails after it may be retried.
        """
        self.repeatable = repeatable
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.one_writer = one_writer
        self.engine = create_engine(
            url,
            isolation_level="AUTOCOMMIT",
            connect_args={"timeout": 30} if self.is_sqlite else POSTGRES_OPTIONS,
            max_overflow=40 if self.is_sqlite else 5,
            pool_timeout=10,
            pool_use_lifo=True,
            hide_parameters=True,
            json_serializer=lambda value: orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).decode(),
            json_deserializer=orjson.loads,
        )
        if self.is_sqlite:
            event.listen(self.engine, "connect", _configure_sqlite)

    def read(self) -> Connection:
        return self.engine.connect()

    @contextmanager
    def write(self, repeatable: bool = False) -> Iterator[Connection]:
        """Open a transaction. On SQLite it holds the file's only write lock, so keep it short and never nest it."""
        with self.engine.begin() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.is_sqlite else "BEGIN")
            if self.one_writer:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({WRITER_LOCK})")
            yield connection
            if not (repeatable or self.repeatable):
                mark_write()

    def rewrite(self, table: Table) -> None:
        """Copy a SQLite table to fresh pages. Pages that have split can keep old rows, even under `secure_delete`."""
        if self.is_sqlite:
            with self.read() as connection:
                connection.detach()  # so that no other work runs without foreign keys
                for statement in (
                    "PRAGMA foreign_keys=OFF",
                    "BEGIN IMMEDIATE",
                    f"CREATE TABLE rewritten AS SELECT * FROM {table.name}",
                    f"DELETE FROM {table.name}",
                    f"INSERT INTO {table.name} SELECT * FROM rewritten",
                    "DROP TABLE rewritten",
                    "COMMIT",
                ):
                    connection.exec_driver_sql(statement)

    def empty_log(self) -> None:
        """Empty SQLite's write-ahead log, which keeps deleted rows. It gives up if a reader or writer holds it up."""
        if self.is_sqlite:
            with self.read() as connection:
                connection.detach()  # so that no other work gets the short timeout
                connection.exec_driver_sql(f"PRAGMA busy_timeout={CHECKPOINT_WAIT_MS}")
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one()


def _configure_sqlite(connection: SqliteConnection, _: object) -> None:
    for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=ON", "secure_delete=ON"):
        connection.execute(f"PRAGMA {pragma}")


def open_databases(settings: Settings) -> tuple[Database, Database]:
    """Open the records and the series. SQLite has a file for each, so that an import never holds up an alert."""
    if settings.database_url is None:
        records, series = (
            URL.create("sqlite", database=str(settings.data_dir / f)) for f in ("records.db", "series.db")
        )
        return Database(records), Database(series, repeatable=True)
    if not settings.database_url.startswith(("postgresql://", "postgres://", "postgresql+psycopg://")):
        raise InvalidInput("METERLENS_DATABASE_URL must start with postgresql://. Leave it unset to use SQLite.")
    url = make_url(settings.database_url).set(drivername="postgresql+psycopg")
    # A day's row is read, changed and written whole, so two writers could lose each other's values.
    return Database(url), Database(url, one_writer=True, repeatable=True)


def conflict_insert(connection: Connection, table: Table) -> sqlite.Insert | postgresql.Insert:
    """Make an INSERT that can take an ON CONFLICT clause."""
    return _INSERTS[connection.dialect.name](table)


def upsert(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows, or update the columns given where the primary key exists. All rows name the same columns."""
    if not rows:
        return
    connection.execute(_upsert_statement(connection.dialect.name, table, tuple(rows[0])), rows)


@lru_cache(maxsize=512)  # building one costs several times what running it does
def _upsert_statement(dialect: str, table: Table, names: tuple[str, ...]) -> sqlite.Insert | postgresql.Insert:
    insert = _INSERTS[dialect](table)
    key = table.primary_key.columns.keys()
    changes = {name: insert.excluded[name] for name in names if name not in key}
    if not changes:
        return insert.on_conflict_do_nothing()
    return insert.on_conflict_do_update(index_elements=key, set_=changes)


def batches(items: Sequence[T], size: int = IDS_PER_QUERY) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))
