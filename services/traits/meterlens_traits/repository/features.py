"""Stored features: each household's own, and the season references that are made from many."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from sqlalchemy import Connection, bindparam, select

from meterlens_shared.platform import Platform
from meterlens_shared.store.database import conflict_insert, upsert
from meterlens_shared.store.queries import fetch
from meterlens_shared.store.tables.traits import trait_features, trait_seasons
from meterlens_traits.ml.features.encoding import Home
from meterlens_traits.ml.features.feature_set import FeatureSet
from meterlens_traits.repository.households import Household, lock_unchanged

_FLOAT32 = "<f4"
_FEATURES = select(*trait_features.c["customer_id", "data_version", "facts", "features"]).where(
    trait_features.c.feature_set == bindparam("name"), trait_features.c.customer_id.in_(bindparam("ids"))
)


class History(NamedTuple):
    """A household's readings, as features."""

    home: Home  # it has no blocks where the readings are too few or unusable
    days_used: int

    @property
    def is_usable(self) -> bool:
        return len(self.home.last_day) > 0


class SeasonReference(NamedTuple):
    last_day: int  # since 1970
    knots: np.ndarray  # knots × features


def find_histories(platform: Platform, feature_set: FeatureSet, households: Sequence[Household]) -> dict[str, History]:
    """Read the stored features of those households whose meters and readings have not changed since."""
    versions = {household.id: household.data_version for household in households}
    with platform.records.read() as connection:
        rows = fetch(connection, _FEATURES, name=feature_set.name, ids=list(versions))
    return {
        id_: History(Home(_unpack(feature_set, packed), np.array(facts["last_day"], np.int32)), facts["days_used"])
        for id_, data_version, facts, packed in rows
        if data_version == versions[id_]
    }


def write_histories(
    connection: Connection, feature_set: FeatureSet, locked: Sequence[Household], histories: Mapping[str, History]
) -> None:
    """Store the features of those households that have new ones. `lock_unchanged` must have passed them."""
    rows = [
        {
            "customer_id": household.id,
            "feature_set": feature_set.name,
            "data_version": household.data_version,
            "facts": {"last_day": history.home.last_day.tolist(), "days_used": history.days_used},
            "features": history.home.features.astype(_FLOAT32).tobytes(),
        }
        for household in locked
        if (history := histories.get(household.id))
    ]
    upsert(connection, trait_features, rows)


def save_histories(
    platform: Platform, feature_set: FeatureSet, households: Sequence[Household], histories: Mapping[str, History]
) -> None:
    """Store the new features of those of these households that have a meter."""
    if metered := [one for one in households if one.id in histories and one.subject.tenures]:
        with platform.records.write() as connection:
            write_histories(connection, feature_set, lock_unchanged(connection, metered), histories)


def list_season_references(platform: Platform, feature_set: FeatureSet) -> list[SeasonReference]:
    with platform.records.read() as connection:
        rows = connection.execute(select(trait_seasons).filter_by(feature_set=feature_set.name)).all()
    return [SeasonReference(row.last_day, _unpack(feature_set, row.knots)) for row in rows]


def add_season_reference(platform: Platform, feature_set: FeatureSet, reference: SeasonReference) -> None:
    """Store a reference, unless another process has just stored one for that day."""
    knots = reference.knots.astype(_FLOAT32).tobytes()
    row = {"feature_set": feature_set.name, "last_day": reference.last_day, "knots": knots}
    with platform.records.write() as connection:
        connection.execute(conflict_insert(connection, trait_seasons).on_conflict_do_nothing(), row)


def _unpack(feature_set: FeatureSet, packed: bytes) -> np.ndarray:
    return np.frombuffer(packed, _FLOAT32).reshape(-1, len(feature_set.meanings))
