"""Times the CLI's commands, each from its start to its exit."""

import json
import os
import subprocess
import time

from typer.main import get_command

from benchmarks.interfaces.inputs import Size, folder_source, readings_csv
from meterlens_cli.main import app
from tests.support.product import PROGRAM, Product

# Three never end, `serve` does what `migrate` does, and the last needs an alarm.
UNTIMED = {"serve", "demo", "run", "migrate", "sources dismiss"}


def _command_names() -> set[str]:
    commands = get_command(app).commands
    return {f"{name} {sub}".strip() for name, group in commands.items() for sub in getattr(group, "commands", [""])}


def time_commands(product: Product, size: Size) -> dict[str, float]:
    (folder := product.folder / f"commands-{size.batch}").mkdir()
    (folder / "readings.csv").write_bytes(readings_csv(size))
    env = os.environ | {"METERLENS_URL": product.url, "METERLENS_KEY": product.key}
    timings = {}

    def run(name: str, *arguments: object) -> None:
        began = time.perf_counter()
        command = [*PROGRAM, *name.split(), *map(str, arguments)]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
        assert done.returncode == 0, f"{name}: {done.stderr}"
        timings[name] = time.perf_counter() - began

    run("--help")
    run("import", "readings", "readings.csv")
    import_id = product.call("GET", "/v1/imports")["items"][0]["id"]
    run("imports list")
    run("imports show", import_id)
    run("profiles save", "bench", import_id)
    run("profiles list")
    run("profiles delete", "bench")
    run("readings correct-timezone", f"file{size.batch}-0", "Asia/Tokyo", "--read-as", "UTC")
    run("readings delete", f"file{size.batch}-0", "--from", "2020-01-01T00:00Z", "--to", "2100-01-01T00:00Z")
    run("imports undo", import_id)
    (folder / "source.json").write_text(json.dumps(folder_source(folder / "incoming", size)))
    run("sources save", "bench", "source.json")
    run("sources list")
    run("sources alarms")
    for name in ("show", "test", "fetch", "files", "resume", "pause", "delete"):
        run(f"sources {name}", "bench")
    run("train", "recommender")
    feeder = product.call("GET", f"/v1/meters/{size.customer}")["attributes"]["feeder"]
    product.call("PUT", f"/v1/load-forecast/groups/feeder/{feeder}/rating", json={"rating_kw": 100})
    run("overloads", "feeder")
    run("forecast", size.customer)
    run("view", size.customer)
    product.call("PUT", f"/v1/meters/sender-{size.batch}", json={"timezone": "UTC"})
    run("send-windows", f"sender-{size.batch}", "--simulate")
    run("keys create", "bench", "--scope", "records:read")
    run("keys list")
    run("keys revoke", product.call("GET", "/v1/keys")["items"][0]["id"])
    run("models list")
    run("models export", "traits", 1, "model.zip")
    run("models import", "traits", "model.zip")
    run("models promote", "traits", 1)
    run("models rollback", "traits")
    product.run_job("/v1/recommender/train", json={"promote": "always"})
    run("models delete", "recommender", product.call("GET", "/v1/models/recommender")["items"][1]["version"])
    run("jobs list")
    run("jobs follow", product.call("GET", "/v1/jobs")["items"][0]["id"])
    run("jobs cancel", product.call("POST", "/v1/ebike-monitor/train")["id"])
    run("backup", "backup.zip", "--data-dir", product.folder / "data")
    run("restore", "backup.zip", "--data-dir", "restored")
    run("health", "http", "--port", product.port)
    assert not (untimed := _command_names() - UNTIMED - timings.keys()), f"not timed: {untimed}"
    return timings
