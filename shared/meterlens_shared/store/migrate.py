"""Brings both databases to this release's schema. Each has its own chain of Alembic revisions."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection, func, select

from meterlens_shared.store.database import Database
from meterlens_shared.store.schema_version import outdated_parts

MIGRATIONS = Path(__file__).parent / "migrations"
MIGRATION_LOCK = 0x6D65746572  # any number that every Meterlens agrees on


def alembic_config(part: str, connection: Connection) -> Config:
    config = Config(attributes={"part": part, "connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    config.set_main_option("path_separator", "newline")
    config.set_main_option("version_locations", str(MIGRATIONS / part).replace("%", "%%"))
    return config


def migrate(records: Database, series: Database) -> None:
    for part in outdated_parts(records, series):
        database = records if part == "records" else series
        with database.write() as connection:
            if not database.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            command.upgrade(alembic_config(part, connection), "head")
