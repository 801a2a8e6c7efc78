"""What a breakdown's figures rest on, and which categories the data cannot tell."""

from dataclasses import dataclass, field

import numpy as np

from meterlens_nilm.ml.appliances import SOLAR
from meterlens_nilm.ml.categories import Totals
from meterlens_shared.clock import to_time
from meterlens_shared.consumption.degree_days import MIN_DAYS
from meterlens_shared.schemas.nilm.appliances import Basis, UntoldCategory

_NOTES = {
    "appliances": "Estimated from the mains power alone. See each appliance's reliability.",
    "categories": "Estimated categories: readings this coarse cannot tell appliances apart.",
}
_LEAST_SOLAR = {
    "appliances": "`solar` is the least that the panels made: the load that they always cover is hidden.",
    "categories": "Export is not read, so `solar` is only the part of the panels' output that was used at home.",
}
_NEEDS_WEATHER = (
    f"a `site_id` on the meter, that site's weather, and at least {MIN_DAYS} days of readings in weather like this"
)
_NEEDS = {
    "heating": _NEEDS_WEATHER,
    "cooling": _NEEDS_WEATHER,
    "ev_charging": "four weeks of readings",
    "solar": "four weeks of readings, and either a sign of the panels in them or the customer's `solar_since`",
}


@dataclass
class Caveats:
    basis: Basis
    cannot_tell: list[UntoldCategory] = field(default_factory=list)
    _is_solar_partial: bool = False

    def add(self, meter_id: str, edges: np.ndarray, totals: Totals) -> None:
        """Take note of one meter's totals. Steps in a row that cannot tell a category make one entry."""
        self._is_solar_partial |= totals.lacks_export or (self.basis == "appliances" and SOLAR in totals.kwh)
        for name, kwh in totals.kwh.items():
            changes = np.flatnonzero(np.diff(np.isnan(kwh), prepend=False, append=False))
            self.cannot_tell += [
                UntoldCategory(
                    meter_id=meter_id,
                    name=name,
                    start=to_time(start_s),
                    end=to_time(end_s),
                    reason=f"This needs {_NEEDS[name]}.",
                )
                for start_s, end_s in edges[changes].reshape(-1, 2).tolist()
            ]

    @property
    def note(self) -> str:
        sentences = [_NOTES[self.basis]]
        untold = {entry.name for entry in self.cannot_tell}
        for need in dict.fromkeys(_NEEDS.values()):
            if names := [name for name in _NEEDS if name in untold and _NEEDS[name] == need]:
                words = " and ".join(names).replace("ev_", "EV ")
                sentences.append(f"Where {words} cannot be told, the energy is in the rest: telling needs {need}.")
        if self._is_solar_partial:
            sentences.append(_LEAST_SOLAR[self.basis])
        return " ".join(sentences)
