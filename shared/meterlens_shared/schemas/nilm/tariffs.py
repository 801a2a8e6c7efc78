"""Tariffs, and who is on which."""

from datetime import date, datetime
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from meterlens_shared.schemas.common import EARLIEST, LATEST, Id, Schema, Text, example

MAX_ASSIGNED_AT_ONCE = 10_000

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]
Price = Annotated[float, Field(ge=-1e6, le=1e6)]
ClockTime = Annotated[str, StringConstraints(pattern=r"^(([01][0-9]|2[0-3]):(00|15|30|45)|24:00)$")]
LocalDate = Annotated[date, Field(ge=EARLIEST.date(), lt=LATEST.date(), examples=["2026-01-01"])]

_TERMS: dict[str, Any] = {
    "name": "Cheap nights",
    "currency": "GBP",
    "standing_charge_per_day": 0.5,
    "price_per_kwh": 0.3,
    "rates": [{"start": "00:30", "end": "07:30", "price_per_kwh": 0.12}],
    "export_price_per_kwh": 0.15,
}


class TariffRate(Schema):
    """A price that holds at certain times, on the customer's own clock."""

    price_per_kwh: Price
    """Instead of the tariff's ordinary price."""
    start: ClockTime = "00:00"
    """Included. Times are on the quarter-hour."""
    end: ClockTime = "24:00"
    """Excluded. Before `start`, it means the morning up to `end` and the evening from `start`, of each day named."""
    weekdays: list[Weekday] | None = Field(None, min_length=1, max_length=7)
    """Every day by default."""
    months: list[Annotated[int, Field(ge=1, le=12)]] | None = Field(None, min_length=1, max_length=12)
    """The season, with 1 for January. All year by default."""

    @model_validator(mode="after")
    def _lasts(self) -> Self:
        if self.start == self.end or (self.start, self.end) == ("24:00", "00:00"):
            raise ValueError("a rate must last some time; leave out `start` and `end` for the whole day")
        return self


class TariffTier(Schema):
    above_kwh: float = Field(gt=0, le=1e12)
    """The tier holds for import past this much, until the next tier."""
    extra_per_kwh: Price
    """Added to the price that holds at the time. It is negative for a discount."""


class TariffTerms(Schema):
    """Amounts are in the currency's main unit (pounds, not pence), with any tax included."""

    model_config = example(**_TERMS)

    name: Text = Field(min_length=1, max_length=200)
    """As customers know it."""
    currency: Annotated[str, StringConstraints(pattern="^[A-Za-z]{3}$", to_upper=True)]
    """ISO 4217."""
    standing_charge_per_day: float = Field(0, ge=0, le=1e9)
    """Once for each customer and local day, however many meters they have."""
    price_per_kwh: Price
    """For import at times that no rate names."""
    rates: list[TariffRate] = Field(default_factory=list, max_length=100)
    """Prices by time of day, weekday and season. The first that matches holds."""
    tiers: list[TariffTier] = Field(default_factory=list, max_length=10)
    """In rising order. They count the import of all the customer's meters together."""
    tiers_reset: Literal["day", "month", "year"] = "month"
    """The period of the local calendar in which tiers count."""
    export_price_per_kwh: Price = 0
    """Paid to the customer."""
    closed: bool = False
    """No longer on offer, so left out of comparisons. Customers who have it keep it."""

    @model_validator(mode="before")
    @classmethod
    def _ignore_id(cls, fields: Any) -> Any:
        """Drop `id`, so that a client can send back a tariff that it fetched."""
        if isinstance(fields, dict) and "id" not in cls.model_fields:
            return {name: value for name, value in fields.items() if name != "id"}
        return fields

    @model_validator(mode="after")
    def _tiers_rise(self) -> Self:
        if any(lower.above_kwh >= upper.above_kwh for lower, upper in pairwise(self.tiers)):
            raise ValueError("each tier's `above_kwh` must be higher than the one before")
        return self


class Tariff(TariffTerms):
    model_config = example(id="nights", **_TERMS)

    id: str
    """Chosen by the utility."""


class TariffChoice(Schema):
    model_config = example(tariff_id="nights")

    tariff_id: Id
    """A tariff that exists."""


class TariffAssignment(Schema):
    model_config = example(since="2026-01-01", tariff_id="nights")

    since: date
    """The tariff holds from this day's local midnight, until the customer's next one."""
    tariff_id: str
    """The tariff."""


class TariffCustomers(Schema):
    model_config = example(since="2026-01-01", customer_ids=["c-17", "c-18"])

    since: LocalDate
    """The tariff holds from this day's local midnight, until each customer's next one."""
    customer_ids: list[Id] = Field(min_length=1, max_length=MAX_ASSIGNED_AT_ONCE)
    """If one is unknown, nobody is assigned."""


class TariffCost(Schema):
    tariff_id: str
    """The tariff."""
    name: str
    """Its name."""
    currency: str
    """Of `cost` and `saving`."""
    is_current: bool
    """Whether the customer had it at the end of the period."""
    cost: float | None
    """The period's estimated cost, had the customer used the same energy at the same times."""
    saving: float | None
    """Against the current tariff. Null without one."""
    detail: str | None
    """Why there is no cost."""


class TariffComparison(Schema):
    model_config = example(
        start="2025-01-15T00:00:00Z",
        end="2026-01-15T00:00:00Z",
        import_kwh=3400,
        export_kwh=0,
        estimated_kwh=12,
        items=[
            {
                "tariff_id": "nights",
                "name": "Cheap nights",
                "currency": "GBP",
                "is_current": False,
                "cost": 1010.4,
                "saving": 62.1,
                "detail": None,
            }
        ],
        notes=["Costs are estimates, not invoices."],
    )

    start: datetime
    """A year before `end`, or where the customer's readings begin."""
    end: datetime
    """The last local midnight that the readings reach."""
    import_kwh: float
    """The sum of the readings."""
    export_kwh: float
    """The sum of the readings."""
    estimated_kwh: float
    """The import that gaps probably held. It is priced with the readings."""
    items: list[TariffCost]
    """Cheapest first: the customer's own tariff, and the open ones in its currency."""
    notes: list[str]
    """What to know before relying on it."""
