"""What a meter does again each year beyond what temperature explains: its seasons, year end and long holidays.

The pooled network learns from a year or less of each meter, so these are taken out before it and put back after.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from meterlens_forecast.ml.default.cohorts import by_cohort
from meterlens_forecast.ml.default.regression import daily_terms, decay_weights, robust_ridge
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.workdays import NO_FESTIVAL, SATURDAY, Calendar, DayKind

YEAR_DAYS = 364  # whole weeks, so that a day meets its own weekday
HALF_LIFE_YEARS = 2
FIT_HALF_LIFE_DAYS = 730
MIN_YEARS_FOR_TREND = 1.2  # within one year, a trend cannot be told from a season
TREND_PENALTY = 1.0
MIN_GROWTH_DAYS = 14  # that were also read a year before
GROWTH_LIMITS = (0.7, 1.4)

FESTIVAL_PENALTY = 0.1
FESTIVAL_KNOTS = np.array([-22, -15, -10, -6, -3, 0, 3, 6, 9, 13, 17, 23, 30])  # days from the lunar new year
FESTIVAL_CORE_DAYS = (-1, 6)  # when all is shut, whatever the weekday
MIN_LONG_HOLIDAY_DAYS = 5  # of days off in a row, such as those from China's National Day
SUNDAY = 6
# The year end gets terms of its own once this many of its days were seen, this long ago.
MIN_YEAR_END_DAYS = 7
MIN_YEAR_END_AGE_DAYS = 180
YEAR_END_STAGES = ([24], [27, 28, 29, 30, 31], [1, 2])  # days of the month that behave alike when they are worked

SMOOTHING_HALF_WIDTH_DAYS = 9
SMOOTHING_KERNEL = np.bartlett(2 * SMOOTHING_HALF_WIDTH_DAYS + 3)[1:-1]
MIN_SMOOTHING_WEIGHT = 0.2  # of the window's
# How much of a year's pattern comes back, until the meter's own years show it; and the days that this guess is worth.
PRIOR_RECURRENCE = 0.5
PRIOR_RECURRENCE_WITHOUT_WEATHER = 0.8
PRIOR_DAYS = 120


@dataclass(frozen=True)
class YearlyEffects:
    kw: np.ndarray  # for every day of the calendar
    hourly_kw: np.ndarray  # likewise, by clock hour
    remainder: LoadHistory  # with the effects taken out


def estimate_yearly_effects(histories: Sequence[LoadHistory], last_days: Sequence[int]) -> list[YearlyEffects]:
    """Estimate each history's yearly seasonal effects, in kW, up to the day with its index in `last_days`."""

    def key(meter: int) -> Hashable:
        own = histories[meter]
        return own.calendar, own.weather, own.load.known_days.tobytes(), last_days[meter]

    def of_cohort(meters: list[int]) -> list[YearlyEffects]:
        return _estimate_alike([histories[meter] for meter in meters], last_days[meters[0]])

    return by_cohort(range(len(histories)), key, of_cohort)


