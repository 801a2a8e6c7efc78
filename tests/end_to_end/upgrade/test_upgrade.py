"""What an earlier release stored opens, whole, with today's code: its store, its backup and its exported models."""

import json
import subprocess
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook

from meterlens_shared.schemas.data.records import COORDINATES
from tests.end_to_end.upgrade.releases import HOMES, RELEASES, TRAININGS, WINDOWS, check_out, fill, kettle_days
from tests.services.ebike.alerts.receiver import LOOPBACK, Receiver, eventually
from tests.support.product import DEMO_CUSTOMER, PROGRAM, Product

SETTINGS = {"webhook_allowed_networks": json.dumps(LOOPBACK)}
STORED = [
    "/v1/customers",
    "/v1/meters",
    f"/v1/customers/{DEMO_CUSTOMER}/readings",
    f"/v1/recommender/customers/{DEMO_CUSTOMER}/feedback",
    "/v1/recommender/offers",
    "/v1/ebike-monitor/alerts",
    "/v1/ebike-monitor/webhooks",
    "/v1/keys",
    "/v1/jobs",
    "/v1/schedules",
    *(f"/v1/runs/{service}/results" for service in ("traits", "recommender", "nilm", "load-forecast")),
]


def stored(product):
    found = {path: product.call("GET", path)["items"] for path in STORED}
    export = product.call("GET", f"/v1/customers/{DEMO_CUSTOMER}/export")
    trained = [version for version in product.call("GET", "/v1/models")["items"] if version["origin"] == "trained"]
    return found | {"power": export["power"], "labels": export["records"]["labels"], "models": trained}


def with_coordinates_as_fields(found):
    """Release 0.1 kept a meter's coordinates among its attributes, and the upgrade moves them."""
    for meter in found["/v1/meters"]:
        meter |= {name: meter["attributes"].pop(name) for name in COORDINATES if name in meter["attributes"]}
    return found


def model_outputs(product):
    series = {"start": "2026-01-01T00:00:00Z", "step_s": 6, "power_w": kettle_days(1)[0][:3000].tolist()}
    offers = product.call("GET", f"/v1/recommender/customers/{DEMO_CUSTOMER}")["items"]
    # What stands in for missing weather is no part of the model, and may change between releases.
    days = product.call("GET", f"/v1/load-forecast/meters/{DEMO_CUSTOMER}?weather=none")["items"]
    return {
        "traits": [t["probability"] for t in product.call("GET", f"/v1/traits/customers/{DEMO_CUSTOMER}")["traits"]],
        "recommender": [offer["score"] for offer in offers],
        "nilm": [a["energy_kwh"] for a in product.call("POST", "/v1/nilm/disaggregate", json=series)["appliances"]],
        "load-forecast": [row["kwh"] for row in days],
    }


def assert_kept(old, new, where=""):
    """A reply may gain fields, but loses and changes none."""
    if isinstance(old, dict):
        for name, value in old.items():
            assert_kept(value, new[name], f"{where}/{name}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for number, (before, after) in enumerate(zip(old, new, strict=True)):
            assert_kept(before, after, f"{where}/{number}")
    else:
        assert new == (pytest.approx(old, rel=1e-6, abs=1e-6) if isinstance(old, float) else old), where


def assert_alert_goes_on(product, old):
    for window in old.windows:
        product.call("POST", WINDOWS, **window)
    (before,) = old.stored["/v1/ebike-monitor/alerts"]
    (after,) = product.call("GET", "/v1/ebike-monitor/alerts")["items"]
    assert (before["state"], after["id"], after["state"]) == ("suspected", before["id"], "ended")
    assert after["confirmed_at"]


def opened(folder, key, database):
    product = Product(folder, **SETTINGS, **database)
    product.http.headers["Authorization"] = f"Bearer {key}"
    return product


@pytest.fixture(
    scope="module",
    params=[(release, database) for release in RELEASES for database in ("sqlite", "postgresql")],
    ids="-".join,
)
def old(request, tmp_path_factory):
    release, kind = request.param
    program = check_out(RELEASES[release], tmp_path_factory.mktemp("release"))
    folder = tmp_path_factory.mktemp("old")

    def new_database():
        return {"database_url": request.getfixturevalue("postgres").new_database()} if kind == "postgresql" else {}

    database = new_database()
    empty_database = new_database()
    with ExitStack() as stack:
        receiver = stack.enter_context(Receiver())
        with Product(folder, program=program, **SETTINGS, **database) as product:
            key, webhook, windows = fill(product, receiver)
            outputs = model_outputs(product)
            kept = with_coordinates_as_fields(stored(product))
            exports = {
                model["service"]: product.http.get("/v1/models/{service}/versions/{version}/export".format(**model))
                for model in kept["models"]
            }
            command = [*program, "backup", folder / "backup", "--data-dir", folder / "data"]
            subprocess.run(command, env=product.env, check=True)
        yield SimpleNamespace(
            folder=folder,
            database=database,
            empty_database=empty_database,
            receiver=receiver,
            key=key,
            webhook=webhook,
            windows=windows,
            outputs=outputs,
            stored=kept,
            exports=exports,
        )


def test_its_store_opens_and_work_goes_on(old):
    with opened(old.folder, old.key, old.database) as product:
        assert_kept(old.stored, stored(product))
        assert_kept(old.outputs, model_outputs(product))
        assert_alert_goes_on(product, old)
        message = eventually(lambda: [m for m in old.receiver.received if m.event["type"] == "alert.confirmed"])[0]
        Webhook(old.webhook["secret"]).verify(message.body, message.headers)

        reach = {row["service"]: row["customers"] for row in product.call("GET", "/v1/overview")["services"]}
        assert (reach["traits"], reach["load-forecast"]) == (HOMES, HOMES)
        assert product.run_job("/v1/runs/traits")["ok"] == HOMES
        assert "its own validation data" in product.run_job("/v1/recommender/train")["reason"]


def test_its_backup_restores_and_its_exported_models_import(old, tmp_path):
    product = opened(tmp_path, old.key, old.empty_database)
    command = [*PROGRAM, "restore", old.folder / "backup", "--data-dir", tmp_path / "data"]
    subprocess.run(command, env=product.env, check=True)
    with product:
        assert [webhook["paused"] for webhook in product.call("GET", "/v1/ebike-monitor/webhooks")["items"]] == [True]
        assert product.call("POST", "/v1/ebike-monitor/webhooks/resume") == {"resumed": 1}
        assert_kept(old.stored, stored(product))
        assert old.exports.keys() == TRAININGS.keys()
        for service, export in old.exports.items():
            version = product.run_job(f"/v1/models/{service}/import?promote=true", content=export.content)
            assert (version["origin"], version["live"]) == ("imported", True)
        assert_kept(old.outputs, model_outputs(product))
        assert_alert_goes_on(product, old)
