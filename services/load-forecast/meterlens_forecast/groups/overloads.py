"""Ranks rated groups by their chance of overload. Each group's assessment is kept until its data changes."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

import numpy as np
from sqlalchemy import Row

from meterlens_forecast.groups import repository
from meterlens_forecast.groups.repository import GroupId
from meterlens_forecast.groups.service import compare_with_own_meter
from meterlens_forecast.groups.sums import StillSumming
from meterlens_forecast.ml.default.pooled import PooledModel
from meterlens_forecast.ml.peaks import any_day_probability, exceed_probability
from meterlens_forecast.ml.quantiles import MEDIAN
from meterlens_forecast.models import MODELS
from meterlens_forecast.service.peaks import peak_times, predict_peaks
from meterlens_forecast.service.subjects import ForecastSubject, find_group, find_meter
from meterlens_shared.clock import now, to_seconds, to_time
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.fingerprints import fingerprint
from meterlens_shared.jobs.fleet import RELEASE, SAVE_EVERY_S
from meterlens_shared.platform import Platform
from meterlens_shared.registry.live import Live
from meterlens_shared.schemas.common import is_stale
from meterlens_shared.schemas.forecast.forecasts import PeakQuery
from meterlens_shared.schemas.forecast.groups import Overload, OverloadRanking
from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import QUARTER_HOUR_S, step_edges

Order = Literal["probability", "hours"]
# As stored: `detail` alone, or `basis`, `data_until`, `hours_above_rating`, `unaccounted_pct` and `days`, each of
# which has `start`, `end`, `probability`, `peak_kw` and `peak_time`.
Assessment = dict[str, Any]

REQUEST_BUDGET_S = 15
MAX_LAG_S = 30 * DAY_S  # from older readings, the days after them are assessed, and not those from today
MAX_OWN_METER_LAG_S = 2 * DAY_S  # behind its customers' readings
YEAR_QUARTERS = 365 * DAY_S // QUARTER_HOUR_S


def rank_groups(platform: Platform, attribute: str, days: int, order: Order, limit: int) -> OverloadRanking:
    """Rank the rated groups, having first brought up to date as many as there is time for."""
    members = repository.read_groups(platform, attribute)
    deadline = time.monotonic() + REQUEST_BUDGET_S
    checked = assess_groups(platform, attribute, members, lambda _: time.monotonic() < deadline)
    ratings = repository.read_ratings(platform, attribute)

    def rank(row: Overload) -> tuple[float, ...]:
        if row.overload_probability is None or row.hours_above_rating is None or row.peak_kw is None:
            return (-math.inf,)
        figures = (row.overload_probability, row.hours_above_rating)
        return *(figures if order == "probability" else figures[::-1]), abs(row.peak_kw) / row.rating_kw

    return OverloadRanking(
        items=sorted((_overload(rating, days) for rating in ratings), key=rank, reverse=True)[:limit],
        unchecked=max(len(ratings) - checked, 0),
        unrated=len(members.keys() - {rating.value for rating in ratings}),
    )


def assess_groups(
    platform: Platform, attribute: str, members: Mapping[str, list[str]], may_go_on: Callable[[float], bool]
) -> int:
    """Bring assessments up to date, the longest unchecked first, and count them.

    `may_go_on` is asked between groups, with the share that is done.
    """
    live = MODELS.live(platform)
    ratings = repository.read_ratings(platform, attribute)
    ratings.sort(key=lambda rating: to_seconds(rating.checked_at) if rating.checked_at else 0)

    def assessed() -> Iterator[tuple[Row, str | None, Assessment]]:
        for number, rating in enumerate(ratings):
            if not may_go_on(number / len(ratings)):
                return
            with contextlib.suppress(StillSumming):
                yield rating, *_check(platform, rating, members.get(rating.value, []), live)

    checked = 0
    unsaved = []
    save_at = time.monotonic() + SAVE_EVERY_S
    for outcome in assessed():
        checked += 1
        unsaved.append(outcome)
        if time.monotonic() > save_at:
            repository.save_assessments(platform, unsaved)
            unsaved = []
            save_at = time.monotonic() + SAVE_EVERY_S
    if unsaved:
        repository.save_assessments(platform, unsaved)
    return checked


def _check(
    platform: Platform, rating: Row, meter_ids: list[str], live: Live[PooledModel]
) -> tuple[str | None, Assessment]:
    """Return a group's fingerprint and assessment, which is the stored one if nothing has changed."""
    subjects = {}
    detail = ""
    finders = {"customers": lambda: find_group(platform, GroupId(rating.attribute, rating.value), meter_ids)}
    if rating.own_meter_id:
        finders["own_meter"] = lambda: find_meter(platform, rating.own_meter_id)
    for basis, find in finders.items():
        try:
            subjects[basis] = find()
        except (NotEnoughData, NotFound) as error:
            detail = str(error)

    today = [_first_day_s(subject) for subject in subjects.values()]
    digest = fingerprint(RELEASE, live.identity, [subject.version for subject in subjects.values()], today, detail)
    if digest == rating.fingerprint:
        return digest, rating.assessment
    # The own meter has the losses and the unmetered load, so it is the better guide unless it has fallen behind.
    lead_s = {"own_meter": MAX_OWN_METER_LAG_S, "customers": 0}
    for basis in sorted(subjects, key=lambda basis: -subjects[basis].last_s - lead_s[basis]):
        try:
            assessment = _assess(platform, subjects[basis], rating.rating_kw, live.model)
        except NotEnoughData as error:
            detail = str(error)
        else:
            return digest, assessment | {"basis": basis, "unaccounted_pct": _unaccounted_pct(platform, subjects)}
    return digest, {"detail": detail}


