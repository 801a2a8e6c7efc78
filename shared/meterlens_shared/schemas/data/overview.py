"""What data has arrived, and whom each service can answer for."""

from datetime import datetime
from typing import Literal

from meterlens_shared.schemas.common import Schema, example
from meterlens_shared.settings import ServiceName

DataKind = Literal["readings", "power", "weather", "windows"]

_SOURCES = {"kind": "readings", "sources": 120, "fresh": 118, "latest": "2026-01-15T00:00:00Z"}
_COVERAGE = {
    "service": "traits",
    "customers": 110,
    "lacking": [{"reason": "no time zone for the meter", "customers": 10}],
}


class DataSources(Schema):
    kind: DataKind
    sources: int
    """Meters that have this kind of data, or for weather, sites."""
    fresh: int
    """Those whose data reaches into the last seven days."""
    latest: datetime | None


class MissingRequirement(Schema):
    reason: str
    customers: int


class ServiceCoverage(Schema):
    service: ServiceName
    customers: int
    """Those it can answer for, by the same needs for readings that it applies itself. Power counts at any step."""
    lacking: list[MissingRequirement]
    """The others, each under the first thing that they lack."""


class Overview(Schema):
    model_config = example(
        as_of="2026-01-15T09:00:00Z", synthetic=False, customers=120, meters=120, data=[_SOURCES], services=[_COVERAGE]
    )

    as_of: datetime
    synthetic: bool
    """Whether this installation is the demo, whose customers are all made up."""
    customers: int
    meters: int
    data: list[DataSources]
    services: list[ServiceCoverage]


class DataSource(Schema):
    model_config = example(id="m-17", latest="2026-01-02T00:00:00Z", fresh=False)

    id: str
    """The meter's, or for weather the site's."""
    latest: datetime
    """How far its data reaches."""
    fresh: bool
    """Whether that is within the last seven days. Data that is dated far ahead is not fresh."""


class CustomerCoverage(Schema):
    model_config = example(id="c-17", lacks="no time zone for the meter")

    id: str
    """The customer's."""
    lacks: str | None
    """The first thing that keeps the service from answering for them, or null if nothing does."""
