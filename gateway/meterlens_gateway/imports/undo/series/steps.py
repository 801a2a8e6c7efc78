"""The record of one operation on one series, and the replay by which any step can be left out.

A step keeps the values that it removed or withheld. What it added or found unchanged is in the series, so the step
keeps only where that lies. Rewinding the later steps brings those values back to where the step left them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from meterlens_gateway.imports.undo.series.operations import Merge, Operation, Rezone, Withdraw
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.series.arrays import Intervals
from meterlens_shared.series.edits import Edit, Period, SeriesKey, in_order, overlapping

_NO_RUNS = np.empty((0, 2), np.int64)


@dataclass(frozen=True)
class Step:
    position: int  # the order in which steps were taken
    job_number: int
    key: SeriesKey
    first_s: int
    last_s: int
    operation: Operation
    added: np.ndarray  # runs of neighbours in the series, as pairs of a first and a last start
    unchanged: np.ndarray
    removed: Intervals
    withheld: Intervals

    @classmethod
    def of(cls, position: int, job_number: int, key: SeriesKey, operation: Operation, edit: Edit) -> Self:
        return cls(
            position,
            job_number,
            key,
            *_reach(operation, edit),
            operation,
            _runs(edit.after, edit.added),
            _runs(edit.after, edit.unchanged),
            edit.removed,
            edit.withheld,
        )

    def given(self, after: Intervals) -> Intervals:
        """Rebuild what the file gave, from the series as the step left it."""
        return in_order([after[_in_runs(after, self.added) | _in_runs(after, self.unchanged)], self.withheld])

    def rewound(self, after: Intervals) -> Intervals:
        """Rebuild the series as the step found it."""
        kept = after[~_in_runs(after, self.added)]
        return in_order([kept, self.removed[~overlapping(self.removed, kept)]])

    def without(self, period: Period) -> Self:
        removed = self.removed[~period.selects(self.removed)]
        return replace(self, removed=removed, withheld=self.withheld[~period.selects(self.withheld)])


def entangled(steps: Sequence[Step], job_number: int) -> list[Step]:
    """Select a job's steps on a series, and the later ones that share time with them or with one another."""
    chosen = [step for step in steps if step.job_number == job_number]
    later = [step for step in steps if step.position >= chosen[0].position]
    while True:
        first_s = min(step.first_s for step in chosen)
        last_s = max(step.last_s for step in chosen)
        touching = [step for step in later if step.first_s < last_s and first_s < step.last_s]
        if len(touching) == len(chosen):
            return touching
        chosen = touching


def replay_without(state: Intervals, steps: Sequence[Step], job_number: int) -> tuple[Intervals, list[Step]]:
    """Rewind the steps, and take them again without one job's. Return the series, and the others' new steps."""
    surviving = []
    for step in reversed(steps):
        if step.job_number != job_number:
            surviving.append((step, step.given(state)))
        state = step.rewound(state)
    retaken = []
    for step, given in reversed(surviving):
        edit = step.operation.apply(state, given)
        retaken.append(Step.of(step.position, step.job_number, step.key, step.operation, edit))
        state = edit.after
    return state, retaken


def _reach(operation: Operation, edit: Edit) -> tuple[int, int]:
    """Find the time outside which nothing could have changed what the operation did."""
    match operation:
        case Rezone():
            return BEGINNING_S, FOREVER_S
        case Withdraw(spans=spans):
            return min(start_s for start_s, _ in spans), max(end_s for _, end_s in spans)
        case Merge():
            parts = [edit.added, edit.removed, edit.unchanged]
            if len(edit.withheld):
                parts += [edit.withheld, edit.after[overlapping(edit.after, edit.withheld)]]
            edges = [(int(part.start[0]), int(part.end[-1])) for part in parts if len(part.start)]
            return min((first for first, _ in edges), default=0), max((last for _, last in edges), default=1)


def _runs(series: Intervals, some: Intervals) -> np.ndarray:
    """Describe some of a series' intervals by the first and last start of each run of neighbours."""
    if not len(some.start):
        return _NO_RUNS
    if len(some.start) == len(series.start):
        return np.array([[some.start[0], some.start[-1]]])
    breaks = np.flatnonzero(np.diff(np.searchsorted(series.start, some.start)) > 1)
    return np.column_stack([some.start[np.append(0, breaks + 1)], some.start[np.append(breaks, -1)]])


def _in_runs(series: Intervals, runs: np.ndarray) -> np.ndarray:
    return np.searchsorted(runs[:, 0], series.start, "right") > np.searchsorted(runs[:, 1], series.start)
