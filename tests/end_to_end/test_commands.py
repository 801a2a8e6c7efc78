"""The commands that talk to a running product."""

import inspect
import json
import os
import subprocess

import httpx
import pytest

from meterlens.errors import UnexpectedReply
from meterlens_cli.client import Client
from meterlens_cli.commands.data import import_file
from meterlens_shared.errors import InvalidInput, Unauthenticated
from meterlens_shared.schemas.data.imports import ImportOptions
from tests.support.product import PROGRAM


@pytest.fixture
def meterlens(product):
    def run(*arguments, status=0, key=product.key, send=None):
        env = os.environ | {"METERLENS_URL": product.url, "METERLENS_KEY": key}
        done = subprocess.run([*PROGRAM, *map(str, arguments)], env=env, input=send, capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        return done.stdout if status == 0 else done.stderr

    return run


def test_a_file_goes_in_and_a_forecast_comes_out(meterlens, product, tmp_path):
    rows = [f"2025-01-{day:02} {hour:02}:00,0.5" for day in range(1, 29) for hour in range(24)]
    (file := tmp_path / "usage.csv").write_text("\n".join(["timestamp,kwh", *rows]))
    assert "timezone" in meterlens("import", "readings", file, "--meter-id", "cli", status=1)

    receipt = json.loads(meterlens("import", "readings", file, "--meter-id", "cli", "--timezone", "Asia/Tokyo"))
    assert receipt["import_kwh"] == 336
    _, *days = (line.split() for line in meterlens("forecast", "cli").splitlines())
    assert (len(days), days[0][0]) == (90, "2025-01-29T00:00:00+09:00")
    assert float(days[0][1]) == pytest.approx(12, rel=0.1)
    assert "succeeded" in meterlens("jobs", "list")

    product.call("PUT", "/v1/meters/cli", json={"attributes": {"transformer": "T1"}})
    product.call("PUT", "/v1/load-forecast/groups/transformer/T1/rating", json={"rating_kw": 0.4})
    value, chance, hours_above, *_ = meterlens("overloads").splitlines()[1].split()
    assert (value, float(chance), float(hours_above)) == ("T1", 1, 28 * 24)


def test_a_profile_is_saved_and_data_is_taken_back(meterlens, product, tmp_path):
    (file := tmp_path / "back.csv").write_text("meter_id,time,kwh\nback,2025-01-01 09:00,1\nback,2025-01-01 10:00,2")
    first = product.call("POST", "/v1/imports?kind=readings&timezone=UTC&dry_run=true", content=file.read_bytes())
    meterlens("jobs", "follow", first["id"])
    meterlens("profiles", "save", "back", first["id"])
    meterlens("import", "readings", file, "--profile", "back")
    import_id = next(line.split()[0] for line in meterlens("imports", "list").splitlines() if "back.csv" in line)
    assert json.loads(meterlens("readings", "correct-timezone", "back", "Asia/Tokyo"))["intervals"] == 2
    period = ["--from", "2025-01-01T00:00Z", "--to", "2025-01-01T01:00Z"]
    assert json.loads(meterlens("readings", "delete", "back", *period)) == {"deleted": 1}
    assert json.loads(meterlens("imports", "undo", import_id))["values_removed"] == 1


def test_a_pipe_is_imported_and_any_text_comes_out_as_json(meterlens, product):
    meterlens("import", "customers", "/dev/stdin", send="customer_id,name\npiped,Zoë\n")
    assert product.call("GET", "/v1/customers/piped")["name"] == "Zoë"
    name = "Zoë\xa0Mül\xadler \U000e0067"
    product.call("PUT", "/v1/customers/piped", json={"name": name})
    printed = meterlens("view", "piped")
    assert json.loads(printed)["customer"]["name"] == name
    assert r"Zoë\u00a0Mül" in printed


@pytest.mark.parametrize("url", ["", "meterlens.example:8000", "http://meterlens.example:port", "http://[::1"])
def test_a_malformed_address_is_named(url):
    with pytest.raises(InvalidInput, match="--url"):
        Client(url, "key")


def test_a_key_may_come_with_a_line_end_and_with_nothing_else(meterlens, product):
    assert "status" in meterlens("jobs", "list", key=f"{product.key}\r\n")
    with pytest.raises(Unauthenticated, match="not an API key"):
        Client(product.url, f"Your key:\n{product.key}")


def test_another_programs_page_is_not_taken_for_an_answer():
    client = Client("http://meterlens.example", "key")
    client.http.close()
    page = httpx.MockTransport(lambda _: httpx.Response(200, html="<h1>Sign in</h1>"))
    with (
        httpx.Client(base_url=client.url, transport=page) as client.http,
        pytest.raises(UnexpectedReply, match="--url"),
    ):
        client.call("GET", "/v1/jobs")


def test_a_key_is_made_used_and_revoked(meterlens):
    key = meterlens("keys", "create", "[red]\x1b[2Jcli", "--scope", "models:read").strip()
    assert "shipped" in meterlens("models", "list", key=key)
    (row,) = (line for line in meterlens("keys", "list").splitlines() if r"[red]\x1b[2Jcli" in line)
    meterlens("keys", "revoke", row.split()[0])
    assert "revoked" in meterlens("models", "list", key=key, status=1)


def test_a_model_is_exported_imported_promoted_and_rolled_back(meterlens, product, tmp_path):
    def live():
        return next(m for m in product.call("GET", "/v1/models/load-forecast")["items"] if m["live"])

    before = live()
    file = tmp_path / "model.zip"
    meterlens("models", "export", "load-forecast", before["version"], file)
    version = meterlens("models", "import", "load-forecast", file).split()[3]
    assert live() == before
    meterlens("models", "promote", "load-forecast", version)
    assert (live()["origin"], live()["sha256"]) == ("imported", before["sha256"])
    meterlens("models", "rollback", "load-forecast")
    assert live() == before
    assert "is live" in meterlens("models", "delete", "load-forecast", before["version"], status=1)


def test_a_failed_training_names_its_cause(meterlens):
    assert "labels" in meterlens("train", "traits", status=1)


def test_the_import_command_has_every_option_of_the_api():
    assert set(ImportOptions.model_fields) <= set(inspect.signature(import_file).parameters)


def test_following_a_job_outlasts_an_outage():
    outage = httpx.Response(503, json={"detail": "Down."}, headers={"Content-Type": "application/problem+json"})
    ended = httpx.Response(
        200, json={"id": "j", "status": "succeeded", "message": None, "progress": 1, "result": {"n": 1}}
    )
    replies = [outage, ended]
    client = Client("http://127.0.0.1", "key")
    client.http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(lambda _: replies.pop(0)))
    assert client.result({"id": "j", "status": "running"}, "Training") == {"n": 1}
