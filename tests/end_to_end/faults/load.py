"""A bounded load on a running product, which remembers what was acknowledged and can check that it is all there."""

import threading
import time
from datetime import UTC, datetime, timedelta
from itertools import count

import httpx

from meterlens_ebike.ml.features.windows import encode_pairs
from meterlens_ebike.ml.simulator.scenes import plug_in_scene
from tests.services.ebike.alerts.receiver import eventually
from tests.support.product import finished

FIRST_DAY = datetime(2025, 1, 1, tzinfo=UTC)
OFFERS = [f"offer-{number}" for number in range(6)]
RATERS = 60
HANG_S = 45  # far above any timeout of the product's own
RECOVERY_S = 180


def window_request(window):
    body, volts_per_count, amps_per_count = encode_pairs(window)
    params = {"start": datetime.fromtimestamp(window.start_s, UTC).isoformat(), "mains_hz": window.mains_hz}
    params |= {
        "sample_rate_hz": window.sample_rate_hz,
        "volts_per_count": volts_per_count,
        "amps_per_count": amps_per_count,
    }
    return {"params": params, "content": body, "headers": {"Content-Type": "application/octet-stream"}}


def day_of_readings(turn, day):
    times = (FIRST_DAY + timedelta(days=day, hours=hour) for hour in range(24))
    return "meter_id,timestamp,kwh\n" + "".join(f"home,{t.isoformat()},{1 + t.hour % 5 + turn / 1000}\n" for t in times)


