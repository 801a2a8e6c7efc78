"""Lists and rates groups, and holds a group's own meter against the sum of its customers."""

import numpy as np

from meterlens_forecast.groups import repository
from meterlens_forecast.groups.repository import GroupId
from meterlens_forecast.ml.measures import is_scorable
from meterlens_forecast.service.access import may_see_readings, refusal
from meterlens_forecast.service.inputs import read_total
from meterlens_forecast.service.plans import plan_inputs
from meterlens_forecast.service.readings import ReadingWindow, read_window
from meterlens_forecast.service.subjects import ForecastSubject, find_group, find_meter
from meterlens_shared.errors import NotEnoughData, NotFound
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery
from meterlens_shared.schemas.forecast.groups import GroupBalance, GroupRating, MeterGroup, PowerRating, PowerRatings
from meterlens_shared.store.records.meters import meter_from_row

BALANCE_DAYS = 30
MAX_GAP_SHARE = 0.005  # of a day's energy: losses are only a few percent of it


def list_groups(platform: Platform, attribute: str, after: str, limit: int) -> list[MeterGroup]:
    """List, in order of value, the groups that have a meter or a rating."""
    members = repository.read_groups(platform, attribute)
    ratings = {row.value: row for row in repository.read_ratings(platform, attribute)}
    return [
        MeterGroup(
            value=value,
            meters=len(members.get(value, ())),
            rating_kw=ratings[value].rating_kw if value in ratings else None,
            own_meter_id=ratings[value].own_meter_id if value in ratings else None,
        )
        for value in sorted(value for value in members.keys() | ratings.keys() if value > after)[:limit]
    ]


def list_meters(platform: Platform, group: GroupId, after: str, limit: int) -> list[Meter]:
    rows = sorted((row for row in repository.read_group(platform, group) if row.id > after), key=lambda row: row.id)
    return [meter_from_row(row._mapping) for row in rows[:limit]]


def set_ratings(platform: Platform, attribute: str, ratings: PowerRatings) -> PowerRatings:
    """Rate groups, all or none. A value that no meter has is taken for a mistake, unless it gets a meter of its own."""
    known = repository.read_groups(platform, attribute)
    for rating in ratings.items:
        if rating.value not in known and not rating.own_meter_id:
            raise NotFound(f"No meter has {attribute} {rating.value!r}. Set the attribute with a `meters` import.")
    repository.save_ratings(platform, attribute, ratings.items)
    return ratings


def set_rating(platform: Platform, group: GroupId, rating: PowerRating) -> PowerRating:
    set_ratings(platform, group.attribute, PowerRatings(items=[GroupRating(value=group.value, **dict(rating))]))
    return rating


def delete_rating(platform: Platform, group: GroupId) -> None:
    if not repository.delete_rating(platform, group):
        raise NotFound(f"{group.name} has no rating.")


def get_balance(platform: Platform, caller: Caller, group: GroupId) -> GroupBalance:
    ratings = repository.read_ratings(platform, *group)
    if not ratings or not ratings[0].own_meter_id:
        raise NotEnoughData(f"{group.name} has no meter of its own. Give `own_meter_id` with its rating.")
    customers = find_group(platform, group)
    if not may_see_readings(platform, caller, customers, ForecastQuery()):
        raise refusal("A balance")
    return compare_with_own_meter(platform, customers, find_meter(platform, ratings[0].own_meter_id))


def compare_with_own_meter(platform: Platform, customers: ForecastSubject, own: ForecastSubject) -> GroupBalance:
    """Compare the readings on those of the last 30 days that both have next to no gaps on."""
    plan = plan_inputs(customers)
    frame = plan.window.frame
    summed = read_total(platform, plan).series.days
    metered = next(read_window(platform, ReadingWindow(own.supplies, frame))).days
    end = max(frame.index("day", min(customers.last_s, own.last_s)), 0)
    is_read = [is_scorable(steps.read_kwh, steps.estimated_kwh, MAX_GAP_SHARE) for steps in (summed, metered)]
    days = np.arange(end)[-BALANCE_DAYS:]
    days = days[np.all(is_read, axis=0)[days]]
    if not len(days):
        raise NotEnoughData(
            "The group's own meter and all its customers' were not read on any same day of the last 30."
        )
    own_kwh = float(metered.read_kwh[days].sum())
    customers_kwh = float(summed.read_kwh[days].sum())
    return GroupBalance(
        start=frame.local_time(frame.edges["day"][days[0]]),
        end=frame.local_time(frame.edges["day"][days[-1] + 1]),
        days=len(days),
        own_meter_kwh=round(own_kwh, 3),
        customers_kwh=round(customers_kwh, 3),
        unaccounted_kwh=round(own_kwh - customers_kwh, 3),
        unaccounted_pct=round(100 * (own_kwh - customers_kwh) / abs(own_kwh), 2) if own_kwh else None,
    )
