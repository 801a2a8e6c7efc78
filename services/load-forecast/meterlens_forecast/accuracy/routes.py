"""Reports the accuracy of issued forecasts."""

from meterlens_forecast.accuracy.service import get_accuracy
from meterlens_shared.schemas.forecast.forecasts import FleetAccuracy
from meterlens_shared.web.access import ReadsForecasts, UsesPlatform
from meterlens_shared.web.routing import api_router

router = api_router("/v1/load-forecast", "Load forecast")


@router.get("/accuracy")
def get_forecast_accuracy(caller: ReadsForecasts, platform: UsesPlatform) -> FleetAccuracy:
    """Report how the forecasts that fleet runs issued have held against the readings that came after."""
    return get_accuracy(platform)
