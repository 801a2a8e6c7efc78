"""The equipment model on the homes, drivers and roofs that it was never trained on.

The sub-metered homes are real. The others are COMPOSED: real London homes, to which real drivers' sessions at an
assumed power, and simulated e-bikes, panels, heating and cooling, are added.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

from benchmarks.tables import print_header, print_row
from meterlens_nilm.ml.categories import category_totals
from meterlens_nilm.ml.equipment.findings import estimate_size_kw, find_first_day
from meterlens_nilm.ml.equipment.model import shipped_equipment_model
from meterlens_nilm.ml.equipment.net_load import SLOT_H
from meterlens_nilm.ml.equipment.profile import LIKELY, Profile
from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_nilm.ml.training.equipment.composer import Composer, Shares
from meterlens_nilm.ml.training.equipment.public_data import as_intervals, read_corpus
from meterlens_nilm.ml.training.equipment.ship import BASE_RATES, has_equipment, without_electric_heating
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.ml.sun import Location
from meterlens_shared.series.arrays import Intervals, Samples
from meterlens_shared.series.local_time import resample

MODEL = shipped_equipment_model()


def monthly_kwh(profile):
    totals = category_totals(profile, profile.data.frame.edges["month"], BEGINNING_S, FOREVER_S)
    return {name: np.nan_to_num(kwh) for name, kwh in totals.kwh.items()}


def real_homes(data):
    folder = data / "homes" / "submetered"
    readings = pl.read_parquet(folder / "readings.parquet").sort("timestamp")
    meters = pl.read_parquet(folder / "meters.parquet").filter(scored=True)
    rows = defaultdict(list)
    for meter in meters.iter_rows(named=True):
        own = readings.filter(meter_id=meter["meter_id"])
        imported, exported, solar = (as_intervals(own, f"{name}_kwh") for name in ("import", "export", "solar"))
        place = Samples.empty(), meter["timezone"], Location(meter["latitude"], meter["longitude"])
        profile = Profile(SupplyData(imported, exported, *place), MODEL, {})
        alone = Profile(SupplyData(imported, Intervals.empty(), *place), MODEL, {})
        found = monthly_kwh(profile)
        if not own["ev_kwh"].sum():
            rows["ev"].append(found["ev_charging"].sum() > 100)
        if solar.kwh.any():
            true = np.nan_to_num(resample(solar, profile.data.frame.edges["month"]).kwh)
            rows["error"].append(100 * np.abs(found["solar"] + true).sum() / true.sum())
            rows["found"].append(alone.is_likely("solar", alone.last_month))
    print_header("Real homes, a year each", "")
    errors = rows["error"]
    print_row("Monthly solar error, %: mean (range)", f"{np.mean(errors):.1f} ({min(errors):.0f} to {max(errors):.0f})")
    print_row("Panels found from import alone", f"{sum(rows['found'])} of {len(errors)}")
    print_row("No EV on record, but given over 100 kWh", f"{sum(rows['ev'])} of {len(rows['ev'])}")


def detection_row(name, label, has_it, probability):
    """Weigh the homes to the model's base rate, at which its probabilities are meant to hold."""
    weight = np.where(has_it, BASE_RATES[name] / has_it.sum(), (1 - BASE_RATES[name]) / (~has_it).sum())
    fifth = np.minimum(probability * 5, 4).astype(int)
    calibration_error = np.abs(np.bincount(fifth, weight * (probability - has_it))).sum()
    is_found = probability > LIKELY
    rates = (f"{100 * share:.1f}" for share in (is_found[has_it].mean(), is_found[~has_it].mean(), calibration_error))
    print_row(name, label, len(has_it), roc_auc_score(has_it, probability), *rates)


def composed_homes(corpus, homes):
    print_header("Composed homes", "Readings", "Homes", "AUC", "Found, %", "False, %", "Calibration error, points")
    energy = defaultdict(lambda: np.zeros(2))
    kinds = (
        (corpus, ("ev", "solar", "ebike"), 0.7, {"4 weeks": 28, "26 weeks": 182}),
        (without_electric_heating(corpus), ("electric_heating", "air_conditioning"), 0, {"26 weeks": 182}),
    )
    for source, names, plain, lengths in kinds:
        for label, days in lengths.items():
            composer = Composer(source, np.random.default_rng(0), Shares(0.3, 0.3, 0.2, new=0, plain=plain))
            rows = defaultdict(list)
            for _ in range(homes):
                home = composer.compose(days)
                profile = Profile(home.as_read(), MODEL, {})
                for name in names:
                    pair = has_equipment(home, name), profile.probability(name, profile.last_month)
                    if None not in pair:
                        rows[name].append(pair)
                if "ev" in names and days > 28:
                    energy["ev"] += ev_miss_kwh(home, profile)
            for name in names:
                detection_row(name, label, *map(np.array, zip(*rows[name], strict=True)))
    print(f"\nMonthly EV error, with what other homes were given: {100 * energy['ev'][0] / energy['ev'][1]:.1f}%")


def ev_miss_kwh(home, profile):
    daily_kwh = (home.kw.get("ev", 0) * np.isfinite(home.load.kw)).sum(axis=1) * SLOT_H
    first_s = home.load.midnight_s[0]
    month = (
        np.searchsorted(profile.data.frame.edges["month"], first_s + 86_400 * np.arange(len(daily_kwh)), "right") - 1
    )
    months = profile.last_month + 1
    true = np.bincount(month.clip(0, months - 1), daily_kwh, months)
    found = [np.sum(kw) * SLOT_H if (kw := profile.ev_kw(own)) is not None else 0 for own in range(months)]
    return np.abs(found - true).sum(), true.sum()


def new_equipment(corpus, homes):
    print_header("Composed homes, new equipment", "Found", "Median size error, %", "Median date error, days")
    for name, shares in {"ev": Shares(1, 0, 0, new=1, plain=0.7), "solar": Shares(0, 0, 1, new=1, plain=0.7)}.items():
        composer = Composer(corpus, np.random.default_rng(0), shares)
        misses = []
        for _ in range(homes):
            home = composer.compose(182)
            profile = Profile(home.as_read(), MODEL, {})
            if profile.is_likely(name, profile.last_month) and home.kw[name].any():
                true_kw = home.rated_kw[name] if name == "ev" else home.kw[name].max()
                days = (find_first_day(profile, name) - profile.first_date).days - home.kw[name].any(axis=1).argmax()
                misses.append((100 * abs((estimate_size_kw(profile, name) or np.nan) / true_kw - 1), abs(days)))
        print_row(name, f"{len(misses)} of {homes}", *np.nanmedian(misses, axis=0), digits=0)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--homes", type=int, default=600)
    options = parser.parse_args()
    real_homes(options.data)
    unseen = read_corpus(options.data, scored=True)
    composed_homes(unseen, options.homes)
    new_equipment(unseen, options.homes // 6)
