"""What the equipment model makes of one supply, month by month.

A local month is judged by the readings up to its end, so later ones never change it. Only a supply's first days wait
for four weeks to be complete.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np

from meterlens_nilm.ml.equipment import evidence
from meterlens_nilm.ml.equipment.inputs import charging_inputs, fortnight_inputs, solar_inputs
from meterlens_nilm.ml.equipment.model import EquipmentModel, sigmoid
from meterlens_nilm.ml.equipment.net_load import SLOT_H, SLOTS, WINDOW_DAYS
from meterlens_nilm.ml.equipment.panels import Panels, fit_panels
from meterlens_nilm.ml.equipment.supply import SupplyData
from meterlens_shared.consumption.degree_days import Curve, Thermal
from meterlens_shared.schemas.nilm.equipment import EquipmentRecord

HISTORY_DAYS = 364  # panels may show in summer alone
CHARGING_DAYS = 182
CHARGERS = ("ev", "ebike")  # in the order of the network's outputs
LIKELY = 0.5
MIN_DAYS_READ = 14
MIN_DAYS_SPANNED = WINDOW_DAYS - 1  # a day short, for files that are cut by another clock than the home's
_OUTPUTS = 6  # of the network, for each charger
# The network allows for homes with no charger, as most were in its training. In a home that is known to have
# one, the odds that a half-hour is charging are this many times higher.
_OWNER_ODDS = 3
_MIN_MONTHLY_EV_KWH = 2
_MIN_EV_RISE_KW = 1.5  # for an hour, above the month's lowest load. One month in four lacks it, and needs no network
_EPOCH = date(1970, 1, 1)


class _Charging(NamedTuple):
    kw: np.ndarray  # chargers × the month's days × half-hours
    daily: np.ndarray  # chargers × channels × days, from the month's start to the end of its history or later


class Profile:
    """Months and days count from the start of the supply's frame. Each month is worked out when it is first needed."""

    def __init__(self, data: SupplyData, model: EquipmentModel, records: Mapping[str, EquipmentRecord]) -> None:
        self.data = data
        self.model = model
        self.records = records
        self.load = data.load
        self.month_starts = np.searchsorted(data.frame.edges["day"], data.frame.edges["month"]).tolist()
        self.last_month = len(self.month_starts) - 2
        self._read_days = np.flatnonzero(np.diff(data.imported.start.searchsorted(data.frame.edges["day"]))).tolist()
        self.categories: dict[int, np.ndarray] = {}  # by month, as `categories.py` splits them
        self._charging: dict[int, _Charging] = {}
        self._thermal: dict[int, tuple[Curve, Thermal]] = {}
        self._probabilities: dict[tuple[str, int], float | None] = {}

    def date_of(self, day: int) -> date:
        return _EPOCH + timedelta(days=self.data.frame.first_day + int(day))

    @property
    def first_date(self) -> date:
        return self.date_of(self._read_days[0])

    @property
    def last_date(self) -> date:
        return self.date_of(self._read_days[-1])

    def days_of(self, month: int) -> slice:
        return slice(*self.month_starts[month : month + 2])

    def history(self, month: int, days: int = HISTORY_DAYS) -> slice:
        """Return up to these many days, from a day that was read, by which a month is judged."""
        end = self.month_starts[month + 1]
        first = self._read_days[min(bisect_left(self._read_days, end - HISTORY_DAYS), len(self._read_days) - 1)]
        end = min(max(end, first + WINDOW_DAYS), self._read_days[-1] + 1)
        return slice(max(first, end - days), end)

    def can_tell(self, month: int) -> bool:
        days = self.history(month, CHARGING_DAYS)
        return days.stop - days.start >= MIN_DAYS_SPANNED and self.load.coverage[days].sum() >= MIN_DAYS_READ

    def probability(self, name: str, month: int) -> float | None:
        """Give the chance, by the readings alone, that the home had this equipment, or None if they cannot tell."""
        if (name, month) not in self._probabilities:
            features = self.features(name, month)
            chance = None if features is None else float(self.model.classifiers[name].probability(features))
            self._probabilities[name, month] = chance
        return self._probabilities[name, month]

    def is_likely(self, name: str, month: int) -> bool:
        return (self.probability(name, month) or 0) > LIKELY

    def features(self, name: str, month: int) -> np.ndarray | None:
        if not self.can_tell(month):
            return None
        if name in CHARGERS:
            days = self.history(month, CHARGING_DAYS)
            daily = self._daily_charging(name, month, days), self.load.coverage[days]
            return np.append(evidence.charging_features(*daily), evidence.habit_features(*daily))
        if name == "solar":
            load = self.load[self.history(month)]
            return evidence.solar_features(self.model.panels(fortnight_inputs(load)), evidence.solar_signs(load))
        thermal = self.thermal_evidence(name, month)
        return thermal.features if thermal else None

    def thermal_evidence(self, name: str, month: int) -> evidence.ThermalEvidence | None:
        if (response := self.data.response) is None:
            return None
        days = self.history(month)
        daily_kwh = 24 * response.series.days.kw[days]
        return evidence.thermal_evidence(name, *self.thermal_history(month), daily_kwh, response.temp_c[days])

    def thermal_history(self, month: int) -> tuple[Curve, Thermal]:
        """Return the month's weather fit, and by it the heating and cooling of its history. It needs weather."""
        if month not in self._thermal:
            response = self.data.response
            assert response
            history = self.history(month)
            curve = response.curve(month)
            if curve.slopes is None and history.stop > self.month_starts[month + 1]:
                curve = response.curve(month + 1)  # a supply's first days wait for it, as their heating does
            self._thermal[month] = curve, curve.kwh(response.temp_c[history])
        return self._thermal[month]

    def panels(self, month: int) -> Panels:
        return fit_panels(self.load[self.history(month)])

    def charging_kw(self, name: str, month: int) -> np.ndarray:
        """Estimate a charger's power on the month's days, as days × half-hours, supposing that the home has one."""
        return self._run_charging(month).kw[CHARGERS.index(name)]

    def ev_kw(self, month: int) -> np.ndarray | None:
        """Estimate the month's EV charging, as days × half-hours, or return None if the readings cannot tell."""
        record = self.records.get("ev")
        is_owned = self._is_owned(record, month)
        if is_owned.any() and not self.can_tell(month):
            return None
        slot_kw = self.load.kw[self.days_of(month)].ravel()
        rise_kw = np.fmax.reduce(slot_kw[1:] + slot_kw[:-1]) / 2 - np.fmin.reduce(slot_kw)
        if is_owned.any() and rise_kw >= _MIN_EV_RISE_KW:
            kw = self.charging_kw("ev", month) * is_owned[:, None]
            if kw.sum() * SLOT_H >= _MIN_MONTHLY_EV_KWH and (record or self.is_likely("ev", month)):
                return kw
        return np.zeros((len(is_owned), SLOTS))

    def solar_days(self, month: int) -> np.ndarray | None:
        """Mark the month's days on which the home had panels, or return None if the readings cannot tell."""
        record = self.records.get("solar")
        is_owned = self._is_owned(record, month)
        if not is_owned.any() or self.is_likely("solar", month):
            return is_owned
        if record:  # with no date and no sign of them, the panels may have come later
            return is_owned if record.since and self.can_tell(month) else None
        return ~is_owned if self.can_tell(month) else None

    def used_solar_kw(self, month: int) -> np.ndarray:
        """Estimate the solar power that was used at home, as days × half-hours, supposing that there are panels."""
        window = self._window(month)
        inputs, unit_kw = solar_inputs(self.load[window], self.panels(month))
        days = self.days_of(month)
        hidden_kw = _moved(self.model.solar(inputs) * unit_kw, window.start, days)
        return np.maximum(hidden_kw - self.data.two_way_kw[days], 0)

    def _is_owned(self, record: EquipmentRecord | None, month: int) -> np.ndarray:
        """Mark the month's days on which the record does not rule the equipment out."""
        days = self.days_of(month)
        first = (record.since - self.date_of(0)).days if record and record.since else 0
        return (np.arange(days.start, days.stop) >= first) & (record is None or record.present)

    def _window(self, month: int) -> slice:
        """Return the days that the networks see for a month: its own, the one before, and four weeks in all."""
        history = self.history(month)
        return slice(max(history.start, min(self.month_starts[month] - 1, history.stop - WINDOW_DAYS)), history.stop)

    def _run_charging(self, month: int) -> _Charging:
        if month not in self._charging:
            days = self.days_of(month)
            window = self._window(month)
            seen = slice(days.start, max(window.stop, days.stop))
            outputs = np.zeros((len(CHARGERS), _OUTPUTS, seen.stop - seen.start, SLOTS), np.float32)
            is_read = np.isfinite(self.load.kw[seen])
            if self.load.coverage[days].any():
                outputs = _moved(self.model.charging(charging_inputs(self.load[window])), window.start, seen)
            chance = sigmoid(outputs[:, 1])
            daily = evidence.daily_charging(outputs, chance, is_read)
            kw = outputs[:, 0] * is_read * _OWNER_ODDS / (1 + (_OWNER_ODDS - 1) * chance)
            self._charging[month] = _Charging(kw[:, : days.stop - days.start], daily)
        return self._charging[month]

    def _daily_charging(self, name: str, month: int, days: slice) -> np.ndarray:
        """Join the months' daily outputs. Each day has its own month's, but for those after this month's end."""
        first = bisect_right(self.month_starts, days.start) - 1
        ends = [*self.month_starts[first + 1 : month + 1], days.stop]
        parts = [
            self._run_charging(own).daily[CHARGERS.index(name), :, : end - self.month_starts[own]]
            for own, end in enumerate(ends, first)
        ]
        return np.hstack(parts)[:, days.start - self.month_starts[first] :]


def _moved(outputs: np.ndarray, first_day: int, days: slice) -> np.ndarray:
    """Lay outputs that begin on `first_day` onto other days, with 0 where they do not reach."""
    moved = np.zeros((*outputs.shape[:-2], days.stop - days.start, SLOTS), np.float32)
    start = max(first_day, days.start)
    end = min(first_day + outputs.shape[-2], days.stop)
    moved[..., start - days.start : end - days.start, :] = outputs[..., start - first_day : end - first_day, :]
    return moved
