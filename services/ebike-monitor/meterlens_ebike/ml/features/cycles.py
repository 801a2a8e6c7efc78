"""Cuts samples into mains cycles, and each cycle into bins. Each row of an array is one window."""

import numpy as np

from meterlens_ebike.ml.features.signatures import BINS
from meterlens_shared.errors import InvalidInput

MAX_FREQUENCY_ERROR = 0.08
_SLACK_SAMPLES = 0.3  # a cycle that lacks no more than this counts as whole
_BIN_EDGES = np.arange(2 * BINS + 1) / (2 * BINS)
_UNITS = 2.0**24  # in a volt or an amp. numpy's running sums are ten times as fast on integers


def find_cycles(volts: np.ndarray, period: float) -> tuple[np.ndarray, np.ndarray]:
    """Find where each cycle starts, in samples, from the one that a window's start cuts through.

    Also return the column of the cycle that each window's end cuts through. Any after it are padding.
    """
    zeros, counts = _rising_zeros(volts, period)
    lasts = counts.cumsum() - 1
    firsts = lasts - counts + 1
    periods = zeros[1:] - zeros[:-1]
    periods[lasts[:-1]] = period  # from one window to the next
    if np.abs(periods - period).max() > MAX_FREQUENCY_ERROR * period:
        raise _no_mains()
    first_periods = periods[firsts]
    last_periods = periods[lasts - 1]
    earlier = ((zeros[firsts] + _SLACK_SAMPLES) // first_periods).astype(int) + 1
    later = ((volts.shape[1] - zeros[lasts] + _SLACK_SAMPLES) // last_periods).astype(int)
    last_columns = earlier + counts + later - 1
    wanted = (firsts - earlier)[:, None] + np.arange(last_columns.max() + 2)
    nearest = np.minimum(np.maximum(wanted, firsts[:, None]), lasts[:, None])
    beyond = wanted - nearest
    return zeros[nearest] + beyond * np.where(beyond < 0, first_periods[:, None], last_periods[:, None]), last_columns


def bin_cycles(amps: np.ndarray, zeros: np.ndarray) -> np.ndarray:
    """Average the current into 32 bins of each cycle, counting none outside the window."""
    windows, samples = amps.shape
    periods = (zeros[:, 1:] - zeros[:, :-1])[..., None]
    places = periods * _BIN_EDGES
    places += zeros[:, :-1, None]
    places.clip(1e-6, samples, out=places)
    places += np.arange(0, windows * samples, samples)[:, None, None]
    ends = np.ceil(places)
    places -= ends
    cut = ends.astype(int) - 1  # the sample in which each bin ends
    running = _running_sum(amps).take(cut)
    parts = amps.take(cut) * places
    return ((running[..., 1:] - running[..., :-1]) / _UNITS + parts[..., 1:] - parts[..., :-1]) * (2 * BINS / periods)


def _rising_zeros(volts: np.ndarray, period: float) -> tuple[np.ndarray, np.ndarray]:
    """Find all windows' rising zeros, end to end, and how many each window has."""
    windows, samples = volts.shape
    width = round(period / 3)  # a mean over a third of a cycle removes noise and the third harmonic
    running = _running_sum(volts)
    negative = running[width:] < running[:-width]
    before = (negative[:-1] > negative[1:]).nonzero()[0]
    before = before[before % samples < samples - width - 1]  # the others span two windows
    rows, columns = np.divmod(before, samples)
    counts = np.bincount(rows, minlength=windows)
    if counts.min() < samples / period * (1 - MAX_FREQUENCY_ERROR) - 2:
        raise _no_mains()
    below, above = (running[place + width] - running[place] for place in (before, before + 1))
    return columns + below / (below - above) + width / 2 + 1, counts


def _running_sum(rows: np.ndarray) -> np.ndarray:
    """Add up all the rows end to end, in `_UNITS`."""
    units = np.empty(rows.size, np.int64)
    np.multiply(rows.ravel(), _UNITS, out=units, casting="unsafe")
    return units.cumsum(out=units)


def _no_mains() -> InvalidInput:
    return InvalidInput(
        f"There is no mains voltage within {MAX_FREQUENCY_ERROR:.0%} of mains_hz throughout the window. "
        "Check mains_hz, sample_rate_hz and that voltage comes first in each pair."
    )