class Load:
    """Each activity has a thread. Like a good client, it sends again what got a 503 or no answer.

    After `period` turns the days and the raters come round again, so that the models' inputs stop growing.
    """

    def __init__(self, product, receiver, pause_s=1.0, period=10**9):
        self.product = product
        self.receiver = receiver
        self.pause_s = pause_s
        self.period = period
        self.turns = {}
        self.stopping = threading.Event()
        self.faults = []
        self.imports = {}
        self.trainings = []
        self.ratings = {}
        self.alerts = {}
        self.verdicts = []
        self.requests = self.refusals = 0
        self.slowest_s = 0.0
        self.scene = [window_request(w) for w in plug_in_scene(FIRST_DAY.timestamp(), duration_s=1200, unplug_s=960)]
        activities = (self.import_a_day, self.rate, self.plug_in, self.view, self.train)
        self.threads = [threading.Thread(target=self._repeat, args=(activity,)) for activity in activities]

    def __enter__(self):
        product = self.product
        product.call("PUT", "/v1/meters/home", json={"timezone": "UTC", "customer_id": "home"})
        product.call("POST", "/v1/ebike-monitor/webhooks", json={"url": self.receiver.url})
        rows = {
            "offers": ["offer_id,name,category", *(f"{offer},{offer},any" for offer in OFFERS)],
            "customers": ["customer_id,size", *(f"c{n},{n}" for n in range(RATERS))],
            "ratings": ["customer_id,offer_id,rating"]
            + [f"c{n},{offer},{1 + (n * k // 20) % 5}" for n in range(RATERS) for k, offer in enumerate(OFFERS)],
        }
        for kind, lines in rows.items():
            product.run_job("/v1/imports", params={"kind": kind}, content="\n".join(lines))
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.stopping.set()
        for thread in self.threads:
            thread.join()

    def _repeat(self, activity):
        try:
            with self.product.client(self.product.key) as http:
                for turn in count():
                    activity(http, turn)
                    if self.stopping.wait(self.pause_s):
                        return
        except Exception as error:
            self.faults.append(f"{activity.__name__}: {error!r}")

    def send(self, http, method, path, **request):
        deadline = time.monotonic() + RECOVERY_S
        while time.monotonic() < deadline:
            self.requests += 1
            began = time.monotonic()
            try:
                reply = http.request(method, path, timeout=HANG_S, **request)
            except (httpx.NetworkError, httpx.RemoteProtocolError):  # the gateway itself is down
                reply = None
            self.slowest_s = max(self.slowest_s, time.monotonic() - began)
            if reply is not None and reply.status_code not in (429, 503):
                assert reply.is_success, f"{method} {path} answered {reply.status_code}: {reply.text}"
                return reply.json()
            self.refusals += 1
            time.sleep(0.3)
        raise TimeoutError(f"{method} {path} never recovered")

    def _await(self, http, job):
        while job["status"] in ("queued", "running"):
            time.sleep(0.2)
            job = self.send(http, "GET", f"/v1/jobs/{job['id']}")

    def import_a_day(self, http, turn):
        day = turn % self.period
        self.turns[day] = turn
        self.imports[day] = self.send(http, "POST", "/v1/imports?kind=readings", content=day_of_readings(turn, day))
        self._await(http, self.imports[day])

    def rate(self, http, turn):
        turn %= self.period
        self.send(http, "PUT", f"/v1/customers/rater-{turn}", json={})
        rating = {"customer_id": f"rater-{turn}", "offer_id": OFFERS[0], "kind": "rating", "rating": 1 + turn % 5}
        self.send(http, "POST", "/v1/recommender/feedback", json={"items": [rating | {"time": FIRST_DAY.isoformat()}]})
        self.ratings[rating["customer_id"]] = rating["rating"]

    def plug_in(self, http, turn):
        meter = f"rider-{turn}"
        self.send(http, "PUT", f"/v1/meters/{meter}", json={"timezone": "UTC"})
        for window in self.scene:
            for alert in self.send(http, "POST", f"/v1/ebike-monitor/meters/{meter}/windows", **window)["alerts"]:
                self.alerts[meter] = alert["id"]
            time.sleep(self.pause_s / 20)
        self.send(http, "PUT", f"/v1/ebike-monitor/alerts/{self.alerts[meter]}/verdict", json={"verdict": True})
        self.verdicts.append(self.alerts[meter])

    def view(self, http, _):
        view = self.send(http, "GET", "/v1/customers/home/view")
        assert view["ebike"]["status"] in ("no_data", "unavailable"), view["ebike"]

    def train(self, http, _):
        self.trainings.append(self.send(http, "POST", "/v1/recommender/train", json={"promote": "always"}))
        self._await(http, self.trainings[-1])
        self.stopping.wait(8 * self.pause_s)

    def check_nothing_was_lost(self):
        assert self.faults == []
        product = self.product
        assert all((self.imports, self.ratings, self.verdicts, self.trainings))

        trained = [finished(product.http, job) for job in self.trainings]
        assert {finished(product.http, job)["status"] for job in self.imports.values()} == {"succeeded"}
        assert [job["error"] for job in trained if job["status"] != "succeeded"] == []
        stored = product.http.get("/v1/meters/home/readings?format=csv").text.splitlines()[1:]
        sent = [line for day, turn in self.turns.items() for line in day_of_readings(turn, day).splitlines()[1:]]
        assert [float(line.split(",")[3]) for line in stored] == [float(line.split(",")[2]) for line in sent]

        versions = product.call("GET", "/v1/models/recommender")["items"]
        for job in trained:
            assert [v["version"] for v in versions if v["job_id"] == job["id"]] == [job["result"]["version"]]
        for customer, rating in self.ratings.items():
            feedback = product.call("GET", f"/v1/recommender/customers/{customer}/feedback")["items"]
            assert [item["rating"] for item in feedback] == [rating]
        for meter, alert_id in self.alerts.items():
            alerts = product.call("GET", "/v1/ebike-monitor/alerts", params={"meter_id": meter})["items"]
            assert [(a["id"], a["state"], a["verdict"]) for a in alerts] == [(alert_id, "ended", True)]

        owed = {(alert_id, f"alert.{state}") for alert_id in self.alerts.values() for state in ("confirmed", "ended")}
        eventually(
            lambda: owed <= {(m.event["data"]["id"], m.event["type"]) for m in self.receiver.received}, RECOVERY_S
        )
