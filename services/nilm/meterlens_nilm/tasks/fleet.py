"""The nilm service's part in fleet runs: a row for each appliance or category of a summary, and stored equipment."""

from collections.abc import Mapping

from meterlens_nilm import repository
from meterlens_nilm.equipment.service import store_inferences
from meterlens_nilm.ml.model import Model
from meterlens_nilm.models import MODELS
from meterlens_nilm.repository import Snapshot
from meterlens_nilm.service.categories import open_profiles
from meterlens_nilm.service.summaries import fleet_summary
from meterlens_shared.jobs.fleet import Fleet, Rows
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.nilm.appliances import AppliancesSummary

# A week of fine power takes about 0.2 s, and a run saves its results only between batches.
_BATCH_SIZE = 20


def _read(platform: Platform, customer_ids: list[str]) -> Mapping[str, Snapshot | Exception]:
    snapshots, refusals = repository.read_snapshots(platform, customer_ids)
    return {**snapshots, **refusals}


def _rows(platform: Platform, live: Live[Model], snapshots: dict[str, Snapshot]) -> Mapping[str, Rows | Exception]:
    profiles = open_profiles(platform, snapshots, live.model.equipment)
    rows: dict[str, Rows | Exception] = {}
    for id_, snapshot in snapshots.items():
        found = fleet_summary(platform, snapshot, profiles[id_], live)
        rows[id_] = found if isinstance(found, Exception) else _summary_rows(found)
    store_inferences(platform, snapshots, profiles, live)
    return rows


def _summary_rows(summary: AppliancesSummary) -> Rows:
    return [
        {
            "basis": summary.basis,
            "start": summary.start,
            "end": summary.data_until,
            "name": item.name,
            "kwh": item.kwh,
            "share": item.share,
            "reliability": item.reliability.grade if item.reliability else None,
        }
        for item in summary.items
    ]


FLEET = Fleet(MODELS, _read, _rows, _BATCH_SIZE)
