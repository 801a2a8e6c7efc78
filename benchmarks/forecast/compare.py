"""The default beside the paper's GBDT and LSTM, seasonal naive, Prophet and mlforecast, on five data sets.

    python -m benchmarks.forecast.compare DATA_FOLDER --peer-python PEERS_VENV/bin/python

Without `--peer-python` only the product's own methods run. It exits with 1 if the default is behind seasonal naive or
over 5% behind the GBDT on any set, or costs over a fifth of Prophet's CPU.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.forecast.cases import Case, data_sets, scores
from benchmarks.forecast.served import served_cpu_s
from benchmarks.tables import print_table
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.model import shipped_model
from meterlens_shared.schemas.forecast.forecasts import ForecastMethod

METHODS: dict[str, ForecastMethod] = {"Default": "pooled", "Paper's GBDT": "gbdt", "Seasonal naive": "seasonal-naive"}
MAX_HOUR_CASES = 70  # in a set
WITH_INTERVALS = (*METHODS, "Prophet")


class Result(NamedTuple):
    kwh: list[np.ndarray]  # One forecast for each kind of weather.
    cpu_s: float  # Of the first, fit included.


def _weathers(case: Case) -> list[bool]:
    return [False, True] if len(case.series.temperature) else [False]


def _own(case: Case, model: PooledModel, method: ForecastMethod) -> Result:
    """Run one of the product's methods. Like the peers, it is timed from resampled readings and weather."""
    first, *others = (case.inputs(normal) for normal in _weathers(case))
    started = time.process_time()
    kwh = case.forecast(model, method, "day", first).rows.kwh
    spent = time.process_time() - started
    return Result([kwh, *(case.forecast(model, method, "day", other).rows.kwh for other in others)], spent)


def _lstm(case: Case) -> Result:
    from benchmarks.forecast.lstm import Lstm

    inputs = [case.inputs(normal) for normal in _weathers(case)]
    frame = inputs[0].local.frame
    days = frame.index("day", case.start_s) + np.arange(case.days)
    started = time.process_time()
    network = Lstm(inputs[0].history)
    kwh = [network.kw(history, days) * frame.hours_in("day")[days] for history, _ in inputs]
    return Result([np.column_stack([one] * 3) for one in kwh], time.process_time() - started)


def _for_peers(case: Case) -> dict:
    inputs = [case.inputs(normal) for normal in _weathers(case)]
    history, local = inputs[0]
    frame = local.frame
    origin = frame.index("day", case.start_s)
    days = slice(int(np.argmax(np.isfinite(local.days.kw))), origin + case.days)
    kwh = (local.days.kw * frame.hours_in("day"))[days.start : origin]
    return {
        "days": history.calendar.day[days].tolist(),
        "kwh": [None if np.isnan(value) else value for value in kwh.tolist()],
        "off": history.calendar.off[days].tolist(),
        "temp_c": [one.weather.mean_c[days].tolist() for one, _ in inputs if len(case.series.temperature)],
    }


def _peers(cases: list[Case], python: str) -> dict[str, list[Result]]:
    with tempfile.TemporaryDirectory() as folder:
        asked = Path(folder, "cases.json")
        answered = Path(folder, "results.json")
        asked.write_text(json.dumps([_for_peers(case) for case in cases]))
        subprocess.run([python, "-P", Path(__file__).with_name("peers.py"), asked, answered], check=True)
        found = json.loads(answered.read_text())
    return {
        name: [Result(list(map(np.array, r["kwh"])), r["cpu_s"]) for r in results] for name, results in found.items()
    }


def _hour_row(name: str, cases: list[Case], model: PooledModel) -> list:
    row: list = [name]
    cases = cases[:: len(cases) // MAX_HOUR_CASES + 1]
    for label, method in METHODS.items():
        kwh = [case.forecast(model, method, "hour").rows.kwh for case in cases]
        day = scores(cases, kwh, "hour", 24)
        week = scores(cases, kwh, "hour")
        row.append(f"{day['wape_pct']:.2f}, {week['wape_pct']:.2f}")
        row += [f"{week['coverage_pct']:.0f}"] if label == "Default" else []
    return row


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python")
    arguments = parser.parse_args()
    model = shipped_model()
    errors = []
    months = []
    coverages = []
    costs = []
    hours = []
    failures = []
    for name, cases, hour_cases in data_sets(arguments.data):
        results = {label: [_own(case, model, method) for case in cases] for label, method in METHODS.items()}
        if arguments.peer_python:
            results |= {"LSTM": [_lstm(case) for case in cases]} | _peers(cases, arguments.peer_python)
        for number, normal in enumerate(_weathers(cases[0])):
            row = [name, "normal" if normal else "actual" if len(cases[0].series.temperature) else "none"]
            found = {label: scores(cases, [one.kwh[number] for one in made], "day") for label, made in results.items()}
            wape = {label: one["wape_pct"] for label, one in found.items()}
            errors.append(row + list(wape.values()))
            months.append(row + [one["monthly_relative_error_pct"] for one in found.values()])
            coverages.append(
                row
                + [
                    f"{one['coverage_pct']:.0f}, {one['interval_score_pct']:.1f}"
                    for label, one in found.items()
                    if label in WITH_INTERVALS
                ]
            )
            if wape["Default"] > min(wape["Seasonal naive"], 1.05 * wape["Paper's GBDT"]):
                failures.append(f"{name} with {row[1]} temperature")
        if arguments.peer_python:
            cpu_ms = {label: 1000 * float(np.mean([one.cpu_s for one in made])) for label, made in results.items()}
            served_ms = 1000 * served_cpu_s(cases)
            costs.append(
                [
                    name,
                    served_ms,
                    *cpu_ms.values(),
                    cpu_ms["Prophet"] / served_ms,
                    cpu_ms["Prophet"] / cpu_ms["Default"],
                ]
            )
            failures += [f"CPU on {name}"] if cpu_ms["Default"] > cpu_ms["Prophet"] / 5 else []
        hours.append(_hour_row(name, hour_cases, model))
        meters = {case.series.meter["meter_id"] for case in cases}
        print(f"{name}: {len(meters)} meters, {len(cases)} forecasts of 90 days", flush=True)

    print_table(["Set", "Temperature", *results], errors, "### 90 days: median WAPE, %", digits=2)
    print_table(["Set", "Temperature", *results], months, "### 90 days: median error of 30-day totals, %", digits=2)
    header = ["Set", "Temperature", *(label for label in results if label in WITH_INTERVALS)]
    print_table(header, coverages, "### 90 days: coverage of the 80% interval and interval score, %", digits=2)
    header = ["Set", "Default", "Its coverage", *list(METHODS)[1:]]
    print_table(header, hours, "### Hours: median WAPE of the first day and of the week, %", digits=2)
    if costs:
        header = ["Set", "Default, served", *results, "Prophet ÷ served", "Prophet ÷ default"]
        print_table(header, costs, "### CPU for one uncached forecast of 90 days, ms", digits=2)
    print(f"\nFalls short: {'; '.join(failures)}" if failures else "\nThe default is within these limits on every set.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
