"""A home's readings as four-week blocks, the unit that all features are computed on."""

from dataclasses import dataclass

import numpy as np

BLOCK_DAYS = 28  # As in the paper.
SLOTS = 48
WEEKEND = np.arange(BLOCK_DAYS) % 7 >= 5
MIN_COVERAGE = 0.5
DEAD_SHARE = 0.9  # A meter that repeats one value this often says nothing about the home.
_FIRST_MONDAY = 4  # 5 January 1970.
# Where a gap is filled from, in days: the same weekday first, then the nearest day.
_DONORS = np.array([7, -7, 14, *(sign * days for days in range(1, 14) if days != 7 for sign in (1, -1))])


@dataclass(frozen=True)
class Blocks:
    """A home's usable blocks, newest first."""

    kwh: np.ndarray  # blocks × 28 days × 48 half-hours without gaps, each block rotated to start on a Monday
    last_day: np.ndarray  # since 1970
    days_used: int  # days' worth of real readings in them


def count_true(marks: np.ndarray) -> np.ndarray:
    """Count along the last axis. As bits, that is several times quicker than a sum."""
    return np.einsum("...b->...", np.bitwise_count(np.packbits(marks, axis=-1)), dtype=np.int32)


def cut_blocks(kwh: np.ndarray, first_day: int) -> Blocks:
    """Lay blocks back from the newest readings, stepping over empty stretches and dropping unusable blocks.

    `kwh` is days × 48 half-hours by the local clock, with NaN for gaps; `first_day` counts days from 1970.
    """
    # Rounding makes sums of 15-minute readings equal the same energy sent as 30 or 60.
    padded = np.full((BLOCK_DAYS + len(kwh), SLOTS), np.nan)
    kwh.round(7, out=padded[BLOCK_DAYS:])
    first_day -= BLOCK_DAYS
    slots_read = SLOTS - count_true(np.isnan(padded))
    days = np.flatnonzero(slots_read >= MIN_COVERAGE * SLOTS)
    last_days = []
    left = len(days)
    while left:
        last_days.append(int(days[left - 1]))
        left = int(days.searchsorted(last_days[-1] - BLOCK_DAYS, "right"))
    last = np.array(last_days, np.int32)
    start = last[:, None] + 1 - BLOCK_DAYS
    rows = start + (np.arange(BLOCK_DAYS) - (first_day + start - _FIRST_MONDAY) % 7) % BLOCK_DAYS
    blocks = padded[rows]
    read = slots_read[rows].sum(axis=1)

    gaps = BLOCK_DAYS * SLOTS - read
    is_usable = _is_plainly_usable(blocks, gaps)
    for index in np.flatnonzero(~is_usable):
        is_usable[index] = _is_usable(blocks[index])
    kept = blocks if is_usable.all() else blocks[is_usable]
    if gaps.any():
        _fill_gaps(kept)
    return Blocks(kept, first_day + last[is_usable], round(read[is_usable].sum() / SLOTS))


def _is_plainly_usable(blocks: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Screen blocks cheaply. In a dead one, only the gaps and a few other values can set its two fortnights apart."""
    differs = blocks[:, : BLOCK_DAYS // 2] != blocks[:, BLOCK_DAYS // 2 :]
    is_alive = count_true(differs).sum(axis=1) > (1 - DEAD_SHARE) * BLOCK_DAYS * SLOTS + gaps
    return is_alive & (gaps < BLOCK_DAYS)  # too few to leave a time of day without any reading


def _is_usable(block: np.ndarray) -> bool:
    gaps = np.isnan(block)
    values = np.sort(block[~gaps])
    if len(values) < MIN_COVERAGE * block.size or gaps.all(axis=0).any():
        return False
    return bool(np.count_nonzero(values == values[len(values) // 2]) / len(values) < DEAD_SHARE)


def _fill_gaps(blocks: np.ndarray) -> None:
    """Copy other days' real readings into gaps, in place. A mean would make the home look steadier than it is."""
    block, day, slot = np.unravel_index(np.flatnonzero(np.isnan(blocks)), blocks.shape)
    donors = blocks[block[:, None], (day[:, None] - _DONORS) % BLOCK_DAYS, slot[:, None]]
    blocks[block, day, slot] = donors[np.arange(len(day)), np.isnan(donors).argmin(axis=1)]
