"""How many readings each answer takes. A service refuses by its need, and the overview counts by the same one."""

from dataclasses import dataclass

import numpy as np

from meterlens_shared.consumption.series import MIN_DAY_COVERAGE
from meterlens_shared.consumption.spans import Subject, Supply
from meterlens_shared.series.arrays import DAY_S, Channel, Intervals
from meterlens_shared.series.local_time import resample, step_edges
from meterlens_shared.series.stretches import ANY_STEP_S, DAILY_S, HOURLY_S, Stretch, cut, join


@dataclass(frozen=True)
class Need:
    """The least readings that an answer is given from, within `history_days` of the latest."""

    wording: str
    max_step_s: int
    history_days: int
    min_days_read: float = 0  # days' worth, wherever they fall
    min_days_spanned: float = 0  # from the first reading to the last
    min_whole_days: int = 0  # on the local calendar
    channels: tuple[Channel, ...] = ("import",)
    counts_past_meters: bool = True
    needs_timezone: bool = True

    def supplies(self, subject: Subject) -> list[Supply]:
        """List the subject's supplies that may count toward this answer."""
        return subject.supplies if self.counts_past_meters else subject.current_supplies

    def is_met(self, subject: Subject) -> bool:
        stretches, timezone = self._usable(subject)
        return (
            _days_read(stretches) >= self.min_days_read
            and _days_spanned(stretches) >= self.min_days_spanned
            and _has_whole_days(stretches, timezone, self.min_whole_days)
        )

    def shortfall(self, subject: Subject) -> str | None:
        """Say what the answer takes and what there is, or return None where that is enough."""
        if self.is_met(subject):
            return None
        stretches, _ = self._usable(subject)
        return (
            f"This needs {self.wording}. There are {round(_days_read(stretches), 1):g} days' worth of such readings, "
            f"over {round(_days_spanned(stretches), 1):g} days."
        )

    def _usable(self, subject: Subject) -> tuple[list[Stretch], str]:
        """Find the time that any counted meter has read finely enough, and a zone to count its days in."""
        spans = [span for supply in self.supplies(subject) for span in supply]
        timezone = next((span.meter.timezone for span in spans if span.meter.timezone), None)
        if not spans or (self.needs_timezone and timezone is None):
            return [], "UTC"
        fine = join(
            Stretch(stretch.start_s, stretch.end_s, self.max_step_s)
            for span in spans
            for channel in self.channels
            for stretch in span.stretches(channel)
            if stretch.max_step_s <= self.max_step_s
        )
        last_s = max(span.last_s for span in spans)
        return cut(fine, last_s - self.history_days * DAY_S, last_s), timezone or "UTC"


TRAITS = Need(
    "four weeks of 15, 30 or 60 minute readings, at least half complete",
    HOURLY_S,
    history_days=364,
    min_days_read=14,
    min_days_spanned=27,  # a day short, for files that are cut by another clock than the home's
)
OFFERS = Need(  # for readings to count in a customer's offers; they get offers without
    "a week of readings",
    ANY_STEP_S,
    history_days=364,  # a whole year where there is one, so that the season of the request does not matter
    min_days_read=7,
    counts_past_meters=False,
    needs_timezone=False,
)
CATEGORIES = Need(
    "a day of readings of an hour or shorter", HOURLY_S, history_days=36_500, min_days_read=1, needs_timezone=False
)
FORECAST = Need(
    "7 whole days of daily or finer readings",
    DAILY_S,
    history_days=1100,
    min_whole_days=7,
    channels=("import", "export"),
    counts_past_meters=False,
)


def _days_read(stretches: list[Stretch]) -> float:
    return sum(stretch.end_s - stretch.start_s for stretch in stretches) / DAY_S


def _days_spanned(stretches: list[Stretch]) -> float:
    return (stretches[-1].end_s - stretches[0].start_s) / DAY_S if stretches else 0


def _has_whole_days(stretches: list[Stretch], timezone: str, count: int) -> bool:
    if not count or any(stretch.end_s - stretch.start_s >= (count + 2) * DAY_S for stretch in stretches):
        return True
    if not stretches:
        return False
    start_s, end_s, _ = np.array(stretches).T
    edges = step_edges(int(start_s[0]), int(end_s[-1]), "day", timezone)
    covered = Intervals(start_s, end_s, np.zeros(len(start_s)), np.zeros(len(start_s), np.uint8))
    is_whole = (resample(covered, edges).coverage >= MIN_DAY_COVERAGE) & (edges[1:] <= end_s[-1])
    return int(is_whole.sum()) >= count
