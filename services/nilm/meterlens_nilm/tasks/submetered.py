"""Gathers the store's sub-metered homes for a training."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from meterlens_nilm import repository
from meterlens_nilm.ml.appliances import SOLAR, UNEXPLAINED
from meterlens_nilm.ml.features.grid import CELL_S, MAX_STEP_CELLS, MAX_STEP_S, durations, median_step_s, to_cells
from meterlens_nilm.ml.homes import Home
from meterlens_nilm.ml.training.validation import MIN_DAYS_PER_HOME
from meterlens_shared.consumption.spans import Span, Tenure
from meterlens_shared.errors import InvalidInput, NotApplicable, NotFound, OptedOut
from meterlens_shared.ml.split import sample
from meterlens_shared.platform import Platform
from meterlens_shared.series.arrays import DAY_S, Samples

# These bound a job's memory. Each home gives its latest days.
MAX_HOMES = 200
MAX_HOME_DAYS = 1000
MAX_DAYS_PER_HOME = 120
MAX_APPLIANCES = 24


def read_homes(platform: Platform) -> Iterator[Home]:
    """Read the current tenure of each sub-metered meter that has no customer, or one who may be profiled.

    A home is named after its customer, if any, so that validation never parts one household's meters.
    """
    appliances = repository.read_submetered_appliances(platform)
    tenures = _choose_tenures(platform, appliances)
    names = {name for tenure in tenures for name in appliances[tenure.meter.id]}
    if len(names) > MAX_APPLIANCES or names & {UNEXPLAINED, SOLAR}:
        raise InvalidInput(
            f"The sub-meters have {len(names)} appliance names. Use at most {MAX_APPLIANCES}, the same for the same "
            f"kind of appliance in every home, and not {UNEXPLAINED!r} or {SOLAR!r}."
        )
    for tenure in tenures:
        length_s = min(MAX_DAYS_PER_HOME, MAX_HOME_DAYS // len(tenures)) * DAY_S
        own = appliances[tenure.meter.id]
        span = repository.read_power_span(platform, tenure)
        until_s = _find_end_of_submetering(platform, span, own, length_s) if span else None
        if until_s and (home := _read_home(platform, tenure, own, max(until_s - length_s, tenure.since_s), until_s)):
            yield home


def _choose_tenures(platform: Platform, meter_ids: Collection[str]) -> list[Tenure]:
    tenures = []
    for meter_id in sample(meter_ids, len(meter_ids)):
        with suppress(OptedOut, NotApplicable, NotFound):
            tenures.append(repository.read_profiled_tenure(platform, meter_id))
        if len(tenures) == MAX_HOMES:
            break
    return tenures


def _find_end_of_submetering(platform: Platform, span: Span, appliances: list[str], length_s: int) -> int | None:
    """Look back, `length_s` at a time, for the last sub-metered sample. Sub-meters often stop before the mains does."""
    for until_s in range(span.last_s, span.first_s, -length_s):
        since_s = max(until_s - length_s, span.tenure.since_s)
        powers = (repository.read_power(platform, span.meter.id, since_s, until_s, name) for name in appliances)
        if ends := [int(power.time[-1]) for power in powers if len(power)]:
            return max(ends) + 1
    return None


def _read_home(platform: Platform, tenure: Tenure, appliances: list[str], since_s: int, until_s: int) -> Home | None:
    """Read a home from the minute in which its sub-meters begin, if they and the mains overlap for long enough."""
    meter = tenure.meter
    start_s = since_s - since_s % MAX_STEP_S

    def cells(power: Samples) -> np.ndarray:
        return to_cells(power.time, power.value, start_s // CELL_S, (until_s - start_s) // CELL_S + 1)

    mains = repository.read_power(platform, meter.id, since_s, until_s)
    duration_s = durations(mains.time)
    metered = {name: cells(repository.read_power(platform, meter.id, since_s, until_s, name)) for name in appliances}
    home = Home(meter.customer_id or meter.id, start_s, CELL_S, cells(mains[duration_s > 0]), metered)
    both = np.flatnonzero(~np.isnan(home.mains_w) & ~np.isnan(list(metered.values())).all(axis=0))
    if len(both) * CELL_S < MIN_DAYS_PER_HOME * DAY_S - MAX_STEP_S:
        return None
    first = int(both[0] - both[0] % MAX_STEP_CELLS)
    return home.part(first, int(both[-1]) + 1).averaged(min(MAX_STEP_S, median_step_s(duration_s[duration_s > 0])))
