"""A forecast's inputs: a subject's load, calendar and weather, as they stood at a given time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from meterlens_forecast.groups.sums import SummedGroup
from meterlens_forecast.ml.features.history import LoadHistory
from meterlens_forecast.ml.features.load import Load
from meterlens_forecast.ml.features.peers import BorrowedLoad, PeerLoads, borrow_load
from meterlens_forecast.ml.features.quarters import Quarters, sum_quarters
from meterlens_forecast.ml.features.summed import summed_load
from meterlens_forecast.ml.features.workdays import day_number, make_calendar
from meterlens_forecast.service.peers import read_peer_loads
from meterlens_forecast.service.plans import InputPlan
from meterlens_forecast.service.readings import ReadingWindow, TotalLoad, read_flows, read_window, sum_supplies
from meterlens_forecast.service.subjects import ForecastSubject
from meterlens_forecast.service.weather import read_place_weather
from meterlens_shared.clock import FOREVER_S
from meterlens_shared.consumption import needs
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.series import LocalSeries
from meterlens_shared.consumption.spans import Supply
from meterlens_shared.consumption.weather import WeatherResponse
from meterlens_shared.errors import NotEnoughData
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import SkippedMeter


@dataclass(frozen=True)
class ForecastInputs:
    plan: InputPlan
    total: TotalLoad
    history: LoadHistory
    end_s: int  # of the readings
    response: WeatherResponse  # of the total. It makes its fits when they are asked for.
    borrowed: BorrowedLoad | None  # for a new meter, whose history's load is then its peers'

    @property
    def subject(self) -> ForecastSubject:
        return self.plan.subject

    @property
    def series(self) -> LocalSeries:
        return self.total.series

    @property
    def frame(self) -> Frame:
        return self.series.frame

    @property
    def skipped(self) -> list[SkippedMeter]:
        unread = [tenure.meter.id for tenure in self.subject.consumption.unread if tenure.is_current]
        return [SkippedMeter(meter_id=id_, reason="It has no readings.") for id_ in unread] + self.total.skipped


def read_inputs(platform: Platform, plan: InputPlan) -> ForecastInputs:
    return build_inputs(platform, plan, read_total(platform, plan))


def read_total(platform: Platform, plan: InputPlan) -> TotalLoad:
    """Read and add up a plan's supplies. A total of several is kept, for the next query about it."""

    def read() -> TotalLoad:
        return add_up(platform, plan, read_window(platform, plan.window, plan.channel))

    if sums := plan.subject.sums:
        return _from_sums(sums, plan, plan.window.until_s, needs.FORECAST.min_whole_days)
    if len(plan.window.supplies) == 1:
        return read()
    return platform.cache.get(("forecast-total", *_readings_key(plan, plan.window.until_s)), read)


def add_up(platform: Platform, plan: InputPlan, series: Iterable[LocalSeries]) -> TotalLoad:
    """Add up the series that were read for a plan's window."""
    subject = plan.subject
    active_since_s = min(subject.typical_end_s, plan.as_of_s) - subject.max_silent_s
    min_days = needs.FORECAST.min_whole_days
    total = sum_supplies(plan.window, series, active_since_s, min_days)
    if not total.meters:  # the latest readings are too few to use, so go by the earlier ones
        total = sum_supplies(plan.window, read_window(platform, plan.window, plan.channel), min_days=min_days)
    return total


def build_inputs(platform: Platform, plan: InputPlan, total: TotalLoad) -> ForecastInputs:
    """Set the calendar, the weather and any peers beside a total."""
    place = plan.subject.place
    frame = plan.window.frame
    end_s = total.series.end_s
    if end_s is None or (np.isnan(total.series.days.kw).all() and not plan.shortfall):
        raise NotEnoughData(
            plan.shortfall or f"No meter has a whole day of {plan.channel} readings. Import more, or try `channel`."
        )
    load = Load.of(total.series, end_s)
    exports = plan.channel == "export" or load.exports
    peers = None
    if plan.subject.peers and not exports:
        peers = read_peer_loads(platform, plan.subject.peers, frame)
    borrowed = None
    if plan.shortfall:
        borrowed = _borrow(load, peers, frame, end_s, plan.shortfall)
        load = borrowed.load

    closures = tuple(map(day_number, place.site.closures)) if place.site else ()
    calendar = make_calendar(frame.first_day, frame.first_day + frame.days, *place.region, closures)
    sky = read_place_weather(
        platform, place, frame, plan.weather_use, as_of_s=plan.as_of_s, end_s=end_s, exports=exports
    )
    history = LoadHistory(load, calendar, sky.weather, sky.irradiance, exports, peers)
    return ForecastInputs(plan, total, history, end_s, WeatherResponse(total.series, sky.observed_c), borrowed)


def read_actual(platform: Platform, inputs: ForecastInputs) -> TotalLoad:
    """Add up the same supplies as a forecast's, with the readings that came after it."""
    if sums := inputs.subject.sums:
        return _from_sums(sums, inputs.plan, inputs.subject.last_s)
    window = ReadingWindow(included_supplies(inputs.plan, inputs.total), inputs.frame)
    total = sum_supplies(window, read_window(platform, window, inputs.plan.channel))
    return total._replace(included=[inputs.total.included[number] for number in total.included])


def read_quarters(platform: Platform, plan: InputPlan, total: TotalLoad, until_s: int = FOREVER_S) -> Quarters:
    """Refine a total, which was read up to `until_s`, to quarter-hours."""

    def read() -> Quarters:
        window = ReadingWindow(included_supplies(plan, total), plan.window.frame, until_s)
        return sum_quarters(total.series, read_flows(platform, window, plan.channel))

    if total.quarters:
        return total.quarters
    if len(plan.window.supplies) == 1:
        return read()
    return platform.cache.get(("forecast-quarters", *_readings_key(plan, until_s)), read)


def included_supplies(plan: InputPlan, total: TotalLoad) -> list[Supply]:
    return [plan.window.supplies[number] for number in total.included]


def _from_sums(sums: SummedGroup, plan: InputPlan, until_s: int, min_days: int = 0) -> TotalLoad:
    load = summed_load(sums.channel(plan.channel), plan.window.frame, until_s, min_days)
    if (days := np.isfinite(load.series.days.kw).sum()) < min_days:
        raise NotEnoughData(
            f"This needs {needs.FORECAST.wording}. There are {days} days of {plan.channel} readings. "
            "Import more, or ask for a later time."
        )
    customers = load.meters * sums.customers // sums.meters  # which of the meters read is not kept
    return TotalLoad(load.series, [], [], load.meters, customers, load.quarters)


def _readings_key(plan: InputPlan, until_s: int) -> tuple[str | int, ...]:
    frame = plan.window.frame
    return plan.subject.version, frame.first_day, frame.days, plan.as_of_s, until_s, plan.channel


def _borrow(own: Load, peers: PeerLoads | None, frame: Frame, end_s: int, shortfall: str) -> BorrowedLoad:
    """Make a new meter's history from its peers', cut where its own readings end."""
    borrowed = borrow_load(own, peers) if peers else None
    if borrowed is None:
        raise NotEnoughData(shortfall)
    load = borrowed.load.before(frame.index("day", end_s), int(frame.hour_clock[frame.index("hour", end_s)]))
    return borrowed._replace(load=load)
