"""What a forecast will be made from, settled before any readings are read."""

from dataclasses import dataclass, replace

from meterlens_forecast.service.readings import ReadingWindow
from meterlens_forecast.service.subjects import ForecastSubject
from meterlens_shared.clock import BEGINNING_S, FOREVER_S, to_seconds, to_time
from meterlens_shared.consumption import needs
from meterlens_shared.consumption.frame import frame_of
from meterlens_shared.consumption.spans import Subject
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.schemas.forecast.forecasts import ForecastChannel, ForecastQuery, WeatherUse
from meterlens_shared.series.arrays import DAY_S

HISTORY_S = needs.FORECAST.history_days * DAY_S
PEER_HISTORY_S = 400 * DAY_S
MARGIN_S = 7 * DAY_S  # a day's forecast looks at the calendar just after it
DEFAULT_DAYS = {"15min": 2, "30min": 2, "hour": 7, "day": 90, "month": 366}
MAX_DAYS_AFTER_READINGS = 800
ROUNDING_DAYS = 2  # a default period is rounded out to whole days


@dataclass(frozen=True)
class InputPlan:
    subject: ForecastSubject
    window: ReadingWindow
    as_of_s: int
    channel: ForecastChannel
    weather_use: WeatherUse
    shortfall: str | None  # why the subject's own readings are too few, where its peers may stand in


def plan_forecast(subject: ForecastSubject, query: ForecastQuery, days: int | None = None) -> InputPlan:
    """Plan the inputs for a query. `days` takes the place of the step's default length."""
    cut = query.as_of or query.start
    as_of_s = to_seconds(cut) if cut else FOREVER_S
    last_s = min(subject.last_s, as_of_s)
    start_s = to_seconds(query.start) if query.start else last_s
    end_s = to_seconds(query.to) if query.to else start_s + ((days or DEFAULT_DAYS[query.step]) + ROUNDING_DAYS) * DAY_S
    horizon_s = max(start_s, end_s)
    if horizon_s - last_s > MAX_DAYS_AFTER_READINGS * DAY_S:
        raise NotEnoughData(
            f"This period ends over {MAX_DAYS_AFTER_READINGS} days after the readings that it could use. "
            "Import newer readings, or leave out `from` and `to`."
        )
    weather_use = query.weather or ("known" if query.as_of else "stored")
    return plan_inputs(subject, as_of_s=as_of_s, horizon_s=horizon_s, channel=query.channel, weather_use=weather_use)


def plan_inputs(
    subject: ForecastSubject,
    *,
    as_of_s: int = FOREVER_S,
    horizon_s: int = 0,
    channel: ForecastChannel = "net",
    weather_use: WeatherUse = "stored",
) -> InputPlan:
    """Plan to use the readings up to `as_of_s`, with a calendar as far as `horizon_s`. It refuses too few readings."""
    last_s = min(subject.last_s, as_of_s)
    shortfall = None if subject.sums else _shortfall(subject, last_s, channel)
    if shortfall and not (subject.peers and subject.first_s < last_s and channel != "export"):
        raise NotEnoughData(shortfall)
    site = subject.place.site
    starts = [subject.first_s]
    if site and site.weather:  # its earlier years give the seasonal normal
        starts.append(site.weather.first_s)
    if subject.peers:
        starts.append(last_s - PEER_HISTORY_S)
    frame = frame_of(
        max(min(*starts, last_s), last_s - HISTORY_S), max(last_s, horizon_s) + MARGIN_S, subject.place.timezone
    )
    return InputPlan(subject, ReadingWindow(subject.supplies, frame, last_s), as_of_s, channel, weather_use, shortfall)


def _shortfall(subject: ForecastSubject, last_s: int, channel: ForecastChannel) -> str | None:
    """Hold the readings that this forecast may use against the need that the overview counts by."""
    spans = [span.between(BEGINNING_S, last_s) for supply in subject.supplies for span in supply]
    usable = Subject(subject.consumption.tenures, tuple(span for span in spans if span.first_s < span.last_s))
    channels = needs.FORECAST.channels if channel == "net" else (channel,)
    # The supplies are chosen already, and a replaced meter counts even where its successor has been cut away.
    need = replace(needs.FORECAST, channels=channels, counts_past_meters=True)
    if shortfall := need.shortfall(usable):
        return (
            f"{shortfall} That counts {' and '.join(channels)} readings in the three years before "
            f"{to_time(last_s).isoformat()}. Import more, or ask for a later time."
        )
    return None
