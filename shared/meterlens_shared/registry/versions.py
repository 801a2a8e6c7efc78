"""The model registry: immutable, checksummed versions, and the order in which they went live.

SQL has the lasting copy. Redis serves what processes ask for all the time, the live version and its file, and is
refilled from SQL. So a Redis that restarts empty, evicts keys or fails over loses no model.
"""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from redis import Redis, RedisError
from sqlalchemy import Connection

from meterlens_shared.clock import now
from meterlens_shared.errors import Conflict, CorruptModel, NotFound
from meterlens_shared.registry import first_release, repository
from meterlens_shared.registry.archive import Manifest
from meterlens_shared.schemas.admin.models import ModelVersion, Origin, Promotion
from meterlens_shared.store.database import Database

log = logging.getLogger("meterlens.registry")

LIVE_KEPT_S = 10  # the longest that a replica which missed a promotion can serve the version before
ARCHIVE_KEPT_S = 600  # while replicas open a new version


def _live_key(service: str) -> str:
    return f"models:{service}:live"


def _checksum(archive: bytes) -> str:
    return hashlib.sha256(archive).hexdigest()


def _find(versions: list[ModelVersion], service: str, number: int) -> ModelVersion:
    if found := next((version for version in versions if version.version == number), None):
        return found
    raise NotFound(f"{service} has no model version {number}. GET /v1/models/{service} lists them.")


class Registry:
    def __init__(self, records: Database, redis: Redis) -> None:
        self._records = records
        self._redis: Any = redis
        self.loaded: dict[tuple[str, str], Any] = {}  # this process's opened models, by service and method

    def versions(self, service: str) -> list[ModelVersion]:
        """List a service's versions, newest first."""
        with self._records.read() as connection:
            return repository.read_versions(connection, service)

    def get(self, service: str, version: int) -> ModelVersion:
        return _find(self.versions(service), service, version)

    def history(self, service: str) -> list[int]:
        with self._records.read() as connection:
            return repository.read_history(connection, service)

    def live(self, service: str) -> ModelVersion | None:
        """Return the live version's record, without opening the model."""
        if (stored := self._redis.get(_live_key(service))) is None:
            with self._records.read() as connection:
                stored = self._publish_live(connection, service, replace=False)
        return ModelVersion.model_validate_json(stored) if stored else None

    def stored_by(self, service: str, job_id: str) -> ModelVersion | None:
        """Return the version that an earlier attempt at this job stored."""
        return next((v for v in self.versions(service) if v.job_id == job_id and not v.corrupt), None)

    def add(
        self,
        archive: bytes,
        manifest: Manifest,
        origin: Origin,
        job_id: str | None = None,
        promotion: Promotion | None = None,
    ) -> ModelVersion:
        """Store a version, and in the same step make it live if `promotion` says so.

        A job stores one version however often it runs, and a shipped model is stored once.
        """
        digest = _checksum(archive)
        with self._changing(manifest.service) as (connection, history):
            known = repository.read_versions(connection, manifest.service)
            for twin in known:
                is_same = twin.job_id == job_id if job_id else (twin.origin, twin.sha256) == (origin, digest)
                if is_same and not twin.corrupt:
                    return twin
            version = ModelVersion(
                **manifest.model_dump(exclude={"format"}),
                version=known[0].version + 1 if known else 1,
                origin=origin,
                created_at=now(),
                job_id=job_id,
                sha256=digest,
                size_bytes=len(archive),
                promotion=promotion,
            )
            repository.insert_version(connection, version, archive)
            if goes_live := promotion is not None and promotion.promoted:
                history.append(version.version)
        return version.model_copy(update={"live": goes_live})

    def archive(self, version: ModelVersion) -> bytes:
        """Read a version's file. A damaged one is taken out of service, and the version before it is live again."""
        key = f"models:{version.service}:archive:{version.identity}"
        if (archive := self._redis.get(key)) and _checksum(archive) == version.sha256:
            return bytes(archive)
        with self._records.read() as connection:
            archive = repository.read_archive(connection, version) or b""
        if _checksum(archive) == version.sha256:
            with suppress(RedisError):  # a full Redis need not hold up the model
                self._redis.set(key, archive, ex=ARCHIVE_KEPT_S)
            return archive
        with self._changing(version.service) as (connection, history):
            stored = _find(repository.read_versions(connection, version.service), version.service, version.version)
            if stored.identity == version.identity:
                log.error("Model version %d of %s is corrupt", version.version, version.service)
                repository.update_version(connection, stored.model_copy(update={"corrupt": True, "live": False}))
                history[:] = [number for number in history if number != version.version]
        raise CorruptModel(f"Version {version.version} of {version.service} is corrupt. Import it again, or retrain.")

    def promote(self, service: str, version: int) -> ModelVersion:
        self.archive(self.get(service, version))
        with self._changing(service) as (connection, history):
            if not _find(repository.read_versions(connection, service), service, version).live:
                history.append(version)
        return self.get(service, version)

    def roll_back(self, service: str) -> ModelVersion:
        """Make live again the version that was live before this one."""
        self.archive(self.get(service, _before_live(service, self.history(service))[-1]))
        with self._changing(service) as (_, history):
            history[:] = _before_live(service, history)
        return self.get(service, history[-1])

    def delete(self, service: str, version: int) -> None:
        """Delete a version, to free its space. A rollback then passes over it."""
        with self._changing(service) as (connection, history):
            known = repository.read_versions(connection, service)
            found = _find(known, service, version)
            if found.live or found.origin == "shipped":
                raise Conflict(f"Version {version} of {service} is {'live' if found.live else 'shipped'}, so it stays.")
            if found is known[0]:
                raise Conflict(
                    f"Version {version} of {service} is the newest, and stays so that its number is not reused."
                )
            self._redis.delete(f"models:{service}:archive:{found.identity}")
            repository.delete_version(connection, found)
            history[:] = [number for number in history if number != version]

    def take_over_first_release(self, service: str) -> None:
        """Move into SQL any versions that release 0.1 left in Redis. Every change does this first."""
        with self._changing(service):
            pass

    @contextmanager
    def _changing(self, service: str) -> Iterator[tuple[Connection, list[int]]]:
        """Lock a service's models and yield their history, which is stored as the block leaves it."""
        with self._records.write() as connection:
            repository.lock_history(connection, service)
            has_moved = first_release.copy_from_redis(connection, self._redis, service)
            history = repository.read_history(connection, service)
            yield connection, history
            repository.write_history(connection, service, history)
            self._redis.delete(_live_key(service))  # so that a Redis that is down refuses the change
        # Only after the commit, and under the lock again so that two changes reach Redis in their order.
        with self._records.write() as connection:
            repository.lock_history(connection, service)
            self._publish_live(connection, service, replace=True)
        if has_moved:
            self._redis.delete(*first_release.redis_keys(service))

    def _publish_live(self, connection: Connection, service: str, replace: bool) -> str:
        """Put the live version's record in Redis, and return it. It is empty where there is none."""
        live = (version.model_dump_json() for version in repository.read_versions(connection, service) if version.live)
        record = next(live, "")
        self._redis.set(_live_key(service), record, ex=LIVE_KEPT_S, nx=not replace)
        return record


def _before_live(service: str, history: list[int]) -> list[int]:
    """Cut the live version from a history. It stands twice in a row where the one between was deleted or is corrupt."""
    earlier = [place for place, version in enumerate(history) if version != history[-1]]
    if not earlier:
        raise Conflict(f"{service} has no earlier live version to go back to. Promote a version instead.")
    return history[: earlier[-1] + 1]
