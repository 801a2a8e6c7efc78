"""A store that lasts for one call, on which the services' use cases run with the shipped models and no Redis."""

import hashlib
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path

from meterlens_forecast.models import MODELS as FORECAST_MODELS
from meterlens_gateway.imports.writers.series import import_readings, import_samples
from meterlens_nilm.models import MODELS as NILM_MODELS
from meterlens_shared.cache import Cache
from meterlens_shared.clock import now
from meterlens_shared.jobs.runner import RunningJob
from meterlens_shared.platform import Platform
from meterlens_shared.registry.archive import unpack_model
from meterlens_shared.registry.versions import Registry
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.data.imports import ImportOptions, SeriesReceipt
from meterlens_shared.settings import Settings
from meterlens_shared.store.database import open_databases
from meterlens_shared.store.migrate import migrate

_SHIPPED: dict[str, tuple[Path, ...]] = {models.service: models.shipped for models in (FORECAST_MODELS, NILM_MODELS)}


@cache
def _shipped_version(service: str, number: int) -> ModelVersion:
    archive = _SHIPPED[service][number - 1].read_bytes()
    return ModelVersion(
        **unpack_model(archive).manifest.model_dump(exclude={"format"}),
        version=number,
        origin="shipped",
        created_at=now(),
        job_id=None,
        sha256=hashlib.sha256(archive).hexdigest(),
        size_bytes=len(archive),
    )


class _ShippedRegistry(Registry):
    """The shipped models, read from the package and numbered as in a new installation."""

    def __init__(self) -> None:
        self.loaded = {}

    def versions(self, service: str) -> list[ModelVersion]:
        return [_shipped_version(service, number) for number in range(len(_SHIPPED[service]), 0, -1)]

    def history(self, service: str) -> list[int]:
        return [1]

    def live(self, service: str) -> ModelVersion:
        return _shipped_version(service, 1)

    def archive(self, version: ModelVersion) -> bytes:
        return _SHIPPED[version.service][version.version - 1].read_bytes()


class _Import(RunningJob):
    """An import that runs in the caller's thread, and so is in no queue."""

    def __init__(self, platform: Platform, number: int) -> None:
        self.platform = platform
        self.number = number
        self.params = {}

    def progress(self, fraction: float, message: str | None = None, *, force: bool = False) -> None:
        """Report nothing, since nobody can ask."""


class ScratchPlatform(Platform):
    registry = _ShippedRegistry()  # one for the process, so that each model is opened once

    def __init__(self, folder: Path) -> None:
        # Not from the environment, which may name an installation's own database.
        self.settings = Settings.model_construct(data_dir=folder)
        self.records, self.series = open_databases(self.settings)
        self.cache = Cache(0)
        self._imports = 0

    def import_file(self, file: Path, options: ImportOptions) -> SeriesReceipt:
        """Import readings or weather. The file lies in the store's folder, since the readers work beside it."""
        self._imports += 1
        job = _Import(self, self._imports)
        if options.kind == "weather":
            return import_samples(job, file, "weather", options)
        return import_readings(job, file, options)

    def close(self) -> None:
        self.records.engine.dispose()
        self.series.engine.dispose()


@cache
def _empty_store() -> dict[str, bytes]:
    """Return the files of a migrated store. Copying them is far quicker than migrating again."""
    with tempfile.TemporaryDirectory(prefix="meterlens-") as name:
        with closing(ScratchPlatform(Path(name))) as platform:
            migrate(platform.records, platform.series)
        return {file.name: file.read_bytes() for file in Path(name).iterdir()}


@contextmanager
def scratch_platform() -> Iterator[ScratchPlatform]:
    """Open an empty store in a private folder, which is deleted afterwards."""
    with tempfile.TemporaryDirectory(prefix="meterlens-") as name:
        for file_name, content in _empty_store().items():
            Path(name, file_name).write_bytes(content)
        with closing(ScratchPlatform(Path(name))) as platform:
            yield platform
