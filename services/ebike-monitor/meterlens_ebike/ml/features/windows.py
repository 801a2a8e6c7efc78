"""Checks a window of samples and reduces it to one signature per mains cycle."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from meterlens_ebike.ml.features.cycles import bin_cycles, find_cycles
from meterlens_ebike.ml.features.signatures import BINS, fold, interquartile_mean, watts
from meterlens_shared.errors import InvalidInput, TooLarge

MIN_WINDOW_S = 0.2
MAX_WINDOW_S = 10.0
MIN_RMS_VOLTS = 50.0
MAX_PEAK_VOLTS = 2000.0
MAX_PEAK_AMPS = 10_000.0
PLATEAU_CYCLES = 25  # those over which a load's signature is averaged
_MIN_SAMPLES_PER_CYCLE = 100  # fewer are upsampled
_FULL_SCALE_COUNTS = 32_000
_KAISER_BETA = 7
# A window is flat if every cycle is this close to their mean: a floor in VA, plus a share of the mean.
_FLAT_VA = 10
_FLAT_SHARE = 0.005


@dataclass(frozen=True, slots=True)
class Window:
    """Voltage and current sampled together. `start_s` is in seconds since the Unix epoch."""

    start_s: float
    sample_rate_hz: float
    mains_hz: float
    volts: np.ndarray
    amps: np.ndarray


class Edges(NamedTuple):
    """The two cycles that a window cuts through, either of which may hold an inrush.

    Added to its other part, from the neighbouring window, each is whole again.
    """

    head_share: float  # of the first cycle, that lies in the window
    tail_share: float
    cycles: np.ndarray


NO_EDGES = Edges(0.0, 0.0, np.zeros((2, BINS), np.float32))


class WindowSummary(NamedTuple):
    """What the detector keeps of a window. If it is flat, `cycles` is one signature that stands for them all."""

    start_s: float
    duration_s: float
    mains_hz: float
    volts: float  # RMS
    low_w: float
    high_w: float
    cycles: np.ndarray
    edges: Edges = NO_EDGES

    @property
    def is_flat(self) -> bool:
        return len(self.cycles) == 1

    @property
    def cycle_count(self) -> int:
        """How many whole cycles it has."""
        if not self.is_flat:
            return len(self.cycles)
        return round(self.duration_s * self.mains_hz - self.edges.head_share - self.edges.tail_share)

    @property
    def end_s(self) -> float:
        return self.start_s + self.duration_s

    @property
    def signature(self) -> np.ndarray:
        """The load as the window ends."""
        return (self.cycles[0] if self.is_flat else interquartile_mean(self.cycles[-PLATEAU_CYCLES:])).astype(float)


def decode_pairs(body: bytes, volts_per_count: float, amps_per_count: float) -> tuple[np.ndarray, np.ndarray]:
    """Convert little-endian int16 pairs to volts and amps."""
    if len(body) % 4:
        raise InvalidInput(
            f"The body has {len(body)} bytes. Send whole int16 pairs of voltage and current, 4 bytes each."
        )
    counts = np.frombuffer(body, "<i2")
    return counts[::2] * volts_per_count, counts[1::2] * amps_per_count


def encode_pairs(window: Window) -> tuple[bytes, float, float]:
    """Convert a window to int16 pairs, and return them with the volts and amps per count at which they just fit."""
    volts_per_count = max(float(np.abs(window.volts).max()), 1) / _FULL_SCALE_COUNTS
    amps_per_count = max(float(np.abs(window.amps).max()), 1) / _FULL_SCALE_COUNTS
    counts = np.column_stack((window.volts / volts_per_count, window.amps / amps_per_count))
    return counts.round().astype("<i2").tobytes(), volts_per_count, amps_per_count


def summarize_window(window: Window, max_duration_s: float = MAX_WINDOW_S) -> WindowSummary:
    """Reduce a window to its cycles' signatures, or raise `InvalidInput` or `TooLarge` if it cannot be used."""
    return _summarize_alike([window], max_duration_s)[0]


def summarize_windows(windows: Sequence[Window]) -> list[WindowSummary | InvalidInput | TooLarge]:
    """Reduce windows together, which is several times as fast. One that cannot be used gives its error."""
    groups = defaultdict(list)
    for place, window in enumerate(windows):
        groups[len(window.volts), len(window.amps), window.sample_rate_hz, window.mains_hz].append(place)
    results: dict[int, WindowSummary | InvalidInput | TooLarge] = {}
    waiting = list(groups.values())
    while waiting:
        places = waiting.pop()
        try:
            results.update(zip(places, _summarize_alike([windows[place] for place in places]), strict=True))
        except (InvalidInput, TooLarge) as error:
            if len(places) == 1:
                results[places[0]] = error.with_traceback(None)
            else:
                waiting += [places[::2], places[1::2]]
    return [results[place] for place in range(len(windows))]


def summarize_cycles(
    start_s: float, duration_s: float, mains_hz: float, volts: float, cycles: np.ndarray
) -> WindowSummary:
    """Summarise a window that is given as one signature per cycle."""
    mean = cycles.sum(axis=0) / len(cycles)
    if _is_flat(cycles - mean, mean):
        cycles = mean[None]
    return WindowSummary(start_s, duration_s, mains_hz, volts, *_power_range(cycles), cycles.astype(np.float32))


