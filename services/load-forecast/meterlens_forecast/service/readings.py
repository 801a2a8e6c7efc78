"""Supplies' readings on the local calendar, for one subject or for many in the same queries, and their total."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from meterlens_forecast.ml.features.quarters import Quarters
from meterlens_forecast.repository import MeterRow
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.consumption.frame import Frame
from meterlens_shared.consumption.repository import read_supplies
from meterlens_shared.consumption.series import LocalSeries, local_series, net_series, total_series
from meterlens_shared.consumption.spans import Supply
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.common import SkippedMeter
from meterlens_shared.schemas.data.records import Meter
from meterlens_shared.schemas.forecast.forecasts import ForecastChannel
from meterlens_shared.series.arrays import Intervals


class ReadingWindow(NamedTuple):
    """Which readings to read: those of these supplies that lie in the frame and end by `until_s`."""

    supplies: Sequence[Supply]
    frame: Frame
    until_s: int = FOREVER_S

    def narrowed_supplies(self) -> list[Supply]:
        since_s, frame_end_s = self.frame.edges["day"][[0, -1]].tolist()
        until_s = min(self.until_s, frame_end_s)
        return [tuple(span.between(since_s, until_s) for span in supply) for supply in self.supplies]


class TotalLoad(NamedTuple):
    series: LocalSeries
    included: list[int]  # the indexes of the window's supplies that are in it
    skipped: list[SkippedMeter]
    meters: int  # a replaced meter and its successor are one
    customers: int  # a meter without a customer counts as one
    quarters: Quarters | None = None  # where they came with it, from stored sums


def read_windows(
    platform: Platform, windows: Sequence[ReadingWindow], channel: ForecastChannel = "net"
) -> Iterator[Iterator[LocalSeries]]:
    """Yield, for each window, an iterator of its supplies' series. Use each before taking the next."""
    supplies = [supply for window in windows for supply in window.narrowed_supplies()]
    frames = [window.frame for window in windows for _ in window.supplies]
    series: Iterator[LocalSeries]
    if channel == "net":
        series = map(net_series, read_supplies(platform, supplies), read_supplies(platform, supplies, "export"), frames)
    else:
        series = map(local_series, read_supplies(platform, supplies, channel), frames)
    for window in windows:
        own = islice(series, len(window.supplies))
        yield own
        deque(own, maxlen=0)  # whatever the caller left must not go to the next window


def read_window(platform: Platform, window: ReadingWindow, channel: ForecastChannel = "net") -> Iterator[LocalSeries]:
    """Yield the series of each of a window's supplies."""
    return next(read_windows(platform, [window], channel))


def read_flows(
    platform: Platform, window: ReadingWindow, channel: ForecastChannel
) -> Iterator[tuple[Intervals, Intervals]]:
    """Yield each supply's readings as the energy that a channel adds, and the energy that it subtracts."""
    supplies = window.narrowed_supplies()
    if channel == "net":
        return zip(read_supplies(platform, supplies), read_supplies(platform, supplies, "export"), strict=True)
    return ((readings, Intervals.empty()) for readings in read_supplies(platform, supplies, channel))


def sum_supplies(
    window: ReadingWindow, series: Iterable[LocalSeries], active_since_s: int = BEGINNING_S, min_days: int = 0
) -> TotalLoad:
    """Add up the supplies' series, leaving out those with no whole day, or with nothing after `active_since_s`.

    A lone supply is taken as it is. `min_days` is that of `total_series`.
    """
    if len(window.supplies) == 1:
        return TotalLoad(next(iter(series)), [0], [], 1, 1)
    included: list[int] = []
    skipped = []

    def usable() -> Iterator[LocalSeries]:
        for number, (supply, own) in enumerate(zip(window.supplies, series, strict=True)):
            if not np.isfinite(own.days.kw).any():
                reason = "It has no whole day of readings before the forecast."
            elif (own.end_s or 0) < active_since_s:
                reason = "Its readings stopped long before the others'."
            else:
                included.append(number)
                yield own
                continue
            skipped.append(SkippedMeter(meter_id=supply[-1].meter.id, reason=reason))

    total = total_series(usable(), window.frame, min_days)
    meters = [window.supplies[number][-1].meter for number in included]
    return TotalLoad(total, included, skipped, len(meters), count_customers(meters))


def count_customers(meters: Sequence[Meter] | Sequence[MeterRow]) -> int:
    """Count whose the meters are. Each that has no customer counts as one."""
    return len({meter.customer_id or (meter.id,) for meter in meters})
