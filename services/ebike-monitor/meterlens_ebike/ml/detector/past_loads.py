"""The loads that have been followed at a phase, and what their behaviour says about the next one like them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from meterlens_ebike.ml.detector.tracking import Track
from meterlens_ebike.ml.features.signatures import BINS
from meterlens_ebike.ml.features.similarity import Distances, measure_distances
from meterlens_shared.series.arrays import DAY_S

# One use of one load. Redis holds these bytes, so a change here is a new format of the state.
USE = np.dtype(
    [
        ("key_s", "<f8"),
        ("earliest_s", "<f8"),
        ("onset_s", "<f8"),
        ("opened_s", "<f8"),
        ("closed_s", "<f8"),  # infinite while it is followed
        ("delay_s", "<f4"),  # NaN if its plug-in was not seen
        ("best_log_odds", "<f4"),  # NaN if it was never reviewed
        ("last_level", "<f4"),
        ("has_tapered", "?"),
        ("template", "<f4", BINS),
    ]
)
_TIMES = ("earliest_s", "onset_s", "opened_s", "closed_s")
_MAX_USES = 64
_MAX_AGE_S = 30 * DAY_S
_LOG_ODDS = (-8, 3)  # the most that one use counts for, either way
_STEADY_LOG_ODDS = -3
_FULL_LEVEL = 0.6
# In tolerances. A computer starts at a different power each time, so its kin may differ more in that.
_SAME_SHAPE = 0.5
_KIN_POWER = 4
_KIN_SHAPE = 0.4


class Precedents(NamedTuple):
    """How the earlier uses of what seems the same appliance went. Means count one more use that says nothing."""

    known_share: float = 0.0  # n / (n + 1) of the uses that were reviewed
    log_odds: float = 0.0  # their mean, each at its best
    brief: int = 0  # too short to be reviewed
    cut_off: int = 0  # it was steady, and stopped at about its first power
    tapered: int = 0  # as a charge does
    kin_log_odds: float = 0.0  # the mean of loads of this shape at another power


@dataclass(frozen=True, slots=True)
class PastLoads:
    uses: np.ndarray  # of `USE`

    @classmethod
    def empty(cls) -> Self:
        return cls(np.empty(0, USE))

    def with_track(self, track: Track) -> "PastLoads":
        """Record a track as it now is, in place of any earlier record of it."""
        use = (
            track.key_s,
            track.earliest_s,
            track.onset_s,
            track.opened_s,
            np.inf if track.closed_s is None else track.closed_s,
            track.delay_s,
            np.nan if track.best_log_odds is None else track.best_log_odds,
            track.level,
            track.has_tapered,
            track.template,
        )
        is_kept = (self.uses["key_s"] != track.key_s) & (self.uses["closed_s"] > track.onset_s - _MAX_AGE_S)
        return PastLoads(np.concatenate((self.uses[is_kept][1 - _MAX_USES :], np.array([use], USE))))

    def select(self, is_kept: np.ndarray) -> "PastLoads":
        return PastLoads(self.uses[is_kept])

    def joined(self, other: "PastLoads", seconds: float) -> "PastLoads":
        """Add the uses that only `other` has, moved in time by `seconds`."""
        added = other.uses[~np.isin(other.uses["key_s"], self.uses["key_s"])]
        for name in _TIMES:
            added[name] += seconds
        return PastLoads(np.concatenate((self.uses, added))[-_MAX_USES:])

    def started_between(self, start_s: float, end_s: float) -> np.ndarray:
        """Tell of each use whether it may have started in this period."""
        return (self.uses["earliest_s"] < end_s) & (self.uses["onset_s"] > start_s)

    def distances(self, template: np.ndarray, delay_s: float) -> Distances:
        return measure_distances(self.uses["template"], self.uses["delay_s"], template, delay_s)

    def precedents(self, template: np.ndarray, delay_s: float, onset_s: float) -> Precedents:
        """Sum up how loads like this behaved, in the uses before `onset_s` that started or ended as a charge does."""
        is_telling = ~np.isnan(self.uses["delay_s"]) | self.uses["has_tapered"]
        earlier = self.select((self.uses["closed_s"] < onset_s) & is_telling)
        uses = earlier.uses
        if not len(uses):
            return Precedents()
        distances = earlier.distances(template, delay_s)
        is_same = (distances.power < 1) & (distances.shape < _SAME_SHAPE) & (distances.delay < 1)
        is_kin = ~is_same & (distances.power < _KIN_POWER) & (distances.shape < _KIN_SHAPE) & (distances.delay < 1)
        log_odds = np.where(uses["has_tapered"], _LOG_ODDS[1], uses["best_log_odds"].clip(*_LOG_ODDS))
        was_reviewed = ~np.isnan(log_odds)
        same = log_odds[is_same & was_reviewed]
        kin = log_odds[is_kin & was_reviewed]
        was_cut_off = (log_odds > _STEADY_LOG_ODDS) & (uses["last_level"] > _FULL_LEVEL) & ~uses["has_tapered"]
        return Precedents(
            known_share=len(same) / (len(same) + 1),
            log_odds=float(same.sum()) / (len(same) + 1),
            brief=int((is_same & ~was_reviewed).sum()),
            cut_off=int((is_same & was_cut_off).sum()),
            tapered=int((is_same & uses["has_tapered"]).sum()),
            kin_log_odds=float(kin.sum()) / (len(kin) + 1),
        )
