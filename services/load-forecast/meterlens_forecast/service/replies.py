"""A forecast's arrays as the API's flat rows, with what they rest on."""

import math
from typing import Any, NamedTuple, TypeVar

import numpy as np

from meterlens_forecast.ml.energy import EnergyRows
from meterlens_forecast.ml.features.cleaning import Notes
from meterlens_forecast.ml.features.temperature import WeatherSource
from meterlens_forecast.ml.features.workdays import first_unannounced_year
from meterlens_forecast.ml.forecasting import EnergyForecast
from meterlens_forecast.service.inputs import ForecastInputs
from meterlens_shared.consumption.series import Steps
from meterlens_shared.schemas.common import ModelRef, Schema, is_stale
from meterlens_shared.schemas.forecast.forecasts import (
    ForecastFallback,
    ForecastQuery,
    ForecastRow,
    ForecastTotal,
    LoadForecast,
    PeakReply,
)
from meterlens_shared.series.arrays import DAY_S

SOURCE_NAMES = np.array([source.name.lower() for source in WeatherSource])
OLD_READINGS_DAYS = 7
REPORTING_DAYS = 7

Columns = dict[str, list[Any]]
Row = TypeVar("Row", bound=Schema)
Reply = TypeVar("Reply", LoadForecast, PeakReply)


class ActualSteps(NamedTuple):
    """The readings for `actual_kwh`, in steps no longer than the rows."""

    edges: np.ndarray
    steps: Steps


def forecast_reply(
    inputs: ForecastInputs, forecast: EnergyForecast, query: ForecastQuery, model: ModelRef, actual: ActualSteps | None
) -> LoadForecast:
    frame = inputs.frame
    times = [frame.local_time(edge) for edge in forecast.edges.tolist()]
    temp_c, source = _temperatures(inputs, forecast.edges)
    columns = {
        "start": times[:-1],
        "end": times[1:],
        **_energy_columns(forecast.rows),
        "temp_c": numbers(temp_c.round(1)),
        "temperature_source": SOURCE_NAMES[source].tolist(),
        **_actual_columns(actual, forecast.edges),
    }
    rows = rows_of(ForecastRow, columns)
    total = {name: values[0] for name, values in _energy_columns(forecast.total).items()}
    meters = inputs.total.meters
    skipped = inputs.skipped
    own_days = int(np.isfinite(inputs.series.days.kw).sum())
    return LoadForecast(
        items=rows,
        model=model,
        step=query.step,
        level=query.level,
        timezone=frame.timezone,
        total=ForecastTotal(start=times[0], end=times[-1], **total),
        peak=max(rows, key=lambda row: row.kwh),
        data_until=frame.local_time(inputs.end_s),
        stale=False,
        history_days=own_days if inputs.borrowed else forecast.history_days,
        from_peers=inputs.borrowed is not None,
        meters=meters,
        reporting_share=_read_share(inputs) * meters / (meters + len(skipped)),
        skipped_meters=skipped,
        temperature_sources=SOURCE_NAMES[np.unique(source)].tolist(),
        holidays=inputs.subject.place.region.code,
        fallbacks=list_fallbacks(inputs, forecast.notes, forecast.edges, source),
    )


def dated(reply: Reply) -> Reply:
    """Mark a reply whose readings are old. That changes with the clock, so it is not cached."""
    if not is_stale(reply.data_until):
        return reply
    detail = f"The readings that it rests on end on {reply.data_until:%Y-%m-%d}. It takes no account of anything since."
    fallbacks = [*reply.fallbacks, ForecastFallback(code="stale", detail=detail)]
    return reply.model_copy(update={"stale": True, "fallbacks": fallbacks})


def rows_of(schema: type[Row], columns: Columns) -> list[Row]:
    return [schema(**dict(zip(columns, values, strict=True))) for values in zip(*columns.values(), strict=True)]


def _energy_columns(energy: EnergyRows) -> Columns:
    names = ("expected_kwh", "lower_kwh", "kwh", "upper_kwh", "temperature_kwh", "calendar_kwh")
    return dict(zip(names, map(numbers, [energy.expected_kwh, *energy.kwh.T, *energy.parts.T]), strict=True))


def _actual_columns(actual: ActualSteps | None, edges: np.ndarray) -> Columns:
    """Sum what was read in each row, and apart from it the estimate for its gaps. A large gap makes both null."""
    names = ("actual_kwh", "estimated_kwh", "reporting_share")
    if actual is None:
        return {name: [None] * (len(edges) - 1) for name in names}
    steps = actual.steps
    read_kwh, estimated_kwh, read_hours, hours = (
        _by_row(values, actual.edges, edges)
        for values in (steps.read_kwh, steps.estimated_kwh, steps.coverage * steps.hours, steps.hours)
    )
    columns = np.where(np.isnan(estimated_kwh), np.nan, read_kwh), estimated_kwh, read_hours / hours
    return dict(zip(names, map(numbers, columns), strict=True))


