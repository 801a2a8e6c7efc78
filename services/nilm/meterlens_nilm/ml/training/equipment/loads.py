"""Simulated equipment, each as days × half-hours in kW. Ratings and habits are assumed, and drawn from wide ranges."""

from itertools import accumulate

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from meterlens_nilm.ml.equipment.net_load import SLOT_H, SLOTS
from meterlens_nilm.ml.training.equipment.public_data import Sessions
from meterlens_shared.ml.sun import SunPosition, clear_sky_output

_HOUR = (np.arange(SLOTS) + 0.5) * SLOT_H
_WEEK_H = 7 * 24
_CHARGERS_KW = (2.3, 2.9, 3.6, 5.8, 7.2, 9.6, 11)
_CHARGER_SHARES = (0.16, 0.06, 0.3, 0.06, 0.3, 0.03, 0.09)
_EBIKE_TAPER_STEPS = 4  # of the curve's 12


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def blocks(days: int, start_h: np.ndarray, hours: np.ndarray | float, kw: np.ndarray | float) -> np.ndarray:
    """Add up blocks of constant power, as each half-hour's mean."""
    start_h, hours, kw = (values.ravel() for values in np.broadcast_arrays(start_h, hours, kw))
    slot, part = np.divmod(np.clip(np.append(start_h, start_h + hours) / SLOT_H, 0, days * SLOTS), 1)
    change = np.append(kw, -kw)
    steps = np.bincount(
        np.append(slot, slot + 1).astype(int), np.append(change * (1 - part), change * part), days * SLOTS
    )
    return np.maximum(steps[: days * SLOTS].cumsum().round(6), 0).reshape(days, SLOTS)


def temperature(rng: Generator, day_of_year: np.ndarray, latitude: float) -> np.ndarray:
    """Simulate °C, with seasons, spells of a few days and a daily swing. The year starts in midwinter."""
    mean_c = 34 - 0.46 * abs(latitude) + rng.normal(0, 1.5)
    daily_c = mean_c - rng.uniform(5, 12) * np.cos(2 * np.pi * (day_of_year - 20) / 365)
    daily_c += 3 * _spells(rng, len(day_of_year), 0.75)
    smooth_c = np.interp(np.arange(len(daily_c) * SLOTS) / SLOTS - 0.5, np.arange(len(daily_c)), daily_c)
    return smooth_c.reshape(-1, SLOTS) + rng.uniform(3, 8) * np.cos(2 * np.pi * (_HOUR - 15) / 24)


def ev(rng: Generator, days: int, drivers: list[Sessions], scale: float = 1) -> tuple[np.ndarray, float]:
    """Charge a real driver's sessions, or a steady commuter's, and return the power and the charger's rating.

    `scale` multiplies each session's energy.
    """
    kw = rng.choice(_CHARGERS_KW, p=_CHARGER_SHARES) * rng.uniform(0.88, 1.05)
    if rng.random() < 0.75:
        plug_in_h, plug_out_h, kwh = _repeated(rng, drivers[rng.integers(len(drivers))], days)
        kwh = kwh * rng.uniform(0.75, 1.25)
        timer_chance = 0.35
    else:
        plug_in_h, plug_out_h, kwh = _commutes(rng, days)
        timer_chance = 0.6
    kwh = kwh * scale
    start_h = plug_in_h
    if rng.random() < timer_chance:  # a timer waits for cheap hours, if the car stays long enough
        timer_h = plug_in_h + (rng.integers(-4, 6) / 2 - plug_in_h) % 24
        start_h = np.where(timer_h + kwh / kw <= plug_out_h, timer_h, plug_in_h)
    hours = np.minimum(kwh / kw, plug_out_h - start_h)
    power = blocks(days, start_h, hours, kw * rng.normal(1, rng.uniform(0, 0.02), len(hours)))
    if rng.random() < 0.3:
        power += blocks(days, start_h + hours, rng.uniform(0.1, 0.8), kw * rng.uniform(0.2, 0.6))
    return np.minimum(power, 1.05 * kw), kw


