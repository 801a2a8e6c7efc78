"""Keeps the forecasts that fleet runs issue, scores them on later readings, and sums the scores up."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal

import numpy as np
from prometheus_client import Gauge

from meterlens_forecast.accuracy import repository
from meterlens_forecast.accuracy.repository import SCORED_DAYS, IssuedForecast, Score
from meterlens_forecast.ml.measures import is_scorable
from meterlens_forecast.service.readings import ReadingWindow, read_windows, sum_supplies
from meterlens_forecast.service.subjects import ForecastSubject, find_customers
from meterlens_shared.clock import now, to_seconds
from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import LocalSeries
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.forecast.forecasts import FleetAccuracy, IssuedAccuracy, LoadForecast

CUSTOMERS_PER_CHECK = 200
# The oldest and the newest age, in days, of the forecasts in each window.
WINDOWS: dict[Literal["recent", "baseline"], tuple[int, int]] = {"recent": (14, 0), "baseline": (70, 14)}

_ABOUT = "of fleet runs' forecasts over their first 14 days, by when they were issued"
WAPE = Gauge("meterlens_forecast_wape", f"Absolute error over actual energy, {_ABOUT}.", ["window"])
COVERAGE = Gauge(
    "meterlens_forecast_interval_coverage", f"Share of days inside the 80% interval, {_ABOUT}.", ["window"]
)
DAYS = Gauge("meterlens_forecast_scored_days", f"Days with readings, {_ABOUT}.", ["window"])


def record_forecasts(platform: Platform, forecasts: Mapping[str, LoadForecast], model: ModelVersion) -> None:
    """Keep the first days of each customer's forecast, to be scored."""
    issued = []
    for customer_id, forecast in forecasts.items():
        days = [[to_seconds(day.start), day.lower_kwh, day.kwh, day.upper_kwh] for day in forecast.items[:SCORED_DAYS]]
        issued.append(IssuedForecast(customer_id, forecast.total.start, now(), days))
    repository.add_forecasts(platform, issued, model)


def score_due(platform: Platform) -> None:
    """Score the forecasts that have waited longest. A large fleet does not depend on it: each run scores its own."""
    if customer_ids := repository.read_due_customers(platform, CUSTOMERS_PER_CHECK):
        score_customers(platform, find_customers(platform, customer_ids))


def score_customers(platform: Platform, subjects: Mapping[str, ForecastSubject | Exception]) -> None:
    """Score those of these customers' open forecasts whose readings have changed."""
    open_forecasts = repository.read_open_forecasts(platform, list(subjects))
    if not open_forecasts:
        return
    changed = []
    for customer_id, forecasts in open_forecasts.items():
        subject = subjects[customer_id]
        if not isinstance(subject, Exception):  # their meters may have gone since
            version = subject.consumption.version
            if due := [one._replace(readings_version=version) for one in forecasts if one.readings_version != version]:
                changed.append((subject, due))

    windows = [_window(subject, forecasts) for subject, forecasts in changed]
    scores = []
    for (subject, forecasts), series in zip(changed, map(list, read_windows(platform, windows)), strict=True):
        scores += [(forecast, _score(forecast, subject, series)) for forecast in forecasts]
    repository.save_scores(platform, list(open_forecasts), scores)


def get_accuracy(platform: Platform) -> FleetAccuracy:
    items = []
    for window, ages in WINDOWS.items():
        count, total = repository.sum_scores(platform, *(now() - timedelta(days=age) for age in ages))
        accuracy = IssuedAccuracy(
            window=window,
            forecasts=count,
            days_scored=total.days_scored,
            wape_pct=100 * total.error_kwh / total.actual_kwh if total.actual_kwh else None,
            coverage_pct=100 * total.days_inside / total.days_scored if total.days_scored else None,
        )
        items.append(accuracy)
    return FleetAccuracy(items=items)


def set_gauges(platform: Platform) -> None:
    for item in get_accuracy(platform).items:
        DAYS.labels(item.window).set(item.days_scored)
        for gauge, percent in ((WAPE, item.wape_pct), (COVERAGE, item.coverage_pct)):
            gauge.labels(item.window).set(np.nan if percent is None else percent / 100)


def _window(subject: ForecastSubject, forecasts: Sequence[IssuedForecast]) -> ReadingWindow:
    """Cover the forecasts' days, and the weeks before them, which show what a late meter's gap is worth."""
    starts = [int(day[0]) for forecast in forecasts for day in forecast.days]
    frame = frame_of(min(starts) - subject.max_silent_s, max(starts) + 1, subject.place.timezone)
    return ReadingWindow(subject.consumption.supplies, frame)


def _score(forecast: IssuedForecast, subject: ForecastSubject, series: Sequence[LocalSeries]) -> Score:
    """Score a forecast on the supplies that it was made for. `series` has all the subject's, past and present."""
    start_s = to_seconds(forecast.start)
    included = [
        (supply, own)
        for supply, own in zip(subject.consumption.supplies, series, strict=True)
        if any(span.tenure.covers(to_seconds(forecast.issued_at)) for span in supply)
        and supply[0].first_s < start_s <= supply[-1].last_s + subject.max_silent_s
    ]
    frame = series[0].frame
    actual = sum_supplies(ReadingWindow([supply for supply, _ in included], frame), (own for _, own in included))
    days = np.array(forecast.days)
    rows = np.searchsorted(frame.edges["day"], days[:, 0], "right") - 1
    read_kwh = actual.series.days.read_kwh[rows].round(6)
    estimated_kwh = actual.series.days.estimated_kwh[rows]
    scorable = is_scorable(read_kwh, estimated_kwh)
    read_kwh = read_kwh[scorable]
    lower, point, upper = days[scorable, 1:].T - estimated_kwh[scorable]
    return Score(
        days_scored=len(read_kwh),
        days_inside=int(((lower <= read_kwh) & (read_kwh <= upper)).sum()),
        error_kwh=float(np.abs(point - read_kwh).sum()),
        actual_kwh=float(np.abs(read_kwh).sum()),
    )