def _first_day_s(subject: ForecastSubject) -> int:
    now_s = to_seconds(now())
    time_s = now_s if now_s - subject.last_s < MAX_LAG_S else subject.last_s
    return int(step_edges(time_s, time_s + 1, "day", subject.place.timezone)[0])


def _assess(platform: Platform, subject: ForecastSubject, rating_kw: float, model: PooledModel) -> Assessment:
    query = PeakQuery(start=to_time(max(_first_day_s(subject), subject.last_s)))
    inputs, quarters, days, forecast = predict_peaks(platform, subject, query, model)
    frame = inputs.frame
    directions = [(1, forecast.demand), *([(-1, forecast.export)] if forecast.export else [])]
    chances = np.array([exceed_probability(peaks.kw, rating_kw) for _, peaks in directions])
    peak_kw = np.array([sign * peaks.kw[:, MEDIAN] for sign, peaks in directions])
    peak_s = np.array([peak_times(frame, days, peaks.quarter, quarters.step_s) for _, peaks in directions])
    higher = np.abs(peak_kw).argmax(axis=0)
    past_kw = quarters.kw[: (inputs.end_s - frame.edges["day"][0]) // QUARTER_HOUR_S][-YEAR_QUARTERS:]
    return {
        "data_until": frame.local_time(inputs.end_s).isoformat(),
        "hours_above_rating": int((np.abs(past_kw) > rating_kw).sum()) * QUARTER_HOUR_S / HOUR_S,
        "days": [
            {
                "start": frame.local_time(frame.edges["day"][day]).isoformat(),
                "end": frame.local_time(frame.edges["day"][day + 1]).isoformat(),
                "probability": float(1 - np.prod(1 - chances[:, number])),
                "peak_kw": round(float(peak_kw[higher[number], number]), 3),
                "peak_time": frame.local_time(peak_s[higher[number], number]).isoformat(),
            }
            for number, day in enumerate(days)
        ],
    }


def _unaccounted_pct(platform: Platform, subjects: Mapping[str, ForecastSubject]) -> float | None:
    if len(subjects) > 1:
        with contextlib.suppress(NotEnoughData):
            return compare_with_own_meter(platform, subjects["customers"], subjects["own_meter"]).unaccounted_pct
    return None


def _overload(rating: Row, day_count: int) -> Overload:
    known = {"value": rating.value, "rating_kw": rating.rating_kw, "checked_at": rating.checked_at}
    assessment = rating.assessment
    if assessment is None:
        return Overload(**known, status="pending", detail="It has not been assessed yet. Ask again, or start a run.")
    if "detail" in assessment:
        return Overload(**known, status="not_enough_data", detail=assessment["detail"])
    days = assessment["days"][:day_count]
    riskiest = max(days, key=lambda day: (round(day["probability"], 4), abs(day["peak_kw"])))
    return Overload(
        **known,
        **{name: assessment[name] for name in ("basis", "data_until", "hours_above_rating", "unaccounted_pct")},
        status="ok",
        overload_probability=round(any_day_probability(np.array([day["probability"] for day in days])), 4),
        start=days[0]["start"],
        end=days[-1]["end"],
        peak_kw=riskiest["peak_kw"],
        peak_time=riskiest["peak_time"],
        stale=is_stale(datetime.fromisoformat(assessment["data_until"])),
    )
