"""Reads members' imported energy by the day, on one calendar for the whole campaign."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from typing import NamedTuple

import numpy as np

from meterlens_recommender.ml.experiments.baseline import HISTORY_DAYS, weather_adjusted_baseline
from meterlens_shared.consumption.frame import Frame, frame_of
from meterlens_shared.consumption.repository import SUPPLIES_PER_QUERY, read_supplies
from meterlens_shared.consumption.series import local_series
from meterlens_shared.consumption.spans import Subject, Supply
from meterlens_shared.consumption.weather import daily_temperature
from meterlens_shared.jobs.isolation import skip_failures
from meterlens_shared.platform import Platform
from meterlens_shared.pricing import Schedule, Slots, schedule_prices, slots_of
from meterlens_shared.series.arrays import DAY_S, Intervals
from meterlens_shared.store.database import batches
from meterlens_shared.store.records.tariffs import tariff_schedules
from meterlens_shared.store.series.extents import get_extents
from meterlens_shared.store.series.samples import read_observed_weather

RECENT_DAYS = 56


@dataclass(frozen=True)
class Calendar:
    """The local days from a year before a campaign's start until `until_s`."""

    timezone: str
    start_s: int
    until_s: int
    peak_hours: tuple[int, ...]

    @cached_property
    def frame(self) -> Frame:
        return frame_of(
            self.start_s - (HISTORY_DAYS + 1) * DAY_S, max(self.until_s, self.start_s) + DAY_S, self.timezone
        )

    @cached_property
    def slots(self) -> Slots:
        first_s, last_s = self.frame.edges["day"][[0, -1]].tolist()
        return slots_of(first_s, last_s, self.timezone)

    def first_whole_day(self, time_s: int) -> int:
        """Find the index of the first day that begins at or after this time."""
        return min(int(np.searchsorted(self.frame.edges["day"], time_s)), self.frame.days)


class DailyUse(NamedTuple):
    """Members × days, with NaN for a day that was mostly unread. Smaller gaps are estimated."""

    kwh: np.ndarray
    peak_kw: np.ndarray  # the mean over the peak hours
    cost: np.ndarray  # with the standing charge; NaN without a tariff
    baseline_kwh: np.ndarray  # from the days before the member's start


def commonest_timezone(subjects: Iterable[Subject]) -> str:
    zones = Counter(tenure.meter.timezone for subject in subjects for tenure in subject.tenures)
    return next((zone for zone, _ in zones.most_common() if zone), "UTC")


def read_schedules(platform: Platform, customer_ids: Sequence[str]) -> tuple[str | None, dict[str, Schedule]]:
    """Find the commonest currency, and the schedules of the customers whose tariffs are all in it."""
    with platform.records.read() as connection:
        schedules = tariff_schedules(connection, customer_ids)
    currencies = {id_: {tariff.currency for _, tariff in schedule} for id_, schedule in schedules.items()}
    counts = Counter(currency for own in currencies.values() for currency in sorted(own))
    currency = max(counts, key=counts.__getitem__, default=None)
    return currency, {id_: schedule for id_, schedule in schedules.items() if currencies[id_] == {currency}}


def recent_daily_kwh(platform: Platform, subjects: Mapping[str, Subject], before_s: int) -> dict[str, float]:
    """Find each customer's mean use over their last weeks of readings before a time. It is 0 without any."""

    def read(ids: list[str]) -> dict[str, float]:
        supplies = {id_: _last_weeks(subjects[id_], before_s) for id_ in ids}
        readings = read_supplies(platform, [supply for own in supplies.values() for supply in own])
        return {id_: sum(_mean_daily_kwh(next(readings)) for _ in own) for id_, own in supplies.items()}

    return dict.fromkeys(subjects, 0.0) | skip_failures(read, list(subjects))