def _read_share(inputs: ForecastInputs) -> float:
    """Measure the share of the meters and time that was read in the last whole days."""
    whole_days = inputs.frame.index("day", inputs.end_s)
    return round(float(inputs.series.days.coverage[:whole_days][-REPORTING_DAYS:].mean()), 4)


def _temperatures(inputs: ForecastInputs, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find each row's mean temperature in °C, and the least certain source among its days."""
    frame = inputs.frame
    hours = slice(frame.index("hour", edges[0]), frame.index("hour", edges[-1] - 1) + 1)
    hour_edges = frame.edges["hour"][hours.start : hours.stop + 1]
    day = frame.hour_day[hours]
    weather = inputs.history.weather
    day_source = weather.source if inputs.history.uses_temperature else np.full(frame.days, WeatherSource.NONE)
    source = _by_row(day_source[day], hour_edges, edges, np.maximum)
    temp_c = _by_row(weather.hourly_c[day, frame.hour_clock[hours]], hour_edges, edges)
    temp_c /= _by_row(np.ones(len(day)), hour_edges, edges)
    return np.where(source == WeatherSource.NONE, np.nan, temp_c), source


def list_fallbacks(
    inputs: ForecastInputs, notes: Notes, edges: np.ndarray, source: np.ndarray
) -> list[ForecastFallback]:
    """Name all that a forecast of the time between `edges` had to do without, beside the method's own `notes`."""
    notes = notes | _weather_notes(inputs, edges, source) | _calendar_notes(inputs, edges) | _meter_notes(inputs, edges)
    return [ForecastFallback(code=code, detail=detail) for code, detail in notes.items()]


def _weather_notes(inputs: ForecastInputs, edges: np.ndarray, source: np.ndarray) -> Notes:
    notes = {}
    if (source == WeatherSource.NORMAL).any():
        notes["seasonal_normal"] = (
            "Days without a weather forecast use the site's seasonal normal, with wider intervals."
        )
    if (source == WeatherSource.NONE).any():
        notes["no_temperature"] = (
            "Some or all days have no temperature. Set the meter's `site_id` and import its weather."
        )
    irradiance = inputs.history.irradiance
    days = slice(inputs.frame.index("day", edges[0]), inputs.frame.index("day", edges[-1] - 1) + 1)
    if irradiance and inputs.history.exports and not irradiance.is_real[days].all():
        notes["no_irradiance"] = (
            "Days without `irradiance_w_m2` in the site's weather go by the sun's position and the usual cloud."
        )
    return notes


def _calendar_notes(inputs: ForecastInputs, edges: np.ndarray) -> Notes:
    place = inputs.subject.place
    notes = {}
    if place.region.country is None:
        notes["no_holidays"] = "No holidays are known here, so only weekends count. Set the meter's `country`."
    if place.unknown_subdivision:
        notes["unknown_subdivision"] = (
            f"The meter's `subdivision` is not one of {place.region.country}'s, so the holidays are those of "
            f"{place.region.code}. Set its ISO 3166-2 code."
        )
    years = range(inputs.frame.local_time(edges[0]).year, inputs.frame.local_time(edges[-1] - 1).year + 1)
    if year := first_unannounced_year(place.region.country, years):
        notes["holidays_unannounced"] = (
            f"The make-up workdays and extended holidays of {year} are not known, so only the statutory days count. "
            "Upgrade the `holidays` package once they are announced."
        )
    return notes


def _meter_notes(inputs: ForecastInputs, edges: np.ndarray) -> Notes:
    notes = {}
    if inputs.borrowed:
        notes["peer_pattern"] = (
            f"There is under a week of readings, so this is the pattern of {inputs.borrowed.peers} similar meters, "
            "at this one's size."
        )
    if inputs.series.export_left_out:
        notes["export_left_out"] = "Recent export readings are missing, so import is forecast and not the net load."
    if inputs.subject.place.is_mixed:
        notes["mixed_places"] = (
            "The meters lie in several places. The commonest one's clock, holidays and weather apply."
        )
    if inputs.total.meters > 1 and _read_share(inputs) < 1:
        notes["estimated_meters"] = "Meters that missed readings were estimated."
    if (age_days := int(edges[0] - inputs.end_s) // DAY_S) >= OLD_READINGS_DAYS:
        notes["old_readings"] = f"The readings end {age_days} days before this forecast starts."
    return notes


def _by_row(values: np.ndarray, step_edges: np.ndarray, edges: np.ndarray, combine: np.ufunc = np.add) -> np.ndarray:
    """Combine the steps between `step_edges` into the rows between `edges`. A row within a step takes that step."""
    firsts = np.searchsorted(step_edges, edges[:-1], "right") - 1
    return combine.reduceat(values[: np.searchsorted(step_edges, edges[-1])], firsts)


def numbers(values: np.ndarray) -> list[float | None]:
    """Round for JSON, which gets null for NaN, and no negative zero."""
    rounded = (values.round(6) + 0.0).tolist()
    return [None if math.isnan(value) else value for value in rounded] if np.isnan(values).any() else rounded
