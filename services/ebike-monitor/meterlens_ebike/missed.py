"""Finds a charger whose plug-in was not seen, or not recognised, by how it goes on drawing."""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from meterlens_ebike.features import steady_features
from meterlens_ebike.history import History
from meterlens_ebike.signatures import (
    MAX_CHARGER_W,
    MIN_CHARGER_W,
    SINE,
    is_distorted,
    rectifier_part,
    split,
    watts,
)
from meterlens_ebike.steadiness import assess
from meterlens_ebike.tracking import Track, surroundings

# With no plug-in to go by, a load is watched for longer, and one that looks like a heater for longer still.
CREEP_WATCH_S, FLAT_WATCH_S, PFC_WATCH_S = 9 * 60.0, 29 * 60.0, 25 * 60.0
_UNKNOWN_START_S = 3600.0
_MOST_CANDIDATES = 4


def find_running_charger(history: History) -> Track | None:
    """A track that starts where this history first shows the charger."""
    for row, template in islice(_candidates(history), _MOST_CANDIDATES):
        # A step may have been caught half way, so the row after it is the first to be judged.
        during, before = History(history.rows[row + (row > 0) :]), History(history.rows[:row])
        distorted = is_distorted(template)
        found = assess(template, during, before, CREEP_WATCH_S if distorted else PFC_WATCH_S)
        if found.creeping or (found.flat and distorted and during.span_s >= FLAT_WATCH_S):
            at_s, volts, total = float(history.times_s[row]), float(history.volts[row]), history.signatures[row]
            base, floor, others = surroundings(template, total - template, before)
            return Track(
                stage="suspected",
                onset_s=at_s,
                earliest_s=float(history.times_s[row - 1]) if row else at_s - _UNKNOWN_START_S,
                plug_in_seen=False,
                template=template,
                volts=volts,
                last_s=at_s,
                last=total,
                features=steady_features(template, volts),
                base=base,
                floor=floor,
                others=others,
            )
    return None


def _candidates(history: History) -> Iterator[tuple[int, np.ndarray]]:
    """Steps of a charger's size and shape that have lasted, latest first; then a rectifier that was there all along."""
    if history.span_s < CREEP_WATCH_S:
        return
    signatures, ages_s = history.signatures, history.times_s[-1] - history.times_s
    steps_w = np.diff(watts(signatures))
    rows = ((steps_w > MIN_CHARGER_W) & (steps_w < MAX_CHARGER_W) & (ages_s[1:] > CREEP_WATCH_S)).nonzero()[0] + 1
    for row in rows[::-1].tolist():
        step = signatures[row] - signatures[row - 1]
        is_rectifier = is_distorted(step) and rectifier_part(step) is not None
        if is_rectifier or (ages_s[row] > PFC_WATCH_S and split(step, SINE * watts(step))[1] < 0.25):
            yield row, step
    standing = rectifier_part(signatures[0])
    if standing is not None and 1.3 * MIN_CHARGER_W < watts(standing) < MAX_CHARGER_W:
        yield 0, standing
