"""Stored inferences, which audiences and the recommender read."""

from collections.abc import Mapping, Sequence

from sqlalchemy import bindparam, select

from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.store.database import upsert
from meterlens_shared.store.queries import fetch_dicts
from meterlens_shared.store.records.traits import INFERENCES, IS_INFERRED_BY_MODEL, model_parameters
from meterlens_shared.store.tables.records import customers
from meterlens_shared.store.tables.traits import trait_inferences
from meterlens_traits.ml.model import TraitModel
from meterlens_traits.repository.features import History, write_histories
from meterlens_traits.repository.households import METERED_IDS, Household, lock_unchanged

_OF_CUSTOMERS = select(trait_inferences).where(trait_inferences.c.customer_id.in_(bindparam("ids")))
_OF_HOUSEHOLD = trait_inferences.c.customer_id == customers.c.id


def save_inferences(
    platform: Platform,
    live: Live[TraitModel],
    households: Sequence[Household],
    probabilities: Mapping[str, dict[str, float]],
    new_histories: Mapping[str, History],
) -> None:
    """Store the probabilities and any new features of the households that have a meter, if they have changed."""
    rows = {
        household.id: {
            "customer_id": household.id,
            "model_version": live.record.version,
            "model": live.identity,
            "data_version": household.data_version,
            "probabilities": probabilities[household.id],
        }
        for household in households
        if household.subject.tenures
    }
    changed = {id_ for id_ in rows if id_ in new_histories}
    if others := [id_ for id_ in rows if id_ not in changed]:
        with platform.records.read() as connection:
            stored = {row["customer_id"]: row for row in fetch_dicts(connection, _OF_CUSTOMERS, ids=others)}
        changed |= {id_ for id_ in others if rows[id_] != stored.get(id_)}
    if changed:
        with platform.records.write() as connection:
            locked = lock_unchanged(connection, [household for household in households if household.id in changed])
            write_histories(connection, live.model.encoder.feature_set, locked, new_histories)
            upsert(connection, trait_inferences, [rows[household.id] for household in locked])


def probabilities_of_trait(platform: Platform, model: ModelVersion, trait: str) -> dict[str, float]:
    """Read one trait's probability for every household that this model has inferred it for."""
    with platform.records.read() as connection:
        return {id_: own[trait] for id_, own in connection.execute(INFERENCES, model_parameters(model)) if trait in own}


def inferred_data_versions(platform: Platform, model: ModelVersion, limit: int) -> dict[str, str | None]:
    """Read, for up to `limit` households with a meter, the version of the data that this model inferred from.

    It is None for a household that the model has not inferred.
    """
    query = METERED_IDS.add_columns(trait_inferences.c.data_version)
    query = query.outerjoin(trait_inferences, _OF_HOUSEHOLD & IS_INFERRED_BY_MODEL)
    with platform.records.read() as connection:
        return {row.id: row.data_version for row in connection.execute(query.limit(limit), model_parameters(model))}


def ids_not_inferred(platform: Platform, model: ModelVersion, limit: int) -> list[str]:
    """List up to `limit` households with a meter that this model has not inferred."""
    is_inferred = select(trait_inferences).where(_OF_HOUSEHOLD, IS_INFERRED_BY_MODEL).exists()
    with platform.records.read() as connection:
        return list(connection.scalars(METERED_IDS.where(~is_inferred).limit(limit), model_parameters(model)))


def has_inferences_of_other_models(platform: Platform, model: ModelVersion) -> bool:
    query = METERED_IDS.join(trait_inferences, _OF_HOUSEHOLD).where(~IS_INFERRED_BY_MODEL)
    with platform.records.read() as connection:
        return connection.scalar(query.limit(1), model_parameters(model)) is not None