def _summarize_alike(windows: Sequence[Window], max_duration_s: float = MAX_WINDOW_S) -> list[WindowSummary]:
    """Summarise windows of one length, rate and frequency, each as a row of arrays. Raise if any cannot be used."""
    first = windows[0]
    duration_s = len(first.volts) / first.sample_rate_hz
    _check_length(first, max_duration_s)
    volts = np.array([window.volts for window in windows], float)
    amps = np.array([window.amps for window in windows], float)
    rms_volts = _checked_rms_volts(volts, amps)
    period = first.sample_rate_hz / first.mains_hz
    if period < _MIN_SAMPLES_PER_CYCLE:
        factor = int(np.ceil(_MIN_SAMPLES_PER_CYCLE / period))
        volts, amps = (np.array([_upsample(row, factor) for row in rows]) for rows in (volts, amps))
        period *= factor
    zeros, lasts = find_cycles(volts, period)
    cycles = fold(bin_cycles(amps, zeros)) * rms_volts[:, None, None]

    rows = np.arange(len(windows))
    periods = zeros[:, 1:] - zeros[:, :-1]
    heads = zeros[:, 1] / periods[:, 1]
    tails = (volts.shape[1] - zeros[rows, lasts]) / periods[rows, lasts - 1]
    cut_cycles = np.stack((cycles[:, 0], cycles[rows, lasts]), axis=1, dtype=np.float32)
    edges = map(Edges, heads.tolist(), tails.tolist(), cut_cycles)
    return [
        WindowSummary(window.start_s, duration_s, first.mains_hz, rms, *kept, own_edges)
        for window, rms, kept, own_edges in zip(
            windows, rms_volts.tolist(), _kept_cycles(cycles[:, 1:], lasts - 1), edges, strict=True
        )
    ]


def _kept_cycles(cycles: np.ndarray, counts: np.ndarray) -> Iterator[tuple[float, float, np.ndarray]]:
    """Yield each row's lowest and highest power, and its first `counts` cycles or, if they are flat, their mean."""
    is_whole = (np.arange(cycles.shape[1]) < counts[:, None])[..., None]
    means = is_whole.mT / counts[:, None, None] @ cycles
    are_flat = _is_flat((cycles - means) * is_whole, means[:, 0]).tolist()
    for row, (mean, mean_w) in enumerate(zip(means.astype(np.float32), watts(means[:, 0]).tolist(), strict=True)):
        if are_flat[row]:
            yield mean_w, mean_w, mean
        else:
            whole = cycles[row, : counts[row]]
            yield *_power_range(whole), whole.astype(np.float32)


def _is_flat(departures: np.ndarray, mean: np.ndarray) -> Any:
    """Tell of a window, or of each, whether all its cycles lie close to their mean."""
    tolerance_va = _FLAT_VA + _FLAT_SHARE * (np.vecdot(mean, mean) / BINS) ** 0.5
    return np.einsum("...i,...i->...", departures, departures).max(axis=-1) < BINS * tolerance_va**2


def _power_range(cycles: np.ndarray) -> tuple[float, float]:
    power_w = watts(cycles).tolist()
    return min(power_w), max(power_w)


def _check_length(window: Window, max_duration_s: float) -> None:
    samples = len(window.volts)
    duration_s = samples / window.sample_rate_hz
    if samples != len(window.amps):
        raise InvalidInput(f"There are {samples} voltages and {len(window.amps)} currents. Sample them together.")
    if samples - 1 > max_duration_s * window.sample_rate_hz:
        raise TooLarge(f"The samples cover {duration_s:.2f} s. Send at most {max_duration_s:g} s at a time.")
    if samples + 1 < MIN_WINDOW_S * window.sample_rate_hz:
        raise InvalidInput(f"The samples cover {duration_s:.3f} s. Send at least {MIN_WINDOW_S} s.")


def _checked_rms_volts(volts: np.ndarray, amps: np.ndarray) -> np.ndarray:
    for name, values, limit in (("voltage", volts, MAX_PEAK_VOLTS), ("current", amps, MAX_PEAK_AMPS)):
        if not -limit <= values.min() <= values.max() <= limit:
            raise InvalidInput(f"A {name} is not a finite number within ±{limit:g}. Check the samples and their scale.")
    rms_volts = (np.vecdot(volts, volts) / volts.shape[1]) ** 0.5
    if (lowest := rms_volts.min()) < MIN_RMS_VOLTS:
        raise InvalidInput(f"There is no mains voltage: {lowest:.1f} V RMS. Check the voltage channel and its scale.")
    return rms_volts


def _upsample(samples: np.ndarray, factor: int, reach: int = 8) -> np.ndarray:
    """Interpolate with a windowed sinc. Without it, a slow meter's harmonics would vary with its sampling phase."""
    sinc = np.sinc(np.arange(-reach * factor, reach * factor + 1) / factor)
    taps = sinc * np.kaiser(len(sinc), _KAISER_BETA)
    spaced = np.zeros((len(samples) + 2 * reach) * factor)
    spaced[::factor] = np.pad(samples, reach, mode="reflect", reflect_type="odd")
    return np.convolve(spaced, taps, "valid")[: len(samples) * factor]
