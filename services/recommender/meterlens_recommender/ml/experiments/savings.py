"""What a campaign's targets saved against the other group, and what saving it could detect."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from meterlens_recommender.ml.experiments.intervals import Interval, adjusted_difference, detectable_difference
from meterlens_recommender.ml.experiments.panel import MIN_EARLIER_DAYS, Panel

# Fewer members than this give no honest interval, and their total says too much about each of them.
MIN_PER_GROUP = 10
# Use is hardest to predict across a change of season. These margins on the hardest trial were chosen on real homes.
SHORT_HISTORY_MARGIN = 1.8  # where the trials may have met no such change
LONG_HISTORY_MARGIN = 1.15
LONG_HISTORY_DAYS = 270
DAYS_BETWEEN_TRIALS = 45


class Saving(NamedTuple):
    total: Interval  # over the targets' days that were compared, in the panel's unit
    without_campaign: float  # what the targets would have used on those days
    days: int
    is_compared: np.ndarray  # a mask of the members

    @property
    def percent(self) -> Interval:
        return self.total.scaled(100 / self.without_campaign)


@dataclass(frozen=True)
class Comparison:
    """Targets and the others, whether drawn or matched. Every rule here treats the two groups alike."""

    panel: Panel
    is_target: np.ndarray
    baseline: np.ndarray  # members × days: the weather-adjusted kWh, or NaN

    def saving(self, period: slice) -> Saving | None:
        """Estimate the saving over these days, or return None where too few members were read.

        A member counts for the days on which they were read, so one who leaves counts until then.
        """
        days = self._compared_days(period)
        weights = self.panel.usual(days)
        is_compared = weights > 0
        is_target = self.is_target[is_compared]
        if min(is_target.sum(), (~is_target).sum()) < MIN_PER_GROUP:
            return None
        covariates = self.panel.covariates(days, self.baseline)[is_compared]
        if not self.panel.has_history[is_compared].all():
            covariates = covariates[:, :0]
        outcomes = self.panel.relative(days)[is_compared]
        weights = weights[is_compared]
        total = adjusted_difference(outcomes, is_target, covariates, weights).scaled(-float(weights[is_target].sum()))
        without_campaign = float(outcomes[is_target] @ weights[is_target]) + total.value
        return (
            Saving(total, without_campaign, int(days.any(axis=0).sum()), is_compared) if without_campaign > 0 else None
        )

    def against_baseline(self, period: slice, members: np.ndarray) -> tuple[float, float] | None:
        """Total these members' baseline and their actual use, on the compared days that have both."""
        days = self._compared_days(period) & np.isfinite(self.baseline) & members[:, None]
        expected = float(self.baseline[days].sum(dtype=float))
        if days.any(axis=1).sum() < MIN_PER_GROUP or expected <= 0:
            return None
        return expected, float(self.panel.values[days].sum(dtype=float))

    def _compared_days(self, period: slice) -> np.ndarray:
        """Mark each member's days that count: read, since their start, and with someone of each group read too."""
        panel = self.panel
        days = np.zeros_like(panel.is_read)
        days[:, period] = (panel.is_read & panel.has_started)[:, period]
        # A few members without a history would bring more noise than all the others together.
        if 2 * panel.has_history.sum() >= (panel.has_history | panel.is_read.any(axis=1)).sum():
            days &= panel.has_history[:, None]
        return days & days[self.is_target].any(axis=0) & days[~self.is_target].any(axis=0)


def detectable_saving_pct(kwh: np.ndarray, duration_days: int, targets: int, controls: int) -> tuple[float, int] | None:
    """Find the smallest saving that groups of these sizes would probably detect, and the days that it was tried on.

    `kwh` is members × days before the campaign. Stretches of those days stand in for the campaign, and the hardest to
    predict counts, so that the figure holds whatever the season to come. The result is None with too few readings.
    """
    members_read = np.isfinite(kwh).sum(axis=0)
    read_days = np.flatnonzero(2 * members_read > members_read.max(initial=0))
    if len(read_days) < 2 * MIN_EARLIER_DAYS:
        return None
    trial_days = min(duration_days, len(read_days) // 2)
    firsts = range(len(read_days) - trial_days, trial_days - 1, -DAYS_BETWEEN_TRIALS)
    trials = (_trial_spread(kwh[:, : read_days[first + trial_days - 1] + 1], read_days[first]) for first in firsts)
    if not (spreads := [spread for spread in trials if spread is not None]):
        return None
    margin = LONG_HISTORY_MARGIN if len(read_days) >= LONG_HISTORY_DAYS else SHORT_HISTORY_MARGIN
    return 100 * detectable_difference(margin * max(spreads), targets, controls), trial_days


def _trial_spread(kwh: np.ndarray, start: int) -> float | None:
    """Measure what the regression leaves unexplained of a member's relative use from day `start` on."""
    panel = Panel(kwh, np.full(len(kwh), start))
    outcomes = panel.relative(panel.has_started)
    usable = panel.has_history & np.isfinite(outcomes)
    if usable.sum() < 2 * MIN_PER_GROUP:
        return None
    covariates = panel.covariates(panel.has_started, np.full(kwh.shape, np.nan))
    design = np.column_stack([np.ones(len(kwh)), covariates])[usable]
    residuals = outcomes[usable] - design @ np.linalg.lstsq(design, outcomes[usable])[0]
    variance = residuals @ residuals / (len(design) - design.shape[1])
    return float(np.sqrt(variance / usable.mean()))  # members without readings add nothing to a comparison of use
