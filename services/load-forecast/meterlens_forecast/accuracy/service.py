"""Keeps the forecasts that fleet runs issue, scores them on later readings, and sums the scores up."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Literal

import numpy as np
from prometheus_client import Gauge

from meterlens_forecast.accuracy import repository
from meterlens_forecast.accuracy.repository import SCORED_DAYS, IssuedForecast, Score
from meterlens_forecast.ml.energy import EnergyRows
from meterlens_forecast.ml.measures import is_scorable
from meterlens_forecast.service.readings import ReadingWindow, read_windows, sum_supplies
from meterlens_forecast.service.replies import ActualSteps
from meterlens_forecast.service.subjects import ForecastSubject, find_customers
from meterlens_shared.clock import now, to_seconds, to_time
from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import LocalSeries
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.models import ModelVersion
from meterlens_shared.schemas.forecast.forecasts import FleetAccuracy, IssuedAccuracy

CUSTOMERS_PER_CHECK = 200
# The oldest and the newest age, in days, of the forecasts in each window.
WINDOWS: dict[Literal["recent", "baseline"], tuple[int, int]] = {"recent": (14, 0), "baseline": (70, 14)}

_ABOUT = "of fleet runs' forecasts over their first 14 days, by when they were issued"
WAPE = Gauge("meterlens_forecast_wape", f"Absolute error over actual energy, {_ABOUT}.", ["window"])
COVERAGE = Gauge(
    "meterlens_forecast_interval_coverage", f"Share of days inside the 80% interval, {_ABOUT}.", ["window"]
)
DAYS = Gauge("meterlens_forecast_scored_days", f"Days with readings, {_ABOUT}.", ["window"])


def record_forecasts(platform: Platform, forecasts: Mapping[str, EnergyRows], model: ModelVersion) -> None:
    """Keep the first days of each customer's forecast, to be scored."""
    issued = []
    for customer_id, rows in forecasts.items():
        starts_s = rows.start_s[:SCORED_DAYS].tolist()
        bounds_kwh = rows.kwh[:SCORED_DAYS].round(6).tolist()
        days = [[start_s, *kwh] for start_s, kwh in zip(starts_s, bounds_kwh, strict=True)]
        issued.append(IssuedForecast(customer_id, to_time(starts_s[0]), now(), days))
    repository.add_forecasts(platform, issued, model)


def score_due(platform: Platform) -> None:
    """Score the forecasts that have waited longest. A large fleet does not depend on it: each run scores its own."""
    if customer_ids := repository.read_due_customers(platform, CUSTOMERS_PER_CHECK):
        score_customers(platform, find_customers(platform, customer_ids), {})
        repository.postpone_checks(platform, customer_ids)


def score_customers(
    platform: Platform, subjects: Mapping[str, ForecastSubject | Exception], read: Mapping[str, ActualSteps]
) -> None:
    """Score those of these customers' open forecasts whose readings have changed.

    `read` has the days of customers whose only supply the caller has just read, so that it is not read again.
    """
    open_forecasts = repository.read_open_forecasts(platform, list(subjects))
    if not open_forecasts:
        return
    scores: list[tuple[IssuedForecast, Score]] = []
    unread = []
    for customer_id, forecasts in open_forecasts.items():
        subject = subjects[customer_id]
        if isinstance(subject, Exception):  # their meters may have gone since
            continue
        version = subject.consumption.version
        due = [one._replace(readings_version=version) for one in forecasts if one.readings_version != version]
        if due and customer_id in read and all(_is_read_for(one, subject, read[customer_id]) for one in due):
            scores += _scores_against(read[customer_id], due)
        elif due:
            unread.append((subject, due))

    windows = [_window(subject, forecasts) for subject, forecasts in unread]
    for (subject, forecasts), series in zip(unread, map(list, read_windows(platform, windows)), strict=True):
        scores += _score(forecasts, subject, series)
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
    starts = [int(forecast.days[end][0]) for forecast in forecasts for end in (0, -1)]
    frame = frame_of(min(starts) - subject.max_silent_s, max(starts) + 1, subject.place.timezone)
    return ReadingWindow(subject.consumption.supplies, frame)


def _score(
    forecasts: Sequence[IssuedForecast], subject: ForecastSubject, series: Sequence[LocalSeries]
) -> Iterator[tuple[IssuedForecast, Score]]:
    """Score each forecast on the supplies that it was made for. `series` has all the subject's, past and present."""
    by_supplies = defaultdict(list)
    for forecast in forecasts:
        by_supplies[_supplies_of(forecast, subject)].append(forecast)
    for numbers, alike in by_supplies.items():
        window = ReadingWindow([subject.consumption.supplies[number] for number in numbers], series[0].frame)
        actual = sum_supplies(window, (series[number] for number in numbers)).series
        yield from _scores_against(ActualSteps(actual.frame.edges["day"], actual.days), alike)


def _is_read_for(forecast: IssuedForecast, subject: ForecastSubject, actual: ActualSteps) -> bool:
    is_inside = actual.edges[0] <= forecast.days[0][0] and forecast.days[-1][0] < actual.edges[-1]
    return is_inside and bool(_supplies_of(forecast, subject))


def _supplies_of(forecast: IssuedForecast, subject: ForecastSubject) -> tuple[int, ...]:
    """Give the indexes of the supplies that a forecast was made for."""
    issued_s = to_seconds(forecast.issued_at)
    return tuple(
        number
        for number, supply in enumerate(subject.consumption.supplies)
        if supply[0].first_s < forecast.days[0][0] <= supply[-1].last_s + subject.max_silent_s
        and any(span.tenure.covers(issued_s) for span in supply)
    )


def _scores_against(actual: ActualSteps, forecasts: Sequence[IssuedForecast]) -> Iterator[tuple[IssuedForecast, Score]]:
    start_s, *bounds_kwh = np.array([forecast.days for forecast in forecasts]).transpose(2, 0, 1)
    days = actual.edges.searchsorted(start_s, "right") - 1
    read_kwh = actual.steps.read_kwh[days].round(6)
    estimated_kwh = actual.steps.estimated_kwh[days]
    scorable = is_scorable(read_kwh, estimated_kwh)
    lower, point, upper = bounds_kwh - estimated_kwh
    by_day = scorable, (lower <= read_kwh) & (read_kwh <= upper), np.abs(point - read_kwh), np.abs(read_kwh)
    scores = map(Score, *(values.sum(axis=1, where=scorable).tolist() for values in by_day))
    return zip(forecasts, scores, strict=True)
