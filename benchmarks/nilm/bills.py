"""Bills on real homes: whether the services agree on the weather, and how good the estimates and the projection are.

The London homes are those marked `scored`, on which nothing was tuned. The Swiss set has no weather: its stand-in is
the daily load of the homes that answered no survey, scaled to an assumed 4.5 ± 3.5 °C.
"""

import argparse
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.tables import print_header, print_row
from meterlens_forecast.app import create_app as forecast_app
from meterlens_nilm.app import create_app as nilm_app
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals, Samples
from meterlens_shared.settings import Settings
from meterlens_shared.store.migrate import migrate
from tests.services.nilm.household import add_meter, add_readings, add_weather
from tests.support.in_process import INTERNAL_SECRET, admin_client
from tests.support.servers import redis_server

STEP_S = 1800
EV_KW = 7
GAP_DAYS = 6


def read_homes(folder, meter_ids):
    rows = pl.scan_parquet(folder / "readings.parquet").filter(pl.col("meter_id").is_in(meter_ids), pl.col("kwh") >= 0)
    for (meter_id,), own in rows.sort("meter_id", "timestamp").collect().group_by("meter_id", maintain_order=True):
        start = own["timestamp"].dt.epoch("s").to_numpy()
        if own["kwh"].sum() > 0:
            yield meter_id, Intervals(start, start + STEP_S, own["kwh"].to_numpy(), np.zeros(len(own), np.uint8))


def london(data, count):
    folder = data / "homes" / "london"
    weather = pl.read_parquet(folder / "weather.parquet").drop_nulls().sort("timestamp")
    meter_ids = pl.read_parquet(folder / "meters.parquet").filter("scored")["meter_id"][:count].to_list()
    samples = Samples(weather["timestamp"].dt.epoch("s").to_numpy(), weather["temp_c"].to_numpy())
    return dict(read_homes(folder, meter_ids)), samples


