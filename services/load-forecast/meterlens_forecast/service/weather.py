"""A place's temperature and sunshine on a frame's days, as they were known at a given time."""

from typing import NamedTuple

import numpy as np

from meterlens_forecast import repository
from meterlens_forecast.ml.features.irradiance import Irradiance, clear_sky, complete_irradiance
from meterlens_forecast.ml.features.temperature import Weather, by_clock_hour, complete_weather, seasonal_normal
from meterlens_forecast.service.places import Place
from meterlens_shared.clock import FOREVER_S
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.weather import daily_temperature
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.forecast.forecasts import WeatherUse
from meterlens_shared.series.arrays import Samples


class PlaceWeather(NamedTuple):
    weather: Weather
    irradiance: Irradiance | None  # None where the site has none, and the load does not export
    observed_c: np.ndarray  # each day's mean, for the shared weather response


class _SiteWeather(NamedTuple):
    """Days × 24 clock hours, NaN where there is none. The irradiance is empty at a site that has none at all."""

    observed_c: np.ndarray
    forecast_c: np.ndarray
    daily_c: np.ndarray
    observed_w_m2: np.ndarray
    forecast_w_m2: np.ndarray
    has_normal: bool


def read_place_weather(
    platform: Platform, place: Place, frame: Frame, use: WeatherUse, *, as_of_s: int, end_s: int, exports: bool
) -> PlaceWeather:
    """Give each day the weather that `use` allows. `end_s` is that of the readings.

    The meters of a site get the very same `Weather`, which lets them be forecast together.
    """
    site = place.site
    origin = frame.index("day", end_s)
    may_forecast = (use != "normal") | (np.arange(frame.days)[:, None] < origin)
    days = frame.timezone, frame.first_day, frame.days
    if use != "none" and site and site.weather:
        known_s = {"stored": FOREVER_S, "known": end_s if as_of_s == FOREVER_S else as_of_s, "normal": end_s}[use]
        source = site.id, site.weather.version, days, known_s
        stored = platform.cache.get(("site-weather", source), lambda: _read_site(platform, site.id, frame, known_s))
        latitude = 0.0 if stored.has_normal else place.location.latitude  # it only stands in for a normal

        def complete() -> Weather:
            day = frame.first_day + np.arange(frame.days)
            forecast_c = np.where(may_forecast, stored.forecast_c, np.nan)
            return complete_weather(day, stored.observed_c, forecast_c, origin, latitude)

        weather = platform.cache.get(("weather", source, use, origin, latitude), complete)
    else:
        nothing = np.broadcast_to(np.nan, (frame.days, 24))
        stored = _SiteWeather(nothing, nothing, nothing[:, 0], nothing[:0], nothing[:0], has_normal=False)
        weather = Weather.none(frame.days)

    irradiance = None
    if len(stored.observed_w_m2) or exports:
        nothing = np.full((frame.days, 24), np.nan)
        observed_w_m2 = stored.observed_w_m2 if len(stored.observed_w_m2) else nothing
        forecast_w_m2 = np.where(may_forecast, stored.forecast_w_m2, np.nan) if len(stored.forecast_w_m2) else nothing
        sky = platform.cache.get(
            ("clear-sky", place.location, days), lambda: clear_sky(frame.edges["day"], place.location)
        )
        irradiance = complete_irradiance(observed_w_m2, forecast_w_m2, *sky)
    return PlaceWeather(weather, irradiance, stored.daily_c)


def _read_site(platform: Platform, site_id: str, frame: Frame, known_s: int) -> _SiteWeather:
    edges = frame.edges["day"]
    is_later = edges[1:] > known_s  # a daily mean is stamped at the start of its day, but known at the end

    def lay_out(observed: Samples, forecast: Samples) -> tuple[np.ndarray, np.ndarray]:
        return np.where(is_later[:, None], np.nan, by_clock_hour(observed, edges)), by_clock_hour(forecast, edges)

    temperature = repository.read_weather(platform, site_id, "temperature", edges[0], edges[-1], known_s)
    irradiance = repository.read_weather(platform, site_id, "irradiance", edges[0], edges[-1], known_s)
    daily_c = np.where(is_later, np.nan, daily_temperature(temperature[0], frame))
    observed_w_m2, forecast_w_m2 = lay_out(*irradiance) if any(map(len, irradiance)) else (np.empty((0, 24)),) * 2
    observed_c, forecast_c = lay_out(*temperature)
    has_normal = seasonal_normal(frame.first_day + np.arange(frame.days), observed_c) is not None
    return _SiteWeather(observed_c, forecast_c, daily_c, observed_w_m2, forecast_w_m2, has_normal)