def _estimate_alike(histories: list[LoadHistory], last_day: int) -> list[YearlyEffects]:
    """Estimate the effects of meters that have the same calendar, weather and known days."""
    history = histories[0]
    known = history.load.known_days
    days = len(history.calendar.day)
    long_ago = known[known < known[-1] - MIN_YEAR_END_AGE_DAYS]
    knows_year_end = history.calendar.year_end[long_ago].sum() >= MIN_YEAR_END_DAYS
    long_holidays = _seen_on(long_ago, _long_holiday_terms(history.calendar))
    festivals = np.hstack([long_holidays, _seen_on(known, _festival_terms(history.calendar, bool(knows_year_end)))])
    reaches_second_year = max(last_day, known[-1]) >= known[0] + YEAR_DAYS - SMOOTHING_HALF_WIDTH_DAYS
    if not festivals.size and not reaches_second_year:
        return [YearlyEffects(np.zeros(days), np.broadcast_to(0.0, (days, 24)), own) for own in histories]

    first, last = FESTIVAL_CORE_DAYS
    is_core = (history.calendar.festival_day >= first) & (history.calendar.festival_day <= last)
    shut_days = tuple((long_holidays.any(axis=1) | (is_core & is_core[known].any())).nonzero()[0].tolist())
    if knows_year_end or shut_days:
        calendar = _plain_calendar(history.calendar, bool(knows_year_end), shut_days)
        histories = [replace(own, calendar=calendar) for own in histories]
    if shut_days:
        festivals = festivals * np.array([_growth(own) for own in histories])[..., None]
    kw, residual = _fit_festivals(histories, festivals)
    shapes_kw = [
        own_kw[:, None] * _hourly_shape(own, own_kw) if shut_days else 0
        for own, own_kw in zip(histories, kw, strict=True)
    ]
    if reaches_second_year and days > YEAR_DAYS:
        prior = PRIOR_RECURRENCE if history.uses_temperature else PRIOR_RECURRENCE_WITHOUT_WEATHER
        kw += _recurring_residual(residual, known, prior)
    effects = []
    for own, own_kw, shape_kw in zip(histories, kw, shapes_kw, strict=True):
        hourly_kw = own_kw[:, None] + shape_kw
        remainder = replace(own, load=own.load.minus(hourly_kw))
        effects.append(YearlyEffects(own_kw, np.broadcast_to(hourly_kw, (days, 24)), remainder))
    return effects


