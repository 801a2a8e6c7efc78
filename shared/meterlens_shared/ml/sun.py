"""The sun's position, and what solar panels make under a clear sky.

Times are UTC seconds, and angles are degrees. Azimuths run clockwise from north. For an interval, pass its middle.
"""

import re
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

from meterlens_shared.series.arrays import DAY_S, HOUR_S
from meterlens_shared.series.local_time import utc_offsets

USUAL_TILT = 30
_J2000_S = 946_728_000  # noon of 1 January 2000
_STANDARD_IRRADIANCE_W_M2 = 1000  # at which panels are rated
_DIFFUSE_SHARE = 0.17  # of a clear sky's light, with the sun high
_GROUND_ALBEDO = 0.2
_MIN_SIN_ELEVATION = 0.05  # keeps the beam finite at the horizon
_FALLBACK_LATITUDE = 45
_ZONE_ROW = re.compile(r"^\w\w\t([+-]\d\d)(\d\d)\d*([+-]\d\d\d)(\d\d)\d*\t(\S+)", re.MULTILINE)


class Location(NamedTuple):
    latitude: float
    longitude: float


class SunPosition(NamedTuple):
    """The direction of the sun, as a unit vector."""

    east: np.ndarray
    north: np.ndarray
    up: np.ndarray

    @property
    def elevation(self) -> np.ndarray:
        return np.degrees(np.arcsin(self.up))

    @property
    def azimuth(self) -> np.ndarray:
        return np.degrees(np.arctan2(self.east, self.north)) % 360


def sun_position(time_s: np.ndarray, location: Location) -> SunPosition:
    """Find the sun by the Astronomical Almanac's low-precision formulas, to about 0.02°. Refraction is left out."""
    days = (time_s - _J2000_S) / DAY_S
    anomaly = np.radians(357.528 + 0.9856003 * days)
    ecliptic_longitude = np.radians(280.460 + 0.9856474 * days + 1.915 * np.sin(anomaly) + 0.020 * np.sin(2 * anomaly))
    obliquity = np.radians(23.439 - 4e-7 * days)
    sidereal_angle = np.radians((280.46061837 + 360.98564736629 * days + location.longitude) % 360)

    # In equatorial coordinates, and then turned so that one axis lies in the local meridian.
    x = np.cos(ecliptic_longitude)
    y = np.cos(obliquity) * np.sin(ecliptic_longitude)
    polar = np.sin(obliquity) * np.sin(ecliptic_longitude)
    meridian = x * np.cos(sidereal_angle) + y * np.sin(sidereal_angle)
    latitude = np.radians(location.latitude)
    return SunPosition(
        east=y * np.cos(sidereal_angle) - x * np.sin(sidereal_angle),
        north=polar * np.cos(latitude) - meridian * np.sin(latitude),
        up=polar * np.sin(latitude) + meridian * np.cos(latitude),
    )


def clear_sky_irradiance(sun: SunPosition) -> np.ndarray:
    """Estimate global horizontal irradiance in W/m², by Haurwitz's model. It is 0 at night."""
    up = np.maximum(sun.up, 1e-3)
    return np.where(sun.up > 0, 1098 * up * np.exp(-0.059 / up), 0)


def clear_sky_output(sun: SunPosition, tilt: float | np.ndarray, azimuth: float | np.ndarray) -> np.ndarray:
    """Estimate panels' output in kW per rated kW, before the losses to heat and in the inverter.

    `tilt` is from the horizontal, and `azimuth` is the way they face. Both broadcast against the times. The diffuse
    light comes evenly from the whole sky, and its share grows as the sun sinks.
    """
    tilt_rad = np.radians(tilt)
    azimuth_rad = np.radians(azimuth)
    up = np.maximum(sun.up, _MIN_SIN_ELEVATION)
    diffuse = np.minimum(_DIFFUSE_SHARE / np.sqrt(up), 1)
    toward = sun.east * np.sin(azimuth_rad) + sun.north * np.cos(azimuth_rad)
    cos_incidence = np.maximum(sun.up * np.cos(tilt_rad) + toward * np.sin(tilt_rad), 0)
    sky_view = (1 + np.cos(tilt_rad)) / 2
    gain = (1 - diffuse) * cos_incidence / up + diffuse * sky_view + _GROUND_ALBEDO * (1 - sky_view)
    return gain * clear_sky_irradiance(sun) / _STANDARD_IRRADIANCE_W_M2


def equator_azimuth(location: Location) -> float:
    """Return the azimuth that faces the equator, as most panels do."""
    return 180 if location.latitude >= 0 else 0


def zone_location(timezone: str) -> Location:
    """Guess a location from a time zone: its chief city, or else 45° north on the meridian of its winter time."""
    if location := _zone_cities().get(timezone):
        return location
    offset_s = utc_offsets(np.array([_J2000_S, _J2000_S + 182 * DAY_S]), timezone).min()
    return Location(_FALLBACK_LATITUDE, 15 * float(offset_s) / HOUR_S)


@cache
def _zone_cities() -> dict[str, Location]:
    def angle(degrees: str, minutes: str) -> float:
        return int(degrees) + int(degrees[0] + minutes) / 60

    rows = _ZONE_ROW.findall(files("tzdata.zoneinfo").joinpath("zone.tab").read_text("utf-8"))
    return {row[4]: Location(angle(*row[:2]), angle(*row[2:4])) for row in rows}
