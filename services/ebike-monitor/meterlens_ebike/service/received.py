"""Windows as they arrive, and their reduction to what the detector keeps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from meterlens_ebike.ml.detector.clocks import MAX_AHEAD_S
from meterlens_ebike.ml.features.windows import Window, WindowSummary, summarize_windows
from meterlens_shared.errors import InvalidInput, NotFound, TooLarge

_SAMPLES_PER_PIECE = 100_000
_IN_THE_FUTURE = "`start` is more than an hour in the future. Check the meter's clock and its UTC offset."


@dataclass(frozen=True, slots=True)
class ReceivedWindow:
    meter_id: str
    phase: str | None
    window: Window | WindowSummary  # samples, or the signatures that the meter made of them


@dataclass(frozen=True, slots=True)
class InvalidWindow:
    meter_id: str | None
    error: InvalidInput | TooLarge | NotFound


class UsableWindow(NamedTuple):
    meter_id: str
    phase: str | None
    summary: WindowSummary


def summarize_received(
    items: Iterable[ReceivedWindow | InvalidWindow], now_s: float
) -> Iterator[UsableWindow | InvalidWindow]:
    """Summarise or refuse each item, in order."""
    for piece, sampled in _pieces(items):
        summaries = iter(summarize_windows(sampled))
        for item in piece:
            if isinstance(item, InvalidWindow):
                yield item
                continue
            summary = next(summaries) if isinstance(item.window, Window) else item.window
            if not isinstance(summary, WindowSummary):
                yield InvalidWindow(item.meter_id, summary)
            elif summary.start_s > now_s + MAX_AHEAD_S:
                yield InvalidWindow(item.meter_id, InvalidInput(_IN_THE_FUTURE))
            else:
                yield UsableWindow(item.meter_id, item.phase, summary)


def _pieces(
    items: Iterable[ReceivedWindow | InvalidWindow],
) -> Iterator[tuple[list[ReceivedWindow | InvalidWindow], list[Window]]]:
    """Cut a batch into pieces that fit in a processor's cache, and yield each with its windows of samples."""
    piece = []
    sampled = []
    samples = 0
    for item in items:
        piece.append(item)
        if isinstance(item, ReceivedWindow) and isinstance(item.window, Window):
            sampled.append(item.window)
            samples += len(item.window.volts)
        if samples > _SAMPLES_PER_PIECE:
            yield piece, sampled
            piece, sampled, samples = [], [], 0
    yield piece, sampled
