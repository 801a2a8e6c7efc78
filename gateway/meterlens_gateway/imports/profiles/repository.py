"""Stores import profiles."""

from sqlalchemy import Connection, delete, select

from meterlens_shared.errors import NotFound
from meterlens_shared.schemas.data.import_history import ImportProfile
from meterlens_shared.store.database import upsert
from meterlens_shared.store.tables.imports import import_profiles


def list_profiles(connection: Connection, after: str, limit: int) -> list[ImportProfile]:
    query = select(import_profiles).where(import_profiles.c.name > after).order_by("name").limit(limit)
    return [ImportProfile.model_validate(dict(row)) for row in connection.execute(query).mappings()]


def get_profile(connection: Connection, name: str) -> ImportProfile:
    if (row := connection.execute(select(import_profiles).filter_by(name=name)).mappings().first()) is None:
        raise NotFound(f"There is no import profile {name!r}. Save it with PUT /v1/import-profiles/{{name}}.")
    return ImportProfile.model_validate(dict(row))


def save_profile(connection: Connection, profile: ImportProfile) -> None:
    upsert(connection, import_profiles, [profile.model_dump()])


def delete_profile(connection: Connection, name: str) -> None:
    connection.execute(delete(import_profiles).filter_by(name=name))
