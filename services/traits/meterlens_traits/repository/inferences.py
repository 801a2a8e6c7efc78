"""Stored inferences, which audiences and the recommender read."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, select

from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.traits import is_inferred_by, select_inferences
from meterlens_shared.store.tables.records import customers
from meterlens_shared.store.tables.traits import trait_inferences
from meterlens_traits.repository.households import METERED_IDS, Household, lock_unchanged

_OF_CUSTOMERS = select(trait_inferences).where(trait_inferences.c.customer_id.in_(bindparam("ids")))
_OF_HOUSEHOLD = trait_inferences.c.customer_id == customers.c.id


def save_inferences(
    platform: Platform,
    model: ModelVersion,
    households: Sequence[Household],
    probabilities: Mapping[str, dict[str, float]],
) -> None:
    """Store the probabilities of those of these households that have a meter, writing only what has changed."""
    rows = {
        household.id: {
            "customer_id": household.id,
            "model_version": model.version,
            "model": model.identity,
            "data_version": household.data_version,
            "probabilities": probabilities[household.id],
        }
        for household in households
        if household.subject.tenures
    }
    with platform.records.read() as connection:
        found = connection.execute(_OF_CUSTOMERS, {"ids": list(rows)}).mappings()
        stored = {row["customer_id"]: dict(row) for row in found}
    if changed := [household for household in households if rows.get(household.id) != stored.get(household.id)]:
        with platform.records.write() as connection:
            kept = lock_unchanged(connection, changed)
            upsert(connection, trait_inferences, [rows[household.id] for household in kept if household.id in rows])


def probabilities_of_trait(platform: Platform, model: ModelVersion, trait: str) -> dict[str, float]:
    """Read one trait's probability for every household that this model has inferred it for."""
    with platform.records.read() as connection:
        return {id_: own[trait] for id_, own in connection.execute(select_inferences(model)) if trait in own}


def inferred_data_versions(platform: Platform, model: ModelVersion, limit: int) -> dict[str, str | None]:
    """Read, for up to `limit` households with a meter, the version of the data that this model inferred from.

    It is None for a household that the model has not inferred.
    """
    query = METERED_IDS.add_columns(trait_inferences.c.data_version)
    query = query.outerjoin(trait_inferences, _OF_HOUSEHOLD & is_inferred_by(model))
    with platform.records.read() as connection:
        return {row.id: row.data_version for row in connection.execute(query.limit(limit))}


def ids_not_inferred(platform: Platform, model: ModelVersion, limit: int) -> list[str]:
    """List up to `limit` households with a meter that this model has not inferred."""
    is_inferred = select(trait_inferences).where(_OF_HOUSEHOLD, is_inferred_by(model)).exists()
    with platform.records.read() as connection:
        return list(connection.scalars(METERED_IDS.where(~is_inferred).limit(limit)))


def has_inferences_of_other_models(platform: Platform, model: ModelVersion) -> bool:
    query = METERED_IDS.join(trait_inferences, _OF_HOUSEHOLD).where(~is_inferred_by(model))
    with platform.records.read() as connection:
        return connection.scalar(query.limit(1)) is not None
