"""The binary message in which a meter sends signatures in place of samples. docs/guides/meter-vendor.md defines it.

It holds the first cycle's signature, and then each later cycle as 16 small steps from the one before.
"""

import struct
from collections.abc import Iterable, Iterator

import numpy as np

from meterlens_ebike.ml.features.cycles import MAX_FREQUENCY_ERROR
from meterlens_ebike.ml.features.events import is_contiguous
from meterlens_ebike.ml.features.signatures import BINS, watts
from meterlens_ebike.ml.features.windows import (
    MAX_PEAK_AMPS,
    MAX_PEAK_VOLTS,
    MAX_WINDOW_S,
    MIN_RMS_VOLTS,
    WindowSummary,
    summarize_cycles,
)
from meterlens_shared.errors import InvalidInput, TooLarge

CONTENT_TYPE = "application/vnd.meterlens.signatures"
VERSION = 1
PHASES = (None, "L1", "L2", "L3")
# Version, phase, nominal Hz, flags, start in ms since the epoch, seconds, RMS volts, later cycles, signature.
_HEADER = struct.Struct(f"<BBBBqffH{BINS}f")
_STEPS = np.dtype([("shift", "u1"), ("steps", "i1", BINS)])
_UNIT_VA = 0.25  # of a step whose shift is 0
_MAX_STEP = 127
_MAX_SHIFT = 20
_MIN_DURATION_S = 0.14  # the whole cycles of a window of 0.2 s
_MAX_START_MS = 2**47


def encode_message(window: WindowSummary, phase: str | None = None) -> bytes:
    """Encode a window of whole cycles, such as `whole_cycles` gives."""
    rows = np.zeros(len(window.cycles) - 1, _STEPS)
    decoded = window.cycles[0].astype(float)
    for place, cycle in enumerate(window.cycles[1:]):
        units = (cycle - decoded) / _UNIT_VA  # from what the reader has, so that rounding never adds up
        shift = (int(np.ceil(np.abs(units).max() / _MAX_STEP)) - 1).bit_length() if units.any() else 0
        steps = np.floor(units / 2**shift + 0.5)
        rows[place] = shift, steps
        decoded += steps * 2**shift * _UNIT_VA
    about = VERSION, PHASES.index(phase), round(window.mains_hz), 0, round(window.start_s * 1000)
    return _HEADER.pack(*about, window.duration_s, window.volts, len(rows), *window.cycles[0]) + rows.tobytes()


def message_length(data: bytes | memoryview) -> int:
    """Read the length of the message that `data` starts with."""
    if len(data) < _HEADER.size or data[0] != VERSION:
        raise InvalidInput(f"A message of signatures starts with the byte {VERSION}, and has {_HEADER.size} or more.")
    length: int = _HEADER.size + _HEADER.unpack_from(data)[7] * _STEPS.itemsize
    if len(data) < length:
        raise InvalidInput(f"A message of signatures is cut short: its cycles need {length} bytes, not {len(data)}.")
    return length


def decode_message(data: bytes | memoryview) -> tuple[str | None, WindowSummary]:
    """Read one message's phase and window, or raise `InvalidInput` or `TooLarge` if it cannot be used."""
    if (length := message_length(data)) != len(data):
        raise InvalidInput(f"There are {len(data)} bytes, and the message's cycles need {length}. Send one message.")
    _, phase, mains_hz, flags, start_ms, duration_s, volts, later, *first = _HEADER.unpack_from(data)
    if phase >= len(PHASES) or mains_hz not in (50, 60) or flags or abs(start_ms) > _MAX_START_MS:
        raise InvalidInput("The phase must be 0 to 3, the mains 50 or 60, the flags 0 and the start in milliseconds.")
    _check_measurements(duration_s, mains_hz, volts, later, first)
    start_s = start_ms / 1000
    if not later:
        cycle = np.array([first], np.float32)
        power_w = float(watts(cycle[0]))
        return PHASES[phase], WindowSummary(start_s, duration_s, mains_hz, volts, power_w, power_w, cycle)
    rows = np.frombuffer(data, _STEPS, later, _HEADER.size)
    if rows["shift"].max() > _MAX_SHIFT:
        raise InvalidInput(f"A cycle's shift is over {_MAX_SHIFT}.")
    steps = rows["steps"] * (_UNIT_VA * 2.0 ** rows["shift"])[:, None]
    cycles = np.concatenate(([first], steps)).cumsum(axis=0)
    return PHASES[phase], summarize_cycles(start_s, duration_s, mains_hz, volts, cycles)


def _check_measurements(duration_s: float, mains_hz: int, volts: float, later: int, first: list[float]) -> None:
    if duration_s > MAX_WINDOW_S * (1 + MAX_FREQUENCY_ERROR):
        raise TooLarge(f"The cycles cover {duration_s:.2f} s. Send at most {MAX_WINDOW_S:g} s at a time.")
    if not duration_s >= _MIN_DURATION_S:
        raise InvalidInput(f"The cycles cover {duration_s:.3f} s. Send at least {_MIN_DURATION_S} s.")
    if later and abs((later + 1) / duration_s / mains_hz - 1) > MAX_FREQUENCY_ERROR:
        raise InvalidInput(f"{later + 1} cycles in {duration_s:.3f} s are not {mains_hz} Hz. Check the duration.")
    if not MIN_RMS_VOLTS <= volts <= MAX_PEAK_VOLTS:
        raise InvalidInput(f"There is no mains voltage: {volts:.1f} V RMS. Check the voltage channel and its scale.")
    if not sum(map(abs, first)) <= BINS * MAX_PEAK_AMPS * volts:
        raise InvalidInput(f"The signature is not finite, or its current is over {MAX_PEAK_AMPS:g} A. Check its scale.")


def whole_cycles(windows: Iterable[WindowSummary]) -> Iterator[WindowSummary]:
    """Cut sampled windows at the voltage's rising zeros. A cycle that two windows share goes with the later one."""
    previous = None
    for window in windows:
        head, tail, cut_cycles = window.edges
        count = window.cycle_count
        period_s = window.duration_s / (head + count + tail)
        start_s = window.start_s + head * period_s
        cycles = np.broadcast_to(window.cycles, (count, BINS))
        if previous and is_contiguous(previous, window):
            start_s -= period_s
            cycles = np.concatenate((previous.edges.cycles[1:] + cut_cycles[:1], cycles))
        yield summarize_cycles(start_s, len(cycles) * period_s, window.mains_hz, window.volts, cycles.astype(float))
        previous = window
