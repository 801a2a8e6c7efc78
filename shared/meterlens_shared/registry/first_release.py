"""Moves into SQL the models that release 0.1 kept in Redis alone."""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import Connection

from meterlens_shared.registry import repository
from meterlens_shared.schemas.admin.models import ModelVersion


def redis_keys(service: str) -> tuple[str, str, str]:
    """Name the list of versions that went live, and the hashes of records and of archives by version."""
    return f"models:{service}:history", f"models:{service}:versions", f"models:{service}:archives"


def copy_from_redis(connection: Connection, redis: Any, service: str) -> bool:
    """Copy a service's versions unless SQL has some already, and tell whether any were copied."""
    history_key, versions_key, archives_key = redis_keys(service)
    if not redis.exists(versions_key) or repository.read_versions(connection, service):
        return False
    records = map(ModelVersion.model_validate_json, redis.hvals(versions_key))
    versions = ((record, redis.hget(archives_key, record.version) or b"") for record in records)
    store_versions(connection, service, versions, list(map(int, redis.lrange(history_key, 0, -1))))
    return True


def store_versions(
    connection: Connection, service: str, versions: Iterable[tuple[ModelVersion, bytes]], history: list[int]
) -> None:
    for record, archive in versions:
        repository.insert_version(connection, record, archive)
    repository.write_history(connection, service, history)
