"""Changes series so that the change can be undone, undoes it, and forgets the values that must not come back."""

from collections.abc import Mapping
from typing import cast

from sqlalchemy import Connection

from meterlens_gateway.imports.undo.series import repository
from meterlens_gateway.imports.undo.series.operations import Operation, Rezone, Withdraw
from meterlens_gateway.imports.undo.series.registers import forget_registers
from meterlens_gateway.imports.undo.series.steps import Step, entangled, replay_without
from meterlens_shared.clock import BEGINNING_S, FOREVER_S
from meterlens_shared.series.arrays import DAY_S, Channel, Intervals
from meterlens_shared.series.edits import Edit, Period, SeriesKey, SeriesKind, difference
from meterlens_shared.store.series.readings import apply_edits, read_readings
from meterlens_shared.store.series.samples import apply_sample_edit, read_sample_days


def store_edits(connection: Connection, job_number: int, operation: Operation, edits: Mapping[SeriesKey, Edit]) -> None:
    """Store what an operation made of some series, and a step for each."""
    _store(connection, edits)
    numbered = enumerate(edits.items(), repository.next_position(connection))
    repository.insert_steps(connection, [Step.of(at, job_number, key, operation, edit) for at, (key, edit) in numbered])


def alter_series(connection: Connection, job_number: int, operation: Withdraw | Rezone, key: SeriesKey) -> Edit:
    """Apply to a whole series an operation that takes no values from a file."""
    edit = operation.apply(_read_days(connection, key, BEGINNING_S, FOREVER_S), Intervals.empty())
    store_edits(connection, job_number, operation, {key: edit})
    return edit


def undo_series(connection: Connection, job_number: int, key: SeriesKey) -> Edit:
    """Make a series what it would be without one job's steps."""
    steps = repository.read_steps(connection, *key)
    if not any(step.job_number == job_number for step in steps):
        return Edit(Intervals.empty(), Intervals.empty())  # erased meanwhile
    steps = entangled(steps, job_number)
    before = _read_days(connection, key, min(step.first_s for step in steps), max(step.last_s for step in steps))
    after, retaken = replay_without(before, steps, job_number)
    edit = difference(before, after)
    _store(connection, {key: edit})
    repository.replace_steps(connection, steps, retaken)
    return edit


def forget_values(connection: Connection, kind: SeriesKind, meter_id: str, period: Period) -> None:
    """Take a period's values out of a meter's steps, so that no undo brings them back."""
    old = []
    new = []
    periods: dict[str, Period] = {}  # by series, where the values lay when each step was taken
    for step in reversed(repository.read_steps(connection, kind, meter_id)):
        own = periods.get(step.key.name, period)
        if isinstance(step.operation, Rezone):
            own = periods[step.key.name] = step.operation.origin_of(own)
        if step.first_s < own.until_s and own.since_s < step.last_s:
            old.append(step)
            if step.first_s < own.since_s or own.until_s < step.last_s:
                new.append(step.without(own))
    repository.replace_steps(connection, old, new)
    if kind == "readings":
        forget_registers(connection, meter_id, period)


def _read_days(connection: Connection, key: SeriesKey, first_s: int, last_s: int) -> Intervals:
    if key.kind != "readings":
        return read_sample_days(connection, key, first_s, last_s)
    since_s = first_s // DAY_S * DAY_S
    return read_readings(connection, key.owner_id, cast(Channel, key.name), since_s, (last_s // DAY_S + 1) * DAY_S)


def _store(connection: Connection, edits: Mapping[SeriesKey, Edit]) -> None:
    apply_edits(connection, {key: edit for key, edit in edits.items() if key.kind == "readings"})
    for key, edit in edits.items():
        if key.kind != "readings":
            apply_sample_edit(connection, key, edit)
