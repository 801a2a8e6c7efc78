"""A site's closure days, in order and each once."""

from meterlens_forecast.closures.repository import read_closures, replace_closures
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.forecast.forecasts import ClosureDays


def get_closures(platform: Platform, site_id: str) -> ClosureDays:
    return ClosureDays(days=read_closures(platform, [site_id])[site_id])


def set_closures(platform: Platform, site_id: str, closures: ClosureDays) -> ClosureDays:
    days = sorted(set(closures.days))
    replace_closures(platform, site_id, days)
    return ClosureDays(days=days)
