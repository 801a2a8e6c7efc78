"""The registry's rows."""

from sqlalchemy import Connection, delete, insert, select, update

from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import conflict_insert, upsert
from meterlens_shared.store.tables.models import model_histories, model_versions


def lock_history(connection: Connection, service: str) -> list[int]:
    """Read the versions that went live, and keep other writers from this service's models until the write ends."""
    create = conflict_insert(connection, model_histories).on_conflict_do_nothing()
    connection.execute(create, {"service": service, "versions": []})
    locked = select(model_histories.c.versions).filter_by(service=service).with_for_update()
    return list(connection.execute(locked).scalar_one())


def read_history(connection: Connection, service: str) -> list[int]:
    return connection.scalar(select(model_histories.c.versions).filter_by(service=service)) or []


def write_history(connection: Connection, service: str, history: list[int]) -> None:
    upsert(connection, model_histories, [{"service": service, "versions": history}])


def read_versions(connection: Connection, service: str) -> list[ModelVersion]:
    """List a service's versions, newest first, with the live one marked."""
    live = read_history(connection, service)[-1:]
    query = select(model_versions.c.record).filter_by(service=service).order_by(model_versions.c.version.desc())
    found = map(ModelVersion.model_validate_json, connection.scalars(query))
    return [version.model_copy(update={"live": [version.version] == live}) for version in found]


def read_archive(connection: Connection, version: ModelVersion) -> bytes | None:
    return connection.scalar(select(model_versions.c.archive).filter_by(**_key(version)))


def insert_version(connection: Connection, version: ModelVersion, archive: bytes) -> None:
    connection.execute(
        insert(model_versions), {**_key(version), "record": version.model_dump_json(), "archive": archive}
    )


def update_version(connection: Connection, version: ModelVersion) -> None:
    connection.execute(update(model_versions).filter_by(**_key(version)).values(record=version.model_dump_json()))


def delete_version(connection: Connection, version: ModelVersion) -> None:
    connection.execute(delete(model_versions).filter_by(**_key(version)))


def _key(version: ModelVersion) -> dict[str, object]:
    return {"service": version.service, "version": version.version}
