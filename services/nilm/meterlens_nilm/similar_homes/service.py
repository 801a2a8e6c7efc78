"""A home's month against those of similar homes."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np

from meterlens_nilm.bills.sentences import kwh_in_words
from meterlens_nilm.similar_homes import repository
from meterlens_nilm.similar_homes.groups import MIN_OTHER_HOMES, blurred_quartiles, group_of, pool_of
from meterlens_shared.clock import to_seconds
from meterlens_shared.consumption.periods import Period, subject_timezone
from meterlens_shared.consumption.repository import customer_subjects, read_supplies
from meterlens_shared.consumption.spans import Subject, Supply
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.nilm.bills import SimilarHomes, Standing
from meterlens_shared.series.arrays import DAY_S, Channel
from meterlens_shared.series.local_time import resample, step_edges
from meterlens_shared.series.stretches import DAILY_S

# In order of how much they say about a home's use. `exports` is from the readings, and the last four are attributes.
FEATURES = (
    "exports",
    "electric_heating",
    "ev",
    "air_conditioning",
    "dwelling",
    "occupants",
    "bedrooms",
    "floor_area_m2",
)
MIN_COVERAGE = 0.9
_PLACES: dict[Standing, str] = {
    "lowest_quarter": "among the quarter of them that used least",
    "below_median": "in the half that used less",
    "above_median": "in the half that used more",
    "highest_quarter": "among the quarter of them that used most",
}


def compare_with_similar(platform: Platform, customer_id: str, month: str | None) -> SimilarHomes:
    """Compare a whole local month, as YYYY-MM. By default it is the last that the customer's readings finish."""
    subject = repository.read_household(platform, customer_id)
    if not subject.spans:
        raise NotEnoughData("This customer has no readings. Import some (kind=readings).")
    timezone = subject_timezone(subject)
    period = _month(subject, month, timezone)
    start, end = (datetime.fromtimestamp(time_s, ZoneInfo(timezone)) for time_s in period)
    spans = sorted((span for span in subject.spans if span.first_s < period.end_s), key=lambda span: -span.last_s)
    site_id = next((span.meter.site_id for span in spans if span.meter.site_id), None)
    if spans and site_id is None:
        raise NotEnoughData("Similar homes are sought at the same site. Give the customer's meter a `site_id`.")
    if site_id is None or not _read_supplies_at(subject, site_id, period):
        raise NotEnoughData(
            f"This needs daily or finer readings for {MIN_COVERAGE:.0%} of {start:%B %Y}, on each meter."
        )

    subjects = customer_subjects(platform, pool_of(customer_id, repository.list_households(platform, site_id, period)))
    homes = {id_: found for id_, own in subjects.items() if (found := _read_supplies_at(own, site_id, period))}
    known = repository.read_features(platform, list(homes))
    features = {id_: {**own, "exports": _exports(homes[id_], period)} for id_, own in known.items()}
    if len(features) <= MIN_OTHER_HOMES or customer_id not in features:
        raise NotEnoughData(
            f"Fewer than {MIN_OTHER_HOMES} other homes at this site can be compared for {start:%B %Y}. Each needs"
            f" readings for {MIN_COVERAGE:.0%} of the month."
        )
    group, alike_in = group_of(customer_id, features, FEATURES)
    quartiles = platform.cache.get(
        ("similar-homes", site_id, period, [subjects[id_].version for id_ in group]),
        lambda: blurred_quartiles([sum(kwh) for kwh in _month_kwh(platform, homes, group, period)]),
    )
    read_kwh, estimated_kwh = next(_month_kwh(platform, homes, [customer_id], period))
    standing = get_args(Standing)[bisect_left(quartiles, read_kwh + estimated_kwh)]
    used = f"about {kwh_in_words(read_kwh + estimated_kwh)}" if estimated_kwh >= 1 else kwh_in_words(read_kwh)
    return SimilarHomes(
        start=start,
        end=end,
        import_kwh=round(read_kwh, 3),
        estimated_kwh=round(estimated_kwh, 3),
        min_homes=(len(group) - 1) // 10 * 10,
        alike_in=alike_in,
        lower_quartile_kwh=quartiles[0],
        median_kwh=quartiles[1],
        upper_quartile_kwh=quartiles[2],
        standing=standing,
        summary=f"In {start:%B %Y} you used {used}, and a typical {'similar ' * bool(alike_in)}home nearby used about"
        f" {kwh_in_words(quartiles[1])}. That puts you {_PLACES[standing]}.",
    )


def _month(subject: Subject, month: str | None, timezone: str) -> Period:
    if month:
        inside_s = to_seconds(datetime(int(month[:4]), int(month[5:]), 15, tzinfo=ZoneInfo(timezone)))
    else:
        latest_s = max(span.last_s for span in subject.spans)
        inside_s = int(step_edges(latest_s, latest_s + 1, "month", timezone)[0]) - 1
    return Period(*step_edges(inside_s, inside_s + 1, "month", timezone).tolist())


def _seconds_read(supply: Supply, channel: Channel, period: Period) -> int:
    stretches = (stretch for span in supply for stretch in span.between(*period).stretches(channel))
    return sum(stretch.end_s - stretch.start_s for stretch in stretches if stretch.max_step_s <= DAILY_S)


def _read_supplies_at(subject: Subject, site_id: str, period: Period) -> list[Supply]:
    """List a home's supplies at the site in a period, or none unless each was read for nearly all of it."""
    supplies = [
        supply
        for supply in subject.supplies
        if any(span.meter.site_id == site_id and span.stretches("import") for span in supply)
        and supply[0].first_s < period.end_s
        and supply[-1].last_s > period.start_s
    ]
    min_s = MIN_COVERAGE * (period.end_s - period.start_s)
    return supplies if all(_seconds_read(supply, "import", period) >= min_s for supply in supplies) else []


def _exports(supplies: Sequence[Supply], period: Period) -> bool:
    return any(_seconds_read(supply, "export", period) for supply in supplies)


def _month_kwh(
    platform: Platform, homes: Mapping[str, Sequence[Supply]], ids: Sequence[str], period: Period
) -> Iterator[tuple[float, float]]:
    """Yield what each home imported as read, and what its gaps held at the same rate."""
    supplies = [supply for id_ in ids for supply in homes[id_]]
    readings = read_supplies(platform, supplies, "import", period.start_s - 2 * DAY_S, period.end_s + 2 * DAY_S)
    for id_ in ids:
        totals = [resample(next(readings), np.array(period)) for _ in homes[id_]]
        read_kwh = float(np.nansum([total.kwh for total in totals]))
        yield read_kwh, float(np.nansum([total.kwh / total.coverage for total in totals])) - read_kwh