def ebike(rng: Generator, days: int, curve: np.ndarray) -> np.ndarray:
    """Charge along a real charger's curve, rescaled, from part empty, mostly at a usual hour."""
    day = np.flatnonzero(rng.random(days) < rng.uniform(1.5, 6.5) / 7)
    usual_h = rng.uniform(17, 23.5) if rng.random() < 0.9 else rng.uniform(7, 17)
    is_usual = rng.random(len(day)) < rng.uniform(0.7, 1)
    hour = np.where(is_usual, rng.normal(usual_h, rng.uniform(0.4, 1.6), len(day)), rng.uniform(7, 23, len(day)))
    bulk_steps = len(curve) - _EBIKE_TAPER_STEPS
    bulk_h = rng.uniform(2.3, 6.5) * rng.uniform(0.35, 1.15, (len(day), 1))
    taper_h = rng.uniform(0.5, 2)
    hours = np.where(np.arange(len(curve)) < bulk_steps, bulk_h / bulk_steps, taper_h / _EBIKE_TAPER_STEPS)
    start_h = (24 * day + hour)[:, None] + hours.cumsum(axis=1) - hours
    return blocks(days, start_h, hours, rng.uniform(0.09, 0.34) * curve)


def panels(rng: Generator, sun: SunPosition, temp_c: np.ndarray, latitude: float) -> np.ndarray:
    """Simulate kW per rated kW under a sky that is cloudier toward the poles and in winter."""
    days = len(temp_c)
    tilt = rng.uniform(10, 20 + 0.5 * latitude)
    azimuth = 180 + np.clip(rng.normal(0, 40), -100, 100)
    output = clear_sky_output(sun, tilt, azimuth)
    if rng.random() < 0.25:  # on two faces of the roof
        output = (output + clear_sky_output(sun, tilt, azimuth + rng.choice([-90, 90, 180]))) / 2
    horizon = np.where(sun.east > 0, *rng.uniform(0.01, 0.3, 2))
    output *= np.clip(sun.up / horizon, 0.4, 1) * (1 - 0.004 * (temp_c + 28 * output - 25)) * 0.9

    sunny = (47 - latitude) / 11 + rng.normal(0, 0.4) + 1.5 * (sun.up.max(axis=1) - 0.8) + _spells(rng, days, 0.4)
    clearness = np.clip(0.66 + 0.3 * sunny, rng.uniform(0.05, 0.25, days), 1)[:, None]
    passing = _spells(rng, days * SLOTS, 0.8).reshape(days, SLOTS) * (0.015 + clearness * (1 - clearness))
    output *= np.clip(clearness + passing, 0.03, 1.08) * rng.normal(1, 0.025, (days, 1))
    return np.minimum(output, rng.uniform(0.7, 1.2))  # the inverter's limit


def air_conditioning(rng: Generator, temp_c: np.ndarray) -> np.ndarray:
    """Cool by a thermostat, which is left on or is switched on for some hours of hot days."""
    rated_kw = rng.uniform(1, 5.5)
    degrees = _lagged(temp_c, rng.uniform(1, 5)) - rng.uniform(20, 27)
    duty = degrees / rng.uniform(6, 16)
    if rng.random() < 0.55:
        days = len(temp_c)
        start_h = 24 * np.arange(days) + rng.normal(rng.uniform(11, 18), rng.uniform(0, 2.5), days)
        is_used = (degrees.max(axis=1) > 0) & (rng.random(days) < rng.uniform(0.5, 1))
        hours = rng.uniform(3, 10) * rng.uniform(0.4, 1.4, days)
        pull_down = blocks(days, start_h, hours * rng.uniform(0.05, 0.5), is_used * 1.0)
        duty = blocks(days, start_h, hours, is_used * 1.0) * np.clip(duty + 0.25, 0, 1) + pull_down
    return rated_kw * _cycled(rng, duty) * (1 + 0.015 * (temp_c - 30))


