"""A customer's offers rest on the traits that are shown beside them."""

import numpy as np
import polars as pl

from meterlens_cli.demo import neighbourhood
from meterlens_shared.series.arrays import DAY_S
from tests.services.ebike.alerts.receiver import eventually
from tests.support.product import Product

HOMES = 80
NEWCOMERS = 2


def fill(product):
    """Import a neighbourhood whose last homes have answered nothing, and return their ids and everyone's readings."""
    rng = np.random.default_rng(0)
    homes = neighbourhood.make_homes(HOMES, rng)
    until_s = neighbourhood.last_midnight_s()
    product.call("POST", "/v1/recommender/starter-catalogue")
    offer_ids = [offer["id"] for offer in product.call("GET", "/v1/recommender/offers")["items"]]
    newcomers = list(homes.ids[-NEWCOMERS:])
    is_known = ~pl.col("customer_id").is_in(newcomers)
    readings = neighbourhood.readings(homes, until_s - 28 * DAY_S, until_s, rng)
    product.import_table("customers", neighbourhood.customers(homes))
    product.import_table("meters", neighbourhood.meters(homes))
    product.import_table("labels", neighbourhood.survey(homes).filter(is_known))
    product.import_table("ratings", neighbourhood.ratings(homes, offer_ids, rng).filter(is_known))
    product.import_table("readings", readings)
    return newcomers, readings


def test_the_first_view_after_a_change_is_the_one_that_stays(tmp_path):
    with Product(tmp_path, services=["traits", "recommender"], view_deadline_s=60) as product:
        (viewed, unviewed), readings = fill(product)
        product.run_job("/v1/traits/train", json={"gamma": 1})
        product.run_job("/v1/traits/train", json={"gamma": 1, "method": "dismtrl", "promote": "never"})
        product.run_job("/v1/recommender/train", json={"use_readings": False})

        def settled_offers(traits_version):
            first, second = (product.call("GET", f"/v1/customers/{viewed}/view") for _ in range(2))
            assert first["traits"]["data"]["model"]["version"] == traits_version
            assert first == second
            return first["offers"]["data"]["items"]

        def direct_offers():
            return product.call("GET", f"/v1/recommender/customers/{unviewed}")

        original = settled_offers(1)
        direct = direct_offers()
        product.call("POST", "/v1/models/traits/versions/2/promote")
        assert direct_offers() != direct
        assert settled_offers(2) != original
        eventually(lambda: product.http.get("/v1/recommender/offers/heat-pump/audience").is_success)

        product.call("POST", "/v1/models/traits/rollback")
        assert settled_offers(1) == original
        eventually(lambda: direct_offers() == direct)

        product.import_table("readings", readings.filter(meter_id=viewed).with_columns(pl.col("kwh") * 3))
        assert settled_offers(1) != original
