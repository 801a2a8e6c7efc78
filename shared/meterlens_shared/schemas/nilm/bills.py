"""A bill and its explanation, and how a home stands among similar ones."""

from datetime import datetime
from typing import Any, Literal

from meterlens_shared.schemas.common import Schema, Summary, example

CauseName = Literal[
    "heating",
    "cooling",
    "ev_charging",
    "solar",
    "always_on",
    "more_days",
    "meter_added",
    "meter_stopped",
    "missing_readings",
    "price",
    "rest",
]
Standing = Literal["lowest_quarter", "below_median", "above_median", "highest_quarter"]

_PERIOD: dict[str, Any] = {
    "start": "2026-01-01T00:00:00Z",
    "end": "2026-01-31T00:00:00Z",
    "days": 30,
    "import_kwh": 412,
    "export_kwh": 0,
    "estimated_kwh": 0,
    "estimated_export_kwh": 0,
    "coverage": 1,
    "mean_temp_c": 4.1,
    "cost": None,
}
_CAUSES = [{"name": "heating", "kwh": 70, "cost": None}, {"name": "rest", "kwh": 12, "cost": None}]
_CHANGE = "That is 82 kWh more than in the 30 days before, mainly because of more heating (about 70 kWh)."


class BillCost(Schema):
    """What the readings cost on the customer's tariffs. It is an estimate, not an invoice."""

    currency: str
    """ISO 4217."""
    tariff_ids: list[str]
    """Those that held in the period, in order."""
    total: float
    """`energy` plus `standing` less `export_credit`."""
    energy: float
    """For the import that was read."""
    standing: float
    """For the period's `days`."""
    export_credit: float
    """For the export that was read."""
    estimated: float
    """What the gaps would probably add. It is not part of `total`."""


class BillPeriod(Schema):
    start: datetime
    """Included."""
    end: datetime
    """Excluded."""
    days: float
    """The part of the period in which the customer had a meter in service."""
    import_kwh: float
    """The sum of the readings, and nothing else."""
    export_kwh: float
    """The sum of the readings, and nothing else."""
    estimated_kwh: float
    """The import that the gaps probably held. It is not part of `import_kwh`."""
    estimated_export_kwh: float
    """The export that the gaps probably held."""
    coverage: float
    """The share of the meters' time in service that was read, 0 to 1."""
    mean_temp_c: float | None
    """Null without the site's weather."""
    cost: BillCost | None
    """Null unless tariffs of one currency cover all the `days`."""


class BillCause(Schema):
    name: CauseName
    """`more_days` is negative for fewer. `price` has a cost and no energy."""
    kwh: float
    """Its estimated part of the change in import less export."""
    cost: float | None
    """Its estimated part of the change in cost."""


class EarlierBill(BillPeriod):
    """An earlier period, and how the bill differs from it."""

    change_kwh: float
    """The bill's import less export, less this period's."""
    change_pct: float | None
    """Null where missing readings would make it mislead, or where this period exported more than it imported."""
    change_cost: float | None
    """Null unless both periods have a cost in the same currency."""
    causes: list[BillCause]
    """They add up to the change, largest first. What cannot be told is absent, and is within `rest`."""
    sentence: str
    """The change and its main cause, to read out."""


class BillProjection(Schema):
    """A whole period that the readings have not yet finished, if the last two weeks' use goes on."""

    start: datetime
    """Included."""
    end: datetime
    """Excluded."""
    level: int
    """The chance, in percent, that the result lies between the bounds."""
    kwh: float
    """Import less export: what was read, the gaps, and what is to come."""
    lower_kwh: float
    """The lower bound."""
    upper_kwh: float
    """The upper bound."""
    currency: str | None
    """Null, as the costs are, unless tariffs of one currency cover the period."""
    cost: float | None
    """With the standing charge."""
    lower_cost: float | None
    """The lower bound."""
    upper_cost: float | None
    """The upper bound."""


class Bill(BillPeriod, Summary):
    model_config = example(
        **_PERIOD,
        data_until="2026-01-31T00:00:00Z",
        stale=False,
        summary=f"From 1 January to 30 January 2026 you used 412 kWh. {_CHANGE}",
        causes=_CAUSES,
        previous=_PERIOD
        | {"start": "2025-12-02T00:00:00Z", "end": "2026-01-01T00:00:00Z", "import_kwh": 330, "mean_temp_c": 6.3}
        | {"change_kwh": 82, "change_pct": 24.8, "change_cost": None, "causes": _CAUSES, "sentence": _CHANGE},
        previous_detail=None,
        last_year=None,
        last_year_detail="There is no comparison with a year earlier, because the readings begin on 1 June 2025.",
        projection=None,
        meter_ids=["m-17"],
        notes=[],
    )

    summary: str
    """Two plain sentences that an agent can read out."""
    causes: list[BillCause]
    """Those of `previous`: they add up to the change in import less export. Empty without it."""
    previous: EarlierBill | None
    """The equally long period just before, or the one from `previous_from`."""
    previous_detail: str | None
    """Why `previous` is null."""
    last_year: EarlierBill | None
    """The same dates a year earlier."""
    last_year_detail: str | None
    """Why `last_year` is null."""
    projection: BillProjection | None
    """Of this period if it ends after the readings; without `from` and `to`, of the month under way."""
    meter_ids: list[str]
    """The meters that were read in the period."""
    notes: list[str]
    """What could not be told or priced, and what would bring it."""


class SimilarHomes(Schema):
    model_config = example(
        start="2026-01-01T00:00:00Z",
        end="2026-02-01T00:00:00Z",
        import_kwh=412,
        estimated_kwh=0,
        min_homes=30,
        alike_in=["exports", "floor_area_m2"],
        lower_quartile_kwh=250,
        median_kwh=310,
        upper_quartile_kwh=390,
        standing="highest_quarter",
        summary="In January 2026 you used 412 kWh, and a typical similar home nearby used about 310 kWh. That puts "
        "you among the quarter of them that used most.",
    )

    start: datetime
    """Of the local month."""
    end: datetime
    """Excluded."""
    import_kwh: float
    """This customer's, as read."""
    estimated_kwh: float
    """What this customer's gaps probably held. It counts toward `standing`."""
    min_homes: int
    """The group has at least this many other homes. It is rounded down to tens."""
    alike_in: list[str]
    """What the group's homes have in common, besides their site."""
    lower_quartile_kwh: float
    """Blurred and rounded, as the other two are, so that it is no one home's figure."""
    median_kwh: float
    """A typical home's import."""
    upper_quartile_kwh: float
    """A quarter of the homes imported more."""
    standing: Standing
    """Where the customer's import lies among those three figures."""
    summary: str
    """To read out."""
