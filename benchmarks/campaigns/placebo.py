"""Campaigns that did nothing, on real homes: python -m benchmarks.campaigns.placebo DATA_FOLDER"""

import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.campaigns.data import read_homes
from benchmarks.tables import print_header, print_row
from meterlens_recommender.campaigns.service.daily_use import RECENT_DAYS
from meterlens_recommender.ml.experiments.baseline import weather_adjusted_baseline
from meterlens_recommender.ml.experiments.groups import draw_controls, match_comparisons
from meterlens_recommender.ml.experiments.panel import Panel
from meterlens_recommender.ml.experiments.savings import Comparison, detectable_saving_pct

CAMPAIGNS = 600
STARTS = (90, 135, 181, 273)
START_NAMES = ("1 April", "16 May", "1 July", "1 October")
DAYS = 91
PARTICIPANTS = 100
LEAVING_SHARE = 0.1

Groups = tuple[np.ndarray, np.ndarray]  # the rows of the members, and which of them are targets


def drawn(members: int, share: float, random: np.random.Generator, earlier: np.ndarray) -> Groups:
    rows = random.choice(len(earlier), members, replace=False)
    use = {str(row): mean_of_last(earlier[row], RECENT_DAYS) for row in rows}
    controls = draw_controls(use, share, str(random.integers(2**31)))
    return rows, np.array([str(row) not in controls for row in rows])


def matched(keenness: Callable[[np.ndarray], float], random: np.random.Generator, earlier: np.ndarray) -> Groups:
    """Let homes choose the offer with a chance in proportion to their keenness."""
    chances = np.array([keenness(home) for home in earlier])
    chosen = random.choice(len(earlier), PARTICIPANTS, replace=False, p=chances / chances.sum())
    rows = np.r_[chosen, np.setdiff1d(np.arange(len(earlier)), chosen)]
    matches = match_comparisons(earlier[rows], np.full(PARTICIPANTS, earlier.shape[1]))
    return np.r_[chosen, rows[list(matches)]], np.arange(PARTICIPANTS + len(matches)) < PARTICIPANTS


def mean_of_last(kwh: np.ndarray, days: int) -> float:
    read = kwh[np.isfinite(kwh)][-days:]
    return float(read.sum() / max(len(read), 1))


def recent_rise(kwh: np.ndarray) -> float:
    return min(mean_of_last(kwh, 28) / (mean_of_last(kwh, len(kwh)) + 0.1), 2) ** 2


DESIGNS: dict[str, partial[Groups]] = {
    "Drawn: 150 and 150": partial(drawn, 300, 0.5),
    "Drawn: 240 and 60": partial(drawn, 300, 0.2),
    "Drawn: 30 and 30": partial(drawn, 60, 0.5),
    "Matched: 100 who chose at random": partial(matched, lambda _: 1),
    "Matched: 100, mostly heavy users": partial(matched, partial(mean_of_last, days=365)),
    "Matched: 100, mostly after a costly month": partial(matched, recent_rise),
}


def main(folder: Path) -> None:
    first_day, kwh, temp_c = read_homes(folder)
    baselines = {
        start: np.array([weather_adjusted_baseline(first_day, home, temp_c, start) for home in kwh]) for start in STARTS
    }
    print_header(
        "Design", "Coverage, %", "Mean error", "RMS error", "Width", "Stated as detectable", "Detected, %", *START_NAMES
    )
    for name, design in DESIGNS.items():
        random = np.random.default_rng(0)
        results = []
        for number in range(CAMPAIGNS):
            start = STARTS[number % len(STARTS)]
            rows, is_target = design(random, kwh[:, :start])
            leaves_on = np.where(random.random(len(rows)) < LEAVING_SHARE, random.integers(DAYS, size=len(rows)), DAYS)
            read = np.where(np.arange(start + DAYS) < start + leaves_on[:, None], kwh[rows, : start + DAYS], np.nan)
            starts = np.full(len(rows), start)
            baseline = baselines[start][rows, : start + DAYS]
            placebo = Comparison(Panel(read, starts), is_target, baseline).saving(slice(None))
            planned_on = read[is_target] if design.func is matched else read  # as the product does
            plan = detectable_saving_pct(planned_on[:, :start], DAYS, is_target.sum(), (~is_target).sum())
            assert placebo
            assert plan
            saving = np.where(is_target[:, None] & (np.arange(start + DAYS) >= start), 1 - plan[0] / 100, 1)
            real = Comparison(Panel(read * saving, starts), is_target, baseline).saving(slice(None))
            assert real
            results.append([*placebo.percent, plan[0], real.percent.lower > 0])
        value, lower, upper, detectable, detected = np.array(results).T
        coverage = 100 * np.mean((lower <= 0) & (upper >= 0))
        errors = value.mean(), np.sqrt(np.mean(value**2)), np.mean(upper - lower)
        by_start = 100 * detected.reshape(-1, len(STARTS)).mean(axis=0)
        print_row(name, coverage, *errors, detectable.mean(), by_start.mean(), *by_start, digits=1)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
