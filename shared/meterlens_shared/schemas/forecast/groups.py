"""Groups of meters: their ratings, their risk of overload, and their balance against a meter of their own."""

from datetime import datetime
from typing import Annotated, Literal

from pydantic import Field, StringConstraints

from meterlens_shared.schemas.common import Id, Page, Schema, example

ATTRIBUTE_PATTERN = r'^[^"\\/\x00-\x1f]+$'
MAX_RANKED_DAYS = 14

AttributeName = Annotated[str, StringConstraints(pattern=ATTRIBUTE_PATTERN, max_length=200)]

_START = "2026-01-15T00:00:00+01:00"
_END = "2026-01-22T00:00:00+01:00"


class PowerRating(Schema):
    model_config = example(rating_kw=400, own_meter_id="tx-0417")

    rating_kw: float = Field(gt=0, le=1e9)
    """The power that it may carry in either direction: for a transformer, its kVA times the power factor."""
    own_meter_id: Id | None = None
    """A meter on the transformer itself. It is left out of every group's total, so that nothing counts twice."""


class GroupRating(PowerRating):
    model_config = example(value="T-0417", rating_kw=400, own_meter_id=None)

    value: Id
    """The group's value of the attribute."""


class PowerRatings(Schema):
    model_config = example(items=[{"value": "T-0417", "rating_kw": 400}])

    items: list[GroupRating] = Field(min_length=1, max_length=5000)
    """Groups that are not named keep their ratings."""


class MeterGroup(Schema):
    model_config = example(value="T-0417", meters=62, rating_kw=400, own_meter_id=None)

    value: str
    """Its value of the attribute."""
    meters: int
    """Those that have the value, including any that were replaced."""
    rating_kw: float | None
    """Null for a group that has not been rated."""
    own_meter_id: str | None
    """The meter on the transformer itself, if it has one."""


class GroupBalance(Schema):
    """A group's own meter against the sum of its customers, on the days of the last 30 that both were fully read."""

    model_config = example(
        start=_START, end=_END, days=7, own_meter_kwh=5210, customers_kwh=4980, unaccounted_kwh=230, unaccounted_pct=4.4
    )

    start: datetime
    end: datetime
    days: int
    """The days that were compared."""
    own_meter_kwh: float
    """The sum of its readings, import less export."""
    customers_kwh: float
    """Likewise."""
    unaccounted_kwh: float
    """Losses, unmetered load and theft. It is negative where a meter is in the wrong group."""
    unaccounted_pct: float | None
    """Of the own meter's energy."""


class Overload(Schema):
    """A rated group's risk. Where it could not be assessed, `detail` says why and the figures are null."""

    value: str
    """The group's value of the attribute."""
    rating_kw: float
    status: Literal["ok", "not_enough_data", "pending"]
    detail: str | None = None
    overload_probability: float | None = None
    """The chance that demand or export passes the rating at least once from `start` to `end`."""
    start: datetime | None = None
    """Today, or the day on which the readings end if that is over 30 days ago."""
    end: datetime | None = None
    peak_kw: float | None = None
    """The median peak of the riskiest day. It is negative where that is export."""
    peak_time: datetime | None = None
    """Its likely time."""
    hours_above_rating: float | None = None
    """In the year up to `data_until`. Meters that missed readings are estimated."""
    basis: Literal["own_meter", "customers"] | None = None
    """Whose readings were used."""
    unaccounted_pct: float | None = None
    """How far the customers' sum falls short of the group's own meter, if it has one."""
    data_until: datetime | None = None
    stale: bool = False
    """Whether the readings ended over a week ago."""
    checked_at: datetime | None = None
    """When this was last held against the stored data."""


class OverloadRanking(Page[Overload]):
    model_config = example(
        items=[{"value": "T-0417", "rating_kw": 400, "status": "ok", "overload_probability": 0.62}],
        unchecked=0,
        unrated=3,
    )

    unchecked: int
    """Groups that this call had no time for. They show their last assessment, as from a fleet run, or `pending`."""
    unrated: int
    """Groups that are not ranked, since they have no rating."""
