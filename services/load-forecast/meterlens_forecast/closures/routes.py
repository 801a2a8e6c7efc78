"""Reads and replaces a site's closure days."""

from meterlens_forecast.closures.service import get_closures, set_closures
from meterlens_shared.schemas.common import Id
from meterlens_shared.schemas.forecast.forecasts import ClosureDays
from meterlens_shared.web.access import ReadsForecasts, UsesPlatform, WritesForecasts
from meterlens_shared.web.routing import api_router

router = api_router("/v1/load-forecast", "Load forecast")


@router.get("/sites/{site_id}/closures")
def get_closure_days(caller: ReadsForecasts, platform: UsesPlatform, site_id: Id) -> ClosureDays:
    """List the days on which a site is closed."""
    return get_closures(platform, site_id)


@router.put("/sites/{site_id}/closures")
def put_closure_days(caller: WritesForecasts, platform: UsesPlatform, site_id: Id, body: ClosureDays) -> ClosureDays:
    """Replace a site's closure days. Past ones teach the forecast what a closure does there."""
    return set_closures(platform, site_id, body)
