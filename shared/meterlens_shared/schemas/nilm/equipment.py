"""A home's equipment, as its readings show it and as the utility has it on record."""

import contextlib
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any, Literal, NamedTuple, get_args

from pydantic import Field, TypeAdapter, ValidationError

from meterlens_shared.schemas.admin.models import TrainRequest
from meterlens_shared.schemas.common import ModelRef, Page, Schema, SkippedMeter, Summary, example

# What may be on record, and may be used to choose customers. E-bike charging is for safety work alone.
HomeEquipment = Literal["ev", "solar", "electric_heating", "air_conditioning"]
EquipmentName = Literal[HomeEquipment, "ebike"]
HOME_EQUIPMENT: tuple[HomeEquipment, ...] = get_args(HomeEquipment)
EQUIPMENT: tuple[EquipmentName, ...] = get_args(EquipmentName)

EBIKE_SCREENING = (
    "A screening, not an alert: the model learnt from simulated e-bike charges, and has been tested on no real one. "
    "Any load of 100 to 350 W that often runs for hours can look the same."
)
_MODEL = {"method": "equipment", "version": 1}
_YES_OR_NO = TypeAdapter(bool)


class EquipmentRecord(NamedTuple):
    """What the utility knows of one kind of equipment."""

    present: bool
    size_kw: float | None = None
    since: date | None = None


def equipment_records(attributes: Mapping[str, Any]) -> dict[str, EquipmentRecord]:
    """Read a customer's attributes `has_NAME`, `NAME_kw` and `NAME_since`. A value that makes no sense is unknown."""
    records: dict[str, EquipmentRecord] = {}
    for name in HOME_EQUIPMENT:
        if (answer := attributes.get(f"has_{name}")) is not None:
            with contextlib.suppress(ValidationError):
                present = _YES_OR_NO.validate_python(answer)
                size = attributes.get(f"{name}_kw")
                size_kw = float(size) if type(size) in (int, float) and size else None
                since = _as_date(attributes.get(f"{name}_since"))
                records[name] = EquipmentRecord(True, size_kw, since) if present else EquipmentRecord(False)
    return records


def _as_date(value: Any) -> date | None:
    try:
        return date.fromisoformat(str(value)[:10])
    except ValueError:
        return None


class EquipmentItem(Schema):
    name: EquipmentName
    probability: float
    """That the home has it. Only a record gives 0 or 1."""
    source: Literal["readings", "record", "base_rate"]
    """`base_rate` means that the readings cannot tell, and the probability is that of any home."""
    size_kw: float | None
    """A charger's power, panels' peak output, or heating's or cooling's mean power on the coldest or hottest days.

    Null where the home probably has none, and for panels whose export is not read.
    """
    since: date | None
    """The date on record, or the first day on which the readings show it. Null where the home probably has none."""
    note: str | None
    """What to show beside it."""


class Equipment(Summary):
    """What the latest readings show. With several meters, an item is that of the one most likely to have it."""

    model_config = example(
        data_until="2026-01-15T00:00:00Z",
        stale=False,
        items=[
            {
                "name": "ev",
                "probability": 0.99,
                "source": "readings",
                "size_kw": 7.2,
                "since": "2025-09-03",
                "note": None,
            }
        ],
        model=_MODEL,
        meter_ids=["m-17"],
        skipped_meters=[],
    )

    items: list[EquipmentItem]
    """`ev`, `solar` and `ebike`; and where there is weather or a record, `electric_heating` and `air_conditioning`."""
    model: ModelRef
    meter_ids: list[str]
    skipped_meters: list[SkippedMeter]


class ShortlistQuery(Schema):
    min_probability: float = Field(0.5, ge=0, le=1)
    """Leave out homes that are less likely than this."""
    limit: int = Field(100, ge=1, le=10_000)
    """Rows in a page, at most."""
    cursor: str | None = Field(None, max_length=2000)
    """The `next_cursor` of the page before."""


class ShortlistedHome(Schema):
    customer_id: str
    probability: float
    """That an e-bike is charged there regularly, if real charges are like the simulated ones."""
    size_kw: float | None
    """The charger's power."""
    data_until: datetime
    """The end of the readings that this rests on."""


class EbikeShortlist(Page[ShortlistedHome]):
    """Homes to visit or to equip for waveforms, likeliest first, as of the last fleet run."""

    model_config = example(
        items=[{"customer_id": "c-17", "probability": 0.9, "size_kw": 0.18, "data_until": "2026-01-15T00:00:00Z"}],
        next_cursor=None,
        screened=9500,
        note=EBIKE_SCREENING,
    )

    screened: int
    """The homes that have a score. Those who opted out are never among them."""
    note: str


class EquipmentTrainRequest(TrainRequest):
    """Trains on the households whose equipment is on record and who have not opted out."""

    model_config = example(promote="if_better")
