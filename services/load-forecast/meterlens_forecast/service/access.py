"""What a caller may ask who may read forecasts but not records: nothing from which readings can be had."""

from meterlens_forecast.ml.forecasting import whole_step
from meterlens_forecast.service.inputs import read_total
from meterlens_forecast.service.plans import plan_forecast
from meterlens_forecast.service.subjects import ForecastSubject
from meterlens_shared.clock import to_seconds, to_time
from meterlens_shared.errors import Forbidden
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.admin.keys import Caller
from meterlens_shared.schemas.forecast.forecasts import ForecastQuery
from meterlens_shared.series.local_time import step_edges

MIN_ANONYMOUS_CUSTOMERS = 15


def may_see_readings(platform: Platform, caller: Caller, subject: ForecastSubject, query: ForecastQuery) -> bool:
    """Tell whether the caller may read records, or the total that the query is about singles no one out."""
    if caller.may("records:read"):
        return True
    if not subject.is_group:
        return False
    return read_total(platform, plan_forecast(subject, query)).customers >= MIN_ANONYMOUS_CUSTOMERS


def refusal(what: str) -> Forbidden:
    return Forbidden(
        f"{what} shows readings. It needs the scope records:read as well, or a group with the readings of "
        f"{MIN_ANONYMOUS_CUSTOMERS} customers."
    )


def permitted_query(
    platform: Platform, caller: Caller, subject: ForecastSubject, query: ForecastQuery
) -> ForecastQuery:
    """Refuse a query that would show readings to one who may not see them, or keep its first row from holding any."""
    if may_see_readings(platform, caller, subject, query):
        return query
    if query.actuals:
        raise refusal("`actuals`")
    if query.method == "seasonal-naive":
        raise refusal("`method=seasonal-naive`")
    cut = query.as_of or query.start
    if cut and cut.timestamp() <= subject.occupied_since_s:
        raise refusal("A forecast from before the meter changed hands")

    end_s = min(subject.last_s, to_seconds(query.as_of)) if query.as_of else subject.last_s
    start_s = to_seconds(query.start) if query.start else end_s
    if query.as_of and start_s < end_s:
        raise refusal("`from` before `as_of`")
    row_start_s, row_end_s = step_edges(start_s, start_s + 1, whole_step(query.step), subject.place.timezone).tolist()
    if row_start_s >= end_s or (not query.start and query.step in ("hour", "day")):
        return query
    # The first row is under way, and would be its readings plus the rest.
    weather = query.weather or ("known" if query.as_of else "stored")
    if query.start or query.step != "month":
        return query.model_copy(update={"as_of": to_time(row_start_s), "weather": weather})
    return query.model_copy(update={"start": to_time(row_end_s), "as_of": to_time(end_s), "weather": weather})
