"""Replies as frames that can be plotted. A server's reply and one made without a server go the same way."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from meterlens import plots
from meterlens.frames import Frame, Library, from_polars
from meterlens_shared.frames import typed_table
from meterlens_shared.schemas.forecast.forecasts import ForecastRow
from meterlens_shared.schemas.nilm.appliances import BreakdownRow
from meterlens_shared.schemas.nilm.equipment import EquipmentItem

if TYPE_CHECKING:
    from plotly.graph_objects import Figure

Reply = Mapping[str, Any]  # as JSON has it


@dataclass(frozen=True, eq=False)
class Result:
    """An answer: its rows are `frame`, and all else that the reply says is in `details`."""

    _table: pl.DataFrame
    details: dict[str, Any]
    _library: Library
    _draw: Callable[[pl.DataFrame, Reply], "Figure"] = field(repr=False)

    @cached_property
    def frame(self) -> Frame:
        return from_polars(self._table, self._library)

    def plot(self) -> "Figure":
        """Return a Plotly figure. A notebook shows it; elsewhere, call its `show` or `write_html`."""
        return self._draw(self._table, self.details)

    def __repr__(self) -> str:
        return f"{self.frame!r}\ndetails: {', '.join(self.details) or 'none'}"


def _details(reply: Reply) -> dict[str, Any]:
    return {name: value for name, value in reply.items() if name not in ("items", "next_cursor")}


def readings_result(table: pl.DataFrame, receipt: Reply, library: Library) -> Result:
    return Result(table, dict(receipt), library, plots.plot_readings)


def forecast_result(reply: Reply, library: Library) -> Result:
    table = typed_table(ForecastRow, reply["items"], reply["timezone"])
    return Result(table, _details(reply), library, plots.plot_forecast)


def equipment_result(reply: Reply, library: Library) -> Result:
    return Result(typed_table(EquipmentItem, reply["items"]), _details(reply), library, plots.plot_equipment)


def breakdown_result(replies: Iterable[Reply], timezone: str, library: Library) -> Result:
    """Join a breakdown's pages, with the caveats of them all."""
    pages = list(replies)
    table = typed_table(BreakdownRow, [row for page in pages for row in page["items"]], timezone)
    caveats = {
        "note": max((page["note"] for page in pages), key=len),
        "cannot_tell": [entry for page in pages for entry in page["cannot_tell"]],
    }
    return Result(table, _details(pages[0]) | caveats, library, plots.plot_breakdown)


def disaggregation_result(samples: pl.DataFrame, reply: Reply, library: Library) -> Result:
    """Set each appliance's estimated power beside the samples that it was estimated from."""
    appliances = [dict(appliance) for appliance in reply["appliances"]]
    estimates = [pl.Series(f"{own['name']}_w", own.pop("power_w"), pl.Float64).fill_nan(None) for own in appliances]
    details = {**reply, "appliances": appliances}
    return Result(samples.with_columns(estimates), details, library, plots.plot_appliance_power)
