"""Reads the public data that the shipped equipment model learns from. Rows marked `scored` are kept apart."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from meterlens_nilm.ml.equipment.net_load import SLOT_H, SLOT_S, SLOTS
from meterlens_shared.ml.sun import Location
from meterlens_shared.series.arrays import DAY_S, HOUR_S, Intervals
from meterlens_shared.series.local_time import day_grid, weekday_of

YEAR_DAYS = 364
CREDITS = [
    "Low Carbon London: UK Power Networks, CC BY",
    "Charging sessions: Sørensen, Lindberg, Sartori and Andresen 2021, CC BY 4.0",
    "Konstanz solar output: ISC Konstanz, through Open Power System Data, CC BY 4.0",
    "Sydney solar output: Ausgrid, CC BY 3.0 AU",
    "Bosch e-bike charging curve: hansij66/ebike-charger, CC0",
    "Simulated weather, heating, cooling, panels and other loads from Meterlens",
]


class Sessions(NamedTuple):
    """One driver's charging sessions. Times are local hours since a Monday's midnight."""

    plug_in_h: np.ndarray
    plug_out_h: np.ndarray
    kwh: np.ndarray


class Roof(NamedTuple):
    """A year of panels' output from midwinter on, as days × half-hours in kW per peak kW."""

    output: np.ndarray
    midnight_s: np.ndarray
    location: Location


@dataclass(frozen=True)
class Corpus:
    homes: dict[str, np.ndarray]  # a year from 1 January, as days × half-hours in kW
    drivers: list[Sessions]
    roofs: list[Roof]
    ebike_curve: np.ndarray  # a full charge in equal steps of time, as shares of the highest power


def read_corpus(data: Path, *, scored: bool = False) -> Corpus:
    """Read the homes, drivers and roofs that may be trained on, or else those that are kept for scoring."""
    homes = data / "homes"
    drivers = pl.read_parquet(homes / "ev_sessions.parquet").filter(scored=scored).sort("driver", "plug_in")
    return Corpus(
        _read_london(homes / "london", scored),
        [_sessions(own) for own in drivers.partition_by("driver")],
        _read_roofs(homes / "submetered", scored),
        _read_ebike_curve(data / "ebike" / "ebike_charge_curves.csv"),
    )


def as_intervals(readings: pl.DataFrame, column: str) -> Intervals:
    """Turn one meter's evenly spaced rows into intervals."""
    start = readings["timestamp"].dt.epoch("s").to_numpy()
    kwh = readings[column].to_numpy()
    return Intervals(start, start + np.diff(start).min(), kwh, np.zeros(len(start), np.uint8))[np.isfinite(kwh)]


def _read_meters(folder: Path, scored: bool) -> list[tuple[dict, pl.DataFrame]]:
    meters = pl.read_parquet(folder / "meters.parquet").filter(scored=scored).sort("meter_id")
    readings = pl.scan_parquet(folder / "readings.parquet").filter(pl.col("meter_id").is_in(list(meters["meter_id"])))
    by_meter = readings.collect().partition_by("meter_id", as_dict=True)
    return [(meter, by_meter[meter["meter_id"],].sort("timestamp")) for meter in meters.iter_rows(named=True)]


def _read_london(folder: Path, scored: bool) -> dict[str, np.ndarray]:
    grids = {
        meter["meter_id"]: day_grid(as_intervals(readings, "kwh"), meter["timezone"])[1]
        for meter, readings in _read_meters(folder, scored)
    }
    return {id_: (kwh[:YEAR_DAYS] / SLOT_H).astype(np.float32) for id_, kwh in grids.items() if len(kwh) >= YEAR_DAYS}


def _sessions(own: pl.DataFrame) -> Sessions:
    plug_in_s, plug_out_s = (own[column].dt.epoch("s").to_numpy() for column in ("plug_in", "plug_out"))
    first_day = plug_in_s[:1] // DAY_S
    monday_s = (first_day - weekday_of(first_day)) * DAY_S
    return Sessions((plug_in_s - monday_s) / HOUR_S, (plug_out_s - monday_s) / HOUR_S, own["kwh"].to_numpy())


def _read_roofs(folder: Path, scored: bool) -> list[Roof]:
    roofs = []
    for meter, readings in _read_meters(folder, scored):
        solar = as_intervals(readings, "solar_kwh")
        if solar.kwh.any():
            location = Location(meter["latitude"], meter["longitude"])
            offset_s = round(location.longitude / 15) * HOUR_S
            midnight_s = (solar.start[0] // DAY_S + np.arange(YEAR_DAYS)) * DAY_S - offset_s
            time_s = midnight_s[:, None] + (np.arange(SLOTS) + 0.5) * SLOT_S
            output = np.interp(time_s, (solar.start + solar.end) / 2, solar.kwh / solar.kwh.max())
            month = (midnight_s + offset_s).astype("datetime64[s]").astype("datetime64[M]").astype(int) % 12
            midwinter = np.argmax(month == (0 if location.latitude > 0 else 6))
            roofs.append(Roof(np.roll(output, -midwinter, axis=0), np.roll(midnight_s, -midwinter), location))
    return roofs


def _read_ebike_curve(path: Path) -> np.ndarray:
    """Take the last battery of the session that ran to full: a slow rise, and then a taper."""
    power_w = pl.read_csv(path).filter(session="dualfullcharge")["power_w"].to_numpy()
    charging_w = power_w[power_w > 0]
    changeover = np.argmin(np.diff(charging_w[: charging_w.argmax()])) + 1
    return np.array([part.mean() for part in np.array_split(charging_w[changeover:] / charging_w.max(), 12)])
