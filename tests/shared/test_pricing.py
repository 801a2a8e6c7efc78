"""Each expected cost is worked out on paper, in the comment beside it."""

from datetime import date, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from pydantic import ValidationError

from meterlens_shared.pricing import schedule_prices, slots_of, tariff_prices
from meterlens_shared.schemas.nilm.tariffs import Tariff
from meterlens_shared.series.arrays import Intervals

NIGHT = {"start": "00:30", "end": "07:30", "price_per_kwh": 0.1}
TIERS = [{"above_kwh": 100, "extra_per_kwh": 0.05}, {"above_kwh": 200, "extra_per_kwh": 0.2}]


def tariff(**terms):
    return Tariff(**{"id": "t", "name": "T", "currency": "gbp", "price_per_kwh": 0.3} | terms)


def one_kw(since, until, zone="Europe/London", step_s=3600):
    """The slots of a local period, and readings of a steady 1 kW from the year before it."""
    start_s, end_s = (int(datetime.fromisoformat(t).replace(tzinfo=ZoneInfo(zone)).timestamp()) for t in (since, until))
    start = np.arange(start_s // step_s * step_s - 366 * 86400, end_s, step_s)
    readings = [Intervals(start, start + step_s, np.full(len(start), step_s / 3600), np.zeros(len(start), np.uint8))]
    slots = slots_of(start_s, end_s, zone)
    return slots, slots.kwh(readings), readings


@pytest.mark.parametrize(
    ("terms", "period", "cost"),
    [
        # The clocks go forward at 01:00: 6 night hours × 0.1 + 17 × 0.3 + one day's 0.5.
        ({"rates": [NIGHT], "standing_charge_per_day": 0.5}, ("2025-03-30", "2025-03-31"), 6.2),
        # They go back: 8 × 0.1 + 17 × 0.3 + 0.5.
        ({"rates": [NIGHT], "standing_charge_per_day": 0.5}, ("2025-10-26", "2025-10-27"), 6.4),
        # In summer time the night still ends at 07:30 on the clock: 1.5 × 0.1 + 0.5 × 0.3.
        ({"rates": [NIGHT]}, ("2025-07-01T06:00", "2025-07-01T08:00"), 0.3),
        # Over midnight, half an hour off UTC's hours: 8 × 0.1 + 16 × 0.3.
        ({"rates": [NIGHT | {"start": "22:00", "end": "06:00"}]}, ("2025-07-01", "2025-07-02", "Asia/Kolkata"), 5.6),
        # Friday has 7 × 0.1 + 17 × 0.3, and on Saturday the first rate wins: 24 × 0.2.
        ({"rates": [{"weekdays": ["sat", "sun"], "price_per_kwh": 0.2}, NIGHT]}, ("2025-01-03", "2025-01-05"), 10.6),
        # 31 May at 24 × 0.3, and 1 June at 24 × 0.4.
        ({"rates": [{"months": [6, 7, 8], "price_per_kwh": 0.4}]}, ("2025-05-31", "2025-06-02"), 16.8),
        # March has 743 hours: 100 × 0.3 + 100 × 0.35 + 543 × 0.5.
        ({"tiers": TIERS}, ("2025-03-01", "2025-04-01"), 336.5),
        # The first four days used 96 kWh, so the fifth has 4 × 0.3 + 20 × 0.35.
        ({"tiers": TIERS}, ("2025-07-05", "2025-07-06"), 8.2),
        # The month's last day at 24 × 0.5, and the next one's first at 24 × 0.3.
        ({"tiers": TIERS}, ("2025-07-31", "2025-08-02"), 19.2),
        # Tiers of a year do not start again: 48 × 0.5.
        ({"tiers": TIERS, "tiers_reset": "year"}, ("2025-07-31", "2025-08-02"), 24),
        # A threshold inside a quarter-hour, on each of two days: 2 × (10.1 × 0.3 + 13.9 × 0.2).
        (
            {"tiers": [{"above_kwh": 10.1, "extra_per_kwh": -0.1}], "tiers_reset": "day"},
            ("2025-07-01", "2025-07-03", "Pacific/Auckland"),
            11.62,
        ),
    ],
)
def test_a_steady_kilowatt_costs_what_paper_says(terms, period, cost):
    slots, kwh, readings = one_kw(*period)
    assert tariff_prices(tariff(**terms), slots, kwh, readings).cost(kwh).sum() == pytest.approx(cost)


def test_export_is_paid_for():
    slots, kwh, _ = one_kw("2025-07-01", "2025-07-02")
    prices = tariff_prices(tariff(export_price_per_kwh=0.15), slots, kwh)
    assert prices.cost(kwh, 3 * kwh).sum() == pytest.approx(-3.6)  # 24 × 0.3 − 72 × 0.15


def test_a_tariff_holds_from_its_own_local_midnight():
    slots, kwh, _ = one_kw("2025-07-01", "2025-07-04")
    schedule = [(date(2025, 7, 2), tariff()), (date(2025, 7, 3), tariff(price_per_kwh=0.5))]
    by_day = schedule_prices(schedule, slots, kwh).cost(kwh).reshape(3, -1).sum(axis=1)
    np.testing.assert_allclose(by_day, [np.nan, 7.2, 12])


@pytest.mark.parametrize(
    ("terms", "naming"),
    [
        ({"tiers": TIERS[::-1]}, "higher than the one before"),
        ({"rates": [NIGHT | {"end": "00:30"}]}, "must last"),
        ({"rates": [NIGHT | {"end": "07:20"}]}, "pattern"),
        ({"currency": "£"}, "pattern"),
    ],
)
def test_terms_that_make_no_sense_are_refused(terms, naming):
    with pytest.raises(ValidationError, match=naming):
        tariff(**terms)
