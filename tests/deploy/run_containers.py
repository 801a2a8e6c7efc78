"""Runs the two built images as docker-compose.yml says, and uses them. `.ci/containers` calls it, as root."""

import json
import math
import re
import signal
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from tests.deploy.compose import ROOT, Compose, resolve
from tests.deploy.hosts import is_up, isolate, run, wait_until

SECTIONS = ("traits", "offers", "ebike", "appliances", "forecast")
REQUEST_ID = "through-the-containers"
TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
HOMES = 60
IMPORT_ALL = """
import importlib, pkgutil
for name in ("", "_cli", "_gateway", "_shared", "_traits", "_recommender", "_ebike", "_nilm", "_forecast"):
    package = importlib.import_module(f"meterlens{name}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
"""


def check_compose_file(folder):
    assert "deploy/make-secrets" in resolve(folder).stderr
    run(ROOT / "deploy/make-secrets", folder / ".env")
    lines = (folder / ".env").read_text().splitlines()
    for left_out in (line for line in lines if "SOURCE_KEY" not in line):  # release 0.1's .env has none
        (folder / ".env").write_text("\n".join(line for line in lines if line != left_out))
        assert resolve(folder).returncode != 0, f"It would start without {left_out.partition('=')[0]}."
    (folder / ".env").write_text("\n".join(lines))
    assert resolve(folder, ROOT / "deploy/compose.prometheus.yml").returncode == 0
    services = json.loads(resolve(folder).stdout)["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["gateway"]
    assert list(services["gateway"]["depends_on"]) == ["migrate"]
    return dict(line.split("=") for line in lines)


def check_health(compose, names):
    for name in names:
        compose.execute(name, *compose.services[name]["healthcheck"]["test"][1:])


def call(http, method, path, **request):
    reply = http.request(method, path, **request)
    assert reply.is_success, f"{method} {path} answered {reply.status_code}: {reply.text}"
    return reply.json()


def run_job(http, path, **request):
    job_path = f"/v1/jobs/{call(http, 'POST', path, **request)['id']}"
    wait_until(lambda: call(http, "GET", job_path)["ended_at"], path)
    job = call(http, "GET", job_path)
    assert job["status"] == "succeeded", job
    return job["result"]


def fill(http):
    """Synthetic homes, of which every second one is out by day."""

    def upload(kind, header, rows):
        run_job(http, f"/v1/imports?kind={kind}", content="\n".join([header, *rows]))

    def kwh(home, time):
        return 0.2 + 0.1 * math.sin(home + time.timestamp()) + (0.3 if home % 2 and 9 <= time.hour < 17 else 0)

    homes = range(HOMES)
    half_hours = [TODAY - timedelta(minutes=30 * back) for back in range(35 * 48, 0, -1)]
    ticks = [TODAY - timedelta(seconds=10 * back) for back in range(2 * 8640, 0, -1)]
    upload("meters", "meter_id,customer_id,timezone", (f"m{n},c{n},UTC" for n in homes))
    upload("readings", "meter_id,timestamp,kwh", (f"m{n},{t},{kwh(n, t):.3f}" for n in homes for t in half_hours))
    upload("power", "meter_id,timestamp,power_w", (f"m0,{t},{150 if t.minute < 20 else 60}" for t in ticks))
    upload("labels", "customer_id,home_by_day", (f"c{n},{'yes' if n % 2 else 'no'}" for n in homes))
    upload("offers", "offer_id,name,category", (f"o{n},Offer {n},tariff" for n in range(4)))
    ratings = (f"c{n},o{offer},{1 + (n + offer) % 5}" for n in homes[1:] for offer in range(4))
    upload("ratings", "customer_id,offer_id,rating", ratings)
    for service in ("traits", "recommender"):
        run_job(http, f"/v1/{service}/train", headers={"X-Request-Id": REQUEST_ID})
    wave = [math.sin(2 * math.pi * 50 * sample / 6400) for sample in range(6400)]
    window = {"start": datetime.now(UTC).isoformat(), "sample_rate_hz": 6400, "mains_hz": 50}
    window |= {"voltage_v": [325 * value for value in wave], "current_a": wave}
    call(http, "POST", "/v1/ebike-monitor/meters/m0/windows", json=window)


def view(http):
    sections = call(http, "GET", "/v1/customers/c0/view")
    return {name: sections[name]["status"] for name in SECTIONS}


def check_use(http, compose):
    fill(http)
    # On a busy machine a service's first answer can miss the view's deadline.
    wait_until(lambda: print(statuses := view(http)) or set(statuses.values()) == {"ok"}, "a whole view", 60)
    assert run_job(http, "/v1/runs/traits")["ok"] == HOMES
    assert http.get("/v1/runs/traits/results?format=parquet").content.startswith(b"PAR1")
    assert "series/readings/" in compose.execute("migrate", "meterlens", "backup", "-")


def check_sources(http):
    """The worker can decrypt what the gateway encrypted, and gets as far as the address rules."""
    source = {"place": {"type": "url", "server": "https://gateway:8000"}, "credentials": {"path": "/readyz"}}
    call(http, "PUT", "/v1/sources/own", json=source | {"kind": "weather", "schedule": {"timezone": "UTC"}})
    wait_until(lambda: call(http, "GET", "/v1/sources/own")["error"], "a look at the source")
    assert "private or reserved" in (error := call(http, "GET", "/v1/sources/own")["error"]), error


def check_monitoring(compose, token):
    """A real Prometheus, with the shipped configuration, has every metric that a rule or a panel names."""
    run("mount", "--mkdir", "-t", "tmpfs", "tmpfs", "/run/secrets")
    Path("/run/secrets/metrics_token").write_text(token)
    options = [f"--config.file={ROOT}/deploy/prometheus/prometheus.yml", f"--storage.tsdb.path={compose.folder}/tsdb"]
    compose.hosts["prometheus"].start(["prometheus", *options], compose.log("prometheus"))
    wait_until(lambda: is_up("http://prometheus:9090/-/ready"), "Prometheus")
    with httpx.Client(base_url="http://prometheus:9090/api/v1", trust_env=False) as http:

        def query(expression):
            return call(http, "GET", "/query", params={"query": expression})["data"]["result"]

        wait_until(lambda: query('sum(up{job="meterlens"}) == 6'), "Prometheus to scrape every part", 90)
        panels = json.loads((ROOT / "deploy/grafana/meterlens.json").read_text())["panels"]
        expressions = [target["expr"].replace("$__rate_interval", "1m") for p in panels for target in p["targets"]]
        for expression in expressions:
            query(expression)
        rules = (ROOT / "deploy/prometheus/rules.yml").read_text()
        for metric in sorted(set(re.findall(r"\b(?:meterlens|process)_\w+", " ".join([rules, *expressions])))):
            wait_until(lambda metric=metric: query(metric), metric, 60)


def check_stops(http, compose):
    compose.signal("nilm", signal.SIGKILL)
    compose.processes.pop("nilm").wait(30)
    check_health(compose, ["gateway"])
    assert view(http) == dict.fromkeys(SECTIONS, "ok") | {"appliances": "unavailable"}
    for name in compose.processes:
        compose.signal(name, signal.SIGTERM)
    for process in compose.processes.values():
        process.wait(30)


def check_logs(compose, secrets):
    for name in compose.parts:
        assert not any(secret in compose.log(name).read_text() for secret in secrets.values()), name
    for name in ("gateway", "traits", "worker"):
        lines = [json.loads(line) for line in compose.log(name).read_text().splitlines() if line.startswith("{")]
        assert any(line["request_id"] == REQUEST_ID for line in lines), name


def check_all(folder):
    secrets, compose = check_compose_file(folder), Compose(folder)
    compose.up()
    wait_until(lambda: compose.all_run() and is_up("http://gateway:8000/readyz"), "every part to be ready")
    check_health(compose, [name for name in compose.services if name != "migrate"])
    assert [compose.execute(name, "id", "-u").strip() for name in ("gateway", "worker")] == ["10001"] * 2
    compose.execute("worker", "python3", "-c", IMPORT_ALL)
    headers = {"Authorization": f"Bearer {secrets['METERLENS_ADMIN_KEY']}"}
    with httpx.Client(base_url="http://gateway:8000", headers=headers, timeout=120, trust_env=False) as http:
        call(http, "POST", "/v1/imports?kind=meters", content="This job fails, for the gauge of failed jobs.")
        check_sources(http)
        check_use(http, compose)
        check_monitoring(compose, secrets["METERLENS_METRICS_TOKEN"])
        check_stops(http, compose)
    check_logs(compose, secrets)


def main():
    isolate()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            check_all(Path(folder))
        except Exception:
            for log in sorted(Path(folder).glob("*.log")):
                notable = [line for line in log.read_text().splitlines() if '"level":"INFO"' not in line]
                print(f"-- {log.name}", *notable[-20:], sep="\n", file=sys.stderr)
            raise
    print("The containers work together.")


if __name__ == "__main__":
    main()
