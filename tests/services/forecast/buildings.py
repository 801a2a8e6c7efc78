"""Synthetic buildings whose true behaviour is known."""

from dataclasses import dataclass, replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.temperature import Weather
from meterlens_forecast.ml.features.workdays import make_calendar
from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.series import local_series
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals, Samples
from meterlens_shared.series.local_time import utc_offsets
from meterlens_shared.store.records.customers import upsert_customers
from meterlens_shared.store.records.meters import upsert_meters
from meterlens_shared.store.series.readings import write_readings
from meterlens_shared.store.series.samples import write_weather
from tests.support.in_process import run_jobs

ZONE = "Europe/Berlin"
URL = "/v1/load-forecast"
WORKDAY_KWH = 24 * 10 + 10 * 20
DAY_OFF_KWH = 24 * 10
WEEK = np.array([WORKDAY_KWH] * 5 + [DAY_OFF_KWH] * 2)
HEATING_KW_PER_C = 0.8


def at(text, zone=ZONE):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone))


def seconds(text, zone=ZONE):
    return int(at(text, zone).timestamp())


def temperature_at(times):
    day = times / DAY_S
    return 10 - 9 * np.cos(2 * np.pi * (day - 15) / 365.25) + 3 * np.sin(day / 1.3) + 2 * np.sin(day / 3.1)


@dataclass(frozen=True)
class Office:
    """10 kW always, 20 more from 8 to 18 on working days, and any heating below 17 °C."""

    start: str = "2024-01-08"
    end: str = "2024-06-03"
    zone: str = ZONE
    step_s: int = HOUR_S
    heating: float = 0.0
    noise: float = 0.04
    closed: tuple = ("2024-03-29", "2024-04-01", "2024-05-01", "2024-05-09", "2024-05-20")
    seed: int = 0

    def readings(self):
        start = np.arange(seconds(self.start, self.zone), seconds(self.end, self.zone), self.step_s)
        local = start + utc_offsets(start, self.zone)
        day = local // DAY_S
        hour = local % DAY_S // HOUR_S
        working = ((day + 3) % 7 < 5) & ~np.isin(day, np.array(self.closed, "datetime64[D]").astype(int))
        kw = 10 + 20 * (working & (hour >= 8) & (hour < 18)) + self.heating * np.maximum(17 - temperature_at(start), 0)
        rng = np.random.default_rng(self.seed)
        kw = (
            kw
            * (1 + self.noise * rng.normal(size=len(kw)))
            * (1 + self.noise / 2 * rng.normal(size=len(kw)))[day - day[0]]
        )
        return Intervals(start, start + self.step_s, kw * self.step_s / HOUR_S, np.zeros(len(start), np.uint8))


def hours(first_day, end_day=0, kw=0.5):
    """A home's hourly readings, with an evening peak. Days count from 3 March 2025 in Berlin, in winter time."""
    start = seconds("2025-03-03") + HOUR_S * np.arange(round(24 * first_day), round(24 * end_day))
    noise = np.random.default_rng(len(start)).uniform(0.6, 1.4, len(start))
    kwh = kw * (1 + (start % DAY_S >= 16 * HOUR_S)) * noise
    return Intervals(start, start + HOUR_S, kwh, np.zeros(len(start), np.uint8))


def between(readings, start, end):
    return (readings.start >= seconds(start)) & (readings.start < seconds(end))


def without(readings, start, end):
    return readings[~between(readings, start, end)]


def changed(readings, start, end, change):
    return replace(readings, kwh=np.where(between(readings, start, end), change(readings.kwh), readings.kwh))


def history_of(readings, zone=ZONE):
    frame = frame_of(readings.start[0], readings.end[-1] + 70 * DAY_S, zone)
    known = local_series(readings, frame)
    days = make_calendar(frame.first_day, frame.first_day + frame.days, "DE", None)
    return LoadHistory(Load.of(known, known.end_s or readings.end[-1]), days, Weather.none(frame.days)), known


def add_meter(platform, meter_id, readings=None, exported=None, **fields):
    with platform.records.write() as connection:
        if fields.get("customer_id"):
            upsert_customers(connection, [{"id": fields["customer_id"]}])
        upsert_meters(connection, [{"id": meter_id, "timezone": ZONE} | fields])
    with platform.series.write() as connection:
        for channel, intervals in (("import", readings), ("export", exported)):
            if intervals is not None:
                write_readings(connection, meter_id, channel, intervals)


def add_weather(platform, start, end, issued=None, offset_c=0.0, site="site"):
    times = np.arange(seconds(start), seconds(end), HOUR_S)
    with platform.series.write() as connection:
        write_weather(
            connection, site, Samples(times, temperature_at(times) + offset_c), seconds(issued) if issued else 0
        )


def run_fleet(platform):
    job = platform.jobs.submit("load-forecast", "fleet-run", {}, key_id=None)
    run_jobs(platform)
    return platform.jobs.get(job.id).result


def get(client, path="/meters/m", start=None, to=None, **query):
    times = {
        name: at(text).isoformat()
        for name, text in (("from", start), ("to", to), ("as_of", query.pop("as_of", None)))
        if text
    }
    return client.get(URL + path, params=times | query)


def ask(client, path="/meters/m", start=None, to=None, **query):
    reply = get(client, path, start, to, **query)
    assert reply.status_code == 200, reply.text
    return reply.json()


def column(reply, name="kwh"):
    return np.array([row[name] for row in reply["items"]], float)


def widths(reply):
    return column(reply, "upper_kwh") - column(reply, "lower_kwh")


def fallbacks(reply):
    """The codes, but for `stale`, which all these old readings get."""
    return {fallback["code"] for fallback in reply["fallbacks"]} - {"stale"}


def uneven_home(seed, start="2024-03-04", end="2024-06-03", step_s=1800, kw=0.5):
    """A home with skewed noise, as real ones have, and a peak in the half-hour from 18:30."""
    times = np.arange(seconds(start), seconds(end), step_s)
    clock = (times + utc_offsets(times, ZONE)) % DAY_S / HOUR_S
    rng = np.random.default_rng(seed)
    by_day = rng.lognormal(0, 0.35, len(times))[(times - times[0]) // DAY_S]
    power = kw * (1 + (clock >= 17) + 3 * ((clock >= 18.5) & (clock < 19))) * by_day * rng.lognormal(0, 0.4, len(times))
    return Intervals(times, times + step_s, power * step_s / HOUR_S, np.zeros(len(times), np.uint8))