def heating(rng: Generator, temp_c: np.ndarray) -> np.ndarray:
    """Heat with storage heaters on a night timer, or with a heat pump or radiators on a thermostat."""
    days = len(temp_c)
    balance_c = rng.uniform(12, 18)
    if rng.random() < 0.3:
        heaters = rng.integers(2, 6)
        degrees = np.maximum(balance_c - temp_c.mean(axis=1, keepdims=True), 0)
        hours = np.minimum(degrees * rng.uniform(0.2, 0.6, heaters) * rng.lognormal(0, 0.15, (days, heaters)), 7)
        start_h = 24 * np.arange(days)[:, None] + rng.integers(-4, 4) / 2
        return blocks(days, start_h, hours, rng.uniform(0.8, 2.6, heaters))
    duty = (balance_c - _lagged(temp_c, rng.uniform(2, 14))) / rng.uniform(18, 40)
    schedule = np.where((rng.uniform(5, 7) > _HOUR) | (_HOUR > 22.5), rng.uniform(0, 1), 1)
    schedule *= np.where((_HOUR > 9) & (_HOUR < 16), rng.uniform(0.2, 1), 1)
    return log_uniform(rng, 1.5, 7) * _cycled(rng, duty * schedule / schedule.mean())


def water_heater(rng: Generator, days: int) -> np.ndarray:
    midnight_h = 24 * np.arange(days)[:, None]
    kw = rng.uniform(1.8, 4.5)
    if rng.random() < 0.5:  # on a timer
        hours = rng.uniform(3, 10) / kw * rng.lognormal(0, rng.uniform(0.1, 0.35), (days, 1))
        return blocks(days, midnight_h + rng.integers(-4, 12) / 2, hours, kw)
    start_h = midnight_h + rng.normal([7.5, 14, 20], [1, 3, 1.5], (days, 3))
    return np.minimum(blocks(days, start_h, rng.gamma(2, rng.uniform(0.4, 1.1), (days, 3)) / kw, kw), kw)


def pool_pump(rng: Generator, days: int) -> np.ndarray:
    start_h = rng.uniform(6, 13) if rng.random() < 0.7 else rng.uniform(0, 24)
    return blocks(days, 24 * np.arange(days) + start_h, rng.uniform(3, 9), rng.uniform(0.4, 2.3))


def dryer_or_oven(rng: Generator, days: int) -> np.ndarray:
    """Run up to three loads in a row, each with its element cycling toward the end."""
    day = np.flatnonzero(rng.random(days) < rng.uniform(0.15, 0.6))
    shape = (len(day), 3)
    start_h = (24 * day + rng.uniform(8, 21, len(day)))[:, None] + rng.uniform(0.9, 1.8, shape).cumsum(axis=1) - 1
    kw = rng.uniform(2, 5.5) * (rng.random(shape) < [1, 0.45, 0.2])
    full_h = rng.uniform(0.2, 0.6, shape)
    return blocks(days, start_h, full_h, kw) + blocks(days, start_h + full_h, 0.4, kw * rng.uniform(0.2, 0.7, shape))


def daytime_load(rng: Generator, days: int) -> np.ndarray:
    """Run a load for some hours of most days, as people at home do, and timers that are set for the sun."""
    day = np.flatnonzero(rng.random(days) < rng.uniform(0.5, 1.1))
    hours = rng.uniform(2, 8) * rng.uniform(0.5, 1.3, len(day))
    start_h = 24 * day + rng.normal(rng.uniform(11, 14), rng.uniform(0.3, 2), len(day)) - hours / 2
    power = blocks(days, start_h, hours, log_uniform(rng, 0.2, 1.8) * rng.lognormal(0, 0.3, len(day)))
    return power * rng.gamma(4, 1 / 4, power.shape)


def overnight_load(rng: Generator, days: int) -> np.ndarray:
    """Run a load from the evening to the morning, such as a fan, a heater or a dehumidifier."""
    day = np.flatnonzero(rng.random(days) < rng.uniform(0.5, 1.2))
    start_h = 24 * day + rng.normal(rng.uniform(16, 22), rng.uniform(0, 1.2), len(day))
    end_h = 24 * day + rng.normal(rng.uniform(29, 34), rng.uniform(0, 1), len(day))
    power = blocks(days, start_h, np.maximum(end_h - start_h, 0), log_uniform(rng, 0.03, 1.5))
    return power * rng.lognormal(0, rng.uniform(0, 0.4), power.shape)


def hours_out(rng: Generator, days: int) -> np.ndarray:
    """Give the share of each half-hour in which nobody is at home, for people who work on most days."""
    day = np.flatnonzero(rng.random(days) < rng.uniform(0.3, 1))
    start_h = 24 * day + rng.normal(rng.uniform(7, 10), rng.uniform(0, 1), len(day))
    return blocks(days, start_h, rng.uniform(5, 10) * rng.uniform(0.8, 1.1, len(day)), 1)


