"""A synthetic town whose tastes are known."""

import secrets

import numpy as np

from meterlens_recommender.ml.features.feedback import Scale
from meterlens_recommender.ml.training.examples import Examples
from meterlens_shared.registry.archive import pack_model, unpack_model
from meterlens_shared.schemas.admin.models import Promotion
from meterlens_shared.store.database import upsert
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.offers import upsert_offers, upsert_ratings
from meterlens_shared.store.tables.traits import trait_inferences

OFFERS = ["audit", "battery", "charger", "heat-pump", "plugs", "solar"]
STARS = Scale(1, 5, graded=True)


def make_town(count, seed=0):
    """Attributes, and ratings from 1 to 5.

    Large homes like solar, flats like plugs, and all like the audit. A hidden taste drives battery and charger alike.
    """
    random = np.random.default_rng(seed)
    area = random.uniform(30, 200, count)
    is_flat = random.random(count) < 0.4
    hidden = random.normal(0, 1.3, count)
    means = [4.3 + 0 * area, 3 + hidden, 3 + hidden, 2 + 0 * area, 1.5 + 3 * is_flat, 1 + 4 * (area - 30) / 170]
    ratings = np.rint(np.column_stack(means) + random.normal(0, 0.4, (count, len(OFFERS)))).clip(1, 5)
    attributes = [
        {"floor_area": float(size), "home_type": "flat" if flat else "house", "door": int(random.integers(100))}
        for size, flat in zip(area, is_flat, strict=True)
    ]
    return attributes, ratings


def profile(attributes):
    return {f"attribute:{name}": value for name, value in attributes.items()}


def town_examples(count, seed=0):
    attributes, ratings = make_town(count, seed)
    return Examples(list(map(profile, attributes)), OFFERS, STARS.to_unit(ratings).astype(np.float32), STARS)


def add_customers(platform, attributes_by_id, **fields):
    with platform.records.write() as connection:
        changes = [{"id": id_, "attributes": attributes, **fields} for id_, attributes in attributes_by_id.items()]
        upsert_customers(connection, changes)


def add_ratings(platform, triples):
    rows = [{"customer_id": c, "offer_id": o, "rating": float(r), "rated_at": None} for c, o, r in triples]
    with platform.records.write() as connection:
        upsert_ratings(connection, rows)


def settle(platform, count=200, rated=True):
    """Stores the town, and returns its ids and ratings."""
    attributes, ratings = make_town(count)
    ids = [f"c{number:03}" for number in range(count)]
    add_customers(platform, dict(zip(ids, attributes, strict=True)))
    with platform.records.write() as connection:
        upsert_offers(connection, [{"id": id_, "name": id_.title(), "category": id_[0]} for id_ in OFFERS])
    if rated:
        add_ratings(platform, [(ids[row], OFFERS[column], rating) for (row, column), rating in np.ndenumerate(ratings)])
    return ids, ratings


def add_traits_model(platform):
    """Make a new traits version live. The recommender reads its record, and never opens it."""
    archive = pack_model("traits", "profile", {"id": secrets.token_bytes()}, {}, {"traits": [{"name": "lives_alone"}]})
    promotion = Promotion(promoted=True, reason="")
    return platform.registry.add(archive, unpack_model(archive).manifest, "imported", promotion=promotion)


def add_inferences(platform, model, lives_alone_by_id):
    made_by = {"model": model.identity, "model_version": model.version, "data_version": ""}
    rows = [
        {"customer_id": id_, "probabilities": {"lives_alone": p}, **made_by} for id_, p in lives_alone_by_id.items()
    ]
    with platform.records.write() as connection:
        upsert(connection, trait_inferences, rows)
