"""Times every operation in the OpenAPI document. One that starts a job is timed to the job's end."""

import base64
import statistics
import time
from datetime import UTC, datetime, timedelta
from typing import Any

from benchmarks.interfaces.inputs import SMALL, Size, folder_source, power, readings_csv
from meterlens_ebike.ml.simulator.scenes import plug_in_home, plug_in_scene
from tests.end_to_end.faults.load import window_request
from tests.support.product import Product, finished

REPEATS = 7
REPEAT_BUDGET_S = 1.0
# Each is timed as far as its answer. What follows takes minutes, or needs recordings or ten minutes of silence.
ANSWER_ONLY = {"train_ebike_monitor", "train_equipment", "train_nilm", "train_load_forecast", "start_all_runs"}
REFUSED = {"close_alert": 409, "end_staff_sessions": 404, "dismiss_source_alarm": 404}


class Routes:
    """`timings` has each operation's first and median repeated time, in seconds."""

    def __init__(self, product: Product, size: Size, receiver_url: str) -> None:
        self.product = product
        self.size = size
        self.receiver_url = receiver_url
        paths = product.call("GET", "/openapi.json")["paths"]
        self.operations = {
            o["operationId"]: (m, path) for path, by_method in paths.items() for m, o in by_method.items()
        }
        self.timings: dict[str, tuple[float, float | None]] = {}
        self.ids: dict[str, Any] = {"customer_id": size.customer, "meter_id": size.customer, "service": "traits"}
        self.ids |= {"version": 1, "trait": "retired", "site_id": "synthetic-town", "attribute": "feeder"}
        self.scratch_id = f"scratch-{size.batch}"  # an id is not used again after its erasure
        self.scratch = {"customer_id": self.scratch_id, "meter_id": self.scratch_id, "trait": "big", "offer_id": "x"}
        self.ids["value"] = f"{size.customer.partition('-')[0]}-feeder-1"

    def call(self, name: str, ids: dict[str, Any] | None = None, **request: Any) -> Any:
        method, path = self.operations[name]
        address = path.format(**self.ids | (ids or {}))
        times = []
        while not times or (method == "get" and len(times) <= REPEATS and sum(times[1:]) < REPEAT_BUDGET_S):
            began = time.perf_counter()
            reply = self.product.http.request(method, address, timeout=600, **request)
            assert reply.is_success or reply.status_code == REFUSED.get(name), f"{name}: {reply.text[:300]}"
            if reply.status_code == 202 and name not in ANSWER_ONLY:
                job = finished(self.product.http, reply.json())
                assert job["status"] == "succeeded", job
            times.append(time.perf_counter() - began)
        self.timings[name] = (times[0], statistics.median(times[1:]) if times[1:] else None)
        return reply.json() if reply.content.startswith(b"{") else reply.content

    def time_all(self) -> dict[str, tuple[float, float | None]]:
        self._make_records()
        self._train()
        self._play_alerts()
        self._correct_data()
        self._fetch_files()
        self._plan()
        for name, (method, _) in self.operations.items():
            if method == "get" and name not in self.timings:
                self.call(name)
        self._remove_again()
        assert not (untimed := self.operations.keys() - self.timings.keys()), f"not timed: {untimed}"
        return self.timings

    def _make_records(self) -> None:
        size = self.size
        scratch = self.scratch
        self.call("put_customer", scratch, json={"address": "1 Example Street"})
        self.call("put_meter", scratch, json={"timezone": "UTC", "customer_id": self.scratch_id})
        self.call("put_offer", scratch, json={"name": "X", "category": "any"})
        self.call("put_trait_rule", scratch, json={"question": "floor_area_m2", "kind": "above_median"})
        self.call("put_closure_days", json={"days": ["2020-08-03"]})
        self.call("load_starter_catalogue")
        rating = {"customer_id": self.scratch_id, "offer_id": "x", "kind": "shown"}
        self.call("add_feedback", json={"items": [rating] * size.batch})
        self.ids["key_id"] = self.call("create_key", json={"name": "bench", "scopes": ["records:read"]})["id"]
        self.ids["job_id"] = self.call("import_file", params={"kind": "readings"}, content=readings_csv(size))["id"]
        self.ids["offer_id"] = self.call("list_offers")["items"][0]["id"]
        for name in ("schedule_runs", "schedule_training"):
            self.call(name, json={"at": f"{datetime.now(UTC) - timedelta(hours=1):%H:%M}", "timezone": "UTC"})
        watts = power(size)["power_w"].to_list()
        self.call("disaggregate_power", json={"start": "2026-01-01T00:00:00Z", "step_s": 6, "power_w": watts})

    def _train(self) -> None:
        self.call("train_traits", json={"promote": "always"})
        self.call("train_recommender", json={"promote": "always"})
        self.call("import_model", content=self.call("export_model"))
        self.call("promote_model")
        self.call("roll_back_model")
        replaced = self.product.call("GET", "/v1/models/recommender")["items"][1]
        self.call("delete_model", {"service": "recommender", "version": replaced["version"]})
        self.ids["segment_id"] = self.call("list_segments")["items"][0]["id"]
        self.call("start_run")
        self.product.run_job("/v1/runs/nilm")  # for equipment's audience and shortlist
        for name in sorted(ANSWER_ONLY):
            started = self.call(name, json={})
            for job in started.get("items", [started]):
                self.product.http.post(f"/v1/jobs/{job['id']}/cancel")
                finished(self.product.http, job)
        waiting = self.product.call("POST", "/v1/ebike-monitor/train")
        finished(self.product.http, self.call("cancel_job", {"job_id": waiting["id"]}))

    def _play_alerts(self) -> None:
        meter = self.size.customer if self.size is not SMALL else self.scratch_id
        self.ids["webhook_id"] = self.call("create_webhook", json={"url": self.receiver_url})["id"]
        for window in plug_in_scene(time.time() - 900, duration_s=840):
            alerts = self.call("post_window", {"meter_id": meter}, **window_request(window))["alerts"]
        self.ids["alert_id"] = alerts[0]["id"]
        quiet = window_request(plug_in_home(time.time()).window(-30, 1))
        batch = [quiet["params"] | {"meter_id": f"synthetic-{120 - n:03}"} for n in range(min(self.size.batch, 90))]
        pairs = base64.b64encode(quiet["content"]).decode()
        assert not self.call("post_windows", json={"items": [item | {"pairs": pairs} for item in batch]})["refused"]
        recording = window_request(plug_in_home(0).window(0, 8))
        recording["params"] = {k: v for k, v in recording["params"].items() if k != "start"} | {"is_charger": True}
        self.ids["recording_id"] = self.call("add_recording", **recording)["id"]
        self.call("acknowledge_alert")
        self.call("add_alert_note", json={"note": "Rang the bell."})
        self.call("withdraw_verdict", params={"version": self.call("put_verdict", json={"verdict": True})["version"]})
        self.call("close_alert")
        self.call("put_exemption", self.scratch, json={"reason": "Charging shed"})
        self.call("get_exemption", self.scratch)
        self.call("stream_alert_events", params={"wait_s": 0}, headers={"Last-Event-ID": "0"})
        self.ids["delivery_id"] = self.call("list_deliveries")["items"][0]["id"]
        for name in ("send_test_webhook", "rotate_webhook_secret", "replay_delivery", "replay_deliveries"):
            self.call(name)
        self.call("resume_webhooks")
        self.call("change_webhook", json={"paused": True})
        self.call("get_customer_view")
        customers = self.call("list_customers", params={"search": self.size.customer[:5], "limit": self.size.batch})
        self.call("get_customer_views", json={"customer_ids": [customer["id"] for customer in customers["items"]]})

    def _correct_data(self) -> None:
        self.call("list_customer_coverage", params={"service": "traits"})
        self.call("put_consent", self.scratch, json={"opted_out": False})
        self.call("put_import_profile", {"name": "bench"}, json={"import_id": self.ids["job_id"]})
        self.call("get_import_profile", {"name": "bench"})
        self.call("delete_import_profile", {"name": "bench"})
        self.call("list_import_subjects")
        self.call("undo_import")
        rows = "timestamp,kwh\n2025-01-01T00:00Z,1\n2025-01-01T01:00Z,2"
        self.product.run_job(f"/v1/imports?kind=readings&meter_id={self.scratch_id}", content=rows)
        dry_run = self.product.call("POST", "/v1/imports?kind=readings&dry_run=true&first_rows=true", content=rows)
        self.call("collect_first_rows", {"job_id": finished(self.product.http, dry_run)["id"]})
        self.call("correct_meter_timezone", self.scratch, json={"timezone": "Europe/Paris"})
        self.call(
            "delete_meter_readings", self.scratch, params={"from": "2024-01-01T00:00Z", "to": "2026-01-01T00:00Z"}
        )
        self.call("sign_out")
        self.call("end_staff_sessions", {"person_id": "nobody"})

    def _fetch_files(self) -> None:
        self.ids |= {"source": "bench", "contact": "bench", "alarm_id": 1}
        self.call("put_source", json=folder_source(self.product.folder / f"routes-{self.size.batch}", self.size))
        self.call("put_source_contact", json={"url": self.receiver_url})
        for name in ("try_source_contact", "try_source", "fetch_source", "dismiss_source_alarm"):
            self.call(name)
        self.call("retry_source_file", {"file_id": self.call("list_source_files")["items"][0]["id"]})
        self.call("resume_source")
        self.call("pause_source")

    def _plan(self) -> None:
        self.ids |= {"name": "ev", "tariff_id": "bench", "since": "2021-01-01"}
        self.call("put_tariff", json={"name": "Bench", "currency": "GBP", "price_per_kwh": 0.3})
        self.call("assign_tariff", json={"since": "2020-01-01", "customer_ids": [self.scratch_id]})
        self.call("put_customer_tariff", self.scratch, json={"tariff_id": "bench"})
        self.call("rate_groups", json={"items": [{"value": self.ids["value"], "rating_kw": 100}]})
        self.call("rate_group", json={"rating_kw": 100, "own_meter_id": "synthetic-002"})
        start = (datetime.now(UTC) - timedelta(days=90)).isoformat()
        campaign = {"offer_id": self.ids["offer_id"], "audience": {"size": 60}, "start": start}
        self.call("plan_campaign", json=campaign)
        self.ids["campaign_id"] = self.call("create_campaign", json=campaign)["id"]
        self.call("measure_campaign")
        self.call("end_campaign", json={"end": datetime.now(UTC).isoformat()})

    def _remove_again(self) -> None:
        order = ["delete_feedback", "delete_exemption", "delete_offer", "delete_trait_rule", "delete_customer_tariff"]
        order += ["delete_customer", "delete_meter", "delete_webhook", "delete_recording", "revoke_key"]
        order += ["delete_tariff", "delete_group_rating", "delete_campaign", "delete_source", "delete_source_contact"]
        for name in (*order, "unschedule_runs", "unschedule_training"):
            self.call(name, self.scratch)