def read_daily_use(
    platform: Platform,
    subjects: Mapping[str, Subject],
    calendar: Calendar,
    starts: Mapping[str, int],
    schedules: Mapping[str, Schedule],
    progress: Callable[[float], None] = lambda _: None,
) -> DailyUse:
    """Read a row for each subject, in order.

    Those in `starts`, which gives the indexes of days, also get a baseline, and those in `schedules` a cost.
    """
    site_ids = sorted({site_id for subject in subjects.values() if (site_id := _site_of(subject))})
    with platform.series.read() as connection:
        weather_versions = {id_: extent.version for id_, extent in get_extents(connection, "weather", site_ids).items()}
    temperature = cache(partial(_read_temperature, platform, calendar.frame))

    def compute(ids: list[str]) -> dict[str, np.ndarray]:
        supplies = [supply for id_ in ids for supply in subjects[id_].supplies]
        readings = read_supplies(platform, supplies, "import", int(calendar.frame.edges["day"][0]), calendar.until_s)
        found = {}
        for id_ in ids:
            own = [next(readings) for _ in subjects[id_].supplies]
            kwh, peak_kw = _add_supplies(subjects[id_].supplies, own, calendar)
            cost = _daily_cost(kwh, own, schedules.get(id_, []), calendar)
            temp_c = temperature(_site_of(subjects[id_]))
            baseline = weather_adjusted_baseline(calendar.frame.first_day, kwh, temp_c, starts.get(id_, 0))
            found[id_] = np.array([kwh, peak_kw, cost, baseline])
        return found

    def compute_batch(ids: Sequence[str]) -> np.ndarray:
        found = skip_failures(compute, ids)
        return np.array([found.get(id_, unread) for id_ in ids], np.float32)

    unread = np.full((len(DailyUse._fields), calendar.frame.days), np.nan)
    rows = np.empty((len(subjects), *unread.shape), np.float32)
    period = calendar.timezone, calendar.start_s, calendar.until_s, calendar.peak_hours
    for number, ids in enumerate(batches(list(subjects), SUPPLIES_PER_QUERY)):
        first = number * SUPPLIES_PER_QUERY
        progress(first / len(subjects))
        key = (
            "daily use",
            period,
            weather_versions,
            [(subjects[id_].version, starts.get(id_), schedules.get(id_)) for id_ in ids],
        )
        rows[first : first + len(ids)] = platform.cache.get(key, partial(compute_batch, ids))
    return DailyUse(*rows.swapaxes(0, 1))


def _last_weeks(subject: Subject, before_s: int) -> list[Supply]:
    until_s = min(before_s, max((span.last_s for span in subject.spans), default=0))
    since_s = until_s - RECENT_DAYS * DAY_S
    return [tuple(span.between(since_s, until_s) for span in supply) for supply in subject.supplies]


def _mean_daily_kwh(readings: Intervals) -> float:
    return float(readings.kwh.sum() * DAY_S / max((readings.end - readings.start).sum(), 1))


def _site_of(subject: Subject) -> str | None:
    sited = (span for span in subject.spans if span.meter.site_id)
    latest = max(sited, key=lambda span: span.last_s, default=None)
    return latest.meter.site_id if latest else None


def _read_temperature(platform: Platform, frame: Frame, site_id: str | None) -> np.ndarray:
    if site_id is None:
        return np.full(frame.days, np.nan)
    since_s, until_s = frame.edges["day"][[0, -1]].tolist()
    with platform.series.read() as connection:
        return daily_temperature(read_observed_weather(connection, site_id, since_s, until_s), frame)


def _add_supplies(supplies: Sequence[Supply], own_readings: Sequence[Intervals], calendar: Calendar) -> np.ndarray:
    """Add up each day's kWh and peak kW. A gap in one supply is a gap in the sum, but only while it was in service."""
    frame = calendar.frame
    edges = frame.edges["day"]
    totals = np.zeros((2, frame.days))
    is_metered = np.zeros(frame.days, bool)
    for supply, readings in zip(supplies, own_readings, strict=True):
        if not len(readings):
            continue
        series = local_series(readings, frame)
        peak_kw = frame.on_clock(series.hours.kw)[:, list(calendar.peak_hours)].mean(axis=1)
        in_service = (edges[1:] > supply[0].first_s) & (edges[:-1] < supply[-1].last_s)
        totals += np.where(in_service, [series.days.kw * series.days.hours, peak_kw], 0)
        is_metered |= in_service
    return np.where(is_metered & (edges[1:] <= calendar.until_s), totals, np.nan)


def _daily_cost(kwh: np.ndarray, readings: Sequence[Intervals], schedule: Schedule, calendar: Calendar) -> np.ndarray:
    """Price each day's kWh at the mean price of what was read that day, so that a shift to cheaper hours shows."""
    if not schedule:
        return np.full(len(kwh), np.nan)
    slots = calendar.slots
    slot_kwh = slots.kwh(readings)
    # The days before the campaign only describe the member, so they may borrow the first tariff on record.
    is_earlier = slots.edges[:-1] < calendar.start_s
    dates = np.where(is_earlier, np.maximum(slots.dates, np.datetime64(schedule[0][0])), slots.dates)
    prices = schedule_prices(schedule, slots, slot_kwh, readings, dates)
    firsts = np.searchsorted(slots.edges, calendar.frame.edges["day"][:-1])
    read_kwh, read_cost, standing = np.add.reduceat(
        [slot_kwh, slot_kwh * prices.import_per_kwh, prices.standing], firsts, axis=1
    )
    return standing + kwh * read_cost / np.where(read_kwh != 0, read_kwh, 1)
