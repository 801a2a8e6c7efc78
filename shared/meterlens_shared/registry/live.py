"""A service's models: how to open one, which are shipped, and the live one, kept open."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

from meterlens_shared.errors import CorruptModel, NoModel
from meterlens_shared.platform import Platform
from meterlens_shared.registry.archive import Files, unpack_model
from meterlens_shared.registry.versions import Registry
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.common import ModelRef
from meterlens_shared.settings import ServiceName

Model = TypeVar("Model")


@dataclass(frozen=True)
class Live(Generic[Model]):
    """An opened model with its record in the registry."""

    model: Model
    record: ModelVersion

    @property
    def ref(self) -> ModelRef:
        return self.record.ref

    @property
    def identity(self) -> str:
        return self.record.identity


@dataclass(frozen=True)
class Models(Generic[Model]):
    """A service's entry in the registry."""

    service: ServiceName
    load: Callable[[str, Files], Model]  # from a method's name and its files
    metric: str  # the one that decides whether a new version goes live
    higher_is_better: bool
    shipped: tuple[Path, ...] = ()  # archives in the package; the first is the default
    _loading: threading.Lock = field(default_factory=threading.Lock, init=False)

    def live(self, platform: Platform, method: str | None = None) -> Live[Model]:
        """Open the live version or, given a method, the latest of that method to have been live or shipped.

        It asks Redis each time, so that a promotion or a rollback holds from the next request on.
        """
        registry = platform.registry
        while True:
            try:
                record = self._live_record(registry)
                if method in (None, record.method):
                    return self._open(registry, record, "live")
                return self._open(registry, self._latest_of(registry, str(method)), str(method))
            except CorruptModel:
                # That version is now out of service, and the one before it or the shipped one takes its place.
                self.enter_shipped(registry)

    def enter_shipped(self, registry: Registry) -> None:
        """Add the shipped models to the registry. A new default goes live unless the operator chose another."""
        registry.take_over_first_release(self.service)
        for path in self.shipped:
            archive = path.read_bytes()
            known = registry.versions(self.service)
            added = registry.add(archive, unpack_model(archive).manifest, "shipped")
            live = next((version for version in known if version.live), None)
            is_new = all(version.version != added.version for version in known)
            replaces_live = live is None or (is_new and live.origin == "shipped" and live.method == added.method)
            if path == self.shipped[0] and replaces_live:
                registry.promote(self.service, added.version)

    def _live_record(self, registry: Registry) -> ModelVersion:
        if record := registry.live(self.service):
            return record
        if self.shipped:
            self.enter_shipped(registry)
        if record := registry.live(self.service):
            return record
        raise NoModel(f"{self.service} has no live model yet. Train one with POST /v1/{self.service}/train.")

    def _latest_of(self, registry: Registry, method: str) -> ModelVersion:
        versions = registry.versions(self.service)
        known = {v.version: v for v in versions if v.method == method and not v.corrupt}
        shipped = sorted(number for number, v in known.items() if v.origin == "shipped")
        if not (choices := [number for number in shipped + registry.history(self.service) if number in known]):
            raise NoModel(f"No {method} model of {self.service} has been live. Train one with that `method`.")
        return known[choices[-1]]

    def _open(self, registry: Registry, record: ModelVersion, slot: str) -> Live[Model]:
        with self._loading:
            opened: Live[Model] | None = registry.loaded.get((self.service, slot))
            if opened is None or opened.identity != record.identity:
                opened = Live(self.load(record.method, unpack_model(registry.archive(record)).files), record)
                registry.loaded[self.service, slot] = opened
            return opened