def _fit_festivals(histories: list[LoadHistory], festivals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit days × terms, or each meter's own, beside a trend and the usual terms.

    It returns meters × days of the festivals' effect, and of the residual, which is 0 on a day that is not known.
    """
    known = histories[0].load.known_days
    count = festivals.shape[-1]
    usual = daily_terms(histories[0])
    years = (known - known[-1]) / YEAR_DAYS
    terms = np.empty((*festivals.shape[:-2], len(known), count + 1 + len(usual.penalty)))
    terms[..., :count] = festivals[..., known, :]
    terms[..., count] = years * (years[0] < -MIN_YEARS_FOR_TREND)
    terms[..., count + 1 :] = usual.values[known]
    penalty = np.concatenate([np.full(count, FESTIVAL_PENALTY), [TREND_PENALTY], usual.penalty])
    y = np.array([own.load.kw[known] - own.load.kw[known[-1]] for own in histories])
    weight = np.broadcast_to(decay_weights(known[-1] - known, FIT_HALF_LIFE_DAYS), y.shape)
    fitted = robust_ridge(terms, y, weight, penalty)
    residual = np.zeros((len(histories), festivals.shape[-2]))
    residual[:, known] = y - np.matvec(terms, fitted)
    return np.matvec(festivals, fitted[:, :count]), residual


def _seen_on(days: np.ndarray, terms: np.ndarray) -> np.ndarray:
    """Keep the columns of days × terms that are other than zero on any of these days."""
    return terms[:, terms[days].any(axis=0)] if terms.size else terms


@lru_cache(maxsize=64)
def _long_holiday_terms(calendar: Calendar) -> np.ndarray:
    """Make days × terms: one for each date of the year that ever lies in a long holiday."""
    is_free = (calendar.kind == DayKind.HOLIDAY) | (calendar.kind == DayKind.WEEKEND)
    run = np.cumsum(~is_free)
    is_long = is_free & (np.bincount(run, is_free)[run] >= MIN_LONG_HOLIDAY_DAYS)
    is_long &= (calendar.festival_day == NO_FESTIVAL) & ~np.isin(run, run[calendar.year_end])
    date = calendar.day.astype("datetime64[D]")
    date_of_year = calendar.month % 12 * 31 + (date - date.astype("datetime64[M]")).astype(int)
    return is_long[:, None] & (date_of_year[:, None] == np.unique(date_of_year[is_long]))


@lru_cache(maxsize=64)
def _plain_calendar(calendar: Calendar, knows_year_end: bool, shut_days: tuple[int, ...]) -> Calendar:
    """Make the shut days plain days off, and a known year end plain, so that their own terms say how they differ."""
    is_shut = np.isin(np.arange(len(calendar.day)), shut_days)
    return replace(
        calendar,
        kind=np.where(is_shut, DayKind.WEEKEND, calendar.kind),
        effective_weekday=np.where(is_shut, SUNDAY, calendar.effective_weekday),
        off=calendar.off | is_shut,
        year_end=calendar.year_end & (not knows_year_end),
    )


def _hourly_shape(history: LoadHistory, holiday_kw: np.ndarray) -> np.ndarray:
    """Find how much more of the holidays' effect each clock hour takes than the day's mean, as a share of it."""
    load = history.load
    days = load.days_with_all_hours
    terms = np.column_stack([holiday_kw[days], history.calendar.off[days], np.ones(len(days))])
    deviations = load.hourly_kw[days] - load.hourly_kw[days].mean(axis=1, keepdims=True)
    return np.clip(np.linalg.lstsq(terms, deviations)[0][0], -1, 1)


def _growth(history: LoadHistory) -> np.ndarray:
    """Give each day's size against the latest, by the trend of whole years: a holiday takes a share of the load."""
    known = history.load.known_days
    kw = history.load.kw
    changes = np.stack([kw[YEAR_DAYS:], kw[: max(len(kw) - YEAR_DAYS, 0)]])
    changes = changes[:, (changes > 0).all(axis=0)]
    if changes.shape[1] < MIN_GROWTH_DAYS:
        return np.ones(len(history.calendar.day))
    yearly = np.clip(np.median(changes[0] / changes[1]), *GROWTH_LIMITS)
    return yearly ** (np.minimum(np.arange(len(history.calendar.day)) - known[-1], 0) / YEAR_DAYS)


@lru_cache(maxsize=64)
def _festival_terms(calendar: Calendar, knows_year_end: bool) -> np.ndarray:
    """Make days × terms for the parts of Spring Festival, where it is kept, and of the year end."""
    terms = [np.empty((len(calendar.day), 0))]
    if (calendar.festival_day != NO_FESTIVAL).any():
        terms += [np.interp(calendar.festival_day, FESTIVAL_KNOTS, knot) for knot in np.eye(len(FESTIVAL_KNOTS))[1:-1]]
    if knows_year_end:
        date = calendar.day.astype("datetime64[D]")
        day_of_month = (date - date.astype("datetime64[M]")).astype(int) + 1
        is_weekend = calendar.weekday >= SATURDAY
        terms += [calendar.year_end & np.isin(day_of_month, stage) & ~calendar.off for stage in YEAR_END_STAGES]
        terms += [calendar.year_end & calendar.off & ~is_weekend, calendar.year_end & is_weekend]
    return np.column_stack(terms)


def _recurring_residual(residual: np.ndarray, known: np.ndarray, prior: float) -> np.ndarray:
    """Give meters × days a share of what the same fortnight was in the years before, the latest counting most."""
    days = residual.shape[1]
    nearby = np.convolve(np.bincount(known, minlength=days), SMOOTHING_KERNEL, "same")
    is_seen = nearby > MIN_SMOOTHING_WEIGHT * SMOOTHING_KERNEL.sum()
    pattern = np.array([np.convolve(own, SMOOTHING_KERNEL, "same") for own in residual])
    pattern /= np.where(is_seen, nearby, np.inf)
    total = np.zeros_like(pattern)
    weight = np.zeros(days)
    for lag in range(YEAR_DAYS, days, YEAR_DAYS):
        share = 0.5 ** (lag / YEAR_DAYS / HALF_LIFE_YEARS)
        total[:, lag:] += share * pattern[:, :-lag]
        weight[lag:] += share * is_seen[:-lag]
    usual = total / (weight + 1e-12)
    both = is_seen & (weight > 0)
    recurrence = ((usual * pattern) @ both / (usual**2 @ both + 1e-300)).clip(0, 1)[:, None]
    repeated = np.count_nonzero(both)
    return usual * ((repeated * recurrence + PRIOR_DAYS * prior) / (repeated + PRIOR_DAYS))
