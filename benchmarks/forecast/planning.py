"""The day ahead of offices, transformers and a substation with solar, and transformers' peaks.

    python -m benchmarks.forecast.planning DATA_FOLDER [--peer-python PEERS_VENV/bin/python]

The weather that occurred is known in advance. With `--peer-python`, Chronos-2 is set beside the default.
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from benchmarks.forecast.cases import LEVEL, OFFICE_HOUR_DAYS, Case, CaseInputs, cases_after
from benchmarks.forecast.data import MeterData, read_set
from benchmarks.tables import print_table
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.features.quarters import sum_quarters
from meterlens_forecast.ml.model import shipped_model
from meterlens_forecast.ml.peaks import exceed_probability, forecast_peaks
from meterlens_forecast.ml.quantiles import central_interval
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.series.local_time import day_grid

HOMES_PER_TRANSFORMER = (5, 5, 10, 10, 10, 20, 20, 20, 40, 40, 120)
FIRST_ORIGIN = datetime(2013, 7, 3, tzinfo=ZoneInfo("Europe/London"))
ORIGINS = [FIRST_ORIGIN + timedelta(days=11 * number) for number in range(16)]
SUBSTATION_DAYS = range(240, 480, 6)
PEAK_DAYS = 3
LIMIT_DAYS = 28  # a case's limit is passed on a fifth of this many days before it
CONTEXT_HOURS = 2048


def _transformers(data: Path) -> list[MeterData]:
    """Sum the London homes that were not trained on. A gap in a home is bridged."""
    homes = list(read_set(data / "homes/london", pl.col("scored")))
    start_s = np.unique(np.concatenate([home.readings.start for home in homes]))
    kwh = np.array([np.interp(start_s, home.readings.start, home.readings.kwh) for home in homes])
    sums = np.add.reduceat(kwh, np.cumsum([0, *HOMES_PER_TRANSFORMER[:-1]]))
    quality = np.zeros(len(start_s), np.uint8)
    return [
        replace(
            homes[0],
            meter={**homes[0].meter, "meter_id": number},
            readings=Intervals(start_s, start_s + 1800, own, quality),
        )
        for number, own in enumerate(sums)
    ]


def _wape(cases: list[Case], forecasts: list[np.ndarray]) -> float:
    """Average the meters' WAPE, in percent."""
    sums: dict[str, np.ndarray] = {}
    for case, kwh in zip(cases, forecasts, strict=True):
        actual = case.actual_kwh("hour")[: len(kwh)]
        parts = np.nansum([np.abs(kwh[: len(actual), 1] - actual), np.abs(actual)], axis=1)
        sums[case.series.meter["meter_id"]] = sums.get(case.series.meter["meter_id"], 0) + parts
    return 100 * float(np.mean([error / size for error, size in sums.values() if size]))


def _for_chronos(case: Case, inputs: CaseInputs) -> dict:
    history, local = inputs
    frame = local.frame
    origin = frame.index("hour", case.start_s)
    hours = slice(max(origin - CONTEXT_HOURS, 0), origin + 24)
    grids = {"temp_c": history.weather.hourly_c, "off": np.repeat(history.calendar.off[:, None], 24, axis=1)}
    grids |= {"irradiance": history.irradiance.horizontal} if history.irradiance else {}
    return {
        "kw": [None if np.isnan(kw) else kw for kw in local.hours.kw[hours][:-24].tolist()],
        "covariates": {name: grid[frame.hour_day, frame.hour_clock][hours].tolist() for name, grid in grids.items()},
    }


def _chronos(asked: list[dict], python: str) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        cases = Path(folder, "cases.json")
        results = Path(folder, "results.json")
        cases.write_text(json.dumps(asked))
        subprocess.run([python, "-P", Path(__file__).with_name("chronos_peer.py"), cases, results], check=True)
        return list(map(np.array, json.loads(results.read_text())))


def _peak_row(cases: list[Case], model: PooledModel) -> list[float]:
    rows = []
    for case in cases:
        history, local = case.inputs()
        readings = case.series.readings
        quarters = sum_quarters(local, [(readings.within(0, case.start_s), Intervals.empty())])
        days = local.frame.index("day", case.start_s) + np.arange(PEAK_DAYS)
        peak_kw = forecast_peaks(history, quarters.on_clock(), model, days).demand.kw
        around = readings.within(case.start_s - LIMIT_DAYS * DAY_S, case.start_s + (PEAK_DAYS + 1) * DAY_S)
        dates, kwh = day_grid(around, local.frame.timezone)
        actual_kw = 2 * np.fmax.reduce(kwh, axis=1)
        is_past = dates < np.datetime64(case.origin.date())
        limit_kw = float(np.quantile(actual_kw[is_past], 0.8))
        ahead_kw = actual_kw[~is_past][:PEAK_DAYS]
        chance = exceed_probability(peak_kw, limit_kw)
        rows.append(np.column_stack([central_interval(peak_kw, LEVEL), ahead_kw, chance, ahead_kw > limit_kw]))
    lower, median, upper, actual, chance, is_over = np.concatenate(rows).T
    return [
        100 * float(np.abs(median / actual - 1).mean()),
        100 * float(np.mean((lower <= actual) & (actual <= upper))),
        float(1 - np.mean((chance - is_over) ** 2) / is_over.var()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python")
    arguments = parser.parse_args()
    model = shipped_model()
    (substation,) = read_set(arguments.data / "forecast/substations")
    offices = read_set(arguments.data / "forecast/bdg1", pl.col("scored"))
    sets = {
        "Offices": [case for office in offices for case in cases_after(office, OFFICE_HOUR_DAYS[::3], 1)],
        "Transformers": [Case(series, origin, 1) for series in _transformers(arguments.data) for origin in ORIGINS],
        "Substation": cases_after(substation, SUBSTATION_DAYS, 1),
        "Substation, no irradiance": cases_after(replace(substation, irradiance=None), SUBSTATION_DAYS, 1),
    }
    rows = []
    for name, cases in sets.items():
        inputs = [case.inputs() for case in cases]
        default, naive = (
            [case.forecast(model, method, "hour", own).rows.kwh for case, own in zip(cases, inputs, strict=True)]
            for method in ("pooled", "seasonal-naive")
        )
        rows.append([name, len(cases), _wape(cases, default), _wape(cases, naive)])
        if arguments.peer_python:
            rows[-1].append(_wape(cases, _chronos(list(map(_for_chronos, cases, inputs)), arguments.peer_python)))
    header = ["Set", "Days", "Default", "Seasonal naive", "Chronos-2"]
    print_table(header[: len(rows[0])], rows, "### The day ahead by hours: mean WAPE, %", digits=2)
    header = ["Error, %", "Inside the 80% interval, %", "Brier skill"]
    print_table(header, [_peak_row(sets["Transformers"], model)], "### Transformers' daily peaks, 1 to 3 days ahead")


if __name__ == "__main__":
    main()
