"""The default on sites that it has never seen: the networks for buildings, trained three times with sites left out.

python -m benchmarks.forecast.unseen_sites DATA_FOLDER
"""

import argparse
from pathlib import Path

import polars as pl

from benchmarks.forecast.cases import OFFICE_DAYS, OFFICE_HOUR_DAYS, cases_after, scores
from benchmarks.forecast.data import read_set
from benchmarks.forecast.training.buildings import train, training_sites
from benchmarks.tables import print_table
from meterlens_forecast.ml.model import shipped_model

FOLDS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    sites = training_sites(data)
    models = {}
    for fold in range(FOLDS):
        left_out = list(sites)[fold::FOLDS]
        model = train([histories for site, histories in sites.items() if site not in left_out])
        models |= dict.fromkeys(left_out, model)

    rows = []
    shipped = shipped_model()
    for meters, chosen, label, method, model_of in (
        ("Offices", pl.col("scored"), "Default, shipped", "pooled", dict.fromkeys(sites, shipped)),
        ("Offices", pl.col("scored"), "Default, site left out", "pooled", models),
        ("Offices", pl.col("scored"), "Paper's GBDT", "gbdt", models),
        ("Others", ~pl.col("scored"), "Default, site left out", "pooled", models),
        ("Others", ~pl.col("scored"), "Paper's GBDT", "gbdt", models),
        ("Others", ~pl.col("scored"), "Seasonal naive", "seasonal-naive", models),
    ):
        found = {}
        for step, offsets, days in (("day", OFFICE_DAYS, 90), ("hour", OFFICE_HOUR_DAYS, 7)):
            cases = [
                case
                for series in read_set(data / "forecast/bdg1", chosen)
                for case in cases_after(series, offsets, days)
            ]
            kwh = [case.forecast(model_of[case.series.meter["site_id"]], method, step).rows.kwh for case in cases]
            found[step] = scores(cases, kwh, step)
            found[f"first {step}s"] = scores(cases, kwh, step, 24)
        by_day = [found["day"][name] for name in ("wape_pct", "monthly_relative_error_pct", "coverage_pct")]
        by_hour = [found["first hours"]["wape_pct"], found["hour"]["wape_pct"], found["hour"]["coverage_pct"]]
        rows.append([meters, label, *by_day, *by_hour])
    header = [
        "Meters",
        "Method",
        "90 days",
        "30-day totals",
        "Daily coverage",
        "Day ahead",
        "Week ahead",
        "Hourly coverage",
    ]
    print_table(header, rows, "### Median WAPE, and coverage of the 80% interval, %", digits=2)


if __name__ == "__main__":
    main()
