"""Categories from half-hourly readings: on synthetic homes whose split is known, and against the Swiss survey.

The Swiss set has no weather. Its stand-in is the daily load of the homes that answered no survey, scaled to an assumed
4.5 ± 3.5 °C, so the ranking of homes means more there than the level of their shares.
"""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score

from benchmarks.tables import print_header, print_row
from meterlens_nilm.ml.categories import category_totals
from meterlens_nilm.ml.equipment.model import shipped_equipment_model
from meterlens_nilm.ml.equipment.profile import Profile
from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.ml.sun import zone_location
from meterlens_shared.series.arrays import DAY_S, Intervals, Samples

STEP_S = 1800
SLOTS = 48
CATEGORIES = ("always_on", "heating", "cooling", "rest")
SYNTHETIC_HOMES = 60


def as_intervals(start_s, kwh):
    return Intervals(start_s, start_s + STEP_S, kwh, np.zeros(len(kwh), np.uint8))


def category_kwh(readings, weather, timezone):
    """Sum each category over all the readings. It is NaN if it cannot be told."""
    data = SupplyData(readings, Intervals.empty(), weather, timezone, zone_location(timezone))
    edges = np.array([readings.start[0], readings.end[-1]])
    totals = category_totals(Profile(data, shipped_equipment_model(), {}), edges, BEGINNING_S, FOREVER_S)
    return {name: kwh[0] for name, kwh in totals.kwh.items()}


def synthetic_home(rng, heats, cools):
    """Simulate a year from January, with thermal lag, a cycling thermostat and seasonal lighting."""
    days = np.arange(365 * SLOTS) / SLOTS
    winter = np.cos(2 * np.pi * (days - 15) / 365)
    hour = days % 1 * 24
    spells = np.repeat(lfilter([1], [1, -0.75], rng.normal(0, 2, 365)), SLOTS)
    temp_c = rng.uniform(11, 16) + 4 * cools - 10 * winter - 4 * np.cos(2 * np.pi * (hour - 3) / 24) + spells
    felt_c = lfilter([0.04], [1, -0.96], temp_c - temp_c[0]) + temp_c[0]
    at_home = np.where((hour > 6) & (hour < 23), 1, 0.03) * np.repeat(rng.lognormal(0, 0.3, 365), SLOTS)
    setback = np.where(hour < 6, rng.uniform(0, 1), 1)
    cycling = rng.gamma(3, 1 / 3, len(days))
    kw = {
        "always_on": np.full(len(days), rng.uniform(0.04, 0.3)),
        "heating": heats * rng.uniform(0.04, 0.2) * np.maximum(rng.uniform(12, 18) - felt_c, 0) * setback * cycling,
        "cooling": cools * rng.uniform(0.05, 0.25) * np.maximum(felt_c - rng.uniform(19, 25), 0) * cycling,
        "rest": rng.uniform(0.2, 0.6) * at_home * (1 + 0.1 * winter) * rng.gamma(0.7, 1 / 0.7, len(days)),
    }
    return temp_c, {name: power * STEP_S / 3600 for name, power in kw.items()}


def synthetic_table():
    rng = np.random.default_rng(0)
    start_s = 20089 * DAY_S + STEP_S * np.arange(365 * SLOTS)
    print_header(
        "Synthetic homes: true share, % (mean absolute error, points)",
        "Told",
        "Always-on",
        "Heating",
        "Cooling",
        "Rest",
    )
    kinds = {
        "Heating, a year": (1, 0, 365),
        "Heating and cooling, a year": (1, 1, 365),
        "Neither, a year": (0, 0, 365),
        "Heating, 7 winter weeks": (1, 0, 49),
        "Neither, 7 winter weeks": (0, 0, 49),
    }
    for label, (heats, cools, days) in kinds.items():
        shares = []
        seen = slice(days * SLOTS)
        for _ in range(SYNTHETIC_HOMES):
            temp_c, truth = synthetic_home(rng, heats, cools)
            readings = as_intervals(start_s, sum(truth.values()))[seen]
            found = category_kwh(readings, Samples(start_s, temp_c), "UTC")
            sums = {name: kwh[seen].sum() for name, kwh in truth.items()}
            shares.append([[kwh[c] / readings.kwh.sum() for c in CATEGORIES] for kwh in (sums, found)])
        true, estimated = 100 * np.array(shares).transpose(1, 2, 0)
        errors = np.abs(true - estimated)
        is_told = ~np.isnan(errors).any(axis=0)
        errors = errors[:, is_told].mean(axis=1) if is_told.any() else errors[:, 0]
        cells = (f"{t:.0f} ({e:.1f})" for t, e in zip(true.mean(axis=1), errors, strict=True))
        print_row(label, f"{is_told.sum()} of {SYNTHETIC_HOMES}", *cells)


def swiss_table(folder):
    labels = pl.read_parquet(folder / "labels.parquet").rename({"customer_id": "meter_id"})
    readings = pl.read_parquet(folder / "readings.parquet").filter(pl.col("kwh") >= 0).join(labels, "meter_id")
    readings = readings.with_columns(start_s=pl.col("timestamp").dt.epoch("s")).sort("meter_id", "start_s")
    local_day = (pl.col("start_s") + 3600) // DAY_S
    daily = readings.filter(pl.col("heat_pump").is_null()).group_by("meter_id", day=local_day).agg(pl.sum("kwh"))
    relative = (pl.col("kwh") / pl.mean("kwh").over("meter_id")).fill_nan(None)
    day, load = daily.with_columns(relative).group_by("day").agg(pl.mean("kwh")).sort("day").to_numpy().T
    weather = Samples(day.astype(np.int64) * DAY_S + DAY_S // 2, 4.5 - 3.5 * (load - load.mean()) / load.std())

    rows = []
    for _, own in readings.drop_nulls("heat_pump").group_by("meter_id"):
        home = as_intervals(own["start_s"].to_numpy(), own["kwh"].to_numpy())
        if total := home.kwh.sum():
            heating = category_kwh(home, weather, "Europe/Zurich")["heating"]
            night = home.kwh[(home.start + 3 * 3600) % DAY_S < 8 * 3600].sum()
            answers = own.select("heat_pump", "multi_family_house").row(0)
            rows.append((*answers, 100 * heating / total, 100 * night / total, total / len(home) * SLOTS))
    told = [row for row in rows if not np.isnan(row[2])]
    print(f"\nHeating can be told in {len(told)} of {len(rows)} Swiss homes.")
    heat_pump, flat, heating, night, daily_kwh = np.array(told, float).T
    print_header(
        "Swiss homes", "Homes", "Heating share, %: quartiles", "Median kWh a day", "Median % used from 22:00 to 06:00"
    )
    for label, chosen in {
        "Heat pump, house": (heat_pump == 1) & (flat == 0),
        "Heat pump, flat": (heat_pump == 1) & (flat == 1),
        "No heat pump": heat_pump == 0,
    }.items():
        quartiles = ", ".join(f"{q:.0f}" for q in np.quantile(heating[chosen], [0.25, 0.5, 0.75]))
        medians = (f"{np.median(values[chosen]):.0f}" for values in (daily_kwh, night))
        print_row(label, chosen.sum(), quartiles, *medians)
    print(f"\nAUC of the heating share for a heat pump: {roc_auc_score(heat_pump, heating):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    synthetic_table()
    swiss_table(data / "traits" / "swiss")
