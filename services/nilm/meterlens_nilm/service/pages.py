"""Breakdowns and appliance runs of stored data, a page at a time."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from meterlens_nilm.ml.categories import Totals
from meterlens_nilm.repository import Owner
from meterlens_nilm.service.caveats import Caveats
from meterlens_nilm.service.estimates import Estimates, cached_answer
from meterlens_nilm.service.sources import ApplianceSource, Source
from meterlens_shared.clock import to_time
from meterlens_shared.platform import Platform
from meterlens_shared.schemas.nilm.appliances import (
    ApplianceRun,
    ApplianceRunPage,
    Basis,
    BreakdownPage,
    BreakdownRow,
    NilmMethod,
)
from meterlens_shared.series.arrays import DAY_S
from meterlens_shared.series.local_time import Step, step_edges
from meterlens_shared.store.records.meters import require_timezone
from meterlens_shared.web.routing import METER_STRIDE, encode_cursor

Row = TypeVar("Row")

# A page is a stretch of time, which bounds both its work and its rows.
_PAGE_S = {"hour": 31 * DAY_S, "day": 366 * DAY_S, "month": 366 * DAY_S, "runs": 92 * DAY_S}


class Period(NamedTuple):
    """The time that a request asks for, and where in it the page starts."""

    since_s: int
    until_s: int
    cursor: int


def breakdown(
    platform: Platform, owner: Owner, period: Period, step: Step, basis: Basis | None, method: NilmMethod | None
) -> BreakdownPage:
    """Give a page of energy by appliance or category, for each local hour, day or month."""
    query = ("nilm-breakdown", period, step)
    return cached_answer(
        platform, owner, basis, method, period[:2], query, lambda found: _breakdown_page(found, period, step)
    )


def appliance_runs(platform: Platform, owner: Owner, period: Period, method: NilmMethod | None) -> ApplianceRunPage:
    """Give a page of the appliances' runs."""
    query = ("nilm-runs", period)
    return cached_answer(
        platform, owner, "appliances", method, period[:2], query, lambda found: _runs_page(found, period)
    )


def _breakdown_page(found: Estimates, period: Period, step: Step) -> BreakdownPage:
    caveats = Caveats(found.basis)

    def read_page(source: Source, since_s: int, until_s: int) -> tuple[list[BreakdownRow], int]:
        edges = step_edges(since_s, min(until_s, since_s + _PAGE_S[step]), step, require_timezone(source.span.meter))
        edges = np.clip(edges, period.since_s, period.until_s)
        totals = source.totals(edges)
        caveats.add(source.span.meter.id, edges, totals)
        return list(_breakdown_rows(source.span.meter.id, edges, totals)), int(edges[-1])

    items, next_cursor = _first_page(found.sources, period, read_page)
    return BreakdownPage(
        items=items,
        next_cursor=next_cursor,
        basis=found.basis,
        model=found.model,
        reliability=found.reliability,
        note=caveats.note,
        cannot_tell=caveats.cannot_tell,
        skipped_meters=found.skipped,
    )


def _breakdown_rows(meter_id: str, edges: np.ndarray, totals: Totals) -> Iterator[BreakdownRow]:
    for index in np.flatnonzero(totals.covered_s):
        start_s, end_s = edges[index : index + 2]
        coverage = min(1, round(totals.covered_s[index] / (end_s - start_s), 4))
        common = {"meter_id": meter_id, "start": to_time(start_s), "end": to_time(end_s)}
        for name, kwh in totals.kwh.items():
            if not np.isnan(kwh[index]):
                yield BreakdownRow(**common, name=name, kwh=round(kwh[index], 6) + 0.0, coverage=coverage)


def _runs_page(found: Estimates, period: Period) -> ApplianceRunPage:
    def read_page(source: ApplianceSource, since_s: int, until_s: int) -> tuple[list[ApplianceRun], int]:
        end_s = min(until_s, since_s + _PAGE_S["runs"])
        runs = [
            ApplianceRun(
                meter_id=source.span.meter.id,
                appliance=run.appliance,
                start=to_time(run.start_s),
                duration_s=run.duration_s,
                kwh=round(run.kwh, 6),
            )
            for run in source.runs(since_s, end_s)
        ]
        return runs, end_s

    items, next_cursor = _first_page(found.sources, period, read_page)
    return ApplianceRunPage(
        items=items,
        next_cursor=next_cursor,
        model=found.model,
        reliability=found.reliability,
        skipped_meters=found.skipped,
    )


def _first_page(
    sources: Sequence[Source], period: Period, read_page: Callable[[Any, int, int], tuple[list[Row], int]]
) -> tuple[list[Row], str | None]:
    """Find the first page from the cursor on that has rows, and return them with the next cursor.

    `read_page` gives the rows from the start of a source's remaining time, and the time that they reach.
    """
    first, resume_s = divmod(period.cursor, METER_STRIDE)
    for number, source in enumerate(sources[first:], first):
        since_s = max(period.since_s, source.first_s, resume_s if number == first else 0)
        until_s = min(period.until_s, source.last_s)
        while since_s < until_s:
            rows, since_s = read_page(source, since_s, until_s)
            if rows:
                has_more = since_s < until_s or number + 1 < len(sources)
                return rows, encode_cursor(number * METER_STRIDE + since_s) if has_more else None
    return [], None
