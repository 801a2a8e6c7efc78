"""Customers, meters and their readings."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, StrictBool, StrictFloat, StringConstraints, model_validator

from meterlens_shared.schemas.common import Id, Schema, Text, Time, Timezone, example, example_of

MAX_ATTRIBUTES = 1000
COORDINATES = ("latitude", "longitude")

CustomerClass = Literal["household", "business"]
Attribute = StrictBool | Annotated[int, Field(strict=True, ge=-(2**53), le=2**53)] | StrictFloat | Text
AttributeName = Annotated[Text, StringConstraints(min_length=1, max_length=200)]
AttributeChanges = Annotated[dict[AttributeName, Attribute | None], Field(max_length=MAX_ATTRIBUTES)]


class _Change(Schema):
    @model_validator(mode="before")
    @classmethod
    def _ignore_id(cls, fields: Any) -> Any:
        """Drop `id`, so that a client can send back a record that it fetched."""
        return {name: value for name, value in fields.items() if name != "id"} if isinstance(fields, dict) else fields


class CustomerChange(_Change):
    """A field or attribute that is left out keeps its value, and null clears it."""

    model_config = example(**{"class": "household"}, address="1 Example Street", attributes={"floor_area_m2": 85})

    customer_class: CustomerClass | None = Field(None, alias="class")
    name: Text | None = None
    address: Text | None = None
    phone: Text | None = None
    email: Text | None = None
    opted_out: bool = False
    """Out of profiling: no traits, breakdowns, personal offers, audiences or training. Safety alerts go on."""
    attributes: AttributeChanges = Field(default_factory=dict)


class Consent(Schema):
    model_config = example(opted_out=True)

    opted_out: bool
    """Out of profiling: no traits, breakdowns, personal offers, audiences or training. Safety alerts go on."""


class Customer(Schema):
    model_config = example(
        id="c-17",
        **{"class": "household"},
        name=None,
        address="1 Example Street",
        phone=None,
        email=None,
        opted_out=False,
        attributes={"floor_area_m2": 85},
    )

    id: str
    customer_class: CustomerClass | None = Field(alias="class")
    name: str | None
    address: str | None
    phone: str | None
    email: str | None
    opted_out: bool
    attributes: dict[str, bool | int | float | str]


class MeterChange(_Change):
    """A field or attribute that is left out keeps its value, and null clears it. A new meter needs `timezone`."""

    model_config = example(timezone="Europe/London", customer_id="c-17", country="GB", attributes={"feeder": "F4"})

    timezone: Timezone | None = None
    customer_id: Id | None = None
    customer_since: Time | None = None
    """From when the meter is this customer's. Without it: from now, or for a meter's first customer, from always."""
    corrects_customer: bool = False
    """What is stored is wrong. It replaces the present customer, or the one of a stored `customer_since`. With another
    date, it moves this customer's date."""
    site_id: Id | None = None
    """The site whose weather applies."""
    country: Annotated[str, StringConstraints(pattern="^[A-Za-z]{2}$", to_upper=True)] | None = None
    """ISO 3166-1 alpha-2, for holidays."""
    subdivision: Id | None = None
    """The region within the country, as in ISO 3166-2 without the country."""
    latitude: float | None = Field(None, ge=-90, le=90)
    """Degrees north. Coordinates place the sun, and are never attributes."""
    longitude: float | None = Field(None, ge=-180, le=180)
    """Degrees east."""
    attributes: AttributeChanges = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _lift_coordinates(cls, fields: Any) -> Any:
        """Move coordinates that were sent as attributes to their own fields."""
        if not isinstance(fields, dict) or not isinstance(attributes := fields.get("attributes"), dict):
            return fields
        lifted = {name.lower(): value for name, value in attributes.items() if name.lower() in COORDINATES}
        others = {name: value for name, value in attributes.items() if name.lower() not in COORDINATES}
        return fields | {"attributes": others} | lifted if lifted else fields


class Meter(Schema):
    model_config = example(
        id="m-17",
        timezone="Europe/London",
        customer_id="c-17",
        customer_since=None,
        site_id="london",
        country="GB",
        subdivision="ENG",
        latitude=51.5,
        longitude=-0.1,
        attributes={"feeder": "F4"},
    )

    id: str
    timezone: str | None
    customer_id: str | None
    """The present customer. One whose handover is booked shows only in the meter's tenures."""
    customer_since: datetime | None
    """Null for a first customer who was given no date."""
    site_id: str | None
    country: str | None
    subdivision: str | None
    latitude: float | None = None
    longitude: float | None = None
    attributes: dict[str, bool | int | float | str]


class MeterTenure(Schema):
    model_config = example(customer_id="c-17", since="2026-01-15T00:00:00Z", until=None)

    customer_id: str | None
    """Null for a vacancy, an erased customer, or the time before the first customer."""
    since: datetime | None
    """Null for the first tenure."""
    until: datetime | None
    """Null for the last tenure."""


class CustomerTenure(Schema):
    model_config = example(
        meter_id="m-17", timezone="Europe/London", since="2026-01-15T00:00:00Z", until=None, replaced_by=None
    )

    meter_id: str
    timezone: str | None
    """The meter's."""
    since: datetime | None
    """Null for a meter's first customer who was given no date."""
    until: datetime | None
    """Null until the meter is handed on."""
    replaced_by: str | None
    """The customer's meter that began to read as this one stopped. This one's silence since then is no gap."""


class Reading(Schema):
    model_config = example(
        meter_id="m-17",
        start="2026-01-15T00:00:00Z",
        end="2026-01-15T00:30:00Z",
        import_kwh=0.21,
        export_kwh=None,
        quality="actual",
        coverage=1,
    )

    meter_id: str
    start: datetime
    end: datetime
    import_kwh: float | None
    export_kwh: float | None
    quality: Literal["actual", "estimated", "substituted", "implausible"]
    """The worst flag among the readings in the row."""
    coverage: float
    """The share of the row's time that readings cover. The energy is of that share alone."""


class PowerDay(Schema):
    meter_id: str
    appliance: str | None
    """Null for the mains."""
    day: datetime
    seconds: list[int]
    """Each sample's time, counted from `day`."""
    power_w: list[float]


class CustomerExport(Schema):
    model_config = example(
        customer=example_of(Customer),
        meters=[example_of(Meter)],
        records={"labels": [{"customer_id": "c-17", "question": "retired", "answer": "true"}]},
        readings=[example_of(Reading)],
        power=[],
    )

    customer: Customer
    meters: list[Meter]
    records: dict[str, list[dict[str, Any]]]
    """Their rows in each table: answers, feedback, alerts, registers and inferences. Binary values are base64."""
    readings: list[Reading]
    power: list[PowerDay]