def battery(rng: Generator, surplus_kw: np.ndarray) -> np.ndarray:
    """Charge from the panels' surplus, and discharge, as negative power, into the home's deficit."""
    capacity_kwh = rng.uniform(3, 13)
    wanted_kwh = np.clip(surplus_kw.ravel(), -capacity_kwh / 2, capacity_kwh / 2) * rng.uniform(0.95, 1) * SLOT_H
    stored_kwh = accumulate(wanted_kwh.tolist(), lambda held, more: min(max(held + more, 0), capacity_kwh), initial=0.0)
    return np.diff(list(stored_kwh)).reshape(surplus_kw.shape) / SLOT_H


def seldom(rng: Generator, kw: np.ndarray) -> np.ndarray:
    """Thin a car's charging out, as for a driver who mostly charges elsewhere or is away for weeks."""
    days = len(kw)
    is_home = rng.random(days) < rng.uniform(0.2, 1)
    is_home[rng.integers(days) :][: rng.integers(days // 3)] = False
    return kw * np.roll(np.repeat(is_home, SLOTS), SLOTS // 2).reshape(kw.shape)  # from noon to noon


def _commutes(rng: Generator, days: int) -> Sessions:
    """Plug in on some evenings, every few days, on every working day or on nearly every day."""
    day = np.arange(days)
    habits = (
        rng.random(days) < rng.uniform(0.2, 0.7),
        day % rng.integers(2, 5) == 0,
        (day + rng.integers(7)) % 7 < 5,
        rng.random(days) < rng.uniform(0.7, 1.3),
    )
    day = day[habits[rng.choice(len(habits), p=(0.25, 0.15, 0.2, 0.4))]]
    kwh = rng.uniform(9, 28) * rng.lognormal(0, rng.uniform(0, 0.4), len(day))
    return Sessions(24 * day + rng.normal(rng.uniform(17, 22), 0.7, len(day)), 24 * day + 32.0, kwh)


def _repeated(rng: Generator, sessions: Sessions, days: int) -> Sessions:
    """Repeat a driver's weeks to fill the days, from a random one on."""
    weeks = int(sessions.plug_in_h[-1] // _WEEK_H) + 1
    shifts_h = _WEEK_H * (weeks * np.arange(days // (7 * weeks) + 2)[:, None] - rng.integers(weeks)) + rng.normal(
        0, 0.7
    )
    plug_in_h = sessions.plug_in_h + shifts_h
    inside = (plug_in_h > -24) & (plug_in_h < 24 * days)
    kwh = np.broadcast_to(sessions.kwh, inside.shape)
    return Sessions(plug_in_h[inside], (sessions.plug_out_h + shifts_h)[inside], kwh[inside])


def _spells(rng: Generator, size: int, persistence: float) -> np.ndarray:
    """Draw autocorrelated noise with a variance of 1."""
    gain = np.sqrt(1 - persistence**2)
    return lfilter([gain], [1, -persistence], rng.standard_normal(size), zi=[persistence * rng.normal()])[0]


def _lagged(temp_c: np.ndarray, hours: float) -> np.ndarray:
    share = SLOT_H / (hours + SLOT_H)
    return lfilter([share], [1, share - 1], temp_c.ravel() - temp_c[0, 0]).reshape(temp_c.shape) + temp_c[0, 0]


def _cycled(rng: Generator, duty: np.ndarray) -> np.ndarray:
    """Turn a duty into the share of each half-hour that a cycling unit runs, with days that differ."""
    duty = np.clip(duty * rng.lognormal(0, 0.2, (len(duty), 1)), 0, 1)
    if rng.random() < 0.25:  # few, long runs
        run = rng.uniform(1, 3)
        owed = duty.ravel().cumsum() // run * run
        done = np.minimum.accumulate(owed - np.arange(duty.size)) + np.arange(duty.size)
        return np.diff(done, prepend=0).reshape(duty.shape) * rng.uniform(0.8, 1, duty.shape)
    return np.clip(duty + rng.uniform(0.1, 0.9) * duty * (1.05 - duty) * rng.standard_normal(duty.shape), 0, 1)