def swiss(data):
    folder = data / "traits" / "swiss"
    labels = pl.read_parquet(folder / "labels.parquet")
    surveyed = labels.drop_nulls("heat_pump")["customer_id"].to_list()
    others = pl.read_parquet(folder / "readings.parquet").filter(
        ~pl.col("meter_id").is_in(surveyed), pl.col("kwh") >= 0
    )
    daily = others.group_by("meter_id", day=(pl.col("timestamp").dt.epoch("s") + HOUR_S) // DAY_S).agg(pl.sum("kwh"))
    relative = (pl.col("kwh") / pl.mean("kwh").over("meter_id")).fill_nan(None)
    day, load = daily.with_columns(relative).group_by("day").agg(pl.mean("kwh")).sort("day").to_numpy().T
    samples = Samples(day.astype(np.int64) * DAY_S + DAY_S // 2, 4.5 - 3.5 * (load - load.mean()) / load.std())
    return dict(read_homes(folder, surveyed)), samples


def store(platform, id_, readings, site_id="london"):
    timezone = {"london": "Europe/London", "swiss": "Europe/Zurich"}[site_id]
    add_meter(platform, id_, id_, site_id=site_id, timezone=timezone)
    add_readings(platform, readings, id_)


def bill(nilm, id_, **query):
    reply = nilm.get(f"/v1/nilm/customers/{id_}/bill", params=query)
    return reply.json() if reply.is_success else None


def cause_kwh(reply, *names):
    found = [cause["kwh"] for cause in reply["causes"] if cause["name"] in names]
    return sum(found) if found else np.nan


def agreement_row(label, nilm, forecast, ids):
    """Hold the last 30 days' heating share against the temperature's share of the next 30, as one view shows them."""
    rows = []
    for id_ in ids:
        replies = (
            nilm.get(f"/v1/nilm/customers/{id_}/summary"),
            forecast.get(f"/v1/load-forecast/customers/{id_}/summary"),
        )
        if all(reply.is_success for reply in replies):
            breakdown, summary = (reply.json() for reply in replies)
            heating = next((item["share"] for item in breakdown["items"] if item["name"] == "heating"), None)
            total = summary["forecast"]["total"]
            share = (
                total["temperature_kwh"] / total["expected_kwh"]
                if total["temperature_kwh"] is not None and total["expected_kwh"]
                else None
            )
            weather_kwh = (summary["against_previous_30_days"] or {}).get("weather_kwh")
            rows.append([heating, share, weather_kwh, cause_kwh(bill(nilm, id_), "heating", "cooling")])
    heating, share, in_summary, in_bill = np.array(rows, float).T
    points = 100 * np.abs(heating - share)
    both = np.isfinite(in_summary + in_bill)
    same = np.isclose(in_summary, in_bill, rtol=0.02, atol=0.1)
    print_row(
        label,
        len(rows),
        np.isnan(points).sum(),
        float(np.nanmedian(points)),
        (points > 20).sum(),
        f"{same.sum()} of {both.sum()}",
        digits=1,
    )


def estimates_table(platform, nilm, homes):
    rng = np.random.default_rng(0)
    gap_errors, ev_errors, weather_shifts, projections, cpu_s = [], [], [], [], []
    for id_, readings in homes.items():
        # Each home is cut off on a day of its own, in a month of its own.
        month = int(rng.integers(4, 12))
        start, end = (datetime(2013, number, 1, tzinfo=UTC) for number in (month, month + 1))
        start_s, end_s = int(start.timestamp()), int(end.timestamp())
        period = {"from": start.isoformat(), "to": end.isoformat()}
        began = time.process_time()
        whole = bill(nilm, id_, **period)
        cpu_s.append(time.process_time() - began)
        if not whole or whole["coverage"] < 0.99 or not whole["import_kwh"]:
            continue
        cut_s = start_s + int(rng.integers(3, 22)) * DAY_S
        store(platform, f"{id_}-cut", readings[readings.end <= cut_s])
        if found := bill(nilm, f"{id_}-cut", **period)["projection"]:
            actual = whole["import_kwh"]
            projections.append([abs(found["kwh"] / actual - 1), found["lower_kwh"] <= actual <= found["upper_kwh"]])

        is_lost = (readings.start >= cut_s) & (readings.start < cut_s + GAP_DAYS * DAY_S)
        store(platform, f"{id_}-gap", readings[~is_lost])
        if lost_kwh := readings.kwh[is_lost].sum():
            gap_errors.append(abs(bill(nilm, f"{id_}-gap", **period)["estimated_kwh"] / lost_kwh - 1))

        day, second = np.divmod(readings.start, DAY_S)
        charges = (rng.random(400) < 0.45)[day % 400] & (second < 3 * HOUR_S) & (readings.start >= start_s)
        ev_kwh = EV_KW * STEP_S / HOUR_S * charges
        store(platform, f"{id_}-ev", replace(readings, kwh=readings.kwh + ev_kwh))
        with_ev = bill(nilm, f"{id_}-ev", **period)
        added_kwh = ev_kwh[readings.start < end_s].sum()
        ev_errors.append(abs(np.nan_to_num(cause_kwh(with_ev, "ev_charging")) / added_kwh - 1))
        weather = [cause_kwh(reply, "heating", "cooling") for reply in (with_ev, whole)]
        weather_shifts.append(abs(weather[0] - weather[1]) / added_kwh)

    print_header("London homes", "Homes", "Median, %", "90th percentile, %")
    for label, errors in {
        f"Error of `estimated_kwh`, with {GAP_DAYS} days taken out": gap_errors,
        "Error of the month's projection, from its 4th to 22nd day": [error for error, _ in projections],
        "Error of `ev_charging`, with simulated charges added": ev_errors,
        "Share of those charges that moves `heating` and `cooling`": weather_shifts,
    }.items():
        print_row(label, np.isfinite(errors).sum(), *(100 * np.nanpercentile(errors, [50, 90])).tolist(), digits=1)
    print(f"\nThe projection's 80% interval held {np.mean([held for _, held in projections]):.0%} of the months.")
    print(f"An uncached bill took a median of {np.median(cpu_s):.3f} CPU s.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--homes", type=int, default=100, help="How many London homes.")
    arguments = parser.parse_args()
    sites = {"london": london(arguments.data, arguments.homes), "swiss": swiss(arguments.data)}
    with tempfile.TemporaryDirectory() as folder, redis_server(Path(folder)) as url:
        settings = Settings(data_dir=Path(folder), redis_url=url, internal_secret=INTERNAL_SECRET)
        with closing(Platform(settings)) as platform:
            migrate(platform.records, platform.series)
            for site_id, (homes, weather) in sites.items():
                add_weather(platform, weather, site_id)
                for id_, readings in homes.items():
                    store(platform, id_, readings, site_id)
            with admin_client(nilm_app(platform)) as nilm, admin_client(forecast_app(platform)) as forecast:
                print_header(
                    "Homes", "Count", "Untold", "Median gap, points", "Over 20 points", "Same weather cause, within 2%"
                )
                agreement_row("London, a year", nilm, forecast, sites["london"][0])
                agreement_row("Swiss, seven winter weeks", nilm, forecast, sites["swiss"][0])
                estimates_table(platform, nilm, sites["london"][0])


if __name__ == "__main__":
    main()
