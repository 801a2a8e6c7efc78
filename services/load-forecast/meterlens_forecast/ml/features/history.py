"""What a forecast is made from. All arrays start on the same local day."""

from dataclasses import dataclass
from functools import cached_property

from meterlens_forecast.ml.features.irradiance import Irradiance
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.peers import PeerLoads
from meterlens_forecast.ml.features.temperature import Weather
from meterlens_forecast.ml.features.workdays import Calendar

MIN_DAYS_WITH_TEMPERATURE = 10


@dataclass(frozen=True)
class LoadHistory:
    """A load with its calendar and weather, which run on past it over the days to forecast."""

    load: Load
    calendar: Calendar
    weather: Weather
    irradiance: Irradiance | None = None
    exports: bool = False  # whether the load is export, or has export taken off it
    peers: PeerLoads | None = None  # only for a meter that has not seen a year

    @cached_property
    def uses_temperature(self) -> bool:
        """Whether enough days have both a load and a real temperature to relate the two."""
        known = self.load.known_days
        return bool(self.weather.is_real[known].sum() >= min(MIN_DAYS_WITH_TEMPERATURE, len(known)))
