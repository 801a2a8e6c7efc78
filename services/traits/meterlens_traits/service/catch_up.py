"""Brings the stored inferences up to date with the live model and the latest readings."""

import time
from collections.abc import Iterator
from functools import partial
from itertools import islice

from meterlens_shared.jobs.fleet import RUN, submit_run
from meterlens_shared.jobs.isolation import skip_failures
from meterlens_shared.jobs.queue import UNFINISHED
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.admin.jobs import Job
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import batches
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.models import MODELS
from meterlens_traits.repository import inferences as repository
from meterlens_traits.repository.households import find_households
from meterlens_traits.service.histories import HOUSEHOLDS_PER_BATCH
from meterlens_traits.service.inferences import Inference, infer_households

MAX_INFERRED_BY_SERVICE = 1000  # more would hold up its requests, so they go to the workers
# In a larger fleet, only fleet runs look for new readings: checking everyone would take too long for a request.
MAX_CHECKED_FOR_READINGS = 20_000
RECHECK_EVERY_S = 60


def catch_up(platform: Platform, live: Live[TraitModel], limit: int, key_id: str | None) -> Job | None:
    """Infer the households that are out of date or, if there are over `limit`, return the fleet run that will."""
    outdated = list(islice(_outdated_ids(platform, live.record, limit + 1), limit + 1))
    if len(outdated) > limit:
        latest_runs = platform.jobs.latest(None, 1, service=MODELS.service, kind=RUN)
        under_way = next((job for _, job in latest_runs if job.status in UNFINISHED), None)
        # Forced, since after a rollback a run's own results can be unchanged while the inferences are not.
        return under_way or submit_run(platform, MODELS.service, key_id, force=True)

    def infer(ids: list[str]) -> dict[str, Inference | Exception]:
        return infer_households(platform, live, find_households(platform, ids))

    for ids in batches(outdated, HOUSEHOLDS_PER_BATCH):
        skip_failures(infer, ids)
    return None


class LiveModelWatcher:
    """Has the stored inferences follow a promotion or a rollback, of which the service is not told."""

    def __init__(self) -> None:
        self._identity: str | None = None
        self._recheck_at = 0.0

    def check(self, platform: Platform) -> None:
        """Catch up if the live model has changed, or if another model's inferences are left.

        The store is searched only at a change and once a minute, so this is cheap to call often.
        """
        model = platform.registry.live(MODELS.service)
        if model is None:
            return
        has_changed = model.identity != self._identity
        if not has_changed and time.monotonic() < self._recheck_at:
            return
        if model.job_id and platform.jobs.latest(None, 1, id=model.job_id, status="running"):
            return  # the job that stored the model is catching up
        self._identity = model.identity
        self._recheck_at = time.monotonic() + RECHECK_EVERY_S
        if has_changed:
            is_behind = bool(repository.ids_not_inferred(platform, model, limit=1))
        else:
            is_behind = repository.has_inferences_of_other_models(platform, model)
        if is_behind:
            catch_up(platform, MODELS.live(platform), MAX_INFERRED_BY_SERVICE, key_id=None)


def _outdated_ids(platform: Platform, model: ModelVersion, limit: int) -> Iterator[str]:
    inferred_from = repository.inferred_data_versions(platform, model, MAX_CHECKED_FOR_READINGS + 1)
    if len(inferred_from) > MAX_CHECKED_FOR_READINGS:
        yield from repository.ids_not_inferred(platform, model, limit)
        return
    for ids in batches(list(inferred_from)):
        current = skip_failures(partial(_data_versions, platform), ids)
        yield from (id_ for id_, version in current.items() if version != inferred_from[id_])


def _data_versions(platform: Platform, customer_ids: list[str]) -> dict[str, str]:
    return {household.id: household.data_version for household in find_households(platform, customer_ids)}
