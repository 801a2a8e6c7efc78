"""What was computed earlier and stored: the traits service's inferences, and the scores of fleet runs."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, case, func, select

from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import batches, upsert
from meterlens_shared.store.records.traits import IS_INFERRED_BY_MODEL, model_parameters
from meterlens_shared.store.tables.operations import fleet_results
from meterlens_shared.store.tables.traits import trait_inferences


class RunRows(NamedTuple):
    rows: list[dict[str, Any]]
    is_of_model: bool


def share_inferred_by_others(connection: Connection, traits_model: ModelVersion) -> float:
    """Find the share of the stored inferences that another traits model made."""
    query = select(func.count(case((~IS_INFERRED_BY_MODEL, 1))), func.count()).select_from(trait_inferences)
    others, total = connection.execute(query, model_parameters(traits_model)).one()
    return others / max(total, 1)


def run_rows(
    connection: Connection, model: ModelVersion, offer_ids: Sequence[str], customer_ids: Sequence[str]
) -> dict[str, RunRows]:
    """Read the latest fleet run's rows of these offers for a batch of customers, and whether this model made them."""
    query = select(*fleet_results.c["customer_id", "model", "rows"]).filter_by(service=model.service)
    found = {}
    for customer_id, identity, rows in connection.execute(query.where(fleet_results.c.customer_id.in_(customer_ids))):
        if wanted := [row for row in rows if row["offer_id"] in offer_ids]:
            is_by_number = (
                identity is None and model.predates_identities and wanted[0]["model_version"] == model.version
            )
            found[customer_id] = RunRows(wanted, identity == model.identity or is_by_number)
    return found


def remove_offer_from_runs(connection: Connection, offer_id: str, customer_ids: Sequence[str]) -> None:
    """Take an offer out of these customers' stored results, and have the next run compute them again."""
    for ids in batches(customer_ids):
        query = select(fleet_results).filter_by(service="recommender").where(fleet_results.c.customer_id.in_(ids))
        changed = []
        for result in connection.execute(query.with_for_update()).mappings():
            kept = (row for row in result["rows"] if row["offer_id"] != offer_id)
            rows = [row | {"rank": rank} for rank, row in enumerate(kept, 1)]
            changed.append({**result, "rows": rows, "fingerprint": None})
        upsert(connection, fleet_results, changed)
