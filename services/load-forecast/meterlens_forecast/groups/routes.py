"""Lists, rates and ranks groups of meters."""

from typing import Annotated, Literal

from fastapi import Path, Query, Response

from meterlens_forecast.groups import service
from meterlens_forecast.groups.overloads import Order, rank_groups
from meterlens_forecast.groups.repository import GroupId
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.common import Id, Page
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.schemas.forecast.groups import (
    ATTRIBUTE_PATTERN,
    MAX_RANKED_DAYS,
    GroupBalance,
    MeterGroup,
    Overload,
    OverloadRanking,
    PowerRating,
    PowerRatings,
)
from meterlens_shared.web.access import ReadsForecasts, UsesPlatform, WritesForecasts, needs
from meterlens_shared.web.routing import (
    ALSO_CSV,
    Cursor,
    Limit,
    api_router,
    csv_response,
    page_by_id,
    paged,
    text_cursor,
)

Attribute = Annotated[
    str,
    Path(
        pattern=ATTRIBUTE_PATTERN,
        max_length=200,
        description="A meter attribute, or `site_id`, `country`, `subdivision` or `timezone`.",
        examples=["transformer"],
    ),
]
# A list of an attribute's values is a part of the meters' records.
ReadsBoth = Annotated[Caller, needs("forecasts:read", "records:read")]

router = api_router("/v1/load-forecast", "Load forecast")


@router.get("/groups/{attribute}")
def list_meter_groups(
    caller: ReadsBoth, platform: UsesPlatform, attribute: Attribute, cursor: Cursor = None, limit: Limit = 1000
) -> Page[MeterGroup]:
    """List the groups that an attribute makes, with their sizes and ratings."""
    groups = service.list_groups(platform, attribute, text_cursor(cursor), limit + 1)
    items, next_cursor = paged(groups, limit, lambda group: group.value)
    return Page(items=items, next_cursor=next_cursor)


@router.get("/groups/{attribute}/{value}/meters")
def list_group_meters(
    caller: ReadsBoth,
    platform: UsesPlatform,
    attribute: Attribute,
    value: Id,
    cursor: Cursor = None,
    limit: Limit = 1000,
) -> Page[Meter]:
    """List the meters that a group counts, in order of id. Its own meter is not among them."""
    return page_by_id(service.list_meters(platform, GroupId(attribute, value), text_cursor(cursor), limit + 1), limit)


@router.patch("/groups/{attribute}")
def rate_groups(
    caller: WritesForecasts, platform: UsesPlatform, attribute: Attribute, body: PowerRatings
) -> PowerRatings:
    """Rate up to 5,000 groups at once."""
    return service.set_ratings(platform, attribute, body)


@router.put("/groups/{attribute}/{value}/rating")
def rate_group(
    caller: WritesForecasts, platform: UsesPlatform, attribute: Attribute, value: Id, body: PowerRating
) -> PowerRating:
    """Give a group its rating in kW, and name its own meter if it has one."""
    return service.set_rating(platform, GroupId(attribute, value), body)


@router.delete("/groups/{attribute}/{value}/rating", status_code=204)
def delete_group_rating(caller: WritesForecasts, platform: UsesPlatform, attribute: Attribute, value: Id) -> None:
    """Remove a group's rating, which takes it out of the ranking."""
    service.delete_rating(platform, GroupId(attribute, value))


@router.get("/groups/{attribute}/{value}/balance")
def get_group_balance(caller: ReadsForecasts, platform: UsesPlatform, attribute: Attribute, value: Id) -> GroupBalance:
    """Compare a group's own meter with the sum of its customers, over the last 30 days."""
    return service.get_balance(platform, caller, GroupId(attribute, value))


@router.get("/overloads/{attribute}", response_model=OverloadRanking, responses=ALSO_CSV)
def rank_overloads(
    caller: ReadsForecasts,
    platform: UsesPlatform,
    attribute: Attribute,
    days: Annotated[int, Query(ge=1, le=MAX_RANKED_DAYS, description="How far ahead to look.")] = 7,
    order: Annotated[Order, Query(description="By the chance ahead, or by the hours above rating.")] = "probability",
    limit: Annotated[int, Query(ge=1, le=100_000, description="How many of the first to give.")] = 100_000,
    format: Annotated[Literal["json", "csv"], Query(description="CSV has the rows alone.")] = "json",
) -> OverloadRanking | Response:
    """Rank the rated groups by their chance of overload in the next days, or by their hours above rating so far."""
    ranking = rank_groups(platform, attribute, days, order, limit)
    if format == "csv":
        return csv_response("overloads", list(Overload.model_fields), map(dict, ranking.items))
    return ranking
